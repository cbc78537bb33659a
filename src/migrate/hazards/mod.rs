//! What else read the limit, and what a rewrite would therefore break.

mod advisories;
mod assessment;
mod budget;
mod budgets;
mod clusters;
mod facts;
mod operator_facts;
mod operators;
mod placement;
mod plugins;
mod pod;
mod quota;
mod quota_patch;
mod rules;
mod search;
mod surroundings;
mod table;

pub(super) use assessment::Assessment;
pub use assessment::unless_allowed;
pub use clusters::{ClusterMap, Clusters, Overlap};
pub(super) use facts::{Fact, Facts};
pub(super) use operators::{Declared, Lookup, OperatorView};
pub(super) use pod::AssessedPod;
pub use rules::*;
pub use surroundings::{Rendered, Surroundings, needles};
pub use table::SCHEDULERS;
pub(super) use table::deciding_fields;

pub(super) fn facts<'a>(pod: &'a AssessedPod, surroundings: &'a Surroundings) -> Facts<'a> {
    let mut facts = Facts::of(pod, &surroundings.plugins, &surroundings.clusters);
    operator_facts::add(pod, surroundings.operators_for(pod.file), &mut facts);
    facts
}

pub(super) fn assess(pod: &AssessedPod, facts: &Facts, surroundings: &Surroundings) -> Assessment {
    let mut assessment = Assessment::default();
    placement::assess(pod, facts, &mut assessment);
    table::assess(pod, facts, &mut assessment);
    surroundings.budgets.assess(pod, &surroundings.clusters, &mut assessment);
    assessment
}
