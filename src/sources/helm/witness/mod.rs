//! Makes up values that take the branches with a limit that no known values take, so that those
//! limits too are judged, edited and proved by rendering.

mod goals;
mod search;

use std::collections::HashSet;

use goals::{Goal, Purpose};
use search::Search;
use serde_json::json;

use super::deployment::{Cause, Deployed, Deployment};
use super::helper::USUAL;
use super::mentions::{self, Mention};
use super::source::Calls;
use crate::catalog::Catalog;
use crate::migrate;
use crate::model::{DataPath, Location};
use crate::render::helm::{Chart, Rendering, Template};

/// Keys that switch a component on, and those that switch it off.
const SWITCHES: [(&str, bool); 5] =
    [("enabled", true), ("enable", true), ("create", true), ("deploy", true), ("disabled", false)];

#[derive(Default)]
pub struct Witnesses {
    /// Each with what it renders while claims are off.
    pub found: Vec<(Deployment, Rendering)>,
    /// Limits in templates for which no such values were found.
    pub unreached: Vec<Location>,
}

/// `known` are the renders of the chart's deployments, with claims off.
pub fn find(
    deployed: &Deployed,
    known: &[Rendering],
    mentions: &[Mention],
    covers_all: bool,
    catalog: &Catalog,
) -> Witnesses {
    let mut witnesses = Witnesses::default();
    let Some(first) = deployed.deployments.first() else { return witnesses };
    let start = |deployment: &Deployment| {
        let mut values = json!({});
        deployment.mounts[0]
            .conditions
            .iter()
            .for_each(|condition| condition.set(&mut values, true.into()));
        (Deployment { cause: Cause::Witness, ..deployment.clone() }, values)
    };
    let mut search = Search::new(catalog);

    let is_unreached = |mention: &&Mention, found: &[(Deployment, Rendering)]| {
        mention.is_limit
            && !known
                .iter()
                .chain(found.iter().map(|(_, rendering)| rendering))
                .any(|rendering| reaches(mention, rendering, catalog))
    };
    for mention in mentions {
        if !is_unreached(&mention, &witnesses.found) {
            continue;
        }
        let (base, mut values) = start(&deployed.deployments[mention.deployment]);
        for (switch, is_on) in switches_above(mention, deployed, &base) {
            switch.set(&mut values, is_on.into());
        }
        witnesses.found.extend(
            search
                .render(&base, &values)
                .filter(|(_, rendering)| reaches(mention, rendering, catalog)),
        );
    }

    let templates = templates(&deployed.chart);
    let unreached =
        Vec::from_iter(mentions.iter().filter(|mention| is_unreached(mention, &witnesses.found)));
    let goals = goals::find(&templates, mentions, &unreached, covers_all, catalog);
    let calls =
        if goals.is_empty() { Calls::default() } else { Calls::of(templates.iter().copied()) };
    for goal in &goals {
        let ways = goal.ways(&calls);
        let renders = known.iter().chain(witnesses.found.iter().map(|(_, rendering)| rendering));
        if ways.is_empty()
            || renders.into_iter().any(|rendering| goal.is_met(&ways, rendering, catalog))
        {
            continue;
        }
        let (base, values) = start(goal.deployment.map_or(first, |at| &deployed.deployments[at]));
        match search.reach(goal, &ways, &base, values) {
            Some(witness) => witnesses.found.push(witness),
            None if goal.purpose == Purpose::Limit => witnesses.unreached.push(goal.location()),
            None => {}
        }
    }

    if covers_all {
        let renders =
            deployed.deployments.iter().zip(known).take(1).chain(
                witnesses.found.iter().map(|(deployment, rendering)| (deployment, rendering)),
            );
        let planted = Vec::from_iter(renders.filter_map(|(deployment, rendering)| {
            let (base, mut values) = start(deployment);
            for at in resources_read(rendering) {
                at.key("limits").key(USUAL).set(&mut values, 1.into());
            }
            search.render(&base, &values)
        }));
        witnesses.found.extend(planted);
    }
    witnesses.found.iter().for_each(|(deployment, _)| {
        tracing::debug!(
            "also rendering {} with {}",
            deployed.chart.name,
            deployment.release.values.last().map_or(&json!({}), |values| &values.data)
        )
    });
    witnesses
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

/// Whether a value fed a limit that was rendered.
pub fn reaches(mention: &Mention, rendering: &Rendering, catalog: &Catalog) -> bool {
    let resources = mention.in_root.parent().parent();
    let depth = mention.in_root.0.len() - mention.at.0.len();
    rendering.files.iter().any(|printed| {
        printed.objects(catalog).iter().any(|object| {
            migrate::limits_in(&object.value, catalog).iter().any(|limit| {
                let spans =
                    [Some(printed.key_span(object, limit)), printed.value_span(object, limit)];
                let reads = spans
                    .into_iter()
                    .flatten()
                    .flat_map(|span| printed.piece_at(span.start).reads.iter());
                reads.into_iter().any(|read| {
                    read.starts_with(&resources)
                        || resources.starts_with(read) && read.0.len() > depth
                })
            })
        })
    })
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
fn resources_read(rendering: &Rendering) -> HashSet<DataPath> {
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

impl Goal<'_> {
    fn location(&self) -> Location {
        Location::new(&self.template.file, self.span)
    }
}
