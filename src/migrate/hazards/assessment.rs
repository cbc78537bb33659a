//! What the hazards of one pod add up to.

use crate::config::Settings;
use crate::dra::ClaimForm;
use crate::model::{Change, DataPath, Problem};

#[derive(Debug, Default)]
pub struct Assessment {
    /// Errors, which forbid the migration, and warnings and notes that go with it.
    pub problems: Vec<Problem>,
    /// What it is that cannot take a ladder, such as "Kueue".
    pub plain_for: Option<String>,
    /// Edits of other objects that belong to the same fix.
    pub changes: Vec<Change>,
    /// Each completes "the cluster needs".
    pub needs: Vec<String>,
    /// The node selectors that `--replace-node-selectors` removes.
    pub replaced_labels: Vec<DataPath>,
}

impl Assessment {
    pub fn form(&self) -> ClaimForm {
        if self.plain_for.is_some() { ClaimForm::Plain } else { ClaimForm::Ladder }
    }

    /// Records a problem, unless the user allows it.
    pub(super) fn raise(&mut self, problem: Problem, settings: &Settings) {
        self.problems.extend(unless_allowed(problem, settings));
    }
}

/// A hazard's help gains the flag that allows it.
pub fn unless_allowed(mut problem: Problem, settings: &Settings) -> Option<Problem> {
    if problem.rule.allowable {
        let Problem { help, rule, .. } = &problem;
        problem.help =
            format!("{help}; to migrate all the same, pass `--allow {}`", rule.id).into();
    }
    (!settings.allows(problem.rule)).then_some(problem)
}
