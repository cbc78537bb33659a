//! `miscounted-claim` for any claim: more devices than the partition that they must share.

use super::input::RuleInput;
use super::pages::MISCOUNTED_CLAIM;
use super::wording::shown;
use crate::catalog::Accelerator;
use crate::dra::{Alternative, ClaimSpec, Constraint, Generated, Relation, Request};
use crate::model::{Problem, Severity};

pub fn check(input: &RuleInput, claim: &ClaimSpec) -> Option<Problem> {
    if claim.branches.is_some() || claim.has_too_many_parts() {
        return None;
    }
    let overfilled = |request: &Request, alternative: &Alternative| {
        let row = input.accelerator(alternative.class.known()?)?;
        let count = alternative.device_count()?;
        let mut bound = claim.constraints.iter().filter(|it| it.binds(request, alternative));
        bound.find_map(|it| Some((it, size(row, it).filter(|size| *size < count)?, count)))
    };
    let (request, alternative, (constraint, size, count)) = (claim.alternatives())
        .find_map(|(request, each)| Some((request, each, overfilled(request, each)?)))?;
    let has_fallback = request.alternatives.is_open()
        || request.alternatives.iter().any(|each| overfilled(request, each).is_none());
    // On a node with partitions, a generated ladder has no other tier.
    let is_harmless = has_fallback && Generated::read(input.object.value, input.catalog).is_none();
    let message = format!(
        "{} asks for {count} devices of one partition of {size}, so it is never allocated",
        shown(&request.name_of(alternative))
    );
    let at = constraint.at.key(constraint.relation.key());
    let help = "make the count and the partition agree";
    let severity = if is_harmless { Severity::Warning } else { Severity::Error };
    Some(Problem { severity, ..Problem::new(&MISCOUNTED_CLAIM, at, message, help) })
}

/// How many devices the group has that the constraint asks them to share.
pub fn size(row: &Accelerator, constraint: &Constraint) -> Option<u64> {
    let (before, after) = row.link.as_ref()?.attribute.split_once("{count}")?;
    let attribute = constraint.attribute.known().filter(|_| constraint.relation == Relation::Match);
    attribute?.strip_prefix(before)?.strip_suffix(after)?.parse().ok()
}
