//! Migrates what is certain of an object, as a manifest would be, to learn what to report. The helper meets the rest.

use std::path::Path;

use serde_json::{Value, json};

use super::object::{Inlet, Object};
use super::outline::{Part, Role};
use super::review::{POST_RENDER, Reviewer, Verdict, extent};
use super::rules::{UNLIFTED_SELECTORS, UNSUPPORTED_TEMPLATE};
use super::sketch::Sketch;
use super::values::ONE;
use crate::config::Settings;
use crate::migrate::Context;
use crate::migrate::hazards::{MIG_SINGLE, SHARED_GPUS};
use crate::migrate::{self, Migrated, Outcome, Subject};
use crate::model::{
    Count, DataPath, Demand, Finding, Location, Migration, Problem, Severity, UNKNOWN, Unknowns,
    Workload,
};

pub struct Trial<'t> {
    reviewer: &'t Reviewer<'t>,
    object: &'t Object<'t>,
    inlet: &'t Inlet<'t>,
    demand: Demand,
    /// Where the chart's defaults give the count.
    count: Option<Location>,
    sketch: Sketch<'t>,
    /// Whether an action prints the whole pod, so that a stand-in is tried.
    is_hidden: bool,
}

impl<'t> Trial<'t> {
    pub fn new(reviewer: &'t Reviewer<'t>, object: &'t Object<'t>, inlet: &'t Inlet<'t>) -> Self {
        let is_certain = |part: Part| {
            let is_known = *part.role() != Role::Block && !part.is_computed();
            part.contains(inlet.part)
                || (part.accompanies(inlet.part) && (is_known || part.key() == Some("name")))
        };
        // Whether another kind can take claims depends on many of its fields, so it is tried with the defaults.
        let mut sketch = if object.has_pod_specs() {
            Sketch::new(object, &is_certain, &Value::Null)
        } else {
            Sketch::new(object, &|_| true, reviewer.chart.default_values())
        };
        let (count, location) = default_count(reviewer, inlet).unzip();
        let demand =
            Demand { count: count.unwrap_or(inlet.demand.count.clone()), ..inlet.demand.clone() };
        let is_hidden = object.is_opaque()
            || object.is_list()
            || object.pods().1.iter().any(|part| part.id == inlet.part.id);
        if is_hidden {
            sketch.value = stand_in(&demand);
        } else if inlet.part.is_computed()
            || migrate::limits_in(&sketch.value, &reviewer.cx.config.catalog).is_empty()
        {
            sketch.plant(inlet.part, &demand);
        }
        Self { reviewer, object, inlet, demand, count: location, sketch, is_hidden }
    }

    pub fn verdict(&self) -> Verdict {
        let (Reviewer { cx, file, settings, .. }, workload) = (self.reviewer, self.workload());
        let namespaces = Vec::from_iter(workload.namespace.clone());
        let settings = Settings { lift_node_selectors: false, ..(*settings).clone() };
        let subject = Subject {
            object: &self.sketch.value,
            file: &file.path,
            settings: &settings,
            namespaces: &namespaces,
            salt: None,
            unknowns: Unknowns::NONE,
        };
        let problem = match migrate::decide(cx, subject) {
            Outcome::Untouched(problems) => {
                let found = |problem: Problem| {
                    self.explain(problem.found_at(self.location()).within(workload.extent))
                };
                return Verdict::Unconcerned(problems.into_iter().map(found).collect());
            }
            Outcome::Migrated(migrated)
                if self.is_hidden || self.object.rows().next().is_some() =>
            {
                return Verdict::Wanted(Box::new(self.migration(*migrated, workload)));
            }
            Outcome::Migrated(_) => {
                let message = format!("a chart's helper cannot convert a {}", workload.kind);
                Problem::new(&UNSUPPORTED_TEMPLATE, DataPath::ROOT, message, POST_RENDER)
            }
            Outcome::Refused(_, problem) => problem.first().clone(),
        };
        let finding = self.explain(migrate::blocker(&workload, problem, |at| self.locate(at)));
        Verdict::Kept(Some(Box::new((workload, finding))))
    }

    fn migration(&self, mut migrated: Migrated, workload: Workload) -> Migration {
        let mut migration = Migration::default();
        migrated.problems.retain(|problem| !self.is_hidden || problem.severity != Severity::Note);
        if self.reviewer.settings.lift_node_selectors {
            let (message, help) = (
                "node selectors are not lifted in a chart",
                "pass `--selector`, or use the post-renderer",
            );
            migrated.problems.push(Problem::new(
                &UNLIFTED_SELECTORS,
                DataPath::ROOT,
                message,
                help,
            ));
        }
        let message = self.inlet.part.is_computed().then(|| self.message(&workload));
        migrated.record(&mut migration, workload, |at| self.locate(at));
        let mut finding = self.explain(migration.findings.remove(0));
        finding.message = message.map_or(finding.message, Into::into);
        migration.findings.insert(0, finding);
        migration
    }

    fn workload(&self) -> Workload {
        let mut workload =
            migrate::describe(&self.sketch.value, self.location(), extent(self.object.root));
        if self.is_hidden || workload.name.contains(UNKNOWN) {
            workload.name.clear();
        }
        if self.is_hidden {
            workload.kind =
                self.object.kinds.first().map_or("an object", |(_, kind, _)| kind).to_owned();
        }
        workload.namespace.take_if(|namespace| namespace.contains(UNKNOWN));
        workload
    }

    fn location(&self) -> Location {
        Location::new(self.reviewer.file, self.inlet.part.line().extent())
    }

    fn locate(&self, at: &DataPath) -> Location {
        let is_here = |found: &Location| found.path == self.reviewer.file.path && !self.is_hidden;
        self.sketch.locate(at).filter(is_here).unwrap_or_else(|| self.location())
    }

    /// Points from the template's line to where the limit comes from.
    fn explain(&self, finding: Finding) -> Finding {
        let written =
            Some(self.inlet.part.line().location()).filter(|written| *written != self.location());
        let sources = [
            (self.inlet.mention.map(|mention| mention.location.clone()), "this value reaches it"),
            (self.count.clone(), "the count is this value"),
            (written, "through this line"),
        ];
        let known = sources.into_iter().filter_map(|(at, label)| Some((at?, label)));
        known.fold(finding, |finding, (at, label)| finding.with_related(at, label))
    }

    fn message(&self, workload: &Workload) -> String {
        let line = self.inlet.part.line();
        let is_named = self.inlet.mention.is_some()
            || !line.flow.accelerators.is_empty()
            || line.text.contains(&self.demand.resource);
        let what =
            if is_named { format!("`{}`", self.demand.resource) } else { "an accelerator".into() };
        let name =
            if workload.name.is_empty() { String::new() } else { format!(" `{}`", workload.name) };
        format!("{}{name} can render a limit for {what}", workload.kind)
    }
}

/// For a line that names the accelerator, and takes its count from one value.
fn default_count(reviewer: &Reviewer, inlet: &Inlet) -> Option<(Count, Location)> {
    let defaults = reviewer.chart.defaults.as_ref().filter(|_| inlet.mention.is_none())?;
    let at = inlet.part.line().flow.only_value()?;
    let count = Count::of(at.get(&defaults.data)).filter(|count| count.exact() > Some(0))?;
    Some((count, defaults.locate(&at)))
}

/// Whether the repository shows that a limit for `resource` means less than a whole device.
pub fn is_shared(cx: &Context, resource: &str, file: &Path, settings: &Settings) -> bool {
    let object = &stand_in(&Demand { resource: resource.into(), count: ONE });
    let outcome = migrate::decide(
        cx,
        Subject { object, file, settings, namespaces: &[], salt: None, unknowns: Unknowns::NONE },
    );
    matches!(outcome, Outcome::Refused(_, problem) if [&SHARED_GPUS, &MIG_SINGLE].contains(&problem.first().rule))
}

fn stand_in(demand: &Demand) -> Value {
    let limits = json!({&demand.resource: demand.count.to_value()});
    let container = json!({"name": "main", "resources": {"limits": limits}});
    json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}})
}
