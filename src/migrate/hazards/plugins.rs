//! Finds the settings of device plugins and drivers that change what a limit or a claim means.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde_json::Value;

use super::clusters::{ClusterMap, Overlap};
use super::search::{outside_comments, pattern};
use crate::catalog::hazards::PluginSetting;
use crate::catalog::sharing::SHARING;
use crate::model::{Data, DataPath, Location, Quantity};
use crate::syntax::yaml;
use crate::text::{SourceFile, Span, lines};

/// The most values of one setting that are told apart, in a file and for a cluster.
const MAX_VALUES: usize = 16;
/// How far below its list's key a number of replicas is looked for, in bytes.
const LIST_REACH: usize = 4096;

/// A row of the catalog, whose pattern is compiled when first needed.
struct Detector {
    row: &'static PluginSetting,
    regex: OnceLock<Regex>,
}

static DETECTORS: LazyLock<Vec<Detector>> =
    LazyLock::new(|| rows().map(|row| Detector { row, regex: OnceLock::new() }).collect());

fn rows() -> impl Iterator<Item = &'static PluginSetting> {
    SHARING.plugin_settings.iter()
}

pub(super) fn needles() -> impl Iterator<Item = &'static str> {
    rows().flat_map(|row| &row.needles).map(String::as_str)
}

#[derive(Debug)]
pub struct Evidence {
    pub location: Location,
    pub label: &'static str,
    /// Empty if the setting has none, or it cannot be read.
    pub value: String,
}

impl Evidence {
    pub fn new(location: Location, label: &'static str) -> Self {
        Self { location, label, value: String::new() }
    }
}

/// A setting's value for one resource.
type Setting = (String, String);

/// The evidence of each setting, by resource or domain, and by the setting's name.
#[derive(Debug, Default)]
pub(super) struct PluginSettings(BTreeMap<String, BTreeMap<&'static str, Vec<Evidence>>>);

impl PluginSettings {
    /// The settings that a workload in `file` may meet: for each value, the evidence that is surest to.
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
        let domain = resource.split('/').next().and_then(|domain| self.0.get(domain));
        self.0.get(resource).into_iter().chain(domain).flatten().flat_map(move |(name, all)| {
            let mut met = Vec::from_iter(all.iter().map(|it| (it, overlap(it))));
            met.sort_by_key(|(_, overlap)| *overlap);
            let mut seen = HashSet::new();
            met.retain(|(it, overlap)| *overlap != Overlap::Apart && seen.insert(&it.value));
            met.into_iter().map(|evidence| (*name, evidence))
        })
    }

    pub fn keep_first_for_each(&mut self, clusters: &ClusterMap) {
        for all in self.0.values_mut().flat_map(BTreeMap::values_mut) {
            let mut seen: BTreeMap<_, HashSet<String>> = BTreeMap::new();
            all.retain(|evidence| {
                let values = seen.entry(clusters.of(&evidence.location.path)).or_default();
                values.len() < MAX_VALUES && values.insert(evidence.value.clone())
            });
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
        for detector @ Detector { row, .. } in
            DETECTORS.iter().filter(|it| it.may_be_in(&file.text))
        {
            if let Some(documents) = documents.filter(|_| !row.replica_lists.is_empty()) {
                for (document, value) in documents {
                    found.add_replicas(detector, value, &|at, replicas| {
                        let key = document.locate(at);
                        Location::new(
                            file,
                            detector.replicas_below(file, key, replicas).unwrap_or(key),
                        )
                    });
                }
            } else {
                let whole = (0..file.text.len()).into();
                for place in outside_comments(file, whole, detector.regex()).take(MAX_VALUES) {
                    let settings = detector.settings(&file.text, place.span.of(&file.text));
                    found.add(row, settings, |_| place.clone());
                }
            }
        }
        found
    }

    pub fn of_rendered(object: &Value, locate: &dyn Fn(&DataPath) -> Location) -> Self {
        let mut found = Self::default();
        let (parsed, textual): (Vec<_>, Vec<_>) =
            DETECTORS.iter().partition(|detector| !detector.row.replica_lists.is_empty());
        for detector in parsed {
            found.add_replicas(detector, object, &|at, _| locate(at));
        }
        DataPath::walk(object, &mut |at, value| {
            let Some(line) = as_line(at, value) else { return };
            for detector in &textual {
                found.add(detector.row, detector.settings_in(&line), |_| locate(at));
            }
        });
        found
    }

    fn add_replicas(
        &mut self,
        detector: &Detector,
        root: &Value,
        locate: &dyn Fn(&DataPath, &str) -> Location,
    ) {
        DataPath::walk(root, &mut |at, value| {
            let replicated = detector.replicated(at.last_key(), value);
            self.add(detector.row, replicated, |replicas| locate(at, replicas));
        });
    }

    fn add(
        &mut self,
        row: &'static PluginSetting,
        settings: Vec<Setting>,
        locate: impl Fn(&str) -> Location,
    ) {
        for (resource, value) in &settings {
            // A driver has one number of shares for all of a vendor's resources.
            let domain = resource.split('/').next().filter(|_| row.name == "replicas");
            let keys = [(resource.as_str(), row.name.as_str())];
            for (scope, name) in keys.into_iter().chain(domain.zip(Some("any-replicas"))) {
                let known = self.0.entry(scope.to_owned()).or_default().entry(name).or_default();
                if known.len() < MAX_VALUES && known.iter().all(|it| it.value != *value) {
                    let place = Evidence::new(locate(value), &row.label);
                    known.push(Evidence { value: value.clone(), ..place });
                }
            }
        }
    }
}

impl Detector {
    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| pattern(&self.row.pattern))
    }

    fn may_be_in(&self, text: &str) -> bool {
        self.row.needles.iter().any(|needle| text.contains(needle))
    }

    /// What the first match of the pattern in `text` sets.
    fn settings_in(&self, text: &str) -> Vec<Setting> {
        let found = self.may_be_in(text).then(|| self.regex().captures(text)).flatten();
        let value = found.map(|found| found.get(1).map_or("", |group| group.as_str()));
        value.map(|value| self.settings(text, value)).unwrap_or_default()
    }

    /// For a match in `text`. `matched` is its group, if the pattern has one.
    fn settings(&self, text: &str, matched: &str) -> Vec<Setting> {
        let value = if self.regex().captures_len() > 1 { matched } else { "" };
        let renames = !self.row.replica_lists.is_empty() && text.contains("renameByDefault: true");
        let suffix = if renames { SHARING.shares.renamed.as_str() } else { "" };
        self.row.resources.iter().map(|name| (format!("{name}{suffix}"), value.into())).collect()
    }

    /// The number of replicas under each name that pods ask for, if `value` configures that.
    fn replicated(&self, key: Option<&str>, value: &Value) -> Vec<Setting> {
        if let Some(text) = value.as_str().filter(|text| text.contains("replicas")) {
            return self.replicated_in_text(text);
        }
        if !self.row.replica_lists.iter().any(|list| Some(list.as_str()) == key) {
            return Vec::new();
        }
        let domain = self.row.resources.first().and_then(|usual| usual.split('/').next());
        let suffix = if value["renameByDefault"] == true { &*SHARING.shares.renamed } else { "" };
        let setting = |entry: &Value| {
            let replicas = Quantity::of(&entry["replicas"]).map(Quantity::whole);
            let name = match entry["rename"].as_str() {
                Some(renamed) => renamed.to_owned(),
                None => format!("{}{suffix}", entry["name"].text()),
            };
            let name = match domain {
                Some(domain) if !name.contains('/') => format!("{domain}/{name}"),
                _ => name,
            };
            match replicas {
                None => Some((name, String::new())),
                Some(count) => count.filter(|count| *count > 1).map(|it| (name, it.to_string())),
            }
        };
        value["resources"].items().iter().filter_map(setting).collect()
    }

    /// For a configuration file inside a string, as in a ConfigMap.
    fn replicated_in_text(&self, text: &str) -> Vec<Setting> {
        let Ok(configs) = yaml::values(text) else { return self.settings_in(text) };
        let mut found = Vec::new();
        for config in configs.iter().filter(|config| config.is_object()) {
            DataPath::walk(config, &mut |at, value| {
                found.extend(self.replicated(at.last_key(), value))
            });
        }
        found
    }

    /// The word `replicas` that gives this number, in the list at `key` or in the string there.
    fn replicas_below(&self, file: &SourceFile, key: Span, number: &str) -> Option<Span> {
        let text = &file.text[..file.text.floor_char_boundary(key.start + LIST_REACH)];
        let lists = self.row.replica_lists.iter().filter_map(|it| text[key.start..].find(it));
        let list = key.start + lists.min()?;
        let (at, word) = text[list..]
            .match_indices("replicas")
            .find(|(at, _)| text[list + at..lines::end(text, list + at)].contains(number))?;
        Some(Span::new(list + at, list + at + word.len()))
    }
}

/// A scalar or a list of scalars behind its last two keys, or a container's variable, as the
/// patterns for text expect it.
fn as_line(at: &DataPath, value: &Value) -> Option<String> {
    let word = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let text = match value {
        Value::Object(_) => {
            return Some(format!("{}: {}", value["name"].as_str()?, word(&value["value"])?));
        }
        Value::Array(items) => items.iter().map(word).collect::<Option<Vec<_>>>()?.join(" "),
        scalar => word(scalar)?,
    };
    Some(format!("{}: {}: {text}", at.parent().last_key().unwrap_or_default(), at.last_key()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(name: &str, text: &str) -> Vec<String> {
        let detectors = DETECTORS.iter().filter(|detector| detector.row.name == name);
        let mut found =
            Vec::from_iter(detectors.flat_map(|it| it.settings_in(text)).map(|it| it.1));
        found.dedup();
        found
    }

    #[test]
    fn every_pattern_is_valid() {
        assert!(DETECTORS.iter().all(|detector| !detector.regex().is_match("")));
    }

    #[test]
    fn a_setting_is_found_in_each_spelling() {
        for (name, text, value) in [
            ("driver-shares", "consumableShares: \"4\"", "4"),
            ("driver-shares", "--set consumableShares=memory", "memory"),
            ("driver-shares", "- name: CONSUMABLE_SHARES\n  value: unlimited", "unlimited"),
            ("driver-shares", r#"{"name": "CONSUMABLE_SHARES", "value": "12"}"#, "12"),
            ("replicas", "sharedDevNum: 99", "99"),
            ("mig-profile", "nvidia.com/mig.config=all-1g.10gb.me", "all-1g.10gb.me"),
            ("mig-strategy", "mig:\n  strategy: \"single\"", ""),
            ("hami", "url: https://project-hami.github.io/HAMi/", ""),
        ] {
            assert_eq!(values(name, text), [value], "{text}");
        }
        for text in
            ["consumableShares: \"\"", "ConsumableShares: true", "consumableShares: disabled"]
        {
            assert_eq!(values("driver-shares", text), [""; 0], "{text}");
        }
        assert_eq!(values("replicas", "sharedDevNum: 1"), [""; 0]);
    }
}
