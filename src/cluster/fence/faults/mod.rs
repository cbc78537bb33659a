//! Reads Xid errors from what monitoring sends. Input that is malformed anywhere gives none.

mod alertmanager;
mod exposition;
mod fault;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

pub use fault::{CardLabels, Fault, Faults};

use crate::repository::MAX_FILE_SIZE;
use crate::text::SourceFile;

impl Faults {
    /// `name` stands for the input in messages.
    pub fn read(name: &str, input: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = input.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes);
        read.with_context(|| format!("cannot read {name}"))?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_SIZE,
            "{name} is larger than the limit of 64 MiB; keep only the lines about Xid errors"
        );
        let file = SourceFile::decode(Path::new(name).into(), bytes).map_err(|read| {
            anyhow!("{name}:{}: this is not text; decompress it", read.line(read.text.len()))
        })?;
        // An empty input is what a failed download leaves, and must not pass for a healthy fleet.
        let first = file.text.trim_start().chars().next().with_context(|| {
            format!("{name} is empty; expected an Alertmanager webhook payload or Prometheus text")
        })?;
        match first {
            '{' | '[' => alertmanager::read(name, &file.text),
            _ => exposition::read(name, &file.text),
        }
    }
}
