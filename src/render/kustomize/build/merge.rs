//! Strategic-merge patches as Kustomize applies them.
//!
//! Its schema is that of Kubernetes 1.21: `tolerations`, `resourceClaims`, `claims` and every list
//! of a custom resource are replaced whole.

use serde_json::{Map, Value};

const DIRECTIVE: &str = "$patch";

/// Whether Kustomize has a schema for this object, and so merges some of its lists by key.
pub fn has_schema(object: &Value) -> bool {
    matches!(object["apiVersion"].as_str(), Some("v1" | "apps/v1" | "batch/v1" | "batch/v1beta1"))
}

/// The key that identifies the items of the list under `field`, in a kind that has a schema.
pub fn merge_key(field: &str) -> Option<&'static str> {
    Some(match field {
        "containers" | "initContainers" | "ephemeralContainers" => "name",
        "env" | "volumes" | "imagePullSecrets" => "name",
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "ports" => "containerPort",
        "hostAliases" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        "ownerReferences" => "uid",
        _ => return None,
    })
}

/// The patched object, or `None` if the patch deletes it.
pub fn apply(object: &Value, patch: &Value) -> Option<Value> {
    merge(object, patch, "", has_schema(object))
}

fn merge(target: &Value, patch: &Value, field: &str, schema: bool) -> Option<Value> {
    match (patch, merge_key(field).filter(|_| schema)) {
        (Value::Null, _) => None,
        (Value::Object(entries), _) => merge_maps(target, entries, schema),
        (Value::Array(items), Some(key)) => merge_lists(target, items, key),
        _ => Some(patch.clone()),
    }
}

fn merge_maps(target: &Value, patch: &Map<String, Value>, schema: bool) -> Option<Value> {
    let mut merged = match patch.get(DIRECTIVE).and_then(Value::as_str) {
        Some("delete") => return None,
        Some("replace") => Map::new(),
        _ => target.as_object().cloned().unwrap_or_default(),
    };
    for (field, value) in patch.iter().filter(|(field, _)| *field != DIRECTIVE) {
        match merge(merged.get(field).unwrap_or(&Value::Null), value, field, schema) {
            Some(value) => merged.insert(field.clone(), value),
            None => merged.shift_remove(field),
        };
    }
    Some(Value::Object(merged))
}

/// The items that the patch names come first, in its order.
fn merge_lists(target: &Value, patch: &[Value], key: &str) -> Option<Value> {
    let is_directive = |item: &&Value| {
        item.as_object().is_some_and(|map| map.len() == 1 && map.contains_key(DIRECTIVE))
    };
    let existing = match patch.iter().find(is_directive).and_then(|item| item[DIRECTIVE].as_str()) {
        Some("delete") => return None,
        Some("replace") => &[],
        _ => target.as_array().map_or(&[][..], Vec::as_slice),
    };
    let named = patch.iter().filter(|item| !is_directive(item));
    let same = |a: &Value, b: &Value| !a[key].is_null() && a[key] == b[key];
    let patched = named.clone().filter_map(|item| {
        let old = existing.iter().find(|old| same(old, item));
        merge(old.unwrap_or(&Value::Null), item, "", true)
    });
    let untouched = existing.iter().filter(|old| !named.clone().any(|item| same(old, item)));
    Some(patched.chain(untouched.cloned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn patched(api_version: &str, patch: Value) -> Value {
        let object = json!({"apiVersion": api_version, "spec": {
            "containers": [{"name": "a", "image": "x"}, {"name": "b", "image": "y"}],
            "tolerations": [{"key": "t"}],
        }});
        apply(&object, &json!({"spec": patch})).unwrap()["spec"].clone()
    }

    #[test]
    fn patched_containers_merge_by_name_and_move_to_the_front() {
        let spec = patched("v1", json!({"containers": [{"name": "b", "tty": true}]}));
        let expected =
            json!([{"name": "b", "image": "y", "tty": true}, {"name": "a", "image": "x"}]);
        assert_eq!(spec["containers"], expected);
    }

    #[test]
    fn tolerations_and_the_lists_of_custom_resources_are_replaced() {
        let patch = json!({"containers": [{"name": "b"}], "tolerations": [{"key": "u"}]});
        assert_eq!(patched("v1", patch.clone())["tolerations"], patch["tolerations"]);
        assert_eq!(patched("example.com/v1", patch.clone()), patch);
    }

    #[test]
    fn null_and_directives_delete_or_replace() {
        let patch = json!({"tolerations": null, "containers": [{"name": "a", "$patch": "delete"}]});
        assert_eq!(patched("v1", patch), json!({"containers": [{"name": "b", "image": "y"}]}));
        let patch = json!({"containers": [{"$patch": "replace"}, {"name": "c"}]});
        assert_eq!(patched("v1", patch)["containers"], json!([{"name": "c"}]));
        assert_eq!(apply(&json!({"kind": "Pod"}), &json!({"$patch": "delete"})), None);
    }
}
