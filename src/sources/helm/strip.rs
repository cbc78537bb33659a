//! Takes out of a template what a migration put into it, so that `--refresh` can migrate it anew.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::helper::Stored;
use crate::render::helm::Template;
use crate::syntax::gotmpl::{Keyword, Node, NodeKind, Tag};
use crate::text::{self, Edit, SourceFile, Span, lines};

/// In format 1, the condition under which a pod's old fields were printed.
const LEGACY: &str = "$.dra.legacy";

/// `None` if there is nothing to take out.
pub fn format_1(template: &Template, helper: &Stored) -> Option<Arc<SourceFile>> {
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
                        .is_some_and(|pipeline| pipeline.span().of(source) == LEGACY) =>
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
    applied(template, edits)
}

/// Takes out the usual form. A call of the converter stays, as it serves any pod.
pub fn format_2(template: &Template, helper: &Stored) -> Option<Arc<SourceFile>> {
    static ADDED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\$(dra\d*\.(name|tolerations)|claimTemplates\d*)$").expect("a valid pattern")
    });
    static GUARD: LazyLock<Regex> = LazyLock::new(|| {
        let guard = r#"not \$dra\d*\.name|ne \(toString \$dra\d*\.resource\) (?:"[^"]*"|\(toString (?:[^()]|\([^()]*\))*\))"#;
        Regex::new(&format!(r"^(?:(?<whole>{guard})$|and \((?:{guard})\) )"))
            .expect("a valid pattern")
    });
    static PREFERRED: LazyLock<Regex> = LazyLock::new(|| {
        let preferred = r"\$dra\d*\.(?:resources|tolerations)\s+\| default ";
        Regex::new(&format!(r"\({preferred}(?<operand>[^\s()]+)\)|{preferred}"))
            .expect("a valid pattern")
    });
    let source = &template.file.text;
    let calls = ["claim", "template"].map(|part| format!("include \"{}.{part}\"", helper.prefix));
    let is_own_variable =
        |name: &String| name.starts_with("$claimTemplates") || name.starts_with("$claimOwner");

    let (mut edits, mut removed_until) = (Vec::new(), 0);
    for node in template.nodes.iter().flat_map(Node::descendants) {
        let (Some((opening, end)), Some(pipeline), true) =
            (node.outer_tags(), node.pipelines().next(), node.span.start >= removed_until)
        else {
            continue;
        };
        let (span, tested) = (pipeline.span(), pipeline.span().of(source));
        let from_opening =
            |until: usize| Edit::delete(Span::new(removal(source, opening).span.start, until));
        let otherwise = node.branches().last().filter(|branch| branch.keyword == Keyword::Else);
        if calls.iter().any(|call| tested.starts_with(call))
            || pipeline.variables.iter().any(is_own_variable)
        {
            edits.push(from_opening(node.span.end));
        } else if !node.branches().is_empty() && ADDED.is_match(tested) {
            removed_until = otherwise.map_or(node.span.end, |branch| branch.tag.span.end);
            edits.push(from_opening(removed_until));
            edits.extend(otherwise.map(|_| removal(source, end)));
        } else if let Some(guard) = GUARD.captures(tested) {
            let rest = &tested[guard[0].len()..];
            match (guard.name("whole"), pipeline.commands[0].operands.len()) {
                (Some(_), _) => edits.extend([opening, end].map(|tag| removal(source, tag))),
                (None, 3) => edits.push(Edit::replace(
                    span,
                    rest.strip_prefix('(')
                        .and_then(|inner| inner.strip_suffix(')'))
                        .unwrap_or(rest),
                )),
                (None, _) => edits.push(Edit::replace(span, format!("and {rest}"))),
            }
        } else if PREFERRED.is_match(tested) {
            edits.push(Edit::replace(span, PREFERRED.replace_all(tested, "$operand")));
        }
    }
    applied(template, edits)
}

fn applied(template: &Template, mut edits: Vec<Edit>) -> Option<Arc<SourceFile>> {
    let source = &template.file.text;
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
