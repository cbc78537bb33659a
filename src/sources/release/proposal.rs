//! The change that migrates one release, as data.

use std::path::PathBuf;

use serde_json::Value;

use super::patches::Patch;
use super::values::Operation;
use crate::deploy::Written;
use crate::migrate::Migrated;
use crate::model::{Assurance, Change, Data, DataPath, Problem, Replan};
use crate::sources::deployed::set_labels;

/// Labels that follow the chart's version, or that would make Helm take a template for its own.
const HELM_LABELS: [&str; 5] = [
    "helm.sh/chart",
    "chart",
    "heritage",
    "app.kubernetes.io/version",
    "app.kubernetes.io/managed-by",
];

#[derive(Default)]
pub struct Proposal {
    pub edits: Vec<DocumentEdit>,
    pub new_files: Vec<(PathBuf, String)>,
    /// Documents that its files of templates gain or lose.
    pub template_edits: Vec<Change>,
    /// The new ResourceClaimTemplates, each once.
    pub templates: Vec<Value>,
    pub consequences: Consequences,
    /// The release's values afterwards, weakest first.
    pub layers: Vec<Value>,
    /// Its patches afterwards, if it gains any.
    pub patches: Option<Vec<Patch>>,
    pub assurance: Assurance,
}

/// What comes with the decisions on a release's workloads.
#[derive(Default)]
pub struct Consequences {
    pub notes: Vec<Problem>,
    /// Edits of other objects, such as a quota.
    pub changes: Vec<Change>,
    pub needs: Vec<String>,
    /// Set if each of them only changes claims that the workload has.
    pub replan: Option<Replan>,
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
    /// One that has no edits yet.
    pub fn of<'d>(decisions: impl Iterator<Item = &'d Migrated> + Clone) -> Self {
        let mut templates: Vec<Value> = Vec::new();
        for decision in decisions.clone() {
            let labels = decision.object["metadata"]["labels"].entries().filter(|(key, value)| {
                !HELM_LABELS.contains(&key.as_str()) && !value.text().contains("{{")
            });
            let labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
            for template in &decision.templates {
                if !templates.iter().any(|known| is_same_claim(known, template)) {
                    let mut template = template.clone();
                    set_labels(&mut template, &labels);
                    templates.push(template);
                }
            }
        }
        Self { templates, consequences: Consequences::of(decisions), ..Self::default() }
    }
}

fn is_same_claim(a: &Value, b: &Value) -> bool {
    let may_meet = a.namespace().zip(b.namespace()).is_none_or(|(a, b)| a == b);
    may_meet && a["kind"] == b["kind"] && a.name() == b.name() && a["spec"] == b["spec"]
}

impl Consequences {
    pub fn of<'d>(decisions: impl Iterator<Item = &'d Migrated> + Clone) -> Self {
        let replan = decisions.clone().map(|decision| decision.replan).min().flatten();
        let mut all = Self { replan, ..Self::default() };
        for decision in decisions {
            all.notes.extend_from_slice(&decision.problems);
            all.changes.extend_from_slice(&decision.changes);
            all.needs.extend_from_slice(&decision.needs);
        }
        all
    }
}
