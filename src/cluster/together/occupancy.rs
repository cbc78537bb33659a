//! What is taken of a cluster at one moment of a trial.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use crate::cluster::amount::Amount;
use crate::cluster::capacity::Hold;
use crate::cluster::inventory::Node;

/// The API reserves a claim for no more.
pub const MAX_PODS_OF_CLAIM: usize = 256;

#[derive(Clone)]
pub struct Occupancy {
    /// For each device.
    pub holds: Vec<Hold>,
    /// For each node. Most are never changed, and so are never copied.
    pub loads: Vec<Rc<NodeLoad>>,
    /// For each shared claim, once it has its devices.
    pub anchors: Vec<Option<Anchor>>,
    /// For each limit of a quota.
    pub quota_left: Vec<usize>,
    /// The member and the node of each pod that wants a node to itself.
    pub hosts: HashSet<(usize, usize)>,
}

/// Where the pods of a shared claim have to go.
#[derive(Clone, Copy)]
pub struct Anchor {
    /// `None` if its devices belong to no one node.
    pub node: Option<usize>,
    pub pods: usize,
}

/// What the pods of a node request, apart from claims.
#[derive(Clone, Default)]
pub struct NodeLoad {
    pods: usize,
    requested: BTreeMap<String, Amount>,
}

impl NodeLoad {
    pub fn add<'r>(&mut self, requests: impl IntoIterator<Item = (&'r String, &'r Amount)>) {
        self.pods += 1;
        for (name, amount) in requests {
            let sum = self.requested.entry(name.clone()).or_default();
            *sum = *sum + *amount;
        }
    }

    pub fn remove(&mut self, requests: &[(String, Amount)]) {
        self.pods -= 1;
        for (name, amount) in requests {
            self.requested.entry(name.clone()).and_modify(|sum| *sum = *sum - *amount);
        }
    }

    /// How many more pods with these requests the node takes. What it does not state sets no limit.
    pub fn room_for(&self, requests: &BTreeMap<String, Amount>, node: &Node) -> usize {
        let by_resource = requests.iter().filter_map(|(name, amount)| {
            let requested = self.requested.get(name).copied().unwrap_or_default();
            Some((*node.allocatable.get(name)? - requested).parts_of(*amount))
        });
        let slots = node.allocatable.get("pods").map(|most| most.parts_of(1.into()));
        by_resource
            .chain(slots.map(|slots| slots.saturating_sub(self.pods)))
            .min()
            .unwrap_or(usize::MAX)
    }
}
