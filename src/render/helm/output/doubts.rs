//! Turns the unknown parts of a document's text into doubts about its data, as narrowly as is true.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use super::unseen::{LineStart, UnseenLine, unseen_lines};
use crate::model::{DataPath, Doubt, Gap, Step, Unknown};
use crate::render::helm::layout::Layout;
use crate::render::helm::value::{Mark, MarkKind, Text};
use crate::text::{Span, lines};

/// Past this many looks at entries, the whole document is doubted.
const MAX_LOOKS: usize = 2_000_000;

struct Doubter<'a> {
    text: &'a str,
    root: &'a Layout,
    found: Vec<Doubt>,
    seen: HashSet<(DataPath, bool)>,
    looks: Cell<usize>,
}

pub fn doubts(text: &str, root: &Layout, marks: &[Mark]) -> Vec<Doubt> {
    let mut doubter =
        Doubter { text, root, found: Vec::new(), seen: HashSet::new(), looks: Cell::new(0) };
    for mark in marks {
        if doubter.looks.get() > MAX_LOOKS {
            return vec![Doubt { at: DataPath::ROOT, gap: Gap::Value, why: mark.why.clone() }];
        }
        doubter.mark(mark);
    }
    doubter.found
}

impl<'a> Doubter<'a> {
    fn add(&mut self, at: DataPath, gap: Gap, why: &Arc<Unknown>) {
        if self.seen.insert((at.clone(), gap == Gap::Value)) {
            self.found.push(Doubt { at, gap, why: why.clone() });
        }
    }

    fn mark(&mut self, mark: &Mark) {
        let (text, why) = (self.text, &mark.why);
        let shown = mark.span.of(text);
        let first = if shown.trim().is_empty() {
            mark.span.end
        } else {
            mark.span.end - shown.trim_start().len()
        };
        let visible = Span::new(first, first + shown.trim().len());
        let before = &text[lines::start(text, first)..first];
        if !visible.is_empty() {
            self.overlap(self.root, &mut DataPath::default(), visible, mark);
        }
        match &mark.kind {
            MarkKind::Taken { .. } => {}
            MarkKind::Lines => {
                self.line(first, UnseenLine { column: 0, start: LineStart::AnythingDeeper }, why)
            }
            MarkKind::Guess { is_indented } if before.trim().is_empty() => {
                let start =
                    if *is_indented { LineStart::Anything } else { LineStart::AnythingDeeper };
                self.line(first, UnseenLine { column: before.len(), start }, why);
            }
            MarkKind::Guess { .. } if visible.is_empty() => self.inline(first, why),
            MarkKind::Guess { .. } => {}
            MarkKind::Skipped { text: skipped, .. } => self.skipped(mark.span.start, skipped, why),
        }
    }

    /// Doubts each entry whose key, dash or scalar is in `span`.
    fn overlap(&mut self, layout: &Layout, at: &mut DataPath, span: Span, mark: &Mark) {
        let touches = |other: Span| other.start < span.end && span.start < other.end;
        let is_flow = self.text[layout.value.start.min(self.text.len())..].starts_with(['[', '{']);
        if layout.children.is_empty() || (is_flow && span.start <= layout.value.start) {
            // A tag, an anchor or a block's header comes before the value's own span.
            let start = if layout.key.end <= layout.value.start {
                layout.key.end
            } else {
                layout.value.start
            };
            if touches(Span::new(start, layout.value.end)) {
                return self.add(at.clone(), Gap::Value, &mark.why);
            }
        }
        for (step, child) in &layout.children {
            let head = self.head(step, child);
            let is_elsewhere =
                head.start >= span.end || child.value.end.max(head.end) <= span.start;
            if is_elsewhere && !self.is_alias(child) {
                continue;
            }
            at.0.push(step.clone());
            if touches(head) {
                self.add(at.clone(), Gap::Value, &mark.why);
                if layout.is_list()
                    || !matches!(mark.kind, MarkKind::Taken { .. })
                    || span.start > head.start
                    || span.end < head.end
                {
                    self.add(at.parent(), Gap::Entries, &mark.why);
                }
            } else {
                self.overlap(child, at, span, mark);
            }
            at.0.pop();
        }
    }

    /// Its children are written elsewhere.
    fn is_alias(&self, layout: &Layout) -> bool {
        self.text.as_bytes().get(layout.value.start) == Some(&b'*')
    }

    /// An entry's key, or an item's dash.
    fn head(&self, step: &Step, child: &Layout) -> Span {
        self.looks.update(|looks| looks + 1);
        let Step::Index(_) = step else { return child.key };
        let before = self.text[..child.key.start.min(self.text.len())].trim_end();
        let line = lines::start(before, before.len());
        let dash = before[line..].rfind("- ").map(|at| line + at);
        match before.ends_with('-').then(|| before.len() - 1).or(dash) {
            Some(dash) if before[line..dash].bytes().all(|byte| matches!(byte, b' ' | b'-')) => {
                Span::new(dash, dash + 1)
            }
            _ => Span::at(child.key.start),
        }
    }

    /// The entries that are still open at `offset`, from the root inward.
    fn open_at(&self, offset: usize) -> Vec<(DataPath, &'a Layout)> {
        let mut chain = vec![(DataPath::ROOT, self.root)];
        while let Some((at, layout)) = chain.last().filter(|(_, layout)| !self.is_alias(layout)) {
            let earlier = layout
                .children
                .iter()
                .filter(|(step, child)| self.head(step, child).start < offset);
            let Some((step, child)) = earlier.max_by_key(|(_, child)| child.key.start) else {
                break;
            };
            chain.push((at.join(&DataPath(vec![step.clone()])), child));
        }
        chain
    }

    /// The column of a collection's keys or dashes.
    fn column(&self, layout: &Layout) -> Option<usize> {
        let (step, child) = layout.children.last()?;
        Some(lines::column(self.text, self.head(step, child).start))
    }

    /// Something may be printed in the middle of a line.
    fn inline(&mut self, offset: usize, why: &Arc<Unknown>) {
        let line = &self.text[lines::start(self.text, offset)..offset];
        let Some((at, layout)) = self.open_at(offset).pop() else { return };
        let is_in_comment = offset > layout.value.end
            && (line.trim_start().starts_with('#') || line.contains(" #"));
        if !is_in_comment {
            let gap = if layout.children.is_empty() { Gap::Value } else { Gap::Entries };
            self.add(at, gap, why);
        }
    }

    fn line(&mut self, offset: usize, line: UnseenLine, why: &Arc<Unknown>) {
        let chain = self.open_at(offset);
        let mut parent_column = None;
        for (at, layout) in &chain {
            let is_inside = parent_column.is_none_or(|parent| line.column > parent);
            let could_be_item = !matches!(line.start, LineStart::Key(_));
            let Some(column) = self.column(layout) else {
                let is_item_of_key = layout.is_null
                    && at.last_key().is_some()
                    && could_be_item
                    && parent_column == Some(line.column);
                let is_block = !layout.is_null && self.has_room(layout);
                let may_go_deeper =
                    line.start == LineStart::AnythingDeeper && (layout.is_null || is_block);
                if is_inside || is_item_of_key || may_go_deeper {
                    self.add(at.clone(), Gap::Value, why);
                }
                break;
            };
            match line.start {
                LineStart::AnythingDeeper if column >= line.column => {
                    self.add(at.clone(), Gap::Entries, why)
                }
                LineStart::Key(key) if column == line.column && !layout.is_list() => {
                    self.add(at.key(key), Gap::Value, why)
                }
                LineStart::Key(_) if column == line.column && !is_inside => {}
                LineStart::Dash
                    if column == line.column
                        && !layout.is_list()
                        && layout.value.start < offset => {}
                _ if column == line.column => self.add(at.clone(), Gap::Entries, why),
                // It fits no collection here, so those around it would be read differently.
                _ if is_inside && column > line.column => {
                    return self.add(at.clone(), Gap::Value, why);
                }
                _ => {}
            }
            parent_column = Some(column);
        }
    }

    /// Whether a scalar is a block, which a deeper line would continue.
    fn has_room(&self, scalar: &Layout) -> bool {
        let start = scalar.key.start.min(scalar.value.start);
        let line = self.text[start..lines::end(self.text, start)].trim_end_matches(['-', '+', ' ']);
        line.ends_with(['|', '>'])
    }

    /// Each line of a skipped branch that is further left than those before it opens a collection.
    fn skipped(&mut self, offset: usize, skipped: &Text, why: &Arc<Unknown>) {
        let before = &self.text[lines::start(self.text, offset)..offset];
        let mut unseen = Vec::new();
        if unseen_lines(skipped, before.trim().is_empty().then_some(before.len()), &mut unseen) {
            self.inline(offset, why);
        }
        let mut leftmost = usize::MAX;
        unseen.dedup();
        for (line, is_sure) in unseen {
            if self.looks.get() > MAX_LOOKS {
                return self.add(DataPath::ROOT, Gap::Value, why);
            }
            if line.column <= leftmost {
                self.line(offset, line, why);
                leftmost = if is_sure { line.column } else { leftmost };
            }
        }
        // Printed lines that follow may belong to the last skipped one.
        let next =
            self.text[lines::next(self.text, offset.saturating_sub(before.len().min(1)))..].lines();
        let next = next
            .map(|line| (line.len() - line.trim_start().len(), line.trim()))
            .find(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        if let Some((column, _)) = next.filter(|(column, _)| *column > leftmost) {
            let chain = self.open_at(offset);
            if let Some((at, _)) =
                chain.iter().find(|(_, layout)| self.column(layout) == Some(column))
            {
                self.add(at.clone(), Gap::Value, why);
            }
        }
    }
}
