//! Kustomize patches that change a quota's legacy key, and so must change its twin too.

use serde_json::Value;

use crate::model::{Data, DataPath};
use crate::syntax::yaml;
use crate::text;

pub(super) const NEEDLE: &str = "/hard/requests.";

/// Adds the twin of each key that `twin` has one for, in JSON patches and in patches inside strings.
/// `None` if such a string cannot be edited.
pub(super) fn add_twins(document: &mut Value, twin: &dyn Fn(&str) -> Option<String>) -> Option<()> {
    let mut strings = Vec::new();
    DataPath::walk(document, &mut |at, value| {
        strings.extend(
            Some(at).filter(|at| is_patch(at) && value.text().contains("requests.")).cloned(),
        )
    });
    for at in strings {
        let slot = at.get_mut(document)?;
        let mut edits = Vec::new();
        for inline in yaml::parse(slot.text()).ok()? {
            let mut patch = inline.value().ok()?;
            add_operations(&mut patch, twin);
            if let Some(Value::Object(hard)) = DataPath::ROOT.keys("spec.hard").get_mut(&mut patch)
            {
                let twins: Vec<_> = hard
                    .iter()
                    .filter_map(|(key, value)| Some((twin(key)?, value.clone())))
                    .collect();
                for (key, value) in twins {
                    hard.entry(key).or_insert(value);
                }
            }
            edits.extend(inline.edit(&patch).ok()?);
        }
        *slot = text::apply(slot.text(), &edits)?.into();
    }
    add_operations(document, twin);
    Some(())
}

fn is_patch(at: &DataPath) -> bool {
    at.last_key() == Some("patch") || at.parent().last_key() == Some("patchesStrategicMerge")
}

fn add_operations(patch: &mut Value, twin: &dyn Fn(&str) -> Option<String>) {
    let Value::Array(operations) = patch else { return };
    let twin_operation = |operation: &Value| {
        let key = operation["path"].text().strip_prefix("/spec/hard/")?.replace("~1", "/");
        let mut twin_operation = operation.clone();
        twin_operation["path"] = format!("/spec/hard/{}", twin(&key)?.replace('/', "~1")).into();
        operations
            .iter()
            .all(|other| other["path"] != twin_operation["path"])
            .then_some(twin_operation)
    };
    let added: Vec<Value> = operations.iter().filter_map(twin_operation).collect();
    operations.extend(added);
}
