//! The limits and node labels that a patch tests for, and which of them the release's values hold.
//!
//! Without a copy of the chart, a limit that was deleted from the values looks like one that the chart
//! sets by itself. So a test of what the chart sets is marked `setBy: chart` when it is written.

use std::fmt;

use serde_json::Value;

use super::installation::Installation;
use super::patches::Patch;
use crate::migrate::SIDES;
use crate::model::{Count, Data, DataPath};
use crate::render::kustomize::json_patch::{keys, pointer};

/// A member of the operation, and its value. JSON Patch ignores the members that it does not know.
pub const MARK: (&str, &str) = ("setBy", "chart");
/// The fields that charts copy from their values as they are.
const COPIED_FIELDS: [&str; 4] = ["limits", "requests", "nodeSelector", "affinity"];

/// A value at or below one of those fields, in whichever pod or container.
#[derive(Clone, PartialEq)]
pub struct CopiedValue {
    /// From that field on.
    path: Vec<String>,
    value: Value,
}

impl CopiedValue {
    fn new(mut path: Vec<String>, value: &Value) -> Option<Self> {
        let field = path.iter().rposition(|key| COPIED_FIELDS.contains(&key.as_str()))?;
        let mut this = Self { path: path.split_off(field), value: value.clone() };
        if this.resource().is_some() {
            this.value = Count::of(value)?.to_string().into();
        }
        (!value.is_null()).then_some(this)
    }

    pub fn tested_by(operation: &Value) -> Option<Self> {
        Self::new(keys(&operation["path"]), &operation["value"])
            .filter(|_| operation["op"] == "test")
    }

    /// If it is a limit or a request.
    pub fn resource(&self) -> Option<&str> {
        match &self.path[..] {
            [side, resource] if SIDES.contains(&side.as_str()) => Some(resource),
            _ => None,
        }
    }

    /// If it is a limit.
    pub fn limited_resource(&self) -> Option<&str> {
        self.resource().filter(|_| self.path[0] == "limits")
    }

    fn is_taken_from(&self, given: &mut Vec<Self>) -> bool {
        given.iter().position(|it| it == self).map(|at| given.swap_remove(at)).is_some()
    }
}

impl fmt::Display for CopiedValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = self.value.as_str().map_or_else(|| self.value.to_string(), str::to_owned);
        write!(f, "`{}: {value}`", self.path.join("."))
    }
}

/// The limits and node labels in the release's values.
pub fn in_values(release: &Installation) -> Vec<CopiedValue> {
    let values = release.values_without_copy();
    let mut found = Vec::new();
    DataPath::walk(&values, &mut |at, value| {
        found.extend(CopiedValue::new(keys(&pointer(at).into()), value));
    });
    for implied in release.stand_ins(&values).into_iter().flat_map(|it| it.implied) {
        let path = vec!["limits".to_owned(), implied.resource.to_string()];
        found.extend(CopiedValue::new(path, &implied.count));
    }
    found
}

/// Takes from `given` what the patch expects of the values, and returns what was not there.
pub fn take_from(given: &mut Vec<CopiedValue>, patch: &Patch) -> Vec<CopiedValue> {
    let unmarked = patch.body.items().iter().filter(|it| it[MARK.0] != MARK.1);
    unmarked.filter_map(CopiedValue::tested_by).filter(|it| !it.is_taken_from(given)).collect()
}

/// Takes from `given` what new operations test for, and marks the tests of what is not there.
pub fn mark(given: &mut Vec<CopiedValue>, operations: &mut [Value]) {
    for operation in operations {
        if CopiedValue::tested_by(operation).is_some_and(|it| !it.is_taken_from(given)) {
            operation[MARK.0] = MARK.1.into();
        }
    }
}
