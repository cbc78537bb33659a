//! Sets of the cases that a table has a claim for, and the template conditions that tell them apart.

use std::collections::BTreeSet;

/// A count, and whether the request must be plain.
pub type Case = (u64, bool);
pub type Cases = BTreeSet<Case>;

/// The tests that all hold for `cases`, and not for the rest of `around`. `plain` is the operand that
/// says whether the request must be plain.
pub fn tests(cases: &Cases, around: &Cases, plain: &str) -> Vec<String> {
    let counts = |cases: &Cases, is_plain: bool| {
        BTreeSet::from_iter(cases.iter().filter(|case| case.1 == is_plain).map(|case| case.0))
    };
    let all = BTreeSet::from_iter(around.iter().map(|case| case.0));
    let own = BTreeSet::from_iter(cases.iter().map(|case| case.0));
    if around.iter().all(|case| own.contains(&case.0) == cases.contains(case)) {
        return Vec::from_iter(count_test(&own, &all));
    }
    let of_form = |is_plain: bool| {
        let own = Some(counts(cases, is_plain)).filter(|own| !own.is_empty())?;
        let form = if is_plain { plain.to_owned() } else { format!("not {plain}") };
        Some(Vec::from_iter(count_test(&own, &counts(around, is_plain)).into_iter().chain([form])))
    };
    match Vec::from_iter([false, true].into_iter().filter_map(of_form)).as_slice() {
        [only] => only.clone(),
        both => vec![joined("or", both.iter().map(|tests| joined("and", tests.clone())))],
    }
}

fn count_test(own: &BTreeSet<u64>, all: &BTreeSet<u64>) -> Option<String> {
    let others = Vec::from_iter(all.difference(own));
    Some(match (others.last()?, own.first()) {
        (only, _) if others.len() == 1 => format!("ne $count {only}"),
        (highest, Some(lowest)) if own.len() > 1 && *highest < lowest => {
            format!("gt $count {highest}")
        }
        _ => format!("eq $count{}", String::from_iter(own.iter().map(|count| format!(" {count}")))),
    })
}

/// `and` or `or` of pipelines, or the only one.
pub fn joined(function: &str, tests: impl IntoIterator<Item = String>) -> String {
    let operand =
        |test: &String| if test.contains(' ') { format!(" ({test})") } else { format!(" {test}") };
    match Vec::from_iter(tests).as_slice() {
        [only] => only.clone(),
        several => format!("{function}{}", String::from_iter(several.iter().map(operand))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_tells_the_cases_apart_is_tested() {
        let all = Cases::from_iter((1..=4).flat_map(|count| [(count, false), (count, true)]));
        let condition = |is_taken: fn(&Case) -> bool| {
            let cases = all.iter().copied().filter(is_taken).collect();
            joined("and", tests(&cases, &all, ".plain"))
        };
        assert_eq!(condition(|case| case.0 > 2), "gt $count 2");
        assert_eq!(condition(|case| case.1), ".plain");
        assert_eq!(condition(|case| *case == (2, false)), "and (eq $count 2) (not .plain)");
        assert_eq!(
            condition(|case| case.1 || case.0 > 1),
            "or (and (ne $count 1) (not .plain)) .plain"
        );
    }
}
