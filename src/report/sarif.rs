//! `--format sarif`: SARIF 2.1.0, as GitHub's code scanning takes it.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::Path;
use std::ptr;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::contents::{Entry, Report};
use super::identity::fingerprints;
use super::job_log::readable;
use super::originals::Originals;
use super::output::{end_column, write_json};
use crate::model::{Fix, Location, Rule};
use crate::repository::Patch;
use crate::text::{SourceFile, Span, lines};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// Not `primaryLocationLineHash`: GitHub's uploader computes that one, and warns about another value.
const FINGERPRINT_KEY: &str = "gpu2dra/v1";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub(super) fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let entries = report.standing();
    let rules: BTreeMap<&str, &Rule> =
        entries.iter().map(|entry| (entry.finding.rule.id, entry.finding.rule)).collect();
    let mut originals = Originals::default();
    let (mut results, mut offered) = (Vec::new(), HashSet::new());
    for (entry, fingerprint) in entries.iter().zip(fingerprints(report, &entries)) {
        // A fix that several findings share comes with the first.
        let fix = entry.fix().filter(|fix| offered.insert(ptr::from_ref(*fix)));
        let changes = fix.and_then(|fix| artifact_changes(entry, fix, &mut originals));
        results.push(result(entry, &fingerprint, changes));
    }
    let driver = json!({
        "name": "gpu2dra",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": rules.into_values().map(descriptor).collect::<Vec<_>>(),
    });
    let mut log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints"}],
    });
    log["runs"][0]["results"] = results.into();
    write_json(&log, out)
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": {"text": rule.summary()},
        "fullDescription": {"text": rule.summary()},
        "help": {"text": rule.explanation(), "markdown": rule.explanation()},
        "defaultConfiguration": {"level": rule.severity.name()},
    })
}

fn result(entry: &Entry, fingerprint: &str, changes: Option<Vec<Value>>) -> Value {
    let found = entry.finding;
    let mut result = json!({
        "ruleId": found.rule.id,
        "level": found.severity.name(),
        "message": message(&entry.text()),
        "locations": [{"physicalLocation": place(entry, &found.location)}],
        "partialFingerprints": {FINGERPRINT_KEY: fingerprint},
    });
    let related = found.related.iter().zip(1..).map(|((location, label), id)| {
        json!({"id": id, "physicalLocation": place(entry, location), "message": message(&readable(label))})
    });
    if !found.related.is_empty() {
        result["relatedLocations"] = related.collect();
    }
    if let Some(changes) = changes {
        let description = message("What `gpu2dra --write` does");
        result["fixes"] = json!([{"description": description, "artifactChanges": changes}]);
    }
    result
}

/// In a message, `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "\\](")})
}

fn artifact(entry: &Entry, path: &Path) -> Value {
    json!({"uri": utf8_percent_encode(&entry.git_path(path), ESCAPED).to_string()})
}

fn place(entry: &Entry, location: &Location) -> Value {
    let region = json!({
        "startLine": location.line,
        "startColumn": location.column,
        "endLine": location.line,
        "endColumn": end_column(location),
    });
    json!({"artifactLocation": artifact(entry, &location.path), "region": region})
}

/// `None` for a fix that makes a file, which SARIF cannot say.
fn artifact_changes(entry: &Entry, fix: &Fix, originals: &mut Originals) -> Option<Vec<Value>> {
    let change = |patch: &Patch| {
        let file = originals.of(patch, entry.repository)?;
        let replacements = patch.edits.iter().map(|edit| {
            json!({"deletedRegion": region(&file, edit.span), "insertedContent": {"text": edit.text}})
        });
        let replacements: Vec<Value> = replacements.collect();
        Some(json!({"artifactLocation": artifact(entry, patch.path), "replacements": replacements}))
    };
    Patch::all([fix]).iter().map(change).collect()
}

fn region(file: &SourceFile, span: Span) -> Value {
    let column = |offset| file.text[lines::start(&file.text, offset)..offset].chars().count() + 1;
    json!({
        "startLine": file.line(span.start),
        "startColumn": column(span.start),
        "endLine": file.line(span.end),
        "endColumn": column(span.end),
    })
}
