//! What the quotas leave for a set of workloads, and what its claims are charged.

use std::collections::BTreeMap;

use super::scene::{Scene, Tenure};
use super::workload::PlannedWorkload;
use crate::cluster::activity::Quota;

/// One key of one quota, which some member is charged for.
pub struct QuotaLimit<'q> {
    pub quota: &'q Quota,
    pub key: &'q str,
    /// What the claims of other workloads leave, if those in doubt are theirs.
    pub left: usize,
    /// The same, if they are not.
    pub left_at_most: usize,
    pub costs: Vec<MemberCost>,
}

pub struct MemberCost {
    pub member: usize,
    pub per_pod: usize,
    /// For shared claims.
    pub once: usize,
    /// False where the workload names no namespace, and so may end up outside the quota's.
    pub is_sure: bool,
}

impl MemberCost {
    pub fn of(&self, pods: usize) -> usize {
        self.per_pod.saturating_mul(pods).saturating_add(self.once)
    }
}

impl QuotaLimit<'_> {
    pub fn namespace(&self) -> &str {
        namespace_of(self.quota)
    }

    /// Such as "the quota ml/gpus".
    pub fn name(&self) -> String {
        format!("the quota {}/{}", self.namespace(), self.quota.name)
    }
}

/// Of two quotas with one name, the later counts.
pub fn limits<'q>(scene: &Scene, quotas: impl Iterator<Item = &'q Quota>) -> Vec<QuotaLimit<'q>> {
    let by_name: BTreeMap<_, _> = quotas.map(|it| ((namespace_of(it), &it.name), it)).collect();
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (index, member) in scene.members.iter().enumerate() {
        members.entry(member.workload.likely_namespace()).or_default().push(index);
    }
    let mut limits = Vec::new();
    for ((namespace, _), quota) in by_name {
        let Some(members) = members.get(namespace) else { continue };
        for (key, hard) in &quota.hard {
            let left = |tenure| hard.saturating_sub(used(scene, namespace, key, tenure));
            let costs = members.iter().map(|member| cost(scene, *member, quota, key));
            limits.push(QuotaLimit {
                quota,
                key,
                left: left(Tenure::InDoubt),
                left_at_most: left(Tenure::Foreign),
                costs: costs.filter(|cost| cost.of(1) > 0).collect(),
            });
        }
    }
    limits.retain(|limit| !limit.costs.is_empty());
    limits
}

fn namespace_of(quota: &Quota) -> &str {
    if quota.namespace.is_empty() { PlannedWorkload::DEFAULT_NAMESPACE } else { &quota.namespace }
}

/// A quota's own `status.used` cannot tell the set's claims from those of others.
fn used(scene: &Scene, namespace: &str, key: &str, from: Tenure) -> usize {
    let claims = scene.residents.claims_in.get(namespace).into_iter().flat_map(BTreeMap::values);
    let counted = claims.filter(|claim| scene.tenures[**claim] >= from);
    let charges =
        counted.filter_map(|claim| scene.residents.claims[*claim].object.charges.get(key));
    charges.copied().fold(0, usize::saturating_add)
}

fn cost(scene: &Scene, index: usize, quota: &Quota, key: &str) -> MemberCost {
    let member = &scene.members[index];
    let charged = |claims: &mut dyn Iterator<Item = usize>| {
        let charges = claims.filter_map(|claim| member.group.charges_of(claim).remove(key));
        charges.fold(0, usize::saturating_add)
    };
    let claims = &member.group.claims;
    let paid = member.shared.iter().filter(|(_, id)| scene.shared_claims[*id].payer == index);
    MemberCost {
        member: index,
        per_pod: charged(&mut (0..claims.len()).filter(|claim| !claims[*claim].is_shared)),
        once: charged(&mut paid.map(|(claim, _)| *claim)),
        is_sure: member.workload.namespace.is_none() == quota.namespace.is_empty(),
    }
}
