//! `nameReference` configurations: references that follow an object when it is renamed.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::field_specs;
use super::resource::Resource;
use crate::model::Data;

/// Rewrites the references that `configurations` describe, as Kustomize does once, at the top.
pub fn follow(resources: &mut [Rc<Resource>], configurations: &[Value]) {
    for configuration in configurations {
        // By an earlier name and the current namespace.
        let mut renamed: HashMap<(String, String), Vec<Rc<Resource>>> = HashMap::new();
        for resource in resources.iter().filter(|resource| resource.id.has_type(configuration)) {
            for name in
                HashSet::<&String>::from_iter(resource.earlier_ids.iter().map(|id| &id.name))
            {
                let key = (name.clone(), resource.id.namespace.clone());
                renamed.entry(key).or_default().push(resource.clone());
            }
        }
        for spec in configuration["fieldSpecs"].items().iter().filter(|_| !renamed.is_empty()) {
            for referrer in resources.iter_mut().filter(|referrer| referrer.id.has_type(spec)) {
                let (mut rewritten, mut is_changed) = (Resource::clone(referrer), false);
                field_specs::visit(&mut rewritten, spec, &mut |reference| {
                    let visible =
                        [referrer.id.namespace.as_str(), ""].into_iter().filter_map(|namespace| {
                            renamed.get(&(reference.as_str()?.to_owned(), namespace.to_owned()))
                        });
                    if let Some(meant) = closest(referrer, visible.flatten().collect()) {
                        is_changed |= *reference != *meant.id.name;
                        *reference = meant.id.name.as_str().into();
                    }
                });
                if is_changed {
                    *referrer = rewritten.finish();
                }
            }
        }
    }
}

/// Of several objects that had one name, `referrer` means the one with its own prefixes and suffixes.
fn closest<'r>(referrer: &Resource, mut found: Vec<&'r Rc<Resource>>) -> Option<&'r Resource> {
    for allow_empty in [true, false] {
        if found.len() > 1 {
            found.retain(|candidate| {
                same_ending(&candidate.prefixes, &referrer.prefixes, allow_empty)
                    && same_ending(&candidate.suffixes, &referrer.suffixes, allow_empty)
            });
        }
    }
    let first = found.first()?;
    found.iter().all(|other| other.id == first.id).then_some(first)
}

fn same_ending(a: &[Rc<str>], b: &[Rc<str>], allow_empty: bool) -> bool {
    if a.is_empty() || b.is_empty() {
        return allow_empty || a.len() == b.len();
    }
    a.ends_with(b) || b.ends_with(a)
}
