//! What functions leave behind in a render.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use compact_str::CompactString;
use regex::Regex;

use crate::model::Unknown;
use crate::render::helm::value::{Dict, Value};

#[derive(Default)]
pub struct Effects {
    /// Until there is one, no value needs to be searched for them.
    pub has_unknowns: bool,
    /// Why Helm would have stopped at the last call.
    pub complaint: Option<String>,
    /// Every change to a dictionary, so that a branch can be undone or doubted.
    pub changes: Vec<Change>,
    pub(super) patterns: HashMap<String, Option<Rc<Regex>>>,
}

pub struct Change {
    dict: Rc<Dict>,
    key: CompactString,
    before: Option<Value>,
    /// Whether it added or removed the key.
    changes_keys: bool,
}

impl Effects {
    /// Sets or removes an entry.
    pub fn put(&mut self, dict: &Rc<Dict>, key: &str, value: Option<Value>) {
        let is_set = value.is_some();
        let before = dict.put(key, value);
        let was_doubtful = dict.doubtful.borrow_mut().remove(key).is_some();
        let changes_keys = was_doubtful || before.is_some() != is_set;
        if is_set || changes_keys {
            self.changes.push(Change { dict: dict.clone(), key: key.into(), before, changes_keys });
        }
    }

    /// The changes stay on record, for [`Self::doubt`].
    pub fn undo(&mut self, since: usize) {
        for change in self.changes[since..].iter().rev() {
            change.dict.put(&change.key, change.before.clone());
        }
    }

    pub fn doubt(&mut self, since: usize, why: &Arc<Unknown>) {
        for Change { dict, key, changes_keys, .. } in &self.changes[since..] {
            if let Some(value) = dict.entries.borrow_mut().get_mut(key) {
                value.unknown.get_or_insert_with(|| why.clone());
            }
            if *changes_keys {
                dict.doubtful.borrow_mut().entry(key.clone()).or_insert_with(|| why.clone());
            }
        }
    }
}

impl Drop for Effects {
    /// Only a change can make a dictionary hold itself, and such a one would never be freed.
    fn drop(&mut self) {
        self.changes.iter().for_each(|change| drop(change.dict.entries.take()));
    }
}
