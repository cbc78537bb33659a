//! Tries a demand on the nodes of an inventory, once for each shape of node.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::allocator::NodeSupply;
use super::demand::Demand;
use super::offers::{OfferTable, Offers, Standing};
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
    results: Vec<OnceLock<ShapeResult>>,
}

struct ShapeResult {
    outcome: Result<Option<Outcome>, Fault>,
    /// Left empty where the demand selects no device, which is most shapes if it names a UUID.
    offers: OfferTable,
}

impl Case {
    /// Empty until the node's outcome has been asked for, and where no device is selected.
    pub fn offers(&self, node: usize) -> &OfferTable {
        static NONE: OfferTable = Vec::new();
        self.results[self.shapes.of_node[node]].get().map_or(&NONE, |result| &result.offers)
    }

    /// What the idle node offers, once its outcome is known.
    pub fn supply<'s>(&'s self, inventory: &'s Inventory, node: usize) -> NodeSupply<'s> {
        self.supply_with(inventory, node, self.offers(node))
    }

    pub fn supply_with<'s>(
        &'s self,
        inventory: &'s Inventory,
        node: usize,
        offers: &'s OfferTable,
    ) -> NodeSupply<'s> {
        NodeSupply {
            demand: &self.demand,
            version: inventory.api.version,
            devices: inventory.devices_of(&inventory.nodes[node]).collect(),
            signatures: &self.shapes.shapes[self.shapes.of_node[node]].signatures,
            offers,
            holds: &[],
            settled: &[],
        }
    }
}

impl<'a> Bench<'a> {
    pub fn new(inventory: &'a Inventory, catalog: &'a Catalog) -> Self {
        let (levels, offers) = (Levels::new(catalog), Offers::new(inventory));
        Self { inventory, catalog, levels, offers, shapes: HashMap::new() }
    }

    pub fn open(&mut self, demand: Demand) -> Result<Arc<Case>, Fault> {
        let mut relevant = RelevantAttributes::default();
        for alternative in demand.all_alternatives() {
            relevant.selected.extend(self.offers.attributes_read(alternative)?);
        }
        relevant.constrained.extend(demand.constraints.iter().map(|rule| rule.attribute.clone()));
        let classify =
            |relevant: &RelevantAttributes| Arc::new(NodeShapes::new(self.inventory, relevant));
        let shapes = self.shapes.entry(relevant).or_insert_with_key(classify).clone();
        let results = shapes.shapes.iter().map(|_| OnceLock::new()).collect();
        Ok(Arc::new(Case { demand, shapes, results }))
    }

    pub fn outcome<'c>(
        &mut self,
        case: &'c Case,
        node: usize,
    ) -> &'c Result<Option<Outcome>, Fault> {
        let shape = case.shapes.of_node[node];
        let result = case.results[shape].get_or_init(|| {
            let first = case.shapes.shapes[shape].node;
            let offers = self.offers_on(first, &case.demand);
            let supply = case.supply_with(self.inventory, first, &offers);
            let outcome = outcome::of(&supply, self.catalog, &self.levels);
            let selects_any = offers.iter().flatten().flatten().any(Standing::is_selected);
            ShapeResult { outcome, offers: if selects_any { offers } else { Vec::new() } }
        });
        &result.outcome
    }

    pub fn offers_on(&mut self, node: usize, demand: &Demand) -> OfferTable {
        let devices = &self.inventory.nodes[node].devices;
        let mut offers_for = |alternative| -> Vec<_> {
            devices.iter().map(|&device| self.offers.offer(alternative, device)).collect()
        };
        (demand.requests.iter())
            .map(|request| request.alternatives.iter().map(&mut offers_for).collect())
            .collect()
    }
}
