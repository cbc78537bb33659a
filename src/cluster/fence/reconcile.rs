//! What is due on a cluster: rules to lift, rules to move, and the driver's own taints.

use std::collections::HashSet;

use anyhow::Result;

use super::book::RuleBook;
use super::clock;
use super::effect::Effect;
use super::fleet::{Fleet, Whereabouts};
use super::holders::{Fate, holders};
use super::plan::{Eviction, FencePlan, RuleChange, RuleOperation, Terms};
use super::record::{FenceRecord, Hardware};
use super::rule::{Fence, Suspect};
use super::store;
use super::triage::{Diagnosis, triage};
use crate::catalog::xids::{FencePolicy, Remedy, XIDS, Xid};
use crate::cluster::device::{Device, DeviceId};
use crate::cluster::live::Cluster;
use crate::cluster::taint::Taint;

pub fn reconcile(cluster: &Cluster, terms: &Terms) -> Result<FencePlan> {
    let (rules, fleet) = (store::all_rules(cluster)?, Fleet::live(cluster)?);
    let diagnoses: Vec<_> = (fleet.inventory.devices.iter())
        .flat_map(|device| device.taints.iter().map(move |taint| (device, taint)))
        .filter_map(|(device, taint)| diagnose(device, taint, terms.policy))
        .collect();
    let faulty = diagnoses.iter().map(|one| one.suspect.device.to_string()).collect();
    let (book, plan) = (RuleBook::new(&rules), FencePlan::default());
    let mut run = Reconciliation { cluster, fleet: &fleet, terms, faulty, book, plan };
    for rule in &rules {
        match Fence::read_ours(rule) {
            Some(fence) => run.review(fence)?,
            None => tracing::debug!("the rule {} is not ours", rule.metadata.name),
        }
    }
    triage(diagnoses, run.book, terms, &mut run.plan);
    Ok(run.plan)
}

/// Only a taint that the driver itself holds to be fatal, and the policy too.
fn diagnose(device: &Device, taint: &Taint, policy: &FencePolicy) -> Option<Diagnosis> {
    let (remedy, fault) = if taint.key == XIDS.key {
        let xid = Xid::try_from(taint.value.clone()).ok()?;
        (policy.remedy(xid), xid.described())
    } else if taint.key == XIDS.lost_key {
        (policy.gpu_lost, "a lost GPU".into())
    } else {
        return None;
    };
    (Effect::of(taint) > Effect::None && remedy > Remedy::Mark).then(|| Diagnosis {
        suspect: Suspect::published(device),
        key: taint.key.clone(),
        value: taint.value.clone(),
        remedy,
        cause: format!("the driver reports {fault}"),
        is_tainted: true,
    })
}

struct Reconciliation<'a> {
    cluster: &'a Cluster,
    fleet: &'a Fleet<'a>,
    terms: &'a Terms<'a>,
    /// The devices that have a fatal taint of the driver's.
    faulty: HashSet<String>,
    book: RuleBook,
    plan: FencePlan,
}

impl Reconciliation<'_> {
    fn review(&mut self, fence: Fence) -> Result<()> {
        let Fence { name, device, record, .. } = &fence;
        let warnings = &mut self.plan.remarks.warnings;
        warnings.extend(record.unreadable_expiry().map(|remark| format!("{name} {remark}")));
        let has_expired = record.has_expired(clock::now());
        match self.fleet.whereabouts(&fence) {
            // Lifting it would only make the next run write it again.
            Whereabouts::InPlace if self.faulty.contains(&device.to_string()) => {}
            _ if has_expired => self.lift(RuleOperation::Lift, fence, "it has expired".into()),
            Whereabouts::Replaced => {
                self.lift(RuleOperation::Lift, fence, "the card has been replaced".into());
            }
            Whereabouts::Moved(devices) => self.follow(fence, &devices)?,
            Whereabouts::Unclear(doubt) => warnings.push(format!("{name} stays as it is: {doubt}")),
            Whereabouts::InPlace | Whereabouts::Absent => {}
        }
        Ok(())
    }

    fn lift(&mut self, operation: RuleOperation, fence: Fence, why: String) {
        self.book.strike(&fence);
        self.plan.changes.push(RuleChange::new(operation, fence, why));
    }

    /// A name that a person chose stays with the card. One that spells the old device would mislead.
    fn follow(&mut self, old: Fence, devices: &[&Device]) -> Result<()> {
        let keeps_name = devices.len() == 1 && !old.is_named_after_device();
        for device in devices {
            let covers = |other: &Fence| {
                other.effect() >= old.effect() && other.record.end() >= old.record.end()
            };
            if !keeps_name && self.book.on(&Suspect::published(device)).any(covers) {
                continue;
            }
            let (fence, eviction) = self.with_consent(Fence {
                name: if keeps_name { old.name.clone() } else { self.book.free_name(&device.id) },
                device: device.id.clone(),
                taint: old.taint.clone(),
                record: FenceRecord { hardware: Hardware::of(device), ..old.record.clone() },
            })?;
            self.book.strike(&old);
            self.book.enter(fence.clone());
            let (before, why) =
                (keeps_name.then(|| old.clone()), format!("the card was {}", old.device));
            self.plan
                .changes
                .push(RuleChange { eviction, ..RuleChange::towards(fence, before, why) });
        }
        if !keeps_name {
            let why = format!("the card is now {}", devices[0].id);
            self.lift(RuleOperation::Retire, old, why);
        }
        Ok(())
    }

    /// Pods may have got the card under its new name, and evicting those needs `--evict` again.
    fn with_consent(&mut self, fence: Fence) -> Result<(Fence, Eviction)> {
        let would_evict = fence.effect() == Effect::NoExecute
            && holders(self.cluster, &fence)?.iter().any(|holder| holder.fate != Fate::Stays);
        Ok(match (would_evict, self.terms.may_evict) {
            (false, _) => (fence, Eviction::NotCalledFor),
            (true, true) => (fence, Eviction::Ordered),
            (true, false) => {
                let DeviceId { pool, device, .. } = &fence.device;
                self.plan.remarks.warnings.push(format!(
                    "pods hold {}, so without --evict its rule moves as NoSchedule; to evict them \
                     later, run `gpu2dra fence --node {pool} --device {device} --apply --evict`",
                    fence.device
                ));
                (fence.with_effect(Effect::NoSchedule), Eviction::NotCalledFor)
            }
        })
    }
}
