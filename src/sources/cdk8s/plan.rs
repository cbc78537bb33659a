//! Migrates each site in the plainest way that passes the check of the edited program.

use std::collections::{BTreeMap, BTreeSet};

use super::helper::Helpers;
use super::orphans;
use super::read::{Analysis, Project};
use super::review::Case;
use super::rewrite::{Direct, Editors, Rewrite, Runtime, faults};
use crate::migrate::Context;
use crate::migrate::Migrated;
use crate::migrate::findings::{LEGACY_LIMIT, unsafe_edit};
use crate::model::{Assurance, Change, Finding, Fix, Migration, Plan, Refusal};
use crate::text::{Edit, SourceFile};

const ADVICE: &str =
    "cdk8s programs were not run; compare what `cdk8s synth` writes before and after";

/// Best first.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Direct,
    /// The helper, with the counts in its call where they can be moved.
    Lifted,
    /// The helper, with the limits left for it to find.
    Wrapped,
    None,
}

struct Job<'a, 'p> {
    /// Of the site.
    index: usize,
    case: Case<'a, 'p>,
    migrated: Box<Migrated>,
    way: Way,
}

/// The edits of all jobs.
struct Draft<'p> {
    edits: BTreeMap<&'p str, Vec<Edit>>,
    /// For each job, the new helpers that it calls.
    helpers: Vec<Vec<SourceFile>>,
}

pub(super) fn plan(cx: &Context, project: &Project) -> Plan {
    let analysis = Analysis::new(project, &cx.config.catalog);
    let mut plan = Plan::default();
    let mut jobs = jobs(cx, &analysis, &mut plan);
    while !jobs.is_empty() {
        let rewrites = rewrites(&mut jobs, &mut plan);
        let draft = draft(cx, project, &rewrites);
        let is_direct = |rewrite: &Rewrite| matches!(rewrite, Rewrite::Direct(_));
        let meant = jobs
            .iter()
            .zip(&rewrites)
            .map(|(job, rewrite)| (job.index, is_direct(rewrite).then_some(&*job.migrated)))
            .collect();
        let helpers =
            draft.helpers.iter().flatten().map(|file| file.with_text(file.text.clone())).collect();
        match faults(&analysis, &draft.edits, helpers, &meant) {
            Some(sites) if sites.is_empty() => {
                plan.migrations.extend(migrations(std::mem::take(&mut jobs), &rewrites, &draft));
            }
            sites => retreat(&mut jobs, &sites.unwrap_or_default()),
        }
    }
    plan.absorb(orphans::report(cx, &analysis));
    plan
}

fn jobs<'a, 'p>(cx: &'a Context, analysis: &'a Analysis<'p>, plan: &mut Plan) -> Vec<Job<'a, 'p>> {
    let mut jobs = Vec::new();
    for (index, site) in analysis.sites.iter().enumerate() {
        let limits = analysis.pending(site);
        if limits.is_empty() {
            continue;
        }
        let case = Case::new(cx, analysis, site, limits);
        if !cx.repository.in_scope(&case.workload().location.path)
            || case.is_silenced(&LEGACY_LIMIT)
        {
            continue;
        }
        match case.review() {
            Ok(Some(migrated)) => jobs.push(Job { index, case, migrated, way: Way::Direct }),
            Ok(None) => {}
            Err(finding) => refuse(&case, *finding, plan),
        }
    }
    jobs
}

fn refuse(case: &Case, finding: Finding, plan: &mut Plan) {
    if !case.is_silenced(finding.rule) {
        plan.refused.push(Refusal::new(case.workload(), finding));
    }
}

/// One for each job that is left.
fn rewrites<'p>(jobs: &mut Vec<Job<'_, 'p>>, plan: &mut Plan) -> Vec<Rewrite<'p>> {
    let mut directs = directs(jobs).into_iter();
    let mut rewrites = Vec::new();
    jobs.retain_mut(|job| {
        let rewrite = match (directs.next().flatten(), job.way) {
            (Some(direct), _) => Ok(Rewrite::Direct(direct)),
            (None, Way::None) => {
                let workload = job.case.workload();
                Err(unsafe_edit(workload.location, "the edited program would make other objects")
                    .within(workload.extent))
            }
            (None, way) => {
                job.way = if way == Way::Direct { Way::Lifted } else { way };
                Runtime::plan(&job.case, &job.migrated, job.way == Way::Lifted)
                    .map(Rewrite::Runtime)
                    .map_err(|problem| job.case.refusal(problem))
            }
        };
        rewrite
            .map(|rewrite| rewrites.push(rewrite))
            .map_err(|finding| refuse(&job.case, finding, plan))
            .is_ok()
    });
    rewrites
}

/// A literal that several sites share changes for all of them, or for none.
fn directs<'p>(jobs: &[Job<'_, 'p>]) -> Vec<Option<Direct<'p>>> {
    let mut names = BTreeSet::new();
    let plan = |job: &Job<'_, 'p>| {
        (job.way == Way::Direct)
            .then(|| Direct::plan(&job.case, &job.migrated, &mut names))
            .flatten()
    };
    let mut directs: Vec<Option<Direct>> = jobs.iter().map(plan).collect();
    loop {
        let all: Vec<&Direct> = directs.iter().flatten().collect();
        let is_shared = |index: &usize| {
            directs[*index]
                .as_ref()
                .is_some_and(|direct| !direct.is_exclusive(&jobs[*index].case, &all))
        };
        let shared: Vec<usize> = (0..jobs.len()).filter(is_shared).collect();
        if shared.is_empty() {
            return directs;
        }
        shared.into_iter().for_each(|index| directs[index] = None);
    }
}

fn draft<'p>(cx: &Context, project: &Project, rewrites: &[Rewrite<'p>]) -> Draft<'p> {
    let runtimes = rewrites.iter().filter_map(|rewrite| {
        if let Rewrite::Runtime(runtime) = rewrite { Some(runtime) } else { None }
    });
    let files = Helpers::place(cx.repository, project, runtimes.flat_map(|runtime| runtime.uses()));
    let mut editors = Editors::default();
    let write = |rewrite: &Rewrite<'p>| match rewrite {
        Rewrite::Direct(direct) => {
            direct.write(&mut editors);
            Vec::new()
        }
        Rewrite::Runtime(runtime) => {
            runtime.write(&mut editors, &files);
            let new = runtime.uses().filter_map(|(helper, user)| files.import(helper, user).1);
            new.map(|file| file.with_text(file.text.clone())).collect()
        }
    };
    let helpers = rewrites.iter().map(write).collect();
    Draft {
        edits: editors.0.into_iter().map(|(path, editor)| (path, editor.finish())).collect(),
        helpers,
    }
}

/// Takes the next way for the jobs at fault. Where the fault is another site's, the boldest jobs are.
fn retreat(jobs: &mut [Job], sites: &[usize]) {
    let is_known = jobs.iter().any(|job| sites.contains(&job.index));
    let boldest = jobs.iter().map(|job| job.way as u8).min();
    for job in jobs.iter_mut().filter(|job| {
        if is_known { sites.contains(&job.index) } else { Some(job.way as u8) == boldest }
    }) {
        job.way = match job.way {
            Way::Direct => Way::Lifted,
            Way::Lifted => Way::Wrapped,
            Way::Wrapped | Way::None => Way::None,
        };
    }
}

/// Jobs that edit one file are one fix, since they share its imports and constants.
fn migrations(jobs: Vec<Job>, rewrites: &[Rewrite], draft: &Draft) -> Vec<Migration> {
    let mut migrations: Vec<Migration> = Vec::new();
    for ((mut job, rewrite), helpers) in jobs.into_iter().zip(rewrites).zip(&draft.helpers) {
        let edits = rewrite
            .modules()
            .into_iter()
            .map(|module| Change::edit(&module.file, draft.edits[module.path.as_str()].clone()));
        let fix: Fix = edits
            .chain(helpers.iter().map(|file| Change::create(&file.path, file.text.clone())))
            .collect();
        let mut migration =
            Migration { fix, assurance: Assurance::Structural(ADVICE), ..Migration::default() };
        job.migrated.problems.retain(|problem| !job.case.is_silenced(problem.rule));
        job.migrated.record(&mut migration, job.case.workload(), |path| job.case.site.locate(path));

        let own = migration.fix.clone();
        let overlaps = |other: &mut Migration| {
            other
                .fix
                .changes
                .iter()
                .any(|change| change.base.is_some() && own.changes.contains(change))
        };
        let together: Vec<Migration> =
            migrations.extract_if(.., overlaps).chain([migration]).collect();
        migrations.extend(together.into_iter().reduce(|mut all, other| {
            all.absorb(other);
            all
        }));
    }
    migrations
}
