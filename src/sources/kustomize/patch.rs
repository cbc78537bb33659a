//! Takes limits out of patches, and puts the fields that replace them in.

use serde_json::{Value, json};

use crate::catalog::{Catalog, sharing};
use crate::migrate::{SIDES, proof};
use crate::model::{Count, Data, DataPath, Step};
use crate::render::kustomize::{json_patch, merge};

/// A value that a field must get; `None` to remove it.
pub struct Correction {
    pub at: DataPath,
    pub value: Option<Value>,
    /// The items to add, where a list only grows.
    pub appended: Option<Vec<Value>>,
}

/// What it takes to make `actual` mean the same as `wanted`.
pub fn corrections(actual: &Value, wanted: &Value) -> Vec<Correction> {
    let correction = |at: DataPath| {
        let (have, want) = (at.get(actual), at.get(wanted));
        let appended = have.as_array().and_then(|items| want.items().strip_prefix(&items[..]));
        let value = Some(want.clone()).filter(|value| !value.is_null());
        Correction { value, appended: appended.map(<[Value]>::to_vec), at }
    };
    proof::differences(actual, wanted).into_iter().map(correction).collect()
}

/// Where a manifest or a patch names an accelerator among `limits` or `requests`, and whether it
/// asks for any there. `is_meant` picks the resource names.
pub fn mentions(document: &Value, is_meant: &dyn Fn(&str) -> bool) -> Vec<(DataPath, bool)> {
    let mut found = Vec::new();
    let asks = |count: &Value| Count::of(count) != Some(Count::ZERO);
    DataPath::walk(document, &mut |at, value| {
        let is_operation = document.is_array() && at.0.len() == 1;
        if is_operation {
            let target = json_patch::keys(&value["path"]);
            let is_limit = |keys: &[String]| matches!(keys, [.., side, name] if SIDES.contains(&side.as_str()) && is_meant(name));
            if is_limit(&target) || is_limit(&json_patch::keys(&value["from"])) {
                found.push((at.key("path"), asks(&value["value"]) || value["from"].is_string()));
            } else if target.last().is_some_and(|side| SIDES.contains(&side.as_str())) {
                found.extend(
                    value["value"]
                        .entries()
                        .filter(|(name, _)| is_meant(name))
                        .map(|(name, count)| (at.key("value").key(name), asks(count))),
                );
            }
        } else if at.last_key().is_some_and(|side| SIDES.contains(&side)) {
            found.extend(
                value
                    .entries()
                    .filter(|(name, _)| is_meant(name))
                    .map(|(name, count)| (at.key(name), asks(count))),
            );
        }
    });
    found.sort_by_key(|(at, asks)| (!asks, at.parent().last_key() == Some("requests")));
    found
}

/// Whether a manifest or a patch says anything about a pod's claims.
pub fn sets_claims(document: &Value) -> bool {
    let text = document.to_string();
    ["resourceClaims", "draResources"].iter().any(|field| text.contains(field))
}

/// Whether a migration takes a limit of this name out of a pod.
fn is_migrated(resource: &str, catalog: &Catalog) -> bool {
    catalog.device(resource).is_some() || sharing::is_translated(resource)
}

/// Whether an operation needs a `limits` or `requests` to be there, even if it is empty.
pub fn needs_sides(patch: &Value, catalog: &Catalog) -> bool {
    patch.items().iter().any(|operation| match &json_patch::keys(&operation["path"])[..] {
        [.., side, name] if SIDES.contains(&side.as_str()) => !is_migrated(name, catalog),
        [.., side] => SIDES.contains(&side.as_str()) && operation["op"] == "remove",
        [] => false,
    })
}

/// Removes what the patch says about migratable limits. With `keep_sides`, an emptied `limits` or
/// `requests` stays.
pub fn strip(patch: &mut Value, catalog: &Catalog, keep_sides: bool) {
    let mut mentioned: Vec<DataPath> =
        mentions(patch, &|name| is_migrated(name, catalog)).into_iter().map(|(at, _)| at).collect();
    mentioned.sort();
    for at in mentioned.iter().rev() {
        match (&at.0[..], &mut *patch) {
            ([Step::Index(index), Step::Key(key)], Value::Array(operations)) if key == "path" => {
                drop(operations.remove(*index))
            }
            _ => {
                remove(patch, at);
                let side = at.parent();
                if !keep_sides
                    && side.get(patch).entries().next().is_none()
                    && side.last_key() != Some("value")
                {
                    remove(patch, &side);
                    if patch.is_object() && side.parent().get(patch).entries().next().is_none() {
                        remove(patch, &side.parent());
                    }
                }
            }
        }
    }
}

pub fn remove(root: &mut Value, at: &DataPath) {
    if let (Some(Value::Object(map)), Some(key)) = (at.parent().get_mut(root), at.last_key()) {
        map.shift_remove(key);
    }
}

pub fn operations(corrections: &[Correction]) -> Vec<Value> {
    let of_correction = |Correction { at, value, appended }: &Correction| {
        let path = json_patch::pointer(at);
        match (appended, value) {
            (Some(items), _) => items
                .iter()
                .map(|item| json!({"op": "add", "path": format!("{path}/-"), "value": item}))
                .collect(),
            (_, Some(value)) => vec![json!({"op": "add", "path": path, "value": value})],
            (_, None) => vec![json!({"op": "remove", "path": path})],
        }
    };
    corrections.iter().flat_map(of_correction).collect()
}

/// Makes an existing patch of `object` also bring the corrections, as far as its shape allows.
/// Build again to see whether it does.
pub fn amend(patch: &mut Value, object: &Value, corrections: &[Correction]) {
    for correction in corrections {
        let place = match &*patch {
            Value::Array(operations) => within_operation(operations, &correction.at),
            _ => within_merge(patch, object, &correction.at),
        };
        match (place, &correction.value, &mut *patch) {
            (Some((at, _)), Some(value), _) => at.set(patch, value.clone()),
            (Some((at, true)), None, _) => at.set(patch, Value::Null),
            (Some((at, false)), None, _) => remove(patch, &at),
            (None, _, Value::Array(existing)) => {
                existing.extend(operations(std::slice::from_ref(correction)))
            }
            (None, ..) => {}
        }
    }
}

/// The place in the value of the last operation that sets an ancestor of `at`.
fn within_operation(operations: &[Value], at: &DataPath) -> Option<(DataPath, bool)> {
    let wanted = json_patch::keys(&json_patch::pointer(at).into());
    operations.iter().enumerate().rev().find_map(|(index, operation)| {
        let target = json_patch::keys(&operation["path"]);
        let sets_it =
            matches!(operation["op"].text(), "add" | "replace") && wanted.starts_with(&target);
        sets_it.then(|| {
            (
                DataPath::ROOT
                    .index(index)
                    .key("value")
                    .join(&DataPath(at.0[target.len()..].to_vec())),
                false,
            )
        })
    })
}

/// The place for `at` in a strategic-merge patch, and whether it is merged rather than copied.
fn within_merge(patch: &Value, object: &Value, at: &DataPath) -> Option<(DataPath, bool)> {
    let (mut place, mut is_merged) = (DataPath::ROOT, true);
    for (depth, step) in at.0.iter().enumerate() {
        let key = place.last_key().and_then(merge::merge_key).filter(|_| merge::has_schema(object));
        place = match (step, key) {
            (Step::Key(name), _) => place.key(name),
            (Step::Index(_), Some(key)) => {
                let item = DataPath(at.0[..=depth].to_vec()).get(object);
                place.index(
                    place
                        .get(patch)
                        .items()
                        .iter()
                        .position(|written| written[key] == item[key])?,
                )
            }
            (Step::Index(index), None) => {
                is_merged = false;
                place.get(patch).get(index).map(|_| place.index(*index))?
            }
        };
    }
    Some((place, is_merged))
}
