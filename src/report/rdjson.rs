//! `--format rdjson`: reviewdog's diagnostics.

use std::collections::HashSet;
use std::io::Write;
use std::ptr;

use anyhow::Result;
use serde_json::{Value, json};

use super::contents::{Entry, Report};
use super::job_log::readable;
use super::originals::Originals;
use super::output::write_json;
use super::suggestion::Suggestion;
use crate::model::{Location, Severity};

pub(super) fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let (mut diagnostics, mut originals) = (Vec::new(), Originals::default());
    let mut latest: Option<Suggestion> = None;
    let mut offered = HashSet::new();
    for entry in report.standing() {
        // Entries come in the order of their lines, so only the latest suggestion can be in the way.
        let is_free = |new: &Suggestion| latest.as_ref().is_none_or(|old| !old.overlaps(new));
        // A fix that several findings share comes with the first in its file.
        let suggestion = (entry.fix())
            .filter(|fix| matches!(&fix.changes[..], [only] if only.path == entry.finding.location.path))
            .filter(|fix| offered.insert(ptr::from_ref(*fix)))
            .and_then(|fix| Suggestion::of(fix, entry.repository, &mut originals))
            .filter(is_free);
        diagnostics.push(diagnostic(&entry, suggestion.as_ref()));
        latest = suggestion.or(latest);
    }
    write_json(&json!({"source": {"name": "gpu2dra"}, "diagnostics": diagnostics}), out)
}

fn diagnostic(entry: &Entry, suggestion: Option<&Suggestion>) -> Value {
    let found = entry.finding;
    let severity = match found.severity {
        Severity::Error => "ERROR",
        Severity::Warning => "WARNING",
        Severity::Note => "INFO",
    };
    let related = |location, label: &str| json!({"message": readable(label), "location": place(entry, location)});
    let mut others: Vec<Value> =
        found.related.iter().map(|(at, label)| related(at, label)).collect();
    let mut diagnostic = json!({
        "message": entry.text(),
        "location": place(entry, &found.location),
        "severity": severity,
        "code": {"value": found.rule.id},
    });
    if let Some(Suggestion { lines, text, .. }) = suggestion {
        // On GitLab, reviewdog applies the text from the diagnostic's own first line.
        let range = json!({"start": {"line": lines.start()}, "end": {"line": lines.end()}});
        diagnostic["location"]["range"] = range.clone();
        diagnostic["suggestions"] = json!([{"range": range, "text": text}]);
        others.push(related(&found.location, "found here"));
    }
    if !others.is_empty() {
        diagnostic["related_locations"] = others.into();
    }
    diagnostic
}

/// Columns count bytes, which can be told only where the excerpt starts with its line.
fn place(entry: &Entry, location: &Location) -> Value {
    let Location { line, column, excerpt, highlight, .. } = location;
    let range = match excerpt[..highlight.start].chars().count() + 1 == *column {
        true => json!({
            "start": {"line": line, "column": highlight.start + 1},
            "end": {"line": line, "column": highlight.end + 1},
        }),
        false => json!({"start": {"line": line}}),
    };
    json!({"path": entry.path_of(location).to_string_lossy(), "range": range})
}
