//! The preflight for a terminal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::report::Report;
use super::survey::{Driver, Survey};
use super::text_together;
use super::workloads::Row;
use crate::cluster::device::split;
use crate::cluster::fit::{Fit, Verdict};
use crate::cluster::inventory::{Api, Inventory};
use crate::cluster::table;
use crate::cluster::topology::Tier;
use crate::text::{plural, printable};

const MAX_DRAWINGS: usize = 12;
const MAX_NAMES: usize = 2;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Report { inventory, survey, rows, .. } = report;
    facts(&inventory.api, inventory.nodes.len(), survey, out)?;
    if survey.drivers.is_empty() {
        writeln!(out, "No driver publishes a ResourceSlice: install your vendor's DRA driver.")?;
    } else {
        let header = ["DRIVER", "NODES", "DEVICES", "TOPOLOGY"];
        table::write(header, survey.drivers.iter().map(driver_cells), out)?;
    }
    for (resource, nodes) in &survey.device_plugins {
        let warning = format!(
            "warning: a device plugin still advertises {resource} beside the DRA driver on {}; \
             both can hand out the same device, so remove the plugin there",
            some_of(nodes.iter())
        );
        writeln!(out, "\n{}", printable(&warning))?;
    }
    drawings(survey, out)?;
    writeln!(out, "\nThe gpu2dra.toml for this cluster:")?;
    survey.config.lines().try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
    writeln!(out)?;
    if rows.is_empty() {
        return writeln!(out, "No workload here asks for devices.");
    }
    let header = ["WORKLOAD", "PATH", "FITS", "TIER", "NODES OR REASON"];
    table::write(header, rows.iter().map(|row| cells(row, inventory)), out)?;
    let count = |test: fn(&Verdict) -> bool| rows.iter().filter(|row| test(&row.verdict)).count();
    writeln!(
        out,
        "\nOf {}, {} can fit, {} cannot, {} unknown.\nThat is for one pod on an idle cluster.",
        plural(rows.len(), "workload"),
        count(|verdict| matches!(verdict, Verdict::Fits(_))),
        count(|verdict| matches!(verdict, Verdict::Never(_))),
        count(|verdict| matches!(verdict, Verdict::Unknown(_))),
    )?;
    text_together::write(report, out)
}

fn facts(api: &Api, nodes: usize, survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
    let or_later = if api.is_live { "" } else { " or later" };
    let rules = api.rule_version.iter().map(|version| format!("{version} for DeviceTaintRules"));
    let apis: Vec<_> = api.versions.iter().cloned().chain(rules).collect();
    let cluster =
        format!("{}: Kubernetes {}{or_later}, {}", api.origin, api.version, plural(nodes, "node"));
    let facts = [
        ("Cluster", cluster),
        ("DRA API", apis.join(", ")),
        ("Classes", survey.device_classes.join(", ")),
    ];
    for (label, fact) in facts {
        writeln!(out, "{label}  {}", printable(if fact.is_empty() { "none" } else { &fact }))?;
    }
    writeln!(out)
}

fn driver_cells(Driver { name, nodes, devices, tainted, topology }: &Driver) -> [String; 4] {
    let attributes = topology.iter().map(|(attribute, publishing)| match split(attribute).1 {
        name if publishing == nodes => name.to_owned(),
        name => format!("{name} ({})", plural(*publishing, "node")),
    });
    let attributes = attributes.reduce(|all, next| format!("{all}, {next}"));
    let tainted = if *tainted > 0 { format!(" ({tainted} tainted)") } else { String::new() };
    [
        name.clone(),
        nodes.to_string(),
        format!("{devices}{tainted}"),
        attributes.unwrap_or("none".into()),
    ]
}

fn drawings(survey: &Survey, out: &mut dyn Write) -> io::Result<()> {
    for kind in survey.kinds.iter().take(MAX_DRAWINGS) {
        writeln!(
            out,
            "\n{}",
            printable(&format!("{}: {}", some_of(kind.nodes.iter()), kind.title))
        )?;
        kind.lines.iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
    }
    match survey.kinds.len().saturating_sub(MAX_DRAWINGS) {
        0 => Ok(()),
        more => writeln!(out, "\nNot drawn: {} of node.", plural(more, "rarer kind")),
    }
}

fn cells(row: &Row, inventory: &Inventory) -> [String; 5] {
    let (fits, tier, detail) = match &row.verdict {
        Verdict::Fits(fit) => ("yes", fit.tier, nodes(fit, inventory)),
        Verdict::Never(reason) => ("no", None, reason.clone()),
        Verdict::Unknown(reason) => ("unknown", None, reason.clone()),
    };
    let variant = row.variant.as_ref().map(|variant| format!(" in {variant}")).unwrap_or_default();
    let (workload, path) = (format!("{}/{}", row.kind, row.name), format!("{}{variant}", row.path));
    [workload, path, fits.into(), tier.map_or("-", Tier::name).into(), detail]
}

/// The nodes of the best tier, then those of each lower one.
fn nodes(fit: &Fit, inventory: &Inventory) -> String {
    let mut by_tier = BTreeMap::<_, Vec<_>>::new();
    for (node, tier) in &fit.nodes {
        by_tier.entry(*tier).or_default().push(&inventory.nodes[*node].name);
    }
    let groups = by_tier.into_iter().map(|(tier, names)| match tier.filter(|_| tier != fit.tier) {
        Some(lower) => format!("{} on {}", lower.name(), some_of(names.into_iter())),
        None => some_of(names.into_iter()),
    });
    groups.chain(fit.caveat.clone()).collect::<Vec<_>>().join("; ")
}

fn some_of<'n>(names: impl ExactSizeIterator<Item = &'n String>) -> String {
    let more = names.len().saturating_sub(MAX_NAMES);
    let named = names.take(MAX_NAMES).cloned().collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}
