//! A plan as sentences, as manifests and as JSON.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::holders::Holder;
use super::plan::{Eviction, FencePlan, RuleChange, RuleOperation};
use super::rule::{Fence, taint_object};
use crate::report::readable;
use crate::syntax::yaml::{self, Style};

/// One line, which stays text whatever an alert or a cluster has put into it.
pub fn say(out: &mut dyn Write, line: &str) -> Result<()> {
    Ok(writeln!(out, "{}", readable(line))?)
}

/// What the change did, or else what it would do.
pub(super) fn sentence(change: &RuleChange) -> String {
    let RuleChange { fence: Fence { name, device, taint, record }, why, progress, .. } = change;
    let until = record.expires.as_ref().map(|time| format!(" until {time}")).unwrap_or_default();
    let why = if why.is_empty() { String::new() } else { format!(" Cause: {why}.") };
    let deed = match (&change.operation, progress.is_done) {
        (RuleOperation::Keep, _) => {
            format!("{name} already gives {device} the taint {taint}{until}")
        }
        (_, true) if change.is_lift() => {
            format!("Lifted {name}, which gave {device} the taint {taint}")
        }
        (_, false) if change.is_lift() => {
            format!("Would lift {name}, which gives {device} the taint {taint}")
        }
        (_, true) => format!("Applied {name}: {device} has the taint {taint}{until}"),
        (_, false) => format!("Would apply {name}: {device} gets the taint {taint}{until}"),
    };
    format!("{deed}.{why}")
}

/// What `--apply` would do.
pub fn write_preview(plan: &FencePlan, out: &mut dyn Write) -> Result<()> {
    for change in &plan.changes {
        say(out, &sentence(change))?;
        if change.eviction == Eviction::Withheld {
            say(out, "  With --evict, the pods that hold it would be evicted.")?;
        }
    }
    if plan.changes.iter().any(|change| !matches!(change.operation, RuleOperation::Keep)) {
        say(out, "Nothing was changed. To do this, run it again with --apply.")?;
    }
    Ok(())
}

pub fn manifests(plan: &FencePlan, api_version: &str) -> String {
    let emit =
        |change: &RuleChange| yaml::emit(&change.fence.object(api_version), &Style::default());
    plan.changes.iter().map(emit).collect::<Vec<_>>().join("---\n")
}

pub fn json(plan: &FencePlan, api_version: &str) -> Value {
    let changes = plan.changes.iter().map(|change| change_json(change, api_version));
    let remarks = &plan.remarks;
    json!({
        "changes": changes.collect::<Value>(),
        "notes": remarks.notes,
        "warnings": remarks.warnings,
        "errors": remarks.errors,
    })
}

fn change_json(change: &RuleChange, api_version: &str) -> Value {
    let RuleChange { fence, operation, why, eviction, progress } = change;
    let Fence { name, device, taint, record } = fence;
    let pod = |holder: &Holder| {
        json!({
            "namespace": holder.namespace,
            "name": holder.name,
            "delay": holder.fate.delay(),
            "evicted": progress.evicted.contains(holder),
        })
    };
    json!({
        "action": match operation {
            RuleOperation::Create => "create",
            RuleOperation::Update(_) => "update",
            RuleOperation::Keep => "keep",
            RuleOperation::Lift | RuleOperation::Retire => "lift",
        },
        "done": progress.is_done,
        "cause": (!why.is_empty()).then_some(why),
        "name": name,
        "device": {"driver": device.driver, "pool": device.pool, "device": device.device},
        "taint": taint_object(taint),
        "uuid": record.hardware.uuid,
        "expires": record.expires,
        "reason": record.reason,
        "eviction": match eviction {
            Eviction::NotCalledFor | Eviction::Previewed => None,
            Eviction::Withheld => Some("withheld"),
            Eviction::Ordered => Some("ordered"),
        },
        "pods": progress.holders.as_ref().map(|holders| holders.iter().map(pod).collect::<Value>()),
        "preview": progress.preview,
        "manifest": (!change.is_lift()).then(|| fence.object(api_version)),
    })
}
