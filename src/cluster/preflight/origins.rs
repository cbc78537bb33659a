//! Tells which workloads of a plan a rendered object comes from. A workload's limit may be in a
//! patch or in values, and an overlay may add to its name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use crate::model::{Data, Workload};
use crate::render::Bundle;
use crate::render::bundle::Object;

#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub path: &'a Path,
}

impl<'a> Identity<'a> {
    pub fn of(object: &'a Object) -> Self {
        Self { kind: object.value["kind"].text(), name: object.value.name(), path: &object.path }
    }
}

impl<'a> From<&'a Workload> for Identity<'a> {
    fn from(workload: &'a Workload) -> Self {
        Self { kind: &workload.kind, name: &workload.name, path: &workload.location.path }
    }
}

/// A value for each workload.
pub struct Origins<'a, T> {
    /// By kind and name, and then by file.
    workloads: HashMap<(&'a str, &'a str), BTreeMap<&'a Path, T>>,
    name_lengths: BTreeSet<usize>,
}

impl<'a, T> FromIterator<(Identity<'a>, T)> for Origins<'a, T> {
    fn from_iter<I: IntoIterator<Item = (Identity<'a>, T)>>(all: I) -> Self {
        let mut origins = Self { workloads: HashMap::new(), name_lengths: BTreeSet::new() };
        for (Identity { kind, name, path }, value) in all {
            origins.workloads.entry((kind, name)).or_default().insert(path, value);
            origins.name_lengths.insert(name.len());
        }
        origins
    }
}

impl<'a, T> Origins<'a, T> {
    pub fn get(&self, workload: Identity<'a>) -> Option<&T> {
        self.workloads.get(&(workload.kind, workload.name))?.get(workload.path)
    }

    /// A workload near the object, or else one with its very name.
    pub fn source_of(&self, object: &'a Object, bundle: &'a Bundle) -> Option<&T> {
        let namesake = || {
            let Identity { kind, name, .. } = Identity::of(object);
            let is_known = object.root().object_name().doubt().is_none();
            self.workloads.get(&(kind, name)).filter(|_| is_known)?.values().next()
        };
        self.near(object, bundle).next().and_then(|workload| self.get(workload)).or_else(namesake)
    }

    pub fn remove_near(&mut self, object: &'a Object, bundle: &'a Bundle) {
        for Identity { kind, name, path } in Vec::from_iter(self.near(object, bundle)) {
            self.workloads.get_mut(&(kind, name)).and_then(|files| files.remove(path));
        }
    }

    /// Those in the object's file or bundle whose name is a part of its own, longest first.
    fn near(&self, object: &'a Object, bundle: &'a Bundle) -> impl Iterator<Item = Identity<'a>> {
        let Identity { kind, name: whole, path: own } = Identity::of(object);
        let parts = self.name_lengths.range(..=whole.len()).rev().flat_map(move |length| {
            (0..=whole.len() - length).filter_map(move |start| whole.get(start..start + length))
        });
        let named = parts.filter_map(move |name| Some((name, self.workloads.get(&(kind, name))?)));
        named.flat_map(move |(name, files)| {
            let from_folder = files.range(bundle.path.as_path()..).map(|(path, _)| *path);
            let in_folder = from_folder.take_while(|path| path.starts_with(&bundle.path));
            let paths = files.contains_key(own).then_some(own).into_iter().chain(in_folder);
            paths.map(move |path| Identity { kind, name, path })
        })
    }
}
