//! Resizes workloads as a developer would, and compares the pods and claims that result.

use serde_json::{Value, json};

use crate::support::objects::{self, items};

const GPU: &str = "nvidia.com/gpu";
const TEMPLATE: &str = "ResourceClaimTemplate";
const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

fn pod_spec(workload: &mut Value) -> &mut Value {
    let places =
        ["/spec", "/template/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
    let has_containers = |at: &&str| workload.pointer(&format!("{at}/containers")).is_some();
    let place = places.into_iter().find(has_containers).expect("a pod spec");
    workload.pointer_mut(place).unwrap()
}

/// Gives the containers that have GPUs new `counts`: in `originals` in place of their limits, and in
/// `migrated` beside their claims. An init container's count is always restated, as no claim records it.
pub fn resize(originals: &mut [Value], migrated: &mut [Value], counts: &[Option<u64>]) {
    let mut counts = counts.iter().cycle();
    let workloads = migrated.iter_mut().filter(|object| object["kind"] != TEMPLATE);
    for (original, workload) in originals.iter_mut().zip(workloads) {
        let (old, new) = (pod_spec(original), pod_spec(workload));
        for list in CONTAINER_LISTS {
            for position in 0..items(&old[list]).len() {
                let resources = &mut old[list][position]["resources"];
                let Some(limit) = resources["limits"].get(GPU).filter(|it| **it != 0) else {
                    continue;
                };
                let restated = (list == "initContainers").then(|| limit.clone());
                let Some(count) = counts.next().unwrap().map(Value::from).or(restated) else {
                    continue;
                };
                for amounts in resources.as_object_mut().unwrap().values_mut() {
                    amounts.get_mut(GPU).into_iter().for_each(|old| *old = count.clone());
                }
                new[list][position]["resources"]["limits"][GPU] = count;
            }
        }
    }
}

/// The workloads, in which each claim is its template's spec and the containers that use it.
pub fn meaning(manifests: &str) -> Vec<Value> {
    let (templates, mut workloads): (Vec<_>, Vec<_>) =
        objects::parse(manifests).into_iter().partition(|object| object["kind"] == TEMPLATE);
    for workload in &mut workloads {
        let namespace = workload["metadata"]["namespace"].clone();
        let pod = pod_spec(workload);
        let mut uses = Vec::new();
        for list in CONTAINER_LISTS {
            for container in pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                let claims = container["resources"]["claims"].take();
                uses.extend(
                    items(&claims).iter().map(|it| (it["name"].clone(), container["name"].clone())),
                );
            }
        }
        let resolve = |entry: &Value| {
            let Some(name) = entry.get("resourceClaimTemplateName") else { return entry.clone() };
            let is_it = |it: &&Value| {
                it["metadata"]["name"] == *name && it["metadata"]["namespace"] == namespace
            };
            let template = templates.iter().find(is_it).unwrap_or_else(|| panic!("no {name}"));
            let users =
                uses.iter().filter(|(claim, _)| *claim == entry["name"]).map(|(_, user)| user);
            let mut claim =
                json!([Vec::from_iter(users), template["apiVersion"], template["spec"]]);
            claim.sort_all_objects();
            claim
        };
        let mut claims = Vec::from_iter(items(&pod["resourceClaims"]).iter().map(resolve));
        claims.sort_by_cached_key(Value::to_string);
        pod["resourceClaims"] = claims.into();
        if let Some(Value::Array(tolerations)) = pod.get_mut("tolerations") {
            tolerations.sort_by_cached_key(|toleration| toleration["key"].to_string());
        }
    }
    workloads
}
