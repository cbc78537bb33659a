//! `--refresh`: takes an earlier migration out of a chart's templates, and migrates them anew.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use super::deployment::Deployed;
use super::helper::Stored;
use super::report::Reporter;
use super::rules::{MISRENDERED_CHART, UNEDITED_TEMPLATE, UNSUPPORTED_TEMPLATE};
use super::strip;
use super::survey::{by_file, file_key};
use super::surveyed::Surveyed;
use super::upkeep::Upkeep;
use crate::config::Settings;
use crate::migrate::claim_rules::{DROPPED_OPTION, NOT_REFRESHED};
use crate::migrate::hazards::NIC_ALIGNMENT;
use crate::migrate::{Context, Outcome};
use crate::model::{Finding, Location, Plan, Severity};
use crate::text::{Span, listing};

/// The chart is refreshed whole, or stays as it is.
pub fn from_format_1(cx: &Context, deployed: &Deployed, helper: &Stored) -> Plan {
    let stripped = Vec::from_iter(
        deployed
            .chart
            .templates
            .iter()
            .filter(|template| template.file.path != helper.file.path)
            .filter_map(|template| strip::format_1(template, helper)),
    );
    let without_helper = Arc::new(helper.file.with_text(String::new()));
    let original = deployed.with_files(&[&stripped[..], &[without_helper]].concat());
    let settings = deployed.settings(cx.config);
    let mut as_it_is = Surveyed::new(cx, deployed, settings.clone());

    let replan = |settings| Surveyed::new(cx, &original, settings).plan(Some(helper), &stripped);
    let mut plan = replan(settings.clone());
    // Then it was migrated for values that live elsewhere.
    if plan.migrations.is_empty() && plan.refused.is_empty() {
        plan = replan(Cow::Owned(Settings { all_charts: true, ..settings.into_owned() }));
    }

    let converted = as_it_is.views.iter().flat_map(|view| {
        view.sightings
            .iter()
            .filter(|sighting| sighting.is_converted)
            .map(|sighting| &view.before.files[sighting.file].template.file.path)
    });
    let converted = Vec::from_iter(converted);
    let loses_claims =
        plan.refused.iter().any(|refusal| converted.contains(&&refusal.workload.location.path));
    let why = match plan.migrations.first_mut() {
        _ if !renders_the_same(cx, deployed, &original) => {
            "its templates use the old helper in a way that the first release did not write"
        }
        Some(migration) if !loses_claims => {
            let is_unedited = |file: &&Arc<crate::text::SourceFile>| {
                let change = migration.fix.changes.iter().find(|change| change.path == file.path);
                change.is_some_and(|change| {
                    change.edits.iter().all(|edit| {
                        ![".claim\"", ".convert\""].iter().any(|call| edit.text.contains(call))
                    })
                })
            };
            let warning = |file: &Arc<crate::text::SourceFile>| {
                let message = "no values here give this template an accelerator, so it no longer makes claims";
                Finding::new(
                    &UNEDITED_TEMPLATE,
                    Location::of_file(file.path.clone()),
                    message,
                    "if values elsewhere do, pass them with `--values`, or pass `--all-charts`",
                )
            };
            let warnings = Vec::from_iter(stripped.iter().filter(is_unedited).map(warning));
            migration.findings.extend(warnings);
            return plan;
        }
        _ => "a workload that has claims now would be refused",
    };
    let mut unchanged = as_it_is.plan(None, &[]);
    let location = Location::new(&helper.file, Span::at(0));
    let help = "settle the other findings of this chart, with `--allow` where the first run had it";
    unchanged.findings.push(Finding::new(
        &UNSUPPORTED_TEMPLATE,
        location,
        format!("this chart cannot be refreshed: {why}"),
        help,
    ));
    unchanged.findings.extend(plan.refused.into_iter().flat_map(|refusal| refusal.findings));
    unchanged
}

pub fn from_format_2(surveyed: Surveyed, helper: &Stored) -> Plan {
    let (losses, skipped) = (losses(&surveyed, helper), skipped(&surveyed, helper));
    let mut plan = renew(surveyed, helper);
    plan.migrations.first_mut().into_iter().for_each(|it| it.findings.extend_from_slice(&losses));
    plan.findings.extend(skipped);
    plan
}

/// A warning if `--refresh` must leave the helper as it is, for lack of an option.
fn skipped(surveyed: &Surveyed, helper: &Stored) -> Option<Finding> {
    let needs = surveyed.needs();
    let is_asked = needs.settings.refresh && needs.cx.repository.in_scope(&helper.file.path);
    let flag = needs.missing_flag().filter(|_| is_asked)?;
    Some(Finding::new(
        &NOT_REFRESHED,
        Location::new(&helper.file, Span::at(0)),
        format!("this helper is left as it is, because its claims need `--{flag}`"),
        "give that option again, or set it in gpu2dra.toml",
    ))
}

/// Warnings for the options that the helper was written with, and that this run gives up.
fn losses(surveyed: &Surveyed, helper: &Stored) -> Vec<Finding> {
    let needs = surveyed.needs();
    let flags = needs.lacking_flags().map(|flag| format!("`--{flag}`"));
    let others = needs.lacking_options().into_iter().map(|option| format!("the old `{option}`"));
    let options = Vec::from_iter(flags.chain(others));
    if options.is_empty() || needs.missing_flag().is_some() || needs.missing_option().is_some() {
        return Vec::new();
    }
    let mut reporter = Reporter::new(surveyed.cx, surveyed.deployed);
    for (view, sighting) in needs.served(&[]) {
        let Outcome::Migrated(migrated) = &sighting.outcome else { continue };
        let unaligned = migrated.problems.iter().filter(|problem| problem.rule == &NIC_ALIGNMENT);
        reporter.warn(view, sighting, &Vec::from_iter(unaligned.cloned()));
    }
    let dropped = Finding::new(
        &DROPPED_OPTION,
        Location::new(&helper.file, Span::at(0)),
        format!("the chart's claims no longer have {}", listing(options, "and")),
        "if the chart needs that, give the option again, or set it in gpu2dra.toml",
    );
    [vec![Finding { severity: Severity::Warning, ..dropped }], reporter.plan.findings].concat()
}

/// Renews the helper, and then the templates that do not render their migration with it, as after a
/// count was changed or a container added.
fn renew(mut surveyed: Surveyed, helper: &Stored) -> Plan {
    let (cx, settings, needs) = (surveyed.cx, surveyed.settings.clone(), surveyed.needs());
    let mut changed = Upkeep(needs).with_renewed_helper(helper, &needs.coverage(&[]), Vec::new());
    let renewed = surveyed.deployed.with_files(&changed);
    let as_it_is = surveyed.plan(None, &[]);
    let faulty = match changed.is_empty() {
        true => faulty_files(&as_it_is),
        false => faulty_files(&Surveyed::new(cx, &renewed, settings.clone()).plan(None, &[])),
    };
    let Some(helper) = Stored::of(&renewed.chart) else { return as_it_is };
    let templates = renewed.chart.templates.iter().filter(|template| {
        faulty.contains(&template.file.path) && template.file.path != helper.file.path
    });
    let stripped =
        Vec::from_iter(templates.filter_map(|template| strip::format_2(template, &helper)));
    let original = renewed.with_files(&stripped);
    if stripped.is_empty() || !renders_the_same(cx, &renewed, &original) {
        return as_it_is;
    }
    changed.retain(|file| stripped.iter().all(|own| own.path != file.path));
    changed.extend(stripped);
    let anew = Surveyed::new(cx, &original, settings).plan(None, &changed);
    let is_better =
        anew.refused.len() <= as_it_is.refused.len() && faulty_files(&anew).len() < faulty.len();
    if is_better { anew } else { as_it_is }
}

fn faulty_files(plan: &Plan) -> Vec<Arc<Path>> {
    let findings = plan.all_findings().map(|(finding, _)| finding);
    let faults =
        findings.filter(|it| [&MISRENDERED_CHART, &UNSUPPORTED_TEMPLATE].contains(&it.rule));
    let places = faults.flat_map(|finding| {
        [&finding.location].into_iter().chain(finding.related.iter().map(|(location, _)| location))
    });
    places.map(|location| location.path.clone()).collect()
}

/// Whether taking the old lines out leaves what the chart renders with claims off.
fn renders_the_same(cx: &Context, migrated: &Deployed, original: &Deployed) -> bool {
    let catalog = &cx.config.catalog;
    migrated.deployments.iter().zip(&original.deployments).all(|(migrated, original)| {
        let (off, plain) = (migrated.switched(false).render(), original.switched(false).render());
        let plain = by_file(&plain);
        off.files.iter().all(|printed| {
            let other =
                plain.get(&file_key(printed)).map_or(&[][..], |other| other.objects(catalog));
            printed
                .objects(catalog)
                .iter()
                .map(|object| &object.value)
                .eq(other.iter().map(|object| &object.value))
        })
    })
}
