//! Applies the rows of the catalog's table of hazards to one pod.

use std::sync::LazyLock;

use super::assessment::Assessment;
use super::facts::Facts;
use super::pod::AssessedPod;
use super::rules::{self, BATCH_SCHEDULER, NODE_LABELS};
use crate::catalog::hazards::{FactKind, HAZARDS, Hazard};
use crate::dra::lift::REQUIRED_AFFINITY;
use crate::model::{DataPath, Problem, Severity};

/// Schedulers that allocate claims, each with what to switch on for that.
pub static SCHEDULERS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let rows = HAZARDS.hazards.iter().filter(|row| row.rule == BATCH_SCHEDULER.id);
    let named = |row: &'static Hazard| {
        let names = row.when.iter().flat_map(|condition| &condition.is);
        names.map(|name| (name.as_str(), row.help.as_str()))
    };
    rows.flat_map(named).collect()
});

/// The fields of a pod spec that can forbid its migration, or change its claims.
pub fn deciding_fields() -> impl Iterator<Item = &'static str> {
    let refusing =
        HAZARDS.hazards.iter().filter(|row| rules::with_id(&row.rule).severity == Severity::Error);
    let fields = refusing
        .flat_map(|row| row.when.iter().chain(&row.unless))
        .filter(|condition| condition.fact == FactKind::Field)
        .flat_map(|condition| condition.keys.iter().map(String::as_str));
    fields.chain(["schedulerName", "nodeSelector", REQUIRED_AFFINITY])
}

pub(super) fn assess(pod: &AssessedPod, facts: &Facts, assessment: &mut Assessment) {
    for row in &HAZARDS.hazards {
        let gone = if row.rule == NODE_LABELS.id { &assessment.replaced_labels[..] } else { &[] };
        let problems = problems(row, pod, facts, gone);
        if problems.is_empty() {
            continue;
        }
        problems.into_iter().for_each(|problem| assessment.raise(problem, pod.settings));
        if row.plain_for.is_some() {
            assessment.plain_for.clone_from(&row.plain_for);
        }
        if pod.settings.claims.topology.is_required() {
            assessment.needs.extend(row.constraints_need.clone());
        }
    }
}

/// One for each message that the row gives, but for the facts at `gone`.
fn problems(
    row: &'static Hazard,
    pod: &AssessedPod,
    facts: &Facts,
    gone: &[DataPath],
) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    let Some(device) = pod.devices.iter().find(|device| row.concerns(device)) else {
        return problems;
    };
    let is_met = |condition| facts.meeting(condition).next().is_some();
    if !row.when.iter().any(is_met) || row.unless.iter().any(is_met) {
        return problems;
    }
    let met = row.when.iter().flat_map(|condition| facts.meeting(condition));
    for fact in met.filter(|fact| !gone.contains(&fact.at)) {
        // The user's text goes in last, so that nothing in it is replaced.
        let fill = |text: &str| {
            text.replace("{resource}", &device.resource)
                .replace("{class}", pod.class(device))
                .replace("{value}", fact.value())
        };
        let (message, help) = (fill(&row.message), fill(&row.help));
        if problems.iter().all(|known| known.message != message) {
            let problem = Problem::new(rules::with_id(&row.rule), fact.at.clone(), message, help);
            problems.push(fact.explain(problem));
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::migrate::hazards::search::pattern;

    #[test]
    fn every_row_has_a_rule_and_valid_patterns() {
        for row in &HAZARDS.hazards {
            assert_eq!(rules::with_id(&row.rule).id, row.rule);
            assert!(!row.when.is_empty() && !row.message.is_empty() && !row.help.is_empty());
        }
        for row in &HAZARDS.advisories {
            assert_eq!(rules::with_id(&row.rule).severity, Severity::Warning, "{}", row.rule);
            pattern(&row.given);
            pattern(&row.at.replace("{resource}", "a").replace("{metric}", "a"));
        }
        assert!(HAZARDS.operator_settings.iter().all(|row| !pattern(&row.pattern).is_match("")));
    }
}
