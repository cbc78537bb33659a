//! The published devices, by name, node and UUID.

use std::collections::HashMap;

use anyhow::Result;
use http::StatusCode;
use serde::de::IgnoredAny;

use super::record::{Hardware, bare};
use super::rule::Fence;
use crate::cluster::client::unless;
use crate::cluster::device::{Device, DeviceId, PoolState};
use crate::cluster::inventory::Inventory;
use crate::cluster::live::Cluster;
use crate::cluster::objects::Objects;
use crate::dra::is_subdomain;

pub struct Fleet<'a> {
    pub(super) inventory: Inventory,
    /// `None` for a saved list.
    pub(super) cluster: Option<&'a Cluster>,
    /// Under the names of both the node and the pool.
    by_node: HashMap<String, Vec<usize>>,
    /// Under a device's own UUID and its parent's.
    by_uuid: HashMap<String, Vec<usize>>,
}

/// What has become of the card that a rule was written for.
pub enum Whereabouts<'a> {
    /// It has the name that the rule selects, or nothing says otherwise.
    InPlace,
    /// It is now published as these devices.
    Moved(Vec<&'a Device>),
    /// Another card has its name, and it is published nowhere.
    Replaced,
    /// Nothing has its name, and it is published nowhere.
    Absent,
    /// Something else has its name, but that does not prove that it is gone.
    Unclear(&'static str),
}

impl<'a> Fleet<'a> {
    /// Reads only the ResourceSlices, so each taint is a driver's own.
    pub fn live(cluster: &'a Cluster) -> Result<Self> {
        let objects = Objects { slices: cluster.list("resourceslices")?, ..Objects::default() };
        let inventory = Inventory::new(objects, cluster.api.clone());
        Ok(Self { cluster: Some(cluster), ..Self::of(inventory) })
    }

    pub fn of(inventory: Inventory) -> Self {
        let mut by_node = HashMap::<_, Vec<_>>::new();
        let mut by_uuid = HashMap::<_, Vec<_>>::new();
        for (index, device) in inventory.devices.iter().enumerate() {
            let node = device.node.iter().filter(|node| **node != device.id.pool);
            for name in node.chain([&device.id.pool]) {
                by_node.entry(name.clone()).or_default().push(index);
            }
            for uuid in Hardware::of(device).uuids() {
                by_uuid.entry(uuid).or_default().push(index);
            }
        }
        Self { inventory, cluster: None, by_node, by_uuid }
    }

    pub(super) fn on_node(&self, name: &str) -> Vec<&Device> {
        self.devices(self.by_node.get(name))
    }

    /// A GPU that is split by MIG gives all of its parts.
    pub(super) fn with_uuid(&self, uuid: &str) -> Vec<&Device> {
        self.devices(self.by_uuid.get(&bare(uuid)))
    }

    pub(super) fn device(&self, id: &DeviceId) -> Option<&Device> {
        self.on_node(&id.pool).into_iter().find(|device| device.id == *id)
    }

    /// For a device that is not published: a node's name replaced by that of its siblings' pool.
    pub(super) fn in_pool_of_node(&self, named: &DeviceId) -> DeviceId {
        let on_node = self.on_node(&named.pool);
        let sibling = on_node.iter().find(|other| other.id.driver == named.driver);
        let pool = sibling.map_or(&named.pool, |sibling| &sibling.id.pool).clone();
        DeviceId { pool, ..named.clone() }
    }

    /// Also true of a node that has lost all of its devices, if RBAC lets us see it.
    pub(super) fn has_node(&self, name: &str) -> Result<bool> {
        if self.by_node.contains_key(name) {
            return Ok(true);
        }
        let Some(cluster) = self.cluster.filter(|_| is_subdomain(name)) else {
            return Ok(self.inventory.nodes.iter().any(|node| node.name == name));
        };
        let node = cluster.client.get::<IgnoredAny>(&format!("/api/v1/nodes/{name}"));
        Ok(unless(StatusCode::FORBIDDEN, node)?.flatten().is_some())
    }

    pub(super) fn whereabouts(&self, fence: &Fence) -> Whereabouts<'_> {
        let (fenced, namesake) = (&fence.record.hardware, self.device(&fence.device));
        if namesake.is_some_and(|device| !Hardware::of(device).differs_from(fenced)) {
            return Whereabouts::InPlace;
        }
        let under = |uuid: Option<&str>| {
            let mut devices = uuid.map(|uuid| self.with_uuid(uuid)).unwrap_or_default();
            devices.retain(|device| device.id.driver == fence.device.driver);
            Some(devices).filter(|devices| !devices.is_empty())
        };
        match (under(fenced.uuid.as_deref()).or_else(|| under(fenced.card())), namesake) {
            (Some(found), _) if found.iter().all(|device| device.shares_pool_with(found[0])) => {
                Whereabouts::Moved(found)
            }
            (Some(_), _) => Whereabouts::Unclear("several pools publish the card's UUID"),
            (None, None) => Whereabouts::Absent,
            (None, Some(device)) if device.pool_state != PoolState::Complete => {
                Whereabouts::Unclear("the card is not in its pool, which is not fully published")
            }
            // The first release did not record the parent, and MIG makes up new UUIDs on one card.
            (None, Some(_)) if fenced.card().is_some_and(|uuid| uuid.starts_with("MIG-")) => {
                Whereabouts::Unclear("the MIG device has been made anew, maybe on the same card")
            }
            (None, Some(_)) => Whereabouts::Replaced,
        }
    }

    fn devices(&self, indices: Option<&Vec<usize>>) -> Vec<&Device> {
        indices.into_iter().flatten().map(|&index| &self.inventory.devices[index]).collect()
    }
}
