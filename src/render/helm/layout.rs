//! Where each key and value of a document is, kept after its syntax tree is gone.

use serde_json::Value;

use crate::model::{Data, DataPath, Step};
use crate::syntax::yaml::Document;
use crate::text::Span;

/// Finding each key of a mapping takes quadratic time, so a wider one counts as a single value.
const MAX_WIDTH: usize = 4096;

#[derive(Debug)]
pub struct Layout {
    /// The key, or for an item and for the root the value.
    pub key: Span,
    pub value: Span,
    pub is_null: bool,
    pub children: Vec<(Step, Layout)>,
}

impl Layout {
    /// `value` is the document's, and `offset` is added to each span.
    pub fn of(document: &Document, value: &Value, offset: usize) -> Self {
        Self::at(document, value, &mut DataPath::default(), offset)
    }

    fn at(document: &Document, value: &Value, path: &mut DataPath, offset: usize) -> Self {
        let items = value.items().iter().enumerate().map(|(at, item)| (Step::Index(at), item));
        let is_narrow = value.as_object().is_some_and(|map| map.len() <= MAX_WIDTH);
        let entries = items.chain(
            value
                .entries()
                .filter(|_| is_narrow)
                .map(|(key, value)| (Step::Key(key.into()), value)),
        );
        let children = Vec::from_iter(entries.map(|(step, child)| {
            path.0.push(step.clone());
            let child = Self::at(document, child, path, offset);
            path.0.pop();
            (step, child)
        }));
        let moved = |span: Span| Span::new(span.start + offset, span.end + offset);
        let key = document.locate(path);
        let span = document.value_span(path).unwrap_or(key);
        Self { key: moved(key), value: moved(span), is_null: value.is_null(), children }
    }

    pub fn child(&self, step: &Step) -> Option<&Self> {
        let found = match step {
            Step::Index(index) => self.children.get(*index).filter(|(own, _)| own == step),
            Step::Key(_) => self.children.iter().find(|(own, _)| own == step),
        };
        found.map(|(_, child)| child)
    }

    pub fn find(&self, at: &DataPath) -> Option<&Self> {
        at.0.iter().try_fold(self, Self::child)
    }

    /// The entry at `at`, or its nearest ancestor.
    pub fn nearest(&self, at: &DataPath) -> &Self {
        at.0.iter()
            .try_fold(self, |layout, step| layout.child(step).ok_or(layout))
            .unwrap_or_else(|ancestor| ancestor)
    }

    pub fn is_list(&self) -> bool {
        matches!(self.children.first(), Some((Step::Index(_), _)))
    }
}
