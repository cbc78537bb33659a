//! Whether a path or a patch may reach what a migration rewrites, told without seeing the object.

use serde_json::Value;

use crate::model::{Data, DataPath};

/// Fields that a migration writes, or that decide whether it may.
const DECISIVE: [&str; 6] =
    ["tolerations", "resourceClaims", "claims", "nodeName", "schedulerName", "runtimeClassName"];
/// Fields that hold such fields.
const HOLDERS: [&str; 9] = [
    "spec",
    "template",
    "jobTemplate",
    "containers",
    "initContainers",
    "container",
    "resources",
    "limits",
    "requests",
];

pub fn path_may_reach_devices(keys: &[String]) -> bool {
    let is_item = |key: &&String| {
        matches!(key.as_str(), "-" | "*") || key.starts_with('[') || key.parse::<isize>().is_ok()
    };
    let keys = Vec::from_iter(keys.iter().filter(|key| !is_item(key)).map(String::as_str));
    let in_amounts = keys.iter().position(|key| matches!(*key, "limits" | "requests"));
    keys.last().is_none_or(|last| HOLDERS.contains(last))
        || keys.iter().any(|key| DECISIVE.contains(key))
        || in_amounts.is_some_and(|side| keys[side..].iter().any(|key| key.contains('/')))
}

pub fn may_touch_devices(patch: &Value) -> bool {
    if let Value::Array(operations) = patch {
        let pointers =
            operations.iter().flat_map(|operation| [&operation["path"], &operation["from"]]);
        return pointers.filter_map(Value::as_str).any(|pointer| {
            // Even an operation on `limits/cpu` needs a `limits`, which a migration may remove.
            pointer.contains("/resources")
                || path_may_reach_devices(&Vec::from_iter(
                    pointer.split('/').skip(1).map(String::from),
                ))
        });
    }
    let replaces_lists = !["", "apps", "batch"].contains(&patch.group());
    let mut touches = false;
    DataPath::walk(patch, &mut |at, value| {
        let key = at.last_key().unwrap_or_default();
        touches |= DECISIVE.contains(&key)
            || key == "$patch"
                && !at.0.iter().any(|step| *step == crate::model::Step::Key("env".into()))
            || key.contains('/') && matches!(at.parent().last_key(), Some("limits" | "requests"))
            || HOLDERS.contains(&key) && value.is_null()
            || replaces_lists && value.is_array();
    });
    touches
}
