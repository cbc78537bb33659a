//! `template-conflict`: two specs under one name, in objects that are applied together.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::faults::ObjectFault;
use super::immutable::{Immutable, ObjectKey, key_of};
use super::kinds::is_dra;
use super::pages::TEMPLATE_CONFLICT;
use super::wording::shown;
use crate::catalog::Catalog;
use crate::dra::Generated;
use crate::model::Problem;
use crate::render::Bundle;
use crate::repository::Format;

/// What is applied as one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Together<'a> {
    Bundle(usize),
    /// The plain manifests in it, as with `kubectl apply -f FOLDER`.
    Folder(&'a Path),
}

pub fn check<'a>(bundles: &'a [Bundle], catalog: &Catalog) -> Vec<ObjectFault<'a>> {
    let all = Vec::from_iter(Immutable::all_in(bundles));
    let mut groups: BTreeMap<(Together, ObjectKey), Vec<&Immutable>> = BTreeMap::new();
    for each in all.iter().filter(|each| each.spec.is_some()) {
        let (object, root) = (each.object, each.object.root());
        if root.object_name().is_pending() || root.keys("metadata.namespace").is_pending() {
            continue;
        }
        // A folder of examples, or a package of several programs, may use a person's name many times.
        let is_generated = Generated::read(&object.value, catalog).is_some();
        let is_plain = bundles[each.bundle].path == *object.path;
        let together = match object.path.parent() {
            Some(folder) if is_plain && is_generated => Together::Folder(folder),
            _ if Format::of(&object.path) == Format::TypeScript && !is_generated => continue,
            _ => Together::Bundle(each.bundle),
        };
        groups.entry((together, key_of(object))).or_default().push(each);
    }
    let mut faults = Vec::new();
    for group in groups.values() {
        let first = group[0];
        let Some(second) = group.iter().find(|each| each.spec != first.spec) else { continue };
        if first.bundle != second.bundle
            && are_variants(&bundles[first.bundle], &bundles[second.bundle])
        {
            continue;
        }
        let other = |each: &Immutable| if each.spec == first.spec { second } else { &first }.object;
        faults.extend(group.iter().map(|each| ObjectFault {
            other: Some((other(each), Immutable::name_path(), "the other one")),
            ..ObjectFault::new(each.object, problem(key_of(each.object)))
        }));
    }
    faults
}

/// Files that hold the same workload, such as `dev.yaml` and `prod.yaml`, are not applied together.
fn are_variants(some: &Bundle, other: &Bundle) -> bool {
    let workloads = some.objects.iter().filter(|object| !is_dra(&object.root()));
    let workloads = HashSet::<_>::from_iter(workloads.map(key_of));
    other.objects.iter().any(|object| workloads.contains(&key_of(object)))
}

fn problem((kind, _, name): ObjectKey) -> Problem {
    let message = format!(
        "another {kind} is named {} and has another spec, so the second to be applied is rejected",
        shown(name)
    );
    let help = "give each spec a name of its own";
    Problem::new(&TEMPLATE_CONFLICT, Immutable::name_path(), message, help)
}
