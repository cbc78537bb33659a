//! The decision: examines every pod of an object, and then rewrites them all or none.

use std::borrow::Cow;

use tracing::debug;

use super::blockers::Blockers;
use super::context::Context;
use super::doubts::Doubts;
use super::existing::AppliedTemplates;
use super::findings::UNSAFE_EDIT;
use super::limits::{self, limits_in};
use super::outcome::{Migrated, Outcome};
use super::pod::PodPlan;
use super::site::Site;
use super::sites::sites;
use super::subject::Subject;
use super::{adapters, audit, fabric, hazards, lifted, rewrite, strays};
use crate::model::{Data, DataPath, Problem, Severity};
use crate::text::{listing, short_hash};

pub fn decide(cx: &Context, subject: Subject) -> Outcome {
    decide_among(cx, subject, &Vec::new())
}

/// A template may take the name of one in `applied` that has its spec.
pub(super) fn decide_among(
    cx: &Context,
    subject: Subject,
    applied: &dyn AppliedTemplates,
) -> Outcome {
    let namespaces = if subject.has_unknown_namespace() { &[] } else { subject.namespaces };
    let outcome = outcome(cx, Subject { namespaces, ..subject }, applied);
    debug!(
        "{}: {} `{}` {}",
        subject.file.display(),
        subject.object["kind"].text(),
        subject.object.name(),
        match &outcome {
            Outcome::Untouched(_) => "has no limit to migrate".to_owned(),
            Outcome::Migrated(_) => "can be migrated".to_owned(),
            Outcome::Refused(_, blockers) => {
                let rules = blockers.iter().map(|problem| problem.rule.id.to_owned());
                format!("is refused for {}", listing(Vec::from_iter(rules), "and"))
            }
        }
    );
    outcome
}

fn outcome(cx: &Context, subject: Subject, applied: &dyn AppliedTemplates) -> Outcome {
    let (object, catalog) = (subject.object, &cx.config.catalog);
    if catalog.kind_of(object).is_some_and(|kind| kind.inert) {
        return Outcome::Untouched(Vec::new());
    }
    let sites = sites(object, catalog);
    let mut limits = limits_in(object, catalog);
    limits.extend(limits::of_unknown_count(subject, catalog));
    let mut problems = strays::in_refused_kinds(object, &limits, catalog);
    let Some(first) = problems.first().map(|problem| &problem.at).or(limits.first()).cloned()
    else {
        return Outcome::Untouched(strays::embedded(object, catalog));
    };

    let mut doubts = Doubts::new(subject);
    let is_kind_known = doubts.read_kinds(&limits, catalog);
    if is_kind_known {
        if let Some(warning) = strays::outside_any_object(object, &limits, catalog) {
            return Outcome::Untouched(vec![warning]);
        }
        problems.extend(strays::outside_containers(object, &sites, &limits, catalog));
    }
    doubts.read_pod_lists(catalog);
    let migrated = migrate_pods(cx, subject, applied, &sites, &mut doubts, &mut problems);
    match (Blockers::of(doubts.explain(problems)), migrated) {
        (Some(mut blockers), _) => {
            blockers.demands = limits::demands(object, &limits);
            let cause = &blockers.first().at;
            Outcome::Refused(if limits.contains(cause) { cause.clone() } else { first }, blockers)
        }
        (None, Some(mut migrated)) => {
            migrated.problems.extend(strays::embedded(object, catalog));
            Outcome::Migrated(Box::new(Migrated { limit: first, ..migrated }))
        }
        (None, None) => Outcome::Untouched(Vec::new()),
    }
}

/// Goes on past each blocker, so that `blockers` gains them all. The result counts only if it gains none.
fn migrate_pods<'a>(
    cx: &'a Context,
    subject: Subject<'a>,
    applied: &dyn AppliedTemplates,
    sites: &'a [Site<'a>],
    doubts: &mut Doubts<'a>,
    blockers: &mut Vec<Problem>,
) -> Option<Migrated> {
    let catalog = &cx.config.catalog;
    let mut asking = Vec::new();
    for site in sites {
        adapters::of(site.kind).containers(doubts, &site.spec);
        doubts.read_containers(site, catalog);
        let asks = limits::asks(subject, site, catalog, blockers);
        if !asks.is_empty() {
            let tolerations = (!subject.settings.no_toleration).then_some("tolerations");
            doubts.read_pod(site, &asks, hazards::deciding_fields().chain(tolerations));
            asking.push((site, asks));
        }
    }
    if asking.is_empty() {
        return None;
    }
    // A limit with no DRA equivalent is only a warning, until it holds back one that has.
    blockers.iter_mut().for_each(|problem| problem.severity = Severity::Error);

    let mut compensated = Cow::Borrowed(subject.object);
    for (at, value) in adapters::adapt(cx, subject, &asking, doubts, blockers) {
        match rewrite::slot(compensated.to_mut(), &at) {
            Ok(slot) => *slot = value,
            Err(problem) => blockers.push(problem),
        }
    }
    let subject = Subject { object: &compensated, ..subject };
    let pods: Vec<PodPlan> = asking
        .into_iter()
        .map(|(site, asks)| PodPlan::new(cx, subject, site, asks, blockers))
        .collect();
    // Where `--allow` could waive every blocker so far, those that only the result shows count too.
    let is_whole = pods.iter().all(PodPlan::has_claims);
    if !is_whole || !doubts.is_empty() || blockers.iter().any(|problem| !problem.rule.allowable) {
        return None;
    }
    let mut migrated = rewrite_pods(cx, subject, applied, sites, &pods)
        .map_err(|problem| blockers.push(problem))
        .ok()?;
    if let Some(gate) = cx.gate {
        let templates = Vec::from_iter(&migrated.templates);
        let objections =
            pods.iter().filter_map(|pod| gate(&migrated.object, &pod.site.spec, &templates));
        blockers.extend(
            objections.filter_map(|problem| hazards::unless_allowed(problem, subject.settings)),
        );
    }
    pods.into_iter().for_each(|pod| pod.report(&mut migrated));
    Some(migrated)
}

/// The audited object and its templates, under the first names that are free.
fn rewrite_pods(
    cx: &Context,
    subject: Subject,
    applied: &dyn AppliedTemplates,
    sites: &[Site],
    pods: &[PodPlan],
) -> Result<Migrated, Problem> {
    let unsafe_edit = |message, help| Problem::new(&UNSAFE_EDIT, DataPath::ROOT, message, help);
    let mut taken = String::new();
    for owner in owner_names(subject) {
        let mut migrated = Migrated { object: subject.object.clone(), ..Migrated::default() };
        for pod in pods {
            pod.rewrite(&owner, &mut migrated)?;
        }
        audit::audit(subject, sites, &migrated, &cx.config.catalog).map_err(|fault| {
            unsafe_edit(format!("this cannot be edited safely: {fault}"), "migrate it by hand")
        })?;
        fabric::align(cx, subject, pods, &owner, &mut migrated)?;
        lifted::remove_labels(subject, pods, &mut migrated);
        match migrated.templates.iter().find(|new| !cx.may_name(new, subject, applied)) {
            Some(clash) => clash.name().clone_into(&mut taken),
            None => return Ok(migrated),
        }
    }
    Err(unsafe_edit(format!("another template is already named `{taken}`"), "rename that template"))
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
