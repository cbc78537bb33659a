//! Removes and appends items of objects, arrays, arguments and imports.

use super::code::Code;
use super::style::Style;
use super::tree::Node;
use crate::text::{Edit, Span, lines};

pub(super) struct ListEdit<'p> {
    pub list: Node<'p>,
    pub removed: Vec<Node<'p>>,
    pub appended: Vec<Code>,
}

impl ListEdit<'_> {
    pub fn edits(&self, style: &Style) -> Vec<Edit> {
        let is_emptied = self.appended.is_empty() && self.last_kept().is_none();
        if self.list.is_spread_over_lines() && !is_emptied {
            self.of_lines(style)
        } else {
            self.inline(style)
        }
    }

    fn last_kept(&self) -> Option<Node<'_>> {
        self.list.children().rfind(|item| !self.removed.contains(item))
    }

    fn of_lines(&self, style: &Style) -> Vec<Edit> {
        let text = self.list.module.text();
        let mut edits = Vec::from_iter(self.removed.iter().map(|item| self.deletion(*item)));
        let last = self.list.children().next_back();
        let trailing = last.map_or(style.trailing_commas, |last| comma_after(last).is_some());
        match self.last_kept().map(|kept| (kept, comma_after(kept))) {
            Some((kept, None)) if !self.appended.is_empty() => {
                edits.push(Edit::insert(kept.span().end, ","))
            }
            Some((_, Some(comma))) if self.appended.is_empty() && !trailing => {
                edits.push(Edit::delete(comma.span()))
            }
            _ => {}
        }
        let closer = self.list.span().end - 1;
        let opening = self.list.children().rfind(|item| lines::opens_line(text, item.span().start));
        let indent = match opening {
            Some(item) => lines::indentation(text, item.span().start).to_owned(),
            None => format!("{}{}", lines::indentation(text, closer), style.indent),
        };
        let line = |(index, item): (usize, &Code)| {
            let comma = if trailing || index + 1 < self.appended.len() { "," } else { "" };
            format!("{indent}{}{comma}{}", item.laid_out(style, &indent), style.newline)
        };
        let added: String = self.appended.iter().enumerate().map(line).collect();
        edits.extend((!added.is_empty()).then(|| Edit::insert(lines::start(text, closer), added)));
        edits
    }

    /// An item that ends a line which it shares takes the space before it along.
    fn deletion(&self, item: Node) -> Edit {
        let (text, span) = (item.module.text(), footprint(item));
        let is_free = || self.removed.iter().all(|other| footprint(*other).end != span.start);
        let ends_line =
            !lines::opens_line(text, span.start) && lines::end(text, span.end) == span.end;
        let start = text[..span.start].trim_end_matches(' ').len();
        Edit::delete(if ends_line && is_free() { Span::new(start, span.end) } else { span })
    }

    fn inline(&self, style: &Style) -> Vec<Edit> {
        let added =
            self.appended.iter().map(|item| item.flat(style)).collect::<Vec<_>>().join(", ");
        let Span { start, end } = self.list.span();
        let Some((kept, last)) = self.last_kept().zip(self.list.children().next_back()) else {
            let padding = if self.list.text().starts_with('{') && !added.is_empty() {
                style.padding
            } else {
                ""
            };
            return vec![Edit::replace(
                Span::new(start + 1, end - 1),
                format!("{padding}{added}{padding}"),
            )];
        };
        let pairs = self.list.children().zip(self.list.children().skip(1));
        let in_front = pairs.filter(|(item, _)| self.removed.contains(item) && item.precedes(kept));
        let mut edits: Vec<Edit> = in_front
            .map(|(item, next)| Edit::delete(Span::new(item.span().start, next.span().start)))
            .collect();
        if kept != last || !added.is_empty() {
            let separator = if added.is_empty() { "" } else { ", " };
            edits.push(Edit::replace(
                Span::new(kept.span().end, last.span().end),
                format!("{separator}{added}"),
            ));
        }
        edits
    }
}

fn comma_after(item: Node<'_>) -> Option<Node<'_>> {
    item.parent()?.tokens().skip_while(|token| *token != item).nth(1).filter(|next| next.is(","))
}

/// An item or a statement with its comma, and where it has lines of its own, those and its comments.
pub(super) fn footprint(item: Node) -> Span {
    let text = item.module.text();
    let (start, end) = (item.span().start, comma_after(item).unwrap_or(item).span().end);
    match item.line_end(end).filter(|_| lines::opens_line(text, start)) {
        Some(line_end) => Span::new(item.start_with_comments(), lines::next(text, line_end)),
        None => Span::new(start, text.len() - text[end..].trim_start_matches(' ').len()),
    }
}

impl Node<'_> {
    /// The end of the line, if only a comment follows `offset` on it.
    pub(super) fn line_end(self, offset: usize) -> Option<usize> {
        let end = lines::end(self.module.text(), offset);
        let rest = self.module.text()[offset..end].trim();
        let is_closed = rest.starts_with("/*") && rest.find("*/") == rest.len().checked_sub(2);
        (rest.is_empty() || rest.starts_with("//") || is_closed).then_some(end)
    }

    /// The start of this node's line, or of the comments right above it.
    pub(super) fn start_with_comments(self) -> usize {
        let text = self.module.text();
        let mut start = lines::start(text, self.span().start);
        let before = self.module.comments.partition_point(|comment| comment.end <= start);
        for comment in self.module.comments[..before].iter().rev() {
            let is_adjacent = lines::next(text, comment.end) == start
                && text[comment.end..start].trim().is_empty();
            if !is_adjacent || !lines::opens_line(text, comment.start) {
                break;
            }
            start = lines::start(text, comment.start);
        }
        start
    }
}
