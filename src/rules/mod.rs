//! Judges the DRA in a repository: what people write, and what they make of generated claims.

pub mod admission;
mod attributes;
mod conflicts;
mod dangling;
mod definitions;
mod faults;
mod generated;
mod history;
mod immutable;
mod input;
mod invalid;
mod kinds;
mod namesakes;
mod owners;
mod pages;
mod partitions;
mod quotas;
mod references;
mod taints;
mod topology;
mod undeployed;
mod version;
mod wording;

use std::collections::BTreeMap;
use std::path::Path;

use definitions::Definitions;
pub use history::check_change;
use input::RuleInput;
pub use pages::RULES;
use rayon::prelude::*;
use references::PodReference;
use undeployed::DeploymentCheck;

use crate::dra::ClaimSpec;
use crate::migrate::Context;
use crate::model::{Finding, Plan, Problem};
use crate::render::bundle::{Bundle, Locator, Object};
use crate::repository::Topics;
use crate::sources::Sources;
use crate::text::Span;

/// What one object in a file becomes in each bundle that uses it, as overlays use a base.
type Variants<'a> = Vec<(usize, &'a Object)>;

pub fn check(sources: &Sources) -> Plan {
    let cx = &sources.context;
    if cx.repository.files_with(Topics::DRA).next().is_none() {
        return Plan::default();
    }
    let bundles = sources.bundles(Topics::DRA);
    tracing::debug!("judging the DRA in {} bundles", bundles.len());
    let definitions = Definitions::of(&bundles);
    let mut files: BTreeMap<&Path, BTreeMap<Span, Variants>> = BTreeMap::new();
    for (index, bundle) in bundles.iter().enumerate() {
        for object in bundle.objects.iter().filter(|object| cx.repository.in_scope(&object.path)) {
            let places = files.entry(&object.path).or_default();
            places.entry(object.extent).or_default().push((index, object));
        }
    }
    let plans: Vec<Plan> =
        files.par_iter().map(|(path, places)| check_file(cx, &definitions, path, places)).collect();
    let mut plan = Plan::from_iter(plans);
    plan.findings.extend(check_together(sources, &bundles, &definitions));
    plan
}

/// The rules that compare objects with each other.
fn check_together(
    sources: &Sources,
    bundles: &[Bundle],
    definitions: &Definitions,
) -> Vec<Finding> {
    let Context { repository, config, .. } = sources.context;
    let (references, quotas) =
        (PodReference::all_in(bundles, &config.catalog), quotas::bundles(sources));
    let mut faults = generated::check(bundles, &references, config);
    faults.extend(conflicts::check(bundles, &config.catalog));
    faults.extend(quotas::check(sources, bundles, &quotas));
    let deployment =
        DeploymentCheck { sources, bundles, definitions, references: &references, before: None };
    [faults::findings(repository, faults), deployment.check(), owners::check(sources, bundles)]
        .concat()
}

fn check_file(
    cx: &Context,
    definitions: &Definitions,
    path: &Path,
    places: &BTreeMap<Span, Variants>,
) -> Plan {
    let (settings, catalog) = (&*cx.config.settings(path), &cx.config.catalog);
    let judge_place = |variants: &Variants| {
        let each = variants.iter().map(|&(bundle, object)| {
            judge(&RuleInput { object: object.root(), bundle, settings, catalog, definitions })
        });
        each.collect::<Vec<_>>()
    };
    let mut judged: Vec<_> =
        places.par_iter().map(|(_, variants)| (variants, judge_place(variants))).collect();
    judged.retain(|(_, problems)| problems.iter().any(|problems| !problems.is_empty()));
    // A file that cannot be read is reported by its source.
    let Some(Ok(file)) = (!judged.is_empty()).then(|| cx.repository.read(path)) else {
        return Plan::default();
    };
    let mut locator = Locator::new(&file);
    let (mut plan, mut outdated, mut reports) = (Plan::default(), Vec::new(), Vec::new());
    for (variants, problems) in judged {
        let findings = locate(&mut locator, variants, problems).into_iter();
        let (of_version, others): (Vec<_>, Vec<_>) =
            findings.partition(|finding| finding.rule == &pages::API_VERSION);
        plan.findings.extend(others);
        if !of_version.is_empty() {
            outdated.push(variants.iter().map(|(_, object)| *object).collect());
            reports.push(of_version);
        }
    }
    let repairs = version::repair(&file, &outdated, settings.claims.version);
    for (repair, mut findings) in repairs.into_iter().zip(reports) {
        let Some(mut migration) = repair else {
            tracing::debug!("{}: an outdated object cannot be converted safely", path.display());
            plan.findings.extend(findings);
            continue;
        };
        // Each overlay that renames the object has found it, and one fix serves them all.
        let help = "run `gpu2dra --write` to convert it".into();
        migration.findings.push(Finding { help, ..findings.swap_remove(0) }.fixable());
        plan.migrations.push(migration);
    }
    plan
}

fn judge(input: &RuleInput) -> Vec<Problem> {
    let object = &input.object;
    if !kinds::is_dra(object) {
        return dangling::check(input);
    }
    let claim = ClaimSpec::of(object);
    let mut problems = Vec::from_iter(version::check(input));
    problems.extend(invalid::check(object, claim.as_ref(), input.settings.claims.version));
    problems.extend(claim.as_ref().and_then(|claim| version::check_gate(input, claim)));
    problems.extend(attributes::check(input, claim.as_ref()));
    problems.extend(claim.as_ref().and_then(|claim| partitions::check(input, claim)));
    problems.extend(claim.and_then(|claim| topology::check(input, &claim)));
    problems.extend(taints::check(object));
    problems
}

fn locate(locator: &mut Locator, variants: &Variants, problems: Vec<Vec<Problem>>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ((_, object), problems) in variants.iter().zip(problems) {
        let locations = locator.locate(object, problems.iter().map(|problem| &problem.at));
        for (problem, location) in problems.into_iter().zip(locations) {
            findings.push(faults::finding(object, problem, location));
        }
    }
    findings
}
