//! The charts of a repository and the files that look like values for each, without parsing a template.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;

use crate::model::Data;
use crate::repository::{Format, Repository, Topics};
use crate::syntax::yaml;

/// Parts of a chart that are never values.
const OWN_PARTS: [&str; 7] = [
    "templates",
    "crds",
    "tests",
    "Chart.yaml",
    "requirements.yaml",
    "values.schema.json",
    "values.yaml",
];

pub struct ChartFolder {
    pub path: PathBuf,
    /// Its name, if it is a library chart.
    pub library_name: Option<String>,
    /// The keys under which its dependencies take their values.
    dependency_keys: Vec<String>,
    /// The folders of its `file://` dependencies.
    linked: Vec<PathBuf>,
    /// Files outside any chart that name an accelerator and look like values for this one.
    pub outside_values: Vec<Arc<Path>>,
}

/// Sorted by folder.
pub struct Index(pub Vec<ChartFolder>);

impl ChartFolder {
    fn read(manifest: &Path, repository: &Repository) -> Self {
        let path = manifest.parent().unwrap_or(manifest).to_owned();
        let lists = [manifest.to_owned(), path.join("requirements.yaml")];
        let lists = Vec::from_iter(
            lists
                .iter()
                .filter(|list| repository.has(list))
                .filter_map(|list| first_document(list, repository)),
        );
        let dependencies = || lists.iter().flat_map(|list| list["dependencies"].items());
        let linked = |entry: &Value| {
            let manifest =
                Path::new(entry["repository"].text().strip_prefix("file://")?).join("Chart.yaml");
            Some(repository.resolve(&path, manifest)?.parent()?.to_owned())
        };
        let library = lists.first().filter(|manifest| manifest["type"] == "library");
        Self {
            library_name: library.map(|manifest| manifest["name"].text().to_owned()),
            dependency_keys: dependencies()
                .map(|entry| entry["alias"].as_str().unwrap_or(entry["name"].text()).to_owned())
                .collect(),
            linked: dependencies().filter_map(linked).collect(),
            outside_values: Vec::new(),
            path,
        }
    }

    pub fn defaults(&self) -> PathBuf {
        self.path.join("values.yaml")
    }

    /// The keys that values for it may have.
    fn keys(&self, repository: &Repository) -> HashSet<String> {
        let own = top_keys(&self.defaults(), repository).unwrap_or_default();
        own.into_iter()
            .chain(self.dependency_keys.iter().cloned())
            .chain(self.keys_in_templates(repository))
            .chain(["global".into(), "gpu2dra".into()])
            .collect()
    }

    /// Those that follow `.Values.`, since the defaults may leave out one such as `fullnameOverride`.
    fn keys_in_templates(&self, repository: &Repository) -> HashSet<String> {
        let (folder, mut keys) = (self.path.join("templates"), HashSet::new());
        for file in repository.files_under(&folder).filter_map(|path| repository.read(path).ok()) {
            let rests = file.text.split(".Values.").skip(1);
            let names = rests.filter_map(|rest| rest.split(ends_field).next());
            keys.extend(names.map(str::to_owned));
        }
        keys
    }
}

impl Index {
    pub fn of(repository: &Repository) -> Self {
        let is_manifest = |path: &&Arc<Path>| {
            path.as_os_str().as_encoded_bytes().ends_with(b"Chart.yaml")
                && path.ends_with("Chart.yaml")
        };
        let manifests = Vec::from_iter(repository.files().filter(is_manifest));
        let mut index = Self(
            manifests.into_par_iter().map(|path| ChartFolder::read(path, repository)).collect(),
        );
        index.0.sort_by(|a, b| a.path.cmp(&b.path));
        index.adopt_outside_values(repository);
        index
    }

    fn at(&self, folder: &Path) -> Option<&ChartFolder> {
        self.0.binary_search_by(|chart| chart.path.as_path().cmp(folder)).ok().map(|at| &self.0[at])
    }

    /// The innermost chart around a path.
    pub fn around(&self, path: &Path) -> Option<&ChartFolder> {
        if self.0.is_empty() {
            None
        } else {
            path.ancestors().skip(1).find_map(|folder| self.at(folder))
        }
    }

    /// The chart that holds this one in its `charts/`.
    pub fn holder(&self, chart: &ChartFolder) -> Option<&ChartFolder> {
        self.at(chart.path.parent().filter(|folder| folder.ends_with("charts"))?.parent()?)
    }

    /// Whether anything that it renders with may mention `topics`. An archive may mention anything.
    pub fn may_mention(
        &self,
        chart: &ChartFolder,
        topics: Topics,
        repository: &Repository,
    ) -> bool {
        let (mut pending, mut seen) = (vec![chart], BTreeSet::from([&chart.path]));
        while let Some(chart) = pending.pop() {
            let mut files = repository.files_under(&chart.path).chain(&chart.outside_values);
            if files.any(|path| {
                repository.mentions(path, topics)
                    || path.extension().is_some_and(|ending| ending == "tgz")
            }) {
                return true;
            }
            pending.extend(
                chart
                    .linked
                    .iter()
                    .filter(|folder| seen.insert(folder))
                    .filter_map(|folder| self.at(folder)),
            );
        }
        false
    }

    /// The chart's files, other than its defaults, that name an accelerator or have only keys that it knows.
    pub fn own_values(&self, chart: &ChartFolder, repository: &Repository) -> Vec<Arc<Path>> {
        let candidates = Vec::from_iter(
            repository.files_under(&chart.path).filter(|path| self.may_be_values(chart, path)),
        );
        let known = if candidates.is_empty() { HashSet::new() } else { chart.keys(repository) };
        let is_values = |path: &&Arc<Path>| {
            let keys = top_keys(path, repository);
            keys.is_some_and(|keys| {
                repository.mentions(path, Topics::ACCELERATOR)
                    || keys.iter().all(|key| known.contains(key))
            })
        };
        candidates.into_iter().filter(is_values).cloned().collect()
    }

    /// Whether a file is a chart's own, or values for one.
    pub fn owns(&self, path: &Path, repository: &Repository) -> bool {
        self.around(path).is_some_and(|chart| match self.may_be_values(chart, path) {
            true => top_keys(path, repository).is_some(),
            false => {
                Format::of(path) == Format::Manifest && !path.starts_with(chart.path.join("crds"))
                    || self.is_template(path)
            }
        })
    }

    pub fn is_template(&self, path: &Path) -> bool {
        self.around(path).is_some_and(|chart| path.starts_with(chart.path.join("templates")))
    }

    fn may_be_values(&self, chart: &ChartFolder, path: &Path) -> bool {
        let first = path.strip_prefix(&chart.path).ok().and_then(|inside| inside.iter().next());
        Format::of(path) == Format::Manifest
            && first.is_some_and(|first| OWN_PARTS.iter().all(|part| first != *part))
            && self.around(path).is_some_and(|around| around.path == chart.path)
    }

    /// A file without a `kind` counts as values for every chart that knows all of its keys.
    fn adopt_outside_values(&mut self, repository: &Repository) {
        let is_outside = |path: &&Arc<Path>| !self.0.is_empty() && self.around(path).is_none();
        let outside = repository.files_with(Topics::ACCELERATOR).filter(is_outside);
        let files =
            Vec::from_iter(outside.filter_map(|path| Some((path, top_keys(path, repository)?))));
        let charts = self.0.par_iter_mut().filter(|_| !files.is_empty());
        charts.filter(|chart| repository.has(&chart.defaults())).for_each(|chart| {
            let known = chart.keys(repository);
            let adopted =
                files.iter().filter(|(_, keys)| keys.iter().all(|key| known.contains(key)));
            chart.outside_values = adopted.map(|(path, _)| Arc::clone(path)).collect();
        });
    }
}

fn ends_field(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

fn first_document(path: &Path, repository: &Repository) -> Option<Value> {
    yaml::values(&repository.read(path).ok()?.text).ok()?.into_iter().next()
}

/// Of a YAML mapping that is no Kubernetes object and no kustomization.
fn top_keys(path: &Path, repository: &Repository) -> Option<Vec<String>> {
    let file = repository.read(path).ok().filter(|_| Format::of(path) == Format::Manifest)?;
    let starts_line = |key: &str| file.text.starts_with(&key[1..]) || file.text.contains(key);
    let is_defaults = path.ends_with("values.yaml");
    if !is_defaults
        && (starts_line("\napiVersion:") && starts_line("\nkind:")
            || path.file_stem()? == "kustomization")
    {
        return None;
    }
    let data = yaml::values(&file.text).ok()?.into_iter().next()?;
    let keys = Vec::from_iter(data.entries().map(|(key, _)| key.clone()));
    Some(keys).filter(|keys| !keys.is_empty() && (is_defaults || data.get("apiVersion").is_none()))
}
