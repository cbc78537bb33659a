//! The charts that a values file feeds, when it lies outside them.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::deploy::{ChartSource, Deployers, ValuesOrigin};
use crate::migrate::Context;
use crate::model::Data;
use crate::sources::Sources;
use crate::syntax::yaml;

const CHART: &str = "Chart.yaml";
/// Keys that values for any chart may have.
const COMMON_KEYS: [&str; 2] = ["global", "gpu2dra"];

/// The chart of each release that a file gives values to; `None` for one that lives elsewhere.
type ReleasedCharts = HashMap<Arc<Path>, Vec<Option<Arc<Path>>>>;

/// Reads nothing until it is asked, which in most repositories it never is.
pub struct Feeds<'a> {
    cx: &'a Context<'a>,
    deployers: &'a Deployers,
    released: OnceCell<ReleasedCharts>,
    /// Each chart with the top keys of its values.
    charts: OnceCell<Vec<(Arc<Path>, HashSet<String>)>>,
}

impl<'a> Feeds<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        let (cx, deployers) = (&sources.context, &*sources.deployers);
        Self { cx, deployers, released: OnceCell::new(), charts: OnceCell::new() }
    }

    /// Their folders. `wrapper` is the chart that the file is in.
    pub fn charts_fed_by(&self, file: &Path, wrapper: Option<&Path>) -> Vec<Arc<Path>> {
        let released = self.released.get_or_init(|| self.read_releases()).get(file);
        let mut found = Vec::from_iter(released.into_iter().flatten().flatten().cloned());
        match wrapper {
            Some(wrapper) => found.extend(self.linked_from(wrapper)),
            None if released.is_none() => found.extend(self.with_keys_of(file)),
            None => {}
        }
        found
    }

    fn read_releases(&self) -> ReleasedCharts {
        let mut released = ReleasedCharts::new();
        for release in &self.deployers.releases {
            let chart = match &release.chart {
                ChartSource::Local(folder) => Some(Arc::from(&**folder)),
                _ => None,
            };
            for layer in &release.values {
                let file = match &layer.origin {
                    ValuesOrigin::Mapping(it) | ValuesOrigin::Text { string: it, .. } => {
                        &it.file.path
                    }
                    ValuesOrigin::Computed(location) => &location.path,
                };
                released.entry(file.clone()).or_default().push(chart.clone());
            }
        }
        released
    }

    /// The `file://` dependencies of a chart.
    fn linked_from(&self, chart: &Path) -> Vec<Arc<Path>> {
        let linked = |dependency: &Value| {
            let folder = Path::new(dependency["repository"].text().strip_prefix("file://")?);
            Some(self.cx.repository.resolve(chart, folder.join(CHART))?.parent()?.into())
        };
        self.data(&chart.join(CHART))["dependencies"].items().iter().filter_map(linked).collect()
    }

    /// The charts whose defaults have every top key of the file. One that `--values` names feeds all.
    fn with_keys_of(&self, file: &Path) -> impl Iterator<Item = Arc<Path>> {
        let (repository, values) = (self.cx.repository, self.data(file));
        let mut given = self.cx.config.base().values.iter().filter_map(|it| it.canonicalize().ok());
        let is_given = given.any(|given| given == repository.root().join(file));
        let fits = move |known: &HashSet<String>| {
            values.is_object() && values.entries().all(|(key, _)| known.contains(key))
        };
        let charts = self.charts.get_or_init(|| self.read_charts()).iter();
        charts.filter(move |(_, keys)| is_given || fits(keys)).map(|(folder, _)| folder.clone())
    }

    fn read_charts(&self) -> Vec<(Arc<Path>, HashSet<String>)> {
        let manifests = self.cx.repository.files().filter(|path| path.ends_with(CHART));
        let with_keys = |folder: &Path| {
            let (defaults, manifest) =
                (self.data(&folder.join("values.yaml")), self.data(&folder.join(CHART)));
            let dependencies = manifest["dependencies"].items().iter();
            let names = dependencies.map(|it| it["alias"].as_str().unwrap_or(it["name"].text()));
            let keys =
                defaults.entries().map(|(key, _)| key.as_str()).chain(names).chain(COMMON_KEYS);
            (folder.into(), keys.map(str::to_owned).collect())
        };
        manifests.filter_map(|manifest| manifest.parent()).map(with_keys).collect()
    }

    /// The first document; null if there is none.
    fn data(&self, path: &Path) -> Value {
        let file = self.cx.repository.read(path).ok();
        file.and_then(|file| yaml::values(&file.text).ok()?.into_iter().next()).unwrap_or_default()
    }
}
