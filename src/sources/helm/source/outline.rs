//! The lines of a template, how they nest as YAML, and which blocks enclose each.

use std::ops::Range;

use super::line::{Line, Part};
use crate::syntax::gotmpl::{Branch, Keyword, Node, NodeKind};
use crate::text::{Span, lines};

pub struct Outline<'t> {
    pub text: &'t str,
    pub nodes: &'t [Node],
    /// Those that print something other than a comment.
    pub lines: Vec<Line<'t>>,
}

/// One branch of an `if`, `with` or `range`, or the body of a `define`.
#[derive(Clone, Copy)]
pub struct Block<'t> {
    pub node: &'t Node,
    index: usize,
}

impl<'t> Block<'t> {
    pub fn branch(&self) -> &'t Branch {
        &self.node.branches()[self.index]
    }

    /// Those that must fail for this one to run.
    pub fn earlier(&self) -> &'t [Branch] {
        &self.node.branches()[..self.index]
    }

    /// Between its tags.
    pub fn body(&self) -> Span {
        let next = self.node.branches().get(self.index + 1).map(|branch| branch.tag);
        let closing = next.or(self.node.outer_tags().map(|(_, end)| end));
        Span::new(
            self.branch().tag.span.end,
            closing.map_or(self.node.span.end, |tag| tag.span.start),
        )
    }

    pub fn defined_name(&self) -> Option<&'t str> {
        if let NodeKind::Define { name, .. } = &self.node.kind { Some(name) } else { None }
    }

    pub fn changes_dot(&self) -> bool {
        matches!(self.branch().keyword, Keyword::With | Keyword::Range)
    }
}

impl PartialEq for Block<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.branch(), other.branch())
    }
}

impl<'t> Outline<'t> {
    pub fn new(text: &'t str, nodes: &'t [Node]) -> Self {
        let mut reader = LineReader {
            text,
            lines: Vec::new(),
            parts: Vec::new(),
            span: None,
            start: 0,
            has_tags: false,
        };
        reader.read(nodes);
        reader.end_line();
        Self { text, nodes, lines: reader.lines }
    }

    /// Outermost first.
    pub fn blocks(&self, offset: usize) -> Vec<Block<'t>> {
        Self::blocks_in(self.nodes, offset)
    }

    pub fn blocks_in(mut nodes: &'t [Node], offset: usize) -> Vec<Block<'t>> {
        let mut blocks = Vec::new();
        while let Some(node) = nodes.get(nodes.partition_point(|node| node.span.end <= offset)) {
            let mut branches = (0..node.branches().len()).map(|index| Block { node, index });
            let Some(block) = branches.find(|block| block.body().contains(Span::at(offset))) else {
                break;
            };
            nodes = &block.branch().nodes;
            blocks.push(block);
        }
        blocks
    }

    /// The innermost block around an offset, or the whole file.
    pub fn body(&self, offset: usize) -> Span {
        self.blocks(offset).last().map_or(Span::new(0, self.text.len()), Block::body)
    }

    /// Whether a new document, or nothing, comes after the text from `start` to `end`.
    pub fn document_ends_at(&self, start: usize, end: usize) -> bool {
        let blocks = self.blocks(start);
        let definition = blocks.first().filter(|block| block.defined_name().is_some());
        // Another branch of a block around it does not follow it.
        let follows = |line: &&Line| {
            let own = self.blocks(line.start);
            let is_alternative =
                own.iter().zip(&blocks).any(|(a, b)| std::ptr::eq(a.node, b.node) && a != b);
            !is_alternative
                && own.first().filter(|block| block.defined_name().is_some()) == definition
        };
        let later = &self.lines[self.lines.partition_point(|line| line.start < end)..];
        later.iter().find(follows).is_none_or(|line| {
            line.is_separator()
                || line.printer().is_some() && line.column().is_none_or(|column| column == 0)
                || line.margin == 0 && matches!(line.key(), Some("apiVersion" | "kind"))
        })
    }

    pub fn line_at(&self, offset: usize) -> Option<usize> {
        let at = self.lines.partition_point(|line| line.span.end <= offset);
        self.lines.get(at).filter(|line| line.span.start <= offset).map(|_| at)
    }

    /// The lines that hold the value of the key on line `key`.
    pub fn below(&self, key: usize) -> Range<usize> {
        let (own, end) =
            (self.lines[key].column().unwrap_or(0), self.body(self.lines[key].start).end);
        let is_empty = self.lines[key].entry().is_none_or(|(_, value)| value.is_empty());
        let is_below = |(at, line): &(usize, &Line)| match line.outer_column() {
            _ if line.start >= end || line.is_separator() => false,
            // A list may stand at the column of its key.
            Some(column) if column == own => {
                is_empty && (line.is_item() || *at == key + 1 && line.printer().is_some())
            }
            Some(column) => column > own,
            None => true,
        };
        key + 1..key + 1 + self.lines.iter().enumerate().skip(key + 1).take_while(is_below).count()
    }

    /// Of the lines below a key, the outermost ones, and those whose column is not known.
    pub fn children(&self, key: usize) -> Vec<usize> {
        let column = self.below(key).filter_map(|at| self.lines[at].outer_column()).min();
        let is_child =
            |at: &usize| self.lines[*at].outer_column().is_none_or(|own| Some(own) == column);
        self.below(key).filter(is_child).collect()
    }

    pub fn children_named(&self, key: usize, name: &str) -> Vec<usize> {
        let is_named =
            |at: &usize| self.lines[*at].key() == Some(name) && !self.lines[*at].is_item();
        self.children(key).into_iter().filter(is_named).collect()
    }

    /// The nearest line above that is further out.
    pub fn parent(&self, line: usize) -> Option<usize> {
        let own = self.lines[line].outer_column()?;
        (0..line).rev().find(|at| self.lines[*at].column().is_some_and(|column| column < own))
    }

    /// A key with its value, up to the `end` of any block that starts among those lines.
    pub fn extent(&self, key: usize) -> Span {
        let (first, last) = (&self.lines[key], &self.lines[self.below(key).end - 1]);
        let inner = self
            .blocks(last.span.end)
            .get(self.blocks(first.start).len())
            .map(|block| block.node.span.end);
        Span::new(first.span.start, inner.unwrap_or(last.span.end))
    }

    /// Every node that starts within `span`, in the order of the source.
    pub fn nodes_within(&self, span: Span) -> Vec<&'t Node> {
        fn gather<'t>(nodes: &'t [Node], span: Span, found: &mut Vec<&'t Node>) {
            let overlapping = &nodes[nodes.partition_point(|node| node.span.end <= span.start)..];
            for node in overlapping.iter().take_while(|node| node.span.start < span.end) {
                found.extend(Some(node).filter(|node| node.span.start >= span.start));
                node.branches().iter().for_each(|branch| gather(&branch.nodes, span, found));
            }
        }
        let mut found = Vec::new();
        gather(self.nodes, span, &mut found);
        found
    }
}

struct LineReader<'t> {
    text: &'t str,
    lines: Vec<Line<'t>>,
    parts: Vec<Part<'t>>,
    span: Option<Span>,
    start: usize,
    has_tags: bool,
}

impl<'t> LineReader<'t> {
    fn read(&mut self, nodes: &'t [Node]) {
        for node in nodes {
            match &node.kind {
                NodeKind::Text => self.read_text(node.span),
                NodeKind::Action(_, pipeline) if !pipeline.variables.is_empty() => {
                    self.cover(node.span)
                }
                NodeKind::Comment(_) => self.cover(node.span),
                NodeKind::Action(..) | NodeKind::Call { .. } => {
                    self.push(Part::Action(node), node.span)
                }
                NodeKind::Jump(tag) => self.tag(tag.span),
                NodeKind::Control { end, .. } | NodeKind::Define { end, .. } => {
                    for branch in node.branches() {
                        self.tag(branch.tag.span);
                        self.read(&branch.nodes);
                    }
                    self.tag(end.span);
                }
            }
        }
    }

    fn read_text(&mut self, span: Span) {
        let mut offset = span.start;
        for piece in span.of(self.text).split_inclusive('\n') {
            let own = if piece.ends_with('\n') { piece.trim_end() } else { piece };
            let kept = if self.parts.is_empty() { own.trim_start() } else { own };
            if !kept.is_empty() {
                let start = offset + own.len() - kept.len();
                self.push(Part::Text(kept), Span::new(start, start + kept.trim_end().len()));
            }
            if piece.ends_with('\n') {
                self.end_line();
            }
            offset += piece.len();
        }
    }

    fn push(&mut self, part: Part<'t>, span: Span) {
        if self.parts.is_empty() {
            self.start = span.start;
        }
        self.parts.push(part);
        self.cover(span);
    }

    fn tag(&mut self, span: Span) {
        self.has_tags = true;
        self.cover(span);
    }

    fn cover(&mut self, span: Span) {
        self.span = Some(Span::new(self.span.map_or(span.start, |own| own.start), span.end));
    }

    fn end_line(&mut self) {
        let (parts, has_tags) =
            (std::mem::take(&mut self.parts), std::mem::take(&mut self.has_tags));
        let is_silent = parts
            .first()
            .is_none_or(|part| matches!(part, Part::Text(text) if text.starts_with('#')));
        if let Some(span) = self.span.take().filter(|_| !is_silent) {
            let margin = lines::column(self.text, span.start);
            self.lines.push(Line { span, start: self.start, margin, parts, has_tags });
        }
    }
}
