//! The lines that a skipped branch would print.

use crate::render::helm::value::{Mark, MarkKind, Text};
use crate::text::lines;

/// A line that may be printed, and is not.
#[derive(Clone, Copy, PartialEq)]
pub struct UnseenLine<'t> {
    pub column: usize,
    pub start: LineStart<'t>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LineStart<'t> {
    Key(&'t str),
    Dash,
    /// Any key or item at its column.
    Anything,
    /// The same, or further to the right.
    AnythingDeeper,
}

/// Adds the lines of `text`, each with whether it is sure to be among them. `column` is where it
/// starts, if only indentation precedes it. Returns whether it adds to a line that has begun.
pub fn unseen_lines<'t>(
    text: &'t Text,
    column: Option<usize>,
    found: &mut Vec<(UnseenLine<'t>, bool)>,
) -> bool {
    let string = &text.string;
    let column_at = |offset: usize| {
        let start = lines::start(string, offset);
        let base = if start == 0 { column } else { Some(0) };
        base.filter(|_| string[start..offset].trim().is_empty()).map(|base| base + offset - start)
    };
    // What follows a `---` is another document.
    let end =
        if string.starts_with("---") { 0 } else { string.find("\n---").unwrap_or(string.len()) };
    let mut marks = Vec::from_iter(text.marks.iter().filter(|mark| mark.span.start <= end));
    marks.sort_by_key(|mark| mark.span.start);
    let (mut upcoming, mut open) = (marks.iter().peekable(), Vec::new());
    let (mut events, mut continues_line, mut start) = (Vec::new(), false, 0);
    for line in string[..end].split_inclusive('\n') {
        let (words, first) = (line.trim(), start + line.len() - line.trim_start().len());
        start += line.len();
        if words.is_empty() || words.starts_with('#') {
            continue;
        }
        let Some(column) = column_at(first) else {
            continues_line = true;
            continue;
        };
        let key = words.split_once(": ").map(|(key, _)| key).or(words.strip_suffix(':'));
        let key = key.filter(|key| {
            key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._/-".contains(&byte))
        });
        open.extend(std::iter::from_fn(|| {
            upcoming.next_if(|mark| mark.span.start <= first + key.map_or(0, str::len))
        }));
        open.retain(|mark: &&&Mark| first < mark.span.end);
        let guess = open.iter().find_map(|mark| {
            if let MarkKind::Guess { is_indented } = mark.kind { Some(is_indented) } else { None }
        });
        let start = match (guess, key) {
            (Some(false), None) => LineStart::AnythingDeeper,
            (None, Some(key)) => LineStart::Key(key),
            _ if words.starts_with("- ") => LineStart::Dash,
            _ => LineStart::Anything,
        };
        events.push((first, UnseenLine { column, start }, open.is_empty()));
    }
    for mark in &marks {
        let (offset, mut inner) = (mark.span.start, Vec::new());
        let is_on_first_line =
            || column_at(offset).is_none() && column.is_none() && !string[..offset].contains('\n');
        match (&mark.kind, column_at(offset)) {
            (MarkKind::Skipped { text, .. }, column) => {
                continues_line |= unseen_lines(text, column, &mut inner) && is_on_first_line()
            }
            (MarkKind::Lines, _) => {
                inner.push((UnseenLine { column: 0, start: LineStart::AnythingDeeper }, false))
            }
            (MarkKind::Guess { .. }, Some(column)) if mark.span.is_empty() => {
                inner.push((UnseenLine { column, start: LineStart::Anything }, false))
            }
            (MarkKind::Guess { .. }, None) => continues_line |= is_on_first_line(),
            _ => {}
        }
        events.extend(inner.into_iter().map(|(line, _)| (offset, line, false)));
    }
    events.sort_by_key(|(offset, ..)| *offset);
    found.extend(events.into_iter().map(|(_, line, is_sure)| (line, is_sure)));
    continues_line
}
