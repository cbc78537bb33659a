//! Flux's substitution of `${NAME}` after a build.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::syntax::yaml;

/// Variables that are defined by others can double a text at each level.
const MAX_VALUE_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variables {
    /// `None` for a value that cannot be read.
    pub values: BTreeMap<String, Option<String>>,
    /// Whether a ConfigMap or Secret that is not at hand may define more.
    pub is_open: bool,
}

impl Variables {
    /// What cannot be told stays as it is written.
    pub fn in_text(&self, text: &str) -> String {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$\$|\$\{([_a-zA-Z]\w*)(?:(:?)[-=]([^{}]*))?\}").expect("a valid pattern")
        });
        let replace = |found: &Captures| {
            let Some(name) = found.get(1) else { return "$".to_owned() };
            let default = found.get(3).map(|default| default.as_str());
            let value = match self.values.get(name.as_str()) {
                Some(Some(value)) if value.is_empty() && default.is_some() => default,
                Some(value) => value.as_deref().filter(|value| value.len() <= MAX_VALUE_BYTES),
                None => default.filter(|_| !self.is_open),
            };
            value.unwrap_or(&found[0]).to_owned()
        };
        REFERENCE.replace_all(text, replace).into_owned()
    }

    /// Flux works on the text of an object, so a string can turn into a number.
    pub fn in_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) if text.contains("${") => {
                let text = self.in_text(text);
                match yaml::values(&text).as_deref() {
                    Ok([typed @ (Value::Number(_) | Value::Bool(_))]) => typed.clone(),
                    _ => text.into(),
                }
            }
            Value::Array(items) => items.iter().map(|item| self.in_value(item)).collect(),
            Value::Object(entries) => entries
                .iter()
                .map(|(key, value)| (self.in_text(key), self.in_value(value)))
                .collect(),
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_known_is_substituted() {
        let values = [("N".into(), Some("2".into())), ("SECRET".into(), None)].into();
        let closed = Variables { values, is_open: false };
        let written = json!(["${N}", "a-${N}", "$${N}", "${SECRET:=x}", "${OTHER:=x}", "${OTHER}"]);
        let expected = json!([2, "a-2", "${N}", "${SECRET:=x}", "x", "${OTHER}"]);
        assert_eq!(closed.in_value(&written), expected);
        assert_eq!(Variables { is_open: true, ..closed }.in_text("${OTHER:=x}"), "${OTHER:=x}");
    }
}
