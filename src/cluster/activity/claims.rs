//! A ResourceClaim of the cluster: its devices, its pods, and what it costs in quota.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::quotas::{Charges, charges};
use crate::cluster::amount::Amount;
use crate::cluster::capacity::Hold;
use crate::cluster::device::{Device, DeviceId};

#[derive(Debug, Deserialize)]
#[serde(from = "ClaimObject")]
pub struct LiveClaim {
    pub namespace: String,
    pub name: String,
    /// Empty until it is allocated.
    pub devices: Vec<AllocatedDevice>,
    /// The pod that it was made for, and those that it is reserved for.
    pub pods: Vec<String>,
    /// Whether it is deleted with its pod.
    pub is_from_template: bool,
    pub charges: Charges,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AllocatedDevice {
    #[serde(flatten)]
    pub id: DeviceId,
    #[serde(default)]
    admin_access: bool,
    #[serde(rename = "shareID")]
    share_id: Option<String>,
    #[serde(default)]
    consumed_capacity: BTreeMap<String, Amount>,
}

impl AllocatedDevice {
    pub fn hold_on(&self, device: &Device) -> Hold {
        let consumed = |(name, _): &(String, _)| self.consumed_capacity.get(name).copied();
        if self.admin_access {
            Hold::Nothing
        } else if device.shareable
            && (self.share_id.is_some() || !self.consumed_capacity.is_empty())
        {
            Hold::Part(device.capacity.iter().map(|it| consumed(it).unwrap_or_default()).collect())
        } else {
            Hold::Whole
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimObject {
    metadata: ClaimMetadata,
    spec: WithDevices,
    status: ClaimStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimMetadata {
    name: String,
    namespace: String,
    owner_references: Vec<Reference>,
}

/// An owner has a `kind`, and a consumer a `resource`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    kind: String,
    resource: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimStatus {
    allocation: WithDevices,
    reserved_for: Vec<Reference>,
}

/// A spec has `requests`, and an allocation `results`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WithDevices {
    devices: DeviceLists,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeviceLists {
    requests: Vec<DeviceRequest>,
    results: Vec<AllocatedDevice>,
}

/// In any API version, and also one of its alternatives.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeviceRequest {
    device_class_name: String,
    allocation_mode: String,
    count: usize,
    exactly: Option<Box<DeviceRequest>>,
    first_available: Vec<DeviceRequest>,
}

impl DeviceRequest {
    fn alternatives(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        let all = self.first_available.iter().chain(self.exactly.as_deref()).chain([self]);
        all.filter(|it| !it.device_class_name.is_empty()).map(|it| {
            (
                it.device_class_name.as_str(),
                (it.allocation_mode != "All").then_some(it.count.max(1)),
            )
        })
    }
}

impl From<ClaimObject> for LiveClaim {
    fn from(ClaimObject { metadata, spec, status }: ClaimObject) -> Self {
        let owner = metadata.owner_references.into_iter().find(|owner| owner.kind == "Pod");
        let is_from_template = owner.is_some();
        let consumers = status.reserved_for.into_iter().filter(|it| it.resource == "pods");
        let mut pods = Vec::from_iter(owner.into_iter().chain(consumers).map(|pod| pod.name));
        pods.dedup();
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            devices: status.allocation.devices.results,
            pods,
            is_from_template,
            charges: charges(spec.devices.requests.iter().map(DeviceRequest::alternatives)),
        }
    }
}
