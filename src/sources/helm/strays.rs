//! Limits in a chart's values or templates that no render shows in a pod, and why.

use std::collections::BTreeSet;

use serde_json::json;

use super::deployment::Deployed;
use super::locate;
use super::mentions::Mention;
use super::rules::UNSUPPORTED_TEMPLATE;
use super::survey::View;
use crate::migrate::findings::{EMBEDDED_LIMIT, EXTERNAL_CHART, LEGACY_LIMIT, UNKNOWN_VALUE};
use crate::migrate::{self, Context};
use crate::model::{Finding, Location, Plan, Refusal, Step, Unknown};
use crate::repository::UNREADABLE_FILE;
use crate::text::Span;

pub struct Strays<'s> {
    pub cx: &'s Context<'s>,
    pub deployed: &'s Deployed,
    pub views: &'s [View],
}

impl Strays<'_> {
    /// Of the limits in values, and of those in templates, that no render takes.
    pub fn report<'m>(
        &self,
        mentions: impl Iterator<Item = &'m Mention>,
        unreached: &[Location],
    ) -> Plan {
        let mut plan = Plan::default();
        self.in_values(mentions, &mut plan);
        self.unrendered(&mut plan);
        let mut last_line = None;
        for location in unreached {
            let message = "no values that gpu2dra knows or could make up render this limit";
            let help =
                "pass values that render the limit with `--values`, or remove it if it is unused";
            // A request repeats its limit.
            if last_line
                .replace((&location.path, location.line))
                .is_none_or(|(path, line)| *path != location.path || location.line > line + 12)
            {
                self.refuse(
                    Finding::new(&UNSUPPORTED_TEMPLATE, location.clone(), message, help),
                    &mut plan,
                );
            }
        }
        plan
    }

    fn refuse(&self, finding: Finding, plan: &mut Plan) {
        let chart = json!({"kind": "Chart", "metadata": {"name": self.deployed.chart.name}});
        let workload = migrate::describe(&chart, finding.location.clone(), finding.extent);
        if self.is_shown(&finding.location) {
            plan.refused.push(Refusal::new(workload, finding));
        }
    }

    fn is_shown(&self, location: &Location) -> bool {
        self.cx.repository.has(&location.path) && self.cx.repository.in_scope(&location.path)
    }

    fn in_values<'m>(&self, mentions: impl Iterator<Item = &'m Mention>, plan: &mut Plan) {
        let (chart, catalog, mut seen) =
            (&self.deployed.chart, &self.cx.config.catalog, BTreeSet::new());
        for Mention { at, in_root, location, .. } in mentions {
            let Some(Step::Key(key)) = at.0.first() else { continue };
            let is_device = at.last_key().is_some_and(|name| catalog.device(name).is_some());
            // A request repeats its limit.
            if !is_device
                || self.cx.ignores.silences(&LEGACY_LIMIT, &location.path, location.span)
                || !seen.insert((&location.path, at.parent().parent()))
            {
                continue;
            }
            let has_it =
                |view: &&View| view.before.locate_value(in_root).as_ref() == Some(location);
            let mut holders = self.views.iter().filter(has_it).peekable();
            if let Some(missing) = chart.missing.iter().find(|missing| missing.key == *key) {
                let message = format!(
                    "this limit is for the dependency `{}`, which is not in the repository",
                    missing.name
                );
                let help = self
                    .deployed
                    .or_post_render("migrate the dependency's chart, or unpack it into `charts/`");
                if !self.deployed.is_wrapper {
                    self.refuse(
                        Finding::new(&EXTERNAL_CHART, location.clone(), message, help),
                        plan,
                    );
                }
            } else if holders.peek().is_none()
                || key == "global"
                    && chart.subcharts.iter().any(|subchart| !subchart.chart.is_library)
            {
                continue;
            } else if let Some(unknown) = self.hiding_unknown() {
                self.refuse(hidden(location.clone(), unknown), plan);
            } else if self.is_shown(location) {
                let message =
                    format!("no pod in the chart `{}` was found to take this limit", chart.name);
                let help = self.deployed.or_post_render(
                    "if `helm template` prints the limit, pass the values that use it with `--values`",
                );
                plan.findings.push(Finding::new(&EMBEDDED_LIMIT, location.clone(), message, help));
            } else {
                plan.findings.extend(holders.find_map(|view| self.failed_render(view, location)));
            }
        }
    }

    /// Why a limit outside PATH, as in a file of `--values`, reaches no pod.
    fn failed_render(&self, view: &View, limit: &Location) -> Option<Finding> {
        let failure = view.before.failures.first().filter(|it| self.is_shown(&it.location))?;
        let with = view.deployment.describe(self.cx.repository);
        let message = format!("with {with}, the chart does not render: {}", failure.message);
        let help = "correct the template, or pass the values that it needs with `--values`";
        let finding = Finding::new(&EMBEDDED_LIMIT, failure.location.clone(), message, help);
        Some(finding.with_related(limit.clone(), "so this limit reaches no pod"))
    }

    /// An unknown that stands for whole objects, or for a container's resources.
    fn hiding_unknown(&self) -> Option<&Unknown> {
        let catalog = &self.cx.config.catalog;
        self.views.iter().flat_map(|view| &view.before.files).find_map(|printed| {
            let whole = printed
                .unknown_documents(catalog)
                .into_iter()
                .find_map(|piece| piece.unknown.as_deref());
            let unparsed = || {
                printed.unparsed(catalog).iter().find_map(|unparsed| unparsed.unknown.as_deref())
            };
            let in_pod = || {
                printed.objects(catalog).iter().find_map(|object| {
                    let sites = migrate::sites(&object.value, catalog);
                    let mut places = sites.iter().flat_map(|site| {
                        site.containers
                            .iter()
                            .map(|container| container.resources.clone())
                            .chain([site.spec.keys("containers").index(usize::MAX)])
                    });
                    places
                        .find_map(|at| object.unknowns.within(&object.value, &at))
                        .map(|doubt| &*doubt.why)
                })
            };
            whole.or_else(unparsed).or_else(in_pod)
        })
    }

    /// What stopped a render, or came out of one as something other than YAML.
    fn unrendered(&self, plan: &mut Plan) {
        let (cx, mut seen) = (self.cx, BTreeSet::new());
        for view in self.views {
            let with = || view.deployment.describe(cx.repository);
            for failure in
                view.before.failures.iter().filter(|failure| {
                    failure.is_runaway && seen.insert(failure.location.path.clone())
                })
            {
                let help = "end the loop or the recursion, or leave the chart out with `--exclude`";
                let finding = Finding::new(
                    &UNREADABLE_FILE,
                    failure.location.clone(),
                    failure.message.clone(),
                    help,
                );
                plan.findings.extend(
                    Some(finding).filter(|finding| cx.repository.in_scope(&finding.location.path)),
                );
            }
            for printed in &view.before.files {
                for unparsed in printed.unparsed(&cx.config.catalog) {
                    let Some(limit) = migrate::written_limits(
                        unparsed.span.of(&printed.text),
                        &cx.config.catalog,
                    )
                    .next() else {
                        continue;
                    };
                    let location = locate::in_file(
                        printed,
                        Span::new(
                            unparsed.span.start + limit.start,
                            unparsed.span.start + limit.end,
                        ),
                    );
                    let extent = locate::extent(printed, &location);
                    let message = format!(
                        "with {}, this limit is in a document that is not YAML: {}",
                        with(),
                        unparsed.message
                    );
                    let finding = match &unparsed.unknown {
                        Some(unknown) => hidden(location, unknown),
                        None => Finding::new(
                            &UNSUPPORTED_TEMPLATE,
                            location,
                            message,
                            "correct the template, or pass the values that it needs with `--values`",
                        ),
                    };
                    // Values that were made up may lack what a real user would set beside them.
                    let is_judged = self.views.iter().any(|other| {
                        other.sightings.iter().any(|sighting| {
                            other.before.files[sighting.file].template.file.path
                                == printed.template.file.path
                        })
                    });
                    if (view.deployment.cause == super::deployment::Cause::Given || !is_judged)
                        && seen.insert(finding.location.path.clone())
                    {
                        self.refuse(finding.within(extent), plan);
                    }
                }
            }
        }
    }
}

fn hidden(location: Location, unknown: &Unknown) -> Finding {
    let message = format!("the pod that this limit reaches is not known: {}", unknown.cause);
    let finding = Finding::new(&UNKNOWN_VALUE, location, message, unknown.help.clone());
    unknown
        .location
        .iter()
        .fold(finding, |finding, cause| finding.with_related(cause.clone(), "because of this"))
}
