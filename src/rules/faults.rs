//! Problems that take several objects to see, and their places in the files.

use std::collections::HashMap;
use std::path::Path;

use crate::model::{DataPath, Finding, Location, Problem};
use crate::render::bundle::{Locator, Object};
use crate::repository::Repository;

pub struct ObjectFault<'a> {
    pub object: &'a Object,
    pub problem: Problem,
    /// Another object that takes part, with the field to point to and its label.
    pub other: Option<(&'a Object, DataPath, &'static str)>,
}

impl<'a> ObjectFault<'a> {
    pub fn new(object: &'a Object, problem: Problem) -> Self {
        Self { object, problem, other: None }
    }
}

/// Leaves out the faults of objects outside PATH.
pub fn findings(repository: &Repository, mut faults: Vec<ObjectFault>) -> Vec<Finding> {
    faults.retain(|fault| repository.in_scope(&fault.object.path));
    let others = faults.iter().filter_map(|fault| Some(fault.other.as_ref()?.0));
    let mut files = HashMap::new();
    for object in faults.iter().map(|fault| fault.object).chain(others) {
        files.entry(&*object.path).or_insert_with(|| repository.read(&object.path).ok());
    }
    let mut locators: HashMap<&Path, Locator> = (files.iter())
        .filter_map(|(path, file)| Some((*path, Locator::new(file.as_ref()?))))
        .collect();
    let mut locate = |object: &Object, at: &DataPath| {
        locators.get_mut(&*object.path)?.locate(object, [at].into_iter()).pop()
    };
    let located = |ObjectFault { object, problem, other }| {
        let location = locate(object, &problem.at)?;
        let mut finding = finding(object, problem, location);
        if let Some((other, at, label)) = other {
            finding.related.extend(locate(other, &at).map(|location| (location, label.into())));
        }
        Some(finding)
    };
    faults.into_iter().filter_map(located).collect()
}

pub fn finding(object: &Object, problem: Problem, location: Location) -> Finding {
    let extent = if location.path == object.path { object.extent } else { location.span };
    problem.found_at(location).within(extent)
}
