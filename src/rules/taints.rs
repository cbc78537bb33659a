//! `empty-taint-selector`.

use serde_json::Value;

use super::pages::EMPTY_TAINT_SELECTOR;
use super::wording::shown;
use crate::dra::Field;
use crate::model::{Data, Problem, Severity};

pub(super) fn check(object: &Field) -> Option<Problem> {
    if object.value["kind"] != "DeviceTaintRule" {
        return None;
    }
    let selector = object.keys("spec.deviceSelector");
    if selector.is_open() || selector.doubt_within().is_some() {
        return None;
    }
    let narrows =
        |value: &Value| !value.is_null() && value.as_array().is_none_or(|l| !l.is_empty());
    let state = match selector.value {
        Value::Null => "no",
        Value::Object(fields) if !fields.values().any(narrows) => "an empty",
        _ => return None,
    };
    let (severity, consequence) = match object.keys("spec.taint.effect").value.text() {
        "NoExecute" => (Severity::Error, " and evicts the pods that use them"),
        "None" => (Severity::Warning, ""),
        _ => (Severity::Error, ""),
    };
    let message = format!(
        "DeviceTaintRule {} has {state} `deviceSelector`, so it taints every device in the cluster{consequence}",
        shown(object.value.name())
    );
    let help = "name the `driver`, `pool` and `device` under `deviceSelector`";
    let at = selector.at;
    Some(Problem { severity, ..Problem::new(&EMPTY_TAINT_SELECTOR, at, message, help) })
}
