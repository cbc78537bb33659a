//! Kustomize: bases, overlays, components and patches, migrated together.
//!
//! Kustomizations that share files form a family. `survey` builds a family as it is, `blockers` rules
//! workloads out, `solve` changes the data and proves the result, and `edits` writes it as text.

mod blockers;
mod candidate;
mod charts;
mod decisions;
mod edits;
mod layers;
mod patch;
mod plan;
mod report;
mod rules;
mod solve;
mod survey;
mod tree_copy;
mod unreached;
mod verify;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

pub(super) use charts::protect_inflated_charts;
use rayon::prelude::*;
pub use rules::RULES;
use survey::Survey;

use super::Source;
use crate::config::Config;
use crate::deploy::Deployers;
use crate::migrate::Context;
use crate::model::Plan;
use crate::render::Bundle;
use crate::render::kustomize::{Builder, Contents, Graph, Overlay, Resource, Workspace};
use crate::repository::{Format, Repository, Topics};
use crate::syntax::yaml;

struct Kustomize {
    graph: Graph,
    /// Patches beside a kustomization that none lists.
    unlisted: BTreeSet<Arc<Path>>,
}

pub(super) fn discover(
    repository: &Repository,
    config: &Config,
    deployers: &Deployers,
    is_taken: &(dyn Fn(&Path) -> bool + Sync),
) -> Box<dyn Source> {
    let mut graph = Graph::read(repository, is_taken);
    let overlays = deployers.overlays.iter().filter_map(|overlay| untaken(overlay, is_taken));
    graph.add_overlays(repository, overlays);
    let nearby = repository.files_with(Topics::ACCELERATOR).filter(|path| {
        !graph.is_empty() && !graph.has(path) && graph.is_beside_kustomization(path)
    });
    let is_patch = |path: &&Arc<Path>| {
        let objects = repository.read(path).ok().and_then(|file| yaml::values(&file.text).ok());
        objects.is_some_and(|objects| unreached::looks_like_patch(&objects, &config.catalog))
    };
    let unlisted = nearby
        .filter(|path| Format::of(path) == Format::Manifest && !is_taken(path))
        .filter(is_patch)
        .inspect(|path| {
            tracing::debug!("{} is a patch that no kustomization lists", path.display())
        })
        .cloned()
        .collect();
    Box::new(Kustomize { graph, unlisted })
}

/// What is left of an overlay without the files of earlier sources.
fn untaken(overlay: &Arc<Overlay>, is_taken: &dyn Fn(&Path) -> bool) -> Option<Arc<Overlay>> {
    match &overlay.contents {
        Contents::Kustomization(path) => (!is_taken(path)).then(|| overlay.clone()),
        Contents::Scan(paths) => {
            let contents =
                Contents::Scan(paths.iter().filter(|it| !is_taken(it)).cloned().collect());
            Some(Overlay { contents, ..Overlay::clone(overlay) }.into())
        }
    }
}

impl Source for Kustomize {
    fn owns(&self, path: &Path) -> bool {
        self.graph.has(path) || self.unlisted.contains(path)
    }

    fn namespaces(&self, path: &Path) -> Option<Vec<String>> {
        self.graph.namespaces(path)
    }

    fn plan(&self, cx: &Context) -> Plan {
        // The real Kustomize may print a limit that no file of the repository mentions.
        let topics =
            if cx.config.verify { Topics::ANYTHING } else { Topics::ACCELERATOR | Topics::DRA };
        let families = self.graph.families(cx.repository, topics);
        let plans: Vec<Plan> = families
            .par_iter()
            .map(|family| plan::plan(&Survey::new(cx, &self.graph, family)))
            .collect();
        let mut plan = Plan::from_iter(plans);
        let workspace = Workspace::new(cx.repository, &cx.config.catalog);
        for file in self.unlisted.iter().filter(|file| cx.repository.in_scope(file)) {
            let patches = workspace.documents(file).unwrap_or_default();
            plan.refused.extend(
                patches.iter().filter_map(|patch| unreached::stray_patch(&workspace, patch)),
            );
        }
        plan
    }

    fn bundles(&self, cx: &Context, topics: Topics) -> Vec<Bundle> {
        let is_wanted = |resource: &Resource| {
            (resource.may_hold_pods || resource.id.kind == "ResourceQuota")
                && cx.repository.topics_in(&resource.value.read().to_string()).any_of(topics)
        };
        let of_family = |family: &Vec<Arc<Path>>| {
            let workspace = Workspace::new(cx.repository, &cx.config.catalog);
            let (mut builder, mut bundles) = (Builder::default(), Vec::new());
            for target in self.graph.targets(family) {
                let build = builder.build(&workspace, &target);
                if self.graph.is_top(&target) {
                    let objects = build.objects(&workspace, is_wanted);
                    bundles.push(Bundle { path: target.folder().to_owned(), objects });
                }
            }
            bundles
        };
        self.graph.families(cx.repository, topics).par_iter().flat_map(of_family).collect()
    }
}
