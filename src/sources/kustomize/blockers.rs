//! What rules a workload out before any change is tried.

use std::collections::HashSet;

use super::candidate::Candidate;
use super::rules::{SHARED_BASE, uncertain, unfollowed};
use super::survey::Survey;
use crate::migrate::hazards::unless_allowed;
use crate::migrate::{Blockers, Outcome};
use crate::model::{Data, DataPath, Problem};
use crate::render::kustomize::ObjectOrigin;

pub fn blockers(survey: &Survey, origin: &ObjectOrigin) -> Option<Blockers> {
    let candidate = &survey.candidates[origin];
    let copies = || candidate.copies.iter().map(|(_, copy)| copy);
    // Past a limit on size, the answer must be quick.
    let is_too_large =
        candidate.copies.iter().any(|(build, _)| survey.builds[*build].1.is_too_large());
    let mut problems = Vec::new();
    for (build, copy) in
        survey.distinct_copies(origin).take(if is_too_large { 1 } else { usize::MAX })
    {
        if let Outcome::Refused(_, blockers) = &survey.as_built(*build, copy).outcome {
            problems.extend(blockers.iter().cloned());
        }
    }
    // Nothing tells whether a template would land in the same unknown namespace.
    let namespace = DataPath::ROOT.keys("metadata.namespace");
    let doubts = copies().filter(|copy| copy.unknowns.iter().next().is_some()).filter_map(|copy| {
        copy.wholly_unknown()
            .or_else(|| Some(&copy.unknowns.at(&copy.value.read(), &namespace)?.why))
    });
    problems.extend(doubts.map(|why| uncertain(why)));
    problems.extend(candidate.replacement.iter().map(|replacement| {
        unfollowed("a replacement writes this workload's limit, and cannot write a claim")
            .caused_by(&survey.workspace.location(replacement), "this replacement")
    }));
    problems.extend(reaches_unseen(survey, candidate));
    problems.extend(shared_base(survey, origin, candidate));
    distinct(problems)
}

/// Each overlay finds the faults of its base again.
pub fn distinct(mut problems: Vec<Problem>) -> Option<Blockers> {
    let mut seen = HashSet::new();
    problems.retain(|problem| seen.insert((problem.rule.id, problem.message.clone())));
    Blockers::of(problems)
}

/// A patch that loses its limit must not be what gives a remote base or a chart its GPUs.
fn reaches_unseen(survey: &Survey, candidate: &Candidate) -> Option<Problem> {
    let patches =
        candidate.mentions.iter().filter_map(|mention| survey.patches.get(&mention.address));
    let entry = patches.filter_map(|used| used.beside_unseen.as_ref()).find(|entry| {
        let target = survey.workspace.get(&entry.join(&DataPath::ROOT.key("target")));
        target.is_object() && !crate::dra::is_subdomain(target["name"].text())
    })?;
    let problem =
        unfollowed("this patch may also give limits to objects that are not in the repository");
    Some(problem.caused_by(&survey.workspace.location(entry), "because of this"))
}

fn shared_base(survey: &Survey, origin: &ObjectOrigin, candidate: &Candidate) -> Option<Problem> {
    let repository = survey.cx.repository;
    let (outsider, _) = candidate.copies.iter().find(|(build, copy)| {
        let target = &survey.builds[*build].0;
        let changes = || {
            survey.has_limit(copy)
                || matches!(survey.as_built(*build, copy).outcome, Outcome::Migrated(_))
        };
        // A kustomization in a folder above the workload only gathers it.
        let gathers = || {
            candidate
                .mentions
                .iter()
                .any(|mention| mention.address.file.starts_with(target.folder()))
        };
        !repository.in_scope(&target.kustomization) && changes() && !gathers()
    })?;
    let name = repository.display(&survey.builds[*outsider].0.kustomization);
    let message = format!("{} also builds this workload, and is outside PATH", name.display());
    let help = "add it to PATH, so that all its users move together";
    let settings = survey.cx.config.settings(&origin.address.file);
    unless_allowed(Problem::new(&SHARED_BASE, DataPath::ROOT, message, help), &settings)
}
