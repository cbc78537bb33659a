//! Draws the devices of a node in a row, with a bracket under each group that they form, and a
//! mark under each that is in use or fenced.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::catalog::{Catalog, products};
use crate::cluster::capacity::Hold;
use crate::cluster::device::Device;
use crate::cluster::inventory::Inventory;
use crate::cluster::topology::{Level, Levels, Tier};
use crate::text::printable;

/// Columns for devices, after which they go on in another block.
const WIDTH: usize = 72;
/// A device with a longer name is drawn as its position.
const LONGEST_NAME: usize = 8;
const STATES: [&str; 2] = ["in use", "fenced"];

/// Nodes whose drawings are the same.
pub struct NodeKind {
    pub nodes: Vec<String>,
    /// Such as "8 × NVIDIA L40S".
    pub title: String,
    pub lines: Vec<String>,
}

/// The commonest first, but one of each model before a second of any. A node with the accelerators
/// of two drivers is of two kinds.
pub fn kinds(
    inventory: &Inventory,
    holds: &[Hold],
    catalog: &Catalog,
    levels: &Levels,
) -> Vec<NodeKind> {
    let mut found = HashMap::<_, Vec<String>>::new();
    for node in &inventory.nodes {
        let mut by_driver = BTreeMap::<&str, (Vec<&Device>, Vec<&Hold>)>::new();
        for (device, &index) in inventory.devices_of(node).zip(&node.devices) {
            by_driver.entry(&device.id.driver).or_default().extend([(device, &holds[index])]);
        }
        by_driver.retain(|driver, _| catalog.accelerators().any(|row| row.driver() == *driver));
        for (driver, (devices, holds)) in by_driver {
            let levels: Vec<_> = levels.of_driver(driver).collect();
            let picture = (title(driver, &devices), draw(&devices, &holds, &levels));
            found.entry(picture).or_default().push(node.name.clone());
        }
    }
    let kinds = found.into_iter().map(|((title, lines), nodes)| NodeKind { nodes, title, lines });
    let mut kinds: Vec<_> = kinds.collect();
    kinds.sort_by(|a, b| {
        (b.nodes.len(), &a.nodes, &a.title).cmp(&(a.nodes.len(), &b.nodes, &b.title))
    });
    let mut models = HashSet::new();
    let (mut first, rest): (Vec<_>, _) =
        kinds.into_iter().partition(|kind| models.insert(kind.title.clone()));
    first.extend(rest);
    first
}

fn title(driver: &str, devices: &[&Device]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for device in devices {
        let product = products::line(driver).and_then(|line| device.own(&line.product));
        let product = product.map_or_else(|| driver.to_owned(), ToString::to_string);
        let part = if device.own("profile").is_some() { "MIG device of " } else { "" };
        *counts.entry(format!("{part}{product}")).or_default() += 1;
    }
    let parts = counts.iter().map(|(product, count)| format!("{count} × {product}"));
    parts.collect::<Vec<_>>().join(", ")
}

/// One device.
struct Column {
    label: String,
    /// For each level, the position of its group's first member and the group's mark.
    groups: Vec<Option<(usize, String)>>,
    /// One for each of [`STATES`]; empty where it does not hold.
    marks: [&'static str; 2],
}

fn draw(devices: &[&Device], holds: &[&Hold], levels: &[&Level]) -> Vec<String> {
    let is_published =
        |level: &&Level| devices.iter().any(|d| d.attributes.contains_key(&level.attribute));
    let levels: Vec<_> = levels.iter().copied().filter(is_published).collect();
    let mut columns: Vec<_> =
        (0..devices.len()).map(|at| column(devices, at, holds[at], &levels)).collect();
    columns.sort_by(|a, b| a.groups.cmp(&b.groups));
    let width = columns.iter().map(|column| column.label.chars().count()).fold(3, usize::max);
    let is_marked = |state: &usize| columns.iter().any(|column| !column.marks[*state].is_empty());
    let states = Vec::from_iter((0..STATES.len()).filter(is_marked));
    let titles =
        levels.iter().map(|level| &*level.group).chain(states.iter().map(|it| STATES[*it]));
    let margin = titles.map(|title| title.len() + 2).max().unwrap_or(0);
    let mut lines = Vec::new();
    for block in columns.chunks((WIDTH / (width + 1)).max(1)) {
        let labels = block.iter().map(|column| format!("{:^width$} ", column.label));
        lines.push(format!("{:margin$}{}", "", labels.collect::<String>()));
        for &state in &states {
            let marks = block.iter().map(|column| format!("{:^width$} ", column.marks[state]));
            lines.push(format!("{:margin$}{}", STATES[state], marks.collect::<String>()));
        }
        for (at, level) in levels.iter().enumerate().rev() {
            let runs = block.chunk_by(|a, b| a.groups[at] == b.groups[at]).map(|run| {
                let inner = run.len() * (width + 1) - 3;
                match &run[0].groups[at] {
                    Some((_, mark)) => format!("└{mark:─^inner$.inner$}┘ "),
                    None => " ".repeat(inner + 3),
                }
            });
            lines.push(format!("{:margin$}{}", level.group, runs.collect::<String>()));
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned()).collect()
}

fn column(devices: &[&Device], at: usize, hold: &Hold, levels: &[&Level]) -> Column {
    let device = devices[at];
    let label = match device.own("profile") {
        Some(profile) => profile.to_string(),
        None if device.id.device.len() <= LONGEST_NAME => device.id.device.clone(),
        None => format!("#{at}"),
    };
    let group = |level: &&Level| {
        let value = device.attributes.get(&level.attribute)?;
        let first = devices
            .iter()
            .position(|other| other.attributes.get(&level.attribute) == Some(value))?;
        // Only a NUMA node's number means the same on every node, and can be asked for.
        Some((first, if level.tier == Tier::Numa { value.to_string() } else { String::new() }))
    };
    let in_use = match hold {
        Hold::Nothing => "",
        Hold::Part(_) => "◐",
        Hold::Whole => "●",
    };
    let is_fenced = device.taints.iter().any(|taint| taint.repels(&[]));
    Column {
        marks: [in_use, if is_fenced { "✗" } else { "" }],
        label: printable(&label).chars().take(WIDTH).collect(),
        groups: levels.iter().map(group).collect(),
    }
}
