//! Changes to a text that keep its origins and marks in place.

use std::rc::Rc;

use super::text::{Mark, MarkKind, Run, STAND_IN, Text};
use crate::text::{Span, lines};

impl Text {
    /// The text with each span replaced. The edits are sorted, and what they add has no origin.
    pub fn edited(&self, edits: &[(Span, &str)]) -> Self {
        let mut new = Self::default();
        // The parts that stay, each with its new start.
        let mut kept = Vec::with_capacity(edits.len() + 1);
        let mut done = 0;
        for (span, replacement) in edits.iter().chain(&[(Span::at(self.len()), "")]) {
            kept.push((Span::new(done, span.start), new.len()));
            new.string.push_str(&self.string[done..span.start]);
            new.string.push_str(replacement);
            done = span.end;
        }
        for run in &self.runs {
            let first = kept.partition_point(|(part, _)| part.end <= run.span.start);
            for (part, to) in kept[first..].iter().take_while(|(part, _)| part.start < run.span.end)
            {
                let (start, end) = (part.start.max(run.span.start), part.end.min(run.span.end));
                if start < end {
                    let span = Span::new(start - part.start + to, end - part.start + to);
                    new.runs.push(Run {
                        span,
                        source: run.source + start - run.span.start,
                        ..run.clone()
                    });
                }
            }
        }
        let moved = |offset: usize| {
            let (part, to) = kept[kept.partition_point(|(part, _)| part.start <= offset) - 1];
            to + offset.min(part.end) - part.start
        };
        let marks = self.marks.iter();
        new.marks.extend(marks.map(|mark| Mark {
            span: Span::new(moved(mark.span.start), moved(mark.span.end)),
            ..mark.clone()
        }));
        new
    }

    pub fn slice(&self, span: Span) -> Self {
        self.edited(&[(Span::new(0, span.start), ""), (Span::new(span.end, self.len()), "")])
    }

    /// With `first` in front, and `padding` after each line break.
    pub fn indented(&self, first: &str, padding: &str) -> Self {
        let breaks = memchr::memchr_iter(b'\n', self.string.as_bytes());
        let edits =
            [(Span::at(0), first)].into_iter().chain(breaks.map(|at| (Span::at(at + 1), padding)));
        let mut new = self.edited(&Vec::from_iter(edits));
        for mark in &mut new.marks {
            match &mut mark.kind {
                MarkKind::Guess { is_indented } => *is_indented = true,
                MarkKind::Skipped { text, .. } => *text = Rc::new(text.indented("", padding)),
                MarkKind::Lines | MarkKind::Taken { .. } => {}
            }
        }
        new
    }

    /// Helm removes what Go prints for nil.
    pub fn without_no_value(self) -> Self {
        let found = self.string.match_indices("<no value>");
        let edits = Vec::from_iter(found.map(|(at, text)| (Span::new(at, at + text.len()), "")));
        if edits.is_empty() { self } else { self.edited(&edits) }
    }

    /// Removes each stand-in that fills a line, where YAML expects entries and not a word.
    pub fn without_stand_in_lines(self) -> Self {
        let text = &self.string;
        let fills_line = |span: &Span| {
            let guess = span.of(text).trim();
            guess.len() < 256
                && guess.contains(STAND_IN)
                && !guess.contains([':', '\n', '"'])
                && !guess.starts_with("- ")
                && lines::opens_line(text, span.start)
                && text[span.end..]
                    .trim_start_matches([' ', '\r'])
                    .chars()
                    .next()
                    .is_none_or(|next| next == '\n')
        };
        let guesses = self.marks.iter().filter(|mark| matches!(mark.kind, MarkKind::Guess { .. }));
        let mut edits =
            Vec::from_iter(guesses.map(|mark| mark.span).filter(fills_line).map(|span| (span, "")));
        edits.sort_unstable();
        edits.dedup_by(|later, earlier| later.0.start < earlier.0.end);
        if edits.is_empty() { self } else { self.edited(&edits) }
    }
}
