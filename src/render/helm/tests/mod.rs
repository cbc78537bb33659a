//! What Helm cannot be asked about: unknowns, origins and bounds. `tests/e2e/chart_renderer.rs` has the rest.

mod bounds;
mod loading;
mod origins;
mod unknowns;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use super::{Chart, Library, Printed, Release, Rendering, render};
use crate::catalog::Catalog;
use crate::dra::KubeVersion;
use crate::repository::{self, Repository, Scanner};

const MANIFEST: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: demo, version: 1.0.0}");

/// A repository with a chart at its root, unless `files` bring another Chart.yaml.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in [MANIFEST, ("gpu2dra.toml", "")].iter().chain(files) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn load(folder: &TempDir, chart: &str) -> Arc<Chart> {
    let place = repository::locate(&[folder.path().to_owned()]).unwrap().remove(0);
    let repository = Repository::open(place, Default::default(), Scanner::new(&[]).unwrap());
    Library::default().load(&repository, Path::new(chart))
}

fn release() -> Release {
    let (name, namespace) = ("demo".into(), "default".into());
    Release { name, namespace, kube_version: KubeVersion::NEWEST, values: Vec::new(), only: None }
}

fn render_files(files: &[(&str, &str)]) -> Rendering {
    render(&load(&folder(files), ""), &release())
}

fn render_template(template: &str) -> Rendering {
    render_files(&[("templates/a.yaml", template)])
}

/// Each doubt as its path, with `+` for one about more entries.
fn doubts(printed: &Printed) -> Vec<String> {
    let catalog = Catalog::default();
    assert!(printed.unparsed(&catalog).is_empty(), "{}", printed.text);
    let all = printed.objects(&catalog).iter().flat_map(|object| object.unknowns.iter());
    let sign = |gap| if gap == crate::model::Gap::Entries { "+" } else { "" };
    let mut found = Vec::from_iter(all.map(|doubt| format!("{}{}", doubt.at, sign(doubt.gap))));
    found.sort();
    found
}
