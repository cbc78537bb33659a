//! The objects of a build in progress, indexed so that a patch does not search them all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::resource::{Resource, scalar_text};
use super::selector::{Facet, IndexQuery, Selector};
use crate::model::{Data, DataPath, Unknown};

/// An object's position, which stays the same when others are deleted.
pub type Slot = usize;

#[derive(Default)]
pub struct ResourceSet {
    slots: Vec<Option<Resource>>,
    /// Every slot that was added or may have changed, in order.
    journal: Vec<Slot>,
    indexes: BTreeMap<Facet, TermIndex>,
    /// The slots below this are wholly unknown.
    doubted: Slot,
}

/// Brought up to date when it is asked. It never forgets, so what it finds must be checked.
#[derive(Default)]
struct TermIndex {
    slots: BTreeMap<String, BTreeSet<Slot>>,
    /// How much of the journal it has seen.
    seen: usize,
}

impl TermIndex {
    fn find<'s>(&'s self, query: &'s IndexQuery) -> impl Iterator<Item = Slot> {
        let is_match = |term: &String| match query.is_prefix {
            true => term.starts_with(&query.term),
            false => *term == query.term,
        };
        let matches =
            self.slots.range(query.term.clone()..).take_while(move |(term, _)| is_match(term));
        matches.flat_map(|(_, slots)| slots.iter().copied())
    }
}

impl ResourceSet {
    pub fn push(&mut self, resource: Resource) {
        self.journal.push(self.slots.len());
        self.slots.push(Some(resource));
    }

    pub fn get(&self, slot: Slot) -> Option<&Resource> {
        self.slots[slot].as_ref()
    }

    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut Resource> {
        self.journal.push(slot);
        self.slots[slot].as_mut()
    }

    pub fn remove(&mut self, slot: Slot) {
        self.slots[slot] = None;
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Resource> {
        self.journal.extend(0..self.slots.len());
        self.slots.iter_mut().flatten()
    }

    pub fn into_resources(self) -> impl Iterator<Item = Resource> {
        self.slots.into_iter().flatten()
    }

    pub fn doubt_all(&mut self, why: &Arc<Unknown>) {
        for resource in self.slots[self.doubted..].iter_mut().flatten() {
            resource.doubt(DataPath::ROOT, why);
        }
        self.doubted = self.slots.len();
    }

    /// The objects that `selects`, one of the methods of `selector`, accepts; in order.
    pub fn select(
        &mut self,
        selector: &Selector,
        selects: fn(&Selector, &Resource) -> bool,
    ) -> Vec<Slot> {
        let queries = selector.queries();
        queries.iter().for_each(|query| self.update_index(query.facet));
        let mut searches = Vec::from_iter(
            queries.iter().map(|query| (self.indexes[&query.facet].find(query), BTreeSet::new())),
        );
        // The searches advance in step, so only the shortest is paid for.
        let shortest = 'search: loop {
            if searches.is_empty() {
                break (0..self.slots.len()).collect();
            }
            for (search, found) in &mut searches {
                match search.next() {
                    Some(slot) => found.insert(slot),
                    None => break 'search std::mem::take(found),
                };
            }
        };
        let is_selected =
            |slot: &Slot| self.get(*slot).is_some_and(|found| selects(selector, found));
        shortest.into_iter().filter(is_selected).collect()
    }

    fn update_index(&mut self, facet: Facet) {
        let index = self.indexes.entry(facet).or_default();
        for slot in BTreeSet::from_iter(self.journal[index.seen..].iter().copied()) {
            for term in self.slots[slot].iter().flat_map(|resource| terms(resource, facet)) {
                index.slots.entry(term).or_default().insert(slot);
            }
        }
        index.seen = self.journal.len();
    }
}

fn terms(resource: &Resource, facet: Facet) -> Vec<String> {
    let pairs = |field: &str| {
        let pairs = resource.value["metadata"][field].entries();
        pairs.map(|(key, value)| format!("{key}={}", scalar_text(value))).collect()
    };
    match facet {
        Facet::Name => resource.ids().map(|id| id.name.clone()).collect(),
        Facet::Namespace => resource.ids().map(|id| id.namespace.clone()).collect(),
        Facet::Kind => resource.ids().map(|id| id.kind.clone()).collect(),
        Facet::Label => pairs("labels"),
        Facet::Annotation => pairs("annotations"),
    }
}
