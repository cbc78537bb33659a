//! The field paths of replacements, such as `spec.containers.[name=main].args.0`.

use regex::Regex;
use serde_json::{Value, json};

use crate::model::{Data, DataPath};
use crate::render::kustomize::resource::scalar_text;

pub struct FieldPath(pub Vec<String>);

/// A field that a path leads to.
pub enum FoundField {
    Whole(DataPath),
    /// The path goes on in YAML or JSON inside this string.
    InsideString(DataPath),
}

impl FieldPath {
    /// A dot is part of a key after a backslash, and between brackets.
    pub fn parse(text: &str) -> Self {
        let mut keys: Vec<String> = Vec::new();
        for part in text.strip_prefix('.').unwrap_or(text).split('.') {
            match keys.last_mut() {
                Some(last)
                    if last.ends_with('\\') || last.starts_with('[') && !last.ends_with(']') =>
                {
                    *last = format!("{}.{part}", last.strip_suffix('\\').unwrap_or(last));
                }
                _ => keys.push(part.to_owned()),
            }
        }
        for key in keys.iter_mut().filter(|key| key.starts_with('[') && !key.contains('=')) {
            *key = key.trim_matches(['[', ']']).to_owned();
        }
        Self(keys)
    }

    /// The field that a source reads.
    pub fn find(&self, object: &Value) -> Option<DataPath> {
        let at = self.0.iter().try_fold(DataPath::ROOT, |at, key| {
            let Value::Array(items) = at.get(object) else { return Some(at.key(key)) };
            let index = match item_filter(key) {
                Some((field, wanted)) => {
                    items.iter().position(|item| item_text(item, field) == wanted)
                }
                None if key == "-" => items.len().checked_sub(1),
                None => key.parse().ok(),
            };
            Some(at.index(index?))
        });
        at.filter(|at| !at.get(object).is_null())
    }

    /// The fields that a target writes. With `create`, those that are missing are added as null.
    pub fn find_all(&self, object: &mut Value, create: bool) -> Vec<FoundField> {
        let mut found = Vec::new();
        if self.0.len() <= crate::syntax::yaml::MAX_DEPTH {
            descend(object, &self.0, DataPath::ROOT, create, &mut found);
        }
        found
    }
}

fn descend(
    node: &mut Value,
    keys: &[String],
    at: DataPath,
    create: bool,
    found: &mut Vec<FoundField>,
) {
    let Some((key, rest)) = keys.split_first() else { return found.push(FoundField::Whole(at)) };
    if node.is_null() && create {
        let is_list = item_filter(key).is_some() || key.parse::<usize>().is_ok();
        *node = if is_list { json!([]) } else { json!({}) };
    }
    match node {
        Value::String(_) => found.push(FoundField::InsideString(at)),
        Value::Object(map) if create || map.contains_key(key) => {
            descend(map.entry(key).or_insert(Value::Null), rest, at.key(key), create, found)
        }
        Value::Array(items) => {
            for index in chosen_items(items, key, create) {
                descend(&mut items[index], rest, at.index(index), create, found);
            }
        }
        _ => {}
    }
}

fn chosen_items(items: &mut Vec<Value>, key: &str, create: bool) -> Vec<usize> {
    if let Some((field, wanted)) = item_filter(key) {
        // In a target, the value is a regular expression, and it is not anchored.
        let Ok(pattern) = Regex::new(wanted) else { return Vec::new() };
        let matches =
            (0..items.len()).filter(|index| pattern.is_match(&item_text(&items[*index], field)));
        let mut matches = Vec::from_iter(matches);
        if matches.is_empty() && create {
            matches.push(items.len());
            items.push(if field.is_empty() { wanted.into() } else { json!({field: wanted}) });
        }
        return matches;
    }
    if key == "*" {
        return (0..items.len()).collect();
    }
    let index = key.parse::<usize>().ok();
    if create && index == Some(items.len()) {
        items.push(Value::Null);
    }
    Vec::from_iter(index.filter(|index| *index < items.len()))
}

/// The two sides of `[field=value]`. The field is empty in a list of scalars.
fn item_filter(key: &str) -> Option<(&str, &str)> {
    key.strip_prefix('[')?.strip_suffix(']')?.split_once('=')
}

fn item_text(item: &Value, field: &str) -> String {
    if field.is_empty() { item.text().to_owned() } else { scalar_text(&item[field]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_in_keys_are_escaped_or_bracketed() {
        let keys = FieldPath::parse(r"a\.b.[name=c.d].[nvidia.com/gpu].0").0;
        assert_eq!(keys, ["a.b", "[name=c.d]", "nvidia.com/gpu", "0"]);
    }
}
