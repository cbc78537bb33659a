//! Judges pods against an inventory. Equal pods and equal claims are each judged once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::bench::{Bench, Case};
use super::demand::Demand;
use super::fitting::FittingPod;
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
    cases: HashMap<Demand, Result<Arc<Case>, Fault>>,
    verdicts: HashMap<(Placement, Demand), Result<Arc<FittingPod>, Verdict>>,
    /// Many pods fit on the same thousands of nodes, and then share one list of them.
    fits: HashSet<Arc<Fit>>,
}

impl<'a> Judge<'a> {
    pub fn new(inventory: &'a Inventory, catalog: &'a Catalog) -> Self {
        let bench = Bench::new(inventory, catalog);
        Self { bench, cases: HashMap::new(), verdicts: HashMap::new(), fits: HashSet::new() }
    }

    /// For the pods of `site` in `object`, given their claims. The error is never that they fit.
    pub fn judge(
        &mut self,
        object: &Field,
        site: &Site,
        claims: &[ClaimSpec],
    ) -> Result<Arc<FittingPod>, Verdict> {
        let Self { bench, cases, verdicts, fits } = self;
        let demand = Demand::of(claims, bench.inventory.api.version)?;
        let key = (Placement::of(object, site, bench.inventory), demand);
        let judge = |(placement, demand): &(Placement, Demand)| {
            let case = cases.entry(demand.clone()).or_insert_with(|| bench.open(demand.clone()));
            let mut pod = decide(bench, case.clone()?, placement)?;
            match fits.get(&pod.fit) {
                Some(same) => pod.fit = same.clone(),
                None => drop(fits.insert(pod.fit.clone())),
            }
            Ok(Arc::new(pod))
        };
        verdicts.entry(key).or_insert_with_key(judge).clone()
    }
}

fn decide(
    bench: &mut Bench,
    case: Arc<Case>,
    placement: &Placement,
) -> Result<FittingPod, Verdict> {
    if placement.skips_scheduler() && !case.demand.requests.is_empty() {
        let reason = "`nodeName` skips the scheduler, which allocates claims";
        return Err(Verdict::Never(reason.into()));
    }
    let (mut fit, mut doubt, mut refusals) = (Fit::default(), None, Vec::new());
    let mut lacking = Vec::new();
    for (index, node) in bench.inventory.nodes.iter().enumerate() {
        if placement.excludes(node).is_some() {
            continue;
        }
        match bench.outcome(&case, index) {
            Ok(None) => lacking.extend((!case.offers(index).is_empty()).then_some(index)),
            Ok(Some(Outcome { tier, refusal })) => {
                fit.nodes.push((index, *tier));
                refusals.extend(*refusal);
            }
            // With a doubt about the placement, the scheduler may never look at this node.
            Err(Fault::Aborts(cause)) if placement.not_modelled.is_none() => {
                let node = &node.name;
                let reason = format!("on node {node}, {cause}, which stops the pod on every node");
                return Err(Verdict::Never(reason));
            }
            Err(Fault::Aborts(cause) | Fault::Unknown(cause)) => {
                doubt.get_or_insert_with(|| cause.clone());
            }
        }
    }
    match (doubt, &placement.not_modelled) {
        (Some(doubt), _) => Err(Verdict::Unknown(doubt)),
        _ if fit.nodes.is_empty() => Err(Verdict::Never(reason::explain(bench, &case, placement))),
        (_, Some(doubt)) => Err(Verdict::Unknown(doubt.clone())),
        (None, None) => {
            fit.tier = fit.nodes.iter().filter_map(|(_, tier)| *tier).min();
            fit.caveat = refusals.first().map(|refusal| {
                format!(
                    "on {} it binds but cannot start: {refusal}",
                    plural(refusals.len(), "node")
                )
            });
            Ok(FittingPod { placement: placement.clone(), case, fit: Arc::new(fit), lacking })
        }
    }
}
