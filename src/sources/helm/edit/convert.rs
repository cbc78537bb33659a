//! The other form: what a file renders is piped through the chart's converter.

use std::collections::BTreeSet;

use super::pod::Misfit;
use crate::render::helm::{Piece, Printed};
use crate::sources::helm::helper::Naming;
use crate::sources::helm::helper::text::{literal, wrap};
use crate::sources::helm::source::{Expression, Lifter, Outline, Printer};
use crate::syntax::gotmpl::{Node, NodeKind};
use crate::text::{Edit, Span, lines};

/// The action of the file that printed all of a document.
pub fn printing_action(printed: &Printed, document: Span) -> Option<Span> {
    let is_content = |piece: &&Piece| {
        let shared =
            Span::new(piece.span.start.max(document.start), piece.span.end.min(document.end));
        shared.start < shared.end
            && shared
                .of(&printed.text)
                .lines()
                .any(|line| !line.trim().is_empty() && !line.starts_with(['#', '-']))
    };
    let outermost = |piece: &Piece| {
        std::iter::successors(Some(&piece.trail), |trail| trail.caller.as_ref())
            .last()
            .filter(|trail| !trail.is_text)
            .map(|trail| trail.node)
    };
    let actions: BTreeSet<Span> =
        printed.pieces.iter().filter(is_content).map(outermost).collect::<Option<_>>()?;
    actions.first().copied().filter(|_| actions.len() == 1)
}

/// Pipes each of `actions`, which print whole objects.
pub fn pipe(
    outline: &Outline,
    actions: &BTreeSet<Span>,
    naming: &Naming,
) -> Result<Vec<Edit>, Misfit> {
    let piped = |span: &Span| {
        let node = *outline.nodes_within(*span).first()?;
        let (tag, _) = node.outer_tags()?;
        let printed = match &node.kind {
            NodeKind::Action(_, pipeline) => Expression::pipeline(pipeline.span().of(outline.text)),
            _ => Lifter { outline, to: span.start }.printed(Printer::of(node))?,
        };
        let [left, right] =
            [tag.trims_left, tag.trims_right].map(|trims| if trims { "-" } else { "" });
        let margin = lines::indentation(outline.text, span.start);
        let action = format!(
            "{margin}{{{{{left} {} | list $ | include {} {right}}}}}",
            printed.bare(),
            naming.quoted("convert")
        );
        Some(Edit::replace(
            *span,
            wrap(&action).join(lines::newline(outline.text, span.start)).trim_start(),
        ))
    };
    if !actions.iter().all(|span| outline.document_ends_at(span.start, span.end)) {
        return Err("its object goes on after the action that prints it");
    }
    actions.iter().map(piped).collect::<Option<_>>().ok_or("it is not printed by an action")
}

/// Makes the file a named template, but for its own definitions, which cannot be nested. `name` is its
/// path below `templates/`. Where it `is_included` by another file, as for a checksum, that one gets the old text.
pub fn enclose(outline: &Outline, name: &str, is_included: bool, naming: &Naming) -> Vec<Edit> {
    let (text, nodes) = (outline.text, outline.nodes);
    // A `block` prints where it stands, and may be nested.
    let is_definition = |node: &&Node| matches!(&node.kind, NodeKind::Define { body, .. } if body.pipeline.is_none());
    let is_idle = |node: &Node| match node.kind {
        NodeKind::Text => {
            node.span.of(text).lines().all(|line| line.trim().is_empty() || line.starts_with('#'))
        }
        NodeKind::Comment(_) => true,
        _ => is_definition(&node),
    };
    let first = nodes.iter().position(|node| !is_idle(node)).unwrap_or(0);
    let last = nodes.iter().rposition(|node| !is_idle(node)).unwrap_or(0);
    let inner = nodes[first..=last].iter().filter(is_definition);
    let (removals, moved): (Vec<_>, Vec<_>) =
        inner.filter_map(|node| taken_out(node, text)).unzip();
    let before = nodes[..first].iter().rfind(is_definition);
    let after = nodes[last..].iter().find(is_definition);
    let trims = |node: Option<&Node>, is_before: bool| {
        node.and_then(Node::outer_tags)
            .is_some_and(|(open, end)| if is_before { end.trims_right } else { open.trims_left })
    };
    let (start, end) =
        (before.map_or(0, |node| node.span.end), after.map_or(text.len(), |node| node.span.start));

    let (source, newline) = (naming.quoted(&format!("source/{name}")), lines::newline(text, start));
    let lead = if before.is_some() { format!("{newline}{{{{-") } else { "{{-".to_owned() };
    let rest = &text[start..];
    let opening = match rest.starts_with(char::is_whitespace) {
        true => {
            format!("{lead} define {source} {}}}}}", if trims(before, true) { "-" } else { "" })
        }
        false => format!("{lead} define {source} -}}}}{newline}"),
    };
    let converted =
        format!("{{{{- include {source} . | list $ | include {} }}}}", naming.quoted("convert"));
    let call = match is_included {
        true => vec![
            format!("{{{{- if hasSuffix {} .Template.Name }}}}", literal(&format!("/{name}"))),
            converted,
            format!("{{{{- else }}}}{{{{ include {source} . }}}}"),
            "{{- end -}}".to_owned(),
        ],
        false => vec![converted.replace(" }}", " -}}")],
    };
    let ending = if trims(after, false) { "{{- end }}" } else { "{{ end }}" };
    let closing =
        [ending.to_owned()].into_iter().chain(moved).chain(call.iter().flat_map(|line| wrap(line)));
    let closing = String::from_iter(closing.map(|line| line + newline));
    [vec![Edit::insert(start, opening)], removals, vec![Edit::insert(end, closing)]].concat()
}

/// The edit that takes a `define` out, and its text for another place. The comment that stays behind
/// trims the same white space.
fn taken_out(definition: &Node, text: &str) -> Option<(Edit, String)> {
    let (opening, end) = definition.outer_tags()?;
    let left = if opening.trims_left { "- " } else { "" };
    let right = if end.trims_right { " -" } else { "" };
    let comment =
        format!("{{{{{left}/* The `define` that stood here is further down. */{right}}}}}");
    let rest = definition.span.of(text).trim_start_matches(['{', '-']).trim_start();
    Some((Edit::replace(definition.span, comment), format!("{{{{- {rest}")))
}
