//! JSON 6902 patches, with the leniencies of the library that Kustomize uses.

use serde_json::{Map, Value};

use crate::model::{DataPath, Step};
use crate::render::kustomize::resource::CopyBudget;

/// Applies `operations` in order. The error names the operation that failed.
pub fn apply(
    object: &mut Value,
    operations: &[Value],
    budget: &mut CopyBudget,
) -> Result<(), String> {
    operations.iter().try_for_each(|operation| {
        if operation["from"].is_string() {
            let source = find(object, &keys(&operation["from"]));
            if source.is_some_and(|source| !budget.spend(source, keys(&operation["path"]).len())) {
                return Err(CopyBudget::EXCEEDED.to_owned());
            }
        }
        apply_one(object, operation).ok_or_else(|| {
            let field = |name| operation[name].as_str().unwrap_or("?");
            format!("`{} {}` does not apply", field("op"), field("path"))
        })
    })
}

/// The keys of a JSON pointer. Kustomize ignores whatever stands before the first slash.
pub fn keys(pointer: &Value) -> Vec<String> {
    let parts = pointer.as_str().unwrap_or_default().split('/').skip(1);
    parts.map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

pub fn pointer(path: &DataPath) -> String {
    let part = |step: &Step| match step {
        Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
        Step::Index(index) => format!("/{index}"),
    };
    path.0.iter().map(part).collect()
}

fn apply_one(object: &mut Value, operation: &Value) -> Option<()> {
    let (path, from) = (keys(&operation["path"]), keys(&operation["from"]));
    let value = &operation["value"];
    match operation["op"].as_str()? {
        "add" => add(object, &path, value.clone()),
        "remove" => remove(object, &path).map(drop),
        "replace" => {
            *slot(object, &path)? = value.clone();
            Some(())
        }
        "move" => {
            let moved = remove(object, &from)?;
            add(object, &path, moved)
        }
        "copy" => {
            let copied = read(object, &from)?;
            add(object, &path, copied)
        }
        "test" => (read(object, &path)? == *value).then_some(()),
        _ => None,
    }
}

/// A negative index counts from the end.
fn position(key: &str, length: usize) -> Option<usize> {
    let index: isize = key.parse().ok()?;
    let index = usize::try_from(index).ok().or_else(|| length.checked_add_signed(index))?;
    (index < length).then_some(index)
}

fn find<'v>(object: &'v mut Value, path: &[String]) -> Option<&'v mut Value> {
    path.iter().try_fold(object, |node, key| match node {
        Value::Array(items) => position(key, items.len()).map(|index| &mut items[index]),
        node => node.get_mut(key),
    })
}

/// A missing last key reads as null.
fn read(object: &mut Value, path: &[String]) -> Option<Value> {
    let (key, parents) = path.split_last()?;
    match find(object, parents)? {
        Value::Object(map) => Some(map.get(key).cloned().unwrap_or_default()),
        list => find(list, std::slice::from_ref(key)).cloned(),
    }
}

/// A missing last key is created, which is how `replace` quietly brings a removed limit back.
fn slot<'v>(object: &'v mut Value, path: &[String]) -> Option<&'v mut Value> {
    let Some((key, parents)) = path.split_last() else { return Some(object) };
    match find(object, parents)? {
        Value::Object(map) => Some(map.entry(key).or_insert(Value::Object(Map::new()))),
        list => find(list, std::slice::from_ref(key)),
    }
}

fn add(object: &mut Value, path: &[String], value: Value) -> Option<()> {
    let (key, parents) = path.split_last()?;
    match find(object, parents)? {
        Value::Object(map) => drop(map.insert(key.clone(), value)),
        Value::Array(items) if key == "-" => items.push(value),
        Value::Array(items) => items.insert(position(key, items.len() + 1)?, value),
        _ => return None,
    }
    Some(())
}

fn remove(object: &mut Value, path: &[String]) -> Option<Value> {
    let (key, parents) = path.split_last()?;
    match find(object, parents)? {
        Value::Object(map) => map.shift_remove(key),
        Value::Array(items) => position(key, items.len()).map(|index| items.remove(index)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn patched(operation: Value) -> Result<Value, String> {
        let mut object = json!({"limits": {"a/b": 1}, "list": [1, 2]});
        apply(&mut object, &[operation], &mut CopyBudget::default()).map(|()| object)
    }

    #[test]
    fn replace_creates_a_missing_key_but_not_a_missing_parent() {
        let created = patched(json!({"op": "replace", "path": "/limits/c~1d", "value": 2}));
        assert_eq!(created.unwrap()["limits"], json!({"a/b": 1, "c/d": 2}));
        assert!(patched(json!({"op": "replace", "path": "/requests/c", "value": 2})).is_err());
    }

    #[test]
    fn remove_fails_on_a_missing_key() {
        let error = patched(json!({"op": "remove", "path": "/limits/x"})).unwrap_err();
        assert_eq!(error, "`remove /limits/x` does not apply");
    }

    #[test]
    fn lists_take_a_dash_and_negative_indices() {
        let list = |operation| patched(operation).unwrap()["list"].clone();
        assert_eq!(list(json!({"op": "add", "path": "/list/-", "value": 3})), json!([1, 2, 3]));
        assert_eq!(list(json!({"op": "add", "path": "/list/0", "value": 3})), json!([3, 1, 2]));
        assert_eq!(list(json!({"op": "remove", "path": "/list/-1"})), json!([1]));
        assert!(patched(json!({"op": "add", "path": "/list/3", "value": 3})).is_err());
    }

    #[test]
    fn copies_of_copies_stop_at_the_limit() {
        let doubling = vec![json!({"op": "copy", "from": "/list", "path": "/list/-"}); 60];
        let result = apply(&mut json!({"list": [1]}), &doubling, &mut CopyBudget::default());
        assert_eq!(result.unwrap_err(), CopyBudget::EXCEEDED);
    }

    #[test]
    fn move_renames_a_key() {
        let moved = patched(json!({"op": "move", "from": "/limits/a~1b", "path": "/limits/c"}));
        assert_eq!(moved.unwrap()["limits"], json!({"c": 1}));
    }
}
