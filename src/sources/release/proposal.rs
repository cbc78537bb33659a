//! The change that migrates one release, as data.

use std::path::PathBuf;

use serde_json::Value;

use super::patches::Patch;
use super::values::Operation;
use crate::deploy::Written;
use crate::migrate::Migrated;
use crate::model::{Assurance, DataPath};

#[derive(Default)]
pub struct Proposal {
    pub edits: Vec<DocumentEdit>,
    pub new_files: Vec<(PathBuf, String)>,
    /// The decision on each of its workloads.
    pub decisions: Vec<Migrated>,
    /// The release's values afterwards, weakest first.
    pub layers: Vec<Value>,
    /// Its patches afterwards, if it gains any.
    pub patches: Option<Vec<Patch>>,
    pub assurance: Assurance,
}

pub struct DocumentEdit {
    pub target: Written,
    /// Where the paths start, if `target` is a string that holds YAML.
    pub within: Option<DataPath>,
    pub operations: Vec<(DataPath, Operation)>,
}

impl DocumentEdit {
    pub fn new(target: Written, operations: Vec<(DataPath, Operation)>) -> Self {
        Self { target, within: None, operations }
    }
}

impl Proposal {
    /// Each once.
    pub fn templates(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for template in self.decisions.iter().flat_map(|decision| &decision.templates) {
            if !all.contains(template) {
                all.push(template.clone());
            }
        }
        all
    }
}
