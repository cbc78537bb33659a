//! Builds a tree from its nodes in order, with spans tight enough to edit by.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::ScalarKind;

use super::{skip_trivia, too_deep};
use crate::syntax::yaml::tree::{Child, Document, Id, Kind, Node};
use crate::syntax::yaml::{Error, MAX_DEPTH};
use crate::text::{Span, lines};

pub(super) struct Builder<'a> {
    pub document: Document<'a>,
    anchors: HashMap<usize, Id>,
    open: Vec<Collection>,
    /// The end of the last token placed in the tree.
    cursor: usize,
}

/// What is written in front of a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Properties {
    /// 0 for none.
    pub anchor: usize,
    pub tagged: bool,
}

impl Properties {
    fn any(self) -> bool {
        self.anchor != 0 || self.tagged
    }
}

struct Collection {
    id: Id,
    /// The entry being read.
    key: Option<Id>,
    start: usize,
    opening: usize,
    bracketed: bool,
}

impl<'a> Builder<'a> {
    pub fn new(text: &'a str, span: Span) -> Self {
        let document = Document::empty(text, span);
        Self { document, anchors: HashMap::new(), open: Vec::new(), cursor: span.start }
    }

    pub fn marker(&mut self, span: Span) {
        self.document.marker = Some(span);
        self.cursor = span.end;
    }

    pub fn alias(&mut self, anchor: usize, span: Span) -> Result<(), Error> {
        let target = *self
            .anchors
            .get(&anchor)
            .ok_or_else(|| Error::new(span, "alias of an unknown anchor"))?;
        self.open_entry();
        let id = self.push(span, span.start, Kind::Alias(target));
        self.close_entry(id)
    }

    fn next_token(&self) -> usize {
        skip_trivia(self.document.text, self.cursor)
    }

    /// Steps over `indicator` if it is the next token, and returns where it is.
    fn eat(&mut self, indicator: u8) -> Option<usize> {
        let at = self.next_token();
        (self.document.text.as_bytes().get(at) == Some(&indicator)).then(|| {
            self.cursor = at + 1;
            at
        })
    }

    /// Steps over the punctuation between the last node and the next.
    fn open_entry(&mut self) {
        let Some(&Collection { id, key, .. }) = self.open.last() else { return };
        let text = self.document.text;
        let start = match (&self.document.nodes[id].kind, key) {
            (Kind::Mapping { .. }, Some(_)) => self.eat(b':').and(None),
            (Kind::Sequence { flow: false, .. }, _) => self.eat(b'-'),
            _ => {
                self.eat(b',');
                let start = self.next_token();
                if text[start..].starts_with("? ") || text[start..].starts_with("?\n") {
                    self.cursor = start + 1;
                }
                Some(start)
            }
        };
        if let Some(parent) = self.open.last_mut() {
            parent.start = start.unwrap_or(parent.start);
            parent.opening = self.cursor;
        }
    }

    /// Steps over a node's anchor and tag, which end before `content`, and returns where they start.
    fn properties(&mut self, content: usize) -> usize {
        let text = self.document.text;
        let start = skip_trivia(text, self.cursor);
        let mut at = start;
        while at < content && text[at..].starts_with(['&', '!']) {
            self.cursor = text[at..]
                .find([' ', '\t', '\r', '\n', ',', ']', '}'])
                .map_or(text.len(), |length| at + length);
            at = skip_trivia(text, self.cursor);
        }
        start
    }

    pub fn scalar(
        &mut self,
        value: Cow<'a, str>,
        style: ScalarKind,
        typed: bool,
        span: Span,
        properties: Properties,
    ) -> Result<(), Error> {
        let text = self.document.text;
        self.open_entry();
        let is_empty = style == ScalarKind::Plain
            && (value.is_empty() || span.of(text).as_bytes().first() != value.as_bytes().first());
        let limit = if is_empty { lines::end(text, self.cursor) } else { span.start };
        let start = properties.any().then(|| self.properties(limit));
        let span = match style {
            _ if is_empty => Span::at(self.cursor),
            ScalarKind::Literal | ScalarKind::Folded => {
                block_scalar_span(text, skip_trivia(text, self.cursor), span.end)
            }
            _ => span,
        };
        let kind = Kind::Scalar {
            text: if is_empty { "".into() } else { value },
            style,
            typed: typed && style == ScalarKind::Plain,
        };
        let id = self.push(span, start.map_or(span.start, |start| start.min(span.start)), kind);
        self.name(id, properties.anchor);
        self.close_entry(id)
    }

    fn push(&mut self, span: Span, start: usize, kind: Kind<'a>) -> Id {
        self.cursor = span.end;
        self.document.nodes.push(Node { span, start, anchored: false, kind });
        self.document.nodes.len() - 1
    }

    fn name(&mut self, id: Id, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, id);
            self.document.nodes[id].anchored = true;
        }
    }

    pub fn open_collection(
        &mut self,
        kind: Kind<'a>,
        properties: Properties,
        span: Span,
    ) -> Result<(), Error> {
        if self.open.len() >= MAX_DEPTH {
            return Err(Error::new(span, too_deep()));
        }
        self.open_entry();
        let start = properties.any().then(|| self.properties(span.start));
        let content = self.next_token();
        // `[a: b]` holds a mapping without braces.
        let bracketed = match kind {
            Kind::Mapping { flow: true, .. } => self.eat(b'{').is_some(),
            Kind::Sequence { flow: true, .. } => self.eat(b'[').is_some(),
            _ => false,
        };
        let cursor = self.cursor;
        let id = self.push(Span::at(content), start.unwrap_or(content), kind);
        self.cursor = cursor;
        self.name(id, properties.anchor);
        self.open.push(Collection { id, key: None, start: content, opening: content, bracketed });
        Ok(())
    }

    pub fn close_collection(&mut self) -> Result<(), Error> {
        let Some(collection) = self.open.pop() else { return Ok(()) };
        if collection.bracketed {
            self.eat(b',');
            self.eat(b'}').or_else(|| self.eat(b']'));
        }
        let span = &mut self.document.nodes[collection.id].span;
        span.end = self.cursor.max(span.start);
        self.close_entry(collection.id)
    }

    fn close_entry(&mut self, id: Id) -> Result<(), Error> {
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        let span = self.document.nodes[id].span;
        let is_scalar =
            matches!(self.document.nodes[self.document.resolve(id)].kind, Kind::Scalar { .. });
        match &mut self.document.nodes[parent.id].kind {
            Kind::Mapping { .. } if parent.key.is_none() && is_scalar => parent.key = Some(id),
            Kind::Mapping { .. } if parent.key.is_none() => {
                return Err(Error::new(span, "a key must be a scalar"));
            }
            Kind::Mapping { entries, .. } | Kind::Sequence { entries, .. } => entries.push(Child {
                key: parent.key.take(),
                value: id,
                span: Span::new(parent.start.min(span.end), span.end),
                opening: parent.opening.min(span.end),
            }),
            _ => {}
        }
        Ok(())
    }
}

/// From the `|` or `>` to the end of the last line that belongs to the value.
pub(super) fn block_scalar_span(text: &str, header: usize, reported_end: usize) -> Span {
    let indicators =
        text[header..].find(char::is_whitespace).map_or(text.len(), |length| header + length);
    let body = &text[..reported_end.max(indicators)];
    let keeps_blank_lines = text[header..indicators].contains('+');
    let last = match body.trim_end_matches(' ').strip_suffix('\n') {
        Some(through_last_line) if keeps_blank_lines => {
            through_last_line.trim_end_matches('\r').len()
        }
        _ => body.trim_end_matches([' ', '\r', '\n']).len(),
    };
    Span::new(header, if last <= indicators { indicators } else { lines::end(text, last) })
}
