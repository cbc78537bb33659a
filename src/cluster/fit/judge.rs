//! Judges pods against an inventory. Equal pods, claims and nodes are each judged once.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::allocator::Problem;
use super::claim::Demand;
use super::offers::Selection;
use super::outcome::{self, Outcome};
use super::placement::Placement;
use super::shapes::{Shapes, View};
use super::{Fit, Verdict, reason};
use crate::catalog::Catalog;
use crate::cluster::inventory::Inventory;
use crate::cluster::selector::Fault;
use crate::cluster::topology::Levels;
use crate::migrate::Site;
use crate::text::plural;

pub struct Judge<'a> {
    bench: Bench<'a>,
    shapes: HashMap<View, Arc<Shapes>>,
    /// By the text of the claims.
    cases: HashMap<String, Result<Case, Fault>>,
    verdicts: HashMap<(Placement, String), Verdict>,
}

/// What every case is judged with.
pub(super) struct Bench<'a> {
    pub inventory: &'a Inventory,
    pub catalog: &'a Catalog,
    pub levels: Levels,
    selection: Selection<'a>,
}

/// One demand, and what is known so far of how it fares on each shape of node.
pub(super) struct Case {
    pub demand: Demand,
    pub shapes: Arc<Shapes>,
    outcomes: Vec<Option<Result<Option<Outcome>, Fault>>>,
}

impl<'a> Judge<'a> {
    pub fn new(inventory: &'a Inventory, catalog: &'a Catalog) -> Self {
        let (levels, selection) = (Levels::new(catalog), Selection::new(inventory));
        Self {
            bench: Bench { inventory, catalog, levels, selection },
            shapes: HashMap::new(),
            cases: HashMap::new(),
            verdicts: HashMap::new(),
        }
    }

    /// For the pods of `site` in `object`, given the specs of their claims.
    pub fn verdict(&mut self, object: &Value, site: &Site, claims: &[&Value]) -> Verdict {
        let placement = Placement::of(object, site, self.bench.inventory);
        let key = (placement, claims.iter().map(ToString::to_string).collect::<String>());
        if let Some(verdict) = self.verdicts.get(&key) {
            return verdict.clone();
        }
        let Self { bench, shapes, cases, .. } = self;
        let case = cases.entry(key.1.clone()).or_insert_with(|| bench.open(claims, shapes));
        let verdict = match case {
            Ok(case) => bench.decide(case, &key.0),
            Err(fault) => fault.clone().into(),
        };
        self.verdicts.insert(key, verdict.clone());
        verdict
    }
}

impl Bench<'_> {
    fn open(
        &mut self,
        claims: &[&Value],
        shapes: &mut HashMap<View, Arc<Shapes>>,
    ) -> Result<Case, Fault> {
        let demand = Demand::parse(claims, self.inventory.api.version)?;
        let mut view = View::default();
        for alternative in demand.all_alternatives() {
            view.selected.extend(self.selection.attributes_read(alternative)?);
        }
        view.constrained.extend(demand.constraints.iter().map(|rule| rule.attribute.clone()));
        let classify = |view: &View| Arc::new(Shapes::new(self.inventory, view));
        let shapes = shapes.entry(view).or_insert_with_key(classify).clone();
        Ok(Case { demand, outcomes: vec![None; shapes.shapes.len()], shapes })
    }

    fn decide(&mut self, case: &mut Case, placement: &Placement) -> Verdict {
        if placement.skips_scheduler() && !case.demand.requests.is_empty() {
            return Verdict::Never("`nodeName` skips the scheduler, which allocates claims".into());
        }
        let (mut fit, mut doubt, mut refusals) = (Fit::default(), None, Vec::new());
        for (index, node) in self.inventory.nodes.iter().enumerate() {
            if placement.excludes(node).is_some() {
                continue;
            }
            match self.outcome(case, index) {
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
            _ if fit.nodes.is_empty() => Verdict::Never(reason::explain(self, case, placement)),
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

    pub fn outcome<'c>(
        &mut self,
        case: &'c mut Case,
        node: usize,
    ) -> &'c Result<Option<Outcome>, Fault> {
        let Case { demand, shapes, outcomes } = case;
        let shape = shapes.of_node[node];
        outcomes[shape].get_or_insert_with(|| {
            let problem = self.problem(demand, shapes, shape);
            outcome::of(&problem, self)
        })
    }
}

impl<'a> Bench<'a> {
    pub fn problem<'p>(&mut self, demand: &'p Demand, shapes: &'p Shapes, at: usize) -> Problem<'p>
    where
        'a: 'p,
    {
        let shape = &shapes.shapes[at];
        let node = &self.inventory.nodes[shape.node];
        let mut offers_for = |alternative| -> Vec<_> {
            node.devices.iter().map(|&device| self.selection.offer(alternative, device)).collect()
        };
        let offers = (demand.requests.iter())
            .map(|request| request.alternatives.iter().map(&mut offers_for).collect())
            .collect();
        let devices = self.inventory.devices_of(node).collect();
        Problem { demand, devices, signatures: &shape.signatures, offers }
    }
}
