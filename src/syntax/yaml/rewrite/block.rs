//! Removes and adds entries of block collections.

use granit_parser::ScalarKind;

use super::state::{Addition, Rewriter, Splice};
use crate::syntax::yaml::emit::Block;
use crate::syntax::yaml::tree::{Child, Kind};
use crate::text::{Span, lines};

impl Rewriter<'_> {
    pub(super) fn splice_block(&mut self, entries: &[Child], splice: &Splice) {
        let text = self.document.text;
        for (index, entry) in entries.iter().enumerate().filter(|(index, _)| !splice.kept[*index]) {
            if lines::opens_line(text, entry.span.start) {
                self.output.delete_lines(entry.span);
                continue;
            }
            // The entry shares its line with a dash, which the next one takes over if it can.
            let line_end = lines::end(text, entry.span.end);
            let heir = entries
                .get(index + 1)
                .filter(|_| splice.kept[index + 1])
                .map(|next| next.span.start);
            let end =
                heir.filter(|&next| text[line_end..next].trim().is_empty()).unwrap_or(line_end);
            self.output.replace(Span::new(entry.span.start, end), "");
        }
        for addition in &splice.added {
            self.add_to_block(entries, splice, addition);
        }
    }

    fn add_to_block(&mut self, entries: &[Child], splice: &Splice, addition: &Addition) {
        let text = self.document.text;
        let column = lines::column(text, entries[0].span.start);
        let mut style = self.style;
        if addition.key.is_none()
            && !lines::opens_line(text, self.document.nodes[entries[0].value].start)
        {
            style.dash_width =
                (self.document.nodes[entries[0].value].start - entries[0].span.start).max(2);
        }
        let mut block = Block::new(&style);
        block.entry(addition.key, addition.value, column);
        let indentation = " ".repeat(column);
        let new_lines =
            self.output.adopt(splice.older_orphans, &block.text, &indentation, style.newline);

        let last = entries.len() - 1;
        let open_ended = addition.key.is_some()
            && splice.kept[last]
            && self.ends_text_in_block_scalar(&entries[last]);
        let before = if open_ended { last } else { addition.before };
        match before.checked_sub(1) {
            Some(previous) => {
                self.output.insert_lines(after_entry(text, &entries[previous], column), new_lines)
            }
            None if lines::opens_line(text, entries[0].span.start) => {
                self.output.insert_lines(lines::start(text, entries[0].span.start), new_lines);
            }
            None => self.output.replace(
                Span::at(entries[0].span.start),
                format!("{}{indentation}", &new_lines[column..]),
            ),
        }
    }

    /// A line added after such an entry would give its scalar a final line break.
    fn ends_text_in_block_scalar(&self, entry: &Child) -> bool {
        let last = self.document.nodes.last().map(|node| &node.kind);
        entry.span.end == self.document.text.len()
            && matches!(
                last,
                Some(Kind::Scalar { style: ScalarKind::Literal | ScalarKind::Folded, .. })
            )
    }
}

/// The start of the first line after the entry and after the comments indented beneath it.
fn after_entry(text: &str, entry: &Child, column: usize) -> usize {
    let mut end = lines::next(text, entry.span.end);
    let mut line = end;
    while line < text.len() {
        let (indentation, next) = (lines::indentation(text, line).len(), lines::next(text, line));
        match text[line..next].trim_start().chars().next() {
            Some('#') if indentation > column => end = next,
            None => {}
            Some(_) => break,
        }
        line = next;
    }
    end
}
