//! Adds objects beside a document, and confirms what edited text holds.

use serde_json::{Value, json};

use super::emit::{Flow, Layout};
use super::{Document, Error, parse};
use crate::text::{Edit, Span, lines};

/// Comments that speak to a tool about the object below them.
const PRAGMAS: [&str; 3] = ["gpu2dra:", "yaml-language-server:", "# Source: "];

impl Document<'_> {
    /// Puts new documents in front of this one, below the file's header comment.
    fn prepend(&self, values: &[&Value], layout: Layout) -> Edit {
        if self.is_in_json_stream() {
            let (style, content) = (self.style(), self.content());
            let flow = Flow { style: &style, lines: indentation_step(content.of(self.text)) };
            let objects = values.iter().map(|value| flow.value(value, "") + style.newline);
            return Edit::insert(content.start, objects.collect::<String>());
        }
        let style = super::Style { json: false, ..self.style() };
        let offset = self.place_in_front();
        let separator = format!("---{}", style.newline);
        let body = values
            .iter()
            .map(|value| layout.emit(value, &style))
            .collect::<Vec<_>>()
            .join(&separator);
        let precedes_marker = self.marker.is_some_and(|marker| offset <= marker.start);
        Edit::insert(offset, if precedes_marker { separator + &body } else { body + &separator })
    }

    fn place_in_front(&self) -> usize {
        let text = self.text;
        let content = lines::start(text, self.content().start);
        let opens_file = self.span.start == 0;
        let is_own_line =
            |marker: Span| text[marker.end..lines::end(text, marker.end)].trim().is_empty();
        let top = match self.marker {
            Some(marker)
                if opens_file && text[..marker.start].trim().is_empty() && is_own_line(marker) =>
            {
                lines::next(text, marker.end)
            }
            Some(marker) => return marker.start,
            None if opens_file => 0,
            None => return self.span.start,
        };
        // The header ends at the last blank line; without one, all the comments are header.
        let (mut line, mut after_blank, mut seen_comment) = (top, None, false);
        while line < content
            && !PRAGMAS.iter().any(|pragma| text[line..lines::end(text, line)].contains(pragma))
        {
            let is_blank = text[line..lines::end(text, line)].trim().is_empty();
            seen_comment |= !is_blank;
            line = lines::next(text, line);
            if is_blank && seen_comment {
                after_blank = Some(line);
            }
        }
        after_blank.unwrap_or(line)
    }

    /// Whether the file is this one JSON value, beside which there can be no other document.
    fn is_json_file(&self) -> bool {
        self.marker.is_none() && self.span.len() == self.text.len() && self.style().json
    }

    /// Whether another JSON object adjoins this one, with no `---` between them.
    fn is_in_json_stream(&self) -> bool {
        let (before, after) = (&self.text[..self.span.start], &self.text[self.span.end..]);
        self.marker.is_none()
            && self.style().json
            && (before.trim_ascii_end().ends_with('}') || after.starts_with('{'))
    }

    /// Turns a JSON file into a `List` of `values` and of its own object after `edits`.
    fn enlist(&self, values: &[&Value], edits: &[Edit]) -> Option<Edit> {
        let (style, content) = (self.style(), self.content());
        let own = content.edited(self.text, edits)?;
        let step = indentation_step(&own);
        let flow = Flow { style: &style, lines: step };
        let list = flow.value(&list(values, &Value::Null), "");
        let (before, after) = list.rsplit_once("null")?;
        let deeper = format!("\n{}", step.unwrap_or_default().repeat(2));
        Some(Edit::replace(content, format!("{before}{}{after}", own.replace('\n', &deeper))))
    }

    /// Parses this document after `edits`, and fails unless that gives `expected` and every comment.
    pub fn confirm(&self, edits: &[Edit], expected: &[&Value]) -> Result<(), Error> {
        let failure = |message: String| Error::new(self.content(), message);
        let edited = self
            .span
            .edited(self.text, edits)
            .ok_or_else(|| failure("two edits overlap".into()))?;
        let documents = parse(&edited)
            .map_err(|error| failure(format!("the result does not parse ({})", error.message)))?;
        let later_merge_wins = self.later_merge_wins;
        let documents =
            Vec::from_iter(documents.into_iter().map(|read| Document { later_merge_wins, ..read }));
        let holds = |(document, value): (&Document, &&Value)| document.holds(Self::ROOT, value);
        if documents.len() != expected.len() || !documents.iter().zip(expected).all(holds) {
            return Err(failure("the result would not hold the intended data".into()));
        }
        let mut kept: Vec<&str> = documents
            .iter()
            .flat_map(|document| &document.comments)
            .map(|span| span.of(&edited))
            .collect();
        kept.sort_unstable();
        match self
            .comments
            .iter()
            .find(|comment| kept.binary_search(&comment.of(self.text)).is_err())
        {
            Some(lost) => Err(Error::new(*lost, "a comment would be lost")),
            None => Ok(()),
        }
    }

    /// Confirmed edits that make this document hold `desired`.
    pub fn edit(&self, desired: &Value) -> Result<Vec<Edit>, Error> {
        self.edit_with_documents(desired, &[], Layout::PLAIN)
    }

    /// The same, with new objects in front of it.
    pub fn edit_with_documents(
        &self,
        desired: &Value,
        in_front: &[Value],
        layout: Layout,
    ) -> Result<Vec<Edit>, Error> {
        let mut edits = super::rewrite(self, desired)?;
        let mut objects: Vec<&Value> = in_front.iter().collect();
        if !objects.is_empty() && self.is_json_file() {
            edits = Vec::from_iter(self.enlist(&objects, &edits));
            return self.confirm(&edits, &[&list(&objects, desired)]).map(|()| edits);
        }
        if !objects.is_empty() {
            edits.insert(0, self.prepend(&objects, layout));
        }
        objects.push(desired);
        self.confirm(&edits, &objects).map(|()| edits)
    }
}

/// `None` for JSON on one line.
fn indentation_step(json: &str) -> Option<&str> {
    json.lines().nth(1).map(|line| lines::indentation(line, 0))
}

fn list(first: &[&Value], last: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": ([first, &[last]].concat())})
}
