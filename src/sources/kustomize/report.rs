//! The findings about a workload that is refused or migrated.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use super::candidate::Mention;
use super::rules::SHARED_PATCH;
use super::survey::Survey;
use crate::migrate::findings::OUTSIDE_PATH;
use crate::migrate::{self, Blockers, Migrated, Outcome};
use crate::model::{Change, DataPath, Finding, Location, Migration, Plan, Problem, Workload};
use crate::render::kustomize::{Address, ObjectOrigin};

/// The workload, once for each manifest or patch within PATH that gives it a limit.
pub fn appearances(survey: &Survey, origin: &ObjectOrigin) -> Vec<Workload> {
    let mentions = survey.candidates[origin].mentions.iter();
    let in_scope = mentions.filter(|mention| survey.cx.repository.in_scope(&mention.address.file));
    let shown = in_scope.enumerate().filter(|(position, mention)| mention.asks || *position == 0);
    let written = survey.workspace.get(&origin.address);
    let describe = |(_, Mention { address, at, .. }): (usize, &Mention)| {
        let (location, extent) = survey.workspace.locate(address, at);
        migrate::describe(&written, location, extent)
    };
    shown.map(describe).collect()
}

/// Where a field of the workload is written, if its manifest has it.
fn in_manifest(survey: &Survey, origin: &ObjectOrigin, at: &DataPath) -> Option<Location> {
    let is_written = !at.get(&survey.workspace.get(&origin.address)).is_null();
    is_written.then(|| survey.workspace.locate(&origin.address, at).0)
}

pub fn refuse(survey: &Survey, origin: &ObjectOrigin, blockers: &Blockers, plan: &mut Plan) {
    let mut refusals = appearances(survey, origin).into_iter().map(|workload| {
        let limit = workload.location.clone();
        let locate =
            |at: &DataPath| in_manifest(survey, origin, at).unwrap_or_else(|| limit.clone());
        migrate::refusal(workload, blockers.clone(), locate)
    });
    plan.refused.extend(refusals.next());
    plan.findings.extend(refusals.flat_map(|refusal| refusal.findings));
}

/// What a refresh has to say about the claims that it leaves alone.
pub fn warnings(survey: &Survey) -> impl Iterator<Item = Finding> {
    let all = survey.warnings.iter();
    all.filter(|(origin, _)| survey.cx.repository.in_scope(&origin.address.file)).map(
        |(origin, problem)| {
            let (location, extent) = survey.workspace.locate(&origin.address, &problem.at);
            problem.clone().found_at(location).within(extent)
        },
    )
}

/// For a workload that is written outside PATH: one refusal for each entry within PATH that brings it in.
pub fn refuse_from_outside(survey: &Survey, origin: &ObjectOrigin, plan: &mut Plan) {
    let (repository, candidate) = (survey.cx.repository, &survey.candidates[origin]);
    let Some(limit) = candidate.mentions.first() else { return };
    if survey.cx.config.exclude.matches(&limit.address.file) {
        return;
    }
    let mut entries = BTreeSet::new();
    for (build, copy) in &candidate.copies {
        let kustomization = &survey.builds[*build].0.kustomization;
        if repository.in_scope(kustomization) && survey.has_limit(copy) {
            let entry = copy.lineage.route.iter().find(|entry| repository.in_scope(&entry.file));
            entries
                .insert(entry.cloned().unwrap_or_else(|| Rc::new(Address::new(kustomization, 0))));
        }
    }
    for entry in entries {
        let (location, extent) = survey.workspace.locate(&entry, &DataPath::ROOT);
        let workload = migrate::describe(&survey.workspace.get(&origin.address), location, extent);
        let message = format!(
            "this builds {} `{}` with a limit from {}, which is outside PATH",
            workload.kind,
            workload.name,
            repository.display(&limit.address.file).display()
        );
        let help = "add it to PATH, so that the base and its overlays are migrated together";
        let cause = survey.workspace.locate(&limit.address, &limit.at).0;
        let problem = Problem::new(&OUTSIDE_PATH, DataPath::ROOT, message, help)
            .caused_by(&cause, "this limit");
        plan.refused.push(migrate::refusal(workload, problem.into(), |_| cause.clone()));
    }
}

/// Adds the workload and its findings, and returns the edits of other objects that go with it.
pub fn record(survey: &Survey, origin: &ObjectOrigin, migration: &mut Migration) -> Vec<Change> {
    let mut all = all_decisions(survey, origin);
    let changes = std::mem::take(&mut all.changes);
    let mut appearances = appearances(survey, origin).into_iter();
    let Some(first) = appearances.next() else { return changes };
    migration.findings.extend(appearances.map(|other| all.finding(&other)));
    migration.findings.extend(emptied_components(survey, origin));
    // An ignore comment is looked for in the file of the limit, so every finding must be in that file.
    let limit = first.location.clone();
    let locate = |at: &DataPath| {
        let beside_limit = in_manifest(survey, origin, at).filter(|found| found.path == limit.path);
        beside_limit.unwrap_or_else(|| limit.clone())
    };
    all.record(migration, first, locate);
    changes
}

/// What the decisions on all copies of a workload say, each thing once.
fn all_decisions(survey: &Survey, origin: &ObjectOrigin) -> Migrated {
    fn add_new<T: Clone + PartialEq>(known: &mut Vec<T>, more: &[T]) {
        for item in more {
            if !known.contains(item) {
                known.push(item.clone());
            }
        }
    }
    let (mut all, mut seen, mut purposes) = (Migrated::default(), HashSet::new(), Vec::new());
    for (build, copy) in survey.distinct_copies(origin) {
        if let Outcome::Migrated(migrated) = &survey.as_built(*build, copy).outcome {
            purposes.push(migrated.replan);
            add_new(&mut all.demands, &migrated.demands);
            add_new(&mut all.needs, &migrated.needs);
            add_new(&mut all.changes, &migrated.changes);
            for problem in &migrated.problems {
                let cause =
                    problem.cause.as_ref().map(|cause| (cause.0.path.clone(), cause.0.span));
                if seen.insert((problem.message.clone(), cause)) {
                    all.problems.push(problem.clone());
                }
            }
        }
    }
    // A first migration outweighs a resize, and that a refresh.
    all.replan = purposes.into_iter().min().flatten();
    all
}

/// Components that gave limits to several workloads, and whose claims are now in each overlay.
fn emptied_components(survey: &Survey, origin: &ObjectOrigin) -> Vec<Finding> {
    let is_reported_here = |mention: &&Mention| {
        survey.patches.get(&mention.address).is_some_and(|used| {
            let in_component =
                used.entries.iter().any(|entry| survey.graph.is_component(&entry.file));
            mention.asks
                && in_component
                && used.objects.len() > 1
                && used.objects.first() == Some(origin)
        })
    };
    let message = "this component no longer adds the devices: each overlay that uses it now claims them itself";
    let finding = |Mention { address, at, .. }: &Mention| {
        let location = survey.workspace.locate(address, at).0;
        Finding::new(&SHARED_PATCH, location, message, "copy those patches into any new overlay")
    };
    survey.candidates[origin].mentions.iter().filter(is_reported_here).map(finding).collect()
}
