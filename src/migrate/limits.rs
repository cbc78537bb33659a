//! Finds limits in data, and reads what a pod's containers ask for.

use std::collections::HashSet;

use serde_json::Value;

use super::context::Context;
use super::findings::{
    GPU_FRACTION, INVALID_COUNT, NO_DRA_EQUIVALENT, PLACEHOLDER_COUNT, TOO_MANY_DEVICES,
};
use super::hazards::{AssessedPod, unless_allowed};
use super::site::Site;
use super::subject::Subject;
use crate::catalog::sharing::SHARING;
use crate::catalog::{Catalog, Resource};
use crate::config::Settings;
use crate::dra::{Ask, MAX_DEVICES};
use crate::model::{Count, Data, DataPath, Demand, Gap, Problem, Step};

pub const SIDES: [&str; 2] = ["limits", "requests"];

/// Every accelerator under a `limits` or `requests` with a count other than 0; limits come first.
pub fn limits_in(object: &Value, catalog: &Catalog) -> Vec<DataPath> {
    fn search(value: &Value, at: &mut DataPath, catalog: &Catalog, found: &mut Vec<DataPath>) {
        if at.last_key().is_some_and(|key| SIDES.contains(&key)) {
            let asked = value.entries().filter(|(name, count)| {
                catalog.resource(name).is_some() && Count::of(count) != Some(Count::ZERO)
            });
            found.extend(asked.map(|(name, _)| at.key(name)));
        }
        let is_nested = |value: &Value| value.is_object() || value.is_array();
        let items = value
            .items()
            .iter()
            .zip(0..)
            .filter(|(item, _)| is_nested(item))
            .map(|(item, index)| (Step::Index(index), item));
        let entries = value
            .entries()
            .filter(|(_, value)| is_nested(value))
            .map(|(key, value)| (Step::Key(key.into()), value));
        for (step, child) in items.chain(entries) {
            at.0.push(step);
            search(child, at, catalog, found);
            at.0.pop();
        }
    }
    let mut found = Vec::new();
    search(object, &mut DataPath::default(), catalog, &mut found);
    found.sort_by_key(|at| at.parent().last_key() != Some("limits"));
    found
}

/// What `limits` ask for, without the requests that repeat them.
pub(super) fn demands(object: &Value, limits: &[DataPath]) -> Vec<Demand> {
    let mut seen = HashSet::new();
    let distinct = limits.iter().filter(|at| seen.insert((at.parent().parent(), at.last_key())));
    let demand = |at: &DataPath| {
        let count = Count::of(at.get(object)).filter(|count| *count != Count::ZERO);
        let count = count.unwrap_or_else(|| Count::Placeholder(at.get(object).text().to_owned()));
        Some(Demand { resource: at.last_key()?.to_owned(), count })
    };
    distinct.filter_map(demand).collect()
}

/// The limits whose count is not known. What stands in for it may look like 0.
pub(super) fn of_unknown_count(subject: Subject, catalog: &Catalog) -> Vec<DataPath> {
    let is_limit = |at: &DataPath| {
        at.parent().last_key().is_some_and(|key| SIDES.contains(&key))
            && at.last_key().is_some_and(|name| catalog.resource(name).is_some())
    };
    let unknown = subject.unknowns.iter().filter(|doubt| doubt.gap == Gap::Value);
    unknown.map(|doubt| &doubt.at).filter(|at| is_limit(at)).cloned().collect()
}

/// Takes the place of a count that is refused or unknown, so that the rest of the pod is still examined.
const STAND_IN: Count = Count::Exact(1);

/// What the containers ask for that has a DRA equivalent. Whatever is wrong goes to `blockers`.
pub(super) fn asks<'a>(
    subject: Subject,
    site: &Site<'a>,
    catalog: &'a Catalog,
    blockers: &mut Vec<Problem>,
) -> Vec<Ask<'a>> {
    let mut asks = Vec::new();
    for (position, container) in site.containers.iter().enumerate() {
        let resources = container.resources.get(subject.object);
        let unlimited = resources
            .field("requests")
            .entries()
            .filter(|(name, _)| resources.field("limits").get(name).is_none());
        let named = resources
            .field("limits")
            .entries()
            .map(|(name, _)| ("limits", name))
            .chain(unlimited.map(|(name, _)| ("requests", name)));
        for (side, name) in named {
            let Some(resource) = catalog.resource(name) else { continue };
            let path = |side| container.resources.key(side).key(name);
            let is_unknown = SIDES.into_iter().any(|side| {
                subject
                    .unknowns
                    .at(subject.object, &path(side))
                    .is_some_and(|doubt| doubt.gap == Gap::Value || side == "limits")
            });
            let is_zero = |side| Count::of(resources.field(side).field(name)) == Some(Count::ZERO);
            if !is_unknown && SIDES.into_iter().all(is_zero) {
                continue;
            }
            let at = path(side);
            let device = match resource {
                Resource::Device(device) => device,
                Resource::Unsupported(row) if row.share => {
                    let Some(replica) = SHARING.shares.replica(catalog, name) else {
                        blockers.extend(stray_fraction(resources, name, &row.reason, at));
                        continue;
                    };
                    replica
                }
                Resource::Unsupported(row) => {
                    blockers.push(no_equivalent(at, name, &row.reason));
                    continue;
                }
                Resource::Unknown => {
                    let reason = "is not an accelerator that gpu2dra knows";
                    blockers.push(no_equivalent(at, name, reason));
                    continue;
                }
            };
            let count = match valid_count(resources, name, resources.field(side).field(name), &at) {
                _ if is_unknown => STAND_IN,
                Ok(count) => {
                    blockers.extend(placeholder(&count, at, subject.settings));
                    count
                }
                Err(problem) => {
                    blockers.push(problem);
                    STAND_IN
                }
            };
            let (name, role) = (container.name, container.role);
            asks.push(Ask { container: position, name, role, device, count });
        }
    }
    asks
}

/// `None` for an amount that is read with the limit on GPUs beside it.
fn stray_fraction(resources: &Value, name: &str, reason: &str, at: DataPath) -> Option<Problem> {
    let hami = &SHARING.hami;
    if hami.is_meter(name) && Count::of(&resources["limits"][&hami.count]) != Some(Count::ZERO) {
        return None;
    }
    let help = hami.advice.get(name).map_or("keep the limit, or ask for whole GPUs", |it| it);
    Some(Problem::new(&GPU_FRACTION, at, format!("`{name}` {reason}"), help))
}

/// The pod that makes `asks`, as the hazards see it.
pub(super) fn assessed<'a>(
    cx: &'a Context,
    subject: Subject<'a>,
    site: &'a Site<'a>,
    asks: &'a [Ask<'a>],
) -> AssessedPod<'a> {
    let Subject { object, file, settings, namespaces, .. } = subject;
    let outermost = cx.config.catalog.kind_of(object).filter(|kind| kind.queued);
    let (devices, mut seen) = (asks.iter().map(|ask| &ask.device), HashSet::new());
    AssessedPod {
        object,
        kind: outermost.unwrap_or(site.kind),
        spec: &site.spec,
        containers: asks.iter().map(|ask| &site.containers[ask.container].at).collect(),
        devices: devices.filter(|device| seen.insert(&device.resource)).collect(),
        namespaces,
        file,
        settings,
    }
}

fn no_equivalent(at: DataPath, name: &str, reason: &str) -> Problem {
    let help = "keep the limit, or if your cluster has a DRA driver for it, add it to `[[accelerators]]` in gpu2dra.toml";
    Problem::new(&NO_DRA_EQUIVALENT, at, format!("`{name}` {reason}"), help)
}

fn valid_count(
    resources: &Value,
    name: &str,
    written: &Value,
    at: &DataPath,
) -> Result<Count, Problem> {
    let invalid =
        |message: String, help| Err(Problem::new(&INVALID_COUNT, at.clone(), message, help));
    let Some(count) = Count::of(written) else {
        return invalid(
            format!("the API server rejects {written} as a count of `{name}`"),
            "ask for a whole number of devices",
        );
    };
    if resources.field("limits").get(name).is_none() {
        return invalid(
            format!("the API server rejects a request for `{name}` without a limit"),
            "add the same count under `limits`",
        );
    }
    if resources["requests"]
        .get(name)
        .is_some_and(|request| Count::of(request).as_ref() != Some(&count))
    {
        return invalid(
            format!("the API server rejects a request for `{name}` that differs from its limit"),
            "make the two equal, or remove the request",
        );
    }
    match count.exact().filter(|size| *size > MAX_DEVICES) {
        Some(size) => Err(Problem::new(
            &TOO_MANY_DEVICES,
            at.clone(),
            format!("a claim holds at most {MAX_DEVICES} devices, and this asks for {size}"),
            "keep the limit, or spread the work over more pods",
        )),
        None => Ok(count),
    }
}

fn placeholder(count: &Count, at: DataPath, settings: &Settings) -> Option<Problem> {
    let Count::Placeholder(text) = count else { return None };
    let problem = Problem::new(
        &PLACEHOLDER_COUNT,
        at,
        format!("the count `{text}` is a placeholder and might be 0, which a claim reads as 1"),
        "pipe the finished manifest through `gpu2dra -`",
    );
    // A controller fills these in, and only inside its own object, so never in a template beside it.
    let is_internal =
        ["{{", "${trialParameters", "$(params"].iter().any(|opener| text.contains(opener));
    if is_internal { Some(problem) } else { unless_allowed(problem, settings) }
}
