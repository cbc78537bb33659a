//! What a family of kustomizations builds today, and which of its objects have limits.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::decisions::Decisions;
use super::patch;
use crate::migrate::{self, Context};
use crate::model::{Data, DataPath};
use crate::render::kustomize::{
    self, Address, Build, Builder, Graph, ListedPatch, ObjectOrigin, Resource, Target, Workspace,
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

/// An object that has a limit where it is written, or in some build.
#[derive(Default)]
pub struct Candidate {
    /// One for each manifest or patch that names its accelerators. Those that ask for some come first.
    pub mentions: Vec<Mention>,
    pub patches: BTreeSet<Rc<ListedPatch>>,
    /// Each copy of it in each build, with the build's position in [`Survey::builds`].
    pub copies: Vec<(usize, Rc<Resource>)>,
    /// A replacement that gives it a limit.
    pub replacement: Option<Address>,
}

pub struct Mention {
    pub address: Address,
    pub at: DataPath,
    /// False where it only removes an accelerator, or sets its count to 0.
    pub asks: bool,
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
            watched: Rc::default(),
        };
        survey.list_patches();
        let mut builder = survey.builder();
        for target in graph.targets(family) {
            let build = builder.build(&survey.workspace, &target);
            tracing::debug!("{} builds {} objects", target.file().display(), build.resources.len());
            survey.builds.push((target, build));
        }
        survey.find_candidates();
        survey.choose_template_names();
        survey
    }

    pub fn builder(&self) -> Builder {
        Builder::watching(self.watched.clone())
    }

    pub fn has_limit(&self, resource: &Resource) -> bool {
        resource.may_hold_pods
            && !migrate::limits_in(&resource.value, self.workspace.catalog).is_empty()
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
            self.find_mentions(origin, &mut candidate);
            if candidate.mentions.iter().any(|mention| mention.asks) {
                candidates.insert(origin.clone(), candidate);
            }
        }
        self.candidates = candidates;
    }

    fn find_mentions(&self, origin: &ObjectOrigin, candidate: &mut Candidate) {
        let catalog = self.workspace.catalog;
        let first_in = |address: &Address| {
            let found = patch::mentions(&self.workspace.get(address), &|name| {
                catalog.resource(name).is_some()
            });
            found.into_iter().next().map(|(at, asks)| Mention {
                address: address.clone(),
                at,
                asks,
            })
        };
        let patches = BTreeSet::from_iter(candidate.patches.iter().map(|listed| &listed.patch));
        candidate.mentions =
            [&origin.address].into_iter().chain(patches).filter_map(first_in).collect();

        let mut copies = candidate.copies.iter().map(|(_, copy)| copy);
        candidate.replacement =
            copies.clone().filter(|copy| !copy.replaced.is_empty()).find_map(|copy| {
                let limits = migrate::limits_in(&copy.value, catalog);
                let field = copy
                    .replaced
                    .iter()
                    .find(|field| limits.iter().any(|limit| limit.starts_with(&field.at)));
                field.map(|field| field.replacement.clone())
            });
        // A limit that no text spells out, such as one that is copied, still counts.
        if !candidate.mentions.iter().any(|mention| mention.asks)
            && copies.any(|copy| self.has_limit(copy))
        {
            let address = candidate.replacement.as_ref().unwrap_or(&origin.address).clone();
            candidate.mentions.push(Mention { address, at: DataPath::ROOT, asks: true });
        }
        candidate.mentions.sort_by_key(|mention| !mention.asks);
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
