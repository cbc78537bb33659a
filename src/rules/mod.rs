//! Judges the DRA that people write themselves.

pub mod admission;
mod attributes;
mod dangling;
mod definitions;
mod input;
mod invalid;
mod kinds;
mod namesakes;
mod pages;
mod taints;
mod topology;
mod version;
mod wording;

use std::collections::BTreeMap;
use std::path::Path;

use definitions::Definitions;
use input::RuleInput;
pub use pages::RULES;
use rayon::prelude::*;

use crate::config::Settings;
use crate::dra::ClaimSpec;
use crate::migrate::Context;
use crate::model::{Finding, Plan, Problem};
use crate::render::bundle::{Locator, Object};
use crate::repository::Topics;
use crate::sources::Sources;
use crate::text::{SourceFile, Span};

/// What one object in a file becomes in each bundle that uses it, as overlays use a base.
type Variants<'a> = Vec<(usize, &'a Object)>;

pub fn check(sources: &Sources) -> Plan {
    let cx = &sources.context;
    if cx.repository.files_with(Topics::DRA).next().is_none() {
        return Plan::default();
    }
    let bundles = sources.bundles(Topics::DRA);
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
    plans.into_iter().collect()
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
    let plans = judged.into_iter().map(|(variants, problems)| {
        with_repair(&file, variants, settings, locate(&mut locator, variants, problems))
    });
    plans.collect()
}

fn judge(input: &RuleInput) -> Vec<Problem> {
    let object = &input.object;
    if !kinds::is_dra(object) {
        return dangling::check(input);
    }
    let claim = ClaimSpec::of(object);
    let mut problems = Vec::from_iter(version::check(input));
    problems.extend(invalid::check(object, claim.as_ref(), input.settings.claims.version));
    problems.extend(attributes::check(input, claim.as_ref()));
    problems.extend(claim.and_then(|claim| topology::check(input, &claim)));
    problems.extend(taints::check(object));
    problems
}

fn locate(locator: &mut Locator, variants: &Variants, problems: Vec<Vec<Problem>>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ((_, object), problems) in variants.iter().zip(problems) {
        let locations = locator.locate(object, problems.iter().map(|problem| &problem.at));
        for (problem, location) in problems.into_iter().zip(locations) {
            let is_in_object = location.path == object.path;
            let extent = if is_in_object { object.extent } else { location.span };
            findings.push(problem.found_at(location).within(extent));
        }
    }
    findings
}

fn with_repair(
    file: &SourceFile,
    variants: &Variants,
    settings: &Settings,
    mut findings: Vec<Finding>,
) -> Plan {
    let is_outdated = |finding: &Finding| finding.rule == &pages::API_VERSION;
    let objects: Vec<&Object> = variants.iter().map(|(_, object)| *object).collect();
    let repair = || version::repair(file, &objects, settings.claims.version);
    let Some(mut migration) = findings.iter().any(is_outdated).then(repair).flatten() else {
        return Plan { findings, ..Plan::default() };
    };
    // Overlays that rename it each have a finding of their own.
    let outdated: Vec<Finding> = findings.extract_if(.., |found| is_outdated(found)).collect();
    let help = "run `gpu2dra --write` to convert it".into();
    migration
        .findings
        .extend(outdated.into_iter().next().map(|first| Finding { help, ..first }.fixable()));
    Plan { migrations: vec![migration], findings, ..Plan::default() }
}
