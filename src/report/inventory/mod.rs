//! `--inventory`: every request with its status.

mod blockers;
mod json;
mod markdown;
mod progress;
mod tally;
mod text;

use std::io::Write;

use anyhow::Result;
use tally::Listing;

use super::contents::{Part, Report};

pub fn text(report: &Report, out: &mut dyn Write) -> Result<()> {
    Ok(text::write(&listings(report), report, out)?)
}

pub fn markdown(report: &Report, out: &mut dyn Write) -> Result<()> {
    Ok(markdown::write(&listings(report), report, out)?)
}

pub fn json(report: &Report, out: &mut dyn Write) -> Result<()> {
    json::write(&listings(report), out)
}

fn listings(report: &Report) -> Vec<Listing<'_>> {
    let mut all = Vec::new();
    for Part { repository, plan } in &report.parts {
        all.extend(plan.requests.iter().map(|request| Listing { request, repository }));
    }
    all
}
