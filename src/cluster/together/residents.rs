//! The pods and claims that are on the cluster already, and which workload each belongs to.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::occupancy::NodeLoad;
use super::workload::{OwnPods, PlannedWorkload};
use crate::cluster::activity::{Activity, BUILT_IN, LiveClaim, LivePod};
use crate::cluster::capacity::Hold;
use crate::cluster::inventory::Inventory;

/// A longer name is cut before a pod's random suffix is added.
const MAX_NAME_PREFIX: usize = 57;
const RANDOM_SUFFIX: usize = 5;

pub struct Residents<'a> {
    /// Sorted by name.
    pub(super) pods: Vec<ResidentPod<'a>>,
    pub(super) claims: Vec<ResidentClaim<'a>>,
    /// By namespace, and then by name.
    pub(super) claims_in: HashMap<&'a str, BTreeMap<&'a str, usize>>,
    /// For each node.
    pub(super) loads: Vec<Rc<NodeLoad>>,
    by_owner: HashMap<(&'a str, &'a str), Vec<usize>>,
    /// The pods that have claims.
    claimants: Vec<usize>,
    devices: usize,
}

pub(super) struct ResidentPod<'a> {
    name: &'a str,
    namespace: &'a str,
    /// `None` for one that only a claim tells of.
    pub object: Option<&'a LivePod>,
    pub node: Option<usize>,
    pub claims: Vec<usize>,
}

pub(super) struct ResidentClaim<'a> {
    pub object: &'a LiveClaim,
    /// By the index of the device.
    pub holds: Vec<(usize, Hold)>,
    pub pods: Vec<usize>,
}

impl<'a> Residents<'a> {
    pub fn new(inventory: &Inventory, activity: &'a Activity) -> Self {
        let mut pods = all_pods(inventory, activity);
        let mut loads = vec![NodeLoad::default(); inventory.nodes.len()];
        let mut by_owner = HashMap::<_, Vec<_>>::new();
        for (index, pod) in pods.iter().enumerate() {
            if let Some((node, object)) = pod.node.zip(pod.object) {
                loads[node].add(object.requests.iter().map(|(name, amount)| (name, amount)));
            }
            pod.owners()
                .into_iter()
                .for_each(|owner| by_owner.entry(owner).or_default().push(index));
        }
        let devices: HashMap<_, _> =
            inventory.devices.iter().map(|device| &device.id).zip(0..).collect();
        let (mut claims, mut claims_in) = (Vec::new(), HashMap::<_, BTreeMap<_, _>>::new());
        for (index, object) in activity.claims.iter().enumerate() {
            let holds = object.devices.iter().filter_map(|allocated| {
                let device = *devices.get(&allocated.id)?;
                Some((device, allocated.hold_on(&inventory.devices[device])))
            });
            let find = |name: &String| {
                let key = (name.as_str(), object.namespace.as_str());
                pods.binary_search_by_key(&key, |pod| (pod.name, pod.namespace)).ok()
            };
            let users = Vec::from_iter(object.pods.iter().filter_map(find));
            users.iter().for_each(|user| pods[*user].claims.push(index));
            claims_in.entry(&*object.namespace).or_default().insert(&*object.name, index);
            claims.push(ResidentClaim { object, holds: holds.collect(), pods: users });
        }
        Self {
            claimants: (0..pods.len()).filter(|pod| !pods[*pod].claims.is_empty()).collect(),
            loads: loads.into_iter().map(Rc::new).collect(),
            devices: inventory.devices.len(),
            pods,
            claims,
            claims_in,
            by_owner,
        }
    }

    /// What all claims hold of each device.
    pub fn holds(&self) -> Vec<Hold> {
        self.holds_of(0..self.claims.len())
    }

    pub(super) fn holds_of(&self, claims: impl Iterator<Item = usize>) -> Vec<Hold> {
        let mut holds = vec![Hold::Nothing; self.devices];
        for (device, hold) in claims.flat_map(|claim| &self.claims[claim].holds) {
            holds[*device].add(hold);
        }
        holds
    }

    /// Finds its running pods, and with them its namespace if it names none.
    pub fn recognize(&self, workload: &mut PlannedWorkload) {
        let owned = self.by_owner.get(&(&*workload.kind, &*workload.name));
        let (mut sure, mut perhaps) = (owned.cloned().unwrap_or_default(), Vec::new());
        // An operator may put objects of its own between the workload and its pods.
        let is_custom =
            workload.kind != "Pod" && !BUILT_IN.iter().any(|it| it.kind == workload.kind);
        let has_claims =
            |pod: &LivePod| workload.groups.iter().any(|it| it.has_claims(&pod.claims));
        for (index, pod) in self.claimants_named_after(&workload.name) {
            match pod.object {
                Some(object) if is_custom && has_claims(object) => sure.push(index),
                Some(_) if !is_custom => {}
                _ => perhaps.push(index),
            }
        }
        if let Some(parts) = workload.name_parts.as_ref().filter(|_| sure.is_empty()) {
            perhaps.extend(
                self.claimants.iter().filter(|pod| has_parts(self.pods[**pod].name, parts)),
            );
        }
        let namespace_of = |pod: &usize| self.pods[*pod].namespace;
        match workload.namespace_among(sure.iter().map(namespace_of)) {
            Some(found) => workload.namespace = Some(found.to_owned()),
            None => perhaps.append(&mut sure),
        }
        let is_near =
            |pod: &usize| workload.namespace.as_ref().is_none_or(|own| own == namespace_of(pod));
        sure.retain(is_near);
        sure.sort_unstable();
        sure.dedup();
        perhaps.retain(is_near);
        workload.own_pods = OwnPods { sure, perhaps };
    }

    fn claimants_named_after(&self, name: &str) -> impl Iterator<Item = (usize, &ResidentPod<'a>)> {
        let mut prefix = format!("{name}-");
        prefix.truncate(prefix.floor_char_boundary(MAX_NAME_PREFIX));
        let first = self.claimants.partition_point(|pod| self.pods[*pod].name < prefix.as_str());
        let following = self.claimants[first..].iter().map(|&pod| (pod, &self.pods[pod]));
        following.take_while(move |(_, pod)| pod.name.starts_with(&prefix))
    }
}

fn all_pods<'a>(inventory: &Inventory, activity: &'a Activity) -> Vec<ResidentPod<'a>> {
    let mut all = BTreeMap::new();
    for claim in &activity.claims {
        all.extend(claim.pods.iter().map(|pod| ((&**pod, &*claim.namespace), None)));
    }
    all.extend(activity.pods.iter().map(|pod| ((&*pod.name, &*pod.namespace), Some(pod))));
    let resident = |((name, namespace), object): (_, Option<&'a LivePod>)| {
        let node = object.and_then(|pod| inventory.node_named(pod.node.as_ref()?));
        ResidentPod { name, namespace, object, node, claims: Vec::new() }
    };
    all.into_iter().map(resident).collect()
}

impl<'a> ResidentPod<'a> {
    /// The kind and name of each workload that it can belong to. Controllers name what they make
    /// after themselves, with one more part.
    fn owners(&self) -> Vec<(&'a str, &'a str)> {
        let stem = |name: &'a str| name.rsplit_once('-').map_or("", |(stem, _)| stem);
        let direct = match self.object {
            Some(pod) => Vec::from_iter(pod.owner.iter().map(|(kind, name)| (&**kind, &**name))),
            None => {
                let (name, suffix) = self.name.rsplit_once('-').unwrap_or_default();
                let kinds: &[&str] = match suffix.len() {
                    RANDOM_SUFFIX => &["ReplicaSet", "DaemonSet", "Job", "ReplicationController"],
                    _ if suffix.parse::<usize>().is_ok() => &["StatefulSet"],
                    _ => &[],
                };
                kinds.iter().map(|kind| (*kind, name)).collect()
            }
        };
        let indirect = direct.iter().filter_map(|&(kind, name)| match kind {
            "ReplicaSet" => Some(("Deployment", stem(name))),
            "Job" => Some(("CronJob", stem(name))),
            _ => None,
        });
        direct.iter().copied().chain(indirect).chain([("Pod", self.name)]).collect()
    }
}

fn has_parts(name: &str, parts: &[String]) -> bool {
    parts.iter().try_fold(name, |rest, part| Some(rest.split_once(part.as_str())?.1)).is_some()
}
