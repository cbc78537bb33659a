//! A condition that is unknown: the likely branch runs, and the other runs on trial and is undone.
//! Whatever either of them prints, assigns or sets becomes unknown.

use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use super::evaluator::{Evaluator, Flow, Frame};
use crate::model::Unknown;
use crate::render::helm::budget::Bounded;
use crate::render::helm::value::{Link, MarkKind};

/// A moment of a render, to tell what has changed since.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    clock: u64,
    changes: usize,
}

impl Evaluator<'_> {
    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint { clock: self.clock, changes: self.effects.changes.len() }
    }

    /// `run` takes whether the condition holds.
    pub(super) fn undecided<'t>(
        &mut self,
        frame: &mut Frame<'t>,
        why: &Arc<Unknown>,
        likely: bool,
        run: impl Fn(&mut Self, &mut Frame<'t>, bool) -> Bounded<Flow>,
    ) -> Bounded<Flow> {
        self.budget.steps(8 + frame.variables.len())?;
        let (checkpoint, position) = (self.checkpoint(), self.position.clone());
        let (variables, out) = (frame.variables.clone(), mem::take(&mut frame.out));
        self.undecided += 1;
        self.on_trial += 1;
        let trial_flow = run(self, frame, !likely)?;
        self.on_trial -= 1;
        self.effects.undo(checkpoint.changes);
        for (variable, before) in frame.variables.iter_mut().zip(variables) {
            variable.value = before.value.fed_by(&variable.value.reads);
        }
        let skipped = mem::replace(&mut frame.out, out);
        let start = frame.out.len();
        let flow = run(self, frame, likely)?;
        self.undecided -= 1;

        let skipped_prints = !skipped.string.trim().is_empty() || !skipped.marks.is_empty();
        let likely_prints = !frame.out.string[start..].trim().is_empty();
        if likely_prints {
            frame.out.mark(start, why, MarkKind::Taken { has_alternative: skipped_prints });
        }
        if skipped_prints {
            frame.out.mark_skipped(start, why, Rc::new(skipped), likely_prints);
            if let Some(mark) = frame.out.marks.last_mut().filter(|_| !frame.is_inline) {
                mark.link = position.map(|(template, tag)| Link::new(&template, tag, false));
            }
        }
        if (flow, trial_flow) != (Flow::Next, Flow::Next) {
            frame.undecided_jump = Some(why.clone());
        }
        self.doubt_changes(frame, checkpoint, why)?;
        Ok(flow)
    }

    pub(super) fn doubt_changes(
        &mut self,
        frame: &mut Frame,
        since: Checkpoint,
        why: &Arc<Unknown>,
    ) -> Bounded<()> {
        for variable in
            frame.variables.iter_mut().filter(|variable| variable.assigned_at > since.clock)
        {
            variable.value.unknown.get_or_insert_with(|| why.clone());
        }
        self.budget.steps(self.effects.changes.len() - since.changes)?;
        self.effects.doubt(since.changes, why);
        Ok(())
    }
}
