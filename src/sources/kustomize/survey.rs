//! What a family of kustomizations builds today, and which of its objects have limits.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::candidate::Candidate;
use super::decisions::{Decision, Decisions};
use super::layers::{BuiltCopy, FamilyTemplates, Layered};
use crate::migrate::claim_rules::NOT_REFRESHED;
use crate::migrate::{self, Context, Outcome};
use crate::model::{Data, DataPath, Problem, Unknowns};
use crate::render::kustomize::{
    self, Address, Build, Builder, Graph, ObjectOrigin, Resource, Target, Workspace,
};

const PATCH_LISTS: [&str; 4] =
    ["patches.*", "patchesStrategicMerge.*", "patchesJson6902.*", "transformers.*"];

pub struct Survey<'a> {
    pub cx: &'a Context<'a>,
    pub graph: &'a Graph,
    pub workspace: Workspace<'a>,
    pub decisions: Decisions<'a>,
    /// Each after those that it uses.
    pub family: &'a [Arc<Path>],
    /// In the order of the family.
    pub builds: Vec<(Target, Rc<Build>)>,
    pub candidates: BTreeMap<ObjectOrigin, Candidate>,
    /// Every patch that a kustomization of the family lists.
    pub patches: BTreeMap<Address, PatchUse>,
    templates: FamilyTemplates,
    /// For each build, whether it hands on the objects of its bases as they are, with the same decisions.
    only_gathers: Vec<bool>,
    /// About claims that a refresh leaves alone.
    pub warnings: Vec<(ObjectOrigin, Problem)>,
    /// The components that may change which devices a pod gets.
    watched: Rc<HashSet<Arc<Path>>>,
}

#[derive(Default)]
pub struct PatchUse {
    /// The entries that list it.
    pub entries: BTreeSet<Address>,
    pub objects: BTreeSet<ObjectOrigin>,
    /// Of those objects.
    pub kinds: BTreeSet<String>,
    /// An entry under which it is applied to a build with objects that cannot be seen.
    pub beside_unseen: Option<Address>,
}

impl<'a> Survey<'a> {
    pub fn new(cx: &'a Context<'a>, graph: &'a Graph, family: &'a [Arc<Path>]) -> Self {
        let mut survey = Self {
            cx,
            graph,
            workspace: Workspace::new(cx.repository, &cx.config.catalog),
            decisions: Decisions::new(cx, graph),
            family,
            builds: Vec::new(),
            candidates: BTreeMap::new(),
            patches: BTreeMap::new(),
            templates: FamilyTemplates::default(),
            only_gathers: Vec::new(),
            warnings: Vec::new(),
            watched: Rc::default(),
        };
        survey.list_patches();
        let mut builder = survey.builder();
        for target in graph.targets(family) {
            let build = builder.build(&survey.workspace, &target);
            tracing::debug!("{} builds {} objects", target.file().display(), build.resources.len());
            survey.builds.push((target, build));
        }
        survey.templates = FamilyTemplates::of(&survey.builds);
        let only_gathers = |(target, _): &(Target, _)| {
            survey.templates.is_empty()
                && target.only_gathers(&survey.workspace)
                && matches!(cx.config.settings(target.file()), Cow::Borrowed(_))
        };
        survey.only_gathers = survey.builds.iter().map(only_gathers).collect();
        survey.find_candidates();
        survey.choose_template_names();
        survey.drop_unchanged();
        survey
    }

    pub fn builder(&self) -> Builder {
        Builder::watching(self.watched.clone())
    }

    /// The decision on an object as its manifest has it.
    pub fn as_written(&self, origin: &ObjectOrigin) -> Rc<Decision> {
        let first = self.candidates.get(origin).and_then(|candidate| candidate.copies.first());
        let first = first.filter(|_| !self.templates.is_empty());
        self.decisions.as_written(
            origin,
            &self.workspace.stored(&origin.address),
            first.map(|(build, copy)| self.layered(*build, copy)),
        )
    }

    /// The decision on an object of the build at a position.
    pub fn as_built(&self, build: usize, copy: &Resource) -> Rc<Decision> {
        // `blockers` reports an object that is wholly unknown. What it shows may have further blockers.
        let unknowns =
            if copy.wholly_unknown().is_some() { Unknowns::NONE } else { &copy.unknowns };
        self.decisions.as_built(self.layered(build, copy), &copy.value, unknowns)
    }

    /// Whether all that holds for this copy has been seen to in a base.
    pub fn is_handed_on(&self, build: usize, copy: &Resource) -> bool {
        self.only_gathers[build] && copy.lineage.route.len() > 1
    }

    /// The copies of a candidate that may each get another decision.
    pub fn distinct_copies(&self, origin: &ObjectOrigin) -> impl Iterator<Item = &BuiltCopy> {
        let copies = self.candidates[origin].copies.iter();
        copies.filter(|(build, copy)| !self.is_handed_on(*build, copy))
    }

    pub fn layered<'s>(&'s self, build: usize, copy: &'s Resource) -> Layered<'s> {
        let Self { workspace, builds, templates, .. } = self;
        let copies = self.candidates.get(&copy.lineage.origin).map_or(&[][..], |it| &it.copies);
        Layered { workspace, builds, templates, copies, build, copy }
    }

    pub fn has_limit(&self, resource: &Resource) -> bool {
        resource.may_hold_pods
            && !migrate::limits_in(&resource.value.read(), self.workspace.catalog).is_empty()
    }

    /// Whether a patch is applied to one object alone.
    pub fn is_exclusive(&self, patch: &Address) -> bool {
        self.patches.get(patch).is_some_and(|used| used.objects.len() == 1)
    }

    fn patch_entries(&self, path: &Arc<Path>) -> Vec<Address> {
        if let Some(overlay) = self.graph.overlay(path) {
            return overlay.written_patches(&self.workspace);
        }
        let here = Address::new(path, 0);
        let kustomization = self.workspace.get(&here);
        let entries =
            PATCH_LISTS.iter().flat_map(|list| DataPath::ROOT.expand(&kustomization, list));
        entries.map(|at| here.join(&at)).collect()
    }

    fn list_patches(&mut self) {
        let mut watched = HashSet::new();
        for path in self.family {
            for entry in self.patch_entries(path) {
                for patch in kustomize::patches_of(&self.workspace, &entry).unwrap_or_default() {
                    if self.graph.is_component(path)
                        && kustomize::may_touch_devices(&self.workspace.get(&patch))
                    {
                        watched.insert(path.clone());
                    }
                    self.patches.entry(patch).or_default().entries.insert(entry.clone());
                }
            }
        }
        self.watched = Rc::new(watched);
    }

    fn find_candidates(&mut self) {
        let mut all: HashMap<&ObjectOrigin, Candidate> = HashMap::new();
        for (position, (_, build)) in self.builds.iter().enumerate() {
            for resource in build.resources.iter().filter(|resource| resource.may_hold_pods) {
                all.entry(&resource.lineage.origin)
                    .or_default()
                    .copies
                    .push((position, resource.clone()));
            }
            for applied in &build.log.applied {
                let used = self.patches.entry(applied.listed.patch.clone()).or_default();
                used.objects.insert(applied.origin.clone());
                used.kinds.insert(applied.kind.clone());
                if build.inherited.has_unseen {
                    used.beside_unseen = Some(applied.listed.entry.clone());
                }
                all.entry(&applied.origin).or_default().patches.insert(applied.listed.clone());
            }
        }
        let mut candidates = BTreeMap::new();
        for (origin, mut candidate) in all.into_iter().filter(|(_, found)| !found.copies.is_empty())
        {
            candidate.find_mentions(origin, &self.workspace);
            candidate.mention_refreshed_claims(origin, &self.workspace, self.cx.config);
            // A count of 0 may resize a claim.
            if candidate.asks() || !candidate.mentions.is_empty() && !self.templates.is_empty() {
                candidates.insert(origin.clone(), candidate);
            }
        }
        self.candidates = candidates;
    }

    /// Of the candidates that ask for nothing with a limit, keeps those whose claims change.
    fn drop_unchanged(&mut self) {
        let (mut unchanged, mut warnings) = (Vec::new(), Vec::new());
        for (origin, candidate) in self.candidates.iter().filter(|(_, found)| !found.asks()) {
            let built = candidate.copies.iter().map(|(build, copy)| self.as_built(*build, copy));
            let mut changes = false;
            for decision in built.chain([self.as_written(origin)]) {
                match &decision.outcome {
                    Outcome::Untouched(problems) => {
                        let left_alone = problems.iter().filter(|it| it.rule == &NOT_REFRESHED);
                        warnings.extend(left_alone.map(|it| (origin.clone(), it.clone())));
                    }
                    _ => changes = true,
                }
            }
            unchanged.extend((!changes).then(|| origin.clone()));
        }
        self.warnings = warnings;
        for origin in unchanged {
            self.candidates.remove(&origin);
        }
    }

    /// Keeps the templates of different workloads from having one name.
    fn choose_template_names(&mut self) {
        let mut first_kinds: HashMap<String, String> = HashMap::new();
        let mut owners = HashMap::new();
        for (origin, candidate) in &self.candidates {
            let written = self.workspace.get(&origin.address);
            let kind = written["kind"].text().to_ascii_lowercase();
            if *first_kinds.entry(written.name().to_owned()).or_insert_with(|| kind.clone()) != kind
            {
                self.decisions.salts.insert(origin.clone(), kind);
            }
            for (build, copy) in &candidate.copies {
                let first = copy.first_id();
                let template = (
                    build,
                    &first.kind,
                    &first.name,
                    &copy.id.namespace,
                    &copy.prefixes,
                    &copy.suffixes,
                );
                if let Some(other) = owners.insert(template, origin) {
                    self.decisions.named_by_patch.extend([other.clone(), origin.clone()]);
                }
            }
        }
    }
}
