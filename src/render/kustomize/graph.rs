//! Which kustomizations there are, and which files and other kustomizations each one uses.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;

use super::files::{self, Referent, is_kustomization};
use super::keys;
use super::overlay::Overlay;
use super::target::Target;
use crate::model::{Data, DataPath};
use crate::repository::{KUSTOMIZATION_NAMES, Repository, Topics};
use crate::syntax::yaml;

/// Where a kustomization names manifests, patches and other kustomizations.
const REFERENCES: [&str; 10] = [
    "resources.*",
    "bases.*",
    "components.*",
    "patches.*",
    "patches.*.path",
    "patchesStrategicMerge.*",
    "patchesJson6902.*.path",
    "transformers.*",
    "configurations.*",
    "replacements.*.path",
];

#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// By the path of their file, or by the key of a deployer's overlay.
    nodes: BTreeMap<Arc<Path>, GraphNode>,
    /// The kustomizations that list a file or another kustomization.
    users: BTreeMap<Arc<Path>, Vec<Arc<Path>>>,
}

#[derive(Clone, Debug, Default)]
struct GraphNode {
    is_component: bool,
    inflates_charts: bool,
    renames: bool,
    namespace: Option<String>,
    overlay: Option<Arc<Overlay>>,
    /// Files, and the files of kustomizations.
    uses: Vec<Arc<Path>>,
}

impl Graph {
    pub fn read(repository: &Repository, is_taken: &dyn Fn(&Path) -> bool) -> Self {
        let is_kustomization = |path: &&Arc<Path>| is_kustomization(path);
        let (mut graph, mut tried) = (Self::default(), HashSet::new());
        let mut pending: Vec<Arc<Path>> = repository
            .files()
            .filter(is_kustomization)
            .filter(|path| !is_taken(path))
            .cloned()
            .collect();
        // A kustomization that an ignore file hides is found through those that use it.
        while !pending.is_empty() {
            let read: Vec<_> = pending
                .into_par_iter()
                .filter_map(|path| Some((GraphNode::read(repository, &path)?, path)))
                .collect();
            pending = read
                .iter()
                .flat_map(|(node, _)| &node.uses)
                .filter(is_kustomization)
                .cloned()
                .collect();
            graph.nodes.extend(read.into_iter().map(|(node, path)| (path, node)));
            pending.retain(|path| !repository.has(path) && tried.insert(path.clone()));
        }
        for (path, node) in &graph.nodes {
            node.uses
                .iter()
                .for_each(|used| graph.users.entry(used.clone()).or_default().push(path.clone()));
        }
        graph
    }

    pub fn add_overlays(
        &mut self,
        repository: &Repository,
        overlays: impl Iterator<Item = Arc<Overlay>>,
    ) {
        for overlay in overlays {
            let (key, settings, mut uses) =
                (overlay.key(), &overlay.settings, overlay.uses(repository));
            if !settings["patches"].is_null() || !settings["components"].is_null() {
                // The overlays of one ApplicationSet share its patches, and so belong to one family.
                let declaration = &overlay.declaration;
                uses.push(declaration.file.join(format!("#{}", declaration.document)).into());
            }
            uses.iter()
                .for_each(|used| self.users.entry(used.clone()).or_default().push(key.clone()));
            let node =
                GraphNode { uses, overlay: Some(overlay.clone()), ..GraphNode::of(settings) };
            self.nodes.insert(key, node);
        }
    }

    pub fn overlay(&self, key: &Path) -> Option<&Arc<Overlay>> {
        self.nodes.get(key)?.overlay.as_ref()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn is_kustomization(&self, path: &Path) -> bool {
        self.nodes.contains_key(path)
    }

    pub fn is_component(&self, path: &Path) -> bool {
        self.nodes.get(path).is_some_and(|node| node.is_component)
    }

    /// The targets among `kustomizations`, in their order.
    pub fn targets(&self, kustomizations: &[Arc<Path>]) -> Vec<Target> {
        let built = kustomizations.iter().filter(|path| !self.is_component(path));
        built.map(|path| self.overlay(path).map_or_else(|| Target::new(path), Target::of)).collect()
    }

    /// The targets that reach a `helmCharts`, with their bases. Each comes after those that it uses.
    pub fn targets_with_charts(&self) -> Vec<Target> {
        let inflating = self.nodes.iter().filter(|(_, node)| node.inflates_charts);
        let users = self.with_users(inflating.map(|(path, _)| path.clone()));
        self.targets(&self.in_order(&users))
    }

    fn with_users(&self, paths: impl Iterator<Item = Arc<Path>>) -> BTreeSet<Arc<Path>> {
        self.closure(paths, |path| self.users.get(path).cloned().unwrap_or_default())
    }

    /// Whether it is a kustomization, or one lists it.
    pub fn has(&self, path: &Path) -> bool {
        self.nodes.contains_key(path) || self.users.contains_key(path)
    }

    /// The kustomizations that list a file.
    pub fn listers(&self, file: &Path) -> impl Iterator<Item = &Arc<Path>> {
        self.users.get(file).into_iter().flatten().filter(|user| self.overlay(user).is_none())
    }

    pub fn is_beside_kustomization(&self, file: &Path) -> bool {
        file.ancestors().skip(1).take(2).any(|folder| {
            KUSTOMIZATION_NAMES.iter().any(|name| self.nodes.contains_key(&*folder.join(name)))
        })
    }

    /// Whether no other kustomization, and no deployer's overlay, uses it.
    pub fn is_top(&self, target: &Target) -> bool {
        !self.users.contains_key(&target.key)
    }

    /// Whether another kustomization uses it.
    pub fn is_base(&self, target: &Target) -> bool {
        self.users.get(&target.key).into_iter().flatten().any(|user| self.overlay(user).is_none())
    }

    /// The kustomizations that are no components, and that nothing uses.
    pub fn tops(&self) -> impl Iterator<Item = &Arc<Path>> {
        self.nodes.keys().filter(|path| !self.users.contains_key(*path) && !self.is_component(path))
    }

    /// The kustomizations that reach a file, and that nothing uses.
    pub fn tops_above(&self, file: &Arc<Path>) -> Vec<Arc<Path>> {
        let above = self.with_users([file.clone()].into_iter()).into_iter();
        above.filter(|path| self.is_kustomization(path) && !self.users.contains_key(path)).collect()
    }

    /// Whether it, or anything that builds it, adds a prefix or a suffix.
    pub fn is_renamed(&self, kustomization: &Arc<Path>) -> bool {
        let above = self.with_users([kustomization.clone()].into_iter());
        above.iter().filter_map(|path| self.nodes.get(path)).any(|node| node.renames)
    }

    /// The kustomizations that reach a file that mentions `topics`, in groups that share nothing
    /// of interest. In a group, each comes after those that it uses.
    pub fn families(&self, repository: &Repository, topics: Topics) -> Vec<Vec<Arc<Path>>> {
        let files = self
            .nodes
            .keys()
            .chain(self.users.keys())
            .filter(|path| self.mentions(repository, path, topics));
        let relevant = self.with_users(files.cloned());
        let (mut families, mut placed) = (Vec::new(), HashSet::new());
        for start in relevant.iter().filter(|path| self.nodes.contains_key(*path)) {
            if placed.contains(start) {
                continue;
            }
            // What is below matters too: a patch can give a GPU to a base that mentions none.
            let neighbours = |path: &Path| {
                self.uses(path)
                    .iter()
                    .chain(self.users.get(path).into_iter().flatten())
                    .cloned()
                    .collect()
            };
            let members = self.closure([start.clone()], neighbours);
            let needed = members.iter().filter(|path| relevant.contains(*path)).cloned().collect();
            families.push(self.in_order(&needed));
            placed.extend(members);
        }
        families
    }

    /// A patch may have any name, and then the walk has not searched it.
    pub fn mentions(&self, repository: &Repository, path: &Path, topics: Topics) -> bool {
        if let Some(overlay) = self.overlay(path) {
            return repository.topics_in(&overlay.settings.to_string()).any_of(topics);
        }
        repository.mentions(path, topics)
            || (!repository.mentions(path, Topics::ANYTHING)
                && repository
                    .read(path)
                    .is_ok_and(|file| repository.topics_in(&file.text).any_of(topics)))
    }

    pub fn uses(&self, path: &Path) -> &[Arc<Path>] {
        self.nodes.get(path).map_or(&[], |node| &node.uses)
    }

    fn closure(
        &self,
        start: impl IntoIterator<Item = Arc<Path>>,
        next: impl Fn(&Path) -> Vec<Arc<Path>>,
    ) -> BTreeSet<Arc<Path>> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(start));
        while let Some(path) = pending.pop() {
            if found.insert(path.clone()) {
                pending.extend(next(&path));
            }
        }
        found
    }

    /// The kustomizations among `members` and all that they use, each after those that it uses.
    fn in_order(&self, members: &BTreeSet<Arc<Path>>) -> Vec<Arc<Path>> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut pending: Vec<(&Arc<Path>, bool)> =
            members.iter().rev().map(|path| (path, false)).collect();
        while let Some((path, is_expanded)) = pending.pop() {
            if is_expanded {
                order.push(path.clone());
            } else if self.nodes.contains_key(path) && seen.insert(path) {
                pending.push((path, true));
                pending.extend(self.uses(path).iter().rev().map(|used| (used, false)));
            }
        }
        order
    }

    /// The namespaces that the outermost kustomizations put a file in, if each sets one.
    pub fn namespaces(&self, file: &Path) -> Option<Vec<String>> {
        let stamps = self.stamps(file);
        // Where only some set one, the others leave it open.
        let is_set = stamps.iter().any(Option::is_some);
        is_set.then(|| stamps.into_iter().collect::<Option<_>>().unwrap_or_default())
    }

    /// The namespace, if any, that each of the outermost kustomizations puts a file in.
    pub fn stamps(&self, file: &Path) -> Vec<Option<String>> {
        let (mut found, mut seen) = (BTreeSet::new(), HashSet::new());
        let mut pending: Vec<(&Arc<Path>, Option<&String>)> =
            self.users.get(file).into_iter().flatten().map(|user| (user, None)).collect();
        while let Some((path, inner)) = pending.pop() {
            let namespace = self.nodes[path].namespace.as_ref().or(inner);
            match self.users.get(path) {
                Some(users) => pending.extend(
                    users.iter().map(|user| (user, namespace)).filter(|state| seen.insert(*state)),
                ),
                None => drop(found.insert(namespace)),
            }
        }
        found.into_iter().map(Option::<&String>::cloned).collect()
    }
}

impl GraphNode {
    /// `None` for a file of that name that is something else, such as Flux's Kustomization.
    fn read(repository: &Repository, path: &Arc<Path>) -> Option<Self> {
        let parsed = repository.read(path).ok().and_then(|file| yaml::values(&file.text).ok());
        let Some(documents) = parsed else {
            let guessed = files::guess_uses(repository, path);
            let uses = guessed.iter().map(|used| used.path().clone()).collect();
            return Some(Self { uses, ..Self::default() });
        };
        let value = keys::normalized(documents.first().unwrap_or(&Value::Null));
        if !["", "kustomize.config.k8s.io"].contains(&value.group()) {
            tracing::debug!("{} is of another API group, and no kustomization", path.display());
            return None;
        }
        let references =
            REFERENCES.iter().flat_map(|pattern| DataPath::ROOT.expand(&value, pattern));
        let used = references
            .filter_map(|at| Referent::find(repository, path.parent()?, at.get(&value).text()));
        Some(Self { uses: used.map(|used| used.path().clone()).collect(), ..Self::of(&value) })
    }

    fn of(value: &Value) -> Self {
        Self {
            is_component: value["kind"] == "Component",
            inflates_charts: ["helmCharts", "helmChartInflationGenerator"]
                .iter()
                .any(|field| !value[field].items().is_empty()),
            namespace: value["namespace"].as_str().map(str::to_owned),
            renames: ["namePrefix", "nameSuffix"].iter().any(|key| !value[key].text().is_empty()),
            ..Self::default()
        }
    }
}
