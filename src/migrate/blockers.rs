//! Every reason why a workload keeps its limit.

use crate::model::Problem;

/// Never empty. Those that `--allow` cannot waive come first.
#[derive(Clone, Debug)]
pub struct Blockers(Vec<Problem>);

impl Blockers {
    /// `None` if there are no problems.
    pub fn of(mut problems: Vec<Problem>) -> Option<Self> {
        problems.sort_by_key(|problem| problem.rule.allowable);
        (!problems.is_empty()).then_some(Self(problems))
    }

    pub fn first(&self) -> &Problem {
        &self.0[0]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.0.iter()
    }
}

impl From<Problem> for Blockers {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl IntoIterator for Blockers {
    type Item = Problem;
    type IntoIter = std::vec::IntoIter<Problem>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
