//! What there is to say about a cluster, whatever the workloads.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::drawing::{self, NodeKind};
use crate::catalog::{Accelerator, Catalog};
use crate::cluster::capacity::Hold;
use crate::cluster::class::whole_devices;
use crate::cluster::device::Device;
use crate::cluster::inventory::{Inventory, Node};
use crate::cluster::selector::Selector;
use crate::cluster::topology::Levels;
use crate::dra::DriverShares;

/// NVIDIA's labeller sets it to `time-slicing` or `mps` where a limit means a share of a GPU.
const SHARING_LABEL: &str = "nvidia.com/gpu.sharing-strategy";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Survey {
    pub origin: String,
    pub version: String,
    pub api_versions: Vec<String>,
    pub device_classes: Vec<String>,
    pub drivers: Vec<Driver>,
    /// By legacy resource, the nodes where a device plugin advertises what a DRA driver also serves.
    pub device_plugins: BTreeMap<String, Vec<String>>,
    /// The `gpu2dra.toml` that suits the cluster.
    pub config: String,
    #[serde(skip)]
    pub kinds: Vec<NodeKind>,
}

#[derive(Serialize)]
pub struct Driver {
    pub name: String,
    pub nodes: usize,
    pub devices: usize,
    /// Devices that a claim without tolerations does not get.
    pub tainted: usize,
    /// The number of nodes on which each topology attribute is published.
    pub topology: BTreeMap<String, usize>,
}

impl Survey {
    /// `holds` has what claims hold of each device.
    pub fn new(inventory: &Inventory, holds: &[Hold], catalog: &Catalog) -> Self {
        let levels = Levels::new(catalog);
        let names: BTreeSet<_> = inventory.devices.iter().map(|device| &device.id.driver).collect();
        let drivers: Vec<_> =
            names.into_iter().map(|name| driver(name, inventory, &levels)).collect();
        Self {
            origin: inventory.api.origin.clone(),
            version: inventory.api.version.to_string(),
            api_versions: inventory.api.versions.clone(),
            device_classes: inventory.classes.keys().cloned().collect(),
            device_plugins: device_plugins(inventory, catalog),
            config: config(inventory, catalog, &drivers),
            kinds: drawing::kinds(inventory, holds, catalog, &levels),
            drivers,
        }
    }
}

fn driver(name: &str, inventory: &Inventory, levels: &Levels) -> Driver {
    let is_own = |device: &&Device| device.id.driver == name;
    let nodes_with = |test: &dyn Fn(&Device) -> bool| {
        let has = |node: &&Node| inventory.devices_of(node).filter(is_own).any(test);
        inventory.nodes.iter().filter(has).count()
    };
    let topology = levels.of_driver(name).map(|level| {
        let nodes = nodes_with(&|device| device.attributes.contains_key(&level.attribute));
        (level.attribute.clone(), nodes)
    });
    let devices = inventory.devices.iter().filter(is_own);
    let is_tainted = |device: &&Device| device.taints.iter().any(|taint| taint.repels(&[]));
    Driver {
        name: name.to_owned(),
        nodes: nodes_with(&|_| true),
        devices: devices.clone().count(),
        tainted: devices.filter(is_tainted).count(),
        topology: topology.filter(|(_, nodes)| *nodes > 0).collect(),
    }
}

fn device_plugins(inventory: &Inventory, catalog: &Catalog) -> BTreeMap<String, Vec<String>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for node in &inventory.nodes {
        for (resource, _) in node.allocatable.iter().filter(|(_, amount)| amount.is_positive()) {
            let Some(legacy) = catalog.device(resource.trim_end_matches(".shared")) else {
                continue;
            };
            if inventory.devices_of(node).any(|device| device.id.driver == legacy.row.driver()) {
                found.entry(resource.clone()).or_default().push(node.name.clone());
            }
        }
    }
    found
}

fn config(inventory: &Inventory, catalog: &Catalog, drivers: &[Driver]) -> String {
    let mut lines = vec![format!("kube-version = \"{}\"", inventory.api.target())];
    if !drivers.is_empty() && drivers.iter().all(|driver| driver.topology.is_empty()) {
        lines.push("topology = \"none\"".into());
    }
    let shares = |node: &Node| node.labels.get(SHARING_LABEL).is_some_and(|how| how != "none");
    if inventory.nodes.iter().any(shares) {
        lines.push("shared-gpus = true".into());
    }
    lines.extend(inventory.driver_shares().map(|mode| match mode {
        DriverShares::Count(count) => format!("consumable-shares = {count}"),
        named => format!("consumable-shares = \"{named}\""),
    }));
    let classes = catalog.accelerators().filter_map(|row| {
        let class = stand_in(row, inventory, catalog)?;
        Some(format!("{} = {}", Value::from(&*row.resource), Value::from(class)))
    });
    let classes: Vec<_> = classes.collect();
    if !classes.is_empty() {
        lines.push("[device-classes]".into());
        lines.extend(classes);
    }
    lines.join("\n") + "\n"
}

/// Where the row's usual class is missing, the only one that has the row's kind of device.
fn stand_in<'a>(row: &Accelerator, inventory: &'a Inventory, catalog: &Catalog) -> Option<&'a str> {
    if inventory.classes.contains_key(&row.class) || row.resource.contains('*') {
        return None;
    }
    let compile =
        |texts: &[String]| Vec::from_iter(texts.iter().map(|text| Selector::compile(text)));
    let passes = |selectors: &[Selector], device: &Device| {
        selectors.iter().all(|selector| selector.matches(device) == Ok(true))
    };
    let wanted = compile(&[whole_devices(row, catalog), row.selectors.clone()].concat());
    let mut of_driver = inventory.devices.iter().filter(|device| device.id.driver == row.driver());
    let sample = of_driver.find(|device| passes(&wanted, device))?;
    let mut classes =
        inventory.classes.iter().filter(|(_, class)| passes(&compile(&class.selectors), sample));
    classes.next().filter(|_| classes.next().is_none()).map(|(name, _)| name.as_str())
}
