//! Removes the imports and constants that an edit leaves without a use.

use std::collections::HashSet;

use super::editor::Editor;
use super::tree::Node;
use crate::text::{Edit, Span};

const MAX_CONSTANTS: usize = 8;

/// Whether the file still compiles if this use of a name is its last, once it has been tidied.
pub fn may_become_unused(word: Node) -> bool {
    is_disposable(word, MAX_CONSTANTS)
}

fn is_disposable(word: Node, depth: usize) -> bool {
    let Some(name) = word.binding() else { return true };
    let is_tidy = |statement: Node| {
        let mut words = statement.descendants().filter(|it| it.is_variable() && *it != name);
        depth > 0 && words.all(|it| is_disposable(it, depth - 1))
    };
    name.is_exported() || name.module_source().is_some() || constant(name).is_some_and(is_tidy)
}

/// The statement `const name = value`, if it does nothing else.
fn constant(name: Node<'_>) -> Option<Node<'_>> {
    declaration(name).filter(|(_, value)| value.is_pure()).map(|(statement, _)| statement)
}

/// The statement `const name = value`, and that value.
fn declaration(name: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let declarator = name.parent_of_kind("variable_declarator")?;
    let statement = declarator.parent()?;
    let is_alone = statement.children().count() == 1 && statement.parent()?.is_block();
    (is_alone && statement.child("const").is_some())
        .then_some((statement, declarator.field("value")?))
}

impl<'p> Editor<'p> {
    pub(super) fn remove_unused(&mut self) {
        let mut next = 0;
        // A declaration that goes may take the last use of another with it.
        while next < self.removed.len() {
            let words = self.removed[next..].iter().flat_map(|removed| removed.descendants());
            let mut names =
                Vec::from_iter(words.filter(|word| word.is_variable()).filter_map(Node::binding));
            let mut seen = HashSet::new();
            names.retain(|name| seen.insert(name.id()));
            next = self.removed.len();
            for name in names {
                if self.is_unused(name) && !self.is_gone(name) {
                    self.remove_declaration(name);
                }
            }
        }
    }

    fn is_unused(&self, name: Node<'p>) -> bool {
        let is_reused = |node: Node<'p>| {
            std::iter::once(node).chain(node.ancestors()).any(|it| self.used.contains_key(&it.id()))
        };
        !is_reused(name)
            && name.references().into_iter().all(|word| self.is_gone(word) && !is_reused(word))
    }

    fn remove_declaration(&mut self, name: Node<'p>) {
        if let Some(statement) = constant(name) {
            return self.remove(statement);
        }
        if let Some((statement, value)) = declaration(name).filter(|it| it.1.is("new_expression")) {
            let naming = Span::new(statement.span().start, value.span().start);
            return self.insertions.push(Edit::delete(naming));
        }
        let statement = name.statement();
        if !statement.is("import_statement") {
            return;
        }
        let mut names = statement.descendants().filter(|word| word.declarer().is_some());
        if names.all(|other| other == name || self.is_gone(other)) {
            self.remove(statement);
        } else if let Some(specifier) = name.parent_of_kind("import_specifier") {
            self.remove(specifier);
        }
    }
}
