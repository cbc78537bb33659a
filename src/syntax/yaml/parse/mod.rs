//! Turns text into trees.

mod builder;
mod general;
mod shortcut;
#[cfg(test)]
mod tests;

use serde::de::IgnoredAny;

use super::tree::Document;
use super::{Error, MAX_DEPTH, MAX_VALUES};
use crate::text::{Span, lines};

pub fn parse(text: &str) -> Result<Vec<Document<'_>>, Error> {
    let mut documents = Vec::new();
    for section in sections(text) {
        documents.extend(parse_section(text, section)?);
    }
    Ok(documents)
}

/// Cuts a stream at its `---` lines, without parsing, so that the parts can be read independently.
/// Comments and directives that open the stream stay with the first document. As for kubectl, JSON
/// objects need nothing between them.
pub fn sections(text: &str) -> Vec<Span> {
    let starts = json_starts(text).unwrap_or_else(|| yaml_starts(text));
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    starts.iter().zip(ends).map(|(&start, end)| Span::new(start, end)).collect()
}

/// `None` unless the text opens with two JSON objects. Whatever is not JSON stays with the last one.
fn json_starts(text: &str) -> Option<Vec<usize>> {
    let next_object = |from: usize| {
        let rest = text[from..].trim_ascii_start();
        rest.starts_with('{').then(|| text.len() - rest.len())
    };
    // Most JSON is one object, which is then not parsed twice.
    next_object(0)?;
    memchr::memchr_iter(b'}', text.as_bytes()).find_map(|end| next_object(end + 1))?;
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut starts = vec![0];
    while let Some(Ok(_)) = objects.next()
        && let Some(start) = next_object(objects.byte_offset())
    {
        starts.push(start);
    }
    (starts.len() > 1).then_some(starts)
}

fn yaml_starts(text: &str) -> Vec<usize> {
    let is_marker = |at: &usize| text.as_bytes().get(at + 3).is_none_or(u8::is_ascii_whitespace);
    let mut starts = vec![0];
    for marker in
        memchr::memmem::find_iter(text.as_bytes(), "\n---").map(|at| at + 1).filter(is_marker)
    {
        let start = directives_before(text, marker);
        if starts.len() > 1 || skip_trivia(text, 0) < start {
            starts.push(start);
        }
    }
    starts
}

fn directives_before(text: &str, marker: usize) -> usize {
    let (mut start, mut line) = (marker, marker);
    while line > 0 {
        line = lines::start(text, line - 1);
        if text[line..].starts_with("%YAML") || text[line..].starts_with("%TAG") {
            start = line;
        } else if !text[line..].starts_with(['#', '\n', '\r']) {
            break;
        }
    }
    start
}

/// The documents in one of [`sections`]: one, unless it is empty or uses `...`.
pub fn parse_section(text: &str, section: Span) -> Result<Vec<Document<'_>>, Error> {
    parse_section_within(text, section, MAX_VALUES)
}

/// The same, for input that is only read, and so may have more than [`MAX_VALUES`].
pub fn parse_section_within(
    text: &str,
    section: Span,
    max_values: usize,
) -> Result<Vec<Document<'_>>, Error> {
    let Some(document) = shortcut::parse(text, section, max_values) else {
        return general::parse(text, section, max_values);
    };
    let documents = vec![document];
    debug_assert_eq!(general::parse(text, section, max_values).as_ref(), Ok(&documents));
    Ok(documents)
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

/// The next offset that is neither white space nor comment.
pub(super) fn skip_trivia(text: &str, mut offset: usize) -> usize {
    loop {
        match text.as_bytes().get(offset) {
            Some(b' ' | b'\t' | b'\r' | b'\n') => offset += 1,
            Some(b'#') => offset = lines::next(text, offset),
            _ => return offset,
        }
    }
}
