//! Kustomize: bases, overlays, components and patches, migrated together.

mod compare;
mod loose;
mod patch;
mod plan;
mod render;
mod solve;
mod verify;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::render::kustomize::build::{Builder, Resource};
use crate::render::kustomize::graph::Graph;
use crate::render::kustomize::workspace::Workspace;
use rayon::prelude::*;
use solve::Survey;

use super::Source;
use crate::config::Config;
use crate::migrate::Context;
use crate::model::{Plan, rules};
use crate::render::Bundle;
use crate::render::bundle::{self, Object};
use crate::repository::{Format, Repository, Topics};
use crate::syntax::yaml;

rules! {
    /// What a Kustomize build does to this workload cannot be followed, or kept.
    ///
    /// The usual causes are a patch for a remote base or a chart, a transformer plugin, a replacement
    /// that writes `resources`, and a patch shared with a workload that is refused. Nothing of the
    /// workload is changed, in any base or overlay.
    ///
    /// `kustomize build | gpu2dra -` migrates the finished manifests instead.
    UNFOLLOWED = error "kustomize-build";

    /// An overlay outside PATH also builds this workload.
    ///
    /// A change to the base would move that overlay's pods too, perhaps on a cluster that has no DRA
    /// driver yet. Add every overlay of the base to PATH. A kustomization in a folder above the
    /// workload, which only gathers it, does not count.
    SHARED_BASE = hazard "shared-base";

    /// A component gave limits to several workloads, and no longer does.
    ///
    /// A claim names a template of its own workload, so one patch cannot serve them all. Each overlay
    /// that uses the component gained a patch and a template, and a new overlay needs the same.
    SHARED_PATCH = warning "shared-patch";
}

struct Kustomize {
    graph: Graph,
    /// Patches beside a kustomization that none lists.
    unlisted: BTreeSet<Arc<Path>>,
}

pub(super) fn discover(
    repository: &Repository,
    config: &Config,
    is_taken: &(dyn Fn(&Path) -> bool + Sync),
) -> Box<dyn Source> {
    let graph = Graph::read(repository, is_taken);
    let nearby = repository.files_with(Topics::ACCELERATOR).filter(|path| {
        !graph.nodes.is_empty() && !graph.has(path) && graph.is_beside_kustomization(path)
    });
    let is_patch = |path: &&Arc<Path>| {
        let objects = repository.read(path).ok().and_then(|file| yaml::values(&file.text).ok());
        objects.is_some_and(|objects| loose::is_partial(&objects, &config.catalog))
    };
    let unlisted = nearby
        .filter(|path| Format::of(path) == Format::Manifest && !is_taken(path))
        .filter(is_patch)
        .cloned()
        .collect();
    Box::new(Kustomize { graph, unlisted })
}

impl Source for Kustomize {
    fn owns(&self, path: &Path) -> bool {
        self.graph.has(path) || self.unlisted.contains(path)
    }

    fn namespaces(&self, path: &Path) -> Option<Vec<String>> {
        self.graph.namespaces(path)
    }

    fn plan(&self, cx: &Context) -> Plan {
        let families = self.graph.families(cx.repository, Topics::ACCELERATOR | Topics::DRA);
        let plans: Vec<Plan> = families
            .par_iter()
            .map(|family| plan::plan(&Survey::new(cx, &self.graph, family)))
            .collect();
        let mut plan = Plan::from_iter(plans);
        let workspace = Workspace::new(cx.repository);
        for file in self.unlisted.iter().filter(|file| cx.repository.in_scope(file)) {
            workspace
                .documents(file)
                .iter()
                .flatten()
                .for_each(|site| loose::stray_patch(cx, &workspace, site, &mut plan));
        }
        plan
    }

    fn bundles(&self, cx: &Context, topics: Topics) -> Vec<Bundle> {
        let of_family = |family: &Vec<Arc<Path>>| {
            let (workspace, mut builder) =
                (Workspace::new(cx.repository), Builder::new(&cx.config.catalog));
            let tops = family
                .iter()
                .filter(|path| self.graph.is_top(path) && !self.graph.nodes[*path].is_component);
            let bundle = |root: &Arc<Path>| {
                let built = builder
                    .build(&workspace, root)
                    .output()
                    .into_iter()
                    .filter(|resource| resource.is_whole && resource.obstacle.is_none());
                let relevant = built.filter(|resource| {
                    cx.repository.topics_in(&resource.value.to_string()).any_of(topics)
                });
                Bundle {
                    path: root.parent().unwrap_or(root).to_owned(),
                    objects: relevant
                        .filter_map(|resource| object(&workspace, &resource))
                        .collect(),
                }
            };
            tops.map(bundle).collect::<Vec<_>>()
        };
        self.graph.families(cx.repository, topics).par_iter().flat_map(of_family).collect()
    }
}

fn object(workspace: &Workspace, resource: &Resource) -> Option<Object> {
    let crate::render::kustomize::site::Origin { site, member, .. } = &resource.lineage.origin;
    let file = workspace.repository.read(&site.file).ok()?;
    let documents = yaml::parse(&file.text).ok()?;
    let document = documents.get(site.document)?;
    Some(Object {
        value: resource.value.as_ref().clone(),
        path: site.file.clone(),
        extent: bundle::extent(document, member),
        unknowns: Default::default(),
        origin: bundle::Origin::Yaml { document: document.span, prefix: member.clone() },
    })
}
