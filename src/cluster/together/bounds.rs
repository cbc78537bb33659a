//! Proves by counting that pods wait, whatever the scheduler does. Every doubt is settled in favour
//! of the pods: the fewest replicas, their smallest alternative, and the most that can be free.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::concern::{Cause, Concern, Outlook};
use super::needs::Unit;
use super::occupancy::{MAX_PODS_OF_CLAIM, NodeLoad};
use super::pools::Pool;
use super::quotas::QuotaLimit;
use super::scene::{Member, Scene, Tenure};
use crate::cluster::amount::Amount;
use crate::cluster::capacity::Hold;
use crate::cluster::fit::{Alternative, Offer, Standing};
use crate::text::plural;

pub struct Bounds<'s> {
    scene: &'s Scene<'s>,
    /// What is sure to stay with other workloads.
    holds: Vec<Hold>,
}

/// What has to come from one node, or for a capacity from one device.
struct Lot {
    member: usize,
    size: Amount,
    per_pod: usize,
    total: usize,
}

impl<'s> Bounds<'s> {
    pub fn new(scene: &'s Scene<'s>) -> Self {
        Self { scene, holds: scene.holds_from(Tenure::Foreign) }
    }

    /// Compares the sums, and then counts only whole lots of each size: two nodes of eight devices
    /// hold two lots of five, not three.
    pub fn of_pool(&self, pool: &Pool, unit: &Unit) -> Option<Concern> {
        let (lots, bins) = (self.lots(pool, unit), self.bins(pool, unit));
        let weigh = |weight: &dyn Fn(Amount) -> Amount| {
            let demand: Amount = lots.iter().map(|lot| weight(lot.size).times(lot.total)).sum();
            let supply: Amount = bins.iter().map(|(free, bins)| weight(*free).times(*bins)).sum();
            let mut per_pod = BTreeMap::<usize, Amount>::new();
            for lot in lots.iter().filter(|lot| weight(lot.size).is_positive()) {
                let sum = per_pod.entry(lot.member).or_default();
                *sum = *sum + weight(lot.size).times(lot.per_pod);
            }
            let largest = per_pod.values().copied().max().filter(|_| demand > supply)?;
            let pods = (demand - supply).round_up_to(largest).parts_of(largest);
            Some((pods, demand, supply, per_pod.into_keys()))
        };
        let mut sizes = Vec::from_iter(lots.iter().map(|lot| lot.size));
        sizes.sort();
        sizes.dedup();
        let in_lots = |size: Amount| weigh(&|it| Amount::from(1).times(it.parts_of(size)));
        let by_size = sizes.into_iter().filter_map(|size| Some((Some(size), in_lots(size)?)));
        let in_sum = weigh(&|amount| amount).map(|excess| (None, excess));
        let (size, (pods, demand, supply, members)) =
            by_size.chain(in_sum).max_by_key(|(size, (pods, ..))| (size.is_none(), *pods))?;
        let (class, name) = (pool.class, &pool.name);
        let (what, bin) = match unit {
            Unit::Devices => (format!("{class} devices"), "node"),
            Unit::Capacity(capacity) => (format!("{capacity} of {class}"), "device"),
        };
        let need = match size {
            None => format!("the demand is {demand} {what}, and {supply} are free"),
            Some(size) => format!(
                "{size} {what} on one {bin} are needed {demand} times, and free {supply} times"
            ),
        };
        Some(self.shortfall(Cause::Devices, members, pods, format!("on {name}, {need}")))
    }

    fn lots(&self, pool: &Pool, unit: &Unit) -> Vec<Lot> {
        let mut lots = Vec::<Lot>::new();
        for demand in &pool.demands {
            let (member, takes) = (demand.member, demand.takes(unit));
            let pods = self.scene.members[member].group.replicas.least;
            let (size, per_pod) = match unit {
                Unit::Devices => (takes.times(demand.need.count), 1),
                Unit::Capacity(_) => (takes, demand.need.count),
            };
            let lot = Lot {
                member,
                size,
                per_pod,
                total: demand.picks(pods) / demand.need.count * per_pod,
            };
            // All the devices of a pod are on its node.
            let is_same_pod = |last: &&mut Lot| {
                *unit == Unit::Devices && (last.member, last.total) == (member, lot.total)
            };
            match lots.last_mut().filter(is_same_pod) {
                Some(last) => last.size = last.size + size,
                None => lots.push(lot),
            }
        }
        lots.retain(|lot| lot.total > 0 && lot.size.is_positive());
        lots
    }

    /// For each free amount, the number of nodes or devices that have it.
    fn bins(&self, pool: &Pool, unit: &Unit) -> BTreeMap<Amount, usize> {
        let devices = &self.scene.inventory.devices;
        let mut free = Vec::from_iter(pool.free(unit, &self.holds, self.scene.inventory));
        if *unit == Unit::Devices {
            // A device that several nodes reach can join those of any of them.
            let are_local = free.iter().all(|(device, _)| devices[*device].node.is_some());
            let mut by_node = HashMap::new();
            for (device, left) in free {
                let node = devices[device].node.as_ref().filter(|_| are_local);
                let (_, sum) = by_node.entry(node).or_insert((device, Amount::default()));
                *sum = *sum + left;
            }
            free = by_node.into_values().collect();
        }
        let mut bins = BTreeMap::new();
        free.into_iter().for_each(|(_, left)| *bins.entry(left).or_default() += 1);
        bins
    }

    /// Counts the room on each node for equal pods, as if there were no others. This sees their
    /// constraints, and their other resources.
    pub fn of_equal_pods(&self, is_waiting: impl Fn(usize) -> bool) -> Vec<Concern> {
        let members = &self.scene.members;
        let mut equal = HashMap::<_, Vec<usize>>::new();
        for (index, member) in members.iter().enumerate() {
            let is_unlike = member.wants_own_node() || !member.shared.is_empty();
            let key = (Arc::as_ptr(&member.group.pod), is_unlike.then_some(index));
            equal
                .entry(key)
                .or_default()
                .extend((member.group.replicas.least > 0).then_some(index));
        }
        let mut equal =
            Vec::from_iter(equal.into_values().filter(|it| it.iter().any(|it| is_waiting(*it))));
        equal.sort();
        let concern = |indices: Vec<usize>| {
            let wanted = indices.iter().map(|it| members[*it].group.replicas.least);
            let wanted = wanted.fold(0, usize::saturating_add);
            let member = &members[indices[0]];
            let most =
                if member.shared.is_empty() { wanted } else { wanted.min(MAX_PODS_OF_CLAIM) };
            let mut rooms = member.nodes().map(|node| self.room_on(node, member, &self.holds));
            let add = |sum: usize, room| Some(sum.saturating_add(room)).filter(|sum| *sum < most);
            let room = rooms.try_fold(0, add).unwrap_or(most);
            let why = format!("the nodes have room for {room} of {}", plural(wanted, "such pod"));
            (room < wanted).then(|| self.shortfall(Cause::Devices, indices, wanted - room, why))
        };
        equal.into_iter().filter_map(concern).collect()
    }

    /// The most pods of a member that a node can take. CPU and memory count as free, since a pod can
    /// preempt others for them, and so do shared claims.
    fn room_on(&self, index: usize, member: &Member, holds: &[Hold]) -> usize {
        let (pod, node) = (&member.group.pod, &self.scene.inventory.nodes[index]);
        let shared = Vec::from_iter(member.group.shared_claims());
        if matches!(self.scene.allocate(pod, index, holds, &shared), Ok(None)) {
            return 0;
        }
        let requests = pod.demand().requests.iter().zip(pod.offers(index));
        let by_request =
            requests.filter(|(it, _)| !shared.contains(&it.claim)).map(|(request, offers)| {
                let each = request.alternatives.iter().zip(offers);
                each.map(|(it, offers)| self.servings(index, member, it, offers))
                    .fold(0, usize::saturating_add)
            });
        let most = if member.wants_own_node() { 1 } else { usize::MAX };
        by_request
            .fold(NodeLoad::default().room_for(&pod.placement.requests, node).min(most), usize::min)
    }

    /// How many times a node can serve one alternative.
    fn servings(
        &self,
        node: usize,
        member: &Member,
        alternative: &Alternative,
        offers: &[Offer],
    ) -> usize {
        let inventory = self.scene.inventory;
        let attribute = member.group.pod.demand().matched_attributes(alternative).next();
        let mut groups = BTreeMap::<_, usize>::new();
        for (offer, &index) in offers.iter().zip(&inventory.nodes[node].devices) {
            let device = &inventory.devices[index];
            if *offer == Ok(Standing::Eligible) {
                let room = groups.entry(attribute.map(|it| device.attributes.get(it))).or_default();
                *room = room.saturating_add(
                    device.room_for(&alternative.hold_on(device), &self.holds[index]),
                );
            }
        }
        let count = alternative.count.unwrap_or(1);
        groups.into_values().map(|room| room / count).fold(0, usize::saturating_add)
    }

    pub fn of_quota(&self, limit: &QuotaLimit) -> Option<Concern> {
        let pods = |member: usize| self.scene.members[member].group.replicas.least;
        let costs =
            Vec::from_iter(limit.costs.iter().filter(|it| it.is_sure && pods(it.member) > 0));
        let demand = costs.iter().map(|it| it.of(pods(it.member))).fold(0, usize::saturating_add);
        let (key, left) = (limit.key, limit.left_at_most);
        let excess = demand.checked_sub(left).filter(|excess| *excess > 0)?;
        let pods = excess.div_ceil(costs.iter().map(|cost| cost.of(1)).max()?);
        let why = format!("{} leaves {left} of {key}, and the demand is {demand}", limit.name());
        Some(self.shortfall(Cause::Quota, costs.iter().map(|cost| cost.member), pods, why))
    }

    /// The apply gives a Deployment other claims, and its old pods hold all that a new one could use.
    pub fn of_rollout(&self, index: usize) -> Option<Concern> {
        let (member, residents) = (&self.scene.members[index], self.scene.residents);
        let replicas = member.group.replicas;
        let own = member.workload.own_pods.sure.iter().map(|pod| &residents.pods[*pod]);
        let outdated = own.filter(|pod| {
            let is_outdated = pod
                .object
                .is_some_and(|it| !it.is_terminating && !member.group.has_claims(&it.claims));
            is_outdated && pod.node.is_some() && !pod.claims.is_empty()
        });
        let outdated = Vec::from_iter(outdated);
        // With more pods than replicas, the controller removes some first.
        let keeps_all = replicas.starts_before_it_stops() && outdated.len() == replicas.least;
        if !keeps_all || outdated.is_empty() || !member.staying.is_empty() {
            return None;
        }
        let mut holds = self.holds.clone();
        let claims =
            outdated.iter().flat_map(|pod| &pod.claims).map(|claim| &residents.claims[*claim]);
        for (device, hold) in
            claims.filter(|it| it.object.is_from_template).flat_map(|it| &it.holds)
        {
            holds[*device].add(hold);
        }
        let message = |name: &str| {
            format!(
                "the rolling update of {name} would stall: its old pods keep their devices until a new \
                 one runs, and no others are free; set `maxUnavailable: 1` or the strategy `Recreate`"
            )
        };
        let is_stuck = member.nodes().all(|node| self.room_on(node, member, &holds) == 0);
        is_stuck.then(|| {
            Concern::new((Outlook::Shortfall, Cause::Surge), self.scene, [index], 1, message)
        })
    }

    fn shortfall(
        &self,
        cause: Cause,
        members: impl IntoIterator<Item = usize>,
        pods: usize,
        why: String,
    ) -> Concern {
        let message = |names: &str| format!("pods of {names} would wait: {why}");
        Concern::new((Outlook::Shortfall, cause), self.scene, members, pods, message)
    }
}
