//! Cuts printed text into pieces that each have one origin.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::model::{DataPath, Unknown};
use crate::render::helm::chart::Template;
use crate::render::helm::value::{Link, Run, Text};
use crate::text::Span;

#[derive(Clone)]
pub struct Piece {
    /// In `Printed::text`. It is empty where an unknown printed nothing.
    pub span: Span,
    pub trail: Arc<Trail>,
    /// The values that fed it, as in `Condition::reads`. For `toYaml` and `toJson`, the entry that it shows.
    pub reads: Arc<[DataPath]>,
    pub unknown: Option<Arc<Unknown>>,
    /// The offset in the trail's template of its first byte, if the trail is text.
    pub(super) source: usize,
}

/// The node that printed a piece.
///
/// It is kept through `include`, `template`, variables, `indent`, `nindent`, `printf "%s"` and the
/// trims. Where a function rebuilds text, the trail is the action that prints the result.
pub struct Trail {
    pub template: Arc<Template>,
    /// `Node::span` of the text node or the action.
    pub node: Span,
    pub is_text: bool,
    /// The action or `template` call that printed the named template's output; `None` in the file itself.
    pub caller: Option<Arc<Trail>>,
}

/// Shares the trails and reads that neighbours have in common.
#[derive(Default)]
struct Origins {
    last_trail: Vec<Arc<Trail>>,
    reads: HashMap<u64, Arc<[DataPath]>>,
}

impl Origins {
    fn piece(&mut self, run: &Run, link: &Link) -> Piece {
        let mut depth = 0;
        for link in std::iter::successors(Some(link), |link| link.inner.as_deref()) {
            let is_same = |trail: &Arc<Trail>| {
                trail.node == link.node && Arc::ptr_eq(&trail.template, &link.template)
            };
            if !self.last_trail.get(depth).is_some_and(is_same) {
                self.last_trail.truncate(depth);
                let caller = self.last_trail.last().cloned();
                self.last_trail.push(Arc::new(Trail {
                    template: link.template.clone(),
                    node: link.node,
                    is_text: link.is_text,
                    caller,
                }));
            }
            depth += 1;
        }
        let reads = self
            .reads
            .entry(run.reads.fingerprint())
            .or_insert_with(|| run.reads.paths().into())
            .clone();
        Piece {
            span: run.span,
            trail: self.last_trail[depth - 1].clone(),
            reads,
            unknown: None,
            source: run.source,
        }
    }
}

/// Sorted, covering the text, and never none. `file` is the trail of what has no other.
pub fn pieces(text: &Text, file: &Arc<Template>) -> Vec<Piece> {
    let mut origins = Origins::default();
    let whole = Link::new(file, Span::at(0), false);
    let unknown_piece = |origins: &mut Origins, at: usize, link: &Link| {
        origins.piece(
            &Run { span: Span::at(at), link: None, source: 0, reads: Default::default() },
            link,
        )
    };
    let (mut filled, empty): (Vec<_>, Vec<_>) =
        text.marks.iter().partition(|mark| !mark.span.is_empty());
    filled.sort_by_key(|mark| mark.span.start);
    let cuts =
        BTreeSet::from_iter(text.marks.iter().flat_map(|mark| [mark.span.start, mark.span.end]));

    let (mut pieces, mut open, mut filled) =
        (Vec::with_capacity(text.runs.len()), Vec::new(), filled.into_iter().peekable());
    for run in &text.runs {
        let piece = origins.piece(run, run.link.as_ref().unwrap_or(&whole));
        let mut start = run.span.start;
        for &end in cuts.range(start + 1..run.span.end.max(start + 1)).chain([&run.span.end]) {
            open.extend(std::iter::from_fn(|| filled.next_if(|mark| mark.span.start <= start)));
            while open.pop_if(|mark| mark.span.end <= start).is_some() {}
            let unknown = open.last().map(|mark| mark.why.clone());
            pieces.push(Piece {
                span: Span::new(start, end),
                unknown,
                source: run.source + start - run.span.start,
                ..piece.clone()
            });
            start = end;
        }
    }
    for mark in empty {
        let piece =
            unknown_piece(&mut origins, mark.span.start, mark.link.as_ref().unwrap_or(&whole));
        pieces.push(Piece {
            unknown: Some(mark.why.clone()),
            reads: mark.reads.paths().into(),
            ..piece
        });
    }
    if pieces.is_empty() {
        pieces.push(unknown_piece(&mut origins, 0, &whole));
    }
    pieces.sort_by_key(|piece| piece.span);
    pieces
}
