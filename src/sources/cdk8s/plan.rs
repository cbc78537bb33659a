//! Migrates each construct in the plainest way that passes the check of the edited program.

use std::collections::BTreeSet;

use super::candidate::Candidate;
use super::checks::ClaimedClasses;
use super::draft::Draft;
use super::orphans;
use super::rewrite::{Direct, Goal, Rewrite, Runtime, faults};
use crate::migrate::findings::{LEGACY_LIMIT, UNSAFE_EDIT};
use crate::migrate::{Context, Migrated};
use crate::model::{Assurance, DataPath, Location, Migration, Plan, Problem};
use crate::render::cdk8s::Analysis;

const ADVICE: &str =
    "cdk8s programs were not run; compare what `cdk8s synth` writes before and after";

/// How a construct is rewritten, from the plainest result to the most cautious edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Strategy {
    /// Claims and templates are written out.
    Direct,
    /// The helper, with the counts in its call where they can be moved.
    Lifted,
    /// The helper, with the limits left for it to find.
    Wrapped,
    /// Every strategy has failed its proof.
    Exhausted,
}

/// A construct that can be migrated, and the strategy that is being tried for it.
struct Attempt<'a, 'p> {
    /// The construct's index in the analysis.
    index: usize,
    candidate: Candidate<'a, 'p>,
    migrated: Box<Migrated>,
    strategy: Strategy,
}

pub(super) fn plan(cx: &Context, analysis: &Analysis) -> Plan {
    let mut plan = Plan::default();
    let mut attempts = attempts(cx, analysis, &mut plan);
    while !attempts.is_empty() {
        let rewrites = rewrites(&mut attempts, &mut plan);
        let draft = Draft::of(cx, analysis.project, &rewrites);
        let goals = attempts.iter().zip(&rewrites).map(|(attempt, rewrite)| match rewrite {
            Rewrite::Direct(_) => (
                attempt.index,
                Goal::WrittenOut { sample: &attempt.candidate.sample, migrated: &attempt.migrated },
            ),
            Rewrite::Runtime(_) => (attempt.index, Goal::PassedToHelper),
        });
        match faults(analysis, &draft.edits, &draft.helpers, &goals.collect()) {
            Some(wrong) if wrong.is_empty() => {
                for (fix, members) in draft.fixes(&rewrites) {
                    let assurance = Assurance::Structural(ADVICE);
                    let mut migration = Migration { fix, assurance, ..Migration::default() };
                    members.into_iter().for_each(|index| attempts[index].record(&mut migration));
                    plan.migrations.push(migration);
                }
                break;
            }
            wrong => fall_back(&mut attempts, &wrong.unwrap_or_default()),
        }
    }
    plan.absorb(orphans::report(cx, analysis));
    plan
}

impl Attempt<'_, '_> {
    fn record(&mut self, migration: &mut Migration) {
        let Self { candidate, migrated, strategy, .. } = self;
        let workload = candidate.workload();
        tracing::debug!(
            "{}: migrated {} `{}` ({strategy:?})",
            workload.location.path.display(),
            workload.kind,
            workload.name
        );
        migrated.problems.retain(|problem| !candidate.is_silenced(problem.rule));
        // `Migrated::record` reserves exactly what it adds, which would copy a long list each time.
        migration.workloads.reserve(1);
        migration.findings.reserve(1 + migrated.problems.len());
        migrated.record(migration, workload, |path| candidate.construct.locate(path));
    }
}

fn attempts<'a, 'p>(
    cx: &'a Context,
    analysis: &'a Analysis<'p>,
    plan: &mut Plan,
) -> Vec<Attempt<'a, 'p>> {
    let (mut attempts, claimed) = (Vec::new(), ClaimedClasses::of(analysis));
    for (index, construct) in analysis.constructs.iter().enumerate() {
        let limits = analysis.pending(construct);
        if limits.is_empty() {
            continue;
        }
        let candidate = Candidate::new(cx, analysis, construct, limits);
        let Location { path, line, .. } = candidate.workload().location;
        if !cx.repository.in_scope(&path) || candidate.is_silenced(&LEGACY_LIMIT) {
            tracing::debug!("{}:{line}: skipped, as it is outside PATH or ignored", path.display());
            continue;
        }
        match candidate.review(&claimed) {
            Ok(Some(migrated)) => {
                let strategy =
                    if candidate.needs_helper() { Strategy::Lifted } else { Strategy::Direct };
                attempts.push(Attempt { index, candidate, migrated, strategy });
            }
            Ok(None) => {}
            Err(blockers) => plan.refused.extend(candidate.refusal(blockers)),
        }
    }
    attempts
}

/// Refuses and drops the attempts that cannot be rewritten, and gives a rewrite for each of the others.
fn rewrites<'p>(attempts: &mut Vec<Attempt<'_, 'p>>, plan: &mut Plan) -> Vec<Rewrite<'p>> {
    let mut directs = directs(attempts).into_iter();
    let mut rewrites = Vec::new();
    attempts.retain_mut(|attempt| {
        let rewrite = match (directs.next().flatten(), attempt.strategy) {
            (Some(direct), _) => Ok(Rewrite::Direct(direct)),
            (None, Strategy::Exhausted) => {
                let message =
                    "this cannot be edited safely: the edited program would make other objects";
                let help = "write this workload more plainly, or migrate it by hand";
                Err(Problem::new(&UNSAFE_EDIT, DataPath::ROOT, message, help).into())
            }
            (None, strategy) => {
                attempt.strategy =
                    if strategy == Strategy::Direct { Strategy::Lifted } else { strategy };
                Runtime::plan(
                    &attempt.candidate,
                    &attempt.migrated,
                    attempt.strategy == Strategy::Lifted,
                )
                .map(Rewrite::Runtime)
            }
        };
        rewrite
            .map(|rewrite| rewrites.push(rewrite))
            .map_err(|blockers| plan.refused.extend(attempt.candidate.refusal(blockers)))
            .is_ok()
    });
    rewrites
}

/// A literal that several constructs share changes for all of them, or for none.
fn directs<'p>(attempts: &[Attempt<'_, 'p>]) -> Vec<Option<Direct<'p>>> {
    let mut names = BTreeSet::new();
    let plan = |attempt: &Attempt<'_, 'p>| {
        (attempt.strategy == Strategy::Direct)
            .then(|| Direct::plan(&attempt.candidate, &attempt.migrated, &mut names))
            .flatten()
    };
    let mut directs: Vec<Option<Direct>> = attempts.iter().map(plan).collect();
    loop {
        let shared = attempts.first().map_or(Vec::new(), |attempt| {
            Direct::conflicts(&attempt.candidate.analysis.eval, &directs)
        });
        if shared.is_empty() {
            return directs;
        }
        shared.into_iter().for_each(|index| directs[index] = None);
    }
}

/// Moves the attempts whose constructs came out `wrong` on to their next strategy.
///
/// If only other constructs did, it is not known which edit reached them. Then the attempts with the
/// least cautious strategy move on, since those edit the most.
fn fall_back(attempts: &mut [Attempt], wrong: &BTreeSet<usize>) {
    let is_culprit_known = attempts.iter().any(|attempt| wrong.contains(&attempt.index));
    let least_cautious = attempts.iter().map(|attempt| attempt.strategy).min();
    let is_suspect = |attempt: &Attempt| {
        if is_culprit_known {
            wrong.contains(&attempt.index)
        } else {
            Some(attempt.strategy) == least_cautious
        }
    };
    for attempt in attempts.iter_mut().filter(|attempt| is_suspect(attempt)) {
        attempt.strategy = match attempt.strategy {
            Strategy::Direct => Strategy::Lifted,
            Strategy::Lifted => Strategy::Wrapped,
            Strategy::Wrapped | Strategy::Exhausted => Strategy::Exhausted,
        };
    }
}
