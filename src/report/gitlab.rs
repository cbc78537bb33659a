//! `--format gitlab`: a Code Quality report.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::contents::{Entry, Report};
use super::identity::fingerprints;
use super::output::write_json;
use crate::model::Severity;

pub(super) fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let entries = report.standing();
    let issue = |(entry, fingerprint): (&Entry, String)| {
        let (found, location) = (entry.finding, &entry.finding.location);
        let severity = match found.severity {
            Severity::Error => "major",
            Severity::Warning => "minor",
            Severity::Note => "info",
        };
        json!({
            "description": entry.text().replacen('\n', "; ", 1).replace('\n', " "),
            "check_name": found.rule.id,
            "fingerprint": fingerprint,
            "severity": severity,
            "location": {"path": entry.git_path(&location.path), "lines": {"begin": location.line}},
        })
    };
    write_json(&Vec::from_iter(entries.iter().zip(fingerprints(report, &entries)).map(issue)), out)
}
