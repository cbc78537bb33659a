//! What the machine-readable formats have in common.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use crate::model::Location;

/// In characters, just past the location.
pub(super) fn end_column(location: &Location) -> usize {
    location.column + location.highlight.of(&location.excerpt).chars().count()
}

pub(super) fn write_json(value: &impl Serialize, out: &mut dyn Write) -> Result<()> {
    serde_json::to_writer_pretty(&mut *out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out)?)
}
