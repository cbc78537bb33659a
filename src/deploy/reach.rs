//! Records which clusters each file is sent to, and what would keep a template from going with it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::delivery::Delivery;
use super::reader::Reader;
use super::release::{BarredKinds, ChartSource, Release};
use crate::migrate::hazards::{ClusterMap, Clusters};
use crate::model::{Data, DataPath};
use crate::render::kustomize::Address;

#[derive(Default)]
pub struct Reach {
    /// By file, or by the folder of a chart.
    clusters: HashMap<Arc<Path>, Option<Clusters>>,
    pub barred: HashMap<Arc<Path>, Arc<BarredKinds>>,
    /// The namespaces that deployers give to objects that name none, by kustomization.
    pub default_namespaces: HashMap<Arc<Path>, HashSet<Option<String>>>,
    /// Whether some deployer's folders cannot be told, so that any file may reach any cluster.
    pub is_incomplete: bool,
    followed: HashSet<Visit>,
}

/// A file, with its cluster, its default namespace, and whether an AppProject is in the way.
type Visit = (Arc<Path>, Option<Arc<str>>, Option<String>, bool);

impl Reach {
    pub fn has(&self, path: &Path) -> bool {
        self.clusters.contains_key(path)
    }

    pub fn clusters_of(&self, path: &Path) -> Option<Clusters> {
        self.clusters.get(path)?.clone()
    }

    /// Everything that goes into its build.
    pub fn add_delivery(&mut self, reader: &Reader, delivery: &Delivery) {
        let Delivery { overlay, cluster, default_namespace, barred, .. } = delivery;
        let clusters = cluster.clone().map(|cluster| [cluster].into());
        let mut pending = overlay.uses(reader.repository);
        while let Some(path) = pending.pop() {
            let is_barred = barred.is_some();
            let state = (path.clone(), cluster.clone(), default_namespace.clone(), is_barred);
            if !self.followed.insert(state) {
                continue;
            }
            self.add(&path, clusters.as_ref());
            self.barred.extend(barred.clone().map(|kinds| (path.clone(), kinds)));
            if reader.graph.is_kustomization(&path) {
                pending.extend_from_slice(reader.graph.uses(&path));
                pending.extend(generator_files(reader, &path));
                self.default_namespaces.entry(path).or_default().insert(default_namespace.clone());
            }
        }
    }

    pub fn add_release(&mut self, reader: &Reader, release: &Release) {
        let clusters = release.clusters.as_ref();
        if let ChartSource::Local(folder) = &release.chart {
            self.add(&folder.as_path().into(), clusters);
        }
        let files = release.values.iter().map(|layer| layer.origin.path());
        for file in files.chain([&release.declaration.file.path]) {
            // A chart's own files go wherever the chart does.
            let is_own = file.ends_with("values.yaml") || file.ends_with("Chart.yaml");
            match file.parent().filter(|folder| is_own && reader.is_chart(folder)) {
                Some(chart) => self.add(&chart.into(), clusters),
                None => self.add(file, clusters),
            }
        }
    }

    fn add(&mut self, path: &Arc<Path>, more: Option<&Clusters>) {
        let known = self.clusters.entry(path.clone()).or_insert(Some(Clusters::new()));
        match (known.as_mut(), more) {
            (Some(known), Some(more)) => known.extend(more.iter().cloned()),
            _ => *known = None,
        }
    }

    pub fn finish(mut self) -> (ClusterMap, HashMap<Arc<Path>, Arc<BarredKinds>>) {
        if self.is_incomplete {
            tracing::debug!("some deployer cannot be followed, so no cluster is told from another");
            self.clusters.clear();
        }
        (ClusterMap(self.clusters), self.barred)
    }
}

fn generator_files(reader: &Reader, kustomization: &Arc<Path>) -> Vec<Arc<Path>> {
    let here = Address::new(kustomization, 0);
    let written = reader.workspace.get(&here);
    let file = |at: DataPath| {
        let path = at.get(&written).text().rsplit('=').next()?;
        reader.repository.resolve(here.folder(), path).map(Arc::from)
    };
    let entries = DataPath::ROOT.expand(&written, "configMapGenerator.*.files.*");
    entries.into_iter().filter_map(file).collect()
}
