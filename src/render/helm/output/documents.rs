//! Splits printed text into documents as Helm does, and parses one.

use serde_json::Value;

use super::doubts::doubts;
use crate::model::{Data, Doubt};
use crate::render::helm::layout::Layout;
use crate::render::helm::value::{Mark, MarkKind, Text};
use crate::syntax::yaml;
use crate::text::Span;

const FENCE: &str = "\n---\n";
pub const TOO_MANY_ALIASES: &str =
    "aliases expand it to more values than text of its length can hold";

/// The text between the lines that start with `---`, whatever follows the dashes.
pub fn split(text: &str) -> Vec<Span> {
    let first = text.len() - text.trim_start().len();
    let breaks = memchr::memmem::find_iter(text.as_bytes(), "\n---")
        .map(|at| at + 1)
        .filter(|at| *at > first);
    let (mut spans, mut start) = (Vec::new(), 0);
    for marker in text[first..].starts_with("---").then_some(first).into_iter().chain(breaks) {
        spans.push(Span::new(start, marker));
        start = marker + 3;
    }
    spans.push(Span::new(start, text.len()));
    spans
}

pub fn trimmed(text: &str, span: Span) -> Span {
    let rest = span.of(text).trim_start();
    let start = span.end - rest.len();
    Span::new(start, start + rest.trim_end().len())
}

fn is_trivia(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

/// From the first line to the last that is neither blank nor a comment; `None` if there is none.
pub fn content(text: &str, span: Span) -> Option<Span> {
    let length = |lines: &mut dyn Iterator<Item = &str>| {
        lines.take_while(|line| is_trivia(line)).map(str::len).sum::<usize>()
    };
    let lines = || span.of(text).split_inclusive('\n');
    let start = Some(span.start + length(&mut lines())).filter(|start| *start < span.end)?;
    Some(trimmed(text, Span::new(start, span.end - length(&mut lines().rev()))))
}

/// The data of the first document in `span`, and its layout if that is wanted.
pub fn parse(
    text: &str,
    span: Span,
    wants_layout: bool,
) -> Result<(Value, Option<Layout>), String> {
    let documents = yaml::parse(text).map_err(|error| error.message)?;
    let Some(document) = documents.into_iter().next().map(yaml::Document::read_like_kubectl) else {
        return Ok((Value::Null, None));
    };
    let value = document.value().map_err(|error| error.message)?;
    if text.contains('*') && count(&value) > text.len() / 2 + 64 {
        return Err(TOO_MANY_ALIASES.into());
    }
    let layout = wants_layout.then(|| Layout::of(&document, &value, span.start));
    Ok((value, layout))
}

fn count(value: &Value) -> usize {
    1 + value
        .items()
        .iter()
        .chain(value.entries().map(|(_, inner)| inner))
        .map(count)
        .sum::<usize>()
}

/// Of the first document; `None` if that is not YAML.
pub fn layout_of(text: &str) -> Option<Layout> {
    parse(text, Span::new(0, text.len()), true).ok()?.1
}

/// The data in `span`, and what `marks` make unknown about it.
pub fn read_document(
    text: &str,
    marks: &[Mark],
    span: Span,
) -> Result<(Value, Vec<Doubt>), String> {
    let (value, layout) = parse(span.of(text), span, !marks.is_empty())?;
    Ok((value, layout.map(|layout| doubts(text, &layout, marks)).unwrap_or_default()))
}

/// Prints the branches that were skipped on a guess, have no alternative and hold whole documents.
/// Whether those are deployed is unknown, but what they hold is not.
pub fn with_optional_documents(text: Text) -> Text {
    let is_optional = |mark: &Mark| matches!(&mark.kind, MarkKind::Skipped { text: skipped, has_alternative: false } if is_between_documents(&text.string, mark.span.start, skipped));
    if !text.marks.iter().any(is_optional) {
        return text;
    }
    let (optional, marks): (Vec<_>, Vec<_>) = text.marks.iter().cloned().partition(is_optional);
    let mut optional = Vec::from_iter(optional.into_iter().filter_map(|mark| match &mark.kind {
        MarkKind::Skipped { text, .. } => Some((with_optional_documents(Text::clone(text)), mark)),
        _ => None,
    }));
    optional.sort_by_key(|(_, mark)| mark.span.start);
    let fenced =
        Vec::from_iter(optional.iter().map(|(inner, _)| [FENCE, &inner.string, FENCE].concat()));
    let edits = Vec::from_iter(
        optional.iter().zip(&fenced).map(|((_, mark), fenced)| (mark.span, fenced.as_str())),
    );
    let mut whole = Text { marks, ..text }.edited(&edits);
    let mut added = 0;
    for ((inner, mark), fenced) in optional.iter().zip(&fenced) {
        let start = mark.span.start + added;
        let mut part = Text::default();
        let fence = |part: &mut Text| match &mark.link {
            Some(link) => part.print(&FENCE.to_owned().into(), link, &mark.reads),
            None => part.string.push_str(FENCE),
        };
        fence(&mut part);
        part.append(inner);
        part.mark(FENCE.len(), &mark.why, MarkKind::Taken { has_alternative: false });
        fence(&mut part);
        whole.adopt(&part, start);
        added += fenced.len();
    }
    whole.runs.sort_by_key(|run| run.span);
    whole
}

fn is_between_documents(text: &str, offset: usize, skipped: &Text) -> bool {
    let is_clear = |mut lines: &mut dyn Iterator<Item = &str>| {
        Iterator::find(&mut lines, |line| !is_trivia(line)).map(|line| line.starts_with("---"))
    };
    let (before, after, inner) = (&text[..offset], &text[offset..], &skipped.string);
    let holds_document = inner.starts_with("kind:")
        || inner.contains("\nkind:")
        || (inner.trim().is_empty() && !skipped.marks.is_empty());
    holds_document
        && (is_clear(&mut before.lines().rev()) != Some(false)
            || is_clear(&mut inner.lines()) == Some(true))
        && (is_clear(&mut after.lines()) != Some(false)
            || is_clear(&mut inner.lines().rev()) == Some(true))
}
