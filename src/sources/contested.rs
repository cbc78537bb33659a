//! Finds the shared claims that the charts of two Argo CD Applications would both print.
//!
//! A chart prints its claim unless Helm's `lookup` finds it in the cluster, and Argo CD renders
//! without a cluster.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::Sources;
use crate::deploy::{ChartSource, Deployer, Release};
use crate::migrate::hazards::Clusters;
use crate::migrate::sharing::claim_file_of_chart;
use crate::migrate::sites;
use crate::model::Data;
use crate::render::Bundle;

/// A ResourceClaim in one namespace of one cluster.
pub struct ContestedClaim<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    /// The templates that print it.
    pub files: BTreeSet<PathBuf>,
    /// At least two.
    pub owners: Vec<&'a Release>,
}

pub fn contested_claims<'a>(
    sources: &'a Sources,
    bundles: &'a [Bundle],
) -> Vec<ContestedClaim<'a>> {
    let mut installed: BTreeMap<_, Vec<&Release>> = BTreeMap::new();
    for release in &sources.deployers.releases {
        if let (ChartSource::Local(chart), Some(namespace)) = (&release.chart, &release.namespace) {
            installed.entry((&**chart, &**namespace)).or_default().push(release);
        }
    }
    let mut claims = BTreeMap::new();
    for ((chart, namespace, name), renders) in renders_by_claim(sources, bundles) {
        let file = claim_file_of_chart(chart, name);
        // A subchart is installed with its parent.
        let releases = chart.ancestors().find_map(|folder| installed.get(&(folder, namespace)));
        let Some(releases) = releases.filter(|_| sources.context.repository.has(&file)) else {
            continue;
        };
        for (clusters, owner) in sure_owners(releases, renders.len()) {
            let claim = claims.entry((name, namespace, clusters)).or_insert_with(|| {
                ContestedClaim { name, namespace, files: BTreeSet::new(), owners: Vec::new() }
            });
            claim.files.insert(file.clone());
            if !claim.owners.iter().any(|known| std::ptr::eq(*known, owner)) {
                claim.owners.push(owner);
            }
        }
    }
    claims.into_values().filter(|claim| claim.owners.len() > 1).collect()
}

/// The positions of the bundles whose pods name a ResourceClaim, by chart, namespace and claim.
fn renders_by_claim<'a>(
    sources: &Sources,
    bundles: &'a [Bundle],
) -> BTreeMap<(&'a Path, &'a str, &'a str), HashSet<usize>> {
    let mut renders: BTreeMap<_, HashSet<usize>> = BTreeMap::new();
    for (position, bundle) in bundles.iter().enumerate() {
        for object in bundle.objects.iter().map(|object| &object.value) {
            let Some(namespace) = object.namespace() else { continue };
            let pods = sites(object, &sources.context.config.catalog);
            let entries = pods.iter().flat_map(|pod| pod.claims().get(object).items());
            for name in entries.filter_map(|entry| entry["resourceClaimName"].as_str()) {
                renders.entry((&*bundle.path, namespace, name)).or_default().insert(position);
            }
        }
    }
    renders
}

/// Of the `releases` of one chart in one namespace, `printing` name the claim, and it is not known
/// which. So a cluster has only as many owners as are left once all other releases are counted.
fn sure_owners<'r>(
    releases: &[&'r Release],
    printing: usize,
) -> Vec<(&'r Option<Clusters>, &'r Release)> {
    let mut by_clusters: BTreeMap<_, BTreeMap<&str, &'r Release>> = BTreeMap::new();
    for release in releases.iter().filter(|it| it.deployer == Deployer::ArgoCd) {
        by_clusters.entry(&release.clusters).or_default().insert(&release.name, release);
    }
    let sure = by_clusters.into_values().flat_map(|applications| {
        let others = releases.len() - applications.len();
        applications.into_values().take(printing.saturating_sub(others))
    });
    sure.map(|release| (&release.clusters, release)).collect()
}
