//! Whether a pod fits, and where.

use std::sync::Arc;

use crate::cluster::selector::Fault;
use crate::cluster::topology::Tier;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    Fits(Arc<Fit>),
    Never(String),
    Unknown(String),
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Fit {
    /// Indices into the inventory's nodes, in order. A pod without claims has no tier.
    pub nodes: Vec<(usize, Option<Tier>)>,
    /// The best that any node gives.
    pub tier: Option<Tier>,
    /// What may go wrong although the scheduler binds the pod.
    pub caveat: Option<String>,
}

impl From<Fault> for Verdict {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Aborts(reason) => Self::Never(reason),
            Fault::Unknown(reason) => Self::Unknown(reason),
        }
    }
}

impl Verdict {
    /// For a workload that needs two kinds of pod: the worse of their tiers, and the nodes of both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (never @ Self::Never(_), _) | (_, never @ Self::Never(_)) => never,
            (unknown @ Self::Unknown(_), _) | (_, unknown @ Self::Unknown(_)) => unknown,
            (Self::Fits(a), Self::Fits(b)) => {
                let mut nodes = [&a.nodes[..], &b.nodes[..]].concat();
                nodes.sort_by_key(|&(node, tier)| (node, std::cmp::Reverse(tier)));
                nodes.dedup_by_key(|(node, _)| *node);
                let caveat = a.caveat.clone().or_else(|| b.caveat.clone());
                Self::Fits(Arc::new(Fit { nodes, tier: a.tier.max(b.tier), caveat }))
            }
        }
    }

    pub fn with_caveat(self, caveat: String) -> Self {
        let Self::Fits(fit) = self else { return self };
        let (nodes, tier) = (fit.nodes.clone(), fit.tier);
        Self::Fits(Arc::new(Fit { nodes, tier, caveat: Some(caveat) }))
    }
}
