//! What holds back the most requests.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::tally::Listing;
use crate::model::{Hindrance, RequestStatus, Rule};

/// The requests that have one cause in common.
pub struct SharedBlocker<'r> {
    /// The id of the rule that refuses them; `None` for manual requests.
    pub rule: Option<&'static Rule>,
    pub cause: &'static str,
    /// One line.
    pub step: String,
    pub first: Listing<'r>,
    pub count: usize,
}

impl SharedBlocker<'_> {
    pub fn label(&self) -> &'static str {
        self.rule.map_or(RequestStatus::Manual.name(), |rule| rule.id)
    }
}

/// The largest first. A request with several causes is counted under each.
pub fn of<'r>(all: &[Listing<'r>]) -> Vec<SharedBlocker<'r>> {
    let mut by_cause: BTreeMap<&str, Vec<(Listing, &Hindrance)>> = BTreeMap::new();
    for listing in all {
        for hindrance in &listing.request.hindrances {
            by_cause.entry(hindrance.cause).or_default().push((*listing, hindrance));
        }
    }
    let mut blockers = Vec::from_iter(by_cause.values().filter_map(|held| shared(held)));
    blockers.sort_by_key(|blocker| Reverse(blocker.count));
    blockers
}

/// With the step that most of them need.
fn shared<'r>(held: &[(Listing<'r>, &Hindrance)]) -> Option<SharedBlocker<'r>> {
    let mut by_step: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    held.iter().for_each(|each| by_step.entry(&each.1.step).or_default().push(each));
    let most = by_step.values().min_by_key(|same| Reverse(same.len()))?;
    let (first, hindrance) = *most[0];
    let mut lines = hindrance.step.lines();
    let step = match (lines.next()?, lines.next()) {
        (line, Some(_)) => {
            format!("{} the lines that `gpu2dra --check` gives", line.trim_end_matches(':'))
        }
        (line, None) => line.to_owned(),
    };
    let step = match most.len() {
        count if count < held.len() => format!("for {count} of them, {step}"),
        _ => step,
    };
    let rule = hindrance.rule.filter(|_| first.request.status == RequestStatus::Refused);
    Some(SharedBlocker { rule, cause: hindrance.cause, step, first, count: held.len() })
}
