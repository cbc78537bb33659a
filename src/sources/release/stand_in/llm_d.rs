//! `llm-d-modelservice`, which works a limit out from `parallelism`, and gives every container all claims.

use serde_json::Value;

use super::pod::{ImpliedLimit, StandIn};
use crate::model::{Count, Data, DataPath};
use crate::sources::release::values::{Operation, is_set, merged};

/// `extraConfig` holds further fields of the pod spec.
pub fn spread_defaults(values: &mut Value) {
    let scheduler = values["schedulerName"].clone();
    for role in ["decode", "prefill"] {
        let Some(role @ Value::Object(_)) = values.get_mut(role) else { continue };
        *role = merged([&*role, &role["extraConfig"]]);
        if !is_set(&role["schedulerName"]) {
            role["schedulerName"] = scheduler.clone();
        }
    }
}

/// A role's `accelerator` overrides the release's.
fn setting<'v>(stand_in: &StandIn, values: &'v Value, key: &str) -> &'v Value {
    stand_in.at.get(values)["accelerator"].get(key).unwrap_or(&values["accelerator"][key])
}

fn accelerator_type<'v>(stand_in: &StandIn, values: &'v Value) -> &'v str {
    setting(stand_in, values, "type").as_str().unwrap_or("nvidia")
}

fn devices_per_pod(parallelism: &Value) -> Value {
    let number = |key| match &parallelism[key] {
        given if is_set(given) => Count::of(given)?.exact(),
        _ => Some(1),
    };
    let local = || match is_set(&parallelism["dataLocal"]) {
        true => number("dataLocal"),
        false => number("data")?.checked_div(number("workers")?),
    };
    // What is no number is refused as a count.
    let product = || local()?.checked_mul(number("tensor")?);
    product().map_or_else(|| "parallelism".into(), Value::from)
}

pub fn read(stand_in: &mut StandIn, values: &Value) {
    let (role, kind) = (stand_in.at.clone(), accelerator_type(stand_in, values));
    for link in &mut stand_in.links {
        let extra = role.key("extraConfig").key(link.value.last_key().unwrap_or_default());
        if link.value.parent() == role && !extra.get(values).is_null() {
            link.value = extra;
        }
    }
    let resource = values["accelerator"]["resources"][kind].as_str().unwrap_or("nvidia.com/gpu");
    let has_own_claim =
        is_set(setting(stand_in, values, "dra")) || is_set(&values["dra"]["enabled"]);
    let count = devices_per_pod(&role.get(values)["parallelism"]);
    for (index, container) in stand_in.containers().iter().enumerate() {
        stand_in.share_claims(container);
        let at = role.key("containers").index(index);
        let is_simulated = at.get(values)["image"].text().contains("llm-d-inference-sim");
        if !(has_own_claim || is_simulated || kind == "cpu" || resource.is_empty()) {
            let (resource, count) = (resource.to_owned(), count.clone());
            stand_in.imply(container, ImpliedLimit { at, resource, count });
        }
    }
}

/// An empty resource name turns the limit off. `accelerator.dra` would too, but its template has
/// no topology, and one name for every release in a namespace.
pub fn write(stand_in: &StandIn, migrated: &mut Value, values: &mut Value) {
    let kind = accelerator_type(stand_in, values).to_owned();
    DataPath::ROOT.keys("accelerator.resources").key(&kind).set(values, "".into());
    for container in stand_in.containers() {
        Operation::Remove.apply(migrated, &container.keys("resources.claims"));
    }
}
