//! Finds limits in data, and reads what a pod's containers ask for.

use serde_json::Value;

use super::Site;
use crate::catalog::{Catalog, Resource};
use crate::config::Settings;
use crate::dra::{Ask, MAX_DEVICES};
use crate::migrate::findings::{
    GPU_FRACTION, INVALID_COUNT, NO_DRA_EQUIVALENT, PLACEHOLDER_COUNT, TOO_MANY_DEVICES,
};
use crate::migrate::hazards::unless_allowed;
use crate::model::{Count, Data, DataPath, Problem, Severity, Step};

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

pub(super) fn asks<'a>(
    object: &Value,
    site: &Site<'a>,
    catalog: &'a Catalog,
    settings: &Settings,
) -> Result<Vec<Ask<'a>>, Problem> {
    let (mut asks, mut refusals) = (Vec::new(), Vec::new());
    for (position, container) in site.containers.iter().enumerate() {
        let resources = container.resources.get(object);
        let unlimited = resources["requests"]
            .entries()
            .filter(|(name, _)| resources["limits"].get(name).is_none());
        let named = resources["limits"]
            .entries()
            .map(|entry| ("limits", entry))
            .chain(unlimited.map(|entry| ("requests", entry)));
        for (side, (name, count)) in named {
            let is_zero = |side: &str| Count::of(&resources[side][name]) == Some(Count::ZERO);
            let Some(resource) = catalog.resource(name).filter(|_| !SIDES.into_iter().all(is_zero))
            else {
                continue;
            };
            let at = container.resources.key(side).key(name);
            match resource {
                Resource::Device(device) => {
                    match checked_count(resources, name, count, at, settings) {
                        Ok(count) => asks.push(Ask {
                            container: position,
                            name: container.name,
                            role: container.role,
                            device,
                            count,
                        }),
                        Err(problem) => refusals.push(problem),
                    }
                }
                Resource::Unsupported(row) if row.share => {
                    refusals.insert(
                        0,
                        Problem::new(
                            &GPU_FRACTION,
                            at,
                            format!("`{name}` {}", row.reason),
                            "keep the limit, or ask for whole GPUs",
                        ),
                    );
                }
                Resource::Unsupported(row) => refusals.push(no_equivalent(at, name, &row.reason)),
                Resource::Unknown => refusals.push(no_equivalent(
                    at,
                    name,
                    "is not an accelerator that gpu2dra knows",
                )),
            }
        }
    }
    match refusals.into_iter().min_by_key(|problem| problem.severity) {
        Some(problem) if asks.is_empty() => Err(problem),
        Some(problem) => Err(Problem { severity: Severity::Error, ..problem }),
        None => Ok(asks),
    }
}

fn no_equivalent(at: DataPath, name: &str, reason: &str) -> Problem {
    let help = "keep the limit, or if your cluster has a DRA driver for it, add it to `[[accelerators]]` in gpu2dra.toml";
    Problem::new(&NO_DRA_EQUIVALENT, at, format!("`{name}` {reason}"), help)
}

fn checked_count(
    resources: &Value,
    name: &str,
    written: &Value,
    at: DataPath,
    settings: &Settings,
) -> Result<Count, Problem> {
    let invalid =
        |message: String, help| Err(Problem::new(&INVALID_COUNT, at.clone(), message, help));
    let Some(count) = Count::of(written) else {
        return invalid(
            format!("the API server rejects {written} as a count of `{name}`"),
            "ask for a whole number of devices",
        );
    };
    if resources["limits"].get(name).is_none() {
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
    match &count {
        Count::Exact(size) if *size > MAX_DEVICES => {
            let message =
                format!("a claim holds at most {MAX_DEVICES} devices, and this asks for {size}");
            Err(Problem::new(
                &TOO_MANY_DEVICES,
                at,
                message,
                "keep the limit, or spread the work over more pods",
            ))
        }
        Count::Placeholder(text) => {
            let message = format!(
                "the count `{text}` is a placeholder and might be 0, which a claim reads as 1"
            );
            let problem = Problem::new(
                &PLACEHOLDER_COUNT,
                at,
                message,
                "pipe the finished manifest through `gpu2dra -`",
            );
            // These are filled in inside the object, and so never in a template beside it.
            let is_internal =
                ["{{", "${trialParameters", "$(params"].iter().any(|opener| text.contains(opener));
            if is_internal { Some(problem) } else { unless_allowed(problem, settings) }
                .map_or(Ok(count), Err)
        }
        Count::Exact(_) => Ok(count),
    }
}
