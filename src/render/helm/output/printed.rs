//! What one template file printed.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::documents::{self, content};
use super::doubts::doubts;
use super::layout::Layout;
use super::pieces::{Piece, pieces};
use crate::catalog::Catalog;
use crate::model::{DataPath, Doubt, Gap, Unknown, Unknowns};
use crate::render::bundle::members;
use crate::render::helm::chart::{Member, Template};
use crate::render::helm::value::{Mark, MarkKind, STAND_IN, Text};
use crate::text::Span;

/// What one template file printed, for one alias of its chart.
pub struct Printed {
    /// As Helm names it, such as `parent/charts/alias/templates/job.yaml`.
    pub name: String,
    pub template: Arc<Template>,
    /// The folder of its chart.
    pub chart: PathBuf,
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

struct PrintedDocument {
    span: Span,
    doubts: Vec<Doubt>,
    /// The first unknown in it.
    unknown: Option<Arc<Unknown>>,
    condition: Option<Arc<Unknown>>,
    /// Stand-ins that are read as blanks, because it is no YAML with them.
    blanked: Vec<Span>,
    layout: OnceLock<Option<Layout>>,
}

pub struct PrintedObject {
    pub value: Value,
    pub unknowns: Unknowns,
    /// Its document, in `Printed::text`.
    pub document: Span,
    /// Its path in that document; empty unless it is a member of a list.
    pub prefix: DataPath,
    /// Why it is not known whether it is deployed at all.
    pub condition: Option<Arc<Unknown>>,
}

/// A document that is not YAML.
pub struct Unparsed {
    pub span: Span,
    pub message: String,
    /// Set if an unknown may be the cause.
    pub unknown: Option<Arc<Unknown>>,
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
        let (mut marks, mut open) = (text.marks.iter().peekable(), Vec::new());
        for span in documents::split(&text.string) {
            open.retain(|mark: &&Mark| mark.span.end > span.start);
            open.extend(std::iter::from_fn(|| {
                marks.next_if(|mark| mark.span.start < span.end + 3)
            }));
            let content = content(&text.string, span);
            let (between, within): (Vec<_>, Vec<_>) =
                open.iter().partition(|mark| may_be_document(&text.string, mark, content));
            unknown_documents.extend(between.iter().map(|mark: &&Mark| mark.span));
            documents.extend(
                content.map(|content| PrintedDocument::new(&text.string, span, content, &within)),
            );
        }
        Self {
            name,
            pieces: pieces(&text, &template),
            template,
            chart: member.chart.folder.clone(),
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
                match document.parse(&self.text, false) {
                    Ok((Value::Null, _)) => {}
                    Ok((value @ Value::Object(_), _)) => {
                        objects.extend(document.objects(value, catalog))
                    }
                    other => unparsed.push(Unparsed {
                        span: document.span,
                        message: other
                            .err()
                            .unwrap_or_else(|| "this document is not a mapping".into()),
                        unknown: document.unknown.clone(),
                    }),
                }
            }
            (objects, unparsed)
        })
    }

    fn layout(&self, object: &PrintedObject) -> Option<&Layout> {
        let at =
            self.documents.binary_search_by_key(&object.document, |document| document.span).ok()?;
        let document = &self.documents[at];
        document.layout.get_or_init(|| document.parse(&self.text, true).ok()?.1).as_ref()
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
            mark.span.is_empty() && crate::text::lines::opens_line(text, mark.span.start)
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
        (_, content) => content.is_none(),
    }
}

impl PrintedDocument {
    fn new(text: &str, span: Span, content: Span, marks: &[&Mark]) -> Self {
        let is_condition = |mark: &Mark| {
            matches!(mark.kind, MarkKind::Taken { has_alternative: false })
                && mark.span.start <= content.start
                && content.end <= mark.span.end
        };
        let (conditions, marks): (Vec<_>, Vec<_>) =
            marks.iter().map(|mark| Mark::clone(mark)).partition(is_condition);
        let mut document = Self {
            span: documents::trimmed(text, span),
            doubts: Vec::new(),
            unknown: marks.first().map(|mark| mark.why.clone()),
            condition: conditions.first().map(|mark| mark.why.clone()),
            blanked: Vec::new(),
            layout: OnceLock::new(),
        };
        if !marks.is_empty() {
            let mut parsed = document.parse(text, true);
            if parsed.is_err() {
                let is_stand_in = |mark: &&Mark| {
                    matches!(mark.kind, MarkKind::Guess { .. }) && mark.span.of(text) == STAND_IN
                };
                let ends_line = |span: &Span| {
                    text[span.end..].starts_with(['\n', '\r'])
                        && text[..span.start].trim_end_matches(' ').ends_with(':')
                };
                document.blanked = marks
                    .iter()
                    .filter(is_stand_in)
                    .map(|mark| mark.span)
                    .filter(ends_line)
                    .collect();
                parsed = document.parse(text, true);
            }
            let mut marks = marks;
            for mark in marks.iter_mut().filter(|mark| document.blanked.contains(&mark.span)) {
                *mark = Mark { span: Span::at(mark.span.start), ..mark.clone() };
            }
            let layout = parsed.ok().and_then(|(_, layout)| layout);
            document.doubts =
                layout.as_ref().map(|layout| doubts(text, layout, &marks)).unwrap_or_default();
            document.layout = layout.into();
        }
        document
    }

    fn parse(&self, text: &str, wants_layout: bool) -> Result<(Value, Option<Layout>), String> {
        // Helm ends each document with one line break.
        let mut own = [self.span.of(text), "\n"].concat();
        for span in self
            .blanked
            .iter()
            .filter(|span| self.span.start <= span.start && span.end <= self.span.end)
        {
            own.replace_range(
                span.start - self.span.start..span.end - self.span.start,
                &" ".repeat(span.len()),
            );
        }
        documents::parse(&own, self.span, wants_layout)
    }

    fn objects(&self, mut value: Value, catalog: &Catalog) -> Vec<PrintedObject> {
        let object = |prefix: DataPath| {
            let mut unknowns = Unknowns::default();
            for Doubt { at, gap, why } in &self.doubts {
                if at.starts_with(&prefix) {
                    unknowns.add(DataPath(at.0[prefix.0.len()..].to_vec()), *gap, why.clone());
                } else if prefix.starts_with(at) && *gap == Gap::Value {
                    unknowns.add(DataPath::ROOT, Gap::Value, why.clone());
                }
            }
            (prefix, unknowns)
        };
        let found = Vec::from_iter(members(&value, catalog).into_iter().map(object));
        let take = |(prefix, unknowns): (DataPath, _)| PrintedObject {
            value: prefix.get_mut(&mut value).map(Value::take).unwrap_or_default(),
            unknowns,
            document: self.span,
            prefix,
            condition: self.condition.clone(),
        };
        found.into_iter().map(take).collect()
    }
}
