//! Migrates a release with a patch on what its chart prints.
//!
//! A JSON patch keeps the pod's other tolerations and claims, and tests what it relies on. Its target
//! may match nothing without a word, so an empty merge patch beside it names the same object.

use serde_json::{Value, json};

use super::installation::Installation;
use super::pod_values::PodValues;
use super::present::PresentTemplates;
use super::proposal::{DocumentEdit, Proposal};
use super::rendered::RenderedObject;
use super::values::Operation;
use super::{advice, companion, names, patches, repatch, tested};
use crate::deploy::Deployer;
use crate::migrate::{Migrated, SIDES};
use crate::model::{Data, DataPath, Problem, Step};
use crate::render::kustomize::json_patch::pointer;
use crate::syntax::yaml::{self, Style};

pub fn propose(
    release: &Installation,
    present: &PresentTemplates,
    decided: &[(&RenderedObject, &Migrated)],
) -> Result<Proposal, Problem> {
    companion::require_editable(release)?;
    if names::variable_name(release).is_some() {
        let cause = "a patch must name the workload, and the release's name is a variable";
        return Err(advice::unsafe_edit(cause));
    }
    let old = release.patches().map_err(advice::unknown)?;
    let (mut amended, mut entries) = (old.to_vec(), Vec::new());
    let mut added = Vec::new();
    for (object, migrated) in decided {
        let mut patched = object.value.clone();
        for patch in amended.iter_mut().filter(|patch| repatch::is_for(patch, &object.value)) {
            repatch::amend(patch, &mut patched, &migrated.object);
        }
        let operations = operations(&patched, &migrated.object);
        if operations.iter().any(|operation| operation["op"] != "test") {
            can_be_named(release, object)?;
            added.push((object, operations));
        }
    }
    let mut given = tested::in_values(release);
    let printed = || release.rendering().iter().flatten().flatten();
    for patch in
        amended.iter().filter(|patch| printed().any(|it| repatch::is_for(patch, &it.value)))
    {
        tested::take_from(&mut given, patch);
    }
    let pod_values = PodValues::of(release);
    for (object, mut operations) in added {
        tested::mark(&mut given, &mut operations);
        pod_values.mark(&mut operations);
        entries.extend(new_entries(release, object, operations.into()));
    }
    if release.release.deployer == Deployer::Flux && !entries.is_empty() {
        let patches = Vec::from_iter(entries.drain(..).map(|(_, entry)| entry));
        entries.push(("spec.postRenderers", json!({"kustomize": {"patches": patches}})));
    }
    let appends = entries
        .into_iter()
        .map(|(key, entry)| (DataPath::ROOT.keys(key), Operation::Append(entry)));
    let (appends, mut listed) = (Vec::from_iter(appends), release.patch_lister());
    appends.iter().for_each(|(at, operation)| operation.apply(&mut listed, at));
    let mut patches = patches::listed(release.release, &listed, release.cx.repository)
        .map_err(|why| advice::unknown(&why))?;

    let lister = release.written_lister();
    let mut edits = vec![DocumentEdit::new(lister.clone(), appends)];
    for (old, new) in old.iter().zip(amended).filter(|(old, new)| *old != new) {
        let elsewhere = || advice::unsafe_edit("its patch has been moved to a file of its own");
        edits.push(repatch::edit(&lister, &listed, old, &new).ok_or_else(elsewhere)?);
        patches.iter_mut().filter(|patch| *patch == old).for_each(|patch| patch.clone_from(&new));
    }
    let mut proposal = Proposal {
        edits,
        layers: release.layers(),
        patches: Some(patches),
        ..Proposal::of(decided.iter().map(|(_, migrated)| *migrated))
    };
    companion::deploy_templates(release, present, &mut proposal)?;
    Ok(proposal)
}

/// The guard and the patch, each with the list that it goes into.
fn new_entries(
    release: &Installation,
    object: &RenderedObject,
    operations: Value,
) -> [(&'static str, Value); 2] {
    let parsed = release.documents.get(&release.release.declaration);
    let style = parsed.map(|it| it.tree.style()).unwrap_or_default();
    let text = |body: &Value| yaml::emit(body, &Style { json: false, newline: "\n", ..style });
    let (guard, target) = identity(object);
    if release.release.deployer == Deployer::Helmfile {
        let patch = json!({"target": target, "patch": operations});
        return [("strategicMergePatches", guard), ("jsonPatches", patch)];
    }
    let guard = format!("# Fails if the chart renames this workload.\n{}", text(&guard));
    let patch = json!({"target": target, "patch": text(&operations)});
    [("patches", json!({"patch": guard})), ("patches", patch)]
}

fn can_be_named(release: &Installation, object: &RenderedObject) -> Result<(), Problem> {
    let RenderedObject { value, unknowns, printed_namespace } = object;
    let doubt = ["metadata.name", "metadata.namespace"]
        .iter()
        .find_map(|key| unknowns.at(value, &DataPath::ROOT.keys(key)));
    if let Some(doubt) = doubt {
        return Err(advice::unknown(&doubt.why));
    }
    let is_flux = release.release.deployer == Deployer::Flux;
    if printed_namespace.is_some() && value.namespace().is_none() && !release.shares_patches() {
        let message = "a patch must name the workload's namespace, which is not known".into();
        return Err(advice::external(message, "name it in the release"));
    }
    if is_flux && !value["metadata"]["annotations"]["helm.sh/hook"].is_null() {
        let message =
            format!("`{}` is a Helm hook, which post-renderers may not see", value.name());
        return Err(advice::external(
            message,
            "copy the chart into this repository, where gpu2dra migrates it",
        ));
    }
    Ok(())
}

/// A merge patch that only names the object, and a target for it.
fn identity(object: &RenderedObject) -> (Value, Value) {
    let value = &object.value;
    let (kind, name) = (&value["kind"], value.name());
    let mut guard =
        json!({"apiVersion": value["apiVersion"], "kind": kind, "metadata": {"name": name}});
    let version = value["apiVersion"].text().rsplit('/').next();
    let mut target =
        json!({"group": value.group(), "version": version, "kind": kind, "name": name});
    if value.group().is_empty() {
        Operation::Remove.apply(&mut target, &DataPath::ROOT.key("group"));
    }
    if let Some(namespace) = object.printed_namespace.as_deref() {
        guard["metadata"]["namespace"] = namespace.into();
        target["namespace"] = namespace.into();
    }
    (guard, target)
}

/// Tests first, so that a chart or values that have changed stop the release.
fn operations(before: &Value, after: &Value) -> Vec<Value> {
    let (mut tests, mut changes) = (Vec::new(), Vec::new());
    let mut test = |at: &DataPath| {
        let operation = json!({"op": "test", "path": pointer(at), "value": at.get(before)});
        if !tests.contains(&operation) {
            tests.push(operation);
        }
    };

    for at in DataPath::differences(before, after) {
        let items = (1..at.0.len()).filter(|depth| matches!(at.0[depth - 1], Step::Index(_)));
        let names = items.map(|depth| DataPath(at.0[..depth].to_vec()).key("name"));
        names.filter(|name| name.get(before).is_string()).for_each(|name| test(&name));

        let (old, new) = (at.get(before), at.get(after));
        if new.is_null() {
            // An emptied `limits` stays, with whatever the values add to it later.
            let is_side = at.last_key().is_some_and(|key| SIDES.contains(&key));
            let gone = if is_side { at.expand(before, "*") } else { vec![at] };
            for at in gone {
                test(&at);
                changes.push(json!({"op": "remove", "path": pointer(&at)}));
            }
        } else if let Some(added) = new.items().strip_prefix(old.items()).filter(|_| old.is_array())
        {
            let end = format!("{}/-", pointer(&at));
            changes.extend(added.iter().map(|it| json!({"op": "add", "path": end, "value": it})));
        } else {
            // Without the test, this would overwrite whatever the chart comes to print there.
            test(&at);
            let operation = if old.is_null() { "add" } else { "replace" };
            changes.push(json!({"op": operation, "path": pointer(&at), "value": new}));
        }
    }
    [tests, changes].concat()
}
