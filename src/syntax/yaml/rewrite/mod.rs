//! The smallest edits that make a document hold other data.
//!
//! The tree is walked in document order beside the desired value. An anchor changes with the place that
//! defines it; an alias stays only if its anchor ends up with the value that the alias should have.

mod align;
mod block;
mod flow;
mod output;
mod replace;
mod state;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::Error;
use super::tree::{Child, Document, Id, Kind};
use crate::model::value_at;
use crate::text::Edit;
use align::{align, identity};
use output::Output;
use state::{Addition, Parent, Rewriter, Splice};

/// Sorted edits that do not touch each other. Comments of removed entries move to a new one nearby, or stay.
/// New keys go last in their mapping. Parse the result before trusting it.
pub fn rewrite(document: &Document, desired: &Value) -> Result<Vec<Edit>, Error> {
    let mut rewriter = Rewriter {
        document,
        style: document.style(),
        anchors: HashMap::new(),
        output: Output::new(document),
    };
    rewriter.node(Document::ROOT, desired, Parent::Root)?;
    Ok(rewriter.output.finish(rewriter.style.newline))
}

impl Rewriter<'_> {
    fn node(&mut self, id: Id, desired: &Value, parent: Parent) -> Result<(), Error> {
        let node = &self.document.nodes[id];
        if self.document.spells(id, desired) {
            return Ok(());
        }
        let (flow, entries, splice) = match (&node.kind, desired) {
            (Kind::Alias(target), _) => return self.alias(id, *target, desired, parent),
            (Kind::Mapping { flow, entries }, Value::Object(map))
                if entries.is_empty() == map.is_empty() =>
            {
                (flow, entries, self.mapping(entries, *flow, map)?)
            }
            (Kind::Sequence { flow, entries }, Value::Array(items))
                if entries.is_empty() == items.is_empty() =>
            {
                (flow, entries, self.sequence(entries, *flow, items)?)
            }

            _ => return self.replace(id, desired, parent, None),
        };
        if !splice.added.is_empty() || splice.kept.contains(&false) {
            if *flow {
                self.splice_flow(id, entries, &splice)
            } else {
                self.splice_block(entries, &splice)
            }
        }
        self.output.leave_collection(splice.older_orphans);
        if node.anchored {
            self.anchors.insert(id, desired.clone());
        }
        Ok(())
    }

    /// What the anchored node will hold, unless it is gone.
    fn anchor(&self, id: Id) -> Result<Option<Value>, Error> {
        match self.anchors.get(&id) {
            Some(value) => Ok(Some(value.clone())),
            None if self.output.removes(self.document.nodes[id].start) => Ok(None),
            None => self.document.value_of(id).map(Some),
        }
    }

    fn alias(&mut self, id: Id, target: Id, desired: &Value, parent: Parent) -> Result<(), Error> {
        match (self.anchor(target)?, desired) {
            (Some(held), _) if held == *desired => Ok(()),
            // Keep sharing whatever can still be shared.
            (Some(Value::Object(held)), Value::Object(map))
                if held.keys().all(|key| map.contains_key(key))
                    && held.iter().any(|(key, value)| map[key] == *value) =>
            {
                let own = map.iter().filter(|(key, value)| held.get(*key) != Some(value));
                let own = own.map(|(key, value)| (key.clone(), value.clone())).collect();
                self.replace(
                    id,
                    &Value::Object(own),
                    parent,
                    Some(self.document.nodes[id].span.of(self.document.text)),
                )
            }
            _ => self.replace(id, desired, parent, None),
        }
    }

    fn mapping<'v>(
        &mut self,
        entries: &[Child],
        flow: bool,
        desired: &'v Map<String, Value>,
    ) -> Result<Splice<'v>, Error> {
        let document = self.document;
        let mut splice = Splice {
            kept: Vec::new(),
            added: Vec::new(),
            older_orphans: self.output.orphan_count(),
        };
        let hidden = document.hidden(entries);
        let is_own = |key: &str| entries.iter().any(|entry| document.key(entry) == key);
        let overrides = |key: &str| {
            let mut own = entries.iter().zip(0..).filter(|(entry, _)| document.key(entry) == key);
            own.any(|(_, index)| hidden.binary_search(&index).is_err())
        };
        let mut inherited = Map::new();
        let mut own_count = 0;
        for (index, entry) in entries.iter().enumerate() {
            let key = document.key(entry);
            let kept = if document.is_merge(entry) {
                self.merge(entry, desired, &overrides, &mut inherited)?
            } else if hidden.binary_search(&index).is_ok() {
                // With the entry that counts gone, this one would count in its place.
                if !desired.contains_key(key) {
                    let last = entries.iter().rfind(|entry| document.key(entry) == key);
                    let span = last.unwrap_or(entry).span;
                    return Err(Error::new(span, format!("duplicate key `{key}`")));
                }
                true
            } else if let Some(value) = value_at(desired, key) {
                own_count += 1;
                self.node(entry.value, value, Parent::of(*entry, flow))?;
                true
            } else {
                false
            };
            if !kept {
                self.output.forget(entry.span);
            }
            splice.kept.push(kept);
        }
        if own_count < desired.len() {
            let missing = desired
                .iter()
                .filter(|(key, value)| !is_own(key) && inherited.get(*key) != Some(value));
            splice.added = missing
                .map(|(key, value)| Addition { before: entries.len(), key: Some(key), value })
                .collect();
        }
        Ok(splice)
    }

    /// Adds what a `<<` entry will supply to `inherited`, or returns false if the entry has to go.
    fn merge(
        &mut self,
        entry: &Child,
        desired: &Map<String, Value>,
        overrides: &dyn Fn(&str) -> bool,
        inherited: &mut Map<String, Value>,
    ) -> Result<bool, Error> {
        let mut supplied = inherited.clone();
        for source in self.document.merge_sources(entry) {
            let held = match self.document.nodes[source].kind {
                Kind::Alias(target) => self.anchor(target)?,
                _ => {
                    let mut held = self.document.value_of(source)?;
                    if let Value::Object(map) = &mut held {
                        map.retain(|key, _| desired.contains_key(key));
                        let visible = map
                            .iter_mut()
                            .filter(|(key, _)| !overrides(key) && !supplied.contains_key(*key));
                        visible.for_each(|(key, value)| *value = desired[key].clone());
                    }
                    if held.as_object().is_some_and(Map::is_empty) {
                        return Ok(false);
                    }
                    self.node(source, &held, Parent::Flow(*entry))?;
                    Some(held)
                }
            };
            let Some(Value::Object(held)) = held else { return Ok(false) };
            for (key, value) in held {
                supplied.entry(key).or_insert(value);
            }
        }
        // A merged key can be overridden, but not taken away.
        let stays = supplied.keys().all(|key| desired.contains_key(key));
        if stays {
            *inherited = supplied;
        }
        Ok(stays)
    }

    fn sequence<'v>(
        &mut self,
        entries: &[Child],
        flow: bool,
        desired: &'v [Value],
    ) -> Result<Splice<'v>, Error> {
        let older_orphans = self.output.orphan_count();
        let mut splice =
            Splice { kept: vec![true; entries.len()], added: Vec::new(), older_orphans };
        let runs = if entries.len() == desired.len() {
            vec![(0..entries.len(), 0..desired.len())]
        } else {
            let old = entries
                .iter()
                .map(|entry| self.document.value_of(entry.value).map(|value| identity(&value)));
            let old = old.collect::<Result<Vec<_>, _>>()?;
            let new: Vec<String> = desired.iter().map(identity).collect();
            align(&old, &new)
        };
        let mut next = 0;
        for (old, new) in runs {
            let mut items = desired[new].iter();
            for entry in &entries[next..next + old.len()] {
                match items.next() {
                    Some(item) => self.node(entry.value, item, Parent::of(*entry, flow))?,
                    None => {
                        splice.kept[next] = false;
                        self.output.forget(entry.span);
                    }
                }
                next += 1;
            }
            splice.added.extend(items.map(|value| Addition { before: next, key: None, value }));
        }
        Ok(splice)
    }
}
