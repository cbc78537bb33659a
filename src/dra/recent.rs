//! A repository has the same few claims and selectors in thousands of workloads, so each is written,
//! read and judged once.

use std::cell::RefCell;
use std::collections::VecDeque;

const CAPACITY: usize = 64;

/// The latest results of one thread, for keys that take longer to hash than to tell apart.
pub(super) struct Recent<K, V>(RefCell<VecDeque<(K, V)>>);

impl<K, V: Clone> Recent<K, V> {
    pub const fn new() -> Self {
        Self(RefCell::new(VecDeque::new()))
    }

    pub fn get(&self, is_key: impl Fn(&K) -> bool, compute: impl FnOnce() -> (K, V)) -> V {
        if let Some((_, known)) = self.0.borrow().iter().find(|(key, _)| is_key(key)) {
            return known.clone();
        }
        let (key, value) = compute();
        let mut all = self.0.borrow_mut();
        all.truncate(CAPACITY - 1);
        all.push_front((key, value.clone()));
        value
    }
}
