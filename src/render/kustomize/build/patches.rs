//! Finds the patches of a kustomization, and applies each to the objects that it selects.

use serde_json::Value;

use super::select::Selector;
use super::{Build, Id, Resource, json_patch, merge};
use crate::model::{Data, DataPath};
use crate::render::kustomize::site::{Listed, Site};
use crate::render::kustomize::workspace::Workspace;

/// The documents of one entry of a list of patches, or `None` if they cannot be read.
pub fn documents(
    workspace: &Workspace,
    kustomization: &Site,
    entry: &DataPath,
) -> Option<Vec<Site>> {
    let value = workspace.get(kustomization);
    let written = entry.get(&value);
    match super::file(workspace, kustomization, written.get("path").unwrap_or(written)) {
        Some(file) => workspace.documents(&file),
        None if written.is_object() => {
            workspace.inline_documents(kustomization, &entry.key("patch"))
        }
        None => workspace
            .inline_documents(kustomization, entry)
            .filter(|_| written.text().contains(':')),
    }
}

pub(super) fn apply(workspace: &Workspace, kustomization: &Site, field: &str, build: &mut Build) {
    let value = workspace.get(kustomization);
    for entry in DataPath::ROOT.key(field).expand(&value, "*") {
        let Some(sites) = documents(workspace, kustomization, &entry) else {
            build.obstruct(
                kustomization,
                entry,
                "this patch cannot be read, so what it changes is unknown",
            );
            continue;
        };
        let written = entry.get(&value);
        let selector = written.get("target").map(Selector::new);
        for site in sites {
            let patch = workspace.get(&site);
            let listed =
                Listed { patch: site, kustomization: kustomization.clone(), entry: entry.clone() };
            let chosen = selected(&build.resources, selector.as_ref(), &patch);
            let mut chosen = chosen.into_iter();
            build.resources.retain_mut(|resource| {
                if chosen.next() != Some(true) {
                    return true;
                }
                build.applied.push((
                    listed.clone(),
                    resource.lineage.origin.clone(),
                    resource.id().kind,
                ));
                patch_one(resource, &patch, &listed, written["options"]["allowNameChange"] == true)
            });
        }
    }
}

/// For each resource.
fn selected(resources: &[Resource], selector: Option<&Selector>, patch: &Value) -> Vec<bool> {
    if let Some(selector) = selector {
        return resources
            .iter()
            .map(|resource| !patch.is_null() && selector.selects_for_patch(resource))
            .collect();
    }
    let wanted = Id::of(patch);
    let is_namesake = |resource: &Resource| {
        resource.value["kind"] == *wanted.kind && resource.ids().any(|id| id.name == wanted.name)
    };
    let exact: Vec<bool> = resources
        .iter()
        .map(|resource| is_namesake(resource) && resource.ids().any(|id| id == wanted))
        .collect();
    if exact.contains(&true) { exact } else { resources.iter().map(is_namesake).collect() }
}

/// False if the patch deletes the object.
fn patch_one(resource: &mut Resource, patch: &Value, listed: &Listed, may_rename: bool) -> bool {
    let before = resource.id();
    resource.patches.push(listed.clone());
    if let Value::Array(operations) = patch {
        if let (Err(why), true) =
            (json_patch::apply(resource.value_mut(), operations), resource.is_whole)
        {
            resource.obstruct(&listed.patch, &DataPath::ROOT, &why);
        }
    } else {
        let Some(mut merged) = merge::apply(&resource.value, patch).filter(Value::is_object) else {
            return false;
        };
        let kept = ["apiVersion", "kind", "metadata.namespace", "metadata.name"]
            .map(|field| DataPath::ROOT.keys(field));
        for at in &kept[..if may_rename { 3 } else { 4 }] {
            match (at.get(&resource.value), at.parent().get_mut(&mut merged)) {
                (Value::Null, Some(Value::Object(map))) => {
                    drop(map.shift_remove(at.last_key().unwrap_or_default()))
                }
                (own, Some(Value::Object(map))) => {
                    drop(map.insert(at.last_key().unwrap_or_default().into(), own.clone()))
                }
                _ => {}
            }
        }
        resource.value = merged.into();
    }
    if resource.id() != before {
        resource.earlier_ids.push(before);
    }
    true
}
