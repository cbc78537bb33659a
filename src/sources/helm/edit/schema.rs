//! The switch, in a chart's `values.schema.json`.

use serde_json::{Value, json};

use super::switch::{DESCRIPTION, KEY as SWITCH};
use crate::model::{Change, DataPath};
use crate::sources::helm::helper::text::WIDTH;
use crate::syntax::yaml;
use crate::text::{Edit, SourceFile, lines};

/// The switch's own properties. The editor would give them five lines, so it writes a placeholder.
const PROPERTIES: &str = r#"{ "enabled": { "type": "boolean" } }"#;
const PLACEHOLDER: &str = "gpu2dra properties";

/// The schema of the chart that `has_switch` describes it. That of a parent only has to admit it under
/// `global`. `None` if the schema needs no change.
pub fn open(file: &SourceFile, has_switch: bool) -> Result<Option<Change>, yaml::Error> {
    let documents = yaml::parse(&file.text)?;
    let Some(document) = documents.first() else { return Ok(None) };
    let old = document.value()?;
    let mut new = old.clone();
    let switch = json!({"type": "object", "description": DESCRIPTION, "properties": PLACEHOLDER});
    if has_switch {
        admit(&mut new, &DataPath::ROOT, SWITCH, &switch, true);
    }
    admit(&mut new, &DataPath::ROOT, "global", &json!({"type": "object"}), false);
    admit(&mut new, &DataPath::ROOT.keys("properties.global"), SWITCH, &switch, false);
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

/// Adds a property to the schema at `at`, or to the one that it refers to, `always` or if that allows no others.
fn admit(root: &mut Value, at: &DataPath, name: &str, property: &Value, always: bool) {
    let referred = at.get(root)["$ref"].as_str().and_then(|reference| reference.strip_prefix("#/"));
    let at = referred
        .map_or(at.clone(), |path| path.split('/').fold(DataPath::ROOT, |at, key| at.key(key)));
    let is_closed = ["additionalProperties", "unevaluatedProperties"]
        .iter()
        .any(|key| at.get(root)[key] == false);
    if let Some(slot) = (is_closed || always)
        .then(|| at.key("properties").key(name).make(root))
        .flatten()
        .filter(|slot| slot.is_null())
    {
        *slot = property.clone();
    }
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
