//! What is reported, and where.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use super::{DataPath, Demand, Rule, Severity};
use crate::text::{SourceFile, Span, lines};

/// Bytes of a long line that are kept on each side of a location.
const EXCERPT_REACH: usize = 160;

/// A place in a file, with enough of the text to show it without the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub path: Arc<Path>,
    /// Within one line.
    pub span: Span,
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// The line, or of a long one the part around `span`.
    pub excerpt: Box<str>,
    /// Where `span` is in `excerpt`.
    pub highlight: Span,
}

impl Location {
    pub fn new(file: &SourceFile, span: Span) -> Self {
        let text = &file.text;
        let start = text.floor_char_boundary(span.start);
        let reach = text.ceil_char_boundary(start.saturating_sub(EXCERPT_REACH));
        let from = reach + lines::start(&text[reach..], start - reach);
        let to = lines::end(&text[..text.floor_char_boundary(start + EXCERPT_REACH)], start);
        let end = text.floor_char_boundary(span.end.clamp(start, to));
        Self {
            path: file.path.clone(),
            span: Span::new(start, end),
            line: file.line(start),
            column: file.column(start),
            excerpt: text[from..to].into(),
            highlight: Span::new(start - from, end - from),
        }
    }

    /// The file as a whole.
    pub fn of_file(path: Arc<Path>) -> Self {
        Self {
            path,
            span: Span::at(0),
            line: 1,
            column: 1,
            excerpt: "".into(),
            highlight: Span::at(0),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub location: Location,
    /// The object that it is about, in the same file: an ignore comment there silences it.
    pub extent: Span,
    pub message: Cow<'static, str>,
    /// The next step. It alone may hold line breaks.
    pub help: Cow<'static, str>,
    /// Other places that take part, each with its label.
    pub related: Vec<(Location, Cow<'static, str>)>,
    /// Whether the fix that it comes with removes it.
    pub fixable: bool,
    /// What its workload asks for, where that is known.
    pub demands: Box<[Demand]>,
}

impl Finding {
    pub fn new(
        rule: &'static Rule,
        location: Location,
        message: impl Into<Cow<'static, str>>,
        help: impl Into<Cow<'static, str>>,
    ) -> Self {
        Problem::new(rule, DataPath::ROOT, message, help).found_at(location)
    }

    pub fn within(self, extent: Span) -> Self {
        Self { extent, ..self }
    }

    pub fn with_related(mut self, location: Location, label: impl Into<Cow<'static, str>>) -> Self {
        self.related.push((location, label.into()));
        self
    }

    pub fn asking(self, demands: &[Demand]) -> Self {
        Self { demands: demands.into(), ..self }
    }

    pub fn fixable(self) -> Self {
        Self { fixable: true, ..self }
    }
}

/// A finding about data, before the source that holds the data has given it a location.
#[derive(Clone, Debug)]
pub struct Problem {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub at: DataPath,
    pub message: Cow<'static, str>,
    pub help: Cow<'static, str>,
    /// What gives rise to it in another object.
    pub cause: Option<Box<(Location, Cow<'static, str>)>>,
}

impl Problem {
    pub fn new(
        rule: &'static Rule,
        at: DataPath,
        message: impl Into<Cow<'static, str>>,
        help: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self {
            rule,
            severity: rule.severity,
            at,
            message: message.into(),
            help: help.into(),
            cause: None,
        }
    }

    pub fn caused_by(self, location: &Location, label: impl Into<Cow<'static, str>>) -> Self {
        Self { cause: Some(Box::new((location.clone(), label.into()))), ..self }
    }

    pub fn found_at(self, location: Location) -> Finding {
        let Self { rule, severity, message, help, cause, .. } = self;
        let related = cause.into_iter().map(|cause| *cause).collect();
        Finding {
            rule,
            severity,
            extent: location.span,
            location,
            message,
            help,
            related,
            fixable: false,
            demands: Box::default(),
        }
    }
}
