//! Finds the claims and templates that a pod names.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use crate::cluster::live::GROUP;
use crate::model::{Data, DataPath, UNKNOWN};
use crate::render::Bundle;
use crate::render::bundle::{MERGED, Object, Origin};

/// How a pod's entry names what it claims: its key, the kind of object, and where that has the spec.
const CLAIMED: [(&str, &str, &str); 2] = [
    ("resourceClaimTemplateName", "ResourceClaimTemplate", "spec.spec"),
    ("resourceClaimName", "ResourceClaim", "spec"),
];

/// Whether what is at or below `at` joins branches of a template that may never stand together.
pub fn has_branches(object: &Object, at: &DataPath) -> bool {
    let Origin::Traced(parts) = &object.origin else { return false };
    parts.iter().any(|(part, _)| part.last_key() == Some(MERGED) && part.starts_with(at))
}

pub fn has_claims(object: &Value) -> bool {
    let mut found = false;
    DataPath::walk(object, &mut |_, part| {
        let mut entries = part["resourceClaims"].items().iter();
        found |= entries.any(|entry| CLAIMED.iter().any(|(key, ..)| entry[key].is_string()));
    });
    found
}

/// The claims and templates of the whole repository, by kind and name, each with its bundle.
pub struct Claims<'a>(HashMap<(&'a str, &'a str), Vec<Placed<'a>>>);

type Placed<'a> = (&'a Path, &'a Object);

impl<'a> Claims<'a> {
    pub fn of(bundles: &'a [Bundle]) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for Bundle { path, objects } in bundles {
            for object in objects.iter().filter(|object| object.value.group() == GROUP) {
                let key = (object.value["kind"].text(), object.value.name());
                all.entry(key).or_default().push((&**path, object));
            }
        }
        Self(all)
    }

    /// The object that an entry of `resourceClaims` names, and its claim's spec. Of several, it is
    /// the one nearest to the workload: in its bundle, else in the closest folder.
    pub fn find(
        &self,
        entry: &Value,
        namespace: Option<&str>,
        bundle: &Bundle,
    ) -> Result<(&'a Value, &'a Value), String> {
        let named = |&(key, kind, spec)| Some((entry.get::<&str>(key)?.as_str()?, kind, spec));
        let (name, kind, spec) = CLAIMED
            .iter()
            .find_map(named)
            .ok_or("an entry of its `resourceClaims` names nothing")?;
        let all: &HashMap<(&str, &str), _> = &self.0;
        let candidates = all.get(&(kind, name)).into_iter().flatten().filter(|(_, claim)| {
            namespace.zip(claim.value.namespace()).is_none_or(|(own, other)| own == other)
        });
        let nearness = |(path, claim): &Placed| {
            let shared = path.iter().zip(&bundle.path).take_while(|(a, b)| a == b).count();
            (*path == bundle.path, claim.value.namespace() == namespace, shared)
        };
        let name = name.replace(UNKNOWN, "…");
        let best = (candidates.clone().max_by_key(|candidate| nearness(candidate)))
            .ok_or_else(|| format!("the {kind} {name} is not in this repository"))?;
        let mut rivals = candidates.filter(|rival| nearness(rival) == nearness(best));
        if rivals.any(|(_, rival)| rival.value["spec"] != best.1.value["spec"]) {
            return Err(format!("this repository has several different {kind}s named {name}"));
        }
        let (claim, spec) = (best.1, DataPath::ROOT.keys(spec));
        if has_branches(claim, &spec) {
            return Err(format!("the {kind} {name} depends on a chart's values"));
        }
        Ok((&claim.value, spec.get(&claim.value)))
    }
}
