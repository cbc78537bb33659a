//! `unknown-attribute`: follows each request's selectors, and then its constraints.

use super::input::RuleInput;
use super::pages::UNKNOWN_ATTRIBUTE;
use crate::dra::cel::{Defect, DefectKind, Selection};
use crate::dra::{Alternative, ClaimSpec, Listed, Selector, Stated};
use crate::model::{DataPath, Problem, Severity};

pub(super) fn check(input: &RuleInput, claim: Option<&ClaimSpec>) -> Vec<Problem> {
    let (object, mut problems) = (&input.object, Vec::new());
    if let Some(claim) = claim {
        check_claim(input, claim, &mut problems);
    } else if object.value["kind"] == "DeviceClass" {
        narrow(&Selector::all_in(&object.key("spec")), Selection::default(), &mut problems);
    } else if object.value["kind"] == "DeviceTaintRule" {
        let selector = object.keys("spec.deviceSelector");
        let of_driver = selector.key("driver").literal().map(Selection::of_driver);
        let class = selector.key("deviceClassName").name();
        let start = of_driver.unwrap_or_else(|| of_class(input, &class));
        narrow(&Selector::all_in(&selector), start, &mut problems);
    }
    problems
}

fn check_claim(input: &RuleInput, claim: &ClaimSpec, problems: &mut Vec<Problem>) {
    let constraints = if claim.has_too_many_parts() { &[] } else { &claim.constraints[..] };
    for request in claim.requests.iter() {
        let select = |alternative: &Alternative| {
            narrow(&alternative.selectors, of_class(input, &alternative.class), problems)
        };
        let selections: Vec<Selection> = request.alternatives.iter().map(select).collect();
        for constraint in constraints {
            let Some(attribute) = constraint.attribute.known() else { continue };
            let bound = (request.alternatives.iter().zip(&selections))
                .filter(|(alternative, _)| constraint.binds(request, alternative));
            // One alternative that has the attribute is enough for the claim to be allocated.
            let defects: Option<Vec<Defect>> =
                bound.map(|(_, selection)| selection.constrain(attribute)).collect();
            let first = defects.into_iter().flatten().next();
            let at = || constraint.at.key(constraint.relation.key());
            problems.extend(first.map(|defect| problem(at(), defect)));
        }
    }
}

fn of_class(input: &RuleInput, class: &Stated<String>) -> Selection {
    let Some(class) = class.known() else { return Selection::default() };
    let configured = || Some(Selection::of_driver(input.accelerator(class)?.driver()));
    input.definitions.selection(class, input.bundle).or_else(configured).unwrap_or_default()
}

fn narrow(
    selectors: &Listed<Selector>,
    mut selection: Selection,
    problems: &mut Vec<Problem>,
) -> Selection {
    // A selector that cannot be read may be the guard of those after it.
    let mut may_be_guarded = selectors.is_open();
    for Selector { at, expression } in selectors.iter() {
        let Some(expression) = expression.known() else {
            may_be_guarded = true;
            continue;
        };
        // `invalid-claim` reports what does not compile.
        let mut defects = selection.narrow(expression).unwrap_or_default();
        defects.retain(|defect| match defect.kind {
            DefectKind::Unguarded(_) => !may_be_guarded,
            // Whoever selects on it runs a driver that has it.
            DefectKind::UnguardedOnOldDrivers(_) => false,
            _ => true,
        });
        problems.extend(defects.into_iter().map(|found| problem(at.clone(), found)));
    }
    selection
}

fn problem(at: DataPath, defect: Defect) -> Problem {
    let severity = match defect.kind {
        DefectKind::Unpublished | DefectKind::Mistyped => Severity::Error,
        _ => Severity::Warning,
    };
    Problem { severity, ..Problem::new(&UNKNOWN_ATTRIBUTE, at, defect.message, defect.advice) }
}
