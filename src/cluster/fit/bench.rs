//! Tries a demand on the nodes of an inventory, once for each shape of node.

use std::collections::HashMap;
use std::sync::Arc;

use super::allocator::NodeSupply;
use super::demand::Demand;
use super::offers::Offers;
use super::outcome::{self, Outcome};
use super::shapes::{NodeShapes, RelevantAttributes};
use crate::catalog::Catalog;
use crate::cluster::inventory::Inventory;
use crate::cluster::selector::Fault;
use crate::cluster::topology::Levels;

/// What every case is judged with.
pub(super) struct Bench<'a> {
    pub inventory: &'a Inventory,
    pub catalog: &'a Catalog,
    pub levels: Levels,
    offers: Offers<'a>,
    shapes: HashMap<RelevantAttributes, Arc<NodeShapes>>,
}

/// One demand, and what is known so far of how it fares on each shape of node.
pub(super) struct Case {
    pub demand: Demand,
    pub shapes: Arc<NodeShapes>,
    outcomes: Vec<Option<Result<Option<Outcome>, Fault>>>,
}

impl<'a> Bench<'a> {
    pub fn new(inventory: &'a Inventory, catalog: &'a Catalog) -> Self {
        let (levels, offers) = (Levels::new(catalog), Offers::new(inventory));
        Self { inventory, catalog, levels, offers, shapes: HashMap::new() }
    }

    pub fn open(&mut self, demand: Demand) -> Result<Case, Fault> {
        let mut relevant = RelevantAttributes::default();
        for alternative in demand.all_alternatives() {
            relevant.selected.extend(self.offers.attributes_read(alternative)?);
        }
        relevant.constrained.extend(demand.constraints.iter().map(|rule| rule.attribute.clone()));
        let classify =
            |relevant: &RelevantAttributes| Arc::new(NodeShapes::new(self.inventory, relevant));
        let shapes = self.shapes.entry(relevant).or_insert_with_key(classify).clone();
        Ok(Case { demand, outcomes: vec![None; shapes.shapes.len()], shapes })
    }

    pub fn outcome<'c>(
        &mut self,
        case: &'c mut Case,
        node: usize,
    ) -> &'c Result<Option<Outcome>, Fault> {
        let Case { demand, shapes, outcomes } = case;
        let shape = shapes.of_node[node];
        outcomes[shape].get_or_insert_with(|| {
            let supply = self.supply(demand, shapes, shape);
            outcome::of(&supply, self.inventory.api.version, self.catalog, &self.levels)
        })
    }

    pub fn supply<'p>(
        &mut self,
        demand: &'p Demand,
        shapes: &'p NodeShapes,
        at: usize,
    ) -> NodeSupply<'p>
    where
        'a: 'p,
    {
        let shape = &shapes.shapes[at];
        let node = &self.inventory.nodes[shape.node];
        let mut offers_for = |alternative| -> Vec<_> {
            node.devices.iter().map(|&device| self.offers.offer(alternative, device)).collect()
        };
        let offers = (demand.requests.iter())
            .map(|request| request.alternatives.iter().map(&mut offers_for).collect())
            .collect();
        let devices = self.inventory.devices_of(node).collect();
        NodeSupply { demand, devices, signatures: &shape.signatures, offers }
    }
}
