//! `--format json`. Fields may be added here, and never renamed or removed.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::contents::{Entry, Report};
use super::output::write_json;
use crate::model::{Location, Severity};

#[derive(Serialize)]
struct Output<'r> {
    findings: Vec<JsonFinding<'r>>,
    summary: Summary<'r>,
}

#[derive(Serialize)]
struct JsonFinding<'r> {
    rule: &'r str,
    severity: Severity,
    #[serde(flatten)]
    place: JsonLocation,
    message: &'r str,
    help: &'r str,
    fixable: bool,
    related: Vec<Related<'r>>,
}

#[derive(Serialize)]
struct JsonLocation {
    path: String,
    line: usize,
    column: usize,
}

#[derive(Serialize)]
struct Related<'r> {
    #[serde(flatten)]
    place: JsonLocation,
    message: &'r str,
}

#[derive(Serialize)]
struct Summary<'r> {
    files: usize,
    migrated: usize,
    refused: usize,
    manual: usize,
    needs: BTreeSet<&'r str>,
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let needs = report.migrations().flat_map(|migration| migration.needs.iter()).collect();
    let summary = Summary {
        files: report.files(),
        migrated: report.migrated(),
        refused: report.refused(),
        manual: report.manual(),
        needs,
    };
    let output =
        Output { findings: report.entries(|_| true).into_iter().map(finding).collect(), summary };
    write_json(&output, out)
}

fn finding(entry: Entry<'_>) -> JsonFinding<'_> {
    let place = |location: &Location| JsonLocation {
        path: entry.path_of(location).to_string_lossy().into_owned(),
        line: location.line,
        column: location.column,
    };
    let found = entry.finding;
    JsonFinding {
        rule: found.rule.id,
        severity: found.severity,
        place: place(&found.location),
        message: &found.message,
        help: &found.help,
        fixable: found.fixable,
        related: found
            .related
            .iter()
            .map(|(location, label)| Related { place: place(location), message: label })
            .collect(),
    }
}
