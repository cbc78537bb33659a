//! `--format github`: workflow commands, which GitHub Actions shows as annotations.

use std::io::Write;

use anyhow::Result;

use super::contents::Entry;
use super::job_log::readable;
use super::output::end_column;
use crate::model::Severity;

/// Errors come first, since a step shows only the first few annotations.
pub fn write(mut entries: Vec<Entry>, out: &mut dyn Write) -> Result<()> {
    entries.sort_by_key(|entry| entry.finding.severity);
    for entry in entries {
        let (found, location) = (entry.finding, &entry.finding.location);
        let command = match found.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "notice",
        };
        writeln!(
            out,
            "::{command} file={},line={line},endLine={line},col={},endColumn={},title={}::{}",
            property(&entry.git_path(&location.path)),
            location.column,
            end_column(location),
            property(&format!("gpu2dra ({})", found.rule.id)),
            data(&entry.text()),
            line = location.line,
        )?;
    }
    Ok(())
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Text for a job's log, in which no line is a workflow command or moves the cursor.
pub fn inert(text: &str) -> String {
    let of_line = |line: &str| line.split('\t').map(readable).collect::<Vec<_>>().join("\t");
    text.split('\n').map(of_line).collect::<Vec<_>>().join("\n")
}
