//! Charts whose values take claims: from which version, and where.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use semver::Version;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

static BUILT_IN: LazyLock<Vec<ChartRow>> = LazyLock::new(|| {
    let mut tables: BTreeMap<String, Vec<ChartRow>> =
        toml::from_str(include_str!("charts.toml")).expect("the built-in charts are valid");
    tables.remove("charts").unwrap_or_default()
});

/// Paths into values are keys joined by dots, where `*` is every entry or item.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ChartRow {
    pub name: String,
    /// The first version whose templates print claims.
    #[serde(deserialize_with = "version")]
    pub since: Version,
    /// Tells it from its namesakes: the address of its repository holds this.
    #[serde(default)]
    pub repository: String,
    /// The library chart that prints its pods. Other charts on that library may read the same values.
    pub library: Option<String>,
    pub adapter: Option<ChartAdapter>,
    /// A list of further manifests that it deploys.
    pub extra_objects: Option<String>,
    /// A value that sends its pods to another namespace than the release's.
    pub namespace: Option<String>,
    /// Switches under which it prints no claims.
    #[serde(default)]
    pub not_with: Vec<String>,
    /// Those of its default values that bear on its pods.
    #[serde(default)]
    pub defaults: Value,
    pub pods: Vec<PodRow>,
}

/// Code for what a chart does with its values beyond copying them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChartAdapter {
    BjwS,
    Ollama,
    LlmD,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PodRow {
    /// Keys whose values the chart lays over the top level, each in turn, before it reads `at`.
    pub scopes: Vec<String>,
    /// The values of one workload. The other paths start here.
    pub at: String,
    /// The mapping with `resourceClaims`, `tolerations` and the other fields of the pod spec.
    pub spec: String,
    /// The mappings with `resources`.
    pub containers: Vec<String>,
    pub init_containers: Vec<String>,
    /// Fields of the pod spec that the chart has no value for.
    pub lacks: Vec<String>,
    /// Further values, by their path in the workload.
    pub fields: BTreeMap<String, String>,
    pub workload: WorkloadRow,
}

/// The kind that the chart prints.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct WorkloadRow {
    pub api_version: String,
    pub kind: String,
    /// The path of its pod template.
    pub template: String,
}

impl Default for WorkloadRow {
    fn default() -> Self {
        let [api_version, kind, template] =
            ["apps/v1", "Deployment", "spec.template"].map(str::to_owned);
        Self { api_version, kind, template }
    }
}

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Version, D::Error> {
    let text = String::deserialize(deserializer)?;
    let mistake = |_| serde::de::Error::custom(format!("{text:?} is not a version, such as 1.2.0"));
    Version::parse(&text).map_err(mistake)
}

/// The built-in rows, under those of the configuration.
#[derive(Debug, Default)]
pub struct Charts(pub Vec<ChartRow>);

impl Charts {
    pub fn rows(&self) -> impl Iterator<Item = &ChartRow> {
        self.0.iter().chain(BUILT_IN.iter())
    }

    /// A chart whose repository is not known is taken at its name.
    pub fn row(&self, name: &str, repository: Option<&str>) -> Option<&ChartRow> {
        self.rows().find(|row| {
            row.name == name && repository.is_none_or(|address| address.contains(&row.repository))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namesake_from_another_repository_has_no_row() {
        let charts = Charts::default();
        assert!(charts.row("ollama", Some("https://otwld.github.io/ollama-helm")).is_some());
        assert!(charts.row("ollama", None).is_some());
        assert!(charts.row("ollama", Some("https://charts.example.com")).is_none());
    }
}
