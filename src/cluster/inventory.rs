//! A cluster's nodes, classes and devices at one moment.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::amount::Amount;
use super::device::Device;
use super::objects::{Class, NodeObject, Objects, TaintRule, TaintSelector};
use super::pools::{Reach, current_devices};
use super::selector::Selector;
use super::taint::{NO_SCHEDULE, Taint};
use crate::dra::{DriverShares, KubeVersion, Published};

/// The taint that stands for `kubectl cordon`.
pub const CORDONED: &str = "node.kubernetes.io/unschedulable";
const NVIDIA_DRIVER: &str = "gpu.nvidia.com";

#[derive(Debug, Default)]
pub struct Node {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub allocatable: BTreeMap<String, Amount>,
    /// Indices into [`Inventory::devices`].
    pub devices: Vec<usize>,
}

impl From<NodeObject> for Node {
    fn from(NodeObject { metadata, mut spec, status }: NodeObject) -> Self {
        if spec.unschedulable {
            let (key, effect) = (CORDONED.into(), NO_SCHEDULE.into());
            spec.taints.push(Taint { key, effect, ..Taint::default() });
        }
        Self {
            name: metadata.name,
            labels: metadata.labels,
            taints: spec.taints,
            allocatable: status.allocatable,
            devices: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub struct DeviceClass {
    pub selectors: Vec<String>,
    /// The legacy resource whose limits it serves.
    pub extended_resource: Option<String>,
}

/// What is known of the API server.
#[derive(Clone, Debug, Default)]
pub struct Api {
    /// Its address, or the saved file.
    pub origin: String,
    /// For a saved list, the oldest Kubernetes that can have produced it.
    pub version: KubeVersion,
    /// The `apiVersion`s of claims. A live cluster tells all of them, a saved list only the newest.
    pub versions: Vec<String>,
    /// The `apiVersion` of DeviceTaintRules, where a live cluster serves them.
    pub rule_version: Option<String>,
    pub is_live: bool,
}

impl Api {
    /// Why a claim of this `apiVersion` cannot be applied, as far as can be told.
    pub fn lacks(&self, api_version: &str) -> Option<String> {
        let is_served = self.versions.iter().any(|served| served == api_version);
        let mut newer = (self.version.0.saturating_add(1)..=KubeVersion::NEWEST.0).map(KubeVersion);
        let is_known = self.is_live || newer.any(|version| version.api_version() == api_version);
        (is_known && !is_served && !self.versions.is_empty()).then(|| {
            let served = self.versions.join(", ");
            format!(
                "the cluster has {served}, not {api_version}; pass `--kube-version {}`",
                self.target()
            )
        })
    }

    /// The newest `kube-version` whose claims this cluster accepts.
    pub fn target(&self) -> KubeVersion {
        let newest = self.version.clamp(KubeVersion::OLDEST, KubeVersion::NEWEST);
        let is_served =
            |version: &KubeVersion| self.versions.iter().any(|api| api == version.api_version());
        (KubeVersion::OLDEST.0..=newest.0).map(KubeVersion).rfind(is_served).unwrap_or(newest)
    }
}

/// The 1.34 of `v1.34.3-gke.100`, also where gpu2dra cannot write for it.
pub fn release(version: &str) -> Option<KubeVersion> {
    let minor = version.strip_prefix("v1.")?.split(|c: char| !c.is_ascii_digit()).next()?;
    minor.parse().ok().map(KubeVersion)
}

#[derive(Debug)]
pub struct Inventory {
    pub api: Api,
    /// Sorted by name.
    pub nodes: Vec<Node>,
    pub classes: BTreeMap<String, DeviceClass>,
    pub devices: Vec<Device>,
}

impl Inventory {
    pub fn new(Objects { nodes, classes, slices, rules }: Objects, api: Api) -> Self {
        let mut nodes: Vec<_> = nodes.into_iter().map(Node::from).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        nodes.dedup_by(|a, b| a.name == b.name);
        let (devices, reaches): (Vec<_>, Vec<_>) = current_devices(slices).into_iter().unzip();
        attach(&mut nodes, &devices, &reaches);
        let classes = classes.into_iter().map(|Class { metadata, spec }| {
            let selectors = spec.selectors.expressions();
            (
                metadata.name,
                DeviceClass { selectors, extended_resource: spec.extended_resource_name },
            )
        });
        let mut inventory = Self { api, nodes, classes: classes.collect(), devices };
        rules.iter().for_each(|rule| inventory.apply(rule));
        inventory
    }

    /// Its index.
    pub fn node_named(&self, name: &str) -> Option<usize> {
        self.nodes.binary_search_by_key(&name, |node| &node.name).ok()
    }

    pub fn devices_of<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Device> {
        node.devices.iter().map(|&index| &self.devices[index])
    }

    pub fn published(&self) -> Published {
        let mut published = BTreeMap::<&String, BTreeSet<&String>>::new();
        for Device { id, attributes, .. } in &self.devices {
            published.entry(&id.driver).or_default().extend(attributes.keys());
        }
        let owned = |(driver, names): (&String, BTreeSet<_>)| {
            (driver.clone(), names.into_iter().cloned().collect())
        };
        published.into_iter().map(owned).collect()
    }

    /// The `consumableShares` that NVIDIA's driver runs with, if its shareable devices agree on one.
    pub fn driver_shares(&self) -> Option<DriverShares> {
        let mode = |device: &Device| {
            let capacity =
                |name| device.capacity.iter().find(|(own, _)| own == name).map(|it| &it.1);
            let takes_memory =
                capacity("memory").and_then(|it| it.granted(None)).is_some_and(Amount::is_positive);
            match capacity("shares").and_then(|shares| shares.value.whole()?.try_into().ok()) {
                Some(count) => DriverShares::Count(count),
                None if takes_memory => DriverShares::Memory,
                None => DriverShares::Unlimited,
            }
        };
        let shareable =
            self.devices.iter().filter(|it| it.shareable && it.id.driver == NVIDIA_DRIVER);
        let mut modes = BTreeSet::from_iter(shareable.map(mode));
        modes.pop_first().filter(|_| modes.is_empty())
    }

    /// The indices of the devices that a DeviceTaintRule's selector matches.
    pub fn selected_by(&self, selector: &TaintSelector) -> Vec<usize> {
        let mut expressions = selector.cel.expressions();
        if let Some(name) = &selector.device_class_name {
            let Some(class) = self.classes.get(name) else { return Vec::new() };
            expressions.extend_from_slice(&class.selectors);
        }
        let compiled: Vec<_> = expressions.iter().map(|text| Selector::compile(text)).collect();
        let allows = |wanted: &Option<String>, actual| wanted.as_ref().is_none_or(|w| w == actual);
        let matches = |&index: &usize| {
            let device = &self.devices[index];
            allows(&selector.pool, &device.id.pool)
                && allows(&selector.driver, &device.id.driver)
                && allows(&selector.device, &device.id.device)
                && compiled.iter().all(|selector| selector.matches(device) == Ok(true))
        };
        (0..self.devices.len()).filter(matches).collect()
    }

    fn apply(&mut self, rule: &TaintRule) {
        for index in self.selected_by(&rule.spec.device_selector) {
            self.devices[index].taints.push(rule.spec.taint.clone());
        }
    }
}

fn attach(nodes: &mut [Node], devices: &[Device], reaches: &[Reach]) {
    let by_name: HashMap<_, _> = nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
    for (device, reach) in reaches.iter().enumerate() {
        let reached: Vec<usize> = match reach {
            Reach::OwnNode => {
                devices[device].node.iter().flat_map(|n| by_name.get(n)).copied().collect()
            }
            Reach::Selected(terms) => (0..nodes.len())
                .filter(|&n| terms.matches(&nodes[n].name, &nodes[n].labels))
                .collect(),
            Reach::AllNodes => (0..nodes.len()).collect(),
        };
        reached.into_iter().for_each(|node| nodes[node].devices.push(device));
    }
}
