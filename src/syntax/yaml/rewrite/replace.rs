//! Puts a new value in the place of a node.

use granit_parser::ScalarKind;
use serde_json::Value;

use super::state::{Parent, Rewriter};
use crate::syntax::yaml::emit::{Block, Flow, fits_literal, is_nested};
use crate::syntax::yaml::scalar::{double_quoted, quote};
use crate::syntax::yaml::tree::{Child, Id, Kind};
use crate::syntax::yaml::{Error, emit};
use crate::text::{Span, lines};

impl Rewriter<'_> {
    /// With `merged`, an alias as written, `value` holds only the keys that differ from that anchor's.
    pub(super) fn replace(
        &mut self,
        id: Id,
        value: &Value,
        parent: Parent,
        merged: Option<&str>,
    ) -> Result<(), Error> {
        let node = &self.document.nodes[id];
        if let (Kind::Scalar { style, .. }, false) =
            (&node.kind, node.span.is_empty() || is_nested(value))
        {
            self.replace_scalar(node.span, *style, value, matches!(parent, Parent::Flow(_)));
            if node.anchored {
                self.anchors.insert(id, value.clone());
            }
            return Ok(());
        }
        let span = Span::new(node.start, node.span.end);
        self.output.forget(span);
        match parent {
            Parent::Root if !self.style.json => {
                let text = emit(value, &self.style);
                self.output.replace(span, text.strip_suffix(self.style.newline).unwrap_or(&text));
            }
            Parent::Root => self.replace_in_flow(span, value, true, merged),
            Parent::Flow(entry) => {
                self.replace_in_flow(span, value, self.has_own_lines(&entry), merged)
            }
            Parent::Block(entry) => self.replace_in_block(&entry, value, merged),
        }
        Ok(())
    }

    /// Keeps the kind of quoting where the new value allows it.
    fn replace_scalar(&mut self, span: Span, old: ScalarKind, value: &Value, flow: bool) {
        let new = match (value.as_str(), old) {
            (None, _) => value.to_string(),
            (Some(text), ScalarKind::Literal) if fits_literal(text) => {
                return self.replace_literal(span, text);
            }
            (Some(text), ScalarKind::SingleQuoted) if !text.contains(char::is_control) => {
                format!("'{}'", text.replace('\'', "''"))
            }
            (Some(text), _) if old == ScalarKind::DoubleQuoted || self.style.json => {
                double_quoted(text)
            }
            (Some(text), _) => quote(text, flow).into_owned(),
        };
        self.output.replace(span, new);
    }

    fn replace_literal(&mut self, span: Span, new: &str) {
        let text = self.document.text;
        let body = Span::new(lines::next(text, span.start).min(span.end), span.end);
        let first_content = body.end - body.of(text).trim_start().len();
        let column =
            lines::column(text, first_content).max(lines::indentation(text, span.start).len() + 1);
        let mut block = Block::new(&self.style);
        block.literal(new, column);
        let (header, new_body) = block.text.split_once(self.style.newline).unwrap_or_default();
        let new_body = new_body.trim_end_matches(['\r', '\n']);
        if body.is_empty() {
            return self.output.replace(span, format!("{header}{}{new_body}", self.style.newline));
        }
        let indicators = span.of(text).split_whitespace().next().unwrap_or_default();
        if indicators != header {
            self.output.replace(Span::new(span.start, span.start + indicators.len()), header);
        }
        self.output.replace(body, new_body);
    }

    fn replace_in_flow(
        &mut self,
        span: Span,
        value: &Value,
        own_lines: bool,
        merged: Option<&str>,
    ) {
        let text = self.document.text;
        let flow = Flow {
            style: &self.style,
            lines: (own_lines && merged.is_none()).then(|| self.flow_step()),
        };
        let indentation = flow.lines.map_or("", |_| lines::indentation(text, span.start));
        let mut new = flow.value(value, indentation);
        if let Some(alias) = merged {
            new.insert_str(1, &format!("<<: {alias}, "));
        }
        let gap = if span.is_empty() && text[..span.start].ends_with(':') { " " } else { "" };
        self.output.replace(span, format!("{gap}{new}"));
    }

    fn replace_in_block(&mut self, entry: &Child, value: &Value, merged: Option<&str>) {
        let text = self.document.text;
        let old = Span::new(entry.opening, entry.span.end);
        let step =
            if entry.key.is_some() { self.style.step_to(value) } else { self.style.dash_width };
        let column = lines::column(text, entry.span.start) + step;
        let mut block = Block::new(&self.style);
        if let Some(alias) = merged {
            block.line(column, &format!("<<: {alias}"));
        }
        block.value(value, column);
        let new_lines = block.text;
        if entry.key.is_some() && is_nested(value) {
            self.output.replace(old, "");
            return self.output.insert_lines(lines::next(text, old.end), new_lines);
        }
        // The first line follows the dash or colon, so that a comment after the old value stays beside it.
        let (first, rest) = new_lines.split_once(self.style.newline).unwrap_or_default();
        let gap = " ".repeat(if entry.key.is_some() { 1 } else { step - 1 });
        self.output.replace(old, format!("{gap}{}", first.trim_start()));
        if !rest.is_empty() {
            self.output.insert_lines(lines::next(text, old.end), rest.to_owned());
        }
    }
}
