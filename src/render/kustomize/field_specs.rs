//! Field specs: the `a/b/c` paths by which transformers and name references address objects.

use serde_json::{Map, Value, json};

use super::resource::Resource;

/// Kinds with a pod template at `spec/template`.
const CONTROLLERS: [&str; 6] =
    ["Deployment", "ReplicaSet", "DaemonSet", "StatefulSet", "Job", "ReplicationController"];

/// The spec of an object's own labels or annotations.
pub fn own(field: &str) -> Value {
    json!({"path": format!("metadata/{field}"), "create": true})
}

/// The specs of the labels or annotations of built-in pod templates.
pub fn in_templates(field: &str) -> Vec<Value> {
    let controllers = CONTROLLERS.map(|kind| (kind, "spec/template"));
    let cron_jobs =
        [("CronJob", "spec/jobTemplate"), ("CronJob", "spec/jobTemplate/spec/template")];
    let spec = |(kind, path): (&str, &str)| {
        let group = matches!(kind, "Job" | "CronJob").then_some("batch");
        json!({"group": group, "kind": kind, "path": format!("{path}/metadata/{field}"), "create": true})
    };
    controllers.into_iter().chain(cron_jobs).map(spec).collect()
}

/// Calls `visit` on each value of `resource` that `spec` addresses. Lists are entered without a marker.
pub fn visit(resource: &mut Resource, spec: &Value, visit: &mut impl FnMut(&mut Value)) {
    if resource.id.has_type(spec) {
        let path = spec["path"].as_str().unwrap_or_default().replace("\\/", "\0");
        let keys: Vec<String> = path.split('/').map(|key| key.replace('\0', "/")).collect();
        descend(resource.value_mut(), &keys, spec["create"] == true, visit);
    }
}

fn descend(node: &mut Value, keys: &[String], create: bool, visit: &mut impl FnMut(&mut Value)) {
    let Some((key, rest)) = keys.split_first() else { return visit(node) };
    match node {
        Value::Array(items) => items.iter_mut().for_each(|item| descend(item, keys, create, visit)),
        Value::Object(map) => {
            let list = key.strip_suffix("[]");
            if create && list.is_none() && map.get(key).is_none_or(Value::is_null) {
                map.insert(key.clone(), Value::Object(Map::new()));
            }
            if let Some(child) = map.get_mut(list.unwrap_or(key)) {
                descend(child, rest, create, visit);
            }
        }
        _ => {}
    }
}
