//! The switch, in a chart's `values.schema.json`.

use serde_json::{Value, json};

use super::switch::{DESCRIPTION, KEY as SWITCH};
use crate::model::{Change, DataPath};
use crate::syntax::yaml;
use crate::text::SourceFile;

/// The schema of the chart that `has_switch` describes it. That of a parent only has to admit it under
/// `global`. `None` if the schema needs no change.
pub fn open(file: &SourceFile, has_switch: bool) -> Result<Option<Change>, yaml::Error> {
    let documents = yaml::parse(&file.text)?;
    let Some(document) = documents.first() else { return Ok(None) };
    let old = document.value()?;
    let mut new = old.clone();
    let switch = json!({
        "type": "object",
        "properties": {"enabled": {"type": "boolean", "description": DESCRIPTION}},
    });
    if has_switch {
        admit(&mut new, &DataPath::ROOT, SWITCH, &switch, true);
    }
    admit(&mut new, &DataPath::ROOT, "global", &json!({"type": "object"}), false);
    admit(&mut new, &DataPath::ROOT.keys("properties.global"), SWITCH, &switch, false);
    if new == old {
        return Ok(None);
    }
    Ok(Some(Change::edit(file, document.edit(&new)?)))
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
