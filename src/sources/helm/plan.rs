//! One migration for each chart: its templates, its helper file and its schema change together.

use std::collections::BTreeSet;

use super::chart::Charts;
use super::edit::{Edits, Obstacle, Subject};
use super::helper::{self, Entry, Tables};
use super::loaded::{Loaded, Traced};
use super::object::Object;
use super::page::Call;
use super::review::{POST_RENDER, Reviewer, Verdict};
use super::rules::{UNSUPPORTED_TEMPLATE, WRAPPED_TEMPLATE};
use super::values::Mention;
use super::{schema, strays, trial, verify};
use crate::catalog::{Accelerator, Kind};
use crate::config::Settings;
use crate::migrate::Context;
use crate::migrate::findings::unsafe_edit;
use crate::model::{Assurance, Change, Finding, Location, Migration, Plan};
use crate::repository::Topics;

const UNRENDERED: &str =
    "charts were not rendered; `--verify` compares what helm prints before and after";

pub fn plan(cx: &Context, charts: &Charts, at: usize) -> Plan {
    let chart = Loaded::new(cx, charts, at);
    let settings = cx.config.settings(&chart.chart.defaults());
    let traced = chart.traced(cx);
    let mut planner = Planner {
        cx,
        chart: &chart,
        settings: &settings,
        plan: Plan::default(),
        migration: Migration::default(),
        entries: BTreeSet::new(),
        kinds: Vec::new(),
        reached: Vec::new(),
        asked: BTreeSet::new(),
    };
    traced.iter().for_each(|file| planner.file(file));
    let is_unreached = |mention: &&Mention| {
        planner.reached.iter().all(|reached| reached.location != mention.location)
    };
    let strays = strays::report(cx, charts, at, chart.mentions.iter().filter(is_unreached));
    planner.plan.absorb(strays);
    planner.finish(charts, at)
}

struct Planner<'p> {
    cx: &'p Context<'p>,
    chart: &'p Loaded<'p>,
    settings: &'p Settings,
    plan: Plan,
    migration: Migration,
    entries: BTreeSet<Entry>,
    kinds: Vec<&'p Kind>,
    /// The values that some template prints.
    reached: Vec<&'p Mention>,
    /// The resources with which objects have passed their review.
    asked: BTreeSet<String>,
}

/// An object that is to be migrated.
struct Wanted {
    migration: Migration,
    edits: Result<Edits, Obstacle>,
    /// The action that prints it, and is converted with all else that it prints.
    call: Option<Call>,
}

impl<'p> Planner<'p> {
    fn file(&mut self, traced: &'p Traced) {
        let (file, catalog) = (&traced.template.file, &self.cx.config.catalog);
        let name = file
            .path
            .strip_prefix(self.chart.folder())
            .unwrap_or(&file.path)
            .to_string_lossy()
            .replace('\\', "/");
        let quoted = format!("/{name}\"");
        let subject = Subject {
            template: traced.template,
            outline: &traced.outline,
            mutations: &traced.mutations,
            helper: &self.chart.helper,
            name: &name,
            is_included: self.chart.own_templates().any(|other| other.file.text.contains(&quoted)),
            selects_nodes: !self.settings.node_selector.is_empty(),
        };
        let reviewer = Reviewer { cx: self.cx, chart: self.chart, file, settings: self.settings };
        let (mut wanted, mut kept) = (Vec::new(), Vec::new());
        for object in traced.outline.documents().map(|root| Object::new(root, catalog)) {
            let inlets = object.inlets(&self.chart.mentions, catalog);
            self.reached.extend(inlets.iter().filter_map(|inlet| inlet.mention));
            match reviewer.review(&object, &inlets) {
                Verdict::Unconcerned(findings) => self.plan.findings.extend(findings),
                Verdict::Kept(refusal) => {
                    self.plan.refused.extend(
                        refusal.map(|refusal| crate::model::Refusal::new(refusal.0, refusal.1)),
                    );
                    kept.extend(object.rows().next().map(|_| object.root));
                }
                Verdict::Wanted(migration) => {
                    self.note_kinds(&object);
                    self.asked.extend(inlets.first().map(|inlet| inlet.demand.resource.clone()));
                    let edits = subject.edit_in_place(&object);
                    let call = object.root.line().call;
                    if !edits.as_ref().is_ok_and(|edits| edits.edits.is_empty()) {
                        wanted.push(Wanted { migration: *migration, edits, call });
                    }
                }
            }
        }
        if wanted.is_empty() {
            return;
        }
        let is_bound = |wanted: &Wanted| {
            wanted.edits.is_err()
                || (wanted.call.is_some()
                    && kept.iter().any(|root| root.line().call == wanted.call))
        };
        if let Some(root) = kept.first() {
            let obstacle = Obstacle {
                location: root.line().location(),
                cause: "it would be converted together with an object that keeps its limit",
            };
            wanted
                .extract_if(.., |wanted| is_bound(wanted))
                .for_each(|wanted| self.refuse(wanted.migration, &obstacle));
        }
        self.edit(&subject, wanted);
    }

    fn edit(&mut self, subject: &Subject, wanted: Vec<Wanted>) {
        let (mut migration, mut results) = (Migration::default(), Vec::new());
        for part in wanted {
            migration.absorb(part.migration);
            results.push(part.edits);
        }
        let edits = match results.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(parts) => Ok(subject.join(parts)),
            Err(Obstacle { location, cause }) => {
                let message =
                    format!("{} is wrapped whole, as a last resort: {cause}", subject.name);
                let help =
                    "to get a smaller change, rewrite this and run gpu2dra on the original again";
                migration.findings.push(Finding::new(&WRAPPED_TEMPLATE, location, message, help));
                subject.wrap()
            }
        };
        match edits {
            Ok(Edits { edits, entries }) if subject.admits(&edits) => {
                migration.fix.add(Change::edit(&subject.template.file, edits));
                self.entries.extend(entries);
                self.migration.absorb(migration);
            }
            Ok(_) => self.plan.refuse(migration, |location| {
                unsafe_edit(location, "the edited template does not parse")
            }),
            Err(obstacle) => self.refuse(migration, &obstacle),
        }
    }

    fn refuse(&mut self, migration: Migration, Obstacle { location, cause }: &Obstacle) {
        self.plan.refuse(migration, |at| {
            let message = format!("this template cannot be migrated: {cause}");
            let help = format!("move that to a file of its own, or {POST_RENDER}");
            Finding::new(&UNSUPPORTED_TEMPLATE, at, message, help)
                .with_related(location.clone(), "because of this")
        });
    }

    /// The helper's table holds the kinds that the chart can print.
    fn note_kinds(&mut self, object: &Object<'p>) {
        let is_any = object.is_opaque() || object.is_list();
        let is_computed = object.root.alternatives("kind").next().is_none()
            || object.root.all("kind").any(|kind| kind.is_computed());
        let possible = self.cx.config.catalog.kinds().filter(|row| {
            helper::is_supported(row)
                && helper::has_pod_specs(row)
                && (is_any || (is_computed && ["", "apps", "batch"].contains(&row.group.as_str())))
        });
        let versions = object.kinds.iter().flat_map(|(_, kind, _)| {
            object.root.alternatives("apiVersion").map(move |version| (version, *kind))
        });
        let written = versions
            .filter_map(|(version, kind)| self.cx.config.catalog.kind(version, kind))
            .filter(|row| helper::is_supported(row));
        for row in object.rows().chain(written).chain(possible) {
            if !self.kinds.iter().any(|known| std::ptr::eq(*known, row)) {
                self.kinds.push(row);
            }
        }
    }

    fn finish(mut self, charts: &Charts, at: usize) -> Plan {
        let (cx, chart) = (self.cx, self.chart);
        let is_concerned = !chart.mentions.is_empty() || !self.migration.workloads.is_empty();
        let is_reported = |finding: &&Finding| {
            let path = &finding.location.path;
            is_concerned
                || !path.starts_with(chart.folder())
                || cx.repository.mentions(path, Topics::ACCELERATOR)
        };
        self.plan.findings.extend(chart.findings.iter().filter(is_reported).cloned());
        let mut migration = std::mem::take(&mut self.migration);
        if !migration
            .workloads
            .iter()
            .any(|workload| cx.repository.in_scope(&workload.location.path))
        {
            return self.plan;
        }
        // Other values may ask for a device that is shared here, though those at hand do not.
        let is_shared = |row: &&Accelerator| {
            !self.asked.contains(&row.resource)
                && trial::is_shared(cx, &row.resource, &chart.chart.defaults(), self.settings)
        };
        let devices =
            Vec::from_iter(cx.config.catalog.accelerators().filter(|row| !is_shared(row)));
        let tables = Tables {
            kinds: &self.kinds,
            devices: &devices,
            catalog: &cx.config.catalog,
            settings: self.settings,
        };
        migration.fix.add(chart.helper.change(&self.entries, &tables));
        migration.assurance = Assurance::Structural(UNRENDERED);
        match self.complete(&mut migration, charts, at) {
            Ok(()) => self.plan.migrations.push(migration),
            Err(reason) => {
                self.plan.refuse(migration, |location| Finding { location, ..(*reason).clone() })
            }
        }
        self.plan
    }

    fn complete(
        &self,
        migration: &mut Migration,
        charts: &Charts,
        at: usize,
    ) -> Result<(), Box<Finding>> {
        let (cx, helper) = (self.cx, &self.chart.helper);
        if let Some(file) = helper.stored.as_ref().filter(|_| helper.is_foreign()) {
            let (location, message) = (
                Location::of_file(file.path.clone()),
                "the chart's helper was written by a newer gpu2dra",
            );
            return Err(Box::new(
                Finding::new(&UNSUPPORTED_TEMPLATE, location.clone(), message, "upgrade gpu2dra")
                    .with_related(location, "this file"),
            ));
        }
        for (holder, _) in charts.lineage(at) {
            let path = charts.0[holder].folder.join("values.schema.json");
            if !cx.repository.has(&path) || (holder != at && !cx.repository.in_scope(&path)) {
                continue;
            }
            let file = cx.repository.read(&path)?;
            let change = schema::open(&file).map_err(|error| {
                let location = Location::new(&file, error.span);
                unsafe_edit(location.clone(), &error.message)
                    .with_related(location, "in the schema")
            })?;
            change.into_iter().for_each(|change| migration.fix.add(change));
        }
        if cx.config.verify {
            migration.renders = verify::verify(cx, charts, at, &migration.fix)?;
            migration.assurance = Assurance::Evaluated;
        }
        Ok(())
    }
}
