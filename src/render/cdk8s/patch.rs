//! A JSON patch that a program adds to an object.

use super::interpreter::{External, Text};
use crate::syntax::typescript::Node;

#[derive(Clone)]
pub struct JsonPatch<'p> {
    /// The call of `addJsonPatch`.
    pub holder: Node<'p>,
    /// The call of `JsonPatch.add` or the like, or the holder where that is not known.
    pub operation: Node<'p>,
    pub path: Vec<Text>,
    /// Whether the holder patches this construct's objects only.
    pub is_exclusive: bool,
    pub sets_limit: bool,
}

impl JsonPatch<'_> {
    /// Whether it may change a field that a migration reads or writes, other than by appending.
    pub fn interferes(&self) -> bool {
        const FIELDS: [&str; 12] = [
            "claims",
            "containers",
            "initContainers",
            "jobTemplate",
            "limits",
            "namespace",
            "nodeSelector",
            "requests",
            "resourceClaims",
            "resources",
            "spec",
            "template",
        ];
        let passes = |key: &str| self.path.iter().any(|it| it == key);
        let named = self.path.iter().rfind(|key| key.index().is_none());
        self.sets_limit
            || named.is_none_or(|key| match key.known() {
                None => !passes("metadata") && !passes("env"),
                Some(key) => {
                    key == "tolerations"
                        || key.contains('/') && passes("resources")
                        || FIELDS.contains(&key)
                }
            })
    }
}

/// `add`, `remove` or the like, if this is one of `JsonPatch`.
pub fn operation(function: &External) -> Option<&str> {
    (function.module == "cdk8s" && function.path.len() == 2 && function.path[0] == "JsonPatch")
        .then(|| function.name())
}

/// The keys of a JSON pointer.
pub fn pointer(text: &Text) -> Vec<Text> {
    let mut keys = text.split('/', |key| key.replace("~1", "/").replace("~0", "~"));
    if keys.len() > 1 && keys[0] == *"" {
        keys.remove(0);
    }
    keys
}
