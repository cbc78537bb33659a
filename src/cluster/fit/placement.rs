//! What a pod asks of a node, apart from devices.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::amount::Amount;
use crate::cluster::inventory::{CORDONED, Inventory, Node};
use crate::cluster::node_selector::NodeSelector;
use crate::cluster::objects::decode;
use crate::cluster::taint::{NO_SCHEDULE, Taint, Toleration};
use crate::dra::{MAX_DEVICES, Role};
use crate::migrate::Site;
use crate::model::{Data, DataPath, UNKNOWN};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// The taints that the DaemonSet controller makes its pods tolerate.
const OF_DAEMONS: [&str; 4] = [
    CORDONED,
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
];

/// What cannot be read is left out, so a node that it excludes is excluded for sure.
#[derive(Default, Hash, PartialEq, Eq)]
pub struct Placement {
    node_name: String,
    labels: BTreeMap<String, String>,
    affinity: Option<NodeSelector>,
    /// The labels that it must be spread over.
    spread: Vec<String>,
    tolerations: Vec<Toleration>,
    requests: BTreeMap<String, Amount>,
    /// Something else that can keep the pod from a node.
    pub not_modelled: Option<String>,
}

/// Why a pod cannot go to a node.
#[derive(PartialEq)]
pub enum Exclusion<'a> {
    Name(&'a str),
    Label(&'a str, &'a str),
    Affinity(&'a NodeSelector),
    Spread(&'a str),
    Taint(&'a Taint),
    TooSmall(&'a str, Amount),
}

impl fmt::Display for Exclusion<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "its nodeName {name}"),
            Self::Label(key, value) => write!(f, "its node selector {key}={value}"),
            Self::Affinity(terms) => write!(f, "its node affinity {terms}"),
            Self::Spread(key) => write!(f, "its spread over the missing label {key}"),
            Self::Taint(taint) if taint.key == CORDONED => f.write_str("a cordon"),
            Self::Taint(taint) => write!(f, "the untolerated node taint {taint}"),
            Self::TooSmall(resource, amount) => write!(f, "its request for {resource}: {amount}"),
        }
    }
}

impl Placement {
    pub fn of(object: &Value, site: &Site, inventory: &Inventory) -> Self {
        let (spec, mut pod) = (site.spec.get(object), Self::default());
        let affinity = &spec["affinity"];
        pod.node_name = pod.read("nodeName", &spec["nodeName"]).unwrap_or_default();
        for (key, value) in spec["nodeSelector"].entries() {
            let label =
                pod.read::<(String, String)>("nodeSelector", &serde_json::json!([key, value]));
            pod.labels.extend(label);
        }
        pod.affinity = pod.read("affinity", &affinity["nodeAffinity"][REQUIRED]);
        for rule in spec["topologySpreadConstraints"].items() {
            if rule["whenUnsatisfiable"] == "DoNotSchedule" {
                let key = pod.read::<String>("topologyKey", &rule["topologyKey"]);
                pod.spread.extend(key);
            }
        }
        // A template can put a string where a mapping belongs.
        for field in ["nodeSelector", "affinity"].into_iter().filter(|key| spec[key].is_string()) {
            pod.cannot_read(field);
        }
        if !affinity["podAffinity"][REQUIRED].items().is_empty() {
            pod.not_modelled = Some("its affinity to other pods is not modelled".into());
        }
        let scheduler = spec["schedulerName"].as_str().or(site.kind.scheduler.as_deref());
        if let Some(name) = scheduler.filter(|name| !["", "default-scheduler"].contains(name)) {
            pod.not_modelled = Some(format!("the scheduler {name} is not modelled"));
        }
        pod.add_requests(object, site);
        pod.add_tolerations(&spec["tolerations"], site.holder.get(object)["kind"] == "DaemonSet");
        pod.leave_out_requests_served_by_classes(inventory);
        pod
    }

    pub fn skips_scheduler(&self) -> bool {
        !self.node_name.is_empty()
    }

    pub fn excludes<'a>(&'a self, node: &'a Node) -> Option<Exclusion<'a>> {
        if self.skips_scheduler() && self.node_name != node.name {
            return Some(Exclusion::Name(&self.node_name));
        }
        let label = self.labels.iter().find(|&(key, value)| node.labels.get(key) != Some(value));
        let affinity = || self.affinity.as_ref().filter(|terms| !terms.matches(node));
        let spread = || self.spread.iter().find(|key| !node.labels.contains_key(*key));
        let repels = |taint: &&Taint| {
            taint.repels(&self.tolerations)
                && !(self.skips_scheduler() && taint.effect == NO_SCHEDULE)
        };
        (label.map(|(key, value)| Exclusion::Label(key, value)))
            .or_else(|| affinity().map(Exclusion::Affinity))
            .or_else(|| spread().map(|key| Exclusion::Spread(key)))
            .or_else(|| node.taints.iter().find(repels).map(Exclusion::Taint))
            .or_else(|| self.too_large_for(node))
    }

    /// A saved node may have lost the part of its status about native resources.
    fn too_large_for(&self, node: &Node) -> Option<Exclusion<'_>> {
        let exceeds = |&(name, amount): &(&String, &Amount)| match node.allocatable.get(name) {
            Some(allocatable) => amount > allocatable,
            None => name.contains('/') && amount.is_positive(),
        };
        self.requests.iter().find(exceeds).map(|(name, &amount)| Exclusion::TooSmall(name, amount))
    }

    /// `None` also for a value that is filled in later, by a template or by `envsubst`.
    fn read<T: DeserializeOwned>(&mut self, field: &str, value: &Value) -> Option<T> {
        if value.is_null() {
            return None;
        }
        let mut is_final = true;
        DataPath::walk(value, &mut |_, part| {
            is_final &= !part.text().contains([UNKNOWN, '$', '{'])
        });
        let read = decode(value.clone()).ok().filter(|_| is_final);
        if read.is_none() {
            self.cannot_read(field);
        }
        read
    }

    fn cannot_read(&mut self, field: &str) {
        self.not_modelled = Some(format!("its `{field}` is a placeholder or is not valid"));
    }

    /// The most that runs at once: an init container or the app containers, with earlier sidecars.
    fn add_requests(&mut self, object: &Value, site: &Site) {
        let mut running = BTreeMap::<String, Amount>::new();
        for container in &site.containers {
            for (name, amount) in self.amounts(container.resources.get(object)) {
                let total = running.get(&name).copied().unwrap_or_default() + amount;
                if container.role != Role::Init {
                    running.insert(name.clone(), total);
                }
                let peak = self.requests.entry(name).or_default();
                *peak = total.max(*peak);
            }
        }
        let of_pod = &site.spec.get(object)["resources"]["requests"];
        let of_pod = self.read::<BTreeMap<_, _>>("resources", of_pod);
        self.requests.extend(of_pod.into_iter().flatten());
    }

    /// A limit without a request is also the request.
    fn amounts(&mut self, resources: &Value) -> BTreeMap<String, Amount> {
        let written: BTreeMap<_, _> =
            resources["limits"].entries().chain(resources["requests"].entries()).collect();
        let read = |(name, amount): (&String, _)| Some((name.clone(), self.read(name, amount)?));
        written.into_iter().filter_map(read).collect()
    }

    fn add_tolerations(&mut self, written: &Value, is_daemon: bool) {
        self.tolerations = match self.read("tolerations", written) {
            None if !written.is_null() => vec![Toleration::of_key("", "")],
            read => read.unwrap_or_default(),
        };
        // The API server adds one for each extended resource that the pod still requests.
        let extended = self.requests.keys().map(String::as_str).filter(|name| name.contains('/'));
        let keys = extended.chain(OF_DAEMONS.into_iter().filter(|_| is_daemon));
        self.tolerations.extend(keys.map(|key| Toleration::of_key(key, NO_SCHEDULE)));
    }

    fn leave_out_requests_served_by_classes(&mut self, inventory: &Inventory) {
        let fits_in_a_claim = |amount: &Amount| {
            amount.whole().is_some_and(|count| (1..=MAX_DEVICES.cast_signed()).contains(&count))
        };
        for (name, class) in &inventory.classes {
            let Some(resource) = &class.extended_resource else { continue };
            if self.requests.get(resource).is_some_and(fits_in_a_claim) {
                self.requests.remove(resource);
                let doubt =
                    format!("how the class {name} serves a limit for {resource} is not modelled");
                self.not_modelled = Some(doubt);
            }
        }
    }
}
