//! Tells by their names which values set a pod's fields, for a patched release without a copy of its chart.
//!
//! A JSON patch fails if it creates a list that is there, or appends to one that is not. So adding or
//! removing `tolerations` in the values breaks it. Where the names mislead, the render shows that when
//! the patch is written, and the operation is marked.

use serde_json::Value;

use super::installation::Installation;
use super::patches::Patch;
use super::requests;
use super::tested::MARK;
use super::values::is_set;
use crate::model::{Data, DataPath};
use crate::render::kustomize::json_patch::keys;

/// A member of a test for null: the values that have the field's name and do not set it.
const NOT_FROM: &str = "notFrom";
/// The lists that gpu2dra appends to.
const LISTS: [&str; 3] = ["tolerations", "resourceClaims", "claims"];
/// Keys under which charts group a pod's fields, as they do under any key with `pod` in it.
const GROUPING_KEYS: [&str; 8] =
    ["global", "common", "defaults", "scheduling", "deployment", "statefulset", "template", "spec"];

/// The values that may set `field`, the end of a path, in the pods that get `limits`.
///
/// For a limit under `server.resources`, those are `tolerations`, `global.tolerations` and
/// `server.pod.tolerations`, and not `redis.tolerations`. Without any limit, they are all of that name.
pub fn setting(values: &Value, field: &[String], limits: &[DataPath]) -> Vec<DataPath> {
    let mut found = Vec::new();
    DataPath::walk(values, &mut |at, value| {
        if at.last_key() == field.last().map(String::as_str) && is_set(value) {
            let workload = workload_of(at, field);
            if limits.is_empty() || limits.iter().any(|limit| limit.starts_with(&workload)) {
                found.push(at.clone());
            }
        }
    });
    found
}

/// The part of the values that the one at `at` is for.
fn workload_of(at: &DataPath, field: &[String]) -> DataPath {
    let is_within_workload = |key: &str| {
        field.iter().any(|own| own == key)
            || GROUPING_KEYS.contains(&key)
            || key.to_ascii_lowercase().contains("pod")
    };
    let mut workload = at.clone();
    while workload.last_key().is_some_and(is_within_workload) {
        workload = workload.parent();
    }
    workload
}

/// The values of a release, and where its limits are in them.
pub struct PodValues {
    values: Value,
    limits: Vec<DataPath>,
}

/// An operation that the values seem to break.
pub struct Conflict {
    /// The end of a sentence about the patch.
    pub fault: String,
    /// The sentence that says how to mark the operation if that is a false alarm.
    pub exemption: String,
}

impl PodValues {
    pub fn of(release: &Installation) -> Self {
        let values = release.values_without_copy();
        let (requests, _) = requests::in_values(release, &values, &release.stand_ins(&values));
        Self { limits: requests.into_iter().map(|request| request.at).collect(), values }
    }

    /// Marks the new operations, which a render has shown to apply, that would seem broken.
    pub fn mark(&self, operations: &mut [Value]) {
        for operation in operations {
            let unexpected = self.unexpected_by(operation);
            if !unexpected.is_empty() {
                operation[NOT_FROM] = unexpected.into();
            }
            if self.missed_by(operation).is_some() {
                operation[MARK.0] = MARK.1.into();
            }
        }
    }

    pub fn conflict(&self, patch: &Patch) -> Option<Conflict> {
        patch.body.items().iter().find_map(|operation| {
            if let Some(value) = self.unexpected_by(operation).first() {
                let field = keys(&operation["path"]).pop()?;
                return Some(Conflict {
                    fault: format!("expects the chart to print no `{field}`, but the values set `{value}`"),
                    exemption: format!(
                        "If that value is not for this workload, list it in the patch's test for null, as `{NOT_FROM}: [{value}]`"
                    ),
                });
            }
            let list = self.missed_by(operation).filter(|_| !patch.creates_list_of(operation))?;
            Some(Conflict {
                fault: format!("appends to `{list}`, which the values lack"),
                exemption: format!(
                    "If the chart sets that list by itself, add `{}: {}` to the operation",
                    MARK.0, MARK.1
                ),
            })
        })
    }

    /// For a test that a field is absent, the values that would set it.
    fn unexpected_by(&self, operation: &Value) -> Vec<String> {
        if operation["op"] != "test" || !operation["value"].is_null() {
            return Vec::new();
        }
        let found = self.setting(&keys(&operation["path"])).into_iter().map(|at| at.to_string());
        found.filter(|at| operation[NOT_FROM].items().iter().all(|it| it.text() != at)).collect()
    }

    /// For an append, the name of its list if no value sets that.
    fn missed_by(&self, operation: &Value) -> Option<String> {
        let mut field = keys(&operation["path"]);
        let is_append = operation["op"] == "add" && field.pop()? == "-";
        let list = field.last().filter(|list| is_append && LISTS.contains(&list.as_str()))?;
        (operation[MARK.0] != MARK.1 && self.setting(&field).is_empty()).then(|| list.clone())
    }

    fn setting(&self, field: &[String]) -> Vec<DataPath> {
        setting(&self.values, field, &self.limits)
    }
}
