//! What Flux, Argo CD, helmfile and their like apply from a repository, and to which cluster.
//!
//! `traversal` follows Flux and Argo CD from their roots down. Each deployer's own module turns what
//! is found into releases of charts, and into overlays for the Kustomize source.

mod applied;
mod argo;
mod checkout;
mod controller;
mod delivery;
mod flux;
mod folders;
mod go_template;
mod helm_charts;
mod helmfile;
mod inventory;
mod layers;
mod reach;
mod reader;
mod registry;
mod release;
mod rollout;
mod source_ignore;
#[cfg(test)]
mod tests;
mod traversal;
mod variables;
mod wrapper;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use reader::Reader;
pub use registry::needles;
pub use release::{
    BarredKinds, ChartSource, Companion, Deployer, Release, ValuesLayer, ValuesOrigin, Written,
};
use traversal::Traversal;

use crate::config::Config;
use crate::migrate::hazards::{ClusterMap, Clusters};
use crate::model::Rollout;
use crate::render::kustomize::Overlay;
use crate::repository::{Repository, Topics};

/// Everything that the repository's deployers apply.
#[derive(Default)]
pub struct Deployers {
    pub releases: Vec<Release>,
    /// The folders that a deployer changes as it builds them, with the other uses of those folders.
    pub overlays: Vec<Arc<Overlay>>,
    pub clusters: Arc<ClusterMap>,
    pub rollout: Arc<Rollout>,
    /// The files, and the folders of charts, with what their AppProject keeps out.
    barred: HashMap<Arc<Path>, Arc<BarredKinds>>,
}

impl Deployers {
    pub fn read(repository: &Repository, config: &Config) -> Self {
        let (helmfiles, charts) = (helmfile::files(repository), wrapper::files(repository));
        let has_declarations = repository.files_with(Topics::DEPLOYER).next().is_some();
        if !has_declarations && helmfiles.is_empty() && charts.is_empty() {
            return Self::default();
        }
        let reader = Reader::new(repository, config);
        let Traversal { mut releases, overlays, mut reach, assignments, .. } =
            Traversal::run(&reader);
        releases.extend(helm_charts::releases(&reader, &reach, &overlays));
        releases.extend(helmfiles.iter().flat_map(|path| helmfile::releases(&reader, path)));
        releases.extend(wrapper::releases(&reader, config, &charts, &releases));
        let releases = merge_equal(releases);
        for release in &releases {
            reach.add_release(&reader, release);
            let file = release.declaration.file.path.display();
            let Release { deployer, name, namespace, chart, clusters, .. } = release;
            tracing::debug!(
                "{file}: {deployer:?} installs `{name}` from {chart:?} in namespace {namespace:?} of {clusters:?}"
            );
        }
        let has_claims = repository.files_with(Topics::DRA).next().is_some();
        let rollout = match has_claims && !reach.is_incomplete {
            true => rollout::of(&reader, &assignments, &releases).into(),
            false => Arc::default(),
        };
        let (clusters, barred) = reach.finish();
        Self { releases, overlays, clusters: Arc::new(clusters), rollout, barred }
    }

    /// The clusters that a file's objects can reach. `None` where that cannot be told.
    pub fn clusters_of(&self, path: &Path) -> Option<&Clusters> {
        self.clusters.of(path)
    }

    /// The kinds that would not be deployed from this file.
    pub fn barred_in(&self, path: &Path) -> Option<&BarredKinds> {
        path.ancestors().find_map(|path| self.barred.get(path)).map(|kinds| &**kinds)
    }
}

/// Releases that differ only in their cluster become one.
fn merge_equal(all: Vec<Release>) -> Vec<Release> {
    let (mut merged, mut positions) = (Vec::<Release>::new(), HashMap::new());
    for release in all {
        let Release { declaration, name, namespace, chart, companion, unknown_values, .. } =
            &release;
        let values = Vec::from_iter(release.values.iter().map(|layer| {
            let file = layer.origin.path().clone();
            (file, layer.data.clone())
        }));
        let key = (
            (declaration.file.path.clone(), declaration.document, declaration.at.clone()),
            (release.applied.clone(), release.outer.as_ref().map(|it| it.applied.clone()), values),
            release.barred.as_ref().map(|it| it.0.len()),
            format!("{name} {namespace:?} {chart:?} {companion:?} {unknown_values:?}"),
        );
        let position = *positions.entry(key).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(same) => {
                let both = same.clusters.take().zip(release.clusters);
                same.clusters = both.map(|(some, more)| &some | &more);
            }
            None => merged.push(release),
        }
    }
    merged
}
