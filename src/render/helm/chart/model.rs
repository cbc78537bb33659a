//! A chart with its subcharts.

use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::file::ChartFile;
use super::template::Template;
use super::values::Values;
use crate::model::{Data, DataPath, Finding, Location};
use crate::render::helm::version::Version;
use crate::repository::UNREADABLE_FILE;
use crate::text::SourceFile;

#[derive(Clone, Default)]
pub struct Chart {
    pub name: String,
    pub version: String,
    /// For a packed chart, a path below its archive, such as `parent/charts/app-1.0.0.tgz/app`.
    pub folder: PathBuf,
    /// The archive in the repository that it comes from. Its files cannot be edited.
    pub archive: Option<Arc<Path>>,
    pub is_library: bool,
    /// Its own files under `templates/`, partials too, sorted by path. Without NOTES.txt and what .helmignore hides.
    pub templates: Vec<Arc<Template>>,
    pub defaults: Option<Arc<Values>>,
    /// One for each alias. From `charts/`, where an archive wins over a folder of that name, or else
    /// from a `file://` path inside the repository.
    pub subcharts: Vec<Subchart>,
    /// Dependencies of Chart.yaml or requirements.yaml that are not at hand.
    pub missing: Vec<MissingDependency>,
    /// Its own files that cannot be read or parsed, and archives past a limit.
    pub faults: Vec<Finding>,
    /// Chart.yaml.
    pub metadata: Arc<Value>,
    /// What `.Files` holds, sorted by name.
    pub files: Vec<Arc<ChartFile>>,
    pub(super) index: Derived,
}

/// Holds what is worked out from a chart once. A copy starts empty, because it may be changed.
#[derive(Default)]
pub(super) struct Derived(pub OnceLock<Arc<dyn Any + Send + Sync>>);

impl Clone for Derived {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Clone)]
pub struct Subchart {
    /// The key of its values in the parent's: its alias or name.
    pub key: String,
    pub chart: Arc<Chart>,
    /// The paths of its `condition`, in the parent's values.
    pub conditions: Vec<DataPath>,
    pub requirement: Requirement,
}

#[derive(Clone)]
pub struct MissingDependency {
    pub key: String,
    pub name: String,
    /// The one that the chart's lock file pins, or else the range that it asks for.
    pub version: String,
    /// Why a copy that the user asked for could not be had.
    pub failure: Option<String>,
    pub location: Location,
    pub requirement: Requirement,
}

impl MissingDependency {
    /// Whether `helm dependency build` could take this chart for it.
    pub fn admits(&self, chart: &Chart) -> bool {
        let is_in_range = || Version::parse(&chart.version)?.is_in(&self.version);
        chart.name == self.name && (self.version.is_empty() || is_in_range() == Some(true))
    }
}

/// An entry of `dependencies`; null for a chart that only lies in `charts/`.
#[derive(Clone, Default)]
pub struct Requirement(pub Arc<Value>);

impl Requirement {
    pub fn name(&self) -> &str {
        self.0["name"].text()
    }

    pub fn key(&self) -> &str {
        self.0["alias"].as_str().filter(|alias| !alias.is_empty()).unwrap_or(self.name())
    }

    pub fn conditions(&self) -> Vec<DataPath> {
        // Helm keeps the space after a comma, so that such a path matches nothing.
        let paths = self.0["condition"].text().trim().split(',');
        paths.filter(|path| !path.is_empty()).map(|path| DataPath::ROOT.keys(path)).collect()
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.0["tags"].items().iter().map(Value::text)
    }

    /// Its `import-values`, each as a path in its own values and one in its parent's.
    pub fn imports(&self) -> impl Iterator<Item = (DataPath, DataPath)> {
        self.0["import-values"].items().iter().map(|import| match import.as_str() {
            Some(name) => (DataPath::ROOT.key("exports").keys(name), DataPath::ROOT),
            None => (
                DataPath::ROOT.keys(import["child"].text()),
                DataPath::ROOT.keys(import["parent"].text()),
            ),
        })
    }
}

impl Chart {
    /// Takes `chart` for a dependency that was missing.
    pub fn supply(&mut self, missing: MissingDependency, chart: Arc<Chart>) {
        let MissingDependency { key, requirement, .. } = missing;
        self.subcharts.push(Subchart {
            key,
            chart,
            conditions: requirement.conditions(),
            requirement,
        });
    }

    /// A chart from outside the repository, as if it were packed in `folder`. Its own paths could be
    /// those of the repository's files.
    pub fn placed_at(&self, folder: &Path) -> Self {
        let (path, archive) = (folder.to_owned(), Some(folder.into()));
        let mut placed = Self { folder: path, archive, ..self.clone() };
        let templates = self.templates.iter().map(|it| (it.name.as_str(), &it.file));
        let defaults = self.defaults.iter().flat_map(|it| &it.file).map(|it| ("values.yaml", it));
        for (name, file) in templates.chain(defaults) {
            let file = SourceFile::new(folder.join(name).into(), file.text.clone(), file.encoding);
            placed.put(name.into(), Arc::new(file));
        }
        for Subchart { key, chart, .. } in &mut placed.subcharts {
            *chart = Arc::new(chart.placed_at(&folder.join("charts").join(key)));
        }
        placed
    }

    /// The same tree with these files replaced or added. Parses only those, and shares the rest.
    pub fn with_files(&self, files: &[Arc<SourceFile>]) -> Chart {
        self.changed_by(files, &mut HashMap::new()).unwrap_or_else(|| self.clone())
    }

    /// `done` holds the subcharts seen so far, since one may stand under many aliases.
    fn changed_by(
        &self,
        files: &[Arc<SourceFile>],
        done: &mut HashMap<*const Chart, Option<Arc<Chart>>>,
    ) -> Option<Chart> {
        let mut changed = None;
        for (at, subchart) in self.subcharts.iter().enumerate() {
            let old = Arc::as_ptr(&subchart.chart);
            let new = done.get(&old).cloned();
            let new = new.unwrap_or_else(|| {
                let new = subchart.chart.changed_by(files, done).map(Arc::new);
                done.insert(old, new.clone());
                new
            });
            if let Some(new) = new {
                changed.get_or_insert_with(|| self.clone()).subcharts[at].chart = new;
            }
        }
        for file in files {
            let Ok(relative) = file.path.strip_prefix(&self.folder) else { continue };
            if !relative.starts_with("charts") {
                let chart = changed.get_or_insert_with(|| self.clone());
                chart.faults.retain(|fault| fault.location.path != file.path);
                chart.put(relative.to_string_lossy().replace('\\', "/"), file.clone());
            }
        }
        changed
    }

    /// Adds or replaces the file with this path in the chart.
    pub(super) fn put(&mut self, name: String, file: Arc<SourceFile>) {
        let fault = |span, message: String, help: &'static str| {
            Finding::new(&UNREADABLE_FILE, Location::new(&file, span), message, help)
        };
        if name == "values.yaml" {
            let parsed = Values::parse(file.clone()).map_err(|error| {
                let message = format!("cannot parse these values: {}", error.message);
                self.faults.push(fault(error.span, message, "correct the file"));
            });
            self.defaults = parsed.ok().map(Arc::new);
        } else if is_template(&name) {
            let at = self.templates.partition_point(|template| template.name < name);
            if self.templates.get(at).is_some_and(|template| template.name == name) {
                self.templates.remove(at);
            }
            match Template::parse(file.clone(), name) {
                Ok(template) => self.templates.insert(at, Arc::new(template)),
                Err(error) => {
                    let message = format!("cannot parse this template: {}", error.cause);
                    self.faults.push(fault(
                        error.span,
                        message,
                        "correct it; `helm lint` says more",
                    ));
                }
            }
        } else if is_plain_file(&name) {
            self.files.retain(|old| old.name != name);
            let at = self.files.partition_point(|old| old.name < name);
            self.files
                .insert(at, Arc::new(ChartFile::holding(name, file.text.clone().into_bytes())));
        }
    }
}

pub(super) fn is_template(name: &str) -> bool {
    name.starts_with("templates/") && !name.ends_with("NOTES.txt")
}

/// Whether `.Files` has it.
pub(super) fn is_plain_file(name: &str) -> bool {
    !matches!(name, "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json")
        && !name.starts_with("templates/")
        && !name.starts_with("charts/")
}
