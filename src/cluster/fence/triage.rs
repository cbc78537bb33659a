//! Decides on rules for faulty devices with nobody watching. So it touches only our own rules,
//! never makes one milder or shorter, and stops at a cap.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::book::RuleBook;
use super::clock;
use super::effect::{Effect, HAS_DRY_RUN};
use super::plan::{Eviction, FencePlan, RuleChange, Terms};
use super::record::FenceRecord;
use super::rule::{Fence, Suspect};
use crate::catalog::xids::Remedy;
use crate::cluster::taint::Taint;
use crate::text::plural;

/// What is wrong with one device, and what that calls for.
pub struct Diagnosis {
    pub suspect: Suspect,
    /// The key and the value of the taint.
    pub key: String,
    pub value: String,
    pub remedy: Remedy,
    pub cause: String,
    /// Whether the driver taints the device too, which keeps an expired rule from being lifted.
    pub is_tainted: bool,
}

/// Adds one change for each device to the plan, by its worst fault.
pub fn triage(
    mut diagnoses: Vec<Diagnosis>,
    mut book: RuleBook,
    terms: &Terms,
    plan: &mut FencePlan,
) {
    diagnoses.sort_by_cached_key(|one| (one.suspect.device.to_string(), Reverse(one.remedy)));
    diagnoses.dedup_by(|milder, worst| milder.suspect.device == worst.suspect.device);
    let now = clock::now();
    let mut changes = Vec::new();
    for diagnosis in diagnoses {
        let change = decide(diagnosis, &book, terms, now);
        book.enter(change.fence.clone());
        changes.push(change);
    }
    let card = |change: &RuleChange| {
        let Fence { record, device, .. } = &change.fence;
        record.hardware.card().map_or_else(|| device.to_string(), str::to_owned)
    };
    let cards: BTreeSet<_> = changes.iter().filter(|change| tightens(change)).map(card).collect();
    // Fencing the first few would let a storm empty the fleet after all, a few cards with each run.
    if cards.len() > terms.policy.max_cards {
        const SHOWN: usize = 10;
        let held_back = changes.extract_if(.., |change| tightens(change));
        let lines: Vec<_> =
            held_back.map(|change| format!("\n  {}", change.fence.device)).collect();
        let more = if lines.len() > SHOWN { "\n  …" } else { "" };
        plan.remarks.errors.push(format!(
            "{} would be fenced, and the cap for one run is {}, so none of them was. If they are \
             all faulty, run this again with --max-cards {}:{}{more}",
            plural(cards.len(), "card"),
            terms.policy.max_cards,
            cards.len(),
            lines[..lines.len().min(SHOWN)].concat(),
        ));
    }
    plan.changes.extend(changes);
}

/// Whether a remedy leads to a rule on this version of Kubernetes.
pub fn makes_rule(remedy: Remedy, terms: &Terms) -> bool {
    remedy > Remedy::Mark || (remedy == Remedy::Mark && terms.version >= HAS_DRY_RUN)
}

/// Whether it takes a device out of service, or goes on to evict from it.
fn tightens(change: &RuleChange) -> bool {
    change.fence.effect() > change.before().map_or(Effect::None, Fence::effect)
}

fn decide(diagnosis: Diagnosis, book: &RuleBook, terms: &Terms, now: Timestamp) -> RuleChange {
    let Diagnosis { suspect, key, value, remedy, cause, is_tainted } = diagnosis;
    // Half of the time must be over, so that a repeated alert rarely has to write. Without `--ttl` a
    // report calls for a fence for good, whatever time the rule had left.
    let renewed = |fence: &Fence| {
        let mut fence = fence.clone();
        let is_due = |ttl| fence.record.end() <= clock::after(now, ttl / 2);
        if terms.ttl.map_or(!is_tainted, is_due) {
            fence.record.expires = terms.expires(now);
        }
        fence
    };
    let (effect, mut eviction) = match remedy {
        Remedy::Evict if terms.may_evict => (Effect::NoExecute, Eviction::Ordered),
        Remedy::Evict => (Effect::NoSchedule, Eviction::Withheld),
        Remedy::NoSchedule => (Effect::NoSchedule, Eviction::NotCalledFor),
        Remedy::Mark | Remedy::Ignore => (Effect::None, Eviction::NotCalledFor),
    };
    let before =
        book.on(&suspect).max_by_key(|fence| (fence.effect(), fence.record.end())).cloned();
    let reason = terms.reason.clone().unwrap_or_else(|| cause.clone());
    let mut fence = Fence {
        name: before
            .as_ref()
            .map_or_else(|| book.free_name(&suspect.device), |own| own.name.clone()),
        device: suspect.device,
        taint: Taint { key, value, effect: effect.name().into() },
        record: FenceRecord {
            hardware: suspect.hardware,
            expires: terms.expires(now),
            reason: Some(reason),
        },
    };
    match &before {
        Some(before) if before.effect() >= effect => {
            // An application's fault says nothing about the card, and prolongs only a mark.
            let confirms = effect > Effect::None || before.effect() == Effect::None;
            fence = if confirms { renewed(before) } else { before.clone() };
            if before.effect() == Effect::NoExecute && eviction == Eviction::Withheld {
                eviction = Eviction::NotCalledFor;
            }
        }
        Some(before) if before.effect() > Effect::None => {
            let FenceRecord { expires, reason, .. } = renewed(before).record;
            fence.record.expires = expires;
            // Under another key, the reason is a person's.
            if before.taint.key != fence.taint.key && reason.is_some() {
                fence.record.reason = reason;
            }
        }
        _ => {}
    }
    RuleChange { eviction, ..RuleChange::towards(fence, before, cause) }
}
