//! Limits in a chart's values that none of its templates prints.

use std::collections::BTreeSet;

use serde_json::json;

use super::chart::Charts;
use super::review::POST_RENDER;
use super::values::Mention;
use crate::migrate::Context;
use crate::migrate::describe;
use crate::migrate::findings::{EMBEDDED_LIMIT, EXTERNAL_CHART};
use crate::model::{Finding, Plan, Refusal, Step};

pub fn report<'m>(
    cx: &Context,
    charts: &Charts,
    at: usize,
    unreached: impl Iterator<Item = &'m Mention>,
) -> Plan {
    let (chart, mut plan, mut seen) = (&charts.0[at], Plan::default(), BTreeSet::new());
    let is_reportable = |mention: &&Mention| {
        mention.is_limit()
            && cx.config.catalog.device(&mention.demand.resource).is_some()
            && cx.repository.in_scope(&mention.location.path)
    };
    for Mention { at: path, location, .. } in unreached.filter(is_reportable) {
        let Some(Step::Key(key)) = path.0.first() else { continue };
        let is_subcharts = key == "global"
            || charts.0.iter().any(|chart| chart.parents.contains(&(at, key.to_string())));
        // A request repeats its limit.
        if is_subcharts || !seen.insert((&location.path, path.parent().parent())) {
            continue;
        }
        if chart.has_dependency(key, cx.repository) {
            let message = format!(
                "this limit is for the subchart `{key}`, whose templates are not in the repository"
            );
            let help = format!("migrate that chart, unpack it into `charts/`, or {POST_RENDER}");
            let subchart = json!({"kind": "Chart", "metadata": {"name": key.as_str()}});
            let workload = describe(&subchart, location.clone(), location.span);
            plan.refused.push(Refusal::new(
                workload,
                Finding::new(&EXTERNAL_CHART, location.clone(), message, help),
            ));
        } else if charts.around(&location.path).is_some() {
            let message =
                format!("no pod in the chart `{}` was found to take this limit", chart.name);
            let help =
                format!("remove it if it is unused; else pass `--all-charts`, or {POST_RENDER}");
            plan.findings.push(Finding::new(&EMBEDDED_LIMIT, location.clone(), message, help));
        }
    }
    plan
}
