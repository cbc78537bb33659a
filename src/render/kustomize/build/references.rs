//! `nameReference` configurations: references that follow an object when it is renamed.

use serde_json::Value;

use super::fields;
use super::resource::Resource;
use crate::model::Data;

/// Rewrites the references that `configurations` describe, as Kustomize does once, at the root.
pub fn follow(resources: &mut [Resource], configurations: &[Value]) {
    for configuration in configurations {
        let renamed = |r: &&Resource| !r.earlier_ids.is_empty() && r.id().has_type(configuration);
        let targets: Vec<Resource> = resources.iter().filter(renamed).cloned().collect();
        for spec in configuration["fieldSpecs"].items().iter().filter(|_| !targets.is_empty()) {
            for referrer in resources.iter_mut().filter(|r| r.id().has_type(spec)) {
                let mut value = Value::clone(&referrer.value);
                fields::visit(&mut value, spec, &mut |reference| {
                    let Some(name) = reference.as_str() else { return };
                    let was_named = |t: &&Resource| t.earlier_ids.iter().any(|id| id.name == name);
                    if let Some(target) = closest(referrer, targets.iter().filter(was_named)) {
                        *reference = target.id().name.into();
                    }
                });
                referrer.value = value.into();
            }
        }
    }
}

/// The one of several objects of the same name that `referrer` means: it shares its namespace, and
/// if that leaves several, its prefixes and suffixes.
fn closest<'r>(
    referrer: &Resource,
    candidates: impl Iterator<Item = &'r Resource>,
) -> Option<&'r Resource> {
    let namespace = referrer.id().namespace;
    let visible = |c: &&Resource| c.id().is_cluster_scoped() || c.id().namespace == namespace;
    let mut found: Vec<&Resource> = candidates.filter(visible).collect();
    for allow_empty in [true, false] {
        if found.len() > 1 {
            found.retain(|candidate| {
                same_ending(&candidate.prefixes, &referrer.prefixes, allow_empty)
                    && same_ending(&candidate.suffixes, &referrer.suffixes, allow_empty)
            });
        }
    }
    found.first().copied().filter(|first| found.iter().all(|other| other.id() == first.id()))
}

fn same_ending(a: &[String], b: &[String], allow_empty: bool) -> bool {
    if a.is_empty() || b.is_empty() {
        return allow_empty || a.len() == b.len();
    }
    a.ends_with(b) || b.ends_with(a)
}
