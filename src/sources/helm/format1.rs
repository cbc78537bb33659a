//! Takes out of a template what the first release put into it, for `--refresh`.

use std::sync::Arc;

use regex::Regex;

use super::helper::Stored;
use crate::render::helm::Template;
use crate::syntax::gotmpl::{Node, NodeKind, Tag};
use crate::text::{self, Edit, SourceFile, Span, lines};

/// The condition under which a pod's old fields were printed.
const GUARD: &str = "$.dra.legacy";

/// `None` if there is nothing to take out.
pub fn strip(template: &Template, helper: &Stored) -> Option<Arc<SourceFile>> {
    let source = &template.file.text;
    let prefix = regex::escape(&helper.prefix);
    let pattern = |pattern: String| Regex::new(&pattern).expect("a valid pattern");
    let call = pattern(format!(r#"^include "{prefix}\.(plan|fields|source/[^"]*)" "#));
    let pipe =
        pattern(format!(r#"\s*\| list \$(?: "[^"]*")? \| include "{prefix}\.(?:filter|objects)""#));

    let mut edits = Vec::new();
    for node in template.nodes.iter().flat_map(Node::descendants) {
        match &node.kind {
            NodeKind::Action(tag, pipeline) if call.is_match(pipeline.span().of(source)) => {
                edits.push(removal(source, *tag))
            }
            NodeKind::Action(_, pipeline) => {
                let start = pipeline.span().start;
                edits.extend(pipe.find_iter(pipeline.span().of(source)).map(|found| {
                    Edit::delete(Span::new(start + found.start(), start + found.end()))
                }));
            }
            NodeKind::Control { branches, end }
                if branches.len() == 1
                    && branches[0]
                        .pipeline
                        .as_ref()
                        .is_some_and(|pipeline| pipeline.span().of(source) == GUARD) =>
            {
                edits.extend([branches[0].tag, *end].map(|tag| removal(source, tag)));
            }
            NodeKind::Define { name, body, end }
                if name.starts_with(&format!("{}.source/", helper.prefix)) =>
            {
                edits.extend([body.tag, *end].map(|tag| removal(source, tag)));
            }
            _ => {}
        }
    }
    // Two neighbours may both take the line break between them.
    edits.sort_by_key(|edit| edit.span);
    for at in 1..edits.len() {
        edits[at].span.start = edits[at].span.start.max(edits[at - 1].span.end);
    }
    let stripped = text::apply(source, &edits).filter(|_| !edits.is_empty())?;
    Some(Arc::new(template.file.with_text(stripped)))
}

/// A tag, with the line break that came with it.
fn removal(text: &str, tag: Tag) -> Edit {
    let Span { start, end } = tag.span;
    let line = lines::start(text, start);
    let span = if tag.trims_left && lines::opens_line(text, start) && line > 0 {
        Span::new(
            lines::end(text, line - 1).min(
                text[..line].trim_end_matches(['\r', '\n']).len().max(lines::start(text, line - 1)),
            ),
            end,
        )
    } else if tag.trims_right && lines::end(text, end) == end {
        Span::new(start, lines::next(text, end))
    } else {
        tag.span
    };
    Edit::delete(span)
}
