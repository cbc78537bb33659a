//! The inventory's record: one accelerator for one container, as it is written.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::{Location, Rule};

/// In the order of progress. Where several hold for one request, the last counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequestStatus {
    /// It is already a claim.
    Claim,
    /// A limit with an ignore comment.
    Ignored,
    /// A limit that `--write` converts.
    Migratable,
    /// A limit that cannot be followed to a pod.
    Manual,
    /// A limit that reaches a pod, and stays.
    Refused,
}

impl RequestStatus {
    /// In the order in which they are shown.
    pub const ALL: [Self; 5] =
        [Self::Claim, Self::Migratable, Self::Refused, Self::Manual, Self::Ignored];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claim => "claim",
            Self::Ignored => "ignored",
            Self::Migratable => "migratable",
            Self::Manual => "manual",
            Self::Refused => "refused",
        }
    }
}

/// One reason why `--write` leaves a request as it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Hindrance {
    /// `None` where no finding speaks of it.
    pub rule: Option<&'static Rule>,
    /// A sentence that fits every request with this cause.
    pub cause: &'static str,
    /// What removes it.
    pub step: Cow<'static, str>,
}

#[derive(Clone, Debug)]
pub struct AcceleratorRequest {
    pub location: Location,
    /// The other lines that spell it: its entry in `requests`, a template, other values files.
    pub other_lines: BTreeSet<(Arc<Path>, usize)>,
    /// The name of the limit, also for a claim. `None` where a template or a program hides it.
    pub resource: Option<String>,
    /// As it is written, which may be an expression.
    pub count: Option<String>,
    /// `Kind/name`.
    pub workload: Option<String>,
    pub status: RequestStatus,
    pub hindrances: Vec<Hindrance>,
    /// The clusters that it is known to reach.
    pub clusters: BTreeSet<Arc<str>>,
    /// The outermost kustomizations that build it.
    pub roots: BTreeSet<Arc<str>>,
}

impl AcceleratorRequest {
    pub fn new(location: Location, status: RequestStatus) -> Self {
        Self {
            location,
            other_lines: BTreeSet::new(),
            resource: None,
            count: None,
            workload: None,
            status,
            hindrances: Vec::new(),
            clusters: BTreeSet::new(),
            roots: BTreeSet::new(),
        }
    }

    /// Every line that spells it, its own first.
    pub fn lines(&self) -> impl Iterator<Item = (&Arc<Path>, usize)> {
        let own = (&self.location.path, self.location.line);
        let others = self.other_lines.iter().map(|(path, line)| (path, *line));
        [own].into_iter().chain(others.filter(move |other| *other != own))
    }
}
