//! `invalid-claim`: what the API server rejects.

mod checker;
mod formats;
mod relations;
mod schema;

use std::collections::HashSet;

use checker::Checker;
use relations::{claim_relations, is_missing, one_of, repeated_names, repeated_uses};

use super::wording::rejection;
use crate::dra::{ClaimReference, ClaimSpec, Field, KubeVersion, has_flat_requests};
use crate::model::{Data, Problem, Step};

/// Judges an object by the schema of its own `apiVersion`, even one that the target does not serve.
pub fn check(object: &Field, claim: Option<&ClaimSpec>, target: KubeVersion) -> Vec<Problem> {
    let is_flat = object.key("apiVersion").literal().and_then(has_flat_requests);
    let (Some(schema), Some(is_flat)) = (schema::of_kind(object.value["kind"].text()), is_flat)
    else {
        return Vec::new();
    };
    let mut checker = Checker { version: target, is_flat, problems: Vec::new() };
    checker.check(object, schema);
    let mut problems = checker.problems;
    let metadata = object.key("metadata");
    let is_unnamed = ["name", "generateName"].iter().all(|key| is_missing(&metadata.key(key)));
    if metadata.value.is_object() && is_unnamed && !metadata.is_open() {
        problems.push(rejection(metadata.at.key("name"), "is required", "add it"));
    }
    if let Some(claim) = claim {
        add_relations(object, &mut problems, claim_relations(object, claim, is_flat));
    }
    problems
}

/// `entries` is a pod's `resourceClaims`, and `uses` has each container's `resources.claims`.
pub fn check_pod(
    object: &Field,
    entries: &Field,
    uses: &[Field],
    target: KubeVersion,
) -> Vec<Problem> {
    let mut checker = Checker { version: target, is_flat: false, problems: Vec::new() };
    checker.check(entries, &schema::POD_CLAIMS);
    let keys = ClaimReference::KEYS.map(|(key, _)| key);
    let mut relations = repeated_names(entries);
    relations.extend(entries.items().iter().filter_map(|entry| one_of(entry, keys)));
    for list in uses {
        checker.check(list, &schema::CONTAINER_CLAIMS);
        relations.extend(repeated_uses(list));
    }
    let mut problems = checker.problems;
    // `dangling-claim` has more to say about a container that names an alternative.
    problems.retain(|found| {
        found.at.last_key() != Some("request") || !found.at.get(object.value).text().contains('/')
    });
    add_relations(object, &mut problems, relations);
    problems
}

/// Leaves out those at or above a fault that is already reported, as they tend to follow from it,
/// and those between fields of different branches.
fn add_relations(object: &Field, problems: &mut Vec<Problem>, mut relations: Vec<Problem>) {
    let faulty: HashSet<&[Step]> = (problems.iter())
        .flat_map(|Problem { at, .. }| (0..=at.0.len()).map(|depth| &at.0[..depth]))
        .collect();
    relations.retain(|Problem { at, .. }| {
        !faulty.contains(&at.0[..])
            && ![at, &at.parent()].iter().any(|holder| object.descend(holder).is_conditional())
    });
    problems.extend(relations);
}
