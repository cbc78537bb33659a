//! One migration for each chart: its templates, its helper and its switch change together.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::audit::Audit;
use super::compare::Options;
use super::deployment::Deployed;
use super::draft::{self, Drafter, FileTask, Form};
use super::helper::{self, Coverage, FORMAT, Naming, Stored, USUAL};
use super::mentions::{self, Mention};
use super::report::Reporter;
use super::rules::{
    CHART_SWITCH, EDITED_HELPER, POST_RENDER, STALE_HELPER, UNLIFTED_SELECTORS,
    UNSUPPORTED_TEMPLATE, WRAPPED_TEMPLATE,
};
use super::strays::Strays;
use super::survey::View;
use super::{change, prove, verify, witness};
use crate::config::Settings;
use crate::migrate::findings::EXTERNAL_CHART;
use crate::migrate::{self, Context, Outcome, Subject};
use crate::model::{DataPath, Finding, Location, Migration, Plan, Problem, Severity, Unknowns};
use crate::repository::Topics;
use crate::text::SourceFile;

/// A chart with all that its renders show.
pub struct Surveyed<'s> {
    pub cx: &'s Context<'s>,
    pub deployed: &'s Deployed,
    settings: Cow<'s, Settings>,
    stored: Option<Stored>,
    pub views: Vec<View>,
    /// What the renders show by themselves, whatever is edited.
    found: Plan,
}

/// Whether a limit can come of its templates or values.
pub fn is_concerned(cx: &Context, deployed: &Deployed, mentions: &[Mention]) -> bool {
    let names_accelerator = |text: &str| cx.repository.topics_in(text).any_of(Topics::ACCELERATOR);
    let is_global = |values: &Arc<crate::render::helm::Values>| {
        names_accelerator(&values.data["global"].to_string())
    };
    deployed.settings(cx.config).all_charts
        || !mentions.is_empty()
        || witness::templates(&deployed.chart)
            .iter()
            .any(|template| names_accelerator(&template.file.text))
        || deployed.chart.faults.iter().any(|fault| {
            cx.repository.mentions(&fault.location.path, Topics::ACCELERATOR)
                || !cx.repository.mentions(&fault.location.path, Topics::ANYTHING)
        })
        || deployed.deployments.iter().any(|deployment| {
            deployment.release.values.iter().chain(&deployment.root.defaults).any(is_global)
        })
}

impl<'s> Surveyed<'s> {
    pub fn new(
        cx: &'s Context<'s>,
        deployed: &'s Deployed,
        mut settings: Cow<'s, Settings>,
    ) -> Self {
        let (catalog, stored) = (&cx.config.catalog, Stored::of(&deployed.chart));
        if let Some(stored) = stored.as_ref().filter(|stored| !stored.coverage.allowed.is_empty()) {
            settings.to_mut().allow.extend(stored.coverage.allowed.iter().cloned());
        }
        let mentions = mentions::find(deployed, catalog);
        let known = Vec::from_iter(
            deployed.deployments.iter().map(|deployment| deployment.switched(false).render()),
        );
        let witnesses = witness::find(deployed, &known, &mentions, settings.all_charts, catalog);

        let mut surveyed =
            Self { cx, deployed, settings, stored, views: Vec::new(), found: Plan::default() };
        let is_current = surveyed.stored.as_ref().is_some_and(|stored| {
            !stored.is_edited && surveyed.regenerated(stored).text == stored.file.text
        });
        let rendered = deployed.deployments.iter().cloned().zip(known).chain(witnesses.found);
        for (deployment, before) in
            rendered.flat_map(|(deployment, before)| deployment.settled(before, catalog))
        {
            tracing::debug!(
                "rendered the chart {} with {}",
                deployed.chart.folder.display(),
                deployment.describe(cx.repository)
            );
            let current = surveyed.stored.as_ref().map(|_| deployment.switched(true).render());
            let view = View::new(cx, &surveyed.settings, deployment, before, current.as_ref());
            if let Some((stored, current)) = surveyed.stored.as_ref().zip(current) {
                let options = if is_current { Options::Current } else { Options::Unknown };
                Audit { cx, deployed, stored, options }.check(&view, &current, &mut surveyed.found);
            }
            surveyed.views.push(view);
        }
        let faults = deployed
            .chart
            .faults
            .iter()
            .filter(|fault| cx.repository.in_scope(&fault.location.path));
        surveyed.found.findings.extend(faults.cloned());
        surveyed.found.absorb(Strays { cx, deployed, views: &surveyed.views }.report(
            witnesses.unreached_values.iter().map(|at| &mentions[*at]),
            &witnesses.unreached_lines,
        ));
        surveyed
    }

    /// An earlier migration has been taken out of the `stripped` files, and with it any `former` helper.
    pub fn plan(&mut self, former: Option<&Stored>, stripped: &[Arc<SourceFile>]) -> Plan {
        let mut found = std::mem::take(&mut self.found);
        let mut reporter = Reporter::new(self.cx, self.deployed);
        reporter.decisions(&self.views);
        let mut tasks = draft::tasks(
            &self.views,
            if self.stored.is_some() { Form::AsItIs } else { Form::InPlace },
        );
        match self.why_not_editable() {
            Some(problem) => {
                let wanted = tasks.iter().flat_map(|task| &task.wanted);
                wanted.for_each(|(view, sighting, _)| {
                    reporter.refuse(view, sighting, problem.clone().into())
                });
            }
            None if tasks.is_empty() && self.stored.is_none() => {}
            None => self.migrate(&mut tasks, former, stripped, &mut reporter),
        }
        found.absorb(reporter.plan);
        if self.cx.config.verify {
            self.verify(&mut found);
        }
        found
    }

    fn verify(&self, plan: &mut Plan) {
        match (
            verify::verify(self.cx, &self.deployed.chart.folder, &self.views, plan),
            plan.migrations.pop(),
        ) {
            (Ok(renders), migration) => plan
                .migrations
                .extend(migration.map(|migration| Migration { renders, ..migration })),
            (Err(why), Some(migration)) if !migration.workloads.is_empty() => {
                plan.refuse(migration, |location| Finding { location, ..(*why).clone() })
            }
            (Err(why), _) => plan.findings.push(*why),
        }
    }

    fn why_not_editable(&self) -> Option<Problem> {
        let problem = |rule, message: String, help: String| {
            Some(Problem::new(rule, DataPath::ROOT, message, help))
        };
        let chart = &self.deployed.chart;
        if let Some(archive) = &chart.archive {
            let message = format!(
                "Helm renders the chart `{}` from {}, which cannot be edited",
                chart.name,
                self.cx.repository.display(archive).display()
            );
            return problem(
                &EXTERNAL_CHART,
                message,
                format!(
                    "migrate that chart and pack it again, unpack it in place of the archive, or {POST_RENDER}"
                ),
            );
        }
        match self.stored.as_ref().map(|stored| stored.format) {
            Some(format) if format > FORMAT => problem(
                &UNSUPPORTED_TEMPLATE,
                "the chart's helper was written by a newer gpu2dra".into(),
                "upgrade gpu2dra".into(),
            ),
            Some(format) if format < FORMAT => {
                let message = "the chart renders this limit, and its helper is in the format of the first release";
                problem(
                    &UNSUPPORTED_TEMPLATE,
                    message.into(),
                    "run `gpu2dra --write --refresh`, which writes the chart's claims anew".into(),
                )
            }
            _ if !chart.faults.is_empty() => problem(
                &UNSUPPORTED_TEMPLATE,
                "a file of this chart cannot be read, so no edit can be proved".into(),
                "correct that file".into(),
            ),
            _ => None,
        }
    }

    fn migrate<'v>(
        &'v self,
        tasks: &mut [FileTask<'v>],
        former: Option<&Stored>,
        stripped: &[Arc<SourceFile>],
        reporter: &mut Reporter,
    ) {
        let (cx, stored) = (self.cx, self.stored.as_ref());
        let drafter = Drafter {
            cx,
            deployed: self.deployed,
            settings: &self.settings,
            stored,
            inherited: former,
            baseline: self.baseline(tasks),
        };
        let proved = prove::settle(&drafter, &self.views, tasks);

        let mut migration = Migration::default();
        for task in tasks.iter() {
            let Some(form) = task.form else {
                let obstacle = proved.obstacles.get(&task.template.file.path);
                let problem = self
                    .why_no_form(task, obstacle.map(|(view, sighting)| (*view, &sighting.outcome)));
                task.wanted.iter().for_each(|(view, sighting, _)| {
                    reporter.refuse(view, sighting, problem.clone().into())
                });
                continue;
            };
            let known = migration.workloads.len();
            task.wanted.iter().for_each(|(view, sighting, migrated)| {
                reporter.record(view, sighting, migrated, &mut migration)
            });
            let misfit = task
                .failures
                .iter()
                .find(|(failed, _)| *failed == Form::InPlace && form > Form::InPlace);
            if let Some(((_, why), workload)) = misfit.zip(migration.workloads.get(known)) {
                let message = format!(
                    "this file's objects are piped through the chart's converter, because {why}"
                );
                migration.findings.push(
                    Finding::new(
                        &WRAPPED_TEMPLATE,
                        workload.location.clone(),
                        message,
                        "nothing needs doing",
                    )
                    .within(workload.extent),
                );
            }
        }

        let mut files = proved.draft.files;
        if migration.workloads.is_empty() {
            let Some(stored) = stored else { return };
            files = vec![Arc::new(self.regenerated(stored))];
            match self.state_of(stored, &files[0]) {
                Some(stale) if stale.fixable => migration.findings.push(stale),
                other => return reporter.plan.findings.extend(other),
            }
        } else if let Some(stored) = stored {
            reporter.plan.findings.extend(self.state_of(stored, &stored.file));
        } else {
            migration.findings.extend(self.notes(&migration));
        }
        let edited: HashSet<Arc<Path>> = files.iter().map(|file| file.path.clone()).collect();
        files.extend(stripped.iter().filter(|file| !edited.contains(&file.path)).cloned());
        match change::fix(cx.repository, self.deployed, &self.settings, &files, stored.is_none()) {
            Ok(fix) => {
                fix.changes.into_iter().for_each(|change| migration.fix.add(change));
                reporter.plan.migrations.push(migration);
            }
            Err(why) => reporter.plan.refuse(migration, |location| {
                Finding { location, ..(*why).clone() }
                    .with_related(why.location.clone(), "because of this")
            }),
        }
    }

    /// Other values may ask for an accelerator that none here do, so the usual one is always covered.
    fn baseline(&self, tasks: &[FileTask]) -> Coverage {
        let mut coverage =
            self.stored.as_ref().map(|stored| stored.coverage.clone()).unwrap_or_default();
        if !tasks.is_empty() {
            coverage.allowed.extend(self.settings.allow.iter().cloned());
        }
        let rows = self.cx.config.catalog.accelerators().map(|row| &row.resource);
        let wanted = rows.filter(|resource| {
            (self.settings.all_charts || *resource == USUAL)
                && self.may_migrate(&resource.replace('*', "1g.10gb"))
        });
        coverage.accelerators.extend(wanted.cloned());
        coverage
    }

    /// Whether nothing in the repository, such as time-slicing, stands against any claim for a resource.
    fn may_migrate(&self, resource: &str) -> bool {
        let container = json!({"name": "main", "resources": {"limits": {resource: 1}}});
        let object =
            &json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}});
        let subject = Subject {
            object,
            unknowns: Unknowns::NONE,
            file: &self.deployed.chart.folder,
            settings: &self.settings,
            namespaces: &[],
            salt: None,
        };
        matches!(migrate::decide(self.cx, subject), Outcome::Migrated(_))
    }

    fn regenerated(&self, stored: &Stored) -> SourceFile {
        helper::generate(
            &Naming::of_stored(stored),
            &self.baseline(&[]),
            &self.settings,
            &self.cx.config.catalog,
            Some(&stored.file),
        )
    }

    fn state_of(&self, stored: &Stored, wanted: &SourceFile) -> Option<Finding> {
        let location = Location::new(
            &stored.file,
            crate::text::Span::new(0, crate::text::lines::end(&stored.file.text, 0)),
        );
        if !self.cx.repository.in_scope(&location.path) {
            return None;
        }
        if stored.is_edited {
            return Some(Finding::new(
                &EDITED_HELPER,
                location,
                "this helper has been edited, so gpu2dra leaves it alone",
                "restore it from history to have it updated again",
            ));
        }
        let version = self.settings.claims.version.api_version();
        let (severity, message) = match stored
            .file
            .text
            .lines()
            .any(|line| line.strip_prefix("apiVersion: ") == Some(version))
        {
            true => (
                Severity::Warning,
                "this helper was written for other options, or by another release".to_owned(),
            ),
            false => (
                Severity::Error,
                format!(
                    "this helper does not write {version}, which Kubernetes {} takes",
                    self.settings.claims.version
                ),
            ),
        };
        let finding = Finding {
            severity,
            ..Finding::new(
                &STALE_HELPER,
                location,
                message,
                "run `gpu2dra --write` to write it anew",
            )
        };
        (wanted.text.trim_end() != stored.file.text.trim_end()).then(|| finding.fixable())
    }

    fn why_no_form(&self, task: &FileTask, obstacle: Option<(&View, &Outcome)>) -> Problem {
        let (message, help) = match (obstacle, task.failures.last()) {
            _ if self.stored.as_ref().is_some_and(|stored| stored.is_edited) => (
                "the chart's helper does not convert this limit, and has been edited".to_owned(),
                "restore the helper from history, and run gpu2dra again".to_owned(),
            ),
            (Some((view, Outcome::Refused(_, blockers))), _) => (
                format!(
                    "an edit here would also convert what must keep its limit with {} ({})",
                    view.deployment.describe(self.cx.repository),
                    blockers.first().rule.id
                ),
                "settle that finding first".to_owned(),
            ),
            (Some(_), _) => (
                "an edit here would also convert a workload that is ignored".to_owned(),
                "move one of the two to a file of its own".to_owned(),
            ),
            (None, _) if self.stored.is_some() && task.template.file.text.contains("$dra") => (
                "the lines that make this template's claims do not reach this limit".to_owned(),
                "run `gpu2dra --write --refresh`, which writes them anew".to_owned(),
            ),
            (None, failure) => (
                format!("this template cannot be migrated: {}", failure.map_or("", |(_, why)| why)),
                format!("change that, or {POST_RENDER}"),
            ),
        };
        Problem::new(&UNSUPPORTED_TEMPLATE, DataPath::ROOT, message, help)
    }

    fn notes(&self, migration: &Migration) -> Vec<Finding> {
        let at_first = |rule, message: &'static str, help: &'static str| {
            Finding::new(rule, migration.workloads[0].location.clone(), message, help)
                .within(migration.workloads[0].extent)
        };
        let switch = match self.settings.opt_in {
            true => at_first(
                &CHART_SWITCH,
                "the chart keeps its limits until a release sets `gpu2dra.enabled` to true",
                "set it where the cluster has a DRA driver",
            ),
            false => at_first(
                &CHART_SWITCH,
                "the chart makes claims unless `gpu2dra.enabled` is false",
                "for a chart that you publish, pass `--opt-in` to start with it off",
            ),
        };
        let unlifted = self.settings.lift_node_selectors.then(|| {
            at_first(
                &UNLIFTED_SELECTORS,
                "node selectors are not lifted in a chart",
                "pass `--selector`, or use the post-renderer",
            )
        });
        [switch].into_iter().chain(unlifted).collect()
    }
}
