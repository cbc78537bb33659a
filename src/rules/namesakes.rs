//! DRA objects of one kind and name. Any number of pods may ask about them, so answers are kept.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use crate::dra::ClaimSpec;
use crate::render::bundle::Object;

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub object: &'a Object,
    pub bundle: usize,
    /// `None` unless it is written out.
    pub namespace: Option<&'a str>,
}

#[derive(Default)]
pub struct Namesakes<'a> {
    pub all: Group<'a>,
    /// `None` has those whose namespace is left out or not known.
    by_namespace: HashMap<Option<&'a str>, Group<'a>>,
}

/// Never empty.
#[derive(Default)]
pub struct Group<'a> {
    pub members: Vec<Definition<'a>>,
    requests: OnceLock<AllRequests>,
}

/// What any of several claims asks for.
#[derive(Default)]
pub struct AllRequests {
    pub names: BTreeSet<String>,
    /// Whether there may be other names too.
    pub hides_names: bool,
    pub classes: BTreeSet<String>,
}

impl<'a> Namesakes<'a> {
    pub fn add(&mut self, definition: Definition<'a>) {
        self.all.members.push(definition);
        self.by_namespace.entry(definition.namespace).or_default().members.push(definition);
    }

    pub fn in_namespace(&self, namespace: Option<&'a str>) -> Option<&Group<'a>> {
        self.by_namespace.get(&namespace)
    }

    /// Those that may be in the namespace of a pod.
    pub fn reachable_from(&self, namespace: Option<&'a str>) -> Vec<&Group<'a>> {
        match namespace {
            Some(_) => [namespace, None].iter().filter_map(|it| self.in_namespace(*it)).collect(),
            None => vec![&self.all],
        }
    }
}

impl Group<'_> {
    pub fn requests(&self) -> &AllRequests {
        self.requests.get_or_init(|| {
            let mut all = AllRequests::default();
            for claim in self.members.iter().filter_map(|it| ClaimSpec::of(&it.object.root())) {
                all.names.extend(claim.requests.iter().map(|it| it.name.shown().to_owned()));
                all.hides_names |= claim.hides_request_names();
                all.classes.extend(claim.classes().map(str::to_owned));
            }
            all
        })
    }
}
