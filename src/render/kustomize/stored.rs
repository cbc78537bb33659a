//! Values that are packed while they are not in use.
//!
//! A migration holds each object in several forms: as written, patched, decided and rebuilt. Only
//! the values that a thread used last stay unpacked, so a small tree never packs any.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::ops::Deref;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use serde_json::Value;

use super::packed::PackedValue;

const MAX_UNPACKED: usize = 512;

thread_local! {
    /// Oldest first.
    static UNPACKED: RefCell<VecDeque<Weak<SharedValue>>> = const { RefCell::new(VecDeque::new()) };
}

/// Cheap to clone. Dereferencing or editing it keeps it unpacked until [`Self::release`], which
/// suits a build in progress. Code that goes through finished builds should use [`Self::read`].
#[derive(Clone, Debug)]
pub struct StoredValue(State);

#[derive(Clone, Debug)]
enum State {
    Shared { shared: Rc<SharedValue>, borrowed: OnceCell<Arc<Value>> },
    Edited(Arc<Value>),
}

/// Has at least one of its two forms.
#[derive(Debug)]
struct SharedValue {
    unpacked: RefCell<Option<Arc<Value>>>,
    packed: OnceCell<PackedValue>,
}

impl StoredValue {
    pub fn read(&self) -> Arc<Value> {
        match &self.0 {
            State::Shared { shared, .. } => shared.read(),
            State::Edited(value) => value.clone(),
        }
    }

    pub(super) fn to_mut(&mut self) -> &mut Value {
        if let State::Shared { shared, borrowed } = &mut self.0 {
            self.0 = State::Edited(borrowed.take().unwrap_or_else(|| shared.read()));
        }
        let State::Edited(value) = &mut self.0 else { unreachable!("it was just replaced") };
        Arc::make_mut(value)
    }

    /// Lets it be packed again.
    pub(super) fn release(&mut self) {
        match &mut self.0 {
            State::Shared { borrowed, .. } => drop(borrowed.take()),
            State::Edited(value) => *self = value.clone().into(),
        }
    }

    /// The same for its unedited clones, and for no other value while one of them lives.
    pub fn id(&self) -> *const () {
        match &self.0 {
            State::Shared { shared, .. } => Rc::as_ptr(shared).cast(),
            State::Edited(value) => Arc::as_ptr(value).cast(),
        }
    }
}

impl Deref for StoredValue {
    type Target = Value;

    fn deref(&self) -> &Value {
        match &self.0 {
            State::Shared { shared, borrowed } => borrowed.get_or_init(|| shared.read()),
            State::Edited(value) => value,
        }
    }
}

impl From<Arc<Value>> for StoredValue {
    fn from(value: Arc<Value>) -> Self {
        let shared = Rc::new(SharedValue { unpacked: Some(value).into(), packed: OnceCell::new() });
        shared.enqueue();
        Self(State::Shared { shared, borrowed: OnceCell::new() })
    }
}

impl From<Value> for StoredValue {
    fn from(value: Value) -> Self {
        Arc::new(value).into()
    }
}

impl SharedValue {
    fn read(self: &Rc<Self>) -> Arc<Value> {
        if let Some(value) = &*self.unpacked.borrow() {
            return value.clone();
        }
        let value = Arc::new(self.packed.get().expect("it has one of its forms").unpack());
        self.unpacked.replace(Some(value.clone()));
        self.enqueue();
        value
    }

    /// Counts it among the unpacked values, and packs the oldest if there are too many.
    fn enqueue(self: &Rc<Self>) {
        let oldest = UNPACKED.with_borrow_mut(|queue| {
            queue.push_back(Rc::downgrade(self));
            (queue.len() > MAX_UNPACKED).then(|| queue.pop_front()?.upgrade())?
        });
        if let Some(oldest) = oldest {
            oldest.pack();
        }
    }

    /// A value that is too large stays as it is.
    fn pack(&self) {
        self.unpacked.borrow_mut().take_if(|value| {
            self.packed.get().is_some()
                || PackedValue::of(value).is_some_and(|packed| self.packed.set(packed).is_ok())
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Whether the unpacked form is freed once enough other values have been stored.
    fn gets_packed(stored: &StoredValue) -> bool {
        let unpacked = Arc::downgrade(&stored.read());
        (0..MAX_UNPACKED).for_each(|_| drop(StoredValue::from(Value::Null)));
        unpacked.upgrade().is_none()
    }

    #[test]
    fn a_value_is_packed_unless_it_is_borrowed_or_large() {
        let mut stored = StoredValue::from(json!({"count": 1}));
        assert!(gets_packed(&stored));
        assert_eq!(stored["count"], 1);
        assert!(!gets_packed(&stored));
        stored.release();
        assert!(gets_packed(&stored));
        assert!(!gets_packed(&json!(vec![0; 5_000]).into()));
    }

    #[test]
    fn an_edit_leaves_clones_alone() {
        let original = StoredValue::from(json!({"count": 1}));
        assert!(gets_packed(&original));
        let mut edited = original.clone();
        assert_eq!(edited.id(), original.id());
        edited.to_mut()["count"] = 2.into();
        edited.release();
        assert!(gets_packed(&edited));
        assert_ne!(edited.id(), original.id());
        assert_eq!([&original["count"], &edited["count"]], [1, 2]);
    }
}
