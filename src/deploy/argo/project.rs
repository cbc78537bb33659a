//! Whether an AppProject admits ResourceClaimTemplates.

use std::path::Path;

use serde_json::Value;

use crate::deploy::folders;
use crate::deploy::reader::Reader;
use crate::model::{Data, DataPath, Unknown};

/// A project that is not in the repository is taken to admit them, as the default one does.
pub fn obstacle(reader: &Reader, name: &str) -> Option<Unknown> {
    reader.declared_as("AppProject", name).find_map(|(address, project)| {
        let lists_them = |key: &str| project["spec"][key].items().iter().any(matches_templates);
        let (allowed, denied) = ("namespaceResourceWhitelist", "namespaceResourceBlacklist");
        let (key, help) = if lists_them(denied) {
            (denied, "take ResourceClaimTemplate out of its `namespaceResourceBlacklist`")
        } else if project["spec"][allowed].is_array() && !lists_them(allowed) {
            let help = "add `{group: resource.k8s.io, kind: ResourceClaimTemplate}` to its \
                `namespaceResourceWhitelist`";
            (allowed, help)
        } else {
            return None;
        };
        let cause = format!("the AppProject `{name}` does not admit ResourceClaimTemplates");
        Some(reader.unknown(&address.join(&DataPath::ROOT.key("spec").key(key)), cause, help))
    })
}

fn matches_templates(entry: &Value) -> bool {
    let matches = |key: &str, own: &str| match entry[key].text() {
        pattern if pattern.contains(['*', '?', '[']) => {
            folders::matcher(pattern, true)(Path::new(own))
        }
        exact => exact == own,
    };
    matches("group", "resource.k8s.io") && matches("kind", "ResourceClaimTemplate")
}
