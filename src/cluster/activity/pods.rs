//! A pod of the cluster: whose it is, where it runs, and what it takes there.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::workloads::LiveWorkload;
use crate::cluster::amount::Amount;
use crate::dra::ClaimReference;
use crate::model::Data;

/// Only this much is kept of each, since a large cluster has 150,000.
#[derive(Debug, Deserialize)]
#[serde(from = "Value")]
pub struct LivePod {
    pub namespace: String,
    pub name: String,
    /// The kind and name of its controller.
    pub owner: Option<(String, String)>,
    /// `None` while it waits, and once it has finished.
    pub node: Option<String>,
    pub is_terminating: bool,
    /// The templates and claims that it names.
    pub claims: Vec<String>,
    pub requests: Vec<(String, Amount)>,
    /// Without a controller, it is applied like a workload.
    pub bare: Option<Box<LiveWorkload>>,
}

impl From<Value> for LivePod {
    fn from(pod: Value) -> Self {
        let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
        let owners = metadata["ownerReferences"].items();
        let owner = owners.iter().find(|owner| owner["controller"] == true).or(owners.first());
        let named = spec["resourceClaims"].items().iter().filter_map(|entry| {
            ClaimReference::KEYS.iter().find_map(|(key, _)| entry[key].as_str())
        });
        let is_finished = ["Succeeded", "Failed"].contains(&pod["status"]["phase"].text());
        let bare = || Box::new(LiveWorkload { kind: "Pod", is_finished, ..LiveWorkload::of(&pod) });
        Self {
            namespace: pod.namespace().unwrap_or("default").to_owned(),
            name: pod.name().to_owned(),
            owner: owner.map(|owner| (owner["kind"].text().into(), owner["name"].text().into())),
            node: spec["nodeName"].as_str().filter(|_| !is_finished).map(str::to_owned),
            is_terminating: !metadata["deletionTimestamp"].is_null(),
            claims: named.map(str::to_owned).collect(),
            requests: requests(spec),
            bare: owner.is_none().then(bare),
        }
    }
}

/// The most that runs at once. The API server has filled in a request for each limit.
fn requests(spec: &Value) -> Vec<(String, Amount)> {
    let (mut running, mut peak) = (BTreeMap::<_, Amount>::new(), BTreeMap::<_, Amount>::new());
    for list in ["initContainers", "containers"] {
        for container in spec[list].items() {
            for (name, amount) in container["resources"]["requests"].entries() {
                let earlier = running.entry(name).or_default();
                let total = *earlier + Amount::of(amount).unwrap_or_default();
                if list == "containers" || container["restartPolicy"] == "Always" {
                    *earlier = total;
                }
                let most = peak.entry(name).or_default();
                *most = total.max(*most);
            }
        }
    }
    let of_pod = spec["resources"]["requests"].entries();
    peak.extend(of_pod.filter_map(|(name, amount)| Some((name, Amount::of(amount)?))));
    peak.into_iter().map(|(name, amount)| (name.clone(), amount)).collect()
}
