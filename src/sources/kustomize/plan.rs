//! Settles which workloads of a family are migrated, and offers their fixes.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::layers::BuiltCopy;
use super::rules::{UNFOLLOWED, unfollowed};
use super::solve::{self, Draft};
use super::survey::Survey;
use super::{blockers, edits, report, unreached, verify};
use crate::migrate::claim_rules::STALE_CLAIM;
use crate::migrate::findings::{LEGACY_LIMIT, unsafe_edit};
use crate::migrate::{Blockers, Outcome};
use crate::model::{DataPath, Migration, Plan, Problem, Replan};
use crate::render::kustomize::{Address, ObjectOrigin};
use crate::repository::Topics;

/// Each attempt builds the whole family, and leaves out all that went wrong in the one before.
const MAX_ATTEMPTS: usize = 10;

pub fn plan(survey: &Survey) -> Plan {
    let mut planner =
        Planner { survey, plan: unreached::findings(survey), chosen: BTreeSet::new() };
    survey.candidates.keys().for_each(|origin| planner.consider(origin));
    let mut offers = Vec::new();
    if let Some(draft) = planner.solve() {
        for (workloads, documents) in draft.groups() {
            offers.extend(
                planner
                    .offer(&draft, &workloads, &documents)
                    .map(|migration| (migration, workloads)),
            );
        }
    }
    let mut plan = planner.plan;
    plan.findings.extend(report::warnings(survey));
    let patched = survey.candidates.iter().filter(|(_, found)| found.mentions.len() > 1);
    let at_patches = |(origin, _)| report::appearances(survey, origin).into_iter().skip(1);
    plan.patched.extend(patched.flat_map(at_patches));
    if survey.cx.config.verify {
        verify::verify(survey, &mut offers, &mut plan);
    }
    plan.migrations.extend(offers.into_iter().map(|(migration, _)| migration));
    plan
}

struct Planner<'s, 'a> {
    survey: &'s Survey<'a>,
    plan: Plan,
    /// The workloads that nothing has ruled out so far.
    chosen: BTreeSet<ObjectOrigin>,
}

impl<'a> Planner<'_, 'a> {
    fn consider(&mut self, origin: &ObjectOrigin) {
        let Survey { cx, workspace, candidates, .. } = self.survey;
        let mut addresses = candidates[origin].mentions.iter().map(|mention| &mention.address);
        let is_refresh =
            |(build, copy): &BuiltCopy| match &self.survey.as_built(*build, copy).outcome {
                Outcome::Migrated(migrated) => migrated.replan == Some(Replan::Refresh),
                outcome => matches!(outcome, Outcome::Untouched(_)),
            };
        let rule = || {
            if candidates[origin].copies.iter().all(is_refresh) {
                &STALE_CLAIM
            } else {
                &LEGACY_LIMIT
            }
        };
        let is_ignored = addresses.clone().chain([&origin.address]).any(|address| {
            cx.repository.mentions(&address.file, Topics::IGNORE_COMMENT)
                && cx.ignores.silences(
                    rule(),
                    &address.file,
                    workspace.locate(address, &DataPath::ROOT).1,
                )
        });
        if is_ignored {
            tracing::debug!("{}: a workload has an ignore comment", origin.address.file.display());
        } else if !addresses.any(|address| cx.repository.in_scope(&address.file)) {
            report::refuse_from_outside(self.survey, origin, &mut self.plan);
        } else if let Some(blockers) = blockers::blockers(self.survey, origin) {
            self.refuse(origin, &blockers);
        } else {
            self.chosen.insert(origin.clone());
        }
    }

    fn refuse(&mut self, origin: &ObjectOrigin, blockers: &Blockers) {
        self.chosen.remove(origin);
        report::refuse(self.survey, origin, blockers, &mut self.plan);
    }

    /// Leaves out workloads until the rest can be migrated.
    fn solve(&mut self) -> Option<Draft<'a>> {
        // A workload that fails gets a second chance, with no correction of it in a component.
        let mut retried = BTreeSet::new();
        for _ in 0..MAX_ATTEMPTS {
            self.refuse_sharers();
            if self.chosen.is_empty() {
                return None;
            }
            let objections = match solve::solve(self.survey, &self.chosen, &retried) {
                Ok(draft) => return Some(draft),
                Err(objections) => objections,
            };
            let mut by_workload: BTreeMap<ObjectOrigin, Vec<Problem>> = BTreeMap::new();
            for (origin, problem) in objections {
                tracing::debug!("{}: {}", origin.address.file.display(), problem.message);
                by_workload.entry(origin).or_default().push(problem);
            }
            for (origin, problems) in by_workload {
                if let (false, Some(blockers)) =
                    (retried.insert(origin.clone()), blockers::distinct(problems))
                {
                    self.refuse(&origin, &blockers);
                }
            }
        }
        let problem = unfollowed(format!(
            "no consistent change was found within the limit of {MAX_ATTEMPTS} attempts"
        ));
        self.chosen.clone().iter().for_each(|origin| self.refuse(origin, &problem.clone().into()));
        None
    }

    /// A patch loses its limit for all the workloads that it applies to, or for none.
    fn refuse_sharers(&mut self) {
        let Survey { workspace, candidates, patches, .. } = self.survey;
        let mut left =
            Vec::from_iter(candidates.keys().filter(|origin| !self.chosen.contains(origin)));
        let mut kept = HashSet::new();
        while let Some(origin) = left.pop() {
            for mention in
                candidates[origin].mentions.iter().filter(|mention| kept.insert(&mention.address))
            {
                for other in
                    patches.get(&mention.address).into_iter().flat_map(|used| &used.objects)
                {
                    if self.chosen.contains(other) {
                        let message = "its limit comes from a patch that also applies to a workload that is not migrated";
                        let problem = Problem::new(
                            &UNFOLLOWED,
                            DataPath::ROOT,
                            message,
                            "give this workload a patch of its own",
                        );
                        let patch = workspace.locate(&mention.address, &mention.at).0;
                        self.refuse(other, &problem.caused_by(&patch, "this patch").into());
                        left.push(other);
                    }
                }
            }
        }
    }

    fn offer(
        &mut self,
        draft: &Draft,
        workloads: &BTreeSet<ObjectOrigin>,
        documents: &BTreeSet<Address>,
    ) -> Option<Migration> {
        let mut migration = Migration::default();
        let mut changes = Vec::new();
        for origin in workloads {
            changes.extend(report::record(self.survey, origin, &mut migration));
        }
        match edits::fix(draft, documents, changes) {
            Ok(fix) => Some(Migration { fix, ..migration }),
            Err(cause) => {
                self.plan.refuse(migration, |location| unsafe_edit(location, &cause));
                None
            }
        }
    }
}
