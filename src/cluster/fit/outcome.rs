//! The tier of the devices that a pod would get on one node, and whether the driver accepts them.

use super::allocator::{NodeSupply, Pick, TRIES_SETS_ONCE, allocate};
use super::demand::not_modelled;
use crate::catalog::{Catalog, products};
use crate::cluster::selector::Fault;
use crate::cluster::topology::{Levels, Tier};
use crate::dra::KubeVersion;

/// Its scheduler checks the capacity of the wrong device once a claim or a node has several.
pub const MISCOUNTS_SHARES: KubeVersion = KubeVersion(34);

#[derive(Clone)]
pub struct Outcome {
    pub tier: Option<Tier>,
    /// Why the driver would not prepare these devices, which the scheduler does not know.
    pub refusal: Option<&'static str>,
}

/// `None` if the node does not have the devices.
pub(super) fn of(
    supply: &NodeSupply,
    catalog: &Catalog,
    levels: &Levels,
) -> Result<Option<Outcome>, Fault> {
    let Some(allocation) = allocate(supply)? else { return Ok(None) };
    if allocation.behind_slow_dead_end && supply.version < TRIES_SETS_ONCE {
        let doubt = "the scheduler may time out before it has ruled out the devices that do not do";
        return Err(Fault::Unknown(doubt.into()));
    }
    let picks = &allocation.picks;
    if picks.iter().filter(|pick| pick.device.has_compatibility_groups).count() > 1 {
        return Err(not_modelled("which partitions of a device are compatible"));
    }
    let repeats_a_share =
        |pair: &[Pick]| pair[0].request == pair[1].request && pair[0].device.shareable;
    if supply.version == MISCOUNTS_SHARES && picks.windows(2).any(repeats_a_share) {
        let doubt = "a request for several shareable devices can crash the scheduler of 1.34";
        return Err(Fault::Unknown(doubt.into()));
    }
    let requests = &supply.demand.requests;
    let refusal = picks
        .chunk_by(|a, b| requests[a.request].claim == requests[b.request].claim)
        .find_map(|claim| refusal(claim, supply, catalog, levels));
    Ok(Some(Outcome { tier: tier(picks, supply, levels), refusal }))
}

/// The worst tier among the requests. A request for one device with no constraint has no tier of
/// its own, and gives `any` only if no other request has one.
fn tier(picks: &[Pick], supply: &NodeSupply, levels: &Levels) -> Option<Tier> {
    let tiers = picks.chunk_by(|a, b| a.request == b.request).filter_map(|request| {
        guarantee(&request[0], supply, levels).or((request.len() > 1).then_some(Tier::Any))
    });
    tiers.max().or(picks.first().map(|_| Tier::Any))
}

/// The closest kind of group that constraints hold a pick to.
fn guarantee(pick: &Pick, supply: &NodeSupply, levels: &Levels) -> Option<Tier> {
    let attributes = supply.demand.matched_attributes(pick.alternative);
    attributes.filter_map(|attribute| Some(levels.named(attribute)?.tier)).min()
}

fn refusal(
    claim: &[Pick],
    supply: &NodeSupply,
    catalog: &Catalog,
    levels: &Levels,
) -> Option<&'static str> {
    let first = claim.first().filter(|pick| !pick.alternative.admin_access)?;
    let driver = &first.device.id.driver;
    let taken = claim.iter().filter(|pick| pick.device.id.driver == *driver).count();
    let on_node = supply.devices.iter().filter(|device| device.id.driver == *driver).count();
    let links = catalog.accelerators().filter_map(|row| row.link.as_ref());
    let mut marks = links.filter_map(|link| link.only_whole.as_ref());
    if taken == on_node {
        None
    } else if products::line(driver).is_some_and(|line| line.whole_node) {
        Some("the driver prepares only claims for all the devices of a node")
    } else {
        let is_loose = taken > 1 && guarantee(first, supply, levels) != Some(Tier::Nvlink);
        (is_loose && marks.any(|mark| first.device.attributes.contains_key(mark)))
            .then_some("the driver refuses GPUs that are not exactly one NVLink partition")
    }
}
