//! What one target builds.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::address::{Address, ListedPatch, ObjectOrigin};
use super::references;
use super::resource::Resource;
use super::workspace::Workspace;
use crate::model::{DataPath, Unknown};
use crate::render::bundle::{Object, Origin};

/// The annotation that keeps an object out of what a build prints.
pub const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";

pub struct Build {
    /// As an overlay receives them: references still have the names that are written.
    pub resources: Vec<Rc<Resource>>,
    pub inherited: Inheritance,
    pub log: BuildLog,
    pub(super) output: OnceCell<Vec<Rc<Resource>>>,
}

/// What a base hands on to its overlays, besides its objects.
#[derive(Clone, Default)]
pub struct Inheritance {
    /// Whether there are objects that cannot be seen, such as a remote base's.
    pub has_unseen: bool,
    /// The folder of each chart in `helmCharts`, and what would break if it printed claims.
    pub charts: BTreeMap<PathBuf, Option<Arc<Unknown>>>,
    /// The entries of `configurations`, by their key.
    pub(super) configurations: BTreeMap<String, Vec<Value>>,
    /// The entries of `vars`, by their name.
    pub(super) variables: BTreeMap<String, Address>,
    /// Set by `openapi`, which holds for the whole build, also for the bases.
    pub(super) custom_schema: Option<Arc<Unknown>>,
    /// The limit that it has passed.
    pub(super) too_large: Option<Arc<Unknown>>,
    /// How many levels of bases lie below it.
    pub(super) depth: usize,
}

/// What the kustomization and its components did. Its bases have logs of their own.
#[derive(Default)]
pub struct BuildLog {
    /// One for each component, in the order in which they were done.
    pub stages: Vec<ComponentStage>,
    pub applied: Vec<AppliedPatch>,
    pub failures: Vec<ReplacementFailure>,
}

pub struct ComponentStage {
    pub component: Arc<Path>,
    /// If the builder watches the component: the objects that it patched, as it left them.
    pub patched: Vec<Rc<Resource>>,
}

pub struct AppliedPatch {
    pub listed: Rc<ListedPatch>,
    pub origin: ObjectOrigin,
    pub kind: String,
}

/// A replacement that would stop Kustomize, unless what is not modelled supplies what it lacks.
pub struct ReplacementFailure {
    pub replacement: Address,
    pub about: BTreeSet<ObjectOrigin>,
    pub why: &'static str,
}

impl Inheritance {
    pub(super) fn configured(&self, key: &str) -> &[Value] {
        self.configurations.get(key).map_or(&[], Vec::as_slice)
    }

    pub(super) fn configure(&mut self, key: &str, entries: &[Value]) {
        let known = self.configurations.entry(key.to_owned()).or_default();
        for entry in entries {
            if !known.contains(entry) {
                known.push(entry.clone());
            }
        }
    }

    pub(super) fn absorb(&mut self, base: &Self) {
        self.has_unseen |= base.has_unseen;
        for (folder, obstacle) in &base.charts {
            let known = self.charts.entry(folder.clone()).or_default();
            *known = known.take().or(obstacle.clone());
        }
        base.configurations.iter().for_each(|(key, entries)| self.configure(key, entries));
        self.variables.extend(base.variables.clone());
        self.custom_schema = self.custom_schema.take().or(base.custom_schema.clone());
        self.too_large = self.too_large.take().or(base.too_large.clone());
        self.depth = self.depth.max(base.depth + 1);
    }
}

impl Build {
    /// Whether it has passed a limit on its size, which leaves all its objects unknown.
    pub fn is_too_large(&self) -> bool {
        self.inherited.too_large.is_some()
    }

    /// Whether a configuration makes any references follow the objects that are renamed.
    pub fn follows_references(&self) -> bool {
        !self.inherited.configured("nameReference").is_empty()
    }

    /// With references following the objects that were renamed.
    pub fn output(&self) -> &[Rc<Resource>] {
        self.output.get_or_init(|| {
            let mut resources = self.resources.clone();
            references::follow(&mut resources, self.inherited.configured("nameReference"));
            resources
        })
    }

    /// The objects that are applied, of those that `is_wanted` accepts.
    pub fn objects(
        &self,
        workspace: &Workspace,
        is_wanted: impl Fn(&Resource) -> bool,
    ) -> Vec<Object> {
        let is_applied = |resource: &Resource| {
            let value = resource.value.read();
            let local = &value["metadata"]["annotations"][LOCAL_CONFIG];
            local.is_null() || local == "false"
        };
        let object = |resource: &Rc<Resource>| {
            let address = &resource.lineage.origin.address;
            let document = workspace.original(&address.file)?.documents.get(address.document)?.span;
            Some(Object {
                value: Value::clone(&resource.value.read()),
                unknowns: resource.unknowns.clone(),
                path: address.file.clone(),
                extent: match address.part == DataPath::ROOT {
                    true => document,
                    false => workspace.locate(address, &DataPath::ROOT).1,
                },
                origin: Origin::Yaml { document, prefix: address.part.clone() },
            })
        };
        let wanted =
            self.output().iter().filter(|resource| is_applied(resource) && is_wanted(resource));
        wanted.filter_map(object).collect()
    }
}
