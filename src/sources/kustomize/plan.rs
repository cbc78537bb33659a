//! Decides which objects of a family are migrated, and reports on all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::solve::{Candidate, Objection, Solution, Solver, Survey};
use super::{SHARED_BASE, SHARED_PATCH, UNFOLLOWED, loose, render, verify};
use crate::migrate::findings::{LEGACY_LIMIT, legacy_limit, unsafe_edit};
use crate::migrate::hazards::unless_allowed;
use crate::migrate::{self, Migrated, Outcome};
use crate::model::{Data, DataPath, Finding, Fix, Location, Migration, Plan, Problem, Workload};
use crate::render::kustomize::build::Build;
use crate::render::kustomize::site::{Origin, Site};
use crate::repository::Topics;

pub fn plan(survey: &Survey) -> Plan {
    let mut planner = Planner { survey, plan: loose::findings(survey), chosen: BTreeSet::new() };
    for (origin, candidate) in &survey.candidates {
        if planner.is_wanted(origin, candidate) {
            match planner.objection(origin, candidate) {
                Some(problem) => planner.refuse(origin, problem),
                None => drop(planner.chosen.insert(origin.clone())),
            }
        }
    }
    if let Some(mut solution) = planner.solve() {
        render::drop_empty_patches(survey, &mut solution);
        for (members, sites) in groups(&solution) {
            planner.offer(&mut solution, &members, &sites);
        }
    }
    planner.plan
}

struct Planner<'s, 'a> {
    survey: &'s Survey<'a>,
    plan: Plan,
    chosen: BTreeSet<Origin>,
}

impl<'a> Planner<'_, 'a> {
    /// The object, once for each document within PATH that gives it a limit.
    fn appearances(&self, origin: &Origin) -> Vec<Workload> {
        let Survey { cx, workspace, candidates, .. } = self.survey;
        let candidate = &candidates[origin];
        let document = workspace.get(&origin.site);
        let root = DataPath::ROOT;
        let describe = |(site, at): &(Site, DataPath)| {
            let (location, extent) = workspace.locate(
                site,
                if *site == origin.site { &origin.member } else { &root },
                at,
            );
            migrate::describe(origin.member.get(&document), location, extent)
        };
        let mut sites: Vec<_> = candidate
            .sites
            .iter()
            .enumerate()
            .filter(|(_, (site, _))| cx.repository.in_scope(&site.file))
            .collect();
        sites.truncate(sites.iter().filter(|(index, _)| *index < candidate.asking).count().max(1));
        sites.into_iter().map(|(_, site)| describe(site)).collect()
    }

    fn is_wanted(&self, origin: &Origin, candidate: &Candidate) -> bool {
        let Survey { cx, workspace, .. } = self.survey;
        let root = DataPath::ROOT;
        let of_patches = candidate
            .sites
            .iter()
            .map(|(site, _)| (site, &root))
            .filter(|(site, _)| **site != origin.site);
        let places = of_patches
            .chain([(&origin.site, &origin.member)])
            .filter(|(site, _)| cx.repository.mentions(&site.file, Topics::IGNORE_COMMENT));
        let ignored = places.filter(|(site, member)| {
            cx.ignores.silences(
                &LEGACY_LIMIT,
                &site.file,
                workspace.locate(site, member, &DataPath::ROOT).1,
            )
        });
        ignored.count() == 0
            && candidate.sites.iter().any(|(site, _)| cx.repository.in_scope(&site.file))
    }

    /// What rules an object out before anything is tried.
    fn objection(&self, origin: &Origin, candidate: &Candidate) -> Option<Problem> {
        let Survey { cx, workspace, builds, targets, .. } = self.survey;
        let settings = cx.config.settings(&origin.site.file);
        let built = candidate
            .roots
            .iter()
            .flat_map(|root| &builds[root].resources)
            .filter(|resource| resource.lineage.origin == *origin);
        let refusal = |resource| {
            if let Outcome::Refused(_, problem) = self.survey.migrate_built(resource) {
                Some(problem.first().clone())
            } else {
                None
            }
        };
        if let Some(problem) = built.clone().find_map(refusal) {
            return Some(problem);
        }
        let unfollowed = |site: &Site, at: &DataPath, why: String| {
            let help =
                "migrate this workload by hand, or pipe `kustomize build` through `gpu2dra -`";
            Some(
                Problem::new(&UNFOLLOWED, DataPath::ROOT, why, help)
                    .caused_by(&workspace.locate(site, &DataPath::ROOT, at).0, "because of this"),
            )
        };
        if let Some((site, at, why)) = &candidate.obstacle {
            return unfollowed(
                site,
                at,
                format!("what this workload builds to is not certain: {why}"),
            );
        }
        for listed in candidate
            .patches
            .iter()
            .filter(|listed| candidate.sites.iter().any(|(site, _)| *site == listed.patch))
        {
            let target =
                listed.entry.key("target").get(&workspace.get(&listed.kustomization)).clone();
            let is_open = target.is_object() && !crate::dra::is_subdomain(target["name"].text());
            let reaches_unseen = |build: &Build| {
                build.has_unseen && build.applied.iter().any(|(applied, ..)| applied == listed)
            };
            if is_open
                && targets.contains_key(&listed.patch)
                && builds.values().any(|build| reaches_unseen(build))
            {
                return unfollowed(
                    &listed.kustomization,
                    &listed.entry,
                    "this patch may also give limits to objects that are not in the repository"
                        .into(),
                );
            }
        }
        // A kustomization in a folder above only gathers what is below it.
        let changes = |root: &Path| {
            builds[root].resources.iter().any(|resource| {
                resource.lineage.origin == *origin
                    && !migrate::limits_in(&resource.value, &cx.config.catalog).is_empty()
            })
        };
        let gathers = |root: &Path| {
            candidate
                .sites
                .iter()
                .any(|(site, _)| site.file.starts_with(root.parent().unwrap_or(root)))
        };
        let stranger = candidate
            .roots
            .iter()
            .find(|root| !cx.repository.in_scope(root) && changes(root) && !gathers(root))?;
        let message = format!(
            "{} also builds this workload, and is outside PATH",
            cx.repository.display(stranger).display()
        );
        unless_allowed(
            Problem::new(
                &SHARED_BASE,
                DataPath::ROOT,
                message,
                "add it to PATH, so that all its users move together",
            ),
            &settings,
        )
    }

    fn refuse(&mut self, origin: &Origin, problem: Problem) {
        self.chosen.remove(origin);
        let mut findings = self.appearances(origin).into_iter().map(|workload| {
            let written =
                |at: &DataPath| self.survey.workspace.locate(&origin.site, &origin.member, at).0;
            let is_written = !problem
                .at
                .get(origin.member.get(&self.survey.workspace.get(&origin.site)))
                .is_null();
            let problem = Problem {
                at: if is_written { problem.at.clone() } else { DataPath::ROOT },
                ..problem.clone()
            };
            (migrate::blocker(&workload, problem, written), workload)
        });
        let (first, others) =
            (findings.next(), findings.map(|(finding, _)| finding).collect::<Vec<_>>());
        self.plan
            .refused
            .extend(first.map(|(finding, workload)| crate::model::Refusal::new(workload, finding)));
        self.plan.findings.extend(others);
    }

    /// Leaves out objects until the rest can be migrated.
    fn solve(&mut self) -> Option<Solution<'a>> {
        let mut root_only = BTreeSet::new();
        loop {
            while let Some((origin, problem)) = self
                .chosen
                .iter()
                .find_map(|origin| Some((origin.clone(), self.shares_patch(origin)?)))
            {
                self.refuse(&origin, problem);
            }
            if self.chosen.is_empty() {
                return None;
            }
            let objections = match Solver::solve(self.survey, &self.chosen, &root_only) {
                Ok(solution) => return Some(solution),
                Err(objections) => objections,
            };
            let first: BTreeMap<Origin, Problem> = objections
                .into_iter()
                .rev()
                .map(|Objection { origin, problem }| (origin, problem))
                .collect();
            for (origin, problem) in first {
                if !root_only.insert(origin.clone()) {
                    self.refuse(&origin, problem);
                }
            }
        }
    }

    /// A patch loses its limit for all of its targets or for none.
    fn shares_patch(&self, origin: &Origin) -> Option<Problem> {
        let Survey { workspace, candidates, targets, .. } = self.survey;
        let is_left =
            |other: &Origin| candidates.contains_key(other) && !self.chosen.contains(other);
        let (site, at) = candidates[origin].sites.iter().find(|(site, _)| {
            targets.get(site).is_some_and(|targets| targets.keys().any(is_left))
        })?;
        let message =
            "its limit comes from a patch that also applies to a workload that is not migrated";
        Some(
            Problem::new(
                &UNFOLLOWED,
                DataPath::ROOT,
                message,
                "give this workload a patch of its own",
            )
            .caused_by(&workspace.locate(site, &DataPath::ROOT, at).0, "this patch"),
        )
    }

    fn offer(
        &mut self,
        solution: &mut Solution,
        members: &BTreeSet<Origin>,
        sites: &BTreeSet<Site>,
    ) {
        let mut migration = Migration::default();
        for origin in members {
            self.record(
                origin,
                solution.migrations.remove(origin).unwrap_or_default(),
                &mut migration,
            );
        }
        let changes = sites.iter().map(|site| render::change(&solution.workspace, site));
        match changes.collect::<Result<Fix, String>>() {
            Ok(fix) => fix.changes.into_iter().for_each(|change| migration.fix.add(change)),
            Err(cause) => {
                return self.plan.refuse(migration, |location| unsafe_edit(location, &cause));
            }
        }
        let roots =
            members.iter().flat_map(|origin| &self.survey.candidates[origin].roots).collect();
        match self
            .survey
            .cx
            .config
            .verify
            .then(|| verify::verify(self.survey, &migration.fix, &roots))
        {
            Some(Err(problem)) => {
                self.plan.refuse(migration, |location| problem.clone().found_at(location))
            }
            renders => self.plan.migrations.push(Migration {
                renders: renders.and_then(Result::ok).unwrap_or_default(),
                ..migration
            }),
        }
    }

    fn record(&self, origin: &Origin, stages: Vec<Migrated>, migration: &mut Migration) {
        let mut all = Migrated::default();
        for stage in stages {
            all.demands.extend(stage.demands);
            all.changes.extend(stage.changes);
            all.needs.extend(stage.needs);
            let new: Vec<Problem> = stage
                .problems
                .into_iter()
                .filter(|new| all.problems.iter().all(|known| known.message != new.message))
                .collect();
            all.problems.extend(new);
        }
        let mut appearances = self.appearances(origin).into_iter();
        let Some(first) = appearances.next() else { return };
        migration.findings.extend(appearances.map(|other| legacy_limit(&other, &all.demands)));
        migration.findings.extend(self.emptied_components(origin));
        let document = self.survey.workspace.get(&origin.site);
        let limit = first.location.clone();
        let locate = |at: &DataPath| match at.get(origin.member.get(&document)).is_null()
            || first_is_elsewhere(&limit, origin)
        {
            true => limit.clone(),
            false => self.survey.workspace.locate(&origin.site, &origin.member, at).0,
        };
        all.record(migration, first, locate);
    }

    /// Components that gave limits to several workloads, and whose claims are now in each overlay.
    fn emptied_components(&self, origin: &Origin) -> Vec<Finding> {
        let Survey { graph, workspace, candidates, targets, .. } = self.survey;
        let candidate = &candidates[origin];
        let in_component = |site: &Site| {
            candidate.patches.iter().any(|listed| {
                listed.patch == *site
                    && graph
                        .nodes
                        .get(&listed.kustomization.file)
                        .is_some_and(|node| node.is_component)
            })
        };
        let is_first_of_several = |site: &Site| {
            targets
                .get(site)
                .is_some_and(|targets| targets.len() > 1 && targets.keys().next() == Some(origin))
        };
        let shared = candidate.sites[..candidate.asking]
            .iter()
            .filter(|(site, _)| in_component(site) && is_first_of_several(site));
        let (message, help) = (
            "this component no longer adds the devices: each overlay that uses it now claims them itself",
            "copy those patches into any new overlay",
        );
        shared
            .map(|(site, at)| {
                Finding::new(
                    &SHARED_PATCH,
                    workspace.locate(site, &DataPath::ROOT, at).0,
                    message,
                    help,
                )
            })
            .collect()
    }
}

/// An ignore comment is looked for in the file of the limit, so every finding must be in that file.
fn first_is_elsewhere(limit: &Location, origin: &Origin) -> bool {
    limit.path != origin.site.file
}

/// Objects whose changes share a document are one fix.
fn groups(solution: &Solution) -> Vec<(BTreeSet<Origin>, BTreeSet<Site>)> {
    let mut groups: Vec<(BTreeSet<Origin>, BTreeSet<Site>)> = Vec::new();
    for (site, authors) in &solution.authors {
        let mut joined = (authors.clone(), BTreeSet::from([site.clone()]));
        for (members, sites) in groups.extract_if(.., |(members, _)| !members.is_disjoint(authors))
        {
            joined.0.extend(members);
            joined.1.extend(sites);
        }
        groups.push(joined);
    }
    groups
}
