//! Decides on one object as data, whatever it was written in: its claims, or every blocker.

mod adapters;
mod audit;
mod blockers;
mod context;
pub mod existing;
pub mod findings;
pub mod hazards;
mod limits;
mod pod;
pub mod proof;
mod sites;
mod strays;

use std::path::Path;

pub use limits::{SIDES, limits_in};
use serde_json::Value;
pub use sites::{Site, sites};
pub use strays::{embedded_limit, written_limits};

use crate::config::Settings;
use crate::model::{
    Change, Data, DataPath, Demand, Finding, Location, Migration, Problem, Refusal, Unknowns,
    Workload,
};
use crate::text::{Span, short_hash};
pub use blockers::Blockers;
pub use context::{Context, Gate};
use findings::{UNSAFE_EDIT, legacy_limit};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub object: &'a Value,
    /// What its renderer could not tell.
    pub unknowns: &'a Unknowns,
    /// The file that it is written in.
    pub file: &'a Path,
    pub settings: &'a Settings,
    /// The namespaces that it may end up in; empty if that could be any.
    pub namespaces: &'a [String],
    /// Goes into the names of its templates, to tell them from another workload's.
    pub salt: Option<&'a str>,
}

pub enum Outcome {
    /// It has no limit of its own; these are about what merely looks like one.
    Untouched(Vec<Problem>),
    /// With the path of its first limit.
    Refused(DataPath, Blockers),
    Migrated(Box<Migrated>),
}

#[derive(Default)]
pub struct Migrated {
    /// The path of the first limit.
    pub limit: DataPath,
    pub demands: Vec<Demand>,
    pub object: Value,
    pub templates: Vec<Value>,
    /// Warnings and notes.
    pub problems: Vec<Problem>,
    /// Edits of other objects that belong to the same fix.
    pub changes: Vec<Change>,
    pub needs: Vec<String>,
}

impl Migrated {
    /// Moves all but the object and its templates into `migration`.
    pub fn record(
        &mut self,
        migration: &mut Migration,
        workload: Workload,
        locate: impl Fn(&DataPath) -> Location,
    ) {
        migration.findings.reserve_exact(1 + self.problems.len());
        migration.findings.push(legacy_limit(&workload, &self.demands));
        for problem in self.problems.drain(..) {
            let location = if problem.at.0.is_empty() {
                workload.location.clone()
            } else {
                locate(&problem.at)
            };
            migration.findings.push(problem.found_at(location).within(workload.extent));
        }
        self.changes.drain(..).for_each(|change| migration.fix.add(change));
        migration.needs.extend(self.needs.drain(..));
        migration.workloads.reserve_exact(1);
        migration.workloads.push(workload);
    }
}

pub fn decide(cx: &Context, subject: Subject) -> Outcome {
    let catalog = &cx.config.catalog;
    let object = subject.object;
    if catalog.kind_of(object).is_some_and(|kind| kind.inert) {
        return Outcome::Untouched(Vec::new());
    }
    let sites = sites(object, catalog);
    let limits = limits_in(object, catalog);
    if let Some(outcome) = strays::judge(object, &sites, &limits, catalog) {
        return outcome;
    }
    let limit = limits[0].clone();
    match migrate_sites(cx, subject, &sites) {
        Ok(migrated) if migrated.demands.is_empty() => Outcome::Untouched(Vec::new()),
        Ok(mut migrated) => {
            migrated.problems.extend(strays::embedded(object, catalog));
            Outcome::Migrated(Box::new(Migrated { limit, ..migrated }))
        }
        Err(problem) => Outcome::Refused(
            if limits.contains(&problem.at) { problem.at.clone() } else { limit },
            problem.into(),
        ),
    }
}

fn migrate_sites(cx: &Context, subject: Subject, sites: &[Site]) -> Result<Migrated, Problem> {
    let compensated = pod::compensate(cx, subject, sites)?;
    let subject = Subject { object: &compensated, ..subject };
    let mut migrated = Migrated::default();
    for owner in owner_names(subject) {
        migrated = Migrated { object: subject.object.clone(), ..Migrated::default() };
        for site in sites {
            pod::migrate(cx, subject, site, &owner, &mut migrated)?;
        }
        if migrated.templates.iter().any(|template| is_taken(cx, subject, template)) {
            continue;
        }
        return match audit::audit(subject, sites, &migrated, &cx.config.catalog) {
            Ok(()) => Ok(migrated),
            Err(fault) => Err(Problem::new(
                &UNSAFE_EDIT,
                DataPath::ROOT,
                format!("this cannot be edited safely: {fault}"),
                "migrate it by hand",
            )),
        };
    }
    let name = migrated.templates.first().map_or("", Data::name);
    Err(Problem::new(
        &UNSAFE_EDIT,
        DataPath::ROOT,
        format!("another template is already named `{name}`"),
        "rename that template",
    ))
}

/// What the names of the templates may start with, best first.
fn owner_names(subject: Subject) -> impl Iterator<Item = String> {
    let kind = subject.object["kind"].text().to_ascii_lowercase();
    let name = Some(subject.object.name().trim_end_matches(['-', '.']))
        .filter(|name| !name.is_empty())
        .unwrap_or(&kind);
    let owner = subject.salt.map_or_else(|| name.to_owned(), |salt| format!("{name}-{salt}"));
    (0..8).map(move |attempt| match attempt {
        0 => owner.clone(),
        1 => format!("{owner}-{kind}"),
        _ => format!("{owner}-{}", short_hash(&format!("{} {attempt}", subject.file.display()))),
    })
}

fn is_taken(cx: &Context, subject: Subject, template: &Value) -> bool {
    let mut namesakes =
        cx.existing(template.name(), template.namespace()).filter(|found| found.is_template);
    namesakes
        .any(|found| *found.path == *subject.file || !found.is_copy_of(template, subject.object))
}

pub fn describe(object: &Value, location: Location, extent: Span) -> Workload {
    let (kind, name) = (object["kind"].text().to_owned(), object.name().to_owned());
    Workload { kind, name, namespace: object.namespace().map(str::to_owned), location, extent }
}

/// Each finding stands at the workload's limit, and points from there to its cause.
pub fn refusal(
    workload: Workload,
    blockers: Blockers,
    locate: impl Fn(&DataPath) -> Location,
) -> Refusal {
    let findings =
        blockers.into_iter().map(|problem| blocker(&workload, problem, &locate)).collect();
    Refusal { workload, findings }
}

pub fn blocker(
    workload: &Workload,
    problem: Problem,
    locate: impl Fn(&DataPath) -> Location,
) -> Finding {
    let cause = Some(&problem.at)
        .filter(|at| !at.0.is_empty())
        .map(locate)
        .filter(|cause| *cause != workload.location);
    let finding = problem.found_at(workload.location.clone()).within(workload.extent);
    cause.into_iter().fold(finding, |finding, cause| finding.with_related(cause, "because of this"))
}
