//! Makes up values that take the branches with a limit that no known values take, so that those
//! limits too are judged, edited and proved by rendering.

mod goals;
mod search;
mod trace;

use std::collections::BTreeSet;

use goals::{Goal, Purpose, Way};
use search::{Search, Witness};
use serde_json::{Value, json};
use trace::Trace;

use super::deployment::{Cause, Deployed, Deployment};
use super::helper::USUAL;
use super::mentions::{self, Mention};
use super::source::Calls;
use crate::catalog::Catalog;

use crate::model::{DataPath, Location};
use crate::render::helm::{Chart, Rendering, Template};

/// Keys that switch a component on, and those that switch it off.
const SWITCHES: [(&str, bool); 5] =
    [("enabled", true), ("enable", true), ("create", true), ("deploy", true), ("disabled", false)];

/// From this many goals on, one set of values is tried for all before each gets a search of its own.
const MANY: usize = 12;

pub struct Witnesses {
    /// Each with what it renders while claims are off.
    pub found: Vec<(Deployment, Rendering)>,
    /// Limits in templates for which no such values were found.
    pub unreached_lines: Vec<Location>,
    /// The indices of the limits in values that no render takes.
    pub unreached_values: Vec<usize>,
}

/// `known` are the renders of the chart's deployments, with claims off.
pub fn find(
    deployed: &Deployed,
    known: &[Rendering],
    mentions: &[Mention],
    covers_all: bool,
    catalog: &Catalog,
) -> Witnesses {
    let traces = known.iter().map(|rendering| Trace::of(rendering, catalog)).collect();
    let mut finder = Finder { deployed, search: Search::new(catalog), traces, found: Vec::new() };
    finder.switch_components_on(mentions);

    let templates = templates(&deployed.chart);
    let unreached = Vec::from_iter(mentions.iter().filter(|mention| finder.is_unreached(mention)));
    let goals = goals::find(&templates, mentions, &unreached, covers_all, catalog);
    let calls =
        if goals.is_empty() { Calls::default() } else { Calls::of(templates.iter().copied()) };
    let unreached_lines = finder.reach(&goals, &calls);
    if covers_all {
        finder.plant_limits(&known[0]);
    }
    let unreached_values =
        (0..mentions.len()).filter(|at| finder.is_unreached(&mentions[*at])).collect();
    Witnesses { found: finder.found, unreached_lines, unreached_values }
}

struct Finder<'f> {
    deployed: &'f Deployed,
    search: Search<'f>,
    /// Of every render so far.
    traces: Vec<Trace>,
    found: Vec<(Deployment, Rendering)>,
}

impl Finder<'_> {
    fn keep(&mut self, witness: Witness) {
        self.traces.push(witness.trace);
        self.found.push((witness.deployment, witness.rendering));
    }

    fn is_unreached(&self, mention: &Mention) -> bool {
        mention.is_limit && !self.traces.iter().any(|trace| trace.has_limit_from(mention))
    }

    /// For the limits in values whose component is switched off.
    fn switch_components_on(&mut self, mentions: &[Mention]) {
        for (at, deployment) in self.deployed.deployments.iter().enumerate() {
            let own = Vec::from_iter(
                mentions
                    .iter()
                    .filter(|mention| mention.deployment == at && self.is_unreached(mention)),
            );
            let together = (own.len() >= MANY).then_some(&own[..]);
            for group in together.into_iter().chain(own.chunks(1)) {
                let (base, mut values) = start(deployment);
                let wanted =
                    Vec::from_iter(group.iter().filter(|mention| self.is_unreached(mention)));
                let switches =
                    wanted.iter().flat_map(|mention| switches_above(mention, self.deployed, &base));
                switches.for_each(|(switch, is_on)| switch.set(&mut values, is_on.into()));
                let witness = (!wanted.is_empty() && values != json!({}))
                    .then(|| self.search.render(&base, &values))
                    .flatten();
                witness
                    .filter(|witness| {
                        wanted.iter().any(|mention| witness.trace.has_limit_from(mention))
                    })
                    .into_iter()
                    .for_each(|witness| self.keep(witness));
            }
        }
    }

    /// Gives the limits that stay out of reach.
    fn reach<'t>(&mut self, goals: &[Goal<'t>], calls: &Calls<'t>) -> Vec<Location> {
        let is_open = |traces: &[Trace], goal: &Goal, ways: &[Way]| {
            !ways.is_empty() && !traces.iter().any(|trace| goal.is_met(ways, trace))
        };
        let mut open = Vec::from_iter(goals.iter().map(|goal| (goal, goal.ways(calls))));
        open.retain(|(goal, ways)| is_open(&self.traces, goal, ways));
        if open.len() >= MANY {
            let (base, values) = start(&self.deployed.deployments[0]);
            self.search
                .reach_many(&open, &base, values)
                .into_iter()
                .for_each(|witness| self.keep(witness));
        }
        let mut unreached = Vec::new();
        for (goal, ways) in &open {
            if !is_open(&self.traces, goal, ways) {
                continue;
            }
            let (base, values) = start(&self.deployed.deployments[goal.deployment.unwrap_or(0)]);
            match self.search.reach(goal, ways, &base, values) {
                Some(witness) => self.keep(witness),
                None => unreached.extend((goal.purpose == Purpose::Limit).then(|| goal.location())),
            }
        }
        unreached
    }

    /// For `--all-charts`: puts a limit into all `resources` that the chart reads.
    fn plant_limits(&mut self, defaults: &Rendering) {
        let renders = [(&self.deployed.deployments[0], defaults)]
            .into_iter()
            .chain(self.found.iter().map(|(deployment, rendering)| (deployment, rendering)));
        let planted = Vec::from_iter(renders.filter_map(|(deployment, rendering)| {
            let (base, mut values) = start(deployment);
            for at in resources_read(rendering) {
                at.key("limits").key(USUAL).set(&mut values, 1.into());
            }
            self.search.render(&base, &values)
        }));
        planted.into_iter().for_each(|witness| self.keep(witness));
    }
}

/// A deployment to make values up for, and the first of them: those that switch a subchart on.
fn start(deployment: &Deployment) -> (Deployment, Value) {
    let mut values = json!({});
    deployment.mounts[0]
        .conditions
        .iter()
        .for_each(|condition| condition.set(&mut values, true.into()));
    (Deployment { cause: Cause::Witness, ..deployment.clone() }, values)
}

/// Its own, and those of the libraries that it calls.
pub fn templates(chart: &Chart) -> Vec<&Template> {
    let libraries = chart
        .subcharts
        .iter()
        .filter(|subchart| subchart.chart.is_library)
        .flat_map(|subchart| templates(&subchart.chart));
    chart.templates.iter().map(|template| &**template).chain(libraries).collect()
}

/// The switches of the components that a value belongs to.
fn switches_above(
    mention: &Mention,
    deployed: &Deployed,
    deployment: &Deployment,
) -> Vec<(DataPath, bool)> {
    let mut switches = Vec::new();
    for (values, prefix, scope) in mentions::layers(deployed, deployment) {
        for component in
            (0..mention.at.0.len()).map(|depth| DataPath(mention.at.0[..depth].to_vec()))
        {
            let written = SWITCHES
                .iter()
                .filter(|(key, _)| prefix.join(&component).get(&values.data)[key].is_boolean());
            switches.extend(written.map(|(key, is_on)| (scope.join(&component).key(key), *is_on)));
        }
    }
    switches
}

/// The values named `resources` that a render looked at.
fn resources_read(rendering: &Rendering) -> BTreeSet<DataPath> {
    let printed = rendering
        .files
        .iter()
        .flat_map(|printed| &printed.pieces)
        .flat_map(|piece| piece.reads.iter());
    let reads = printed.chain(rendering.conditions.iter().flat_map(|condition| &condition.reads));
    let names_resources = |at: &DataPath| {
        at.last_key().is_some_and(|key| key == "resources" || key.ends_with("Resources"))
    };
    let resources = |read: &DataPath| {
        (1..=read.0.len()).map(|depth| DataPath(read.0[..depth].to_vec())).find(names_resources)
    };
    reads
        .filter_map(resources)
        .filter(|at| at.0.iter().all(|step| matches!(step, crate::model::Step::Key(_))))
        .collect()
}
