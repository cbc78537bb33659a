//! A chart with all that its renders show.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use super::audit::Audit;
use super::deployment::{Cause, Deployed};
use super::helper::{Feature, Stored};
use super::mentions::{self, Mention};
use super::needs::Needs;
use super::strays::Strays;
use super::survey::{Sighting, View, limit_of};
use super::{plain, witness};
use crate::config::Settings;
use crate::migrate::findings::INVALID_COUNT;
use crate::migrate::{Context, Outcome};
use crate::model::Plan;
use crate::render::helm::{Rendering, Values};
use crate::repository::Topics;

pub struct Surveyed<'s> {
    pub cx: &'s Context<'s>,
    pub deployed: &'s Deployed,
    pub settings: Cow<'s, Settings>,
    pub stored: Option<Stored>,
    pub views: Vec<View>,
    /// What the renders show by themselves, whatever is edited.
    pub found: Plan,
    /// How many of the objects in all renders already get the claims that they should.
    pub soundly_converted: usize,
    /// Whether the count of a limit in a template was changed, and its claim has not followed.
    pub is_resized: bool,
}

/// Whether a limit can come of its templates or values.
pub fn is_concerned(cx: &Context, deployed: &Deployed, mentions: &[Mention]) -> bool {
    let names_accelerator = |text: &str| cx.repository.topics_in(text).any_of(Topics::ACCELERATOR);
    let is_global = |values: &Arc<Values>| names_accelerator(&values.data["global"].to_string());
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
        // The values that showed the need may not be given again.
        if !settings.refresh
            && stored.as_ref().is_some_and(|it| it.coverage.has(Feature::AlwaysPlain))
        {
            settings.to_mut().plain_for = Some(plain::CAUSE);
        }
        let mentions = mentions::find(deployed, catalog);
        let known = Vec::from_iter(
            deployed.deployments.iter().map(|deployment| deployment.switched(false).render()),
        );
        let witnesses = witness::find(deployed, &known, &mentions, settings.all_charts, catalog);

        let mut surveyed = Self {
            cx,
            deployed,
            settings,
            stored,
            views: Vec::new(),
            found: Plan::default(),
            soundly_converted: 0,
            is_resized: false,
        };
        let mut currents = Vec::new();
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
            surveyed.views.push(view);
            currents.extend(current);
        }
        surveyed.keep_plain(&currents);
        surveyed.excuse_made_up_counts();
        surveyed.audit(&currents);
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

    /// If one pod needs a helper without ladders, decides again on all, since they share that helper.
    fn keep_plain(&mut self, currents: &[Rendering]) {
        let mut sightings = self.views.iter().flat_map(|view| &view.sightings);
        if !sightings.any(|it| it.needs_plain_helper && it.ignored.is_none()) {
            return;
        }
        tracing::debug!(
            "every request of the chart {} is plain",
            self.deployed.chart.folder.display()
        );
        self.settings.to_mut().plain_for = Some(plain::CAUSE);
        let decide_again = |(at, view): (usize, View)| {
            View::new(self.cx, &self.settings, view.deployment, view.before, currents.get(at))
        };
        self.views =
            std::mem::take(&mut self.views).into_iter().enumerate().map(decide_again).collect();
    }

    /// Made-up values may set a request without its limit. That is no fault of a template that other
    /// values have shown with a valid count.
    fn excuse_made_up_counts(&mut self) {
        let is_invalid = |sighting: &Sighting| match &sighting.outcome {
            Outcome::Refused(_, blockers) => blockers.iter().all(|it| it.rule == &INVALID_COUNT),
            _ => false,
        };
        let template =
            |before: &Rendering, it: &Sighting| before.files[it.file].template.file.path.clone();
        let mut judged = HashSet::new();
        for View { before, sightings, .. } in &self.views {
            let valid =
                sightings.iter().filter(|it| limit_of(&it.outcome).is_some() && !is_invalid(it));
            judged.extend(valid.map(|it| template(before, it)));
        }
        for View { deployment, before, sightings } in &mut self.views {
            if deployment.cause == Cause::Witness {
                sightings.retain(|it| !is_invalid(it) || !judged.contains(&template(before, it)));
            }
        }
    }

    /// `currents` are the renders of the views with claims on.
    fn audit(&mut self, currents: &[Rendering]) {
        let Some(audit) = self.stored.as_ref().map(|stored| Audit::new(self.needs(), stored))
        else {
            return;
        };
        let (mut found, mut sound, mut is_resized) = (Plan::default(), 0, false);
        for (view, current) in self.views.iter().zip(currents) {
            sound += audit.check(view, current, &mut found);
            is_resized |= audit.is_resized(view, current);
        }
        (self.found, self.soundly_converted, self.is_resized) = (found, sound, is_resized);
    }

    pub fn needs(&self) -> Needs<'_> {
        let Self { cx, deployed, settings, stored, views, .. } = self;
        Needs { cx, deployed, settings, stored: stored.as_ref(), views }
    }
}
