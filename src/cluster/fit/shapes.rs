//! Groups the nodes whose devices a demand cannot tell apart, so that each group is judged once.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::cluster::device::Device;
use crate::cluster::inventory::{Inventory, Node};

/// What a demand can see of a device, beyond its driver, attribute names, capacity and taints.
#[derive(Clone, Default, Hash, PartialEq, Eq)]
pub struct RelevantAttributes {
    /// Attributes whose values a selector reads.
    pub selected: BTreeSet<String>,
    /// Attributes under a constraint, of which only equality within a node matters.
    pub constrained: BTreeSet<String>,
}

pub struct NodeShape {
    /// The first node of this shape.
    pub node: usize,
    /// One for each of its devices. Devices with equal signatures are interchangeable.
    pub signatures: Vec<u64>,
}

pub struct NodeShapes {
    pub shapes: Vec<NodeShape>,
    /// For each node, an index into `shapes`.
    pub of_node: Vec<usize>,
}

impl NodeShapes {
    pub fn new(inventory: &Inventory, relevant: &RelevantAttributes) -> Self {
        let mut shapes = Vec::new();
        let mut known = HashMap::new();
        let mut classify = |(index, node)| {
            *known.entry(signatures(inventory, node, relevant)).or_insert_with_key(|signatures| {
                shapes.push(NodeShape { node: index, signatures: Vec::clone(signatures) });
                shapes.len() - 1
            })
        };
        let of_node = inventory.nodes.iter().enumerate().map(&mut classify).collect();
        Self { shapes, of_node }
    }
}

fn signatures(inventory: &Inventory, node: &Node, relevant: &RelevantAttributes) -> Vec<u64> {
    let devices: Vec<_> = inventory.devices_of(node).collect();
    devices.iter().map(|device| signature(device, &devices, relevant)).collect()
}

fn signature(device: &Device, neighbours: &[&Device], relevant: &RelevantAttributes) -> u64 {
    let Device { id, pool_state, attributes, capacity, draws, taints, shareable, .. } = device;
    let mut hasher = DefaultHasher::new();
    (&id.driver, pool_state, capacity, draws, taints, shareable).hash(&mut hasher);
    device.has_compatibility_groups.hash(&mut hasher);
    // Names and identifiers differ from node to node, so a group is named by its first member's index.
    neighbours.iter().position(|other| other.shares_pool_with(device)).hash(&mut hasher);
    for (name, value) in attributes {
        (name, std::mem::discriminant(value)).hash(&mut hasher);
        if relevant.selected.contains(name) {
            value.hash(&mut hasher);
        } else if relevant.constrained.contains(name) {
            let first =
                neighbours.iter().position(|other| other.attributes.get(name) == Some(value));
            first.hash(&mut hasher);
        }
    }
    hasher.finish()
}
