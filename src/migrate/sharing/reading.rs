//! What the limits of one pod stand for.

use crate::dra::Allotment;
use crate::model::Problem;

#[derive(Default)]
pub struct Reading {
    /// One for each ask. Where a share is refused, it is that of a whole device.
    pub allotments: Vec<Allotment>,
    pub problems: Vec<Problem>,
    /// Each completes "the cluster needs".
    pub needs: Vec<String>,
}

impl Reading {
    /// The containers of a pod often give the same problem.
    pub(super) fn raise(&mut self, problem: Problem) {
        let is_same = |it: &Problem| it.message == problem.message && it.at == problem.at;
        if !self.problems.last().is_some_and(is_same) {
            self.problems.push(problem);
        }
    }
}
