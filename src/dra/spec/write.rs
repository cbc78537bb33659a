//! Writes a claim for one API version. Template names hold a hash of this JSON, so the order of
//! its keys must never change.

use serde_json::{Map, Value};

use super::parts::{Alternative, ClaimSpec, Configuration, Constraint, Request, Toleration};
use crate::dra::stated::{Listed, Stated, Unclear};
use crate::dra::version::KubeVersion;
use crate::text::short_hash;

impl ClaimSpec {
    /// The value of `devices`. What is unknown is left out, and a placeholder is kept.
    pub fn to_value(&self, version: KubeVersion) -> Value {
        mapping([
            ("requests", list(&self.requests, |each| request(each, version))),
            ("constraints", list(&self.constraints, constraint)),
            ("config", list(&self.config, configuration)),
        ])
    }

    /// What sets a template with this spec apart by name. It is the same for every API version.
    pub fn name_hash(&self) -> String {
        short_hash(&self.to_value(KubeVersion::default()).to_string())
    }
}

fn request(request: &Request, version: KubeVersion) -> Value {
    let name = ("name", scalar(&request.name));
    match &request.alternatives[..] {
        [only] if !request.is_first_available => match version.nests_requests() {
            true => mapping([name, ("exactly", alternative(&Stated::Absent, only))]),
            false => alternative(&request.name, only),
        },
        _ => {
            let all = list(&request.alternatives, |each| alternative(&each.name, each));
            mapping([name, ("firstAvailable", all)])
        }
    }
}

fn alternative(name: &Stated<String>, alternative: &Alternative) -> Value {
    let selectors = list(&alternative.selectors, |selector| {
        mapping([("cel", mapping([("expression", scalar(&selector.expression))]))])
    });
    let amounts = alternative.capacity.iter().map(|(name, amount)| (name.as_str(), scalar(amount)));
    mapping([
        ("name", scalar(name)),
        ("deviceClassName", scalar(&alternative.class)),
        ("allocationMode", scalar(&alternative.allocation_mode)),
        ("count", scalar(&alternative.count)),
        ("selectors", selectors),
        ("tolerations", list(&alternative.tolerations, toleration)),
        ("adminAccess", scalar(&alternative.admin_access)),
        ("capacity", mapping([("requests", mapping(amounts))])),
        ("derivedAttributes", scalar(&alternative.derived_attributes)),
    ])
}

fn toleration(toleration: &Toleration) -> Value {
    mapping([
        ("key", scalar(&toleration.key)),
        ("operator", scalar(&toleration.operator)),
        ("value", scalar(&toleration.value)),
        ("effect", scalar(&toleration.effect)),
        ("tolerationSeconds", scalar(&toleration.seconds)),
    ])
}

fn constraint(constraint: &Constraint) -> Value {
    mapping([
        ("requests", list(&constraint.requests, scalar)),
        (constraint.relation.key(), scalar(&constraint.attribute)),
    ])
}

fn configuration(config: &Configuration) -> Value {
    let opaque = [("driver", scalar(&config.driver)), ("parameters", scalar(&config.parameters))];
    mapping([("requests", list(&config.requests, scalar)), ("opaque", mapping(opaque))])
}

fn scalar<T: Clone + Into<Value>>(stated: &Stated<T>) -> Value {
    match stated {
        Stated::Known(value) => value.clone().into(),
        Stated::Unclear(Unclear::Placeholder(text)) => text.as_str().into(),
        _ => Value::Null,
    }
}

/// Null if it is empty.
fn list<T>(items: &Listed<T>, write: impl Fn(&T) -> Value) -> Value {
    if items.is_empty() { Value::Null } else { items.iter().map(write).collect() }
}

/// Without its null entries, and null if none is left.
fn mapping<'k>(entries: impl IntoIterator<Item = (&'k str, Value)>) -> Value {
    let set = entries.into_iter().filter(|(_, value)| !value.is_null());
    let map: Map<String, Value> = set.map(|(key, value)| (key.to_owned(), value)).collect();
    if map.is_empty() { Value::Null } else { map.into() }
}
