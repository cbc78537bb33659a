//! The constructs that can be migrated, resized or refreshed, each with the ways to try.

use std::collections::VecDeque;
use std::path::Path;

use super::candidate::Candidate;
use super::checks::ClaimedClasses;
use super::deployed_claims::DeployedClaims;
use super::inline::InlineTemplates;
use super::rewrite::{Recount, Rewrite};
use super::rules::dropped_template;
use crate::dra::{ClaimSpec, Field};
use crate::migrate::claim_rules::NOT_REFRESHED;
use crate::migrate::findings::{LEGACY_LIMIT, UNSAFE_EDIT};
use crate::migrate::{Blockers, Context, Migrated, Outcome};
use crate::model::{DataPath, Finding, Location, Migration, Plan, Problem, Replan};
use crate::render::cdk8s::{Analysis, Construct};

/// How a construct is rewritten, from the widest edit to the most cautious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strategy {
    /// Claims and templates are written out.
    Direct,
    /// The helper's call gets another count.
    Recount,
    /// The helper, with the counts in its call where they can be moved.
    Lifted,
    /// The helper, with the limits left for it to find.
    Wrapped,
}

pub(super) struct Attempt<'a, 'p> {
    /// The construct's index in the analysis.
    pub index: usize,
    pub candidate: Candidate<'a, 'p>,
    pub migrated: Box<Migrated>,
    /// Those that have not failed. The first is being tried.
    pub strategies: VecDeque<Strategy>,
    /// The rewrite by the first strategy, once it is planned.
    pub rewrite: Option<Rewrite<'p>>,
    /// Why the helper cannot be used.
    pub blockers: Option<Blockers>,
}

pub(super) fn attempts<'a, 'p>(
    cx: &'a Context,
    analysis: &'a Analysis<'p>,
    inline: &'a InlineTemplates<'p>,
    deployed: &DeployedClaims,
    plan: &mut Plan,
) -> Vec<Attempt<'a, 'p>> {
    let (mut attempts, claimed) = (Vec::new(), ClaimedClasses::of(analysis));
    for (index, construct) in analysis.constructs.iter().enumerate() {
        let (limits, beside_counts) =
            (analysis.pending(construct), Recount::limits(analysis, construct));
        let is_recount = limits.is_empty() && !beside_counts.is_empty();
        let candidate = match is_recount {
            true => Candidate::new(cx, analysis, construct, beside_counts).already_migrated(),
            false if limits.is_empty() && !may_refresh(cx, construct, inline) => continue,
            false => Candidate::new(cx, analysis, construct, limits).among(inline),
        };
        let Location { path, line, .. } = candidate.workload().location;
        let is_ignored = || !candidate.limits.is_empty() && candidate.is_silenced(&LEGACY_LIMIT);
        if !cx.repository.in_scope(&path) || is_ignored() {
            tracing::debug!("{}:{line}: skipped, as it is outside PATH or ignored", path.display());
            continue;
        }
        let migrated = match is_recount {
            true => recount(&candidate),
            false if candidate.limits.is_empty() => refresh(&candidate, plan),
            false => candidate.review(&claimed).unwrap_or_else(|blockers| {
                plan.refused.extend(candidate.refusal(blockers));
                None
            }),
        };
        let Some(migrated) = migrated else { continue };
        let strategies = if is_recount {
            [Strategy::Recount].into()
        } else {
            strategies(&candidate, &migrated, deployed)
        };
        attempts.push(Attempt {
            index,
            candidate,
            migrated,
            strategies,
            rewrite: None,
            blockers: None,
        });
    }
    attempts
}

fn may_refresh(cx: &Context, construct: &Construct, inline: &InlineTemplates) -> bool {
    !inline.is_empty()
        && cx.config.settings(&construct.call.module.file.path).refresh
        && construct
            .tree
            .walk()
            .iter()
            .any(|(at, _)| at.last_key() == Some("resourceClaimTemplateName"))
}

fn refresh(candidate: &Candidate, plan: &mut Plan) -> Option<Box<Migrated>> {
    match candidate.outcome() {
        Outcome::Migrated(migrated) => {
            Some(migrated).filter(|it| !candidate.is_silenced(it.rule()))
        }
        Outcome::Untouched(problems) => {
            let warnings = problems.into_iter().filter(|problem| problem.rule == &NOT_REFRESHED);
            plan.findings.extend(warnings.map(|problem| warning(candidate, problem)));
            None
        }
        Outcome::Refused(..) => None,
    }
}

fn warning(candidate: &Candidate, problem: Problem) -> Finding {
    let workload = candidate.workload();
    problem.found_at(workload.location).within(workload.extent)
}

fn recount(candidate: &Candidate) -> Option<Box<Migrated>> {
    let mut migrated = candidate.for_report(candidate.migrate(&candidate.sample).ok()??);
    (migrated.replan, migrated.changes, migrated.needs) = (Some(Replan::Resize), vec![], vec![]);
    migrated.problems = vec![dropped_template("this workload")];
    Some(migrated)
}

/// A ladder takes some ninety lines to write out, so it goes through the helper where it can.
/// So does a shared claim that is yet to be defined, since the helper defines it just once.
fn strategies(
    candidate: &Candidate,
    migrated: &Migrated,
    deployed: &DeployedClaims,
) -> VecDeque<Strategy> {
    use Strategy::{Direct, Lifted, Wrapped};
    let mut specs = migrated.templates.iter().filter_map(|it| ClaimSpec::of(&Field::certain(it)));
    let has_ladder = specs.any(|spec| spec.requests.iter().any(|it| it.is_first_available));
    let folder = candidate.construct.call.module.file.path.parent().unwrap_or(Path::new(""));
    let may_have_helper = !candidate.analysis.project.helpers.is_empty()
        || candidate.cx.repository.in_scope(&folder.join("claim.ts"));
    let defines_claim = deployed.lacks_one_for(&candidate.bare, migrated, &candidate.namespaces);
    match (has_ladder || defines_claim) && may_have_helper {
        _ if candidate.needs_helper() => [Lifted, Wrapped].into(),
        true => [Lifted, Wrapped, Direct].into(),
        false => [Direct, Lifted, Wrapped].into(),
    }
}

impl Attempt<'_, '_> {
    pub fn strategy(&self) -> Option<Strategy> {
        self.strategies.front().copied()
    }

    pub fn move_on(&mut self) {
        self.strategies.pop_front();
        self.rewrite = None;
    }

    /// For an attempt whose strategies have all failed.
    pub fn give_up(self, plan: &mut Plan) {
        let blockers = self.blockers.unwrap_or_else(|| {
            let message =
                "this cannot be edited safely: the edited program would make other objects";
            let help = "write this workload more plainly, or migrate it by hand";
            Problem::new(&UNSAFE_EDIT, DataPath::ROOT, message, help).into()
        });
        let (candidate, Problem { message, help, .. }) = (&self.candidate, blockers.first());
        if candidate.limits.is_empty() {
            let message = format!("not refreshed: {message}");
            let problem = Problem::new(&NOT_REFRESHED, DataPath::ROOT, message, help.clone());
            plan.findings.push(warning(candidate, problem));
        } else if !candidate.analysis.pending(candidate.construct).is_empty() {
            plan.refused.extend(candidate.refusal(blockers));
        }
    }

    pub fn record(&mut self, migration: &mut Migration) {
        let Self { candidate, migrated, strategies, .. } = self;
        let workload = candidate.workload();
        tracing::debug!(
            "{}: migrated {} `{}` ({:?})",
            workload.location.path.display(),
            workload.kind,
            workload.name,
            strategies[0]
        );
        migrated.problems.retain(|problem| !candidate.is_silenced(problem.rule));
        // `Migrated::record` reserves exactly what it adds, which would copy a long list each time.
        migration.workloads.reserve(1);
        migration.findings.reserve(1 + migrated.problems.len());
        migrated.record(migration, workload, |path| candidate.construct.locate(path));
    }
}
