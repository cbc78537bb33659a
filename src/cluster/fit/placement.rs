//! What a pod asks of a node, apart from devices.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;

use crate::cluster::amount::Amount;
use crate::cluster::inventory::{CORDONED, Inventory, Node};
use crate::cluster::node_selector::NodeSelector;
use crate::cluster::objects::decode;
use crate::cluster::taint::{NO_SCHEDULE, Taint, Toleration};
use crate::dra::{Field, MAX_DEVICES, Role, is_label_key};
use crate::migrate::Site;
use crate::model::{Data, DataPath, Doubt};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
/// The taints that the DaemonSet controller makes its pods tolerate.
const OF_DAEMONS: [&str; 4] = [
    CORDONED,
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/pid-pressure",
];

/// Fields that cannot be read are left out, so a node that this excludes is certainly excluded.
#[derive(Clone, Default, Hash, PartialEq, Eq)]
pub struct Placement {
    node_name: String,
    labels: BTreeMap<String, String>,
    affinity: Option<NodeSelector>,
    /// The labels that it must be spread over.
    spread: Vec<String>,
    tolerations: Vec<Toleration>,
    pub requests: BTreeMap<String, Amount>,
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
    pub fn of(object: &Field, site: &Site, inventory: &Inventory) -> Self {
        let (spec, mut pod) = (object.descend(&site.spec), Self::default());
        // Its fields come from branches, so none of them can be relied on.
        if let Some(why) = spec.branches_within().filter(|_| spec.is_conditional()) {
            let not_modelled = Some(format!("its placement is not known: {why}"));
            return Self { not_modelled, tolerations: vec![Toleration::of_key("", "")], ..pod };
        }
        pod.node_name = pod.read("nodeName", &spec.key("nodeName")).unwrap_or_default();
        for (key, value) in pod.entries("nodeSelector", &spec.key("nodeSelector")) {
            if value.value.is_null() {
                pod.cannot_read("nodeSelector", value.doubt());
            }
            let value = pod.read("nodeSelector", &value);
            pod.labels.extend(value.map(|value| (key.to_owned(), value)));
        }
        let affinity = spec.key("affinity");
        pod.affinity = pod.read("affinity", &affinity.key("nodeAffinity").key(REQUIRED));
        pod.add_spread(&spec.key("topologySpreadConstraints"));
        let near = affinity.key("podAffinity").key(REQUIRED);
        pod.expect_complete("affinity", &near);
        if !near.value.items().is_empty() {
            pod.not_modelled = Some("its affinity to other pods is not modelled".into());
        }
        let scheduler = pod.read::<String>("schedulerName", &spec.key("schedulerName"));
        let scheduler = scheduler.as_deref().or(site.kind.scheduler.as_deref());
        if let Some(name) = scheduler.filter(|name| !["", "default-scheduler"].contains(name)) {
            pod.not_modelled = Some(format!("the scheduler {name} is not modelled"));
        }
        pod.add_requests(object, site);
        let is_daemon = site.holder.get(object.value)["kind"] == "DaemonSet";
        pod.add_tolerations(&spec.key("tolerations"), is_daemon);
        pod.leave_out_requests_served_by_classes(inventory);
        pod
    }

    pub fn skips_scheduler(&self) -> bool {
        !self.node_name.is_empty()
    }

    /// What narrows down its nodes, such as `pool=dra`.
    pub fn node_choice(&self) -> Option<String> {
        let labels = self.labels.iter().map(|(key, value)| format!("{key}={value}"));
        let terms = labels.chain(self.affinity.iter().map(ToString::to_string));
        terms.reduce(|all, term| format!("{all}, {term}"))
    }

    pub fn excludes<'a>(&'a self, node: &'a Node) -> Option<Exclusion<'a>> {
        if self.skips_scheduler() && self.node_name != node.name {
            return Some(Exclusion::Name(&self.node_name));
        }
        let label = self.labels.iter().find(|&(key, value)| node.labels.get(key) != Some(value));
        let affinity =
            || self.affinity.as_ref().filter(|terms| !terms.matches(&node.name, &node.labels));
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

    /// `None` also for a value that is unknown, or that `envsubst` or the like fills in later.
    fn read<T: DeserializeOwned>(&mut self, name: &str, field: &Field) -> Option<T> {
        let mut is_final = field.doubt_within().is_none() && field.stated(Some).get().is_ok();
        if is_final && field.value.is_null() {
            return None;
        }
        // Names, labels and quantities are ASCII.
        let is_foreign = |c: char| matches!(c, '$' | '{') || !c.is_ascii();
        DataPath::walk(field.value, &mut |_, part| is_final &= !part.text().contains(is_foreign));
        let read = decode(field.value.clone()).ok().filter(|_| is_final);
        if read.is_none() {
            self.cannot_read(name, field.doubt_within());
        }
        read
    }

    /// Those of a mapping's entries that the pod is sure to have.
    fn entries<'f>(&mut self, name: &str, mapping: &Field<'f>) -> Vec<(&'f str, Field<'f>)> {
        self.expect_complete(name, mapping);
        // In an open mapping, a key may be a stand-in.
        let is_sure =
            |key: &str| !mapping.is_conditional() && (is_label_key(key) || !mapping.is_open());
        mapping.entries().filter(|(key, _)| is_sure(key)).collect()
    }

    fn expect_complete(&mut self, name: &str, collection: &Field) {
        if collection.is_open() || collection.is_conditional() || collection.value.is_string() {
            self.cannot_read(name, collection.doubt_within());
        }
    }

    fn cannot_read(&mut self, name: &str, doubt: Option<&Doubt>) {
        self.not_modelled = Some(match doubt {
            Some(doubt) => format!("its `{name}` is not known: {}", doubt.why.cause),
            None => format!("its `{name}` is a placeholder or is not valid"),
        });
    }

    fn add_spread(&mut self, rules: &Field) {
        self.expect_complete("topologySpreadConstraints", rules);
        for rule in rules.items().iter().filter(|rule| !rule.is_conditional()) {
            let when = self.read::<String>("whenUnsatisfiable", &rule.key("whenUnsatisfiable"));
            if when.is_some_and(|when| when == "DoNotSchedule") {
                let key = self.read::<String>("topologyKey", &rule.key("topologyKey"));
                self.spread.extend(key);
            }
        }
    }

    /// The most that runs at once: an init container or the app containers, with earlier sidecars.
    fn add_requests(&mut self, object: &Field, site: &Site) {
        let mut running = BTreeMap::<String, Amount>::new();
        for list in ["initContainers", "containers"] {
            self.expect_complete(list, &object.descend(&site.spec).key(list));
        }
        for container in &site.containers {
            for (name, amount) in self.amounts(&object.descend(&container.resources)) {
                let total = running.get(&name).copied().unwrap_or_default() + amount;
                if container.role != Role::Init {
                    running.insert(name.clone(), total);
                }
                let peak = self.requests.entry(name).or_default();
                *peak = total.max(*peak);
            }
        }
        let of_pod = &object.descend(&site.spec).keys("resources.requests");
        let of_pod = self.read::<BTreeMap<_, _>>("resources", of_pod);
        self.requests.extend(of_pod.into_iter().flatten());
    }

    /// A limit without a request is also the request.
    fn amounts(&mut self, resources: &Field) -> BTreeMap<String, Amount> {
        let sides =
            ["limits", "requests"].map(|side| self.entries("resources", &resources.key(side)));
        let written: BTreeMap<_, _> = sides.into_iter().flatten().collect();
        let read = |(name, amount): (&str, _)| Some((name.to_owned(), self.read(name, &amount)?));
        written.into_iter().filter_map(read).collect()
    }

    /// Tolerations that cannot be read may cover any taint.
    fn add_tolerations(&mut self, written: &Field, is_daemon: bool) {
        self.tolerations = match self.read("tolerations", written) {
            None if !written.value.is_null() || written.is_open() => {
                vec![Toleration::of_key("", "")]
            }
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
