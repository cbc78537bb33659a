//! Judges pods against an inventory. Equal pods and equal claims are each judged once.

use std::collections::HashMap;
use std::sync::Arc;

use super::bench::{Bench, Case};
use super::demand::Demand;
use super::outcome::Outcome;
use super::placement::Placement;
use super::reason;
use super::verdict::{Fit, Verdict};
use crate::catalog::Catalog;
use crate::cluster::inventory::Inventory;
use crate::cluster::selector::Fault;
use crate::dra::{ClaimSpec, Field};
use crate::migrate::Site;
use crate::text::plural;

pub struct Judge<'a> {
    bench: Bench<'a>,
    cases: HashMap<Demand, Result<Case, Fault>>,
    verdicts: HashMap<(Placement, Demand), Verdict>,
}

impl<'a> Judge<'a> {
    pub fn new(inventory: &'a Inventory, catalog: &'a Catalog) -> Self {
        let bench = Bench::new(inventory, catalog);
        Self { bench, cases: HashMap::new(), verdicts: HashMap::new() }
    }

    /// For the pods of `site` in `object`, given their claims.
    pub fn verdict(&mut self, object: &Field, site: &Site, claims: &[ClaimSpec]) -> Verdict {
        let Self { bench, cases, verdicts } = self;
        let demand = match Demand::of(claims, bench.inventory.api.version) {
            Ok(demand) => demand,
            Err(fault) => return fault.into(),
        };
        let key = (Placement::of(object, site, bench.inventory), demand);
        let judge = |(placement, demand): &(Placement, Demand)| match cases
            .entry(demand.clone())
            .or_insert_with(|| bench.open(demand.clone()))
        {
            Ok(case) => decide(bench, case, placement),
            Err(fault) => fault.clone().into(),
        };
        verdicts.entry(key).or_insert_with_key(judge).clone()
    }
}

fn decide(bench: &mut Bench, case: &mut Case, placement: &Placement) -> Verdict {
    if placement.skips_scheduler() && !case.demand.requests.is_empty() {
        return Verdict::Never("`nodeName` skips the scheduler, which allocates claims".into());
    }
    let (mut fit, mut doubt, mut refusals) = (Fit::default(), None, Vec::new());
    for (index, node) in bench.inventory.nodes.iter().enumerate() {
        if placement.excludes(node).is_some() {
            continue;
        }
        match bench.outcome(case, index) {
            Ok(None) => {}
            Ok(Some(Outcome { tier, refusal })) => {
                fit.nodes.push((index, *tier));
                refusals.extend(*refusal);
            }
            // With a doubt about the placement, the scheduler may never look at this node.
            Err(Fault::Aborts(cause)) if placement.not_modelled.is_none() => {
                let node = &node.name;
                return Verdict::Never(format!(
                    "on node {node}, {cause}, which stops the pod on every node"
                ));
            }
            Err(Fault::Aborts(cause) | Fault::Unknown(cause)) => {
                doubt.get_or_insert_with(|| cause.clone());
            }
        }
    }
    match (doubt, &placement.not_modelled) {
        (Some(doubt), _) => Verdict::Unknown(doubt),
        _ if fit.nodes.is_empty() => Verdict::Never(reason::explain(bench, case, placement)),
        (_, Some(doubt)) => Verdict::Unknown(doubt.clone()),
        (None, None) => {
            fit.tier = fit.nodes.iter().filter_map(|(_, tier)| *tier).min();
            fit.caveat = refusals.first().map(|refusal| {
                format!(
                    "on {} it binds but cannot start: {refusal}",
                    plural(refusals.len(), "node")
                )
            });
            Verdict::Fits(Arc::new(fit))
        }
    }
}
