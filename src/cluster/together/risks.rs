//! Puts into words what kept pods waiting in a trial, where no count proves that they must.

use super::concern::{Cause, Concern, Outlook, first_few};
use super::quotas::QuotaLimit;
use super::scene::Scene;
use super::trial::{Obstacle, Trial};
use crate::cluster::capacity::Hold;
use crate::cluster::fit::{MISCOUNTS_SHARES, Standing};
use crate::cluster::topology::Levels;
use crate::text::plural;

pub struct Risks<'s> {
    pub scene: &'s Scene<'s>,
    pub limits: &'s [QuotaLimit<'s>],
    pub levels: &'s Levels,
    /// Before any pod is placed.
    pub start: &'s Trial<'s>,
}

impl Risks<'_> {
    /// For a member that waits in `trial`. `has_place` if it does not in the best one.
    pub fn of_member(&self, index: usize, trial: &Trial, has_place: bool) -> Concern {
        let (pods, workload) = (trial.waiting[index], self.scene.members[index].workload);
        let (cause, why) = match trial.obstacles[index] {
            Some(Obstacle::Quota(limit)) => {
                let limit = &self.limits[limit];
                let there =
                    if workload.namespace.is_some() { "" } else { ", if it is applied there" };
                (Cause::Quota, format!("{} can run out of {}{there}", limit.name(), limit.key))
            }
            None => (Cause::Unknown, "there are more pods than a cluster supports".into()),
            Some(Obstacle::NoNode) => match self.broken_partitions(index, trial) {
                Some(why) => (Cause::Partitions, why),
                None if has_place => {
                    (Cause::Order, "other pods can take its place; apply it first".into())
                }
                None => (Cause::Devices, "no order that was tried leaves room for them all".into()),
            },
        };
        let message = |name: &str| format!("{} of {name} may wait: {why}", plural(pods, "pod"));
        Concern::new((Outlook::Risk, cause), self.scene, [index], pods, message)
    }

    /// The nodes that had room for it, until smaller pods took some of their devices and left the rest.
    fn broken_partitions(&self, index: usize, trial: &Trial) -> Option<String> {
        let Scene { members, inventory, .. } = self.scene;
        let (pod, size) = (&members[index].group.pod, members[index].group.size());
        let (before, after) = (&self.start.occupancy.holds, &trial.occupancy.holds);
        let (mut nodes, mut culprits, mut partition) = (Vec::new(), Vec::new(), None);
        for node in members[index].nodes() {
            let Some(&smallest) = trial.smallest_on.get(&node) else { continue };
            let devices = &inventory.nodes[node].devices;
            let mut offers =
                pod.offers(node).iter().flatten().flat_map(|offers| offers.iter().zip(devices));
            if members[smallest].group.size() < size
                && offers.any(|(offer, device)| {
                    *offer == Ok(Standing::Eligible) && after[*device] == Hold::Nothing
                })
                && matches!(self.scene.allocate(pod, node, after, &[]), Ok(None))
                && let Ok(Some(grants)) = self.scene.allocate(pod, node, before, &[])
            {
                let level =
                    grants.iter().find_map(|grant| self.levels.named(grant.matched_on.as_ref()?));
                partition = partition.or(level);
                nodes.push(&inventory.nodes[node].name);
                culprits.push(smallest);
            }
        }
        culprits.sort_unstable();
        culprits.dedup();
        let culprits = Vec::from_iter(culprits.iter().map(|member| members[*member].workload));
        let group =
            partition.map_or_else(|| format!("set of {size} devices"), |it| it.group.clone());
        (!nodes.is_empty()).then(|| {
            let (culprits, nodes) = (first_few(&culprits), first_few(&nodes));
            format!("smaller pods of {culprits} can break up the last free {group} on {nodes}; apply it before them")
        })
    }

    /// The Deployments that have all their pods in `trial`, and no room for the one more that a
    /// rolling update starts with.
    pub fn of_surge(
        &self,
        trial: &mut Trial,
        is_exempt: impl Fn(usize) -> bool,
    ) -> Option<Concern> {
        let stalls = |index: &usize| {
            self.scene.members[*index].group.replicas.starts_before_it_stops()
                && !is_exempt(*index)
                && trial.waiting[*index] == 0
                && trial.find_place(*index, 0).is_err()
        };
        let stalled = Vec::from_iter((0..self.scene.members.len()).filter(stalls));
        let message = |names: &str| {
            format!(
                "a later rolling update of {names} may stall: the devices or the quota leave no room for \
                 its surge pod; set `maxUnavailable: 1` or the strategy `Recreate`"
            )
        };
        let pods = stalled.len();
        (pods > 0).then(|| {
            Concern::new((Outlook::Risk, Cause::Surge), self.scene, stalled, pods, message)
        })
    }

    /// The members that share devices on a node with several, where the scheduler is known to err.
    pub fn of_miscounted_shares(&self, trial: &Trial) -> Option<Concern> {
        let inventory = self.scene.inventory;
        let is_miscounted = |node: usize| {
            let is_shared =
                |device: &&usize| matches!(trial.occupancy.holds[**device], Hold::Part(_));
            inventory.nodes[node].devices.iter().filter(is_shared).count() > 1
        };
        let on_nodes =
            trial.smallest_on.iter().filter(|_| inventory.api.version == MISCOUNTS_SHARES);
        let members =
            Vec::from_iter(on_nodes.filter(|(node, _)| is_miscounted(**node)).map(|(_, it)| *it));
        let message = |names: &str| {
            format!(
                "pods of {names} may wait: once a shareable device is full, the scheduler of 1.34 can \
                 overlook the others of its node; upgrade to 1.35"
            )
        };
        (!members.is_empty())
            .then(|| Concern::new((Outlook::Risk, Cause::Devices), self.scene, members, 0, message))
    }
}
