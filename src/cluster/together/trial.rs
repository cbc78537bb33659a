//! Places every pod of a set, one at a time, in one of the orders that the scheduler might take.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use super::occupancy::{Anchor, MAX_PODS_OF_CLAIM, Occupancy};
use super::quotas::QuotaLimit;
use super::scene::Scene;
use crate::cluster::fit::Grant;

/// Kubernetes supports no more in a cluster.
const MAX_PODS: usize = 150_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// The kindest: the choosiest and largest pods first, each on the first node with room.
    Packed,
    /// The harshest: the smallest pods first, each on the next node.
    Spread,
    /// Any pod next, on any node. The number is a seed.
    Shuffled(usize),
}

/// What stopped a pod.
#[derive(Clone, Copy)]
pub enum Obstacle {
    NoNode,
    /// The index of a limit.
    Quota(usize),
}

pub struct Trial<'s> {
    scene: &'s Scene<'s>,
    /// For each member: the index of each limit of a quota, and what one pod costs there.
    costs: Rc<[Vec<(usize, usize)>]>,
    pub occupancy: Occupancy,
    /// For each member, the pods that have no place yet.
    pub waiting: Vec<usize>,
    pub obstacles: Vec<Option<Obstacle>>,
    /// For each node that got new pods, the member with the smallest.
    pub smallest_on: HashMap<usize, usize>,
    /// For each demand, the nodes found too full for it. No node empties during a trial.
    full: HashMap<usize, Vec<bool>>,
}

impl<'s> Trial<'s> {
    /// With only the pods that stay in place.
    pub fn new(scene: &'s Scene<'s>, limits: &[QuotaLimit]) -> Self {
        let mut costs = vec![Vec::new(); scene.members.len()];
        let mut quota_left = Vec::new();
        for (index, limit) in limits.iter().enumerate() {
            let spent =
                limit.costs.iter().map(|cost| cost.of(scene.members[cost.member].staying.len()));
            let spent = spent.fold(0, usize::saturating_add);
            quota_left.push(limit.left.saturating_sub(spent));
            for cost in &limit.costs {
                // A shared claim that the quota refuses keeps all its pods waiting.
                let is_refused = cost.once > 0 && spent > limit.left;
                costs[cost.member].push((index, cost.per_pod.max(is_refused.into())));
            }
        }
        let waiting = scene.members.iter().map(|it| it.group.replicas.expected - it.staying.len());
        Self {
            scene,
            costs: costs.into(),
            occupancy: scene.start(quota_left),
            waiting: waiting.collect(),
            obstacles: vec![None; scene.members.len()],
            smallest_on: HashMap::new(),
            full: HashMap::new(),
        }
    }

    /// A copy in which the waiting pods have been placed, as far as they go.
    pub fn run(&self, order: Order) -> Self {
        let mut trial = Self {
            costs: self.costs.clone(),
            occupancy: self.occupancy.clone(),
            waiting: self.waiting.clone(),
            obstacles: self.obstacles.clone(),
            smallest_on: HashMap::new(),
            full: HashMap::new(),
            scene: self.scene,
        };
        trial.place_all(order);
        trial
    }

    pub fn total_waiting(&self) -> usize {
        self.waiting.iter().copied().fold(0, usize::saturating_add)
    }

    fn place_all(&mut self, order: Order) {
        let members = &self.scene.members;
        // The last is placed first.
        let mut queue = Vec::from_iter((0..members.len()).filter(|it| self.waiting[*it] > 0));
        queue.sort_by_cached_key(|&it| {
            (members[it].group.size(), Reverse(members[it].group.pod.fit.nodes.len()), Reverse(it))
        });
        if order == Order::Spread {
            queue.reverse();
        }
        let mut from = 0;
        for step in 0..MAX_PODS {
            let Some(mut next) = queue.len().checked_sub(1) else { return };
            if let Order::Shuffled(seed) = order {
                next = roll((seed, step, 0)) % queue.len();
                let nodes = &members[queue[next]].group.pod.fit.nodes;
                from = nodes[roll((seed, step, 1)) % nodes.len()].0;
            }
            let member = queue[next];
            match self.find_place(member, from) {
                Ok((node, grants)) => {
                    self.place(member, node, &grants);
                    from = node + usize::from(order == Order::Spread);
                }
                Err(obstacle) => self.obstacles[member] = Some(obstacle),
            }
            if self.waiting[member] == 0 || self.obstacles[member].is_some() {
                queue.swap_remove(next);
                from = if order == Order::Packed { 0 } else { from };
            }
        }
    }

    /// The first node with room for one more pod of a member, going round from the node `from`.
    pub fn find_place(
        &mut self,
        index: usize,
        from: usize,
    ) -> Result<(usize, Rc<[Grant]>), Obstacle> {
        let Self { scene, occupancy, .. } = self;
        let (member, nodes) = (&scene.members[index], &scene.inventory.nodes);
        let pod = &member.group.pod;
        let over =
            self.costs[index].iter().find(|(limit, cost)| *cost > occupancy.quota_left[*limit]);
        if let Some((limit, _)) = over {
            return Err(Obstacle::Quota(*limit));
        }
        let anchored =
            member.shared.iter().filter_map(|&(claim, id)| Some((claim, occupancy.anchors[id]?)));
        let (settled, anchors): (Vec<_>, Vec<_>) = anchored.unzip();
        let admits = |node: usize| {
            let follows =
                |it: &Anchor| it.pods < MAX_PODS_OF_CLAIM && it.node.is_none_or(|own| own == node);
            anchors.iter().all(follows)
                && !(member.wants_own_node() && occupancy.hosts.contains(&(index, node)))
                && occupancy.loads[node].room_for(&pod.placement.requests, &nodes[node]) > 0
        };
        let full = self.full.entry(pod.demand_id()).or_insert_with(|| vec![false; nodes.len()]);
        let (before, after) =
            pod.fit.nodes.split_at(pod.fit.nodes.partition_point(|it| it.0 < from));
        for &(node, _) in after.iter().chain(before) {
            if (full[node] && settled.is_empty()) || !admits(node) {
                continue;
            }
            match scene.allocate(pod, node, &occupancy.holds, &settled) {
                Ok(Some(grants)) => return Ok((node, grants)),
                _ => full[node] = true,
            }
        }
        Err(Obstacle::NoNode)
    }

    fn place(&mut self, index: usize, node: usize, grants: &[Grant]) {
        let Self { scene, occupancy, .. } = self;
        let (member, inventory) = (&scene.members[index], scene.inventory);
        let device_of = |grant: &Grant| inventory.nodes[node].devices[grant.position];
        grants.iter().for_each(|grant| occupancy.holds[device_of(grant)].add(&grant.hold));
        Rc::make_mut(&mut occupancy.loads[node]).add(&member.group.pod.placement.requests);
        for &(claim, id) in &member.shared {
            let mut granted = grants.iter().filter(|grant| grant.claim == claim);
            let is_local = granted.any(|grant| inventory.devices[device_of(grant)].node.is_some());
            occupancy.anchors[id]
                .get_or_insert(Anchor { node: is_local.then_some(node), pods: 0 })
                .pods += 1;
        }
        self.costs[index].iter().for_each(|(limit, cost)| occupancy.quota_left[*limit] -= cost);
        occupancy.hosts.extend(member.wants_own_node().then_some((index, node)));
        let smallest = self.smallest_on.entry(node).or_insert(index);
        if *smallest != index && member.group.size() < scene.members[*smallest].group.size() {
            *smallest = index;
        }
        self.waiting[index] -= 1;
    }
}

/// Looks random, and is the same in every run.
fn roll(key: (usize, usize, u8)) -> usize {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(key) as usize
}
