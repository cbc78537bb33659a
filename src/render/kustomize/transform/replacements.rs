//! `replacements`: copies a field of one object into others.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::field_path::{FieldPath, FoundField};
use crate::model::{Data, DataPath, Unknown};
use crate::render::kustomize::accumulation::Accumulation;
use crate::render::kustomize::address::{Address, ObjectOrigin};
use crate::render::kustomize::build::ReplacementFailure;
use crate::render::kustomize::keys;
use crate::render::kustomize::reach::path_may_reach_devices;
use crate::render::kustomize::resource::{CopyBudget, ReplacedField, Resource, scalar_text};
use crate::render::kustomize::selector::Selector;
use crate::render::kustomize::workspace::Workspace;

const DEFAULT_PATH: &str = "metadata.name";
/// Shown in place of a value that is unknown.
const STAND_IN: &str = "$(replacement)";

/// One entry of a list of replacements, which may name a file of them beside `kustomization`.
pub fn apply(build: &mut Accumulation, kustomization: &Address, entry: &Address, written: &Value) {
    let workspace = build.workspace;
    let Some(path) = written.get("path") else { return replace(build, entry, written) };
    let documents = workspace.file(kustomization, path).and_then(|file| workspace.documents(&file));
    let Some(document) = documents.and_then(|documents| documents.into_iter().next()) else {
        return build
            .doubt_all(entry, "this replacement cannot be read, so what it changes is unknown");
    };
    let value = keys::normalized(&workspace.get(&document));
    for at in DataPath::ROOT.expand(&value, if value.is_array() { "*" } else { "" }) {
        match keys::unmodelled(&json!({"replacements": [at.get(&value)]})) {
            Some(_) => build.doubt_all(
                &document.join(&at),
                "this replacement has a key that gpu2dra does not know",
            ),
            None => replace(build, &document.join(&at), at.get(&value)),
        }
    }
}

/// What a replacement has read.
struct CopiedValue<'r> {
    replacement: &'r Address,
    value: Result<Value, Arc<Unknown>>,
    source: Option<ObjectOrigin>,
}

fn replace(build: &mut Accumulation, address: &Address, replacement: &Value) {
    let copied = read_source(build, address, replacement);
    for target in replacement["targets"].items() {
        let written = target["fieldPaths"].items().iter().map(Data::text);
        let default = Some(DEFAULT_PATH).filter(|_| target["fieldPaths"].items().is_empty());
        let paths = Vec::from_iter(written.chain(default).map(FieldPath::parse));
        if target["select"]["kind"].is_null() && target["select"]["name"].is_null()
            || paths
                .iter()
                .any(|path| path_may_reach_devices(&path.0) || path.0 == ["metadata", "namespace"])
        {
            build.obstruct_charts(
                address,
                "this replacement may write what a migration of the chart changes",
            );
        }
        let rejects = Vec::from_iter(target["reject"].items().iter().map(Selector::new));
        for slot in build
            .resources
            .select(&Selector::new(&target["select"]), Selector::selects_for_replacement)
        {
            let Some(resource) = build.resources.get_mut(slot) else { continue };
            if rejects.iter().any(|reject| reject.rejects(resource)) {
                continue;
            }
            for path in &paths {
                if !copied.write(build.workspace, resource, path, &target["options"]) {
                    build.log.failures.push(ReplacementFailure {
                        replacement: address.clone(),
                        about: [resource.lineage.origin.clone()].into(),
                        why: "a replacement would not find the field that it writes",
                    });
                }
            }
        }
    }
}

fn read_source<'r>(
    build: &mut Accumulation,
    address: &'r Address,
    replacement: &Value,
) -> CopiedValue<'r> {
    if let Some(value) = replacement.get("sourceValue") {
        return CopiedValue {
            replacement: address,
            value: Ok(scalar_text(value).into()),
            source: None,
        };
    }
    let source = &replacement["source"];
    let path = FieldPath::parse(source["fieldPath"].as_str().unwrap_or(DEFAULT_PATH));
    let slots = build.resources.select(&Selector::exact(source), Selector::selects_for_replacement);
    if slots.is_empty() && (path_may_reach_devices(&path.0) || source["kind"].is_null()) {
        build.obstruct_charts(
            address,
            "this replacement may read what a migration of the chart changes",
        );
    }
    let matches = Vec::from_iter(slots.iter().filter_map(|slot| build.resources.get(*slot)));
    let about = BTreeSet::from_iter(matches.iter().map(|found| found.lineage.origin.clone()));
    let read = match matches[..] {
        [found] => read_field(found, &path, &source["options"])
            .ok_or("a replacement would not find the field that it reads"),
        _ => Err("a replacement would not have exactly one source"),
    };
    let source = about.first().cloned();
    let value = read.unwrap_or_else(|why| {
        build.log.failures.push(ReplacementFailure { replacement: address.clone(), about, why });
        let data = DataPath::ROOT.key("data");
        let generated = matches.first().filter(|_| path.0.first().is_some_and(|key| key == "data"));
        let unread_data =
            generated.and_then(|it| Some(it.unknowns.at(&it.value, &data)?.why.clone()));
        let not_found = "the source of this replacement cannot be found";
        Err(unread_data.unwrap_or_else(|| build.workspace.unknown(address, not_found)))
    });
    CopiedValue { replacement: address, value, source }
}

/// `None` if there is no such field.
fn read_field(
    resource: &Resource,
    path: &FieldPath,
    options: &Value,
) -> Option<Result<Value, Arc<Unknown>>> {
    let at = path.find(&resource.value)?;
    if let Some(doubt) = resource.unknowns.within(&resource.value, &at) {
        return Some(Err(doubt.why.clone()));
    }
    let value = at.get(&resource.value);
    Some(Ok(match options["delimiter"].text() {
        "" => value.clone(),
        delimiter => {
            let index = usize::try_from(options["index"].as_i64().unwrap_or(0)).ok()?;
            scalar_text(value).split(delimiter).nth(index)?.into()
        }
    }))
}

impl CopiedValue<'_> {
    /// False if the object has no such field.
    fn write(
        &self,
        workspace: &Workspace,
        resource: &mut Resource,
        path: &FieldPath,
        options: &Value,
    ) -> bool {
        let fields = path.find_all(resource.value_mut(), options["create"] == true);
        for field in &fields {
            match field {
                FoundField::Whole(at) => self.write_field(workspace, resource, at, options),
                FoundField::InsideString(at) => {
                    let cause = "this replacement changes YAML or JSON inside a string";
                    resource.doubt(at.clone(), &workspace.unknown(self.replacement, cause));
                }
            }
        }
        resource.update_id();
        !fields.is_empty()
    }

    fn write_field(
        &self,
        workspace: &Workspace,
        resource: &mut Resource,
        at: &DataPath,
        options: &Value,
    ) {
        let (replacement, source) = (self.replacement.clone(), self.source.clone());
        resource.replaced.push(ReplacedField { at: at.clone(), replacement, source });
        let old = at.get(&resource.value);
        let value = match &self.value {
            Ok(value) => combined(old, value, options),
            Err(why) => {
                // Patches must still find the object by its name.
                let is_identity = at.parent() == DataPath::ROOT.key("metadata");
                if !(is_identity && old.is_string() || old.is_object() || old.is_array()) {
                    at.set(resource.value_mut(), STAND_IN.into());
                }
                return resource.doubt(at.clone(), why);
            }
        };
        if resource.copied.spend(&value, at.0.len()) {
            at.set(resource.value_mut(), value);
        } else {
            resource
                .doubt(DataPath::ROOT, &workspace.unknown(self.replacement, CopyBudget::EXCEEDED));
        }
    }
}

/// What a field holds once `new` is written to it. A scalar keeps its type.
fn combined(old: &Value, new: &Value, options: &Value) -> Value {
    if [old, new].iter().any(|value| value.is_object() || value.is_array()) {
        return new.clone();
    }
    let (mut text, delimiter) = (scalar_text(new), options["delimiter"].text());
    if !delimiter.is_empty() {
        let old = scalar_text(old);
        let mut parts = Vec::from_iter(old.split(delimiter));
        match usize::try_from(options["index"].as_i64().unwrap_or(0)) {
            Ok(index) if index < parts.len() => parts[index] = &text,
            Ok(_) => parts.push(&text),
            Err(_) => parts.insert(0, &text),
        }
        text = parts.join(delimiter);
    }
    match serde_json::from_str(&text) {
        Ok(typed @ (Value::Number(_) | Value::Bool(_))) if !old.is_string() => typed,
        _ => text.into(),
    }
}
