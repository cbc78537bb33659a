//! Resizes through the helper: a limit beside a count in its call takes the place of that count.

use super::anchor::{Anchor, Handle};
use super::editors::Editors;
use super::expressions::is_removable;
use super::lift::Lift;
use super::removals::removals;
use crate::render::cdk8s::{Analysis, Construct, Limit};
use crate::sources::cdk8s::candidate::Candidate;
use crate::syntax::typescript::{Module, Node};

/// Each limit, with the expression in the call that it replaces.
pub struct Recount<'p>(Vec<(Lift<'p>, Node<'p>)>);

impl<'p> Recount<'p> {
    /// The limits that a helper takes although it is passed a count for their container.
    pub fn limits<'s>(analysis: &Analysis<'p>, construct: &'s Construct<'p>) -> Vec<Limit<'s, 'p>> {
        let mut limits = construct.limits(analysis.catalog);
        limits.retain(|limit| {
            analysis.is_claimed(construct, limit) && construct.passed_for(limit).is_some()
        });
        limits
    }

    /// `None` if a limit has to stay. The helper then prefers it to the count, as it does now.
    pub fn plan(candidate: &Candidate<'_, 'p>) -> Option<Self> {
        let limits = candidate.limits.iter();
        let moves =
            limits.filter(|it| it.path.parent().last_key() == Some("limits")).map(|limit| {
                let (call, setter) = candidate.construct.passed_for(limit)?;
                let old = setter.field("value").filter(|_| call.contains(setter))?;
                let anchor = Anchor { statement: call.statement(), workload: Handle::Wrapped };
                let lift = Lift::plan(candidate, limit, &anchor).filter(Lift::is_unconditional)?;
                (old.is_pure() && is_removable(old, &[]) && old.module.error.is_none())
                    .then_some((lift, old))
            });
        moves.collect::<Option<Vec<_>>>().filter(|moves| !moves.is_empty()).map(Self)
    }

    pub(super) fn modules(&self) -> Vec<&'p Module> {
        self.0.iter().map(|(_, old)| old.module).collect()
    }

    pub(super) fn write(&self, editors: &mut Editors<'p>) {
        let setters = Vec::from_iter(self.0.iter().flat_map(|(lift, _)| lift.setters.clone()));
        removals(&setters).into_iter().for_each(|item| editors.of(item).remove(item));
        for (lift, old) in &self.0 {
            let editor = editors.of(*old);
            let count = lift.count(editor);
            editor.replace(*old, &count);
        }
    }
}
