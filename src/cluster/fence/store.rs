//! Reads and writes a cluster's rules, and never over a change that someone has made meanwhile.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde_json::{Value, json};

use super::effect::HAS_DRY_RUN;
use super::rule::Fence;
use crate::cluster::client::unless;
use crate::cluster::live::Cluster;
use crate::cluster::objects::TaintRule;

/// Sorted by name.
pub fn all_rules(cluster: &Cluster) -> Result<Vec<TaintRule>> {
    let mut rules: Vec<TaintRule> = cluster.client.list(&cluster.rules_path()?)?;
    rules.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
    Ok(rules)
}

pub fn read(cluster: &Cluster, name: &str) -> Result<Option<TaintRule>> {
    cluster.client.get(&path(cluster, name)?)
}

/// Creates the rule, or changes it from `before`.
pub fn write(cluster: &Cluster, before: Option<&Fence>, fence: &Fence) -> Result<()> {
    let written = match before {
        Some(before) if before == fence => return Ok(()),
        Some(before) => update(cluster, before, fence),
        None => create(cluster, fence),
    };
    let failure = format!("cannot write the DeviceTaintRule {}", fence.name);
    let is_written = written.context(failure.clone())?;
    ensure!(is_written, "{failure}: someone else has just done so; run this again");
    Ok(())
}

pub fn delete(cluster: &Cluster, name: &str) -> Result<()> {
    delete_with(cluster, name, &json!({}))
}

/// False if the rule is no longer as planned: an alert may just have renewed it.
pub fn delete_unless_changed(cluster: &Cluster, fence: &Fence) -> Result<bool> {
    let Some(stored) = read_unless_changed(cluster, fence)? else { return Ok(false) };
    let options =
        json!({"preconditions": {"resourceVersion": stored["metadata"]["resourceVersion"]}});
    Ok(unless(StatusCode::CONFLICT, delete_with(cluster, &fence.name, &options))?.is_some())
}

fn path(cluster: &Cluster, name: &str) -> Result<String> {
    Ok(format!("{}/{name}", cluster.rules_path()?))
}

fn delete_with(cluster: &Cluster, name: &str, options: &Value) -> Result<()> {
    let deleted = cluster.client.delete(&path(cluster, name)?, options);
    deleted.with_context(|| format!("cannot delete the DeviceTaintRule {name}"))
}

fn create(cluster: &Cluster, fence: &Fence) -> Result<bool> {
    let object = fence.object(cluster.rule_version()?);
    let created = cluster.client.create(&cluster.rules_path()?, &object);
    Ok(unless(StatusCode::CONFLICT, created)?.is_some())
}

fn update(cluster: &Cluster, before: &Fence, fence: &Fence) -> Result<bool> {
    let Some(stored) = read_unless_changed(cluster, before)? else { return Ok(false) };
    let mut patch = fence.object(cluster.rule_version()?);
    patch["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
    for (key, _) in before.record.annotations() {
        if fence.record.annotations().all(|(kept, _)| kept != key) {
            patch["metadata"]["annotations"][key] = Value::Null;
        }
    }
    patch["spec"]["taint"]["value"] = json!(fence.taint.value);
    if before.taint.effect != fence.taint.effect || before.device != fence.device {
        // `tolerationSeconds` count from `timeAdded`. Clearing it makes the server set it to now.
        patch["spec"]["taint"]["timeAdded"] = Value::Null;
    } else if cluster.api.version < HAS_DRY_RUN {
        // Here an edit that leaves the taint as it is makes the eviction controller lose track of the
        // slice, and go on evicting after a lift. So the taint moves by a second.
        let added = Time::deserialize(&stored["spec"]["taint"]["timeAdded"])?;
        patch["spec"]["taint"]["timeAdded"] =
            json!(Time(added.0.checked_sub(Duration::from_secs(1))?));
    }
    let patched = cluster.client.merge(&path(cluster, &fence.name)?, &patch);
    Ok(unless(StatusCode::CONFLICT, patched)?.is_some())
}

/// The rule as it is stored now. Its `resourceVersion` also moves with its status.
fn read_unless_changed(cluster: &Cluster, fence: &Fence) -> Result<Option<Value>> {
    let Some(object) = cluster.client.get::<Value>(&path(cluster, &fence.name)?)? else {
        return Ok(None);
    };
    let is_same = Fence::read(&TaintRule::deserialize(&object)?).as_ref() == Some(fence);
    Ok(is_same.then_some(object))
}
