//! What a family of kustomizations builds today, and which of its objects have limits.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::config::Settings;
use crate::migrate::Context;
use crate::migrate::{self, Outcome, Subject};
use crate::model::{Data, DataPath, Unknowns};
use crate::render::kustomize::build::{Build, Builder, Resource};
use crate::render::kustomize::graph::Graph;
use crate::render::kustomize::site::{Listed, Origin, Site};
use crate::render::kustomize::workspace::Workspace;
use crate::sources::kustomize::patch;

pub struct Survey<'a> {
    pub cx: &'a Context<'a>,
    pub graph: &'a Graph,
    pub workspace: Workspace<'a>,
    /// Each after those that it uses.
    pub family: &'a [Arc<Path>],
    /// Of every kustomization that is no component, since any of them may be applied.
    pub builds: BTreeMap<Arc<Path>, Rc<Build>>,
    pub candidates: BTreeMap<Origin, Candidate>,
    /// The objects that each patch is applied to, and their kinds.
    pub targets: BTreeMap<Site, BTreeMap<Origin, String>>,
}

/// An object that has a limit where it is written, or in some build.
#[derive(Default)]
pub struct Candidate {
    /// The documents that speak of its accelerators, each with the first place; those that ask for some come first.
    pub sites: Vec<(Site, DataPath)>,
    /// How many of `sites` ask for some.
    pub asking: usize,
    pub patches: BTreeSet<Listed>,
    /// The kustomizations whose builds hold it.
    pub roots: BTreeSet<Arc<Path>>,
    pub obstacle: Option<(Site, DataPath, String)>,
    salt: Option<String>,
}

impl<'a> Survey<'a> {
    pub fn new(cx: &'a Context<'a>, graph: &'a Graph, family: &'a [Arc<Path>]) -> Self {
        let (workspace, mut builder) =
            (Workspace::new(cx.repository), Builder::new(&cx.config.catalog));
        let roots = family.iter().filter(|path| !graph.nodes[*path].is_component);
        let builds: BTreeMap<_, _> =
            roots.map(|root| (root.clone(), builder.build(&workspace, root))).collect();
        let mut targets: BTreeMap<Site, BTreeMap<Origin, String>> = BTreeMap::new();
        for (listed, origin, kind) in builds.values().flat_map(|build| &build.applied) {
            targets.entry(listed.patch.clone()).or_default().insert(origin.clone(), kind.clone());
        }
        let mut survey =
            Self { cx, graph, workspace, family, builds, candidates: BTreeMap::new(), targets };
        survey.find_candidates();
        survey
    }

    pub fn roots(&self) -> impl Iterator<Item = &'a Arc<Path>> + use<'a> {
        let graph = self.graph;
        self.family.iter().filter(move |path| !graph.nodes[*path].is_component)
    }

    fn find_candidates(&mut self) {
        let mut all: BTreeMap<Origin, Candidate> = BTreeMap::new();
        for (root, build) in &self.builds {
            for resource in build.stages.iter().flat_map(|stage| &stage.resources) {
                let candidate = all.entry(resource.lineage.origin.clone()).or_default();
                candidate.roots.insert(root.clone());
                candidate.patches.extend(resource.patches.iter().cloned());
                candidate.obstacle = candidate.obstacle.take().or(resource.obstacle.clone());
            }
        }
        let is_accelerator = |name: &str| self.cx.config.catalog.resource(name).is_some();
        let mut names: BTreeMap<String, String> = BTreeMap::new();
        for (origin, mut candidate) in all {
            let document = self.workspace.get(&origin.site);
            let written = origin.member.get(&document);
            let patches: BTreeSet<&Site> =
                candidate.patches.iter().map(|listed| &listed.patch).collect();
            let of_patches = patches
                .into_iter()
                .map(|site| (site, patch::mentions(&self.workspace.get(site), &is_accelerator)));
            let mentioned = [(&origin.site, patch::mentions(written, &is_accelerator))]
                .into_iter()
                .chain(of_patches);
            let mut sites: Vec<_> = mentioned
                .filter_map(|(site, found)| Some((site.clone(), found.into_iter().next()?)))
                .collect();
            sites.sort_by_key(|(_, (_, asks))| !asks);
            candidate.asking = sites.iter().filter(|(_, (_, asks))| *asks).count();
            candidate.sites = sites.into_iter().map(|(site, (at, _))| (site, at)).collect();
            if candidate.asking > 0 {
                let kind = written["kind"].text().to_ascii_lowercase();
                candidate.salt = Some(kind.clone()).filter(|kind| {
                    names.entry(written.name().to_owned()).or_insert(kind.clone()) != kind
                });
                self.candidates.insert(origin, candidate);
            }
        }
    }

    pub fn migrate(&self, origin: &Origin, object: &Value, settings: &Settings) -> Outcome {
        let namespaces = self
            .graph
            .namespaces(&origin.site.file)
            .unwrap_or_else(|| Vec::from_iter(object.namespace().map(str::to_owned)));
        let salt = self.candidates.get(origin).and_then(|candidate| candidate.salt.as_deref());
        migrate::decide(
            self.cx,
            Subject {
                object,
                file: &origin.site.file,
                settings,
                namespaces: &namespaces,
                salt,
                unknowns: Unknowns::NONE,
            },
        )
    }

    /// Its templates are named as in the base, so that an overlay that changes nothing needs no others.
    pub fn migrate_built(&self, resource: &Resource) -> Outcome {
        let mut renamed = resource.clone();
        let has_name = resource.value["metadata"]["name"].is_string();
        if has_name {
            renamed.set_metadata("name", resource.first_name());
        }
        let mut outcome =
            self.migrate(&resource.lineage.origin, &renamed.value, &self.settings(resource));
        if let (Outcome::Migrated(migrated), true) = (&mut outcome, has_name) {
            migrated.object["metadata"]["name"] = resource.id().name.into();
        }
        outcome
    }

    /// Those of the outermost kustomization that an override matches, or else of the manifest.
    pub fn settings(&self, resource: &Resource) -> Cow<'a, Settings> {
        let files = resource
            .lineage
            .route
            .iter()
            .rev()
            .chain(resource.patches.iter().rev().map(|listed| &listed.patch))
            .map(|site| &site.file);
        let overridden = files
            .map(|file| self.cx.config.settings(file))
            .find(|settings| matches!(settings, Cow::Owned(_)));
        overridden.unwrap_or_else(|| self.cx.config.settings(&resource.lineage.origin.site.file))
    }
}
