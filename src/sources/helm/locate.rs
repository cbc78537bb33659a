//! From what a chart printed back to the line and the value that it came from.

use std::sync::Arc;

use crate::model::{DataPath, Finding, Location};
use crate::render::helm::{Printed, PrintedObject, Rendering, Trail};

use crate::text::Span;

pub const VALUE_LABEL: &str = "this value reaches it";

#[derive(Clone, Copy)]
pub struct Locator<'r> {
    pub rendering: &'r Rendering,
    pub printed: &'r Printed,
    pub object: &'r PrintedObject,
}

impl Locator<'_> {
    /// In the file that printed the object.
    pub fn in_file(&self, at: &DataPath) -> Location {
        in_file(self.printed, self.printed.key_span(self.object, at))
    }

    /// Where it is written, which may be in a named template.
    pub fn written(&self, at: &DataPath) -> Location {
        let span = self.printed.key_span(self.object, at);
        location(self.printed, span, &self.printed.piece_at(span.start).trail)
    }

    /// The value that gave a field its key or its contents.
    pub fn value(&self, at: &DataPath) -> Option<Location> {
        let key = self.printed.key_span(self.object, at);
        let value = self.printed.value_span(self.object, at).unwrap_or(key);
        let pieces = self
            .printed
            .pieces
            .iter()
            .skip(self.printed.pieces.partition_point(|piece| piece.span.end <= key.start));
        let reads = pieces
            .take_while(|piece| piece.span.start < value.end.max(key.end))
            .flat_map(|piece| piece.reads.iter());
        let mut reads = Vec::from_iter(reads);
        reads.sort_by_key(|read| std::cmp::Reverse(read.0.len()));
        reads.into_iter().find_map(|read| self.rendering.locate_value(read))
    }

    /// Points from a finding at the limit `at` to where that comes from.
    pub fn explain(&self, finding: Finding, at: &DataPath) -> Finding {
        let sources =
            [(self.value(at), VALUE_LABEL), (Some(self.written(at)), "through this line")];
        let known = sources.into_iter().filter_map(|(location, label)| Some((location?, label)));
        let other = Vec::from_iter(known.filter(|(location, _)| *location != finding.location));
        other
            .into_iter()
            .fold(finding, |finding, (location, label)| finding.with_related(location, label))
    }
}

/// The innermost place in the printed file's own text that gave rise to `span` of its output.
pub fn in_file(printed: &Printed, span: Span) -> Location {
    let own = &printed.piece_at(span.start).trail;
    let mut trails = std::iter::successors(Some(own), |trail| trail.caller.as_ref());
    location(
        printed,
        span,
        trails.find(|trail| trail.template.file.path == printed.template.file.path).unwrap_or(own),
    )
}

fn location(printed: &Printed, span: Span, trail: &Arc<Trail>) -> Location {
    let piece = printed.piece_at(span.start);
    let is_exact = trail.is_text && Arc::ptr_eq(trail, &piece.trail);
    let start = printed.source_offset(span.start);
    let exact = Span::new(start, start + span.end.min(piece.span.end).saturating_sub(span.start));
    Location::new(&trail.template.file, if is_exact { exact } else { trail.node })
}

/// The document of the template that holds a location: an ignore comment there is about its object.
pub fn extent(printed: &Printed, location: &Location) -> Span {
    let file = &printed.template.file;
    if location.path != file.path {
        return location.span;
    }
    let start = file.text[..location.span.start].rfind("\n---").map_or(0, |at| at + 1);
    let end = file.text[location.span.start..]
        .find("\n---")
        .map_or(file.text.len(), |at| location.span.start + at + 1);
    Span::new(start, end)
}
