//! Judges the DRA that people write themselves.

pub mod admission;
mod attributes;
mod dangling;
mod definitions;
mod invalid;
mod pages;
mod requests;
mod taints;
mod topology;
mod traced;
mod unknown;
mod version;

use std::collections::BTreeMap;
use std::path::Path;

use definitions::Definitions;
pub use pages::RULES;
use rayon::prelude::*;
use serde_json::Value;

use crate::catalog::Catalog;
use crate::config::Settings;
use crate::migrate::Context;
use crate::model::{Data, Finding, Plan, Problem};
use crate::render::bundle::Object;
use crate::repository::Topics;
use crate::sources::Sources;
use crate::text::{SourceFile, Span};

const GROUP: &str = "resource.k8s.io";

/// One object, with what a rule may consult about it.
#[derive(Clone, Copy)]
struct Subject<'a> {
    object: &'a Value,
    /// Which of the bundles it is applied with.
    bundle: usize,
    settings: &'a Settings,
    catalog: &'a Catalog,
    definitions: &'a Definitions<'a>,
}

/// What one place in a file becomes in each bundle that uses it, as overlays use a base.
type Variants<'a> = Vec<(usize, &'a Object)>;

pub fn check(sources: &Sources) -> Plan {
    let cx = &sources.context;
    if cx.repository.files_with(Topics::DRA).next().is_none() {
        return Plan::default();
    }
    let mut bundles = sources.bundles(Topics::DRA);
    let objects = bundles.iter_mut().flat_map(|bundle| &mut bundle.objects);
    objects.for_each(|object| traced::mark_doubts(object, cx.repository));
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
            judge(Subject { object: &object.value, bundle, settings, catalog, definitions })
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
    let plans = judged.into_iter().map(|(variants, problems)| {
        with_repair(&file, variants, settings, locate(&file, variants, problems))
    });
    plans.collect()
}

fn judge(subject: Subject) -> Vec<Problem> {
    if !is_dra(subject.object) {
        return dangling::check(subject);
    }
    let mut problems = Vec::from_iter(version::check(subject));
    problems.extend(invalid::check(subject.object, subject.settings.claims.version));
    problems.extend(attributes::check(subject));
    problems.extend(topology::check(subject));
    problems.extend(taints::check(subject.object));
    problems
}

/// Also where a template computes the version, and with the group left out, which is a mistake of its own.
fn is_dra(object: &Value) -> bool {
    let has_dra_kind = || invalid::KINDS.contains(&object["kind"].text());
    let version = unknown::literal(&object["apiVersion"]);
    object.group() == GROUP || matches!(version, None | Some("v1" | GROUP)) && has_dra_kind()
}

fn locate(file: &SourceFile, variants: &Variants, problems: Vec<Vec<Problem>>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ((_, object), problems) in variants.iter().zip(problems) {
        for problem in problems {
            let location = object.locate(file, &problem.at);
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

/// A user's text for a message: in backticks, and not too long.
fn shown(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(80)];
    match text.len() {
        0 => "an empty string".into(),
        length => format!("`{kept}{}`", if kept.len() < length { "…" } else { "" }),
    }
}
