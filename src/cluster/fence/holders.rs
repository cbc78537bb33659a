//! The pods that hold a device, and what a `NoExecute` taint would do to each.

use std::fmt;

use anyhow::Result;
use serde::Deserialize;

use super::effect::Effect;
use super::rule::Fence;
use crate::cluster::device::DeviceId;
use crate::cluster::live::Cluster;
use crate::cluster::objects::Metadata;
use crate::cluster::taint::{NO_EXECUTE, Taint, Toleration};
use crate::text::printable;

#[derive(Deserialize)]
struct Claim {
    metadata: Metadata,
    #[serde(default)]
    status: ClaimStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimStatus {
    allocation: Allocation,
    reserved_for: Vec<Consumer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Allocation {
    devices: AllocatedDevices,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AllocatedDevices {
    results: Vec<AllocatedDevice>,
}

#[derive(Deserialize)]
struct AllocatedDevice {
    #[serde(flatten)]
    id: DeviceId,
    /// Eviction goes by this copy of the request's tolerations, which 1.34 does not make.
    #[serde(default)]
    tolerations: Vec<Toleration>,
}

#[derive(Deserialize)]
struct Consumer {
    resource: String,
    name: String,
    uid: String,
}

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
}

/// Soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    EvictedAfter { seconds: u64 },
    Stays,
}

impl Fate {
    /// The seconds until the eviction, if there is one.
    pub fn delay(self) -> Option<u64> {
        match self {
            Self::EvictedAfter { seconds } => Some(seconds),
            Self::Stays => None,
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub namespace: String,
    pub name: String,
    uid: String,
    pub fate: Fate,
    is_pod: bool,
}

impl Holder {
    /// A pod counts as evicted once its deletion has begun, however long its containers take to stop.
    /// A consumer that is not a pod cannot be watched, and the rule's status has to tell.
    pub fn is_evicted(&self, cluster: &Cluster) -> Result<bool> {
        if !self.is_pod {
            return Ok(true);
        }
        let path = format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name);
        Ok(cluster.client.get(&path)?.is_none_or(|Pod { metadata }| {
            metadata.uid != self.uid || metadata.deletion_timestamp.is_some()
        }))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let group = if self.is_pod { "" } else { "the pods of " };
        write!(f, "{group}{}/{}", printable(&self.namespace), printable(&self.name))
    }
}

pub fn holders(cluster: &Cluster, fence: &Fence) -> Result<Vec<Holder>> {
    let Fence { device, taint, .. } = &fence.with_effect(Effect::NoExecute);
    let mut holders = Vec::new();
    for Claim { metadata, status } in cluster.list("resourceclaims")? {
        let held = status.allocation.devices.results.iter().filter(|result| result.id == *device);
        let Some(fate) = held.map(|result| fate(&result.tolerations, taint)).min() else {
            continue;
        };
        holders.extend(status.reserved_for.into_iter().map(|Consumer { resource, name, uid }| {
            let namespace = metadata.namespace.clone();
            Holder { namespace, name, uid, fate, is_pod: resource == "pods" }
        }));
    }
    holders.sort();
    holders.dedup_by(|later, sooner| later.uid == sooner.uid);
    Ok(holders)
}

/// The eviction controller ignores a toleration that does not spell out `NoExecute`.
fn fate(tolerations: &[Toleration], taint: &Taint) -> Fate {
    let delays: Option<Vec<i64>> = tolerations
        .iter()
        .filter(|toleration| toleration.effect == NO_EXECUTE && toleration.tolerates(taint))
        .map(|toleration| toleration.toleration_seconds)
        .collect();
    delays.map_or(Fate::Stays, |delays| {
        let shortest = delays.into_iter().min().unwrap_or(0);
        Fate::EvictedAfter { seconds: shortest.try_into().unwrap_or(0) }
    })
}
