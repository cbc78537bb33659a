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
    let graph = Graph::read(repository, &|_| false);
    let files = BTreeSet::from_iter(requests.iter().map(|it| &*it.location.path));
    let mut roots = kustomize_roots(repository, &graph, &files);
    // A file of values is built wherever its release is.
    for release in &deployers.releases {
        let own = release.values.iter().map(|layer| layer.origin.path());
        for file in own.chain([&release.declaration.file.path]).filter(|it| files.contains(&***it))
        {
            let tops = graph.tops_above(&release.declaration.file.path);
            let names = tops.iter().filter_map(|top| Some(name(repository, top.parent()?)));
            roots.entry(file.clone()).or_default().extend(names);
        }
    }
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
    graph: &Graph,
    files: &BTreeSet<&Path>,
) -> HashMap<Arc<Path>, BTreeSet<Arc<str>>> {
    let mut roots: HashMap<Arc<Path>, BTreeSet<Arc<str>>> = HashMap::new();
    for family in graph.families(repository, Topics::ACCELERATOR | Topics::DRA) {
        for root in graph.targets(&family).into_iter().filter(|target| graph.is_top(target)) {
            let name = name(repository, root.folder());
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

fn name(repository: &Repository, folder: &Path) -> Arc<str> {
    let name = repository.display(folder).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    if name.is_empty() { ".".into() } else { name.into() }
}
