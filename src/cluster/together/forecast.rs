//! Runs the trials and the proofs for one set of workloads, and gathers what they show.

use std::collections::BTreeSet;

use serde::Serialize;

use super::bounds::Bounds;
use super::concern::{Cause, Concern, Outlook, first_few};
use super::needs::Needs;
use super::pools::{self, Balance, Pool};
use super::quotas::{self, QuotaLimit};
use super::residents::Residents;
use super::risks::Risks;
use super::scene::{Scene, Tenure};
use super::trial::{Order, Trial};
use super::workload::{LeftOut, PlannedWorkload};
use crate::cluster::activity::Quota;
use crate::cluster::inventory::Inventory;
use crate::cluster::topology::Levels;

const MAX_SHUFFLES: usize = 64;
/// How many placements all shuffled trials may cost. A large set gets only the two fixed orders.
const SHUFFLE_BUDGET: usize = 40_000;
/// Copying or passing over this many devices costs about as much as one placement.
const DEVICES_PER_PLACEMENT: usize = 64;

pub struct WorkloadSet<'w> {
    pub name: String,
    pub workloads: Vec<&'w PlannedWorkload>,
    /// Those that are applied with it.
    pub quotas: Vec<&'w Quota>,
    /// False where its parts may never meet on one cluster. Nothing is then worse than a risk.
    pub is_applied_together: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    pub name: String,
    pub verdict: Outlook,
    pub applied_together: bool,
    pub workloads: usize,
    pub pods: usize,
    pub pools: Vec<Balance>,
    pub quotas: Vec<QuotaBalance>,
    /// In the best order that was tried.
    pub waiting: Vec<WaitingWorkload>,
    pub concerns: Vec<Concern>,
}

#[derive(Serialize)]
pub struct QuotaBalance {
    pub namespace: String,
    pub name: String,
    pub key: String,
    pub hard: usize,
    /// After the claims of workloads outside the set.
    pub free: usize,
    pub demand: usize,
}

#[derive(Serialize)]
pub struct WaitingWorkload {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub path: String,
    pub pods: usize,
    pub waiting: usize,
}

pub struct Forecaster<'a> {
    inventory: &'a Inventory,
    residents: &'a Residents<'a>,
    live_quotas: &'a [Quota],
    levels: &'a Levels,
    needs: Needs,
}

impl<'a> Forecaster<'a> {
    pub fn new(
        inventory: &'a Inventory,
        residents: &'a Residents<'a>,
        live_quotas: &'a [Quota],
        levels: &'a Levels,
    ) -> Self {
        Self { inventory, residents, live_quotas, levels, needs: Needs::default() }
    }

    /// `peers` is the number of sets that share the budget for shuffles.
    pub fn forecast(&mut self, set: &WorkloadSet, peers: usize) -> Forecast {
        let scene = &Scene::new(self.inventory, self.residents, &set.workloads);
        let limits =
            &quotas::limits(scene, self.live_quotas.iter().chain(set.quotas.iter().copied()));
        let needs = Vec::from_iter(
            scene.members.iter().map(|it| self.needs.of(&it.group.pod, self.inventory)),
        );
        let pools = pools::all(scene, &needs);
        let start = &Trial::new(scene, limits);
        let mut trials = Vec::from_iter(
            self.orders(start, SHUFFLE_BUDGET / peers).map(|order| start.run(order)),
        );
        trials.sort_by_key(Trial::total_waiting);
        tracing::debug!(
            "preflight: {}: the pods that wait in each trial are {:?}",
            set.name,
            Vec::from_iter(trials.iter().map(Trial::total_waiting))
        );

        let mut concerns = shortfalls(scene, &pools, limits, &trials[0]);
        let proven = BTreeSet::from_iter(concerns.iter().flat_map(|it| &it.members).copied());
        let risks = Risks { scene, limits, levels: self.levels, start };
        for member in (0..scene.members.len()).filter(|member| !proven.contains(member)) {
            let waits = trials.iter().find(|trial| trial.waiting[member] > 0);
            concerns.extend(
                waits.map(|it| risks.of_member(member, it, trials[0].waiting[member] == 0)),
            );
        }
        concerns.extend(risks.of_surge(&mut trials[0], |member| proven.contains(&member)));
        concerns.extend(risks.of_miscounted_shares(&trials[0]));
        concerns.extend(left_out(&set.workloads));
        if !set.is_applied_together {
            concerns.iter_mut().for_each(|concern| concern.level = Outlook::Risk);
        }
        concerns.sort_by_key(|concern| std::cmp::Reverse(concern.level));

        let holds = &scene.holds_from(Tenure::InDoubt);
        let balances = pools
            .iter()
            .flat_map(|pool| pool.units.iter().map(|unit| pool.balance(unit, holds, scene)));
        Forecast {
            name: set.name.clone(),
            verdict: concerns.first().map_or(Outlook::Fits, |worst| worst.level),
            applied_together: set.is_applied_together,
            workloads: set.workloads.len(),
            pods: scene
                .members
                .iter()
                .map(|it| it.group.replicas.expected)
                .fold(0, usize::saturating_add),
            pools: balances.collect(),
            quotas: limits.iter().map(|limit| quota_balance(limit, scene)).collect(),
            waiting: waiting(scene, &trials[0]),
            concerns,
        }
    }

    fn orders(&self, start: &Trial, budget: usize) -> impl Iterator<Item = Order> + use<> {
        let passes =
            (start.waiting.len() + 1) * self.inventory.devices.len() / DEVICES_PER_PLACEMENT;
        let cost = start.total_waiting().saturating_add(passes).max(1);
        let shuffles = (0..MAX_SHUFFLES.min(budget / cost)).map(Order::Shuffled);
        [Order::Packed, Order::Spread].into_iter().chain(shuffles)
    }
}

/// A trial is a way to place the pods, so no more of them must wait than do in the `best`. The counts
/// alone can say more, because a pod that stays may hold what a new one would be refused.
fn shortfalls(scene: &Scene, pools: &[Pool], limits: &[QuotaLimit], best: &Trial) -> Vec<Concern> {
    let bounds = Bounds::new(scene);
    let mut found = Vec::new();
    if best.total_waiting() > 0 {
        let of_pool = |pool: &Pool| pool.units.iter().find_map(|unit| bounds.of_pool(pool, unit));
        found.extend(pools.iter().filter_map(of_pool));
        let proven = BTreeSet::from_iter(found.iter().flat_map(|it| &it.members).copied());
        found.extend(bounds.of_equal_pods(|it| best.waiting[it] > 0 && !proven.contains(&it)));
        found.extend(limits.iter().filter_map(|limit| bounds.of_quota(limit)));
    }
    found.retain_mut(|concern| {
        let waiting = concern.members.iter().map(|member| best.waiting[*member]);
        concern.pods = concern.pods.min(waiting.fold(0, usize::saturating_add));
        concern.pods > 0
    });
    found.extend((0..scene.members.len()).filter_map(|member| bounds.of_rollout(member)));
    found
}

fn left_out(workloads: &[&PlannedWorkload]) -> impl Iterator<Item = Concern> {
    let kinds = [
        (LeftOut::FitsNowhere, Outlook::Shortfall, Cause::Misfit, "even one pod fits on no node"),
        (LeftOut::FitIsUnknown, Outlook::Risk, Cause::Unknown, "the fit of one pod is unknown"),
    ];
    kinds.into_iter().filter_map(|(kind, level, cause, why)| {
        let left_out = workloads.iter().filter(|workload| workload.left_out == Some(kind));
        let workloads = Vec::from_iter(left_out.map(ToString::to_string));
        let message = format!("the demand leaves out {}, where {why}", first_few(&workloads));
        let concern =
            Concern { level, cause, workloads, pods: 0, message, members: BTreeSet::new() };
        (!concern.workloads.is_empty()).then_some(concern)
    })
}

fn quota_balance(limit: &QuotaLimit, scene: &Scene) -> QuotaBalance {
    let costs =
        limit.costs.iter().map(|it| it.of(scene.members[it.member].group.replicas.expected));
    QuotaBalance {
        namespace: limit.namespace().to_owned(),
        name: limit.quota.name.clone(),
        key: limit.key.to_owned(),
        hard: limit.quota.hard[limit.key],
        free: limit.left,
        demand: costs.fold(0, usize::saturating_add),
    }
}

fn waiting(scene: &Scene, trial: &Trial) -> Vec<WaitingWorkload> {
    let members = Vec::from_iter(scene.members.iter().zip(&trial.waiting));
    let by_workload = members.chunk_by(|(a, _), (b, _)| std::ptr::eq(a.workload, b.workload));
    let rows = by_workload.map(|groups| {
        let PlannedWorkload { kind, name, namespace, path, .. } = groups[0].0.workload;
        WaitingWorkload {
            kind: kind.clone(),
            name: name.clone(),
            namespace: namespace.clone(),
            path: path.clone(),
            pods: groups
                .iter()
                .map(|(it, _)| it.group.replicas.expected)
                .fold(0, usize::saturating_add),
            waiting: groups.iter().map(|(_, waiting)| **waiting).fold(0, usize::saturating_add),
        }
    });
    rows.filter(|row| row.waiting > 0).collect()
}
