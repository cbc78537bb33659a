//! Writes into the objects of a chart or a program what is not known about them, where the rules see it.

use serde_json::Value;

use super::{GROUP, is_dra};
use crate::model::UNKNOWN;
use crate::render::bundle::{MERGED, OPEN, Object, Origin};
use crate::repository::Repository;

pub fn mark_doubts(object: &mut Object, repository: &Repository) {
    let Origin::Traced(parts) = &object.origin else { return };
    for (at, _) in parts {
        let Some(mark) = at.last_key().filter(|key| [OPEN, MERGED].contains(key)) else { continue };
        match at.parent().get_mut(&mut object.value) {
            Some(Value::Array(items)) if mark == OPEN => items.push(OPEN.into()),
            Some(Value::Array(items)) => items.iter_mut().for_each(|item| add(item, mark)),
            Some(value @ Value::Null) if mark == OPEN => *value = OPEN.into(),
            Some(value) => add(value, mark),
            None => {}
        }
    }
    // A template that picks its version by the cluster has a shape for each.
    let names_several = || {
        let file = repository.read(&object.path).ok()?;
        let lines = file.text.get(object.extent.range())?.lines();
        let versions = lines.filter(|line| line.starts_with("apiVersion"));
        Some(versions.flat_map(|line| line.matches(GROUP)).count() > 1)
    };
    if is_dra(&object.value) && names_several() == Some(true) {
        object.value["apiVersion"] = UNKNOWN.to_string().into();
    }
}

fn add(mapping: &mut Value, mark: &str) {
    if let Value::Object(entries) = mapping {
        entries.insert(mark.into(), Value::Null);
    }
}
