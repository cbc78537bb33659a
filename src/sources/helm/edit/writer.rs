//! Adds lines to a template so that, where they print nothing, every other byte is printed as before.

use crate::sources::helm::helper::text::{WIDTH, wrap};
use crate::text::{Edit, Span, lines};

pub struct Writer<'t> {
    text: &'t str,
    pub edits: Vec<Edit>,
}

impl<'t> Writer<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, edits: Vec::new() }
    }

    /// Puts `new` after the last thing before `offset` that is not white space. The first and the last of the
    /// lines must be `{{- … }}` tags: they take the line breaks that are added.
    pub fn insert(&mut self, offset: usize, margin: usize, new: &[String]) {
        let at = self.text[..offset].trim_end().len();
        let newline = lines::newline(self.text, at);
        let wrapped = new.iter().flat_map(|line| wrap(&format!("{}{line}", " ".repeat(margin))));
        let mut text = String::from_iter(wrapped.map(|line| format!("{newline}{line}")));
        // The white space that follows was trimmed by the tag before, which no longer touches it.
        if self.text[..at].ends_with("-}}") {
            text.insert(text.len() - "}}".len(), '-');
        }
        self.edits.push(Edit::insert(at, text));
    }

    /// Puts the lines in `span` under the last tag of `opening`.
    pub fn enclose(&mut self, span: Span, opening: &[String]) {
        let margin = lines::column(self.text, span.start);
        self.insert(span.start, margin, opening);
        self.insert(span.end, margin, &[tag("end")]);
    }

    /// Makes the pipeline at `span` yield `preferred` unless that is empty.
    pub fn prefer(&mut self, span: Span, preferred: &str, is_argument: bool) {
        let old = span.of(self.text);
        let is_operand = !old.contains(char::is_whitespace)
            || is_argument && old.starts_with('(') && !old.contains('|');
        let old = if is_operand { old.to_owned() } else { format!("({old})") };
        let length = lines::end(self.text, span.end) - lines::start(self.text, span.start)
            + preferred.len()
            + " | default ()".len();
        let gap = match length > WIDTH {
            true => format!(
                "{}{}  ",
                lines::newline(self.text, span.start),
                lines::indentation(self.text, span.start)
            ),
            false => " ".to_owned(),
        };
        let new = format!("{preferred}{gap}| default {old}");
        let is_argument = is_argument
            && self.text[..span.start].trim_end().ends_with(|c: char| !"{-".contains(c));
        self.edits.push(Edit::replace(span, if is_argument { format!("({new})") } else { new }));
    }
}

pub fn tag(action: impl AsRef<str>) -> String {
    format!("{{{{- {} }}}}", action.as_ref())
}
