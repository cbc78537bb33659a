//! The transformers that set one field of many objects.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::model::{Data, DataPath};
use crate::render::kustomize::accumulation::Accumulation;
use crate::render::kustomize::address::Address;
use crate::render::kustomize::field_specs;
use crate::render::kustomize::resource::scalar_text;
use crate::render::kustomize::selector::Selector;

const NEVER_RENAMED: [&str; 3] = ["CustomResourceDefinition", "APIService", "Namespace"];
const REPLICATED: [&str; 4] = ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"];

pub fn set_namespace(build: &mut Accumulation, namespace: &str, only_unset: bool) {
    if namespace.is_empty() {
        return;
    }
    for resource in build.resources.iter_mut() {
        let is_kept = only_unset && resource.value.namespace().is_some();
        if !is_kept && !resource.id.is_cluster_scoped() {
            resource.set_metadata("namespace", namespace.to_owned());
        }
        for spec in build.inherited.configured("namespace") {
            field_specs::visit(resource, spec, &mut |field| {
                if field.is_string() || field.as_object().is_some_and(|created| created.is_empty())
                {
                    *field = namespace.into();
                }
            });
        }
        resource.update_id();
    }
}

pub fn rename(build: &mut Accumulation, entry: &Address, prefix: &str, suffix: &str) {
    if prefix.is_empty() && suffix.is_empty() {
        return;
    }
    build.obstruct_charts(
        entry,
        "this would rename the chart's claim templates, and not the references to them",
    );
    let (prefix, suffix) = (Rc::<str>::from(prefix), Rc::<str>::from(suffix));
    for resource in
        build.resources.iter_mut().filter(|resource| !NEVER_RENAMED.contains(&&*resource.id.kind))
    {
        resource.prefixes.extend(Some(prefix.clone()).filter(|prefix| !prefix.is_empty()));
        resource.suffixes.extend(Some(suffix.clone()).filter(|suffix| !suffix.is_empty()));
        resource.set_metadata("name", format!("{prefix}{}{suffix}", resource.id.name));
        for (key, before, after) in [("namePrefix", &*prefix, ""), ("nameSuffix", "", &*suffix)] {
            let specs = build.inherited.configured(key).iter();
            for spec in specs.filter(|spec| spec["path"] != "metadata/name") {
                field_specs::visit(resource, spec, &mut |field| {
                    if let Value::String(name) = field {
                        *name = format!("{before}{name}{after}");
                    }
                });
            }
        }
    }
}

/// Labels or annotations.
pub fn add_pairs(build: &mut Accumulation, pairs: &Value, specs: &[Value]) {
    if pairs.entries().next().is_none() {
        return;
    }
    for resource in build.resources.iter_mut() {
        for spec in specs {
            field_specs::visit(resource, spec, &mut |map| {
                if let Value::Object(map) = map {
                    map.extend(pairs.entries().map(|(key, value)| (key.clone(), value.clone())));
                }
            });
        }
    }
}

pub fn set_replicas(build: &mut Accumulation, entries: &[Value]) {
    for entry in entries {
        let named = Selector::exact(&json!({"name": entry["name"]}));
        for slot in build.resources.select(&named, Selector::selects_for_replacement) {
            let resource = build.resources.get_mut(slot);
            if let Some(resource) =
                resource.filter(|resource| REPLICATED.contains(&&*resource.id.kind))
            {
                DataPath::ROOT
                    .keys("spec.replicas")
                    .set(resource.value_mut(), entry["count"].clone());
            }
        }
    }
}

pub fn set_images(build: &mut Accumulation, entries: &[Value]) {
    if entries.is_empty() {
        return;
    }
    let by_name: HashMap<&str, &Value> =
        entries.iter().map(|entry| (entry["name"].text(), entry)).collect();
    for resource in build.resources.iter_mut().filter(|resource| resource.may_hold_pods) {
        let mut changes = Vec::new();
        DataPath::walk(&resource.value, &mut |at, value| {
            if at.last_key() == Some("image")
                && matches!(at.parent().parent().last_key(), Some("containers" | "initContainers"))
            {
                let (name, version) = split_image(value.text());
                changes.extend(
                    by_name.get(name).map(|entry| (at.clone(), new_image(name, version, entry))),
                );
            }
        });
        changes.into_iter().for_each(|(at, image)| at.set(resource.value_mut(), image.into()));
    }
}

/// The name, and the rest with its `:` or `@`. A colon before a slash belongs to a port.
fn split_image(image: &str) -> (&str, &str) {
    let last_part = image.rfind('/').unwrap_or(0);
    image.split_at(image[last_part..].find([':', '@']).map_or(image.len(), |end| last_part + end))
}

fn new_image(name: &str, version: &str, entry: &Value) -> String {
    let parts =
        [(":", "newTag"), ("@", "digest")].into_iter().filter(|(_, key)| !entry[key].is_null());
    let new: String =
        parts.map(|(mark, key)| format!("{mark}{}", scalar_text(&entry[key]))).collect();
    format!(
        "{}{}",
        entry["newName"].as_str().unwrap_or(name),
        if new.is_empty() { version } else { &new }
    )
}
