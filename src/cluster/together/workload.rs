//! The pods that a workload of the repository will have.

use std::fmt;
use std::sync::Arc;

use crate::cluster::activity::{Charges, charges};
use crate::cluster::fit::{FittingPod, Request};

#[derive(Default)]
pub struct PlannedWorkload {
    pub kind: String,
    pub name: String,
    /// The parts of its name that hold however it is deployed, if it may get another.
    pub name_parts: Option<Vec<String>>,
    /// As written, or else where it is found running.
    pub namespace: Option<String>,
    pub path: String,
    /// One for each pod spec that asks for devices. Empty if it is left out.
    pub groups: Vec<PodGroup>,
    pub left_out: Option<LeftOut>,
    pub own_pods: OwnPods,
}

/// Why a workload's pods cannot be placed with the others.
#[derive(Clone, Copy, PartialEq)]
pub enum LeftOut {
    FitsNowhere,
    FitIsUnknown,
}

/// Indices into the pods of the cluster.
#[derive(Default)]
pub struct OwnPods {
    pub sure: Vec<usize>,
    pub perhaps: Vec<usize>,
}

/// Equal pods.
pub struct PodGroup {
    pub pod: Arc<FittingPod>,
    /// In the order of the pod's demand.
    pub claims: Vec<ClaimName>,
    pub replicas: Replicas,
    pub spacing: Spacing,
}

pub struct ClaimName {
    pub name: String,
    /// A ResourceClaim, whose devices all its pods share, rather than a template.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Replicas {
    /// How many pods are sure to want devices at once. Only these can prove a shortfall.
    pub least: usize,
    pub expected: usize,
    /// Whether the manifest leaves the number to whatever scales the live object.
    pub follows_live: bool,
    pub rolling_update: Option<RollingUpdate>,
}

#[derive(Clone, Copy)]
pub struct RollingUpdate {
    pub max_surge: IntOrPercent,
    pub max_unavailable: IntOrPercent,
}

#[derive(Clone, Copy)]
pub enum IntOrPercent {
    Int(usize),
    Percent(usize),
}

/// What keeps the pods of a group apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spacing {
    Nothing,
    /// An anti-affinity or a spread that trials do not follow.
    NotModelled,
    OnePerNode,
}

impl PlannedWorkload {
    /// Where kubectl puts what names none, unless it is told otherwise.
    pub const DEFAULT_NAMESPACE: &str = "default";

    pub fn likely_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(Self::DEFAULT_NAMESPACE)
    }

    /// Which of the namespaces that have an object of its kind and name is its own.
    pub fn namespace_among<'n>(
        &self,
        found: impl Iterator<Item = &'n str> + Clone,
    ) -> Option<&'n str> {
        let only = || {
            let first = found.clone().next().filter(|_| self.namespace.is_none())?;
            found.clone().all(|other| other == first).then_some(first)
        };
        found.clone().find(|namespace| *namespace == self.likely_namespace()).or_else(only)
    }
}

impl fmt::Display for PlannedWorkload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl PodGroup {
    /// How many devices one pod takes at least.
    pub fn size(&self) -> usize {
        let limits = self.pod.placement.requests.iter().filter(|(name, _)| name.contains('/'));
        let limits = limits.map(|(_, amount)| amount.parts_of(1.into()));
        let claimed = self.pod.demand().requests.iter().map(Request::fewest);
        claimed.chain(limits).fold(0, usize::saturating_add)
    }

    /// The indices of its shared claims.
    pub fn shared_claims(&self) -> impl Iterator<Item = usize> {
        (0..self.claims.len()).filter(|claim| self.claims[*claim].is_shared)
    }

    pub fn charges_of(&self, claim: usize) -> Charges {
        let requests = self.pod.demand().requests.iter().filter(|request| request.claim == claim);
        charges(
            requests.map(|request| request.alternatives.iter().map(|it| (&*it.class, it.count))),
        )
    }

    /// Whether a running pod that names these templates and claims already has its claims.
    pub fn has_claims(&self, names: &[String]) -> bool {
        self.claims.iter().all(|claim| names.contains(&claim.name))
            && names.iter().all(|name| self.claims.iter().any(|claim| claim.name == *name))
    }
}

impl Replicas {
    /// The pods that a rolling update adds before it removes old ones.
    pub fn surge(&self) -> usize {
        match self.rolling_update.map(|update| update.max_surge) {
            Some(IntOrPercent::Percent(percent)) => {
                self.expected.saturating_mul(percent).div_ceil(100)
            }
            Some(IntOrPercent::Int(count)) => count.min(self.expected),
            None => 0,
        }
    }

    /// Whether a rolling update stops no pod until a new one runs.
    pub fn starts_before_it_stops(&self) -> bool {
        let stops_none = |update: RollingUpdate| match update.max_unavailable {
            IntOrPercent::Percent(percent) => self.expected.saturating_mul(percent) < 100,
            IntOrPercent::Int(count) => count == 0,
        };
        self.surge() > 0 && self.rolling_update.is_some_and(stops_none)
    }
}
