//! A build in progress.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::address::{Address, ObjectOrigin};
use super::build::{Build, BuildLog, Inheritance};
use super::resource::Resource;
use super::resource_set::{ResourceSet, Slot};
use super::workspace::Workspace;
use crate::model::Unknown;

/// Bases that include each other twice double a build at every level.
const MAX_COPIES: usize = 2_000;
const MAX_REPEATS: usize = 20_000;

pub struct Accumulation<'w> {
    pub workspace: &'w Workspace<'w>,
    pub resources: ResourceSet,
    pub inherited: Inheritance,
    pub log: BuildLog,
    /// The objects that were patched since the last component was done.
    pub patched: BTreeSet<Slot>,
    /// How often each component has been applied.
    pub components: HashMap<Arc<Path>, usize>,
    copies: HashMap<ObjectOrigin, usize>,
    repeats: usize,
}

impl<'w> Accumulation<'w> {
    pub fn new(workspace: &'w Workspace<'w>) -> Self {
        let (resources, inherited, log, patched, components, copies) = Default::default();
        Self { workspace, resources, inherited, log, patched, components, copies, repeats: 0 }
    }

    pub fn add(&mut self, mut resource: Resource) {
        let copies = self.copies.entry(resource.lineage.origin.clone()).or_default();
        *copies += 1;
        if *copies > 1 {
            self.repeats += 1;
            if *copies > MAX_COPIES || self.repeats > MAX_REPEATS {
                let cause = "bases are repeated beyond the limit of 2,000 copies of one object, or 20,000 in all";
                let entry = resource.lineage.route.last();
                return entry.into_iter().for_each(|entry| self.pass_limit(entry, cause));
            }
        }
        resource.joined_at = self.log.stages.len();
        self.resources.push(resource);
    }

    pub fn include(&mut self, base: &Build, entry: &Rc<Address>) {
        self.inherited.absorb(&base.inherited);
        // Past a limit, the base has already made all its objects unknown.
        for resource in base.resources.iter().filter(|_| base.inherited.too_large.is_none()) {
            let mut resource = Resource::clone(resource);
            resource.lineage.pass_through(entry);
            self.add(resource);
        }
    }

    pub fn pass_limit(&mut self, at: &Address, cause: &'static str) {
        self.inherited.too_large.get_or_insert_with(|| self.workspace.unknown(at, cause));
    }

    /// Something at `at` may have changed any object so far, and added others.
    pub fn doubt_all(&mut self, at: &Address, cause: impl Into<Cow<'static, str>>) {
        let why = self.workspace.unknown(at, cause);
        self.doubt_all_for(&why);
    }

    pub fn doubt_all_for(&mut self, why: &Arc<Unknown>) {
        self.inherited.has_unseen = true;
        self.resources.doubt_all(why);
        for obstacle in self.inherited.charts.values_mut() {
            obstacle.get_or_insert_with(|| why.clone());
        }
    }

    /// Something at `at` would go wrong if the charts so far printed claims in place of limits.
    pub fn obstruct_charts(&mut self, at: &Address, cause: &'static str) {
        for obstacle in self.inherited.charts.values_mut() {
            obstacle.get_or_insert_with(|| self.workspace.unknown(at, cause));
        }
    }

    pub fn finish(mut self) -> Build {
        if let Some(why) = self.inherited.too_large.clone() {
            self.doubt_all_for(&why);
        }
        if let Some(why) = &self.inherited.custom_schema {
            for resource in self.resources.iter_mut().filter(|resource| resource.has_merged_lists) {
                resource.doubt(Default::default(), why);
            }
        }
        Build {
            resources: self.resources.into_resources().map(Resource::finish).collect(),
            inherited: self.inherited,
            log: self.log,
            output: Default::default(),
        }
    }
}
