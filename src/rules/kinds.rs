//! The kinds of DRA objects.

use crate::dra::{Field, GROUP, KubeVersion};
use crate::model::Data;

pub const CHECKED_KINDS: [&str; 4] =
    ["ResourceClaim", "ResourceClaimTemplate", "DeviceClass", "DeviceTaintRule"];

/// Also where the version is not known, or lacks its group or its number: `api-version` reports that.
pub fn is_dra(object: &Field) -> bool {
    object.value.group() == GROUP
        || CHECKED_KINDS.contains(&object.value["kind"].text())
            && matches!(object.key("apiVersion").literal(), None | Some("v1" | GROUP))
}

/// `None` if the target has no such kind.
pub fn preferred_version(kind: &str, target: KubeVersion) -> Option<&'static str> {
    if kind == "DeviceTaintRule" { target.taint_rule_version() } else { Some(target.api_version()) }
}
