//! Writes data as new YAML or JSON text.

use std::borrow::Cow;

use serde_json::Value;

use super::Style;
use super::scalar::{double_quoted, quote};
use crate::model::Data;
use crate::text::lines;

/// `value` as a block document, each line with its line break.
pub fn emit(value: &Value, style: &Style) -> String {
    Layout::PLAIN.emit(value, style)
}

/// How new documents of one sort are laid out, beyond the style of the file.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The line of comment above a document.
    pub heading: fn(&Value) -> Option<String>,
    /// The keys of the lists whose items take one line each, where that fits.
    pub compact_lists: &'static [&'static str],
}

/// The longest line that a compact item may make.
const WIDTH: usize = 120;

impl Layout {
    pub const PLAIN: Self = Self { heading: |_| None, compact_lists: &[] };

    pub fn emit(&self, value: &Value, style: &Style) -> String {
        let text = String::with_capacity(1024);
        let mut block = Block { style, compact_lists: self.compact_lists, text };
        if let Some(heading) = (self.heading)(value) {
            block.line(0, &format!("# {heading}"));
        }
        block.value(value, 0);
        block.text
    }
}

pub(super) fn is_nested(value: &Value) -> bool {
    value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

/// Whether a literal block scalar, without an indentation indicator, can hold `text`.
pub(super) fn fits_literal(text: &str) -> bool {
    let is_special = |c: char| {
        (c.is_control() && c != '\n') || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
    };
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n') && !text.contains(is_special) && !body.is_empty() && body.trim() == body
}

/// Whole lines of block YAML.
pub(super) struct Block<'s> {
    style: &'s Style,
    compact_lists: &'static [&'static str],
    pub text: String,
}

impl<'s> Block<'s> {
    pub fn new(style: &'s Style) -> Self {
        Self { style, compact_lists: &[], text: String::new() }
    }

    pub fn line(&mut self, column: usize, content: &str) {
        self.pad(column);
        self.text.push_str(content);
        self.text.push_str(self.style.newline);
    }

    /// Moves to `column`, which a dash may already be on the way to.
    fn pad(&mut self, column: usize) {
        let written = lines::column(&self.text, self.text.len());
        const SPACES: &str = "                ";
        let mut missing = column.saturating_sub(written);
        while missing > 0 {
            let step = missing.min(SPACES.len());
            self.text.push_str(&SPACES[..step]);
            missing -= step;
        }
    }

    pub fn value(&mut self, value: &Value, column: usize) {
        match value {
            Value::Object(map) if !map.is_empty() => {
                map.iter().for_each(|(key, value)| self.entry(Some(key), value, column))
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().for_each(|item| self.entry(None, item, column))
            }
            Value::String(text) => self.line(column, &quote(text, false)),
            other => self.line(column, &other.to_string()),
        }
    }

    /// A mapping's entry, or without a key a list's item.
    pub fn entry(&mut self, key: Option<&str>, value: &Value, column: usize) {
        self.pad(column);
        let Some(key) = key else {
            self.text.push('-');
            return self.value(value, column + self.style.dash_width);
        };
        self.text.push_str(&quote(key, false));
        self.text.push(':');
        if is_nested(value) {
            self.text.push_str(self.style.newline);
            let column = column + self.style.step_to(value);
            return match value.as_array().filter(|_| self.compact_lists.contains(&key)) {
                Some(items) => items.iter().for_each(|item| self.compact_item(item, column)),
                None => self.value(value, column),
            };
        }
        self.text.push(' ');
        match value.as_str().filter(|text| fits_literal(text)) {
            Some(text) => self.literal(text, column + self.style.indent),
            None => self.value(value, 0),
        }
    }

    fn compact_item(&mut self, item: &Value, column: usize) {
        let line = Flow { style: self.style, lines: None }.value(item, "");
        if column + self.style.dash_width + line.len() > WIDTH || line.contains("\\n") {
            return self.entry(None, item, column);
        }
        self.pad(column);
        self.text.push('-');
        self.line(column + self.style.dash_width, &line);
    }

    pub fn literal(&mut self, text: &str, column: usize) {
        self.line(0, if text.ends_with('\n') { "|" } else { "|-" });
        text.lines().for_each(|line| self.line(if line.is_empty() { 0 } else { column }, line));
    }
}

impl Style {
    /// Columns from a key to the collection beneath it.
    pub(super) fn step_to(&self, value: &Value) -> usize {
        if value.is_array() { self.list_indent } else { self.indent }
    }
}

/// Flow YAML or JSON.
pub(super) struct Flow<'s> {
    pub style: &'s Style,
    /// One level of indentation, if each entry gets a line of its own.
    pub lines: Option<&'s str>,
}

impl Flow<'_> {
    /// `indentation` is that of the line on which the value starts.
    pub fn value(&self, value: &Value, indentation: &str) -> String {
        let mut text = String::new();
        self.write(None, value, indentation, &mut text);
        text
    }

    pub fn entry(&self, key: Option<&str>, value: &Value, indentation: &str) -> String {
        let mut text = String::with_capacity(WIDTH);
        self.write(key, value, indentation, &mut text);
        text
    }

    fn write(&self, key: Option<&str>, value: &Value, indentation: &str, text: &mut String) {
        if let Some(key) = key {
            text.push_str(&self.string(key));
            text.push_str(": ");
        }
        let (open, close) = match value {
            Value::Object(_) => ('{', '}'),
            Value::Array(_) => ('[', ']'),
            Value::String(string) => return text.push_str(&self.string(string)),
            other => return text.push_str(&other.to_string()),
        };
        let inner = [indentation, self.lines.unwrap_or_default()].concat();
        let items = value.items().iter().map(|item| (None, item));
        let entries = value.entries().map(|(key, value)| (Some(key.as_str()), value));
        text.push(open);
        for (position, (key, child)) in items.chain(entries).enumerate() {
            match (self.lines, position) {
                (None, 0) => {}
                (None, _) => text.push_str(", "),
                (Some(_), 0) => text.extend([self.style.newline, &inner]),
                (Some(_), _) => text.extend([",", self.style.newline, &inner]),
            }
            self.write(key, child, &inner, text);
        }
        if self.lines.is_some() && is_nested(value) {
            text.extend([self.style.newline, indentation]);
        }
        text.push(close);
    }

    fn string<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.style.json { double_quoted(text).into() } else { quote(text, true) }
    }
}
