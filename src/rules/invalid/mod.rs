//! `invalid-claim`: what the API server rejects.

mod formats;
mod relations;
mod schema;
mod shape;

use relations::{claim_relations, is_set, one_of, repeated_names, repeated_uses};
use serde_json::Value;
use shape::Checker;

use super::pages::INVALID_CLAIM;
use super::requests::{Devices, items};
use super::{shown, unknown, version};
use crate::dra::KubeVersion;
use crate::migrate::Site;
use crate::model::{Data, DataPath, Problem, Step};

/// The kinds that are checked.
pub const KINDS: [&str; 4] =
    ["ResourceClaim", "ResourceClaimTemplate", "DeviceClass", "DeviceTaintRule"];

/// Judges an object in the shape of its own `apiVersion`, even one that the target does not serve.
pub fn check(object: &Value, target: KubeVersion) -> Vec<Problem> {
    let (Some(shape), Some(is_flat)) =
        (schema::of_kind(object["kind"].text()), version::is_flat(object))
    else {
        return Vec::new();
    };
    let mut checker = Checker { version: target, is_flat, problems: Vec::new() };
    checker.check(&DataPath::ROOT, object, shape);
    let mut problems = checker.problems;
    let metadata = &object["metadata"];
    let is_unnamed = ["name", "generateName"].iter().all(|key| !is_set(&metadata[key]));
    if metadata.is_object() && is_unnamed && !unknown::is_open(metadata) {
        problems.push(rejection(DataPath::ROOT.keys("metadata.name"), "is required", "add it"));
    }
    if let Some(devices) = Devices::of(object) {
        add_relations(object, &mut problems, claim_relations(object, &devices, is_flat));
    }
    problems
}

pub fn check_pod(object: &Value, site: &Site, target: KubeVersion) -> Vec<Problem> {
    let mut checker = Checker { version: target, is_flat: false, problems: Vec::new() };
    let entries = site.spec.key("resourceClaims");
    checker.check(&entries, entries.get(object), &schema::POD_CLAIMS);
    let sources = ["resourceClaimTemplateName", "resourceClaimName"];
    let mut relations = repeated_names(object, &entries);
    relations.extend(items(object, &entries).filter_map(|(at, entry)| one_of(at, entry, sources)));
    for container in &site.containers {
        let uses = container.resources.key("claims");
        checker.check(&uses, uses.get(object), &schema::CONTAINER_CLAIMS);
        relations.extend(repeated_uses(object, &uses));
    }
    let mut problems = checker.problems;
    // `dangling-claim` has more to say about a container that names an alternative.
    problems.retain(|found| {
        found.at.last_key() != Some("request") || !found.at.get(object).text().contains('/')
    });
    add_relations(object, &mut problems, relations);
    problems
}

fn add_relations(object: &Value, problems: &mut Vec<Problem>, mut relations: Vec<Problem>) {
    relations.retain(|Problem { at, .. }| {
        // One fault in a place is enough, as the others tend to follow from it.
        !problems.iter().any(|known| known.at.starts_with(at))
            && ![at, &at.parent()].iter().any(|holder| unknown::is_merged(holder.get(object)))
    });
    problems.extend(relations);
}

fn rejection(at: DataPath, cause: &str, help: &str) -> Problem {
    let last_key = at.0.iter().rposition(|step| matches!(step, Step::Key(_)));
    let field = DataPath(at.0[last_key.unwrap_or(0)..].to_vec());
    let message = format!("the API server rejects this: {} {cause}", shown(&field.to_string()));
    Problem::new(&INVALID_CLAIM, at, message, help.to_owned())
}
