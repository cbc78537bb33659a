//! Where each request is deployed.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use crate::deploy::{ChartSource, Deployers};
use crate::model::AcceleratorRequest;
use crate::render::kustomize::Graph;
use crate::repository::{Repository, Topics};

pub fn fill_in(
    requests: &mut [AcceleratorRequest],
    repository: &Repository,
    deployers: &Deployers,
) {
    let mut of_charts: HashMap<&Path, BTreeSet<Arc<str>>> = HashMap::new();
    for release in &deployers.releases {
        if let ChartSource::Local(folder) = &release.chart {
            of_charts.entry(folder).or_default().extend(release.clusters.iter().flatten().cloned());
        }
    }
    let roots = kustomize_roots(repository, requests.iter().map(|it| &*it.location.path).collect());
    for request in requests {
        let path = &*request.location.path;
        let of_chart = || path.ancestors().find_map(|folder| of_charts.get(folder));
        request.clusters =
            deployers.clusters_of(path).or_else(of_chart).cloned().unwrap_or_default();
        request.roots = roots.get(path).cloned().unwrap_or_default();
    }
}

/// The outermost kustomizations that build each of `files`.
fn kustomize_roots(
    repository: &Repository,
    files: BTreeSet<&Path>,
) -> HashMap<Arc<Path>, BTreeSet<Arc<str>>> {
    let graph = Graph::read(repository, &|_| false);
    let mut roots: HashMap<Arc<Path>, BTreeSet<Arc<str>>> = HashMap::new();
    for family in graph.families(repository, Topics::ACCELERATOR | Topics::DRA) {
        for root in graph.targets(&family).into_iter().filter(|target| graph.is_top(target)) {
            let folder = repository
                .display(root.folder())
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            let name: Arc<str> = if folder.is_empty() { ".".into() } else { folder.into() };
            let (mut pending, mut seen) = (vec![&root.kustomization], BTreeSet::new());
            while let Some(path) = pending.pop() {
                if files.contains(&**path) {
                    roots.entry(path.clone()).or_default().insert(name.clone());
                }
                pending.extend(graph.uses(path).iter().filter(|used| seen.insert(*used)));
            }
        }
    }
    roots
}
