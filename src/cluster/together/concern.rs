//! Something that would, or might, keep pods waiting.

use std::collections::BTreeSet;

use serde::Serialize;

use super::scene::Scene;
use crate::text::listing;

const MAX_NAMES: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outlook {
    /// In every order that was tried.
    #[default]
    Fits,
    Risk,
    /// Some pod waits in any order.
    Shortfall,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Devices,
    Quota,
    /// Smaller pods leave too few devices side by side.
    Partitions,
    /// Other pods can get there first.
    Order,
    Surge,
    /// Even one pod of it fits nowhere.
    Misfit,
    Unknown,
}

#[derive(Serialize)]
pub struct Concern {
    pub level: Outlook,
    pub cause: Cause,
    /// Each as `Kind/name`.
    pub workloads: Vec<String>,
    /// For a shortfall, the fewest pods that wait. For a risk, how many did in a trial.
    pub pods: usize,
    pub message: String,
    #[serde(skip)]
    pub(super) members: BTreeSet<usize>,
}

impl Concern {
    /// `message` is given the names of the members' workloads.
    pub(super) fn new(
        (level, cause): (Outlook, Cause),
        scene: &Scene,
        members: impl IntoIterator<Item = usize>,
        pods: usize,
        message: impl FnOnce(&str) -> String,
    ) -> Self {
        let members = BTreeSet::from_iter(members);
        let mut workloads = Vec::from_iter(members.iter().map(|it| scene.members[*it].workload));
        workloads.dedup_by(|a, b| std::ptr::eq(*a, *b));
        let workloads = Vec::from_iter(workloads.iter().map(ToString::to_string));
        Self { level, cause, pods, message: message(&first_few(&workloads)), workloads, members }
    }
}

/// "a, b, c and 5 more".
pub fn first_few(names: &[impl ToString]) -> String {
    let more = (names.len() > MAX_NAMES).then(|| format!("{} more", names.len() - MAX_NAMES));
    listing(names.iter().take(MAX_NAMES).map(ToString::to_string).chain(more), "and")
}
