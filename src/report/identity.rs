//! What a finding is, wherever its lines move to.

use std::collections::HashMap;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::contents::{Entry, Report};
use crate::model::{Finding, Plan, Workload};
use crate::text::{Span, hex};

/// The workloads of a plan, by their place.
#[derive(Default)]
pub struct Subjects<'p>(HashMap<(&'p Path, Span), &'p Workload>);

impl<'p> Subjects<'p> {
    pub fn of(plan: &'p Plan) -> Self {
        let migrated = plan.migrations.iter().flat_map(|migration| &migration.workloads);
        let all = migrated.chain(plan.refused.iter().map(|refusal| &refusal.workload));
        Self(all.map(|workload| ((&*workload.location.path, workload.extent), workload)).collect())
    }

    /// The kind, namespace and name of the workload that a finding is about; empty if it is about none.
    pub fn name(&self, finding: &Finding) -> String {
        let workload = self.0.get(&(&*finding.location.path, finding.extent));
        workload.copied().map(qualified_name).unwrap_or_default()
    }
}

pub fn qualified_name(Workload { kind, namespace, name, .. }: &Workload) -> String {
    format!("{kind}/{}/{name}", namespace.as_deref().unwrap_or_default())
}

/// One for each entry: all different, and the same from run to run while the finding stays in its file.
pub fn fingerprints(report: &Report, entries: &[Entry]) -> Vec<String> {
    let subjects: HashMap<&Path, Subjects> = report
        .parts
        .iter()
        .map(|part| (part.repository.root(), Subjects::of(&part.plan)))
        .collect();
    let mut seen: HashMap<String, usize> = HashMap::new();
    let fingerprint = |entry: &Entry| {
        let Finding { rule, location, message, .. } = entry.finding;
        let subject = subjects[entry.repository.root()].name(entry.finding);
        let identity = [rule.id, &entry.git_path(&location.path), &subject, message].join("\0");
        let ordinal = seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        let digest = Sha256::digest(format!("{identity}\0{ordinal}"));
        hex(&digest[..16])
    };
    entries.iter().map(fingerprint).collect()
}
