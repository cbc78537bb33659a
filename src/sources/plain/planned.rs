//! The plan for some documents, with the names that their templates would take.

use super::namesakes::Claimed;
use crate::model::Plan;

#[derive(Default)]
pub(super) struct Planned {
    pub plan: Plan,
    pub claimed: Vec<Claimed>,
}

impl Planned {
    pub fn join(mut self, other: Self) -> Self {
        self.plan.absorb(other.plan);
        self.claimed.extend(other.claimed);
        self
    }
}
