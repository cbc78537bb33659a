//! bjw-s's `common` library, in which controllers and containers inherit from defaults.

use semver::Version;
use serde_json::{Value, json};

use crate::model::{Data, DataPath};
use crate::sources::release::values::{is_set, merged};

/// Below a controller.
pub const DEFAULT_RESOURCES: &str = "defaultContainerOptions.resources";

/// Gives each controller and container the defaults that it does not replace.
pub fn spread_defaults(values: &mut Value) {
    let pod_defaults = values["defaultPodOptions"].clone();
    let merges_pods = values["defaultPodOptionsStrategy"] == "merge";
    for at in DataPath::ROOT.expand(values, "controllers.*") {
        let Some(controller @ Value::Object(_)) = at.get_mut(values) else { continue };
        // Only a Deployment that asks for it starts its new pods before the old ones go.
        let is_deployment = ["", "deployment"].contains(&controller["type"].text());
        if !is_deployment || !is_set(&controller["strategy"]) {
            controller["strategy"] = "Recreate".into();
        }
        inherit(&mut controller["pod"], &pod_defaults, merges_pods, Value::is_object);

        let defaults = controller["defaultContainerOptions"].clone();
        let merges = controller["defaultContainerOptionsStrategy"] == "merge";
        let mut containers = DataPath::ROOT.expand(controller, "containers.*");
        if controller["applyDefaultContainerOptionsToInitContainers"] != false {
            containers.extend(DataPath::ROOT.expand(controller, "initContainers.*"));
        }
        for container in containers {
            if let Some(container) = container.get_mut(controller) {
                inherit(container, &defaults, merges, |_| false);
            }
        }
    }
}

/// An empty value gives way to the default, unless `counts_empty` accepts it.
fn inherit(own: &mut Value, defaults: &Value, merges: bool, counts_empty: fn(&Value) -> bool) {
    for (key, default) in defaults.entries() {
        let Some(slot) = DataPath::ROOT.key(key).make(own) else { return };
        if merges && slot.is_object() {
            *slot = merged([default, &*slot]);
        } else if !is_set(slot) && !counts_empty(slot) {
            slot.clone_from(default);
        }
    }
}

/// Adds templates to `rawResources`, whose entries changed shape in version 5.
pub fn add_raw_resources(
    values: &mut Value,
    templates: &[Value],
    version: &Version,
) -> Result<(), &'static str> {
    let present = Vec::from_iter(values["rawResources"].entries().map(|(_, entry)| entry));
    let present = Vec::from_iter(present.into_iter().filter(|entry| entry["enabled"] != false));
    if matches!(present[..], [only] if !is_set(&only["forceRename"])) {
        return Err("a second entry of `rawResources` would rename the first");
    }
    if templates.iter().any(|template| !template["metadata"]["annotations"].is_null()) {
        return Err("`rawResources` would not have the hook or the sync wave of a template");
    }
    for template in templates {
        let (api_version, kind, spec) =
            (&template["apiVersion"], &template["kind"], &template["spec"]);
        let entry = match version.major {
            ..5 => {
                json!({"forceRename": template.name(), "apiVersion": api_version, "kind": kind, "spec": {"spec": spec}})
            }
            _ => {
                json!({"forceRename": template.name(), "manifest": {"apiVersion": api_version, "kind": kind, "spec": spec}})
            }
        };
        DataPath::ROOT.key("rawResources").key(template.name()).set(values, entry);
    }
    Ok(())
}

/// The objects of those `rawResources` that have a name of their own.
pub fn raw_resources(values: &Value) -> impl Iterator<Item = (DataPath, Value)> {
    values["rawResources"]
        .entries()
        .filter(|(_, entry)| entry["enabled"] != false && entry["forceRename"].is_string())
        .map(|(key, entry)| {
            let head = json!({"apiVersion": entry["apiVersion"], "kind": entry["kind"]});
            let name = json!({"metadata": {"name": entry["forceRename"]}});
            let object = merged([&head, &name, &entry["spec"], &entry["manifest"], &name]);
            (DataPath::ROOT.key("rawResources").key(key), object)
        })
}
