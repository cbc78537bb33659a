//! `--inventory --format json`. Fields may be added here, and never renamed or removed.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::tally::{Listing, Tally};
use crate::report::output::write_json;

#[derive(Serialize)]
struct JsonInventory<'r> {
    requests: Vec<JsonRequest<'r>>,
    totals: Tally,
}

#[derive(Serialize)]
struct JsonRequest<'r> {
    path: String,
    line: usize,
    resource: Option<&'r str>,
    count: Option<&'r str>,
    workload: Option<&'r str>,
    status: &'static str,
    rules: Vec<&'static str>,
    targets: Vec<&'r str>,
    lines: Vec<JsonLine>,
}

#[derive(Serialize)]
struct JsonLine {
    path: String,
    line: usize,
}

pub fn write(all: &[Listing], out: &mut dyn Write) -> Result<()> {
    let requests = all.iter().map(request).collect();
    write_json(&JsonInventory { requests, totals: Tally::of(all) }, out)
}

fn request<'r>(listing: &Listing<'r>) -> JsonRequest<'r> {
    let request = listing.request;
    let line = |(path, line)| JsonLine { path: listing.name_of(path), line };
    let targets = if request.clusters.is_empty() { &request.roots } else { &request.clusters };
    JsonRequest {
        path: listing.name_of(&request.location.path),
        line: request.location.line,
        resource: request.resource.as_deref(),
        count: request.count.as_deref(),
        workload: request.workload.as_deref(),
        status: request.status.name(),
        rules: request.hindrances.iter().filter_map(|it| Some(it.rule?.id)).collect(),
        targets: targets.iter().map(|name| &**name).collect(),
        lines: request.lines().map(|(path, number)| line((&**path, number))).collect(),
    }
}
