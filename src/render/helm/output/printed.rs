//! What one template file printed.

use std::collections::HashSet;

use std::sync::{Arc, OnceLock};

use super::document::{PrintedDocument, PrintedObject, Unparsed, is_condition};
use super::documents::{self, TOO_MANY_ALIASES, content};
use super::pieces::{Piece, pieces};
use crate::catalog::Catalog;
use crate::model::DataPath;
use crate::render::helm::chart::{Member, Template};
use crate::render::helm::layout::Layout;
use crate::render::helm::value::{Mark, MarkKind, Text};
use crate::text::{Span, lines};

/// What one template file printed, for one alias of its chart.
pub struct Printed {
    /// As Helm names it, such as `parent/charts/alias/templates/job.yaml`.
    pub name: String,
    pub template: Arc<Template>,

    /// Where its chart's values are in the root chart's; empty for the root.
    pub scope: DataPath,
    /// As Helm prints it. An unknown prints a stand-in or nothing, and whole documents under an
    /// unknown condition are printed.
    pub text: String,
    /// Sorted, and covering `text`.
    pub pieces: Vec<Piece>,
    documents: Vec<PrintedDocument>,
    /// Where unknown output may be a document.
    unknown_documents: Vec<Span>,
    parsed: OnceLock<(Vec<PrintedObject>, Vec<Unparsed>)>,
}

impl Printed {
    pub(in crate::render::helm) fn new(
        name: String,
        template: Arc<Template>,
        member: &Member,
        text: Text,
    ) -> Self {
        let mut text =
            documents::with_optional_documents(text).without_no_value().without_stand_in_lines();
        text.marks.sort_by_key(|mark| mark.span.start);
        let (mut documents, mut unknown_documents) = (Vec::new(), Vec::new());
        let mut conditions = HashSet::new();
        let (mut marks, mut open) = (text.marks.iter().peekable(), Vec::new());
        for span in documents::split(&text.string) {
            open.retain(|mark: &&Mark| mark.span.end > span.start);
            open.extend(std::iter::from_fn(|| {
                marks.next_if(|mark| mark.span.start < span.end + 3)
            }));
            let content = content(&text.string, span);
            let between = open.iter().filter(|mark| may_be_document(&text.string, mark, content));
            unknown_documents.extend(between.map(|mark| mark.span));
            if let Some(content) = content {
                conditions.extend(
                    open.iter().filter(|mark| is_condition(mark, content)).map(|mark| mark.span),
                );
                documents.push(PrintedDocument::new(&text.string, span, content, &open));
            }
        }
        text.marks
            .retain(|mark| !(conditions.contains(&mark.span) && is_condition(mark, mark.span)));
        Self {
            name,
            pieces: pieces(&text, &template),
            template,

            scope: member.scope.clone(),
            text: text.string,
            documents,
            unknown_documents,
            parsed: OnceLock::new(),
        }
    }

    pub fn piece_at(&self, offset: usize) -> &Piece {
        let at = self.pieces.partition_point(|piece| piece.span.end <= offset);
        &self.pieces[at.min(self.pieces.len() - 1)]
    }

    /// The offset in the template of `piece_at(offset)` that printed this byte: exact for text, else the action's start.
    pub fn source_offset(&self, offset: usize) -> usize {
        let piece = self.piece_at(offset);
        match piece.trail.is_text {
            true => piece.source + offset.min(piece.span.end).saturating_sub(piece.span.start),
            false => piece.trail.node.start,
        }
    }

    /// One for each document that is not empty, or for each member of a `List`.
    pub fn objects(&self, catalog: &Catalog) -> &[PrintedObject] {
        &self.parsed(catalog).0
    }

    pub fn unparsed(&self, catalog: &Catalog) -> &[Unparsed] {
        &self.parsed(catalog).1
    }

    fn parsed(&self, catalog: &Catalog) -> &(Vec<PrintedObject>, Vec<Unparsed>) {
        self.parsed.get_or_init(|| {
            let (mut objects, mut unparsed) = (Vec::new(), Vec::new());
            for document in &self.documents {
                let (found, rest) = document.read(&self.text, catalog);
                objects.extend(found);
                unparsed.extend(rest);
                // Each further document might cost as much.
                if unparsed.last().is_some_and(|last| last.message == TOO_MANY_ALIASES) {
                    break;
                }
            }

            (objects, unparsed)
        })
    }

    fn layout(&self, object: &PrintedObject) -> Option<&Layout> {
        let at =
            self.documents.binary_search_by_key(&object.document, |document| document.span).ok()?;
        self.documents[at].layout(&self.text)
    }

    /// In `text`: the key or item that `at` leads to, or its nearest ancestor.
    pub fn key_span(&self, object: &PrintedObject, at: &DataPath) -> Span {
        let found = self.layout(object).map(|layout| layout.nearest(&object.prefix.join(at)).key);
        within(found.unwrap_or(object.document), object.document)
    }

    /// In `text`: the value at `at`.
    pub fn value_span(&self, object: &PrintedObject, at: &DataPath) -> Option<Span> {
        Some(within(self.layout(object)?.find(&object.prefix.join(at))?.value, object.document))
    }

    /// Unknown output that stands between documents or is a whole document, such as an undefined library template.
    pub fn unknown_documents(&self, _: &Catalog) -> Vec<&Piece> {
        let piece = |span: &Span| {
            let first = self.pieces.partition_point(|piece| piece.span.start < span.start);
            self.pieces[first..].iter().find(|piece| piece.unknown.is_some())
        };
        let mut pieces = Vec::from_iter(self.unknown_documents.iter().filter_map(piece));
        pieces.dedup_by_key(|piece| piece.span);
        pieces
    }
}

fn within(span: Span, document: Span) -> Span {
    Span::new(span.start.min(document.end), span.end.min(document.end))
}

/// `content` is that of the document in which the mark stands.
fn may_be_document(text: &str, mark: &Mark, content: Option<Span>) -> bool {
    match (&mark.kind, content) {
        (MarkKind::Taken { .. }, _) => false,
        (MarkKind::Guess { .. }, None) => {
            mark.span.is_empty() && lines::opens_line(text, mark.span.start)
        }
        (MarkKind::Skipped { text, .. }, None) => {
            !text.marks.is_empty()
                || documents::split(&text.string)
                    .into_iter()
                    .any(|span| documents::content(&text.string, span).is_some())
        }
        (MarkKind::Skipped { text, .. }, Some(content)) => {
            let is_outside = mark.span.start <= content.start || mark.span.start >= content.end;
            text.string.contains("\n---")
                || (is_outside
                    && text.string.contains("\nkind:")
                    && text.string.contains("\nmetadata:"))
        }
        (MarkKind::Lines, None) => true,
        // At the margin, a named template may start with `---` or end with it.
        (MarkKind::Guess { is_indented: false }, Some(content)) => {
            let is_outside = mark.span.start <= content.start || mark.span.start >= content.end;
            is_outside && mark.span.is_empty() && lines::column(text, mark.span.start) == 0
        }
        (MarkKind::Guess { .. } | MarkKind::Lines, Some(_)) => false,
    }
}
