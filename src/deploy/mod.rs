//! What Flux, Argo CD, helmfile and their like apply from a repository, and to which cluster.
#![allow(dead_code, unused_imports)]

mod release;

use std::path::Path;
use std::sync::Arc;

pub use release::{
    ChartSource, Clusters, Companion, Deployer, Release, ValuesLayer, ValuesOrigin, Written,
};

use crate::config::Config;
use crate::model::{Data, DataPath};
use crate::render::kustomize::Workspace;
use crate::repository::{Repository, Topics};

/// Everything that the repository's deployers apply.
#[derive(Default)]
pub struct Deployers {
    pub releases: Vec<Release>,
}

impl Deployers {
    pub fn read(repository: &Repository, config: &Config) -> Self {
        let workspace = Workspace::new(repository, &config.catalog);
        let is_release = |path: &&Arc<Path>| {
            repository.read(path).is_ok_and(|file| file.text.contains("helm.toolkit.fluxcd.io"))
        };
        let mut releases = Vec::new();
        for path in repository.files_with(Topics::ACCELERATOR).filter(is_release) {
            let Some(file) = workspace.original(path) else { continue };
            for document in file.documents.iter().filter(|it| it.value["kind"] == "HelmRelease") {
                let (object, folder) = (&*document.value, path.parent().unwrap_or(path));
                let (spec, chart) = (&object["spec"], &object["spec"]["chart"]["spec"]);
                let written =
                    |at| Written { file: file.source.clone(), document: document.span, at };
                let origin = ValuesOrigin::Mapping(written(DataPath::ROOT.keys("spec.values")));
                let kustomization = folder.join("kustomization.yaml");
                releases.push(Release {
                    deployer: Deployer::Flux,
                    name: spec["releaseName"].as_str().unwrap_or(object.name()).into(),
                    namespace: spec["targetNamespace"]
                        .as_str()
                        .or(object.namespace())
                        .map(Into::into),
                    declaration: written(DataPath::ROOT),
                    applied: object.clone(),
                    chart: ChartSource::Remote {
                        name: chart["chart"].text().into(),
                        version: chart["version"].as_str().map(Into::into),
                        repository: None,
                    },
                    values: vec![ValuesLayer { data: spec["values"].clone(), origin }],
                    unknown_values: Vec::new(),
                    companion: Companion::Folder {
                        folder: folder.into(),
                        kustomization: repository.has(&kustomization).then(|| kustomization.into()),
                        stamped_namespace: None,
                        is_renamed: false,
                        obstacle: None,
                    },
                    clusters: None,
                });
            }
        }
        Self { releases }
    }

    /// The clusters that a file's objects can reach. `None` where that cannot be told.
    pub fn clusters_of(&self, _path: &Path) -> Option<&Clusters> {
        None
    }
}
