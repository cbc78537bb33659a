//! A pod that fits on an idle cluster, ready to be tried on nodes that are partly taken.

use std::sync::Arc;

use super::allocator::{NodeSupply, allocate};
use super::bench::Case;
use super::demand::Demand;
use super::offers::OfferTable;
use super::placement::Placement;
use super::verdict::Fit;
use crate::cluster::capacity::Hold;
use crate::cluster::inventory::Inventory;
use crate::cluster::selector::Fault;

pub struct FittingPod {
    pub placement: Placement,
    pub(super) case: Arc<Case>,
    pub fit: Arc<Fit>,
    /// The nodes that it may use, and that have some of its devices but not enough.
    pub lacking: Vec<usize>,
}

/// One device that a pod is given.
pub struct Grant {
    /// Among the devices of the node.
    pub position: usize,
    /// Which of the pod's claims gets it.
    pub claim: usize,
    pub hold: Hold,
    /// The attribute that it has in common with the others of its request.
    pub matched_on: Option<String>,
}

impl FittingPod {
    pub fn demand(&self) -> &Demand {
        &self.case.demand
    }

    /// The same for all pods with equal claims.
    pub fn demand_id(&self) -> usize {
        Arc::as_ptr(&self.case).addr()
    }

    /// The same for all nodes whose devices its claims cannot tell apart.
    pub fn shape_of(&self, node: usize) -> usize {
        self.case.shapes.of_node[node]
    }

    /// For a node of [`Self::fit`] or [`Self::lacking`].
    pub fn offers(&self, node: usize) -> &OfferTable {
        self.case.offers(node)
    }

    /// The devices that it would get, given the `holds` on each device of the node. The claims at
    /// the indices `settled` have their devices already.
    pub fn allocate(
        &self,
        inventory: &Inventory,
        node: usize,
        holds: &[Hold],
        settled: &[usize],
    ) -> Result<Option<Vec<Grant>>, Fault> {
        let demand = self.demand();
        let supply = NodeSupply { holds, settled, ..self.case.supply(inventory, node) };
        let Some(allocation) = allocate(&supply)? else { return Ok(None) };
        let grants = allocation.picks.iter().map(|pick| Grant {
            position: pick.position,
            claim: demand.requests[pick.request].claim,
            hold: pick.hold(),
            matched_on: demand.matched_attributes(pick.alternative).next().map(str::to_owned),
        });
        Ok(Some(grants.collect()))
    }
}
