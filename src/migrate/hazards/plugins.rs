//! Finds the settings of device plugins by which a limit means less than a whole GPU.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde_json::Value;

use super::clusters::{ClusterMap, Overlap};
use super::search::{outside_comments, pattern};
use crate::catalog::hazards::{HAZARDS, PluginSetting};
use crate::model::{Data, DataPath, Location, Quantity};
use crate::syntax::yaml;
use crate::text::SourceFile;

/// A row of the catalog, whose pattern is compiled when first needed.
struct Detector {
    row: &'static PluginSetting,
    regex: OnceLock<Regex>,
}

static DETECTORS: LazyLock<Vec<Detector>> = LazyLock::new(|| {
    HAZARDS.plugin_settings.iter().map(|row| Detector { row, regex: OnceLock::new() }).collect()
});

pub(super) fn needles() -> impl Iterator<Item = &'static str> {
    HAZARDS.plugin_settings.iter().flat_map(|row| &row.needles).map(String::as_str)
}

#[derive(Debug)]
pub(super) struct Evidence {
    pub location: Location,
    pub label: &'static str,
}

/// The evidence of each setting, by resource and by the setting's name.
#[derive(Debug, Default)]
pub(super) struct PluginSettings(BTreeMap<String, BTreeMap<&'static str, Vec<Evidence>>>);

impl super::Surroundings {
    pub fn clusters_of(&self, path: &Path) -> Option<&super::Clusters> {
        self.clusters.of(path)
    }
}

impl PluginSettings {
    /// The settings that a workload in `file` may meet, each with the evidence that is surest to.
    pub fn about(
        &self,
        resource: &str,
        file: &Path,
        clusters: &ClusterMap,
    ) -> impl Iterator<Item = (&'static str, (&Evidence, Overlap))> {
        let overlap = move |evidence: &Evidence| match &*evidence.location.path {
            path if path == file => Overlap::Shared,
            path => Overlap::of(clusters.of(file), clusters.of(path)),
        };
        self.0.get(resource).into_iter().flatten().filter_map(move |(name, all)| {
            let surest =
                all.iter().map(|it| (it, overlap(it))).min_by_key(|(_, overlap)| *overlap)?;
            (surest.1 != Overlap::Apart).then_some((*name, surest))
        })
    }

    pub fn keep_first_for_each(&mut self, clusters: &ClusterMap) {
        for all in self.0.values_mut().flat_map(BTreeMap::values_mut) {
            let mut seen = HashSet::new();
            all.retain(|evidence| seen.insert(clusters.of(&evidence.location.path)));
        }
    }

    pub fn absorb(&mut self, later: Self) {
        for (resource, settings) in later.0 {
            let known = self.0.entry(resource).or_default();
            for (name, evidence) in settings {
                known.entry(name).or_default().extend(evidence);
            }
        }
    }

    /// `documents` is `None` for a file that does not parse.
    pub fn of_file(file: &SourceFile, documents: Option<&[(yaml::Document, Value)]>) -> Self {
        let mut found = Self::default();
        for detector @ Detector { row, .. } in DETECTORS.iter() {
            match documents.filter(|_| !row.replica_lists.is_empty()) {
                Some(documents) => documents.iter().for_each(|(document, value)| {
                    found.add_replicas(detector, value, &|at| {
                        Location::new(file, document.locate(at))
                    });
                }),
                None if detector.is_voided(&file.text) => {}
                None => {
                    let whole = (0..file.text.len()).into();
                    if let Some(location) = outside_comments(file, whole, detector.regex()).next() {
                        found.add(row, &row.resources, || location.clone());
                    }
                }
            }
        }
        found
    }

    pub fn of_rendered(object: &Value, locate: &dyn Fn(&DataPath) -> Location) -> Self {
        let mut found = Self::default();
        let (parsed, textual): (Vec<_>, Vec<_>) =
            DETECTORS.iter().partition(|detector| !detector.row.replica_lists.is_empty());
        parsed.into_iter().for_each(|detector| found.add_replicas(detector, object, locate));
        DataPath::walk(object, &mut |at, value| {
            let Some(line) = as_line(at, value) else { return };
            for Detector { row, .. } in textual.iter().filter(|detector| detector.matches(&line)) {
                found.add(row, &row.resources, || locate(at));
            }
        });
        found
    }

    fn add_replicas(
        &mut self,
        detector: &Detector,
        root: &Value,
        locate: &dyn Fn(&DataPath) -> Location,
    ) {
        DataPath::walk(root, &mut |at, value| {
            self.add(detector.row, &detector.replicated(at.last_key(), value), || locate(at));
        });
    }

    fn add(
        &mut self,
        row: &'static PluginSetting,
        resources: &[String],
        locate: impl Fn() -> Location,
    ) {
        for resource in resources {
            let settings = self.0.entry(resource.clone()).or_default();
            settings
                .entry(&row.name)
                .or_insert_with(|| vec![Evidence { location: locate(), label: &row.label }]);
        }
    }
}

impl Detector {
    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| pattern(&self.row.pattern))
    }

    fn is_voided(&self, text: &str) -> bool {
        self.row.unless.as_ref().is_some_and(|unless| text.contains(unless))
    }

    fn matches(&self, text: &str) -> bool {
        self.regex().is_match(text) && !self.is_voided(text)
    }

    /// The resources that are replicated under their own name, if `value` configures that.
    fn replicated(&self, key: Option<&str>, value: &Value) -> Vec<String> {
        if let Some(text) = value.as_str().filter(|text| text.contains("replicas")) {
            return self.replicated_in_text(text);
        }
        let is_list = self.row.replica_lists.iter().any(|list| Some(list.as_str()) == key);
        if !is_list || value["renameByDefault"] == true {
            return Vec::new();
        }
        let is_replicated = |entry: &&Value| {
            entry["rename"].is_null()
                && Quantity::of(&entry["replicas"])
                    .is_none_or(|replicas| replicas.whole() > Some(1))
        };
        let domain = self.row.resources.first().and_then(|usual| usual.split('/').next());
        let full_name = |entry: &Value| match (entry["name"].text(), domain) {
            (name, Some(domain)) if !name.contains('/') => format!("{domain}/{name}"),
            (name, _) => name.to_owned(),
        };
        value["resources"].items().iter().filter(is_replicated).map(full_name).collect()
    }

    /// For a configuration file inside a string, as in a ConfigMap.
    fn replicated_in_text(&self, text: &str) -> Vec<String> {
        let Ok(configs) = yaml::values(text) else {
            return if self.matches(text) { self.row.resources.clone() } else { Vec::new() };
        };
        let mut found = Vec::new();
        for config in configs.iter().filter(|config| config.is_object()) {
            DataPath::walk(config, &mut |at, value| {
                found.extend(self.replicated(at.last_key(), value))
            });
        }
        found
    }
}

/// A scalar or a list of scalars behind its last two keys, as the patterns for text expect it.
fn as_line(at: &DataPath, value: &Value) -> Option<String> {
    let word = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let text = match value {
        Value::Array(items) => items.iter().map(word).collect::<Option<Vec<_>>>()?.join(" "),
        scalar => word(scalar)?,
    };
    Some(format!("{}: {}: {text}", at.parent().last_key().unwrap_or_default(), at.last_key()?))
}
