//! A whole fix as new text for one range of lines, which is all that a one-click suggestion can hold.

use std::ops::RangeInclusive;
use std::path::Path;

use super::originals::Originals;
use crate::model::Fix;
use crate::repository::{Patch, Repository};
use crate::text::{Encoding, Span, lines};

pub struct Suggestion<'f> {
    pub path: &'f Path,
    /// From 1.
    pub lines: RangeInclusive<usize>,
    /// Without the last line break.
    pub text: String,
}

impl<'f> Suggestion<'f> {
    /// `None` for a fix that spans files or makes one, and for text that a comment would not carry
    /// byte for byte: a byte order mark, a carriage return or another control character.
    pub fn of(fix: &'f Fix, repository: &Repository, originals: &mut Originals) -> Option<Self> {
        let patches = Patch::all([fix]);
        let [patch] = &patches[..] else { return None };
        let file = originals.of(patch, repository)?;
        let text = &file.text;
        let last_byte = text.len().checked_sub(1)?;
        let (first, last) = (patch.edits.first()?, patch.edits.last()?);
        let start = lines::start(text, first.span.start.min(last_byte));
        let edited = |end| Span::new(start, end).edited(text, patch.edits.iter().copied());
        let is_whole = last.span.end > start
            && lines::column(text, last.span.end) == 0
            && edited(last.span.end)?.ends_with('\n');
        let end = if is_whole { last.span.end } else { lines::next(text, last.span.end) };
        let replacement = edited(end)?;

        let keeps_encoding =
            file.encoding == Encoding::Utf8 || file.encoding == Encoding::Utf8Bom && start > 0;
        let is_carried = !replacement.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
        (keeps_encoding && is_carried).then(|| Self {
            path: patch.path,
            lines: file.line(start)..=file.line(end - 1),
            text: replacement.strip_suffix('\n').unwrap_or(&replacement).to_owned(),
        })
    }

    /// Once one of two such suggestions is accepted, the other would undo it.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path
            && self.lines.start() <= other.lines.end()
            && other.lines.start() <= self.lines.end()
    }
}
