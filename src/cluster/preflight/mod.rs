//! What a cluster offers, and whether each workload of a repository fits on it.

mod claims;
mod drawing;
mod examiner;
mod json;
mod origins;
mod survey;
mod text;
mod workloads;

use std::io::Write;

use anyhow::Result;
use survey::Survey;
use workloads::Row;

use super::Inventory;
use super::fit::Verdict;
use crate::config::Config;
use crate::model::Plan;
use crate::repository::Repository;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// Tables, and a drawing of each kind of node
    #[default]
    Text,
    /// One object, with the workloads and the cluster
    Json,
}

/// One cluster, and the workloads that have been judged against it.
pub struct Preflight {
    inventory: Inventory,
    survey: Survey,
    rows: Vec<Row>,
}

impl Preflight {
    pub fn new(inventory: Inventory, config: &Config) -> Self {
        Self { survey: Survey::new(&inventory, &config.catalog), inventory, rows: Vec::new() }
    }

    /// Adds the workloads within PATH, as they would be after `plan`.
    pub fn judge(&mut self, repository: &Repository, config: &Config, plan: &Plan) -> Result<()> {
        self.rows.extend(workloads::judge(&self.inventory, repository, config, plan)?);
        Ok(())
    }

    pub fn has_misfits(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.verdict, Verdict::Never(_)))
    }

    pub fn write(&self, format: Format, out: &mut dyn Write) -> Result<()> {
        match format {
            Format::Text => Ok(text::write(self, out)?),
            Format::Json => Ok(json::write(self, out)?),
        }
    }
}
