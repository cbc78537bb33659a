//! Why a limit that could be migrated stays in its chart, and what to do about it.

use super::helper::FORMAT;
use super::needs::Needs;
use super::rules::UNSUPPORTED_TEMPLATE;
use super::survey::{Sighting, View};
use super::task::FileTask;
use super::upkeep;
use crate::migrate::Outcome;
use crate::migrate::claim_rules::DROPPED_OPTION;
use crate::migrate::findings::{EXTERNAL_CHART, UNSUPPORTED_OPTION};
use crate::model::{DataPath, Problem};

/// What stands against any edit of the chart.
pub fn of_chart(needs: Needs) -> Option<Problem> {
    let Needs { cx, deployed, stored, .. } = needs;
    let chart = &deployed.chart;
    if let Some(archive) = &chart.archive {
        let message = format!(
            "Helm renders the chart `{}` from {}, which cannot be edited",
            chart.name,
            cx.repository.display(archive).display()
        );
        let help = deployed.or_post_render(
            "migrate the archive's chart and pack it again, or unpack it in place of the archive",
        );
        return Some(Problem::new(&EXTERNAL_CHART, DataPath::ROOT, message, help));
    }
    if let Some(flag) = needs.missing_flag() {
        let message =
            format!("the chart's helper was written with `--{flag}`, which this run lacks");
        let help = format!("pass `--{flag}` again, or set `{flag}` in gpu2dra.toml");
        return Some(Problem::new(&UNSUPPORTED_OPTION, DataPath::ROOT, message, help));
    }
    if let Some(option) = needs.missing_option() {
        let message = format!("the chart's helper {}", upkeep::written_with(option));
        return Some(Problem::new(&DROPPED_OPTION, DataPath::ROOT, message, upkeep::KEEP_OR_DROP));
    }
    let (message, help) = match stored.map(|stored| stored.format) {
        Some(format) if format > FORMAT => {
            ("the chart's helper was written by a newer gpu2dra", "upgrade gpu2dra")
        }
        Some(format) if format < FORMAT => (
            "the chart renders this limit, and its helper is in the format of the first release",
            "run `gpu2dra --write --refresh`, which writes the chart's claims anew",
        ),
        _ if !chart.faults.is_empty() => (
            "a file of this chart cannot be read, so no edit can be proved",
            "correct the file that `--check` reports as `unreadable-file`",
        ),
        _ => return None,
    };
    Some(Problem::new(&UNSUPPORTED_TEMPLATE, DataPath::ROOT, message, help))
}

/// Why no form of edit suits a file. The `obstacle` is an object that must keep its limit.
pub fn of_file(needs: Needs, task: &FileTask, obstacle: Option<(&View, &Sighting)>) -> Problem {
    let failure = task.failures.last().map_or("", |(_, why)| why);
    let is_own_fault = obstacle.is_none() && needs.stored.is_none();
    if is_own_fault && needs.has_tailored(task, &needs.coverage(&[])) {
        let message = format!(
            "a chart's helper cannot express the share, the NICs or the selectors of this pod's claims: {failure}"
        );
        let help = "write this claim by hand, or drop the option for this chart with `[[overrides]]` in gpu2dra.toml";
        return Problem::new(
            &UNSUPPORTED_OPTION,
            DataPath::ROOT,
            message,
            needs.deployed.or_post_render(help),
        );
    }
    let obstacle = obstacle.map(|(view, sighting)| (view, &sighting.outcome));
    let (message, help) = match obstacle {
            _ if needs.stored.is_some_and(|stored| stored.is_edited) => (
                "the chart's helper does not convert this limit, and has been edited".to_owned(),
                "restore the helper from history, and run gpu2dra again".to_owned(),
            ),
            Some((view, Outcome::Refused(_, blockers))) => (
                format!(
                    "an edit here would also convert what must keep its limit with {} ({})",
                    view.deployment.describe(needs.cx.repository),
                    blockers.first().rule.id
                ),
                format!("settle the `{}` finding of this template first", blockers.first().rule.id),
            ),
            Some(_) => (
                "an edit here would also convert a workload that is ignored".to_owned(),
                "move the ignored workload to a template file of its own".to_owned(),
            ),
            _ if task.wanted.iter().any(|(_, sighting, _)| sighting.is_beside_claim) => (
                "this limit stands beside a claim that the chart already makes for its container".to_owned(),
                "to resize, remove this limit and change the count where the chart had it: in the values, or on the limit's own line".to_owned(),
            ),
            None if needs.stored.is_some() && task.template.file.text.contains("$dra") => (
                "the lines that make this template's claims do not reach this limit".to_owned(),
                "run `gpu2dra --write --refresh`, which writes the lines that make claims anew".to_owned(),
            ),
            None => (
                format!("this template cannot be migrated: {failure}"),
                needs.deployed.or_post_render("write the pod's claim into the template by hand"),
            ),
        };
    Problem::new(&UNSUPPORTED_TEMPLATE, DataPath::ROOT, message, help)
}
