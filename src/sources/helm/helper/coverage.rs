//! What a chart's helper must be able to do. Most of it is stored in the helper's header.

use std::collections::{BTreeMap, BTreeSet};

use super::known::KnownCase;
use crate::dra::Allotment;

const KIND: &str = "kind:";
const ALLOW: &str = "allow:";
const SHARED: &str = "shared:";
const SCHEDULER: &str = "scheduler:";
const REFUSED: &str = "refused:";
const OPTION: &str = "with:";
const FLAG: &str = "--";

pub const SHARING_FLAG: &str = "sharing";
pub const ALIGN_NICS_FLAG: &str = "align-nics";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The `resource` of each row of the catalog.
    pub accelerators: BTreeSet<String>,
    /// What the converter meets, as `apiVersion` and kind. Without any, there is no converter.
    pub kinds: BTreeSet<(String, String)>,
    pub features: BTreeSet<Feature>,
    /// The hazards that were allowed when the chart was migrated.
    pub allowed: BTreeSet<String>,
    /// Claims that the table of counts does not have.
    pub known: Vec<KnownCase>,
    /// Resources whose limit can mean a share or a slice, and so has no claim but in `known`.
    pub shared: BTreeSet<String>,
    /// Schedulers, such as HAMi's, whose pods get a claim only by a known case.
    pub schedulers: BTreeSet<String>,
    /// The limits of containers that are known to keep them, each set as `name=amount,name=amount`.
    pub refused: BTreeSet<String>,
    /// The flags, without their dashes, that a run needs to write this helper again.
    pub flags: BTreeSet<String>,
    /// The other options that it was written with, one word for each value.
    pub options: BTreeSet<String>,
    /// How the table keeps an accelerator whole on a driver that shares it. Not stored.
    pub whole: BTreeMap<String, Allotment>,
    /// The NICs that must be claimed with their accelerator. Not stored.
    pub nics: BTreeSet<String>,
}

/// A part of the helper that most charts do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    NodeName,
    SchedulerName,
    /// Requests without a ladder, for Kueue and other schedulers.
    Plain,
    /// No ladder for any pod.
    AlwaysPlain,
    Hooks,
    InitContainers,
    /// Objects inside a `List`.
    Lists,
}

impl Feature {
    const ALL: [Self; 7] = [
        Self::NodeName,
        Self::SchedulerName,
        Self::Plain,
        Self::AlwaysPlain,
        Self::Hooks,
        Self::InitContainers,
        Self::Lists,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NodeName => "nodeName",
            Self::SchedulerName => "schedulerName",
            Self::Plain => "plain",
            Self::AlwaysPlain => "alwaysPlain",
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

    /// Whether the known cases go by node selectors too.
    pub fn reads_placement(&self) -> bool {
        self.known.iter().any(|case| case.when.placement.is_some())
    }

    /// Whether limits without a claim fail the render. Kept, a share or a NIC would wait for a device
    /// plugin that the DRA nodes do not run.
    pub fn stops_at_unknown_limits(&self) -> bool {
        [SHARING_FLAG, ALIGN_NICS_FLAG].iter().any(|flag| self.flags.contains(*flag))
    }

    /// The accelerators that it has any claim for. The name of a family has a `*`.
    pub fn claimed_resources(&self) -> BTreeSet<&String> {
        let of_cases = self.known.iter().filter_map(|case| Some(&case.claims.first()?.resource));
        self.accelerators.iter().chain(&self.shared).chain(of_cases).collect()
    }

    /// The keys of the taints that a claim may come to tolerate.
    pub fn taints(&self) -> BTreeSet<String> {
        let of_cases = self.known.iter().flat_map(|case| &case.tolerates);
        self.accelerators.iter().chain(of_cases).cloned().collect()
    }

    pub fn words(&self) -> Vec<String> {
        let kinds = self.kinds.iter().map(|(version, kind)| format!("{KIND}{version}/{kind}"));
        (self.accelerators.iter().cloned())
            .chain(kinds)
            .chain(self.features.iter().map(|feature| feature.name().to_owned()))
            .chain(self.allowed.iter().map(|rule| format!("{ALLOW}{rule}")))
            .chain(self.shared.iter().map(|resource| format!("{SHARED}{resource}")))
            .chain(self.schedulers.iter().map(|name| format!("{SCHEDULER}{name}")))
            .chain(self.refused.iter().map(|limits| format!("{REFUSED}{limits}")))
            .chain(self.flags.iter().map(|flag| format!("{FLAG}{flag}")))
            .chain(self.options.iter().map(|option| format!("{OPTION}{option}")))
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
            } else if let Some(resource) = word.strip_prefix(SHARED) {
                coverage.shared.insert(resource.to_owned());
            } else if let Some(name) = word.strip_prefix(SCHEDULER) {
                coverage.schedulers.insert(name.to_owned());
            } else if let Some(limits) = word.strip_prefix(REFUSED) {
                coverage.refused.insert(limits.to_owned());
            } else if let Some(option) = word.strip_prefix(OPTION) {
                coverage.options.insert(option.to_owned());
            } else if let Some(flag) = word.strip_prefix(FLAG) {
                coverage.flags.insert(flag.to_owned());
            } else {
                coverage.accelerators.insert(word.to_owned());
            }
        }
        coverage
    }
}
