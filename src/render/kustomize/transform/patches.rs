//! Finds the patches of a kustomization, and applies each to the objects that it selects.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{json_patch, merge};
use crate::model::{Data, DataPath};
use crate::render::kustomize::accumulation::Accumulation;
use crate::render::kustomize::address::{Address, ListedPatch};
use crate::render::kustomize::build::AppliedPatch;
use crate::render::kustomize::overlay::Overlay;
use crate::render::kustomize::reach::may_touch_devices;
use crate::render::kustomize::resource::{Resource, ResourceId};
use crate::render::kustomize::resource_set::Slot;
use crate::render::kustomize::selector::Selector;
use crate::render::kustomize::workspace::Workspace;
use crate::syntax::yaml;

const UNREADABLE: &str = "this patch cannot be read, so what it changes is unknown";

/// The patches of one entry of a list, with each `List` taken apart. `None` if they cannot be read.
pub fn patches_of(workspace: &Workspace, entry: &Address) -> Option<Vec<Address>> {
    let written = workspace.get(entry);
    let documents = match workspace.file(entry, written.get("path").unwrap_or(&written)) {
        Some(file) => workspace.documents(&file),
        None if written.is_object() => {
            workspace.inline_documents(&entry.join(&DataPath::ROOT.key("patch")))
        }
        None => workspace.inline_documents(entry).filter(|_| written.text().contains(':')),
    };
    let members = |document: Address| {
        let parts = crate::render::bundle::members(&workspace.get(&document), workspace.catalog);
        let is_list = workspace.get(&document)["kind"].text().ends_with("List");
        if is_list {
            parts.iter().map(|part| document.join(part)).collect()
        } else {
            vec![document]
        }
    };
    Some(documents?.into_iter().flat_map(members).collect())
}

pub fn apply(build: &mut Accumulation, entry: &Address, written: &Value) {
    let workspace = build.workspace;
    let target = written.get("target").filter(|target| target.is_object());
    let Some(patches) = patches_of(workspace, entry) else {
        return build.doubt_all(entry, UNREADABLE);
    };
    for address in patches {
        let patch = workspace.get(&address);
        if !(patch.is_object() || patch.is_array() && target.is_some()) {
            build.doubt_all(entry, UNREADABLE);
            continue;
        }
        let slots = select(build, entry, target, &patch);
        let listed = Rc::new(ListedPatch { patch: address, entry: entry.clone() });
        for slot in slots {
            let Some(resource) = build.resources.get_mut(slot) else { continue };
            let (origin, kind) = (resource.lineage.origin.clone(), resource.id.kind.clone());
            build.log.applied.push(AppliedPatch { listed: listed.clone(), origin, kind });
            build.patched.insert(slot);
            if !patch_one(workspace, resource, &patch, &listed, &written["options"]) {
                build.resources.remove(slot);
            }
        }
    }
}

/// A deployer's own patches, and then those that it was given.
pub fn apply_overlay(build: &mut Accumulation, overlay: &Overlay) {
    for entry in overlay.written_patches(build.workspace) {
        apply(build, &entry, &build.workspace.get(&entry));
    }
    for entry in &overlay.computed_patches {
        apply_computed(build, &overlay.patch_list(), entry);
    }
}

/// Such a patch cannot change with a migration, so the pods whose devices it may touch become unknown.
fn apply_computed(build: &mut Accumulation, list: &Address, entry: &Value) {
    const FIXED: &str = "a patch that is generated for this deployer may change its devices";
    let (workspace, target) = (build.workspace, entry.get("target").filter(|it| it.is_object()));
    let patches = yaml::values(entry["patch"].text()).unwrap_or_default();
    if patches.is_empty() || !patches.iter().all(|patch| patch.is_object() || patch.is_array()) {
        return build.doubt_all(list, UNREADABLE);
    }
    let listed = Rc::new(ListedPatch { patch: list.clone(), entry: list.clone() });
    for patch in &patches {
        for slot in select(build, list, target, patch) {
            let Some(resource) = build.resources.get_mut(slot) else { continue };
            if !patch_one(workspace, resource, patch, &listed, &entry["options"]) {
                build.resources.remove(slot);
                continue;
            }
            resource.patches.pop();
            let is_of_flux = resource.value.group().ends_with("toolkit.fluxcd.io");
            if resource.may_hold_pods && !is_of_flux && may_touch_devices(patch) {
                resource.doubt(DataPath::ROOT, &workspace.unknown(list, FIXED));
            }
        }
    }
}

fn select(
    build: &mut Accumulation,
    entry: &Address,
    target: Option<&Value>,
    patch: &Value,
) -> Vec<Slot> {
    let slots = match target {
        Some(target) => build.resources.select(&Selector::new(target), Selector::selects_for_patch),
        None => named_by(build, patch),
    };
    if !build.inherited.charts.is_empty() && may_upset_charts(target, patch, !slots.is_empty()) {
        build.obstruct_charts(entry, "this patch may change what a migration of the chart changes");
    }
    slots
}

/// The object that a patch without a target names, or failing that, its namesakes.
fn named_by(build: &mut Accumulation, patch: &Value) -> Vec<Slot> {
    let wanted = ResourceId::of(patch);
    if wanted.kind.is_empty() || wanted.name.is_empty() {
        return Vec::new();
    }
    let mut identity =
        json!({"kind": wanted.kind, "name": wanted.name, "namespace": wanted.namespace});
    let mut exact =
        build.resources.select(&Selector::exact(&identity), Selector::selects_for_replacement);
    exact.retain(|slot| {
        build.resources.get(*slot).is_some_and(|found| found.ids().any(|id| *id == wanted))
    });
    if !exact.is_empty() {
        return exact;
    }
    identity["namespace"].take();
    build.resources.select(&Selector::exact(&identity), Selector::selects_for_replacement)
}

/// Whether the patch may reach the pods of a chart, or the claim templates that it would print.
fn may_upset_charts(target: Option<&Value>, patch: &Value, has_local_match: bool) -> bool {
    let is_named = target.is_none_or(|target| crate::dra::is_subdomain(target["name"].text()));
    let takes_any_kind = target.is_some_and(|target| target["kind"].text().is_empty());
    let is_for_local_object = is_named && has_local_match;
    !is_for_local_object && (may_touch_devices(patch) || takes_any_kind && !is_named)
}

/// False if the patch deletes the object.
fn patch_one(
    workspace: &Workspace,
    resource: &mut Resource,
    patch: &Value,
    listed: &Rc<ListedPatch>,
    options: &Value,
) -> bool {
    resource.patches.push(listed.clone());
    // A patch may move the items of a list, and then what was unknown is somewhere else.
    let in_list =
        |at: &DataPath| at.0.iter().position(|step| matches!(step, crate::model::Step::Index(_)));
    let displaced = Vec::from_iter(
        resource
            .unknowns
            .iter()
            .filter(|doubt| in_list(&doubt.at).is_some())
            .map(|doubt| (doubt.clone(), doubt.at.get(&resource.value).clone())),
    );
    if let Value::Array(operations) = patch {
        let object = resource.value.to_mut();
        if let Err(why) = json_patch::apply(object, operations, &mut resource.copied) {
            resource.doubt(DataPath::ROOT, &workspace.unknown(&listed.patch, why));
        }
    } else {
        let kept = [
            ("apiVersion", false),
            ("metadata.namespace", false),
            ("kind", options["allowKindChange"] == true),
            ("metadata.name", options["allowNameChange"] == true),
        ];
        let kept = kept
            .iter()
            .filter(|(_, may_change)| !may_change)
            .map(|(field, _)| DataPath::ROOT.keys(field));
        let kept = Vec::from_iter(kept.map(|at| (at.get(&resource.value).clone(), at)));
        let report = merge::apply(resource.value_mut(), patch);
        if report.deletes_object {
            return false;
        }
        kept.into_iter().for_each(|(value, at)| restore(resource.value_mut(), &at, value));
        resource.has_merged_lists |= report.changes_lists;
        for at in report.unknown {
            resource.doubt(
                at,
                &workspace
                    .unknown(&listed.patch, "gpu2dra cannot follow a directive of this patch"),
            );
        }
    }
    for (doubt, stand_in) in displaced {
        for at in DataPath::ROOT.expand(&resource.value, &doubt.at.pattern()) {
            if *at.get(&resource.value) == stand_in {
                resource.doubt(at, &doubt.why);
            }
        }
    }
    let name = resource.id.name.clone();
    resource.update_id();
    if resource.id.name != name {
        resource.patched_name = Some((resource.id.name.clone(), listed.entry.file.clone()));
    }
    resource.value.release();
    true
}

fn restore(object: &mut Value, at: &DataPath, value: Value) {
    if !value.is_null() {
        at.set(object, value);
    } else if let (Some(Value::Object(map)), Some(key)) =
        (at.parent().get_mut(object), at.last_key())
    {
        map.shift_remove(key);
    }
}
