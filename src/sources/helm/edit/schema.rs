//! The switch, in a chart's `values.schema.json`.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::switch::{DESCRIPTION, KEY as SWITCH};
use crate::model::{Change, DataPath};
use crate::sources::helm::helper::text::WIDTH;
use crate::syntax::yaml;
use crate::text::{Edit, SourceFile, lines};

/// The switch's own properties. The editor would give them five lines, so it writes a placeholder.
const PROPERTIES: &str = r#"{ "enabled": { "type": "boolean" } }"#;
const PLACEHOLDER: &str = "gpu2dra properties";

/// `scopes` are where the schema's values hold the chart's: the root in its own schema, which describes
/// the switch. That of a parent only has to admit it. `None` if the schema needs no change.
pub fn open(file: &SourceFile, scopes: &BTreeSet<DataPath>) -> Result<Option<Change>, yaml::Error> {
    let documents = yaml::parse(&file.text)?;
    let Some(document) = documents.first() else { return Ok(None) };
    let old = document.value()?;
    let mut new = old.clone();
    let switch = json!({"type": "object", "description": DESCRIPTION, "properties": PLACEHOLDER});
    for scope in scopes {
        admit(&mut new, scope, SWITCH, &switch, scope.0.is_empty());
    }
    admit(&mut new, &DataPath::ROOT, "global", &json!({"type": "object"}), false);
    admit(&mut new, &DataPath::ROOT.key("global"), SWITCH, &switch, false);
    if new == old {
        return Ok(None);
    }
    let mut edits = document.edit(&new)?;
    for edit in &mut edits {
        edit.text = edit.text.replace(&Value::from(PLACEHOLDER).to_string(), PROPERTIES);
    }
    spare_long_line(&file.text, &mut edits);
    Ok(Some(Change::edit(file, edits)))
}

/// Adds a property to each schema of the value at `at` that allows no others, and `always` to the first.
fn admit(root: &mut Value, at: &DataPath, name: &str, property: &Value, always: bool) {
    let of_root = with_parts(root, vec![DataPath::ROOT]);
    let schemas = at.0.iter().fold(of_root, |above, step| {
        let step = DataPath(vec![step.clone()]);
        with_parts(root, above.iter().map(|it| it.key("properties").join(&step)).collect())
    });
    let own = schemas
        .iter()
        .find(|it| it.get(root)["$ref"].as_str().is_none_or(|it| !it.starts_with("#/")))
        .cloned();
    for schema in schemas {
        let is_closed = ["additionalProperties", "unevaluatedProperties"]
            .iter()
            .any(|key| schema.get(root)[key] == false);
        let slot = schema.key("properties").key(name);
        if (is_closed || always && own.as_ref() == Some(&schema)) && slot.get(root).is_null() {
            slot.set(root, property.clone());
        }
    }
}

/// These schemas, and then those that they refer to or combine.
fn with_parts(root: &Value, mut schemas: Vec<DataPath>) -> Vec<DataPath> {
    let (mut seen, mut next) = (HashSet::<_>::from_iter(schemas.clone()), 0);
    while let Some(at) = schemas.get(next).cloned() {
        let reference = at.get(root)["$ref"].as_str().and_then(|it| it.strip_prefix("#/"));
        let referred =
            reference.map(|it| it.split('/').fold(DataPath::ROOT, |at, key| at.key(key)));
        let combined = ["allOf.*", "anyOf.*", "oneOf.*"].iter().flat_map(|it| at.expand(root, it));
        schemas.extend(referred.into_iter().chain(combined).filter(|it| seen.insert(it.clone())));
        next += 1;
    }
    schemas
}

/// Moves a new last entry above the old one, if that one's line has no room for a comma.
fn spare_long_line(text: &str, edits: &mut Vec<Edit>) -> Option<()> {
    let is_crowded =
        |edit: &Edit| edit.text == "," && lines::column(text, edit.span.start) >= WIDTH;
    let comma = edits.iter().position(is_crowded)?;
    let (start, end) = (lines::start(text, edits[comma].span.start), edits[comma].span.start);
    let is_whole_entry = text[start..end].trim_start().starts_with('"');
    let below = lines::next(text, end);
    let entry = edits.iter_mut().find(|edit| is_whole_entry && edit.span.start == below)?;
    *entry =
        Edit::insert(start, format!("{},{}", entry.text.trim_end(), lines::newline(text, start)));
    edits.remove(comma);
    Some(())
}
