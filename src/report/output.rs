//! What the machine-readable formats have in common.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::contents::Entry;
use super::terminal::readable;
use crate::model::Location;

impl Entry<'_> {
    /// The message, and on the next lines the help.
    pub fn text(&self) -> String {
        let lines = [&*self.finding.message].into_iter().chain(self.finding.help.lines());
        lines.map(readable).collect::<Vec<_>>().join("\n")
    }
}

/// In characters, just past the location.
pub(super) fn end_column(location: &Location) -> usize {
    location.column + location.highlight.of(&location.excerpt).chars().count()
}

pub(super) fn write_json(value: &impl Serialize, out: &mut dyn Write) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out)?)
}
