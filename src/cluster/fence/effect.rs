//! What a taint does to the pods that want or hold its device.

use clap::ValueEnum;

use crate::cluster::taint::{NO_EFFECT, NO_EXECUTE, NO_SCHEDULE, Taint};
use crate::dra::KubeVersion;

/// The first version with the effect `None`, with a status on rules, and with tolerations that
/// delay an eviction.
pub const HAS_DRY_RUN: KubeVersion = KubeVersion(35);

/// Mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Effect {
    /// Only marks the device (from 1.35)
    None,
    /// Keeps new pods off the device
    NoSchedule,
    /// Also evicts the pods that hold it
    NoExecute,
}

impl Effect {
    /// Kubernetes treats an effect that it does not know as `None`.
    pub(super) fn of(taint: &Taint) -> Self {
        Self::from_str(&taint.effect, false).unwrap_or(Self::None)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::None => NO_EFFECT,
            Self::NoSchedule => NO_SCHEDULE,
            Self::NoExecute => NO_EXECUTE,
        }
    }
}
