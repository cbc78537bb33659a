//! The charts that Flux builds from Git only when their version changes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::model::{Data, DataPath, Location};
use crate::repository::{Format, Repository};
use crate::syntax::yaml;

/// By the chart's folder, each with the HelmRelease that deploys it.
pub fn deployed_by_version(repository: &Repository) -> HashMap<PathBuf, Location> {
    let manifests = repository.files().filter(|path| Format::of(path) == Format::Manifest);
    let mut found = HashMap::new();
    for file in manifests
        .filter_map(|path| repository.read(path).ok())
        .filter(|file| file.text.contains("HelmRelease"))
    {
        for document in yaml::parse(&file.text).unwrap_or_default() {
            let (release, at) =
                (document.value().unwrap_or_default(), DataPath::ROOT.keys("spec.chart.spec"));
            let chart = at.get(&release);
            if release["kind"] == "HelmRelease"
                && chart["sourceRef"]["kind"] == "GitRepository"
                && chart["reconcileStrategy"] != "Revision"
            {
                let folder = repository.resolve(
                    Path::new(""),
                    Path::new(chart["chart"].text().trim_start_matches('/')).join("Chart.yaml"),
                );
                let location = Location::new(&file, document.locate(&at.key("chart")));
                found.extend(
                    folder.and_then(|manifest| Some((manifest.parent()?.to_owned(), location))),
                );
            }
        }
    }
    found
}
