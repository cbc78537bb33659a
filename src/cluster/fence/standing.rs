//! The rules that a cluster has: listing them, and lifting those that a person names.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::clock::{self, shown};
use super::fleet::{Fleet, Whereabouts};
use super::naming::Naming;
use super::record::{FenceRecord, bare};
use super::report::say;
use super::rule::{Fence, check_name, has_cel, taint_object};
use super::store;
use crate::cluster::objects::{TaintRule, TaintSelector};
use crate::cluster::{Cluster, table};
use crate::report::readable;
use crate::text::{nearest, plural};

/// A rule, whoever wrote it, with what is doubtful about it.
pub struct StandingRule {
    rule: TaintRule,
    notes: Vec<String>,
}

pub fn list(cluster: &Cluster, stale_after: Duration) -> Result<Vec<StandingRule>> {
    let rules = store::all_rules(cluster)?;
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let fleet = Fleet::of(cluster.devices_only()?);
    let standing = |rule: TaintRule| {
        let record = FenceRecord::read(&rule.metadata.annotations);
        let term = match record.expiry().map(|expiry| clock::between(clock::now(), expiry)) {
            Some(Duration::ZERO) => Some("expired".into()),
            Some(left) => Some(format!("expires in {}", shown(left))),
            None => (age(&rule).is_some_and(|age| age >= stale_after))
                .then(|| format!("stale: older than {}", shown(stale_after))),
        };
        let notes = [reach(&rule, &fleet), record.unreadable_expiry(), term];
        StandingRule { notes: notes.into_iter().flatten().collect(), rule }
    };
    Ok(rules.into_iter().map(standing).collect())
}

pub fn write_table(rules: &[StandingRule], out: &mut dyn Write) -> Result<()> {
    if rules.is_empty() {
        return say(out, "The cluster has no DeviceTaintRules.");
    }
    let row = |StandingRule { rule, notes }: &StandingRule| {
        let reason = FenceRecord::read(&rule.metadata.annotations).reason;
        let reason = reason.map(|reason| format!("reason: {reason}"));
        [
            rule.metadata.name.clone(),
            selection(&rule.spec.device_selector),
            rule.spec.taint.to_string(),
            age(rule).map_or("-".into(), shown),
            readable(&Vec::from_iter(notes.iter().cloned().chain(reason)).join("; ")),
        ]
    };
    Ok(table::write(["NAME", "DEVICE", "TAINT", "AGE", "NOTE"], rules.iter().map(row), out)?)
}

impl StandingRule {
    pub fn json(&self) -> Value {
        let Self { rule, notes } = self;
        let TaintSelector { driver, pool, device, .. } = &rule.spec.device_selector;
        let record = FenceRecord::read(&rule.metadata.annotations);
        json!({
            "name": rule.metadata.name,
            "device": {"driver": driver, "pool": pool, "device": device},
            "taint": taint_object(&rule.spec.taint),
            "uuid": record.hardware.uuid,
            "expires": record.expires,
            "reason": record.reason,
            "created": rule.metadata.creation_timestamp,
            "ours": Fence::read_ours(rule).is_some(),
            "notes": notes,
        })
    }
}

fn age(rule: &TaintRule) -> Option<Duration> {
    Some(clock::between(rule.metadata.creation_timestamp.as_ref()?.0, clock::now()))
}

fn selection(selector: &TaintSelector) -> String {
    let parts = [&selector.driver, &selector.pool, &selector.device];
    parts.map(|part| part.as_deref().unwrap_or("*")).join("/")
}

/// A remark on a rule that no longer matches exactly the card that it was made for.
fn reach(rule: &TaintRule, fleet: &Fleet) -> Option<String> {
    let selector = &rule.spec.device_selector;
    if let Some(fence) = Fence::read_ours(rule) {
        return match fleet.whereabouts(&fence) {
            Whereabouts::InPlace => None,
            Whereabouts::Moved(now) => Some(format!("stale: the card is now {}", now[0].id)),
            Whereabouts::Replaced => Some("stale: the card has been replaced".into()),
            Whereabouts::Absent => Some("matches nothing".into()),
            Whereabouts::Unclear(doubt) => Some(doubt.into()),
        };
    }
    match fleet.inventory.selected_by(selector).len() {
        _ if selection(selector) == "*/*/*" && !has_cel(selector) => {
            Some("matches EVERY device".into())
        }
        0 => Some("matches nothing".into()),
        1 => None,
        several => Some(format!("matches {}", plural(several, "device"))),
    }
}

/// The names of the rules for a device: one, or one for each part of a GPU that is split by MIG.
pub fn names_for(cluster: &Cluster, naming: &Naming) -> Result<Vec<String>> {
    let mut fences: Vec<_> = store::all_rules(cluster)?.iter().filter_map(Fence::read).collect();
    let is_for_card = |fence: &Fence| match naming {
        Naming::Uuid(uuid) => fence.record.hardware.uuids().any(|own| own == bare(uuid)),
        Naming::Name(_) => false,
    };
    // A rule remembers its card, also one that has left its slice or has another name by now.
    if fences.iter().any(is_for_card) {
        fences.retain(is_for_card);
    } else {
        let fleet = Fleet::live(cluster)?;
        let device = match (naming.published(&fleet), naming) {
            (Ok(device), _) => device.id.clone(),
            (Err(_), Naming::Name(named)) => fleet.in_pool_of_node(named),
            (Err(error), Naming::Uuid(_)) => return Err(error),
        };
        // The card that was asked for by UUID is not the one that such a rule remembers.
        let is_by_name = matches!(naming, Naming::Name(_));
        fences.retain(|fence| {
            fence.device == device && (is_by_name || fence.record.hardware.card().is_none())
        });
        ensure!(
            !fences.is_empty(),
            "no rule selects just {device}; `gpu2dra fence list` shows the rules"
        );
    }
    for Fence { device, .. } in &fences {
        let on_device = fences.iter().filter(|fence| fence.device == *device);
        let names: Vec<_> = on_device.map(|fence| fence.name.as_str()).collect();
        ensure!(
            names.len() == 1,
            "several rules select {device}; name one of {}",
            names.join(", ")
        );
    }
    Ok(fences.into_iter().map(|fence| fence.name).collect())
}

/// Lifts a rule, whoever wrote it.
pub fn lift(cluster: &Cluster, name: &str, out: &mut dyn Write) -> Result<StandingRule> {
    check_name(name)?;
    let Some(rule) = store::read(cluster, name)? else {
        let rules = store::all_rules(cluster)?;
        match nearest(name, rules.iter().map(|rule| rule.metadata.name.as_str())) {
            Some(meant) => bail!("there is no DeviceTaintRule {name}; did you mean {meant}?"),
            None => {
                bail!("there is no DeviceTaintRule {name}; `gpu2dra fence list` shows the rules")
            }
        }
    };
    store::delete(cluster, name)?;
    let (devices, taint) = (selection(&rule.spec.device_selector), &rule.spec.taint);
    say(out, &format!("Lifted {name}, which gave {devices} the taint {taint}."))?;
    Ok(StandingRule { rule, notes: Vec::new() })
}
