//! What runs on a cluster: claims, pods, quotas, and the workloads as they were last applied.

mod claims;
mod pods;
mod quotas;
mod workloads;

use std::collections::HashSet;

use anyhow::Result;
pub use claims::LiveClaim;
pub use pods::LivePod;
pub use quotas::{Charges, Quota, charges};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use workloads::{BUILT_IN, BuiltIn, FieldManager, LiveLimit, LiveWorkload};

use super::client::Client;
use super::objects::decode;
use crate::dra::GROUP;
use crate::model::Data;

const WITHOUT_CLAIMS: &str = "devices in use count as free";
const WITHOUT_PODS: &str = "CPU and memory in use count as free, and pods are known only by name";
const WITHOUT_QUOTAS: &str = "only the repository's quotas count";
const WITHOUT_WORKLOADS: &str = "limits that an apply would leave in place are not found";

#[derive(Debug, Default)]
pub struct Activity {
    pub claims: Vec<LiveClaim>,
    pub pods: Vec<LivePod>,
    pub quotas: Vec<Quota>,
    pub workloads: Vec<LiveWorkload>,
    /// What could not be read, and what follows from that.
    pub gaps: Vec<String>,
}

/// One object of a saved list.
pub enum ActivityObject {
    Claim(LiveClaim),
    Pod(LivePod),
    Quota(Quota),
    Workload(LiveWorkload),
}

impl ActivityObject {
    /// `None` for an object of any other kind.
    pub fn read(value: Value) -> Option<serde_json::Result<Self>> {
        Some(match (value.group(), value["kind"].text()) {
            (GROUP, "ResourceClaim") => decode(value).map(Self::Claim),
            ("", "Pod") => Ok(Self::Pod(value.into())),
            ("", "ResourceQuota") => decode(value).map(Self::Quota),
            (group, kind) => {
                let kind = BUILT_IN.iter().find(|it| it.kind == kind && it.group == group)?;
                Ok(Self::Workload(LiveWorkload { kind: kind.kind, ..LiveWorkload::of(&value) }))
            }
        })
    }
}

impl Activity {
    /// A saved list does not tell "there are none" from "they were not saved".
    pub fn saved(objects: Vec<ActivityObject>) -> Self {
        let mut all = Self::default();
        for object in objects {
            match object {
                ActivityObject::Claim(claim) => all.claims.push(claim),
                ActivityObject::Pod(pod) => all.pods.push(pod),
                ActivityObject::Quota(quota) => all.quotas.push(quota),
                ActivityObject::Workload(workload) => all.workloads.push(workload),
            }
        }
        // Two saved lists may have been joined.
        let mut seen = HashSet::new();
        all.claims
            .retain(|claim| seen.insert(("claim", claim.namespace.clone(), claim.name.clone())));
        all.pods.retain(|pod| seen.insert(("pod", pod.namespace.clone(), pod.name.clone())));
        let parts = [
            (all.claims.is_empty(), "resourceclaims", WITHOUT_CLAIMS),
            (all.pods.is_empty(), "pods", WITHOUT_PODS),
            (all.quotas.is_empty(), "resourcequotas", WITHOUT_QUOTAS),
            (all.workloads.is_empty(), "workloads", WITHOUT_WORKLOADS),
        ];
        let missing = parts.into_iter().filter(|(is_missing, ..)| *is_missing);
        all.gaps =
            missing.map(|(_, what, loss)| format!("the list has no {what}, so {loss}")).collect();
        all
    }

    /// Of the workloads, only these kinds are read. What cannot be read becomes a gap.
    pub fn live(client: &Client, claim_version: &str, kinds: &[&BuiltIn]) -> Self {
        let mut reader = Reader { client, gaps: Vec::new() };
        let claims = reader.list(&format!("/apis/{claim_version}/resourceclaims"), WITHOUT_CLAIMS);
        let pods = reader.list("/api/v1/pods", WITHOUT_PODS);
        let quotas = reader.list("/api/v1/resourcequotas", WITHOUT_QUOTAS);
        let of_kind = |kind: &&BuiltIn| {
            // The items of a list do not say their kind.
            let (listed, kind) = (reader.list(&kind.path(), WITHOUT_WORKLOADS), kind.kind);
            listed.into_iter().map(move |workload| LiveWorkload { kind, ..workload })
        };
        let workloads = kinds.iter().flat_map(of_kind).collect();
        Self { claims, pods, quotas, workloads, gaps: reader.gaps }
    }
}

struct Reader<'c> {
    client: &'c Client,
    gaps: Vec<String>,
}

impl Reader<'_> {
    fn list<T: DeserializeOwned>(&mut self, path: &str, loss: &str) -> Vec<T> {
        let listed: Result<_> = self.client.list(path);
        listed.unwrap_or_else(|error| {
            self.gaps.push(format!("{error}, so {loss} ({})", error.root_cause()));
            Vec::new()
        })
    }
}
