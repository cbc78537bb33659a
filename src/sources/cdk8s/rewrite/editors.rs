//! The editors of all files that change.

use std::collections::BTreeMap;

use crate::syntax::typescript::{Editor, Node};
use crate::text::Edit;

/// One for each file that changes, by path.
#[derive(Default)]
pub struct Editors<'p>(BTreeMap<&'p str, Editor<'p>>);

impl<'p> Editors<'p> {
    pub fn finish(self) -> BTreeMap<&'p str, Vec<Edit>> {
        self.0.into_iter().map(|(path, editor)| (path, editor.finish())).collect()
    }

    pub(super) fn of(&mut self, node: Node<'p>) -> &mut Editor<'p> {
        self.0.entry(&node.module.path).or_insert_with(|| Editor::new(node.module))
    }
}
