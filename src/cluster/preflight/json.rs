//! The preflight for scripts. Fields may be added, and none changes its meaning.

use std::io::{self, Write};

use serde::Serialize;

use super::live_objects::Notice;
use super::report::{Report, Together};
use super::survey::Survey;
use super::workloads::Row;
use crate::cluster::Inventory;
use crate::cluster::fit::Verdict;
use crate::cluster::topology::Tier;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    workloads: Vec<Workload<'a>>,
    cluster: &'a Survey,
    together: &'a Together,
    notices: &'a [Notice],
    not_checked: &'a [String],
}

#[derive(Serialize)]
struct Workload<'a> {
    kind: &'a str,
    name: &'a str,
    path: &'a str,
    /// Null for unknown.
    fits: Option<bool>,
    tier: Option<Tier>,
    nodes: Vec<&'a str>,
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<&'a str>,
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Report { inventory, survey, rows, together, notices, not_checked } = report;
    let workloads = rows.iter().map(|row| workload(row, inventory)).collect();
    serde_json::to_writer(
        &mut *out,
        &Document { workloads, cluster: survey, together, notices, not_checked },
    )?;
    writeln!(out)
}

fn workload<'a>(row: &'a Row, inventory: &'a Inventory) -> Workload<'a> {
    let (fits, tier, nodes, reason) = match &row.verdict {
        Verdict::Fits(fit) => (Some(true), fit.tier, &fit.nodes[..], fit.caveat.clone()),
        Verdict::Never(reason) => (Some(false), None, &[][..], Some(reason.clone())),
        Verdict::Unknown(reason) => (None, None, &[][..], Some(format!("unknown: {reason}"))),
    };
    let nodes = nodes.iter().map(|(node, _)| inventory.nodes[*node].name.as_str()).collect();
    let Row { kind, name, path, variant, .. } = row;
    Workload { kind, name, path, fits, tier, nodes, reason, variant: variant.as_deref() }
}
