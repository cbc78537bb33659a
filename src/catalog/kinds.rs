//! Where each kind keeps its pods, and whether claims get through to them, from `kinds.toml`.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Kind {
    /// Empty for the core group.
    pub group: String,
    /// Empty for every kind of the group.
    #[serde(alias = "kind", deserialize_with = "one_or_many")]
    pub kinds: Vec<String>,
    /// Empty for every version.
    pub versions: Vec<String>,
    /// Patterns that lead to pod specs, or to what the adapter takes for one.
    pub pods: Vec<String>,
    /// Patterns that lead to whole objects, which the controller creates.
    pub embeds: Vec<String>,
    /// The key of a list of objects that are applied one by one. Templates join them there.
    pub list: Option<String>,
    pub adapter: Option<Adapter>,
    pub check: Option<ControllerCheck>,
    /// The scheduler of pods that name none.
    pub scheduler: Option<String>,
    /// Whether Kueue admits it, even without a label.
    pub queued: bool,
    /// Resources that must stay limits, each with the reason.
    pub keeps: BTreeMap<String, String>,
    /// Completes "the cluster needs".
    pub needs: Option<String>,
    /// Why it is left alone. With `pods`, the configuration can vouch for it.
    pub refuse: Option<String>,
    /// What to do about a refusal.
    pub advice: Option<String>,
    /// Patterns that lead to a resource name from which the controller makes a limit.
    pub names: Vec<String>,
    /// Its limits are values for a chart that lives elsewhere. `release` implies it.
    pub chart_values: bool,
    /// For a kind of which each object installs one chart, in the cluster that it is applied to.
    pub release: Option<ReleaseFields>,
    /// It describes or caps the limits of others, and has none of its own.
    pub inert: bool,
    /// The code that the row was checked against.
    pub source: Option<String>,
}

/// Where an object says which chart it installs, and how. A field is given as keys joined by dots.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ReleaseFields {
    /// The chart's name, or its whole `oci://` reference.
    pub chart: String,
    pub version: Option<String>,
    pub repository: Option<String>,
    /// An archive, or its address, that takes the place of the named chart.
    pub archive: Option<String>,
    /// Helm's release name. By default it is the object's.
    pub name: Option<String>,
    /// Where the pods go. By default that is the object's namespace.
    pub namespace: Option<String>,
    /// Mappings, or strings of YAML, weakest first.
    pub values: Vec<String>,
    /// A mapping from paths to values, as for `helm --set`. It overrides all other values.
    pub set: Option<String>,
    /// Fields that bring in what gpu2dra cannot read, such as a Secret. A release with one is refused.
    #[serde(default)]
    pub unreadable: Vec<String>,
    /// Another of the row's kinds, whose objects add their `values` to the release of the same name.
    pub extended_by: Option<String>,
}

/// Code for a kind that has no plain pod spec, or whose controller reads the limit.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Adapter {
    Argo,
    Kserve,
    Nim,
    Ray,
    Trainer,
}

/// Code for a kind that sources edit as any pod spec, but whose controller can stand in the way.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum ControllerCheck {
    Grove,
    LlmService,
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // With `remote = "Self"`, the derived code is this inherent function.
        let mut row = Self::deserialize(deserializer)?;
        if row.release.is_some() && (row.group.is_empty() || row.kinds.is_empty()) {
            return Err(D::Error::custom("a row with `release` needs a `group` and a `kind`"));
        }
        row.chart_values |= row.release.is_some();
        Ok(row)
    }
}

impl Kind {
    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        let admits =
            |names: &[String], name| names.is_empty() || names.iter().any(|known| known == name);
        if !admits(&self.kinds, kind) {
            return false;
        }
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        self.group == group && admits(&self.versions, version)
    }
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a name or a list of names")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}
