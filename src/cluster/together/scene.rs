//! One set of workloads on the cluster: which running pods stay, and what the others leave free.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::occupancy::{Anchor, Occupancy};
use super::residents::{ResidentPod, Residents};
use super::workload::{PlannedWorkload, PodGroup, Spacing};
use crate::cluster::capacity::Hold;
use crate::cluster::fit::{FittingPod, Grant};
use crate::cluster::inventory::Inventory;
use crate::cluster::selector::Fault;

const MAX_REMEMBERED: usize = 50_000;

pub type Granted = Result<Option<Rc<[Grant]>>, Fault>;
/// A demand, a shape of node, what is held of its devices, and the claims that are settled.
type Question = (usize, usize, Vec<Hold>, Vec<usize>);

pub struct Scene<'a> {
    pub inventory: &'a Inventory,
    pub residents: &'a Residents<'a>,
    pub members: Vec<Member<'a>>,
    pub shared_claims: Vec<SharedClaim>,
    /// For each claim of the cluster.
    pub tenures: Vec<Tenure>,
    answers: RefCell<HashMap<Question, Granted>>,
}

/// A group of pods in this set.
pub struct Member<'a> {
    pub workload: &'a PlannedWorkload,
    pub group: &'a PodGroup,
    /// Its running pods that have the right claims already, and need no new place.
    pub staying: Vec<usize>,
    /// The index of each shared claim in the pod, and in the scene.
    pub shared: Vec<(usize, usize)>,
}

pub struct SharedClaim {
    /// The member under which it is counted, once for all that use it.
    pub payer: usize,
    pub resident: Option<usize>,
}

/// Whose a claim of the cluster is, seen from this set.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tenure {
    /// Of a pod that the apply replaces.
    Released,
    /// Of a pod that stays, or shared by the set's pods.
    Kept,
    /// Of a pod that may be the set's own, or that is being deleted.
    InDoubt,
    Foreign,
}

impl<'a> Scene<'a> {
    pub fn new(
        inventory: &'a Inventory,
        residents: &'a Residents<'a>,
        workloads: &[&'a PlannedWorkload],
    ) -> Self {
        let members = workloads.iter().flat_map(|workload| members(workload, residents)).collect();
        let (shared_claims, tenures, answers) = Default::default();
        let mut scene = Self { inventory, residents, members, shared_claims, tenures, answers };
        scene.find_shared_claims();
        scene.tenures = scene.tenures(workloads);
        scene
    }

    fn find_shared_claims(&mut self) {
        let mut known = HashMap::new();
        for index in 0..self.members.len() {
            let Member { workload, group, .. } = self.members[index];
            for claim in group.shared_claims() {
                let (namespace, name) = (workload.likely_namespace(), &*group.claims[claim].name);
                let id = *known.entry((namespace, name)).or_insert_with(|| {
                    let resident =
                        self.residents.claims_in.get(namespace).and_then(|it| it.get(name));
                    self.shared_claims
                        .push(SharedClaim { payer: index, resident: resident.copied() });
                    self.shared_claims.len() - 1
                });
                let payer = &mut self.shared_claims[id].payer;
                let weight = |it: &PodGroup| (it.replicas.least, it.replicas.expected);
                if weight(group) > weight(self.members[*payer].group) {
                    *payer = index;
                }
                self.members[index].shared.push((claim, id));
            }
        }
    }

    /// A claim lasts as long as the most lasting of its pods.
    fn tenures(&self, workloads: &[&PlannedWorkload]) -> Vec<Tenure> {
        let of_others = |pod: &ResidentPod| match pod.object.is_some_and(|it| it.is_terminating) {
            true => Tenure::InDoubt,
            false => Tenure::Foreign,
        };
        let mut of_pods = Vec::from_iter(self.residents.pods.iter().map(of_others));
        let mut mark = |pods: &[usize], tenure| pods.iter().for_each(|pod| of_pods[*pod] = tenure);
        workloads.iter().for_each(|it| mark(&it.own_pods.perhaps, Tenure::InDoubt));
        for workload in workloads {
            let tenure = workload.left_out.map_or(Tenure::Released, |_| Tenure::InDoubt);
            mark(&workload.own_pods.sure, tenure);
        }
        self.members.iter().for_each(|member| mark(&member.staying, Tenure::Kept));
        let of_claims = self.residents.claims.iter().map(|claim| {
            claim.pods.iter().map(|pod| of_pods[*pod]).max().unwrap_or(Tenure::Foreign)
        });
        let mut tenures = Vec::from_iter(of_claims);
        for claim in self.shared_claims.iter().filter_map(|claim| claim.resident) {
            tenures[claim] = Tenure::Kept;
        }
        tenures
    }

    /// What the claims of this tenure, and the more lasting ones, hold of each device.
    pub fn holds_from(&self, tenure: Tenure) -> Vec<Hold> {
        self.residents.holds_of((0..self.tenures.len()).filter(|at| self.tenures[*at] >= tenure))
    }

    /// The cluster once the pods that are replaced have gone, and before any new one is placed.
    pub fn start(&self, quota_left: Vec<usize>) -> Occupancy {
        let Self { inventory, residents, .. } = self;
        let anchor = |shared: &SharedClaim| {
            let (device, _) = residents.claims[shared.resident?].holds.first()?;
            let node = inventory.devices[*device].node.as_ref();
            Some(Anchor { node: node.and_then(|name| inventory.node_named(name)), pods: 0 })
        };
        let mut start = Occupancy {
            holds: self.holds_from(Tenure::Kept),
            loads: residents.loads.clone(),
            anchors: self.shared_claims.iter().map(anchor).collect(),
            quota_left,
            hosts: HashSet::new(),
        };
        let own = self.members.iter().flat_map(|member| &member.workload.own_pods.sure);
        let mut leaving: HashSet<_> = own.collect();
        for (index, member) in self.members.iter().enumerate() {
            for pod in &member.staying {
                leaving.remove(pod);
                let node = residents.pods[*pod].node.filter(|_| member.wants_own_node());
                start.hosts.extend(node.map(|node| (index, node)));
            }
            for (_, id) in &member.shared {
                start.anchors[*id]
                    .iter_mut()
                    .for_each(|anchor| anchor.pods += member.staying.len());
            }
        }
        for pod in leaving.into_iter().map(|pod| &residents.pods[*pod]) {
            if let Some((node, object)) = pod.node.zip(pod.object) {
                Rc::make_mut(&mut start.loads[node]).remove(&object.requests);
            }
        }
        start
    }

    /// The devices that a pod would get on a node, given what is held of each in the cluster.
    pub fn allocate(
        &self,
        pod: &FittingPod,
        node: usize,
        holds: &[Hold],
        settled: &[usize],
    ) -> Granted {
        let holds = self.inventory.nodes[node].devices.iter().map(|device| holds[*device].clone());
        let question = (pod.demand_id(), pod.shape_of(node), holds.collect(), settled.to_vec());
        let mut answers = self.answers.borrow_mut();
        if answers.len() > MAX_REMEMBERED {
            answers.clear();
        }
        let answer = |(_, _, holds, _): &Question| {
            Ok(pod.allocate(self.inventory, node, holds, settled)?.map(Rc::from))
        };
        answers.entry(question).or_insert_with_key(answer).clone()
    }
}

impl Member<'_> {
    pub fn wants_own_node(&self) -> bool {
        self.group.spacing == Spacing::OnePerNode
    }

    /// The nodes on which one of its pods fits when they are idle, in order.
    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        self.group.pod.fit.nodes.iter().map(|(node, _)| *node)
    }
}

fn members<'a>(workload: &'a PlannedWorkload, residents: &Residents) -> Vec<Member<'a>> {
    let mut unmatched = workload.own_pods.sure.clone();
    let member = |group: &'a PodGroup| {
        let may_stay = |pod: &mut usize| {
            let pod = &residents.pods[*pod];
            pod.object.zip(pod.node).is_some_and(|(object, node)| {
                let fits = group.pod.fit.nodes.binary_search_by_key(&node, |(node, _)| *node);
                !object.is_terminating && group.has_claims(&object.claims) && fits.is_ok()
            })
        };
        let staying = unmatched.extract_if(.., may_stay).take(group.replicas.expected).collect();
        Member { workload, group, staying, shared: Vec::new() }
    };
    workload.groups.iter().map(member).collect()
}
