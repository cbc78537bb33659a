//! The check that guards a whole fix: what a target builds afterwards, against what it built before.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::draft::Draft;
use crate::migrate::Outcome;
use crate::migrate::proof::{Expected, Proof, Templates};
use crate::model::{Location, Problem};
use crate::render::kustomize::{Build, ObjectOrigin, Resource, Target};
use crate::sources::kustomize::rules::unfollowed;
use crate::sources::kustomize::survey::Survey;

/// Each fault, with each of the chosen workloads that may have caused it.
pub fn prove(
    survey: &Survey,
    chosen: &BTreeSet<ObjectOrigin>,
    draft: &Draft,
    position: usize,
    new: &Build,
) -> Vec<(ObjectOrigin, Problem)> {
    let (target, old) = &survey.builds[position];
    let mut faults = Faults { chosen, draft, target, found: Vec::new(), untraced: None };
    // What is only handed on was proved in its base. Two bases may still bring one template twice.
    let still_gathers = target.only_gathers(&draft.workspace) && !new.follows_references();
    let needs_proof = |copy: &&Rc<Resource>| {
        !still_gathers || copy.is_template() || !survey.is_handed_on(position, copy)
    };
    let [before, after] =
        [&**old, new].map(|it| Vec::from_iter(it.output().iter().filter(needs_proof)));
    let templates = [&before, &after].map(|all| {
        Vec::from_iter(all.iter().filter(|it| it.is_template()).map(|it| it.value.read()))
    });
    let templates = templates.each_ref().map(|all| Templates::of(all.iter().map(|it| &**it)));
    let read = |at: usize| after[at].value.read();
    let mut proof = Proof::new(templates, after.len(), read, survey.workspace.catalog);
    for resource in &before {
        let origin = &resource.lineage.origin;
        let decision = chosen.contains(origin).then(|| survey.as_built(position, resource));
        if let Some(Outcome::Refused(_, blockers)) = decision.as_ref().map(|it| &it.outcome) {
            faults.found.extend(blockers.iter().map(|problem| (origin.clone(), problem.clone())));
        }
        let migrated = decision.and_then(|decision| decision.to_prove());
        proof.check(Expected { before: &resource.value.read(), migrated: migrated.as_ref() });
    }
    let mut of_new_objects = None;
    for mismatch in proof.finish() {
        match mismatch.expected {
            Some(position) => faults.blame(before[position], &mismatch.to_string()),
            None => of_new_objects = Some(mismatch.to_string()),
        }
    }
    if let Some(fault) = of_new_objects {
        faults.blame_repeated(new, fault);
    }
    faults.blame_new_doubts(old, new);
    faults.blame_new_failures(survey, old, new);
    faults.finish(old)
}

struct Faults<'p> {
    chosen: &'p BTreeSet<ObjectOrigin>,
    draft: &'p Draft<'p>,
    target: &'p Target,
    found: Vec<(ObjectOrigin, Problem)>,
    /// One that cannot be traced to a workload.
    untraced: Option<String>,
}

impl Faults<'_> {
    fn problem(&self, fault: &str) -> Problem {
        let build = Location::of_file(self.target.file().clone());
        unfollowed(format!("after the migration, {fault}")).caused_by(&build, "in this build")
    }

    /// The object itself if it is migrated, or the workloads that a new template is for.
    fn responsible_for(&self, origin: &ObjectOrigin) -> Vec<ObjectOrigin> {
        if self.chosen.contains(origin) {
            vec![origin.clone()]
        } else {
            self.draft.owners_of(origin)
        }
    }

    fn blame(&mut self, resource: &Resource, fault: &str) {
        let mut culprits = self.responsible_for(&resource.lineage.origin);
        if culprits.is_empty() {
            let sources = resource.replaced.iter().filter_map(|field| field.source.as_ref());
            culprits.extend(sources.flat_map(|source| self.responsible_for(source)));
            culprits.extend(
                resource
                    .patches
                    .iter()
                    .flat_map(|listed| self.draft.authors_of(&listed.patch))
                    .cloned(),
            );
        }
        if culprits.is_empty() {
            self.untraced = Some(fault.to_owned());
        }
        let problem = self.problem(fault);
        self.found.extend(culprits.into_iter().map(|culprit| (culprit, problem.clone())));
    }

    fn blame_repeated(&mut self, new: &Build, fault: String) {
        let mut counts = HashMap::new();
        new.resources.iter().for_each(|resource| *counts.entry(&resource.id).or_insert(0) += 1);
        self.untraced = Some(fault);
        for resource in new.resources.iter().filter(|resource| counts[&resource.id] > 1) {
            if self.draft.is_added(&resource.lineage.origin) {
                self.blame(resource, &format!("{} would be in the build twice", resource.id));
            }
        }
    }

    /// An object that has become unknown, or a new template of which more than its labels is.
    fn blame_new_doubts(&mut self, old: &Build, new: &Build) {
        let unknown = old.resources.iter().filter(|resource| resource.wholly_unknown().is_some());
        let unknown: HashSet<_> = unknown.map(|resource| &resource.lineage).collect();
        for resource in new.resources.iter().filter(|resource| !unknown.contains(&resource.lineage))
        {
            let is_added = self.draft.is_added(&resource.lineage.origin);
            let doubt = resource.unknowns.iter().find(|doubt| {
                let is_label =
                    matches!(doubt.at.parent().last_key(), Some("labels" | "annotations"));
                doubt.at.0.is_empty() || is_added && !is_label
            });
            if let Some(doubt) = doubt {
                self.blame(
                    resource,
                    &format!("{} would not build: {}", resource.id, doubt.why.cause),
                );
            }
        }
    }

    fn blame_new_failures(&mut self, survey: &Survey, old: &Build, new: &Build) {
        let known: HashSet<_> = old
            .log
            .failures
            .iter()
            .map(|failure| (&failure.replacement, &failure.about, failure.why))
            .collect();
        for failure in
            new.log.failures.iter().filter(|failure| {
                !known.contains(&(&failure.replacement, &failure.about, failure.why))
            })
        {
            let place = survey.workspace.location(&failure.replacement);
            let problem = self.problem(failure.why).caused_by(&place, "this replacement");
            let culprits = BTreeSet::from_iter(
                failure.about.iter().flat_map(|origin| self.responsible_for(origin)),
            );
            self.found.extend(culprits.into_iter().map(|culprit| (culprit, problem.clone())));
            self.untraced.get_or_insert_with(|| failure.why.to_owned());
        }
    }

    /// A fault that cannot be traced may go away with those that can. If there are none, all are suspects.
    fn finish(self, old: &Build) -> Vec<(ObjectOrigin, Problem)> {
        let Some(fault) = self.untraced.as_ref().filter(|_| self.found.is_empty()) else {
            return self.found;
        };
        let origins = old.resources.iter().map(|resource| &resource.lineage.origin);
        let mut suspects =
            BTreeSet::from_iter(origins.filter(|origin| self.chosen.contains(origin)));
        if suspects.is_empty() {
            suspects.extend(self.chosen);
        }
        suspects.into_iter().map(|origin| (origin.clone(), self.problem(fault))).collect()
    }
}
