//! Whether an AppProject admits claims and their templates.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::deploy::folders;
use crate::deploy::reader::Reader;
use crate::deploy::release::BarredKinds;
use crate::dra::GROUP;
use crate::model::{Data, DataPath, Unknown};

/// A project that is not in the repository is taken to admit them, as the default one does.
pub fn barred_kinds(reader: &Reader, name: &str) -> Option<Arc<BarredKinds>> {
    let kinds = ["ResourceClaimTemplate", "ResourceClaim"].into_iter();
    let barred = Vec::from_iter(kinds.filter_map(|kind| Some((kind, bar(reader, name, kind)?))));
    (!barred.is_empty()).then(|| Arc::new(BarredKinds(barred)))
}

fn bar(reader: &Reader, name: &str, kind: &str) -> Option<Unknown> {
    let (allowed, denied) = ("namespaceResourceWhitelist", "namespaceResourceBlacklist");
    reader.declared_as("AppProject", name).find_map(|(address, project)| {
        let spec = &project["spec"];
        let is_listed = |key: &str| spec[key].items().iter().any(|entry| matches(entry, kind));
        let (key, help) = if is_listed(denied) {
            (denied, format!("take {kind} out of its `{denied}`"))
        } else if spec[allowed].is_array() && !is_listed(allowed) {
            (allowed, format!("add `{{group: {GROUP}, kind: {kind}}}` to its `{allowed}`"))
        } else {
            return None;
        };
        let cause = format!("the AppProject `{name}` does not admit {kind}s");
        Some(reader.unknown(&address.join(&DataPath::ROOT.key("spec").key(key)), cause, help))
    })
}

fn matches(entry: &Value, kind: &str) -> bool {
    let matches = |key: &str, own: &str| match entry[key].text() {
        pattern if pattern.contains(['*', '?', '[']) => {
            folders::matcher(pattern, true)(Path::new(own))
        }
        exact => exact == own,
    };
    matches("group", GROUP) && matches("kind", kind)
}
