//! Removes and adds entries of flow collections, JSON included.

use super::state::{Rewriter, Splice};
use crate::syntax::yaml::emit::Flow;
use crate::syntax::yaml::parse::skip_trivia;
use crate::syntax::yaml::tree::{Child, Id, Kind};
use crate::text::{Span, lines};

impl<'d> Rewriter<'d> {
    pub(super) fn splice_flow(&mut self, id: Id, entries: &[Child], splice: &Splice) {
        if entries.iter().all(|entry| self.has_own_lines(entry)) {
            self.splice_lines(id, entries, splice);
        } else {
            self.splice_inline(entries, splice);
        }
    }

    pub(super) fn has_own_lines(&self, entry: &Child) -> bool {
        let text = self.document.text;
        let rest = || text[entry.span.end..].trim_start_matches([' ', '\t', ',']);
        lines::opens_line(text, entry.span.start) && rest().starts_with(['#', '\r', '\n'])
    }

    /// How much deeper than its collection's first line `entry` is indented.
    fn step(&self, collection: Id, entry: &Child) -> &'d str {
        let text = self.document.text;
        let outer = lines::indentation(text, self.document.nodes[collection].span.start);
        lines::indentation(text, entry.span.start).strip_prefix(outer).unwrap_or("  ")
    }

    /// One level of indentation in the document's flow collections that span lines.
    pub(super) fn flow_step(&self) -> &'d str {
        let found =
            self.document.nodes.iter().enumerate().find_map(|(id, node)| match &node.kind {
                Kind::Mapping { flow: true, entries } => {
                    Some(self.step(id, entries.first().filter(|first| self.has_own_lines(first))?))
                }
                _ => None,
            });
        found.unwrap_or("  ")
    }

    fn comma_after(&self, entry: &Child) -> Option<Span> {
        let at = skip_trivia(self.document.text, entry.span.end);
        self.document.text[at..].starts_with(',').then_some(Span::new(at, at + 1))
    }

    fn splice_lines(&mut self, id: Id, entries: &[Child], splice: &Splice) {
        let text = self.document.text;
        let style = self.style;
        let flow = Flow { style: &style, lines: Some(self.step(id, &entries[0])) };
        let indentation = lines::indentation(text, entries[0].span.start);
        let trailing_comma = entries.last().and_then(|last| self.comma_after(last)).is_some();
        let last_kept = splice.kept.iter().rposition(|&kept| kept);
        let follows_kept = |before: usize| last_kept.is_none_or(|last| before > last);

        for (entry, _) in entries.iter().zip(&splice.kept).filter(|(_, kept)| !**kept) {
            self.output.delete_lines(entry.span);
        }
        if let Some(last) = last_kept.map(|index| &entries[index]) {
            let needs_comma =
                trailing_comma || splice.added.iter().any(|addition| follows_kept(addition.before));
            match self.comma_after(last) {
                None if needs_comma => self.output.replace(Span::at(last.span.end), ","),
                Some(comma) if !needs_comma => self.output.replace(comma, ""),
                _ => {}
            }
        }
        for (position, addition) in splice.added.iter().enumerate() {
            let ends_collection =
                position + 1 == splice.added.len() && follows_kept(addition.before);
            let comma = if ends_collection && !trailing_comma { "" } else { "," };
            let entry = format!(
                "{indentation}{}{comma}",
                flow.entry(addition.key, addition.value, indentation)
            );
            let new_lines =
                self.output.adopt(splice.older_orphans, &entry, indentation, style.newline);
            let offset = match addition.before.checked_sub(1) {
                Some(previous) => lines::next(text, entries[previous].span.end),
                None => lines::start(text, entries[0].span.start),
            };
            self.output.insert_lines(offset, new_lines);
        }
    }

    fn splice_inline(&mut self, entries: &[Child], splice: &Splice) {
        let text = self.document.text;
        let style = self.style;
        let flow = Flow { style: &style, lines: None };
        let last = &entries[entries.len() - 1];
        let separator = match lines::opens_line(text, last.span.start) && entries.len() > 1 {
            true => format!(",{}{}", style.newline, lines::indentation(text, last.span.start)),
            false => ", ".to_owned(),
        };
        // Entries before the last kept one take their comma with them; those after it take the one before.
        let tail = splice.kept.iter().rposition(|&kept| kept).map_or(0, |index| index + 1);
        let mut appended = String::new();
        for addition in &splice.added {
            let entry = flow.entry(addition.key, addition.value, "");
            if addition.before < tail {
                self.output
                    .replace(Span::at(entries[addition.before].span.start), entry + &separator);
            } else {
                appended += if tail > 0 || !appended.is_empty() { &separator } else { "" };
                appended += &entry;
            }
        }
        for index in (0..tail).filter(|&index| !splice.kept[index]) {
            self.output
                .replace(Span::new(entries[index].span.start, entries[index + 1].span.start), "");
        }
        let start =
            tail.checked_sub(1).map_or(entries[0].span.start, |kept| entries[kept].span.end);
        self.output.replace(Span::new(start, last.span.end), appended);
    }
}
