//! Strategic-merge patches as Kustomize applies them.
//!
//! Its schema is that of Kubernetes 1.21: `tolerations`, `resourceClaims`, `claims` and every list
//! of a custom resource are replaced whole.

use serde_json::{Map, Value};

use crate::model::{Data, DataPath};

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

#[derive(Default)]
pub struct MergeReport {
    pub deletes_object: bool,
    pub changes_lists: bool,
    /// Where the patch has a directive whose effect is not modelled.
    pub unknown: Vec<DataPath>,
}

pub fn apply(object: &mut Value, patch: &Value) -> MergeReport {
    let mut merger = Merger { has_schema: has_schema(object), report: MergeReport::default() };
    merger.report.deletes_object = !merger.merge(object, patch, &DataPath::ROOT);
    merger.report
}

struct Merger {
    has_schema: bool,
    report: MergeReport,
}

/// Each method returns false if the patch deletes `target`.
impl Merger {
    fn merge(&mut self, target: &mut Value, patch: &Value, at: &DataPath) -> bool {
        self.report.changes_lists |= patch.is_array();
        match (patch, at.last_key().and_then(merge_key).filter(|_| self.has_schema)) {
            (Value::Null, _) => false,
            (Value::Object(entries), _) => self.merge_maps(target, entries, at),
            (Value::Array(items), Some(key)) => self.merge_lists(target, items, key, at),
            _ => {
                *target = patch.clone();
                true
            }
        }
    }

    fn merge_maps(
        &mut self,
        target: &mut Value,
        patch: &Map<String, Value>,
        at: &DataPath,
    ) -> bool {
        let is_item = !at.0.is_empty() && at.last_key().is_none();
        let mut merged = match target.take() {
            Value::Object(entries) => entries,
            _ => Map::new(),
        };
        match patch.get(DIRECTIVE).map(Data::text) {
            None | Some("merge") => {}
            Some("delete") => return false,
            // On an item that exists, Kustomize 5 keeps the old one, against its documentation.
            Some("replace") if !is_item || merged.is_empty() => merged.clear(),
            Some(_) => self.report.unknown.push(at.clone()),
        }
        for (field, value) in patch.iter().filter(|(field, _)| *field != DIRECTIVE) {
            if is_kubectl_directive(field) {
                self.report.unknown.push(at.clone());
            } else if !self.merge(merged.entry(field).or_insert(Value::Null), value, &at.key(field))
            {
                merged.shift_remove(field);
            }
        }
        *target = merged.into();
        true
    }

    /// The items that the patch names come first, in its order.
    fn merge_lists(
        &mut self,
        target: &mut Value,
        patch: &[Value],
        key: &str,
        at: &DataPath,
    ) -> bool {
        let (directives, named): (Vec<&Value>, Vec<&Value>) = patch.iter().partition(|item| {
            item.as_object().is_some_and(|map| map.len() == 1 && map.contains_key(DIRECTIVE))
        });
        let mut untouched = match target.take() {
            Value::Array(items) => items,
            _ => Vec::new(),
        };
        match directives.first().map(|item| item[DIRECTIVE].text()) {
            None | Some("merge") => {}
            Some("delete") => return false,
            Some("replace") => untouched.clear(),
            Some(_) => self.report.unknown.push(at.clone()),
        }
        let (key, mut merged) = (DataPath::ROOT.key(key), Vec::new());
        for item in named {
            let name = key.get(item);
            if name.is_null() || merged.iter().any(|earlier| key.get(earlier) == name) {
                self.report.unknown.push(at.clone());
            }
            let position = untouched.iter().position(|old| !name.is_null() && key.get(old) == name);
            let mut result =
                position.map(|position| untouched.remove(position)).unwrap_or_default();
            if self.merge(&mut result, item, &at.index(merged.len())) {
                merged.push(result);
            }
        }
        merged.append(&mut untouched);
        *target = merged.into();
        true
    }
}

/// The API server knows these, and Kustomize does not.
fn is_kubectl_directive(key: &str) -> bool {
    key.starts_with('$')
        && ["$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"]
            .iter()
            .any(|name| key.starts_with(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn patched(api_version: &str, patch: Value) -> Value {
        let mut object = json!({"apiVersion": api_version, "spec": {
            "containers": [{"name": "a", "image": "x"}, {"name": "b", "image": "y"}],
            "tolerations": [{"key": "t"}],
        }});
        apply(&mut object, &json!({"spec": patch}));
        object["spec"].take()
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
        assert!(apply(&mut json!({"kind": "Pod"}), &json!({"$patch": "delete"})).deletes_object);
    }

    #[test]
    fn other_directives_make_only_their_own_place_unknown() {
        let mut pod = json!({"apiVersion": "v1", "containers": [{"name": "a"}, {"name": "b"}]});
        let patch = json!({
            "containers": [{"name": "b", "$patch": "replace"}],
            "strategy": {"$retainKeys": ["type"]},
        });
        let unknown = apply(&mut pod, &patch).unknown;
        assert_eq!(
            Vec::from_iter(unknown.iter().map(DataPath::to_string)),
            ["containers[0]", "strategy"]
        );
    }
}
