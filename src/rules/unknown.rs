//! Values that a template, a program or `envsubst` has yet to fill in. No rule judges them.

use serde_json::Value;

use crate::model::{Count, Data, DataPath, UNKNOWN};
use crate::render::bundle::MERGED;

/// For free text and CEL, where `$` and `<` have meanings of their own.
pub fn is_in_text(text: &str) -> bool {
    text.contains(UNKNOWN) || ["${", "$(", "{{"].iter().any(|opener| text.contains(opener))
}

pub fn is_in_name(name: &str) -> bool {
    name.contains(['$', '<', '{', '%', '@', UNKNOWN])
}

/// Whether the whole value is, and so could have any type.
pub fn is_value(value: &Value) -> bool {
    value.is_string() && matches!(Count::of(value), Some(Count::Placeholder(_)))
}

/// Whether a mapping may have more keys than it shows.
pub fn is_open(mapping: &Value) -> bool {
    is_value(mapping) || mapping.entries().any(|(key, _)| key.contains(UNKNOWN) && key != MERGED)
}

/// Whether a mapping, or its neighbours in a list, may come from branches that exclude each other.
pub fn is_merged(mapping: &Value) -> bool {
    mapping.get(MERGED).is_some()
}

/// Whether a list of named entries may have names that it does not show.
pub fn hides_names(list: &Value) -> bool {
    let is_hidden = |entry: &Value| {
        is_open(entry) || is_value(&entry["name"]) || is_in_name(entry["name"].text())
    };
    is_value(list) || list.items().iter().any(is_hidden)
}

pub fn is_anywhere_in(value: &Value) -> bool {
    let mut found = false;
    DataPath::walk(value, &mut |_, part| found |= is_open(part));
    found
}

/// A name that is written out.
pub fn literal(value: &Value) -> Option<&str> {
    value.as_str().filter(|name| !name.is_empty() && !is_in_name(name))
}
