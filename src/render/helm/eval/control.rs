//! `if`, `with` and `range`.

use std::sync::Arc;

use super::evaluator::{Evaluator, Flow, Frame};
use crate::model::Unknown;
use crate::render::helm::budget::Bounded;
use crate::render::helm::value::{Kind, MarkKind, STAND_IN, Value};
use crate::syntax::gotmpl::{Branch, Keyword, Pipeline};

/// A key or index, and its value.
type Round = (Value, Value);

impl Evaluator<'_> {
    /// Runs the first of `branches` whose condition holds.
    pub(super) fn branches<'t>(
        &mut self,
        frame: &mut Frame<'t>,
        branches: &'t [Branch],
        dot: &Value,
    ) -> Bounded<Flow> {
        let Some((branch, rest)) = branches.split_first() else { return Ok(Flow::Next) };
        let Some(pipeline) = &branch.pipeline else { return self.block(frame, &branch.nodes, dot) };
        let (scope, guards) = (frame.variables.len(), frame.guards.clone());
        self.move_to(frame, branch.tag.span);
        let value = match branch.keyword {
            Keyword::Range => self.pipeline(frame, pipeline, dot)?,
            _ => self.statement(frame, pipeline, dot)?,
        };
        let doubt = value.truth_doubt();
        self.record(
            frame,
            branch.tag.span,
            doubt.is_none().then(|| value.is_true()),
            &value.reads,
        )?;
        frame.reads.add(&value.reads);
        frame.guards = value.clone().fed_by(&guards).reads;

        let run = |evaluator: &mut Self, frame: &mut Frame<'t>, holds: bool| match branch.keyword {
            _ if !holds => evaluator.nested(|evaluator| evaluator.branches(frame, rest, dot)),
            Keyword::Range => evaluator.range(frame, branch, pipeline, &value),
            Keyword::With => evaluator.block(frame, &branch.nodes, &value),
            _ => evaluator.block(frame, &branch.nodes, dot),
        };
        let flow = match doubt {
            None => run(self, frame, value.is_true()),
            Some(why) => self.undecided(frame, &why, value.is_true(), run),
        };
        frame.variables.truncate(scope);
        frame.guards = guards;
        flow
    }

    fn range<'t>(
        &mut self,
        frame: &mut Frame<'t>,
        branch: &'t Branch,
        pipeline: &'t Pipeline,
        over: &Value,
    ) -> Bounded<Flow> {
        let outer_jump = frame.undecided_jump.take();
        let (start, checkpoint) = (frame.out.len(), self.checkpoint());
        let round = |evaluator: &mut Self, frame: &mut Frame<'t>, (key, item): Round| {
            let scope = frame.variables.len();
            for (name, value) in pipeline.variables.iter().rev().zip([item.clone(), key]) {
                evaluator.bind(frame, name, value, pipeline.declares);
            }
            let flow = evaluator.block(frame, &branch.nodes, &item);
            frame.variables.truncate(scope);
            flow
        };
        let perhaps = |evaluator: &mut Self,
                       frame: &mut Frame<'t>,
                       entry: Round,
                       doubt: Option<(Arc<Unknown>, bool)>| {
            let Some((why, is_likely)) = doubt else { return round(evaluator, frame, entry) };
            evaluator.undecided(frame, &why, is_likely, |evaluator, frame, holds| {
                if holds { round(evaluator, frame, entry.clone()) } else { Ok(Flow::Next) }
            })
        };
        for (key, item) in self.rounds(over)? {
            let doubt =
                over.as_dict().zip(key.as_str()).and_then(|(dict, key)| dict.key_doubt(key));
            let entry = (key.doubted(over.unknown.clone()), item.doubted(over.unknown.clone()));
            if perhaps(self, frame, entry, doubt.map(|why| (why, true)))? == Flow::Break {
                break;
            }
        }
        for (entry, why) in unseen_rounds(over) {
            perhaps(self, frame, entry, Some((why, false)))?;
        }
        if let Some(why) = std::mem::replace(&mut frame.undecided_jump, outer_jump) {
            frame.out.mark(start, &why, MarkKind::Guess { is_indented: true });
            self.doubt_changes(frame, checkpoint, &why)?;
        }
        Ok(Flow::Next)
    }

    fn rounds(&mut self, over: &Value) -> Bounded<Vec<Round>> {
        let rounds = match &over.kind {
            Kind::List(list) => (0..).map(Value::int).zip(list.items.iter().cloned()).collect(),
            Kind::Dict(dict) => {
                let entries = dict.snapshot().into_iter();
                entries
                    .map(|(key, value)| (Value::from(key.as_str()).fed_by(&value.reads), value))
                    .collect()
            }
            Kind::Files(files) => {
                let entries =
                    files.iter().map(|file| Ok((file.name.as_str().into(), self.contents(file)?)));
                entries.collect::<Bounded<_>>()?
            }
            Kind::Int(count, _) => {
                self.budget.items(usize::try_from(*count).unwrap_or(0))?;
                (0..*count).map(|at| (Value::int(at), Value::int(at))).collect()
            }
            _ => {
                if !over.is_nil() && over.doubt().is_none() {
                    self.fail(format!("`range` cannot go through a {}", over.kind_name()));
                }
                Vec::new()
            }
        };
        self.budget.steps(rounds.len())?;
        Ok(rounds)
    }
}

/// One round for each entry that `over` does not show but may have.
fn unseen_rounds(over: &Value) -> Vec<(Round, Arc<Unknown>)> {
    let round = |key: Value, why: Arc<Unknown>| ((key, Value::stand_in(why.clone())), why);
    let any = |why: Arc<Unknown>| round(Value::from(STAND_IN).doubted(Some(why.clone())), why);
    let Some(dict) = over.as_dict().filter(|_| over.unknown.is_none()) else {
        return over.doubt().map(any).into_iter().collect();
    };
    let doubtful = dict.doubtful.borrow();
    let absent = doubtful.iter().filter(|(key, _)| dict.get(key).is_none());
    absent
        .map(|(key, why)| round(key.as_str().into(), why.clone()))
        .chain(dict.open.borrow().clone().map(any))
        .collect()
}
