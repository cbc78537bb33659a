//! What a chart's helper must be able to do. It is stored in the helper's header, and only grows.

use std::collections::BTreeSet;

const KIND: &str = "kind:";
const ALLOW: &str = "allow:";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The `resource` of each row of the catalog.
    pub accelerators: BTreeSet<String>,
    /// What the converter meets, as `apiVersion` and kind. Without any, there is no converter.
    pub kinds: BTreeSet<(String, String)>,
    pub features: BTreeSet<Feature>,
    /// The hazards that were allowed when the chart was migrated.
    pub allowed: BTreeSet<String>,
}

/// A part of the helper that most charts do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    NodeName,
    SchedulerName,
    /// Requests without a ladder, for Kueue and other schedulers.
    Plain,
    Hooks,
    InitContainers,
    /// Objects inside a `List`.
    Lists,
}

impl Feature {
    const ALL: [Self; 6] = [
        Self::NodeName,
        Self::SchedulerName,
        Self::Plain,
        Self::Hooks,
        Self::InitContainers,
        Self::Lists,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NodeName => "nodeName",
            Self::SchedulerName => "schedulerName",
            Self::Plain => "plain",
            Self::Hooks => "hooks",
            Self::InitContainers => "initContainers",
            Self::Lists => "lists",
        }
    }
}

impl Coverage {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn words(&self) -> Vec<String> {
        let kinds = self.kinds.iter().map(|(version, kind)| format!("{KIND}{version}/{kind}"));
        (self.accelerators.iter().cloned())
            .chain(kinds)
            .chain(self.features.iter().map(|feature| feature.name().to_owned()))
            .chain(self.allowed.iter().map(|rule| format!("{ALLOW}{rule}")))
            .collect()
    }

    pub fn of_words<'w>(words: impl Iterator<Item = &'w str>) -> Self {
        let mut coverage = Self::default();
        for word in words {
            if let Some(feature) = Feature::ALL.into_iter().find(|feature| feature.name() == word) {
                coverage.features.insert(feature);
            } else if let Some((version, kind)) =
                word.strip_prefix(KIND).and_then(|rest| rest.rsplit_once('/'))
            {
                coverage.kinds.insert((version.to_owned(), kind.to_owned()));
            } else if let Some(rule) = word.strip_prefix(ALLOW) {
                coverage.allowed.insert(rule.to_owned());
            } else {
                coverage.accelerators.insert(word.to_owned());
            }
        }
        coverage
    }
}
