//! One line of a template that prints something.

use super::expression::Printer;
use crate::syntax::gotmpl::{Node, NodeKind};
use crate::text::Span;

#[derive(Clone, Copy)]
pub enum Part<'t> {
    Text(&'t str),
    Action(&'t Node),
}

pub struct Line<'t> {
    /// Without the white space around it. An action with line breaks in it stays on one line.
    pub span: Span,
    /// Where its first part starts.
    pub start: usize,
    /// In bytes, of its first part.
    pub margin: usize,
    /// The first has no white space in front.
    pub parts: Vec<Part<'t>>,
    /// Whether an `if`, `else` or `end` stands on it too.
    pub has_tags: bool,
}

impl<'t> Line<'t> {
    /// The first text, after any dashes of a list.
    fn content(&self) -> Option<(&'t str, usize)> {
        let Part::Text(text) = self.parts.first()? else { return None };
        let mut rest = *text;
        while let Some(item) = rest.strip_prefix("- ") {
            rest = item.trim_start();
        }
        Some((rest, self.margin + text.len() - rest.len()))
    }

    /// Its key, if that is written out.
    pub fn key(&self) -> Option<&'t str> {
        let (text, _) = self.content()?;
        Some(text[..colon(text)?].trim_end().trim_matches(['"', '\'']))
    }

    pub fn is_item(&self) -> bool {
        matches!(self.parts[0], Part::Text(text) if text == "-" || text.starts_with("- "))
    }

    pub fn is_separator(&self) -> bool {
        self.margin == 0 && matches!(self.parts[0], Part::Text(text) if text.starts_with("---"))
    }

    /// Of its key, or else of what it prints. `None` where only the printed text could tell.
    pub fn column(&self) -> Option<usize> {
        let Part::Action(node) = self.parts[0] else {
            return self.content().map(|(_, column)| column);
        };
        let trims = matches!(&node.kind, NodeKind::Action(tag, _) | NodeKind::Call { tag, .. } if tag.trims_left);
        Printer::of(node)
            .column
            .or((!trims && (self.margin > 0 || self.parts.len() > 1)).then_some(self.margin))
    }

    /// Of its dash, if it has one.
    pub fn outer_column(&self) -> Option<usize> {
        if self.is_item() { Some(self.margin) } else { self.column() }
    }

    /// The parts before and after its colon.
    pub fn entry(&self) -> Option<(Vec<Part<'t>>, Vec<Part<'t>>)> {
        let found = |(at, part): (usize, &Part<'t>)| match *part {
            Part::Text(text) => colon(text).map(|colon| (at, &text[..colon], &text[colon + 1..])),
            Part::Action(_) => None,
        };
        let (at, before, after) = self.parts.iter().enumerate().find_map(found)?;
        let key = self.parts[..at].iter().copied().chain([Part::Text(before)]);
        let value = [Part::Text(after)].into_iter().chain(self.parts[at + 1..].iter().copied());
        Some((significant(key.collect()), significant(value.collect())))
    }

    /// The action that is all of the line.
    pub fn printer(&self) -> Option<Printer<'t>> {
        Part::printer(&significant(self.parts.clone()))
    }

    pub fn actions(&self) -> impl Iterator<Item = &'t Node> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Action(node) = part { Some(*node) } else { None })
    }
}

impl<'t> Part<'t> {
    /// Its offset in the template's `source`.
    pub fn start(&self, source: &str) -> usize {
        match self {
            Self::Text(text) => text.as_ptr().addr() - source.as_ptr().addr(),
            Self::Action(node) => node.span.start,
        }
    }

    /// The action that is all of `parts`.
    pub fn printer(parts: &[Self]) -> Option<Printer<'t>> {
        if let [Self::Action(node)] = parts { Some(Printer::of(node)) } else { None }
    }
}

/// Where a key ends.
fn colon(text: &str) -> Option<usize> {
    let ends_key = |at: &usize| text[at + 1..].chars().next().is_none_or(char::is_whitespace);
    text.match_indices(':').map(|(at, _)| at).find(ends_key)
}

/// Without a comment at the end, and without white space at either end.
fn significant(mut parts: Vec<Part>) -> Vec<Part> {
    if let Some(Part::Text(last)) = parts.last_mut() {
        *last = last.split(" #").next().unwrap_or_default().trim_end();
    }
    if let Some(Part::Text(first)) = parts.first_mut() {
        *first = first.trim_start();
    }
    parts.retain(|part| !matches!(part, Part::Text("")));
    parts
}
