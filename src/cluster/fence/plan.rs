//! The changes to a cluster's rules that one run decides on, and what came of each.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::clock;
use super::holders::Holder;
use super::remarks::Remarks;
use super::rule::Fence;
use crate::catalog::xids::FencePolicy;
use crate::dra::KubeVersion;

/// What holds for every rule of a run.
pub struct Terms<'a> {
    pub policy: &'a FencePolicy,
    pub version: KubeVersion,
    pub ttl: Option<Duration>,
    pub reason: Option<String>,
    /// Whether `--evict` was given.
    pub may_evict: bool,
}

impl Terms<'_> {
    pub(super) fn expires(&self, now: Timestamp) -> Option<String> {
        self.ttl.map(|ttl| clock::after(now, ttl).to_string())
    }
}

#[derive(Default)]
pub struct FencePlan {
    pub(super) changes: Vec<RuleChange>,
    pub remarks: Remarks,
}

impl FencePlan {
    pub fn is_all_well(&self) -> bool {
        self.changes.is_empty() && self.remarks.errors.is_empty()
    }

    pub fn withholds_eviction(&self) -> bool {
        self.changes.iter().any(|change| change.eviction == Eviction::Withheld)
    }
}

pub struct RuleChange {
    /// The rule as it is to be, or the one to lift.
    pub fence: Fence,
    pub operation: RuleOperation,
    /// Empty where a person asked for it.
    pub why: String,
    pub eviction: Eviction,
    pub progress: ChangeProgress,
}

pub enum RuleOperation {
    Create,
    /// From this.
    Update(Box<Fence>),
    Keep,
    Lift,
    /// Lifts a rule whose card has moved, once the card's new rules are in place.
    Retire,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Eviction {
    NotCalledFor,
    /// Shows what it would do, for a person to decide.
    Previewed,
    /// Called for, but `--evict` was not given.
    Withheld,
    Ordered,
}

#[derive(Default)]
pub struct ChangeProgress {
    pub is_done: bool,
    /// `None` where they were not looked up.
    pub holders: Option<Vec<Holder>>,
    /// What the cluster's own dry run said.
    pub preview: Option<String>,
    pub evicted: Vec<Holder>,
}

impl RuleChange {
    pub fn new(operation: RuleOperation, fence: Fence, why: String) -> Self {
        let (eviction, progress) = (Eviction::NotCalledFor, ChangeProgress::default());
        Self { fence, operation, why, eviction, progress }
    }

    /// Whatever leads from `before` to `fence`.
    pub fn towards(fence: Fence, before: Option<Fence>, why: String) -> Self {
        let operation = match before {
            None => RuleOperation::Create,
            Some(before) if before == fence => RuleOperation::Keep,
            Some(before) => RuleOperation::Update(before.into()),
        };
        Self::new(operation, fence, why)
    }

    pub fn is_lift(&self) -> bool {
        matches!(self.operation, RuleOperation::Lift | RuleOperation::Retire)
    }

    /// The rule as it stood when this was planned.
    pub fn before(&self) -> Option<&Fence> {
        match &self.operation {
            RuleOperation::Create => None,
            RuleOperation::Update(before) => Some(before),
            _ => Some(&self.fence),
        }
    }
}
