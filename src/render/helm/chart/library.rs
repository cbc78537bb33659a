//! Reads charts, and finds their dependencies.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::archive::{self, MAX_UNPACKED, PackedFiles};
use super::file::ChartFile;
use super::folder;
use super::model::{Chart, MissingDependency, Requirement, Subchart, is_plain_file, is_template};
use super::values::Values;
use crate::model::{Data, DataPath, Finding, Location};
use crate::render::helm::version::Version;
use crate::repository::{Repository, UNREADABLE_FILE, undecodable};
use crate::syntax::yaml;
use crate::text::SourceFile;

/// How deep charts may lie inside each other.
const MAX_DEPTH: usize = 24;

/// Reads each chart once.
#[derive(Default)]
pub struct Library(Mutex<HashMap<PathBuf, Arc<Chart>>>);

/// A chart while its files are read.
#[derive(Default)]
struct Draft {
    chart: Chart,
    /// Chart.yaml and requirements.yaml, which list dependencies.
    manifests: Vec<Values>,
    /// Chart.lock or requirements.lock.
    lock: Value,
    /// The charts in `charts/`.
    vendored: Vec<Arc<Chart>>,
}

impl Library {
    /// `folder` holds a Chart.yaml and is relative to the repository's root.
    pub fn load(&self, repository: &Repository, folder: &Path) -> Arc<Chart> {
        self.load_below(repository, folder, &[])
    }

    fn load_below(&self, repository: &Repository, folder: &Path, parents: &[&Path]) -> Arc<Chart> {
        let charts = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(chart) = charts().get(folder) {
            return chart.clone();
        }
        // No thread waits for another: charts that depend on each other would deadlock.
        let chart = Arc::new(self.read(repository, folder, &[parents, &[folder]].concat()));
        charts().entry(folder.to_owned()).or_insert(chart).clone()
    }

    fn read(&self, repository: &Repository, folder: &Path, lineage: &[&Path]) -> Chart {
        let load = |folder: &Path| {
            (lineage.len() < MAX_DEPTH && !lineage.contains(&folder))
                .then(|| self.load_below(repository, folder, lineage))
        };
        let listing = folder::list(repository, folder);
        let mut draft = Draft::default();
        draft.chart.folder = folder.to_owned();
        for (name, (file, path)) in listing.files {
            if matches!(name.as_str(), "Chart.lock" | "requirements.lock") {
                let text = String::from_utf8_lossy(file.bytes().unwrap_or_default());
                draft.lock =
                    yaml::values(&text).ok().and_then(|mut it| it.pop()).unwrap_or_default();
            }
            if file.is_out_of_reach() && (is_parsed(&name) || name == "templates") {
                let message = "this link leaves the chart or leads nowhere, and was not followed";
                draft.fault(&path, message.into(), "put a copy of the file in its place");
            } else if is_archive(&name) && !file.is_out_of_reach() {
                let packed = File::open(repository.root().join(&path));
                draft.add_archive(packed, &path, &path.as_path().into(), &mut { MAX_UNPACKED }, 0);
            } else if is_parsed(&name) {
                draft.add(name, repository.read(&path));
            } else if is_plain_file(&name) {
                draft.chart.files.push(Arc::new(file));
            }
        }
        draft.vendored.extend(listing.subcharts.iter().filter_map(|folder| load(folder)));
        let chart = draft.finish(|path| {
            load(repository.resolve(folder, Path::new(path).join("Chart.yaml"))?.parent()?)
        });
        tracing::debug!(
            "read the chart in {}: {} templates, {} subcharts, {} dependencies missing",
            folder.display(),
            chart.templates.len(),
            chart.subcharts.len(),
            chart.missing.len()
        );
        chart
    }
}

fn is_manifest(name: &str) -> bool {
    matches!(name, "Chart.yaml" | "requirements.yaml")
}

fn is_parsed(name: &str) -> bool {
    is_manifest(name) || name == "values.yaml" || is_template(name)
}

fn is_archive(name: &str) -> bool {
    name.strip_prefix("charts/").is_some_and(|name| {
        name.ends_with(".tgz") && !name.contains('/') && !name.starts_with(['_', '.'])
    })
}

impl Draft {
    fn fault(&mut self, path: &Path, message: String, help: &'static str) {
        let location = Location::of_file(path.into());
        self.chart.faults.push(Finding::new(&UNREADABLE_FILE, location, message, help));
    }

    fn add(&mut self, name: String, file: Result<Arc<SourceFile>, Box<Finding>>) {
        match file {
            Ok(file) if is_manifest(&name) => match Values::parse(file.clone()) {
                Ok(manifest) => self.manifests.push(manifest),
                Err(error) => self.chart.faults.push(Finding::new(
                    &UNREADABLE_FILE,
                    Location::new(&file, error.span),
                    format!("cannot parse this file: {}", error.message),
                    "correct it; `helm lint` says more",
                )),
            },
            Ok(file) => self.chart.put(name, file),
            Err(fault) => self.chart.faults.push(*fault),
        }
    }

    /// `outermost` is the archive in the repository: the one at `path`, or one that holds it.
    fn add_archive(
        &mut self,
        packed: io::Result<impl Read>,
        path: &Path,
        outermost: &Arc<Path>,
        allowance: &mut u64,
        depth: usize,
    ) {
        match packed.and_then(|packed| archive::unpack(packed, allowance)) {
            Ok((top, files)) => self.add_packed(files, path.join(top), outermost, allowance, depth),
            Err(error) => self.fault(
                outermost,
                format!("cannot unpack this chart: {error}"),
                "get it again with `helm dependency build`, or unpack it into `charts/`",
            ),
        }
    }

    fn add_packed(
        &mut self,
        files: PackedFiles,
        folder: PathBuf,
        outermost: &Arc<Path>,
        allowance: &mut u64,
        depth: usize,
    ) {
        if depth == MAX_DEPTH {
            let message = format!("its charts nest deeper than the limit of {MAX_DEPTH} levels");
            return self.fault(outermost, message, "flatten its dependencies");
        }
        let mut draft = Self::default();
        draft.chart.archive = Some(outermost.clone());
        let mut inner: BTreeMap<String, PackedFiles> = BTreeMap::new();
        for (name, bytes) in files {
            let path = folder.join(&name);
            if let Some((subchart, rest)) =
                name.strip_prefix("charts/").and_then(|rest| rest.split_once('/'))
            {
                inner.entry(subchart.into()).or_default().insert(rest.into(), bytes);
            } else if is_archive(&name) {
                draft.add_archive(Ok(bytes.as_slice()), &path, outermost, allowance, depth + 1);
            } else if is_parsed(&name) {
                let file = SourceFile::decode(path.into(), bytes);
                draft.add(name, file.map(Arc::new).map_err(|read| Box::new(undecodable(&read))));
            } else if is_plain_file(&name) {
                draft.chart.files.push(Arc::new(ChartFile::holding(name, bytes)));
            }
        }
        for (name, files) in inner {
            if files.contains_key("Chart.yaml") && !name.starts_with(['_', '.']) {
                draft.add_packed(
                    files,
                    folder.join("charts").join(name),
                    outermost,
                    allowance,
                    depth + 1,
                );
            }
        }
        draft.chart.folder = folder;
        self.vendored.push(Arc::new(draft.finish(|_| None)));
    }

    /// `load_local` reads the chart at the path of a `file://` dependency.
    fn finish(self, load_local: impl Fn(&str) -> Option<Arc<Chart>>) -> Chart {
        let Self { mut chart, manifests, lock, vendored } = self;
        let mut metadata = manifests.first().map(|own| own.data.clone()).unwrap_or_default();
        chart.name = metadata["name"].as_str().unwrap_or("chart").into();
        chart.version = scalar(&metadata["version"]);
        chart.is_library = metadata["type"] == "library";

        let mut namesakes: BTreeMap<&str, Vec<&Arc<Chart>>> = BTreeMap::new();
        for subchart in &vendored {
            namesakes.entry(&subchart.name).or_default().push(subchart);
        }
        let mut unlisted = namesakes.clone();
        let listing = manifests.iter().rfind(|manifest| manifest.data["dependencies"].is_array());
        if let Some(listing) = listing {
            metadata["dependencies"] = listing.data["dependencies"].clone();
        }
        for (at, entry) in metadata["dependencies"].items().iter().enumerate() {
            let requirement = Requirement(Arc::new(entry.clone()));
            let (name, key) = (requirement.name().to_owned(), requirement.key().to_owned());

            let range = scalar(&entry["version"]);
            let found = namesakes.get(name.as_str()).and_then(|charts| best(charts, &range));
            // Helm gives no alias to a chart of another version, and renders it under its own name.
            if key != name && found.as_ref().is_some_and(|found| !is_in_range(found, &range)) {
                continue;
            }
            unlisted.remove(name.as_str());
            match found.or_else(|| load_local(entry["repository"].text().strip_prefix("file://")?))
            {
                Some(found) => {
                    let conditions = requirement.conditions();
                    chart.subcharts.push(Subchart { key, chart: found, conditions, requirement });
                }
                None => {
                    let at = DataPath::ROOT.key("dependencies").index(at).key("name");
                    let location = (listing.and_then(|listing| listing.locate(&at)))
                        .unwrap_or_else(|| {
                            Location::of_file(chart.folder.join("Chart.yaml").into())
                        });
                    let pinned = lock["dependencies"].items().iter().find(|it| it["name"] == *name);
                    let version = pinned.map_or(range, |pinned| scalar(&pinned["version"]));
                    chart.missing.push(MissingDependency {
                        key,
                        failure: None,
                        name,
                        version,
                        location,
                        requirement,
                    });
                }
            }
        }
        chart.subcharts.extend(unlisted.values().filter_map(|charts| best(charts, "*")).map(
            |found| Subchart {
                key: found.name.clone(),
                chart: found,
                conditions: Vec::new(),
                requirement: Requirement::default(),
            },
        ));
        chart.metadata = Arc::new(metadata);
        chart
    }
}

/// Among charts of one name: one in the range of versions, and then an archive.
fn best(charts: &[&Arc<Chart>], range: &str) -> Option<Arc<Chart>> {
    charts
        .iter()
        .max_by_key(|chart| (is_in_range(chart, range), chart.archive.is_some()))
        .map(|&chart| chart.clone())
}

fn is_in_range(chart: &Chart, range: &str) -> bool {
    Version::parse(&chart.version).and_then(|version| version.is_in(range)) != Some(false)
}

/// A version may be written as a number.
fn scalar(value: &Value) -> String {
    if value.is_number() { value.to_string() } else { value.text().into() }
}
