//! What else counts on a limit, from `hazards.toml`. `migrate::hazards` applies the rows.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Device;

pub static HAZARDS: LazyLock<HazardTables> = LazyLock::new(|| {
    toml::from_str(include_str!("hazards.toml")).expect("the built-in hazards are valid")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct HazardTables {
    pub hazards: Vec<Hazard>,
    pub operator_settings: Vec<OperatorSetting>,
    /// Labels that KubeRay and Grove hand to a scheduler, each with its name.
    pub scheduler_labels: BTreeMap<String, String>,
    pub advisories: Vec<Advisory>,
}

/// Something about a pod that forbids its migration, or that its owner should know.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Hazard {
    pub rule: String,
    /// Of the devices that it concerns; empty for all.
    vendors: Vec<String>,
    /// It is reported at the first fact that meets one of these.
    pub when: Vec<Condition>,
    /// None of these may be met.
    pub unless: Vec<Condition>,
    /// What it is that takes no `firstAvailable`, if the request must be plain.
    pub plain_for: Option<String>,
    /// Completes "the cluster needs", where a topology is required.
    pub constraints_need: Option<String>,
    /// Here and in `help`, `{value}` is the fact's, and `{resource}` and `{class}` are the device's.
    pub message: String,
    pub help: String,
}

/// Picks facts by their key and values. An empty list of patterns accepts everything.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Condition {
    pub fact: FactKind,
    #[serde(default)]
    pub keys: Vec<String>,
    /// Some value matches one of these,
    #[serde(default)]
    pub is: Vec<String>,
    /// and none of these.
    #[serde(default)]
    is_not: Vec<String>,
    /// There are values, and each matches one of these.
    #[serde(default)]
    only: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum FactKind {
    /// A field of the pod spec that is set. Its key is a dotted path, and no pattern.
    Field,
    /// The same, from the root of the object.
    ObjectField,
    /// A label in the node selector or the required node affinity, with the values that will do.
    /// It has none if any will.
    NodeLabel,
    /// Of the pod, or of anything that holds it.
    Annotation,
    Label,
    /// The name of a variable, or a word of `command` or `args`, in a container with a limit.
    ContainerText,
    /// The name of a scheduler other than the default.
    Scheduler,
    /// The object's, as `group/Kind`.
    Kind,
    /// Kueue admits it even without a label.
    Queued,
    /// Its queue places every workload by topology.
    QueueTopology,
    /// It selects a ComputeClass for which GKE creates the nodes.
    CreatedNodes,
    /// The option of that name, if it is set.
    SharedGpus,
    /// A resource of the pod to which a [`PluginSetting`] applies, under the setting's name.
    PluginSetting,
}

/// A device plugin's configuration, which changes what a limit means.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PluginSetting {
    pub name: String,
    pub resources: Vec<String>,
    /// A file is looked at only if it holds a needle of some row.
    pub needles: Vec<String>,
    /// Keys of mappings that list `resources` with their `replicas`. With these, `pattern` is only for
    /// text that does not parse, and a name without a domain has that of the first of `resources`.
    #[serde(default)]
    pub replica_lists: Vec<String>,
    /// A regular expression.
    pub pattern: String,
    /// Shown at the setting.
    pub label: String,
}

/// An operator's configuration, which changes how it treats every workload.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OperatorSetting {
    pub name: String,
    /// A file is looked at only if it holds one of these.
    pub needles: Vec<String>,
    /// A regular expression. Its first group is the setting's place, and its value unless `value` is set.
    pub pattern: String,
    pub value: Option<String>,
    /// Shown at the setting.
    pub label: String,
}

/// Text in another file that counted on limits. In `needles` and `at`, `{metric}` stands for any
/// accelerator as Prometheus spells it; in `at`, `{resource}` stands for its name.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Advisory {
    pub rule: String,
    /// A document is looked at only if it holds one of these.
    pub needles: Vec<String>,
    /// A regular expression that the document must also match.
    #[serde(default)]
    pub given: String,
    /// Text that must not be in the document.
    pub unless: Option<String>,
    /// A regular expression for the place to report, which is its first group if it has one.
    pub at: String,
    /// Whether to report every place, rather than the first in the repository.
    #[serde(default)]
    pub each_use: bool,
    pub message: String,
    pub help: String,
}

impl Hazard {
    pub fn concerns(&self, device: &Device) -> bool {
        accepts(&self.vendors, &device.row.vendor)
    }
}

impl Condition {
    pub fn is_met_by(&self, key: &str, values: &[Cow<str>]) -> bool {
        let is_wanted =
            |value: &Cow<str>| accepts(&self.is, value) && !any_matches(&self.is_not, value);
        accepts(&self.keys, key)
            && match values {
                [] => self.is.is_empty() && self.only.is_empty(),
                _ => {
                    values.iter().any(is_wanted)
                        && values.iter().all(|value| accepts(&self.only, value))
                }
            }
    }
}

fn accepts(patterns: &[String], text: &str) -> bool {
    patterns.is_empty() || any_matches(patterns, text)
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, text))
}

/// Each `*` matches any text.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    // Every fact meets every pattern, and most differ from the start.
    if !pattern.starts_with('*') && pattern.as_bytes().first() != text.as_bytes().first() {
        return false;
    }
    if text.len() < pattern.bytes().filter(|byte| *byte != b'*').count() {
        return false;
    }
    let mut parts = pattern.as_bytes().split(|byte| *byte == b'*');
    let (Some(first), Some(last)) = (parts.next(), parts.next_back()) else {
        return pattern == text;
    };
    let inner = text.as_bytes().strip_prefix(first).and_then(|text| text.strip_suffix(last));
    let find_parts = |inner| {
        parts.try_fold(inner, |left: &[u8], part| {
            let at = (0..=left.len().checked_sub(part.len())?)
                .find(|at| left[*at..].starts_with(part))?;
            Some(&left[at + part.len()..])
        })
    };
    inner.and_then(find_parts).is_some()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_matches_any_text() {
        for (pattern, text) in [("*", ""), ("a*", "a"), ("*kata*", "kata-qemu"), ("a*b*c", "abxc")]
        {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a", "ab"), ("a*a", "a"), ("*b*c*", "cb"), ("*/Job", "a/CronJob")]
        {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }
}
