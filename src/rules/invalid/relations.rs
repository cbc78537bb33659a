//! How the fields of a claim or a pod must agree with each other.

use std::collections::HashSet;

use crate::dra::{Alternative, ClaimSpec, Field, Listed, Stated};
use crate::model::{DataPath, Problem};
use crate::rules::wording::{MAX_SUGGESTIONS, rejection, shown};
use crate::text::listing;

fn is_empty(field: &Field) -> bool {
    field.value.is_null() || field.value == "" || field.value.as_array().is_some_and(Vec::is_empty)
}

/// A field in doubt is neither set nor missing.
fn is_set(field: &Field) -> bool {
    !is_empty(field) && field.doubt().is_none()
}

pub fn is_missing(field: &Field) -> bool {
    is_empty(field) && !field.is_open()
}

pub fn claim_relations(object: &Field, claim: &ClaimSpec, is_flat: bool) -> Vec<Problem> {
    let requests = object.descend(&claim.at).key("requests");
    let mut problems = repeated_names(&requests);
    for request in requests.items() {
        let exact = if is_flat { "deviceClassName" } else { "exactly" };
        problems.extend(one_of(&request, [exact, "firstAvailable"]));
        let alternatives = request.key("firstAvailable");
        problems.extend(repeated_names(&alternatives));
        if is_flat && is_set(&alternatives) {
            let keys = ["selectors", "allocationMode", "count", "adminAccess", "tolerations"];
            let beside = keys.map(|key| request.key(key)).into_iter();
            let beside = beside.filter(|field| is_set(field) && *field.value != 0);
            let (cause, help) =
                ("cannot stand beside `firstAvailable`", "move it into each alternative");
            problems.extend(beside.map(|field| rejection(field.at, cause, help)));
        }
    }
    problems.extend(claim.alternatives().flat_map(|(_, each)| alternative_relations(object, each)));
    for constraint in claim.constraints.iter().filter(|it| it.attribute == Stated::Absent) {
        problems.push(rejection(constraint.at.clone(), "has no `matchAttribute`", "add it"));
    }
    let names = RequestNames::of(claim);
    problems.extend(claim.constraints.iter().flat_map(|it| names.check(&it.at, &it.requests)));
    problems.extend(claim.config.iter().flat_map(|it| names.check(&it.at, &it.requests)));
    problems
}

fn alternative_relations(object: &Field, alternative: &Alternative) -> Vec<Problem> {
    let mut problems = Vec::new();
    let at = alternative.at.key("count");
    let count = at.get(object.value).as_i64().filter(|_| !alternative.count.is_pending());
    if alternative.wants_all() && count.is_some_and(|count| count != 0) {
        problems.push(rejection(
            at,
            "cannot go with `allocationMode: All`",
            "remove one of the two",
        ));
    } else if count.is_some_and(i64::is_negative) {
        problems.push(rejection(at, "is negative", "ask for 1 device or more"));
    }
    for toleration in alternative.tolerations.iter() {
        if toleration.operator.shown() == "Exists" && toleration.value.known().is_some() {
            let cause = "cannot go with `operator: Exists`";
            problems.push(rejection(toleration.at.key("value"), cause, "remove one of the two"));
        }
    }
    problems
}

/// What the `requests` of a constraint or a configuration may name.
struct RequestNames<'c> {
    claim: &'c ClaimSpec,
    /// `None` if the claim may have more than it shows.
    all: Option<HashSet<String>>,
}

impl<'c> RequestNames<'c> {
    fn of(claim: &'c ClaimSpec) -> Self {
        let is_open = claim.hides_request_names()
            || (claim.alternatives())
                .any(|(request, each)| request.alternatives.is_open() || each.name.is_pending());
        let names = (claim.alternatives())
            .flat_map(|(request, each)| [request.name.shown().to_owned(), request.name_of(each)]);
        Self { claim, all: (!is_open).then(|| names.collect()) }
    }

    fn check(&self, holder: &DataPath, names: &Listed<Stated<String>>) -> Vec<Problem> {
        let mut seen = HashSet::new();
        let check = |(index, name): (usize, &Stated<String>)| {
            let name = name.get().ok()?.map_or("", String::as_str);
            let at = || holder.key("requests").index(index);
            if !seen.insert(name.to_owned()) {
                return Some(rejection(at(), &format!("repeats {}", shown(name)), "remove it"));
            }
            self.all.as_ref().filter(|all| !all.contains(name))?;
            let offered = self.claim.alternatives().take(MAX_SUGGESTIONS);
            let names = listing(offered.map(|(request, each)| shown(&request.name_of(each))), "or");
            let cause = format!("names {}, which is no request of this claim", shown(name));
            let help =
                if names.is_empty() { "add that request".into() } else { format!("write {names}") };
            Some(rejection(at(), &cause, &help))
        };
        names.iter().enumerate().filter_map(check).collect()
    }
}

pub fn one_of(mapping: &Field, keys @ [one, other]: [&str; 2]) -> Option<Problem> {
    let fields = keys.map(|key| mapping.key(key));
    let (cause, help) = if fields.iter().all(is_set) {
        (format!("has both `{one}` and `{other}`"), "remove one of the two")
    } else if fields.iter().all(is_missing) && !mapping.is_open() {
        (format!("has neither `{one}` nor `{other}`"), "add one of the two")
    } else {
        return None;
    };
    Some(rejection(mapping.at.clone(), &cause, help))
}

pub fn repeated_names(list: &Field) -> Vec<Problem> {
    let mut seen = HashSet::new();
    let repeats = list.items().into_iter().filter_map(|item| {
        let field = item.key("name");
        let name = field.literal().filter(|name| !seen.insert(*name))?;
        Some(rejection(field.at, &format!("repeats {}", shown(name)), "rename one of the two"))
    });
    repeats.collect()
}

/// A container may list a claim once, or once for each of its requests.
pub fn repeated_uses(list: &Field) -> Vec<Problem> {
    let (mut claims, mut parts) = (HashSet::new(), HashSet::new());
    let repeats = list.items().into_iter().filter_map(|used| {
        let (name, request) = (used.key("name").literal()?, used.key("request"));
        if request.name().is_pending() {
            return None;
        }
        let request = request.literal();
        let overlaps = !claims.insert(name) && (request.is_none() || parts.contains(&(name, None)));
        let is_repeat = !parts.insert((name, request)) || overlaps;
        let help = "list the whole claim once, or each of its requests once";
        is_repeat.then(|| rejection(used.at, &format!("repeats {}", shown(name)), help))
    });
    repeats.collect()
}
