//! Finds the device that a person means.

use anyhow::{Result, bail};

use super::fleet::{Fleet, Whereabouts};
use super::record::bare;
use super::remarks::Remarks;
use super::rule::{Fence, Suspect};
use super::store;
use crate::cluster::device::{Device, DeviceId};

/// How a person names a device.
pub enum Naming {
    /// Its `pool` may hold a node's name, which most drivers also give to the node's pool.
    Name(DeviceId),
    Uuid(String),
}

impl Naming {
    pub(super) fn published<'f>(&self, fleet: &'f Fleet) -> Result<&'f Device> {
        match self {
            Self::Name(named) => by_name(fleet, named),
            Self::Uuid(uuid) => by_uuid(fleet, uuid),
        }
    }

    /// Without a fleet, a name is taken on trust.
    pub(super) fn find(&self, fleet: Option<&Fleet>, remarks: &mut Remarks) -> Result<Suspect> {
        let Some(fleet) = fleet else {
            let Self::Name(named) = self else { bail!("a UUID needs a cluster or --devices") };
            remarks.warnings.push(format!(
                "{named} was not looked up, and a rule with a wrong name fences nothing; check it \
                 with --apply or --devices"
            ));
            return Suspect::unpublished(named.clone(), None);
        };
        let error = match self.published(fleet) {
            Ok(device) => return Ok(Suspect::published(device)),
            Err(error) => error,
        };
        let Some(suspect) = self.departed(fleet)? else { return Err(error) };
        remarks.warnings.push(format!(
            "{} is in no ResourceSlice ({error}). The rule holds for a device that has left its \
             slice; if the name is wrong, lift it",
            suspect.device
        ));
        Ok(suspect)
    }

    /// The device, if it may have left its slice, as one does that falls off the bus.
    fn departed(&self, fleet: &Fleet) -> Result<Option<Suspect>> {
        let Some(cluster) = fleet.cluster.filter(|live| live.rule_version().is_ok()) else {
            return Ok(None);
        };
        match self {
            Self::Name(named) => {
                let on_node = fleet.on_node(&named.pool);
                // It is of another driver, or in several pools, or split into `gpu-0-mig-…`.
                let is_namesake = |other: &&Device| {
                    let rest = other.id.device.strip_prefix(&named.device);
                    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("-mig-"))
                };
                let has_namesake = on_node.iter().any(is_namesake);
                if has_namesake || !fleet.has_node(&named.pool)? {
                    return Ok(None);
                }
                Suspect::unpublished(fleet.in_pool_of_node(named), None).map(Some)
            }
            Self::Uuid(uuid) => {
                let is_meant = |fence: &Fence| {
                    fence.record.hardware.uuid.as_deref().map(bare) == Some(bare(uuid))
                        && matches!(fleet.whereabouts(fence), Whereabouts::Absent)
                };
                let rules = store::all_rules(cluster)?;
                let fence = rules.iter().filter_map(Fence::read_ours).find(is_meant);
                Ok(fence.as_ref().map(Fence::suspect))
            }
        }
    }
}

fn by_uuid<'f>(fleet: &'f Fleet, uuid: &str) -> Result<&'f Device> {
    match fleet.with_uuid(uuid)[..] {
        [device] => Ok(device),
        [] => bail!("no published device has the UUID {uuid:?}; name it with --node and --device"),
        ref found => {
            let flags = found.iter().map(|Device { id, .. }| {
                format!("\n  --vendor {} --node {} --device {}", id.driver, id.pool, id.device)
            });
            let (count, flags) = (found.len(), flags.collect::<String>());
            bail!("{count} devices have the UUID {uuid:?}; fence each of them with{flags}")
        }
    }
}

fn by_name<'f>(fleet: &'f Fleet, named: &DeviceId) -> Result<&'f Device> {
    let DeviceId { driver, pool: node, device: name } = named;
    let on_node = fleet.on_node(node);
    let of_driver = || on_node.iter().copied().filter(|device| device.id.driver == *driver);
    let found: Vec<_> = of_driver().filter(|device| device.id.device == *name).collect();
    let names: Vec<_> = of_driver().map(|device| &*device.id.device).collect();
    match (&found[..], on_node.first()) {
        ([device], _) => Ok(device),
        ([first, ..], _) => bail!(
            "several pools of {node} have a device {name}; give the pool as the node, such as \
             --node {}",
            first.id.pool
        ),
        ([], None) => bail!("no ResourceSlice has devices of a node {node:?}; check --node"),
        ([], Some(other)) if names.is_empty() => {
            bail!("{node} has no devices of {driver}; try --vendor {}", other.id.driver)
        }
        ([], Some(_)) => bail!("{node} has no device {name:?}; it has {}", names.join(", ")),
    }
}
