//! What was done, what the cluster needs first, and the notes that go with the fixes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::contents::{Entry, Mode, Report};
use super::job_log::readable;
use super::terminal::position;
use crate::catalog::sharing::SHARING;
use crate::migrate::claim_rules::UNUSED_TEMPLATE;
use crate::model::{Assurance, Migration, Replan, Severity};
use crate::text::{listing, plural};

const SEPARATE_POOLS: &str = "no device plugin for these devices on the nodes that run the driver, and CDI switched on there";
const EXTENDED_RESOURCES: &str = "A refused workload keeps its limit. From Kubernetes 1.36, a DRA driver can serve a limit for whole GPUs.";

pub fn summary(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut needs: BTreeSet<&str> =
        report.migrations().flat_map(|migration| migration.needs.iter()).collect();
    SHARING.shares.drop_superseded(&mut needs);
    if report.mode != Mode::Check {
        notes(report, out)?;
        if !needs.is_empty() {
            writeln!(out, "Before you apply the result, the cluster needs:")?;
            needs
                .into_iter()
                .chain([SEPARATE_POOLS])
                .try_for_each(|need| writeln!(out, "  - {}", readable(need)))?;
            writeln!(out)?;
        }
        let assurances: BTreeSet<Assurance> =
            report.migrations().map(|migration| migration.assurance).collect();
        for assurance in assurances {
            if let Assurance::Structural(advice) = assurance {
                writeln!(out, "{advice}")?;
            }
        }
        if report.refused() > 0 {
            writeln!(out, "{EXTENDED_RESOURCES}")?;
        }
    }
    writeln!(out, "{}", verdict(report))?;
    next_step(report).map_or(Ok(()), |step| writeln!(out, "Next: {step}"))
}

/// For what `--write` does not solve, which the verdict already offers.
fn next_step(report: &Report) -> Option<String> {
    if report.refused() + report.manual() > 0 {
        let command = report.command(" --inventory");
        return Some(format!("`{command}` shows what is left, and the step that frees the most."));
    }
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for (finding, _) in report.parts.iter().flat_map(|part| part.plan.all_findings()) {
        if finding.severity == Severity::Error && !finding.fixable {
            *counts.entry(finding.rule.id).or_default() += 1;
        }
    }
    let (rule, _) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    Some(format!("follow the help under each error; `gpu2dra explain {rule}` says more."))
}

fn notes(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut groups: BTreeMap<_, Vec<Entry>> = BTreeMap::new();
    let is_note_on_fix =
        |entry: &Entry| entry.finding.severity == Severity::Note && entry.migration.is_some();
    for entry in report.entries(is_note_on_fix) {
        groups
            .entry((entry.finding.rule.id, &entry.finding.message, &entry.finding.help))
            .or_default()
            .push(entry);
    }
    for ((rule, message, help), group) in &groups {
        let others =
            if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
        writeln!(
            out,
            "note[{rule}]: {}; {} ({}{others})",
            readable(message),
            readable(help),
            position(&group[0])
        )?;
    }
    if groups.is_empty() { Ok(()) } else { writeln!(out) }
}

fn verdict(report: &Report) -> String {
    let (refused, searched) = (report.refused(), plural(report.files(), "file"));
    let changed: BTreeSet<_> = report
        .migrations()
        .flat_map(|migration| &migration.fix.changes)
        .map(|change| change.path.as_os_str())
        .collect();
    let files = plural(changed.len(), "file");
    let work = |is_done| format!("{} in {files}", work(report, is_done));
    let manual = report.manual();
    let left = match manual {
        0 => format!("{refused} refused"),
        _ => format!("{refused} refused, {manual} manual"),
    };
    match (report.mode, report.count(Severity::Error), report.count(Severity::Warning)) {
        (Mode::Check, 0, 0) if manual == 0 => format!("All checks passed in {searched}."),
        (Mode::Check, errors, warnings) => {
            let (errors, warnings) = (plural(errors, "error"), plural(warnings, "warning"));
            let mut sentences = vec![format!("Found {errors} and {warnings} in {searched}.")];
            if !changed.is_empty() {
                let command = report.command(&format!(" --write{}", missing_flags(report)));
                sentences.push(format!("`{command}` would {}.", work(false)));
            }
            if manual > 0 {
                sentences.push(format!("{} must be migrated by hand.", plural(manual, "request")));
            }
            sentences.join(" ")
        }
        _ if changed.is_empty() && manual > 0 => {
            format!("No limit in {searched} can be rewritten; {left}.")
        }
        _ if changed.is_empty() => format!("Nothing to migrate in {searched}; {left}."),
        (Mode::Preview, ..) => format!("Would {}; {left}. Run with --write to apply.", work(false)),
        (Mode::Applied, ..) => {
            let work = work(true);
            format!("{}{}; {left}.", work[..1].to_uppercase(), &work[1..])
        }
    }
}

/// Such as "migrate 2 workloads and resize 1 workload".
fn work(report: &Report, is_done: bool) -> String {
    let replans = |wanted| {
        let all = report.migrations().flat_map(|migration| &migration.replans);
        all.filter(|replan| **replan == wanted).count()
    };
    let (resized, refreshed) = (replans(Replan::Resize), replans(Replan::Refresh));
    let migrated = report.migrated() - resized - refreshed;
    let is_repair = |it: &&Migration| it.workloads.is_empty() && pruned(it) == 0;
    let repairs = report.migrations().filter(is_repair).count();
    let removed: usize = report.migrations().map(pruned).sum();
    let first = match repairs {
        0 => plural(migrated, "workload"),
        _ if migrated == 0 => plural(repairs, "DRA object"),
        _ => format!("{} and {}", plural(migrated, "workload"), plural(repairs, "DRA object")),
    };
    let steps = [
        (migrated + repairs, ["migrate", "migrated"], first),
        (resized, ["resize", "resized"], plural(resized, "workload")),
        (refreshed, ["refresh", "refreshed"], plural(refreshed, "workload")),
        (removed, ["remove", "removed"], plural(removed, "unused template")),
    ];
    let taken = steps.into_iter().filter(|(count, ..)| *count > 0);
    listing(taken.map(|(_, verb, what)| format!("{} {what}", verb[usize::from(is_done)])), "and")
}

fn pruned(migration: &Migration) -> usize {
    migration.findings.iter().filter(|finding| finding.rule == &UNUSED_TEMPLATE).count()
}

/// What `--write` needs to make these fixes, beside the arguments of this run.
fn missing_flags(report: &Report) -> String {
    let refreshes = report.migrations().any(|it| it.replans.contains(&Replan::Refresh));
    let prunes = report.migrations().any(|migration| pruned(migration) > 0);
    let flags = [(refreshes, " --refresh"), (prunes, " --prune")];
    let is_given = |flag: &str| report.arguments.split(' ').any(|word| word == flag.trim_start());
    let missing = flags.into_iter().filter(|(is_needed, flag)| *is_needed && !is_given(flag));
    missing.map(|(_, flag)| flag).collect()
}
