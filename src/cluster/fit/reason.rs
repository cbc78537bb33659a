//! Says in a user's terms why a pod fits on no node.

use std::collections::{BTreeSet, HashMap};

use super::allocator::NodeSupply;
use super::bench::{Bench, Case};
use super::demand::{Alternative, Constraint, Request};
use super::offers::{Offer, Standing};
use super::placement::{Exclusion, Placement};
use crate::cluster::device::{Attribute, Device, split};
use crate::text::{listing, plural};

/// How many of the things that rule out nodes are named.
const MAX_EXCLUSIONS: usize = 3;

pub(super) fn explain(bench: &mut Bench, case: &Case, placement: &Placement) -> String {
    let (mut shapes, mut exclusions) = (BTreeSet::new(), Vec::new());
    for (index, node) in bench.inventory.nodes.iter().enumerate() {
        match placement.excludes(node) {
            None => drop(shapes.insert(case.shapes.of_node[index])),
            Some(exclusion) if matches!(bench.outcome(case, index), Ok(Some(_))) => {
                exclusions.push(exclusion);
            }
            Some(_) => {}
        }
    }
    let is_open_nowhere = shapes.is_empty();
    if is_open_nowhere {
        shapes.extend(0..case.shapes.shapes.len());
    }
    let nodes = shapes.into_iter().map(|shape| case.shapes.shapes[shape].node);
    let offers = Vec::from_iter(nodes.map(|node| (node, bench.offers_on(node, &case.demand))));
    let supplies: Vec<_> = offers
        .iter()
        .map(|(node, offers)| case.supply_with(bench.inventory, *node, offers))
        .collect();
    let shortage = || shortage(bench, &supplies);
    if supplies.is_empty() {
        "the cluster has no nodes".into()
    } else if exclusions.is_empty() {
        shortage()
    } else if case.demand.requests.is_empty() {
        format!("every node is ruled out by {}", commonest(&exclusions))
    } else {
        let nodes = match exclusions.len() {
            1 => "the one node that has the devices is".into(),
            count => format!("the {count} nodes that have the devices are"),
        };
        let ruled_out = format!("{nodes} ruled out by {}", commonest(&exclusions));
        let mut offers =
            supplies.iter().flat_map(|supply| supply.offers.iter().flatten().flatten());
        if is_open_nowhere || offers.all(|offer| *offer == Ok(Standing::OutsideClass)) {
            ruled_out
        } else {
            format!("{}; {ruled_out}", shortage())
        }
    }
}

fn commonest(exclusions: &[Exclusion]) -> String {
    let mut counts: Vec<(&Exclusion, usize)> = Vec::new();
    for exclusion in exclusions {
        match counts.iter_mut().find(|(known, _)| *known == exclusion) {
            Some((_, count)) => *count += 1,
            None => counts.push((exclusion, 1)),
        }
    }
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let named = counts.iter().take(MAX_EXCLUSIONS).map(|(exclusion, _)| exclusion.to_string());
    listing(named.chain((counts.len() > MAX_EXCLUSIONS).then(|| "more".into())), "or")
}

/// Explains the first request that cannot be met even alone, using its last, most lenient alternative.
fn shortage(bench: &Bench, supplies: &[NodeSupply]) -> String {
    let requests = &supplies[0].demand.requests;
    let of_request = |request: usize| {
        let each = requests[request].alternatives.iter().enumerate().map(|(at, alternative)| {
            let nodes = supplies.iter().map(|supply| {
                supply.devices.iter().copied().zip(&supply.offers[request][at]).collect()
            });
            Supply { bench, alternative, nodes: nodes.collect() }
                .shortage(&supplies[0].demand.constraints)
        });
        each.collect::<Option<Vec<_>>>()?.pop()
    };
    (0..requests.len()).find_map(of_request).unwrap_or_else(|| {
        let fewest = requests.iter().map(Request::fewest);
        format!(
            "needs {} at once, and no node can give them together",
            plural(fewest.sum(), "device")
        )
    })
}

/// What each kind of node offers to one alternative.
struct Supply<'a> {
    bench: &'a Bench<'a>,
    alternative: &'a Alternative,
    nodes: Vec<Vec<(&'a Device, &'a Offer)>>,
}

impl Supply<'_> {
    /// Applies the alternative's tests in turn, until no node has enough devices left.
    fn shortage(&self, constraints: &[Constraint]) -> Option<String> {
        let Alternative { class, selectors, count, capacity, .. } = self.alternative;
        let wanted = count.unwrap_or(1);
        let needs = format!("needs {}", self.devices(wanted));
        let left_after = |standing| Some(self.most_past(standing)).filter(|most| *most < wanted);
        match left_after(Standing::OutsideClass) {
            Some(0) => {
                return Some(format!("no node that it may use has devices of class {class}"));
            }
            Some(most) => return Some(format!("{needs}; the largest node has {most}")),
            None => {}
        }
        if left_after(Standing::InUnusablePool).is_some() {
            return Some(format!("{needs}, but their pool is incomplete or names a device twice"));
        }
        for (at, selector) in selectors.iter().enumerate() {
            if let Some(most) = left_after(Standing::Deselected(at)) {
                return Some(format!("{needs} {}; {}", self.wish(selector), at_most(most)));
            }
        }
        if let Some(most) = left_after(Standing::LacksCapacity) {
            let amounts = capacity.iter().map(|(name, amount)| format!("{name}: {amount}"));
            return Some(format!("{needs} with {}; {}", listing(amounts, "and"), at_most(most)));
        }
        let free = self.most_past(Standing::Tainted);
        if let Some(taint) = self.taint().filter(|_| free < wanted || count.is_none()) {
            return Some(format!("{needs} without the device taint {taint}; {}", at_most(free)));
        }
        let mut constraints = self.alternative.constraints.iter().map(|&at| &constraints[at]);
        constraints
            .find_map(|constraint| Some(format!("{needs} {}", self.unmet(constraint, wanted)?)))
    }

    fn devices(&self, count: usize) -> String {
        let class = &self.alternative.class;
        let row = self.bench.catalog.accelerators().find(|row| row.class == *class);
        match row.map(|row| row.request.as_str()) {
            Some("gpu") => plural(count, "GPU"),
            Some("mig") => plural(count, "MIG device"),
            _ => format!("{} of class {class}", plural(count, "device")),
        }
    }

    /// The most devices that any one node has with a better standing.
    fn most_past(&self, standing: Standing) -> usize {
        let is_past = |(_, offer): &&(_, &Offer)| offer.as_ref().is_ok_and(|got| *got > standing);
        self.nodes.iter().map(|node| node.iter().filter(is_past).count()).max().unwrap_or(0)
    }

    /// Puts the guards of a ladder into words, and quotes any other selector.
    fn wish(&self, selector: &str) -> String {
        let selector = selector.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut links = self.bench.catalog.accelerators().filter_map(|row| row.link.as_ref());
        let guards = |mark: &String| selector.ends_with(&format!(".{})", split(mark).1));
        match links.find(|link| selector.starts_with("!has(") && link.only_whole.iter().any(guards))
        {
            Some(link) => format!(
                "outside NVSwitch nodes, whose partitions have 1, {}",
                listing(&link.counts, "or")
            ),
            None => format!("matching `{selector}`"),
        }
    }

    fn taint(&self) -> Option<String> {
        let tainted =
            self.nodes.iter().flatten().filter(|(_, offer)| **offer == Ok(Standing::Tainted));
        let mut taints = tainted.flat_map(|(device, _)| &device.taints);
        taints.find(|taint| taint.repels(&self.alternative.tolerations)).map(ToString::to_string)
    }

    fn unmet(
        &self,
        Constraint { attribute, distinct }: &Constraint,
        wanted: usize,
    ) -> Option<String> {
        let best = |node: &Vec<(&Device, &Offer)>| {
            let mut groups = HashMap::<&Attribute, usize>::new();
            let eligible = node.iter().filter(|(_, offer)| **offer == Ok(Standing::Eligible));
            for value in eligible.filter_map(|(device, _)| device.attributes.get(attribute)) {
                *groups.entry(value).or_default() += 1;
            }
            if *distinct { groups.len() } else { groups.into_values().max().unwrap_or(0) }
        };
        let most = self.nodes.iter().map(best).max().filter(|most| *most < wanted)?;
        let wish = match self.bench.levels.named(attribute) {
            _ if *distinct => format!("that differ in {attribute}"),
            Some(level) => format!("on one {}", level.group),
            None => format!("with the same {attribute}"),
        };
        Some(match most {
            0 => format!("{wish}; none that it may use publishes {attribute}"),
            _ if *distinct => format!("{wish}; {}", at_most(most)),
            _ => format!("{wish}; the largest has {most}"),
        })
    }
}

fn at_most(count: usize) -> String {
    match count {
        0 => "there are none".into(),
        _ => format!("no node has more than {count}"),
    }
}
