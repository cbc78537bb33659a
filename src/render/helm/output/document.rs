//! One printed document, and the objects in it.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::documents;
use super::doubts::doubts;
use crate::catalog::Catalog;
use crate::model::{DataPath, Doubt, Gap, Unknown, Unknowns};
use crate::render::bundle::members;
use crate::render::helm::layout::Layout;
use crate::render::helm::value::{Mark, MarkKind, STAND_IN};
use crate::text::Span;

pub struct PrintedDocument {
    pub span: Span,
    doubts: Vec<Doubt>,
    /// The first unknown in it.
    unknown: Option<Arc<Unknown>>,
    condition: Option<Arc<Unknown>>,
    /// Sorted. Stand-ins that are read as blanks, because it is no YAML with them.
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

/// A document that is not YAML, or a `List` whose items are not all known.
pub struct Unparsed {
    pub span: Span,
    pub message: String,
    /// Set if an unknown may be the cause.
    pub unknown: Option<Arc<Unknown>>,
}

impl PrintedDocument {
    pub fn new(text: &str, span: Span, content: Span, marks: &[&Mark]) -> Self {
        let (conditions, marks): (Vec<_>, Vec<_>) =
            marks.iter().copied().cloned().partition(|mark| is_condition(mark, content));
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
            for mark in
                marks.iter_mut().filter(|mark| document.blanked.binary_search(&mark.span).is_ok())
            {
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

    pub fn layout(&self, text: &str) -> Option<&Layout> {
        self.layout.get_or_init(|| self.parse(text, true).ok()?.1).as_ref()
    }

    /// Its objects, and what keeps any of it from being read.
    pub fn read(&self, text: &str, catalog: &Catalog) -> (Vec<PrintedObject>, Option<Unparsed>) {
        let unparsed = |message: &str, unknown| {
            Some(Unparsed { span: self.span, message: message.into(), unknown })
        };
        match self.parse(text, false) {
            Ok((Value::Null, _)) => (Vec::new(), None),
            Ok((value @ Value::Object(_), _)) => {
                let objects = self.objects(value, catalog);
                let opens_list = |doubt: &&Doubt| {
                    doubt.at == DataPath::ROOT.key("items")
                        && objects.iter().all(|object| {
                            object.prefix != DataPath::ROOT || object.value["kind"] == "List"
                        })
                };
                let open = self.doubts.iter().find(opens_list);
                (
                    objects,
                    open.and_then(|doubt| {
                        unparsed("this list may hold more objects", Some(doubt.why.clone()))
                    }),
                )
            }
            Ok(_) => (Vec::new(), unparsed("this document is not a mapping", self.unknown.clone())),
            Err(message) => (Vec::new(), unparsed(&message, self.unknown.clone())),
        }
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

/// Whether a mark is a condition around all of a document's `content`.
pub fn is_condition(mark: &Mark, content: Span) -> bool {
    matches!(mark.kind, MarkKind::Taken { has_alternative: false })
        && mark.span.start <= content.start
        && content.end <= mark.span.end
}
