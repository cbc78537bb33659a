//! One migration for each chart: its templates, its helper and its switch change together.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::draft::Drafter;
use super::helper::Stored;
use super::report::Reporter;
use super::rules::{CHART_SWITCH, UNLIFTED_SELECTORS, WRAPPED_TEMPLATE};
use super::surveyed::Surveyed;
use super::task::{self, FileTask, Form};
use super::upkeep::Upkeep;
use super::{change, prove, refusals, verify};
use crate::model::{Finding, Migration, Plan};
use crate::text::SourceFile;

impl Surveyed<'_> {
    /// An earlier migration has been taken out of the `stripped` files, and with it any `former` helper.
    pub fn plan(&mut self, former: Option<&Stored>, stripped: &[Arc<SourceFile>]) -> Plan {
        let mut found = std::mem::take(&mut self.found);
        found.converted = Reporter::new(self.cx, self.deployed).converted(&self.views);
        let mut reporter = Reporter::new(self.cx, self.deployed);
        reporter.decisions(&self.views);
        let mut tasks = task::tasks(
            &self.views,
            if self.stored.is_some() { Form::AsItIs } else { Form::InPlace },
        );
        match refusals::of_chart(self.needs()) {
            Some(problem) => {
                let wanted = tasks.iter().flat_map(|task| &task.wanted);
                wanted.for_each(|(view, sighting, _)| {
                    reporter.refuse(view, sighting, problem.clone().into())
                });
                reporter.plan.findings.extend(Upkeep(self.needs()).left_alone());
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
        match (verify::verify(self.needs(), plan), plan.migrations.pop()) {
            (Ok(renders), migration) => plan
                .migrations
                .extend(migration.map(|migration| Migration { renders, ..migration })),
            (Err(why), Some(migration)) if !migration.workloads.is_empty() => {
                plan.refuse(migration, |location| Finding { location, ..(*why).clone() })
            }
            (Err(why), _) => plan.findings.push(*why),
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
        let drafter = Drafter { needs: self.needs(), inherited: former };
        let proved = prove::settle(&drafter, &self.views, tasks);

        let mut migration = Migration::default();
        for task in tasks.iter() {
            let Some(form) = task.form else {
                let obstacle = proved.obstacles.get(&task.template.file.path);
                let problem = refusals::of_file(self.needs(), task, obstacle.copied());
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

        let mut files = proved.files;
        let edited_helper = stored.filter(|stored| stored.is_edited);
        reporter
            .plan
            .findings
            .extend(edited_helper.and_then(|it| Upkeep(self.needs()).finding(it)));
        if migration.workloads.is_empty() {
            let Some(stale) = self.stale_helper(&files) else { return };
            if !stale.fixable {
                return reporter.plan.findings.push(stale);
            }
            migration.findings.push(stale);
        } else if stored.is_none() {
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

    /// It is fixable if the `renewed` files give every pod the claims that the current options decide on.
    fn stale_helper(&self, renewed: &[Arc<SourceFile>]) -> Option<Finding> {
        let stored = self.stored.as_ref().filter(|_| !renewed.is_empty())?;
        let finding = Upkeep(self.needs()).finding(stored)?;
        let deployed = self.deployed.with_files(renewed);
        let anew = Surveyed::new(self.cx, &deployed, self.settings.clone());
        Some(match anew.soundly_converted >= self.soundly_converted {
            true => finding.fixable(),
            false => {
                let help =
                    "run `gpu2dra --write --refresh`, since the lines that call it must change too";
                Finding { help: help.into(), ..finding }
            }
        })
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
                "node selectors are lifted only for the values that are known here",
                "name any others with `--values`",
            )
        });
        [switch].into_iter().chain(unlifted).collect()
    }
}
