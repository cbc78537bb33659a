//! Where a followed property is inside a value, and where it ends up.

use super::text::Text;
use crate::syntax::typescript::{Node, NodeId};

/// One level of nesting around the property.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Name(Text),
    /// Any item of an array.
    Item,
    /// What this function returns.
    Result(NodeId),
}

/// Where the property is in a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trail {
    /// Innermost first, starting with the property's own.
    pub keys: Vec<Key>,
    /// The calls that were entered and not yet left.
    pub(super) calls: Vec<NodeId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End<'p> {
    /// A call to something outside the program takes it.
    Argument(Node<'p>),
    /// It is read, tested or replaced here, so that the program may notice if it changes.
    Observed(Node<'p>),
    /// Its object is taken apart or serialized here, and may be put together again.
    Copied(Node<'p>),
    /// A use that cannot be followed.
    Lost(Node<'p>),
}

impl Trail {
    /// Innermost first.
    pub fn under(keys: &[&str]) -> Self {
        Self { keys: keys.iter().map(|key| Key::Name((*key).into())).collect(), calls: Vec::new() }
    }

    pub fn inside(&self, key: Key) -> Self {
        let mut trail = self.clone();
        trail.keys.push(key);
        trail
    }

    pub(super) fn outermost(&self) -> Option<&Key> {
        self.keys.last()
    }

    pub(super) fn opened(&self) -> Self {
        let mut trail = self.clone();
        trail.keys.pop();
        trail
    }

    pub(super) fn is_function(&self) -> bool {
        matches!(self.outermost(), Some(Key::Result(_)))
    }
}
