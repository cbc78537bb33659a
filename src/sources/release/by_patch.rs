//! Migrates a release with a patch on what its chart prints.
//!
//! A JSON patch keeps the pod's other tolerations and claims, and tests what it relies on. Its target
//! may match nothing without a word, so an empty merge patch beside it names the same object.

use serde_json::{Value, json};

use super::installation::Installation;
use super::patches::{self, Patch};
use super::proposal::{DocumentEdit, Proposal};
use super::rendered::RenderedObject;
use super::values::Operation;
use super::{advice, companion};
use crate::deploy::{Deployer, Written};
use crate::migrate::{Migrated, SIDES};
use crate::model::{Data, DataPath, Problem, Step};
use crate::render::kustomize::json_patch::pointer;
use crate::syntax::yaml::{self, Style};

pub fn propose(
    release: &Installation,
    decided: &[(&RenderedObject, &Migrated)],
) -> Result<Proposal, Problem> {
    let (deployer, declaration) = (release.release.deployer, &release.release.declaration);
    let style = release.documents.get(declaration).map(|it| it.tree.style()).unwrap_or_default();
    let text = |body: &Value| yaml::emit(body, &Style { json: false, newline: "\n", ..style });
    companion::require_editable(release)?;
    let mut entries = Vec::new();
    for (object, migrated) in decided {
        can_be_named(release, object)?;
        let (guard, target) = identity(object);
        let operations = Value::from(operations(&object.value, &migrated.object));
        entries.extend(match deployer {
            Deployer::Helmfile => [
                ("strategicMergePatches", guard),
                ("jsonPatches", json!({"target": target, "patch": operations})),
            ],
            _ => [
                ("patches", json!({"patch": format!("# Fails if the chart renames this workload.\n{}", text(&guard))})),
                ("patches", json!({"target": target, "patch": text(&operations)})),
            ],
        });
    }
    if deployer == Deployer::Flux {
        let patches = Vec::from_iter(entries.drain(..).map(|(_, entry)| entry));
        entries.push(("spec.postRenderers", json!({"kustomize": {"patches": patches}})));
    }
    let appends = entries
        .into_iter()
        .map(|(key, entry)| (DataPath::ROOT.keys(key), Operation::Append(entry)));
    let (appends, mut lister) = (Vec::from_iter(appends), release.patch_lister());
    appends.iter().for_each(|(at, operation)| operation.apply(&mut lister, at));
    let patches: Vec<Patch> = patches::listed(release.release, &lister, release.cx.repository)
        .map_err(|why| advice::unknown(&why))?;

    let at = if deployer == Deployer::Kustomize { DataPath::ROOT } else { declaration.at.clone() };
    let mut proposal = Proposal {
        edits: vec![DocumentEdit::new(Written { at, ..declaration.clone() }, appends)],

        layers: release.layers(),
        patches: Some(patches),
        ..Proposal::of(decided.iter().map(|(_, migrated)| *migrated))
    };
    if companion::variable_name(release).is_some() {
        return Err(advice::unsafe_edit(
            "a patch must name the workload, and the release's name is a variable",
        ));
    }
    companion::deploy(release, &mut proposal)?;
    Ok(proposal)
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
    if printed_namespace.is_some()
        && value.namespace().is_none()
        && release.release.deployer != Deployer::Kustomize
    {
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
    let add = |path: String, value: &Value| json!({"op": "add", "path": path, "value": value});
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
            changes.extend(added.iter().map(|item| add(format!("{}/-", pointer(&at)), item)));
        } else {
            // This would replace a list that the chart prints later.
            test(&at);
            changes.push(add(pointer(&at), new));
        }
    }
    [tests, changes].concat()
}
