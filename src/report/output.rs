//! What the machine-readable formats have in common.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::contents::Entry;
use super::job_log::without_openers;
use crate::model::Location;
use crate::text::printable;

impl Entry<'_> {
    /// The message, and on the next lines the help.
    pub fn text(&self) -> String {
        let lines = [&*self.finding.message].into_iter().chain(self.finding.help.lines());
        lines.map(printable).collect::<Vec<_>>().join("\n")
    }
}

/// In characters, just past the location.
pub(super) fn end_column(location: &Location) -> usize {
    location.column + location.highlight.of(&location.excerpt).chars().count()
}

pub(super) fn write_json(value: &impl Serialize, out: &mut dyn Write) -> Result<()> {
    serde_json::to_writer_pretty(InertJson(out), value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

/// Spells a workflow command in a string with an escape. serde_json writes each string in whole runs.
struct InertJson<'o>(&'o mut dyn Write);

impl Write for InertJson<'_> {
    fn write(&mut self, run: &[u8]) -> io::Result<usize> {
        match run.contains(&b'#').then(|| str::from_utf8(run)) {
            Some(Ok(text)) => self.0.write_all(without_openers(text, "\\u005b").as_bytes())?,
            _ => self.0.write_all(run)?,
        }
        Ok(run.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
