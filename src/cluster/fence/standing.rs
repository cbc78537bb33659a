//! The rules that a cluster has: listing them, and lifting one.

use std::io::Write;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};

use super::rule::{UUID_ANNOTATION, check_name, names_only};
use super::uuid_of;
use crate::cluster::objects::{TaintRule, TaintSelector};
use crate::cluster::{Cluster, DeviceId, Inventory, table};
use crate::text::{nearest, plural, printable};

fn rules(cluster: &Cluster) -> Result<Vec<TaintRule>> {
    let mut rules: Vec<TaintRule> = cluster.client.list(&cluster.rules_path()?)?;
    rules.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
    Ok(rules)
}

/// The names of the rules that select this device alone.
pub fn rules_for(cluster: &Cluster, device: &DeviceId) -> Result<Vec<String>> {
    let own =
        rules(cluster)?.into_iter().filter(|rule| names_only(&rule.spec.device_selector, device));
    Ok(own.map(|rule| rule.metadata.name).collect())
}

pub fn list(cluster: &Cluster, stale_after: Duration, out: &mut dyn Write) -> Result<()> {
    let rules = rules(cluster)?;
    if rules.is_empty() {
        return Ok(writeln!(out, "The cluster has no DeviceTaintRules.")?);
    }
    let inventory = cluster.devices_only()?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let row = |rule: &TaintRule| {
        let created = rule.metadata.creation_timestamp.as_ref().map(|time| time.0.as_second());
        let age = created.and_then(|created| Some(now.saturating_sub(created.try_into().ok()?)));
        let is_old = age.is_some_and(|age| age >= stale_after.as_secs());
        let old = is_old.then(|| format!("stale: older than {}", shown(stale_after.as_secs())));
        let flags: Vec<_> = reach(rule, &inventory).into_iter().chain(old).collect();
        [
            rule.metadata.name.clone(),
            selection(&rule.spec.device_selector),
            rule.spec.taint.to_string(),
            age.map_or("-".into(), shown),
            flags.join("; "),
        ]
    };
    Ok(table::write(["NAME", "DEVICE", "TAINT", "AGE", "NOTE"], rules.iter().map(row), out)?)
}

fn selection(selector: &TaintSelector) -> String {
    let parts = [&selector.driver, &selector.pool, &selector.device];
    parts.map(|part| part.as_deref().unwrap_or("*")).join("/")
}

/// A remark on a rule that no longer matches exactly the card that it was made for.
fn reach(rule: &TaintRule, inventory: &Inventory) -> Option<String> {
    let selector = &rule.spec.device_selector;
    let is_empty = selection(selector) == "*/*/*"
        && selector.device_class_name.is_none()
        && selector.cel.expressions().is_empty();
    match inventory.selected_by(selector)[..] {
        _ if is_empty => Some("matches EVERY device".into()),
        [] => Some("matches nothing".into()),
        [only] => {
            let fenced = rule.metadata.annotations.get(UUID_ANNOTATION)?;
            let is_replaced = uuid_of(&inventory.devices[only])? != *fenced;
            is_replaced.then(|| "stale: the card has been replaced".into())
        }
        ref several => Some(format!("matches {}", plural(several.len(), "device"))),
    }
}

/// In the largest unit that fits.
fn shown(seconds: u64) -> String {
    let units = [(86_400, "d"), (3_600, "h"), (60, "m")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

pub fn lift(cluster: &Cluster, name: &str, out: &mut dyn Write) -> Result<()> {
    check_name(name)?;
    let path = format!("{}/{name}", cluster.rules_path()?);
    let Some(TaintRule { spec, .. }) = cluster.client.get(&path)? else {
        let rules = rules(cluster)?;
        match nearest(name, rules.iter().map(|rule| rule.metadata.name.as_str())) {
            Some(meant) => bail!("there is no DeviceTaintRule {name}; did you mean {meant}?"),
            None => {
                bail!("there is no DeviceTaintRule {name}; `gpu2dra fence list` shows the rules")
            }
        }
    };
    cluster
        .client
        .delete(&path)
        .with_context(|| format!("cannot delete the DeviceTaintRule {name}"))?;
    let lifted = format!(
        "Lifted {name}, which gave {} the taint {}.",
        selection(&spec.device_selector),
        spec.taint
    );
    Ok(writeln!(out, "{}", printable(&lifted))?)
}
