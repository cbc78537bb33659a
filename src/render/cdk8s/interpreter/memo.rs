//! A cache for answers whose computation may itself ask the cache.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

pub(super) struct Memo<K, V>(RefCell<HashMap<K, Rc<V>>>);

impl<K: Eq + Hash, V> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> Rc<V> {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let value = Rc::new(compute());
        self.0.borrow_mut().insert(key, value.clone());
        value
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}
