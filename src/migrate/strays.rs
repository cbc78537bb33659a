//! Limits that are not in a pod that can take claims, and why.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::findings::{EMBEDDED_LIMIT, EXTERNAL_CHART, UNKNOWN_KIND, UNSUPPORTED_KIND};
use super::site::{Site, holders};
use super::written::{embedded_limit, may_write_limit, written_limits};
use crate::catalog::{Catalog, Kind};
use crate::model::{Data, DataPath, Problem, Step};

/// One problem for each object, outer or embedded, that asks for accelerators and whose kind is refused.
pub(super) fn in_refused_kinds(
    object: &Value,
    limits: &[DataPath],
    catalog: &Catalog,
) -> Vec<Problem> {
    let refusal = |(holder, kind): (DataPath, Option<&Kind>)| {
        let kind = kind.filter(|kind| is_refused(kind))?;
        let mut names = kind.names.iter().flat_map(|pattern| holder.expand(object, pattern));
        let limit = (limits.iter().find(|limit| limit.starts_with(&holder)).cloned())
            .or_else(|| names.find(|at| names_accelerator(at.get(object).text(), catalog)))
            .or_else(|| embedded(object, catalog).pop().map(|problem| problem.at))?;
        Some(refused_kind(holder.get(object), kind, limit))
    };
    holders(object, catalog).into_iter().filter_map(refusal).collect()
}

fn is_refused(kind: &Kind) -> bool {
    kind.refuse.is_some() || kind.chart_values
}

/// A warning, if the limits are in data with no `kind` or `apiVersion`, such as a chart's values.
pub(super) fn outside_any_object(
    object: &Value,
    limits: &[DataPath],
    catalog: &Catalog,
) -> Option<Problem> {
    let holders = holders(object, catalog);
    let is_loose = |limit: &DataPath| {
        let mut around = holders.iter().filter(|(holder, _)| limit.starts_with(holder));
        !around.clone().any(|(_, kind)| kind.is_some_and(is_refused))
            && around
                .next_back()
                .is_some_and(|(at, kind)| kind.is_none() && !is_object(at.get(object)))
    };
    let first = limits.first().filter(|_| limits.iter().all(is_loose))?;
    Some(loose_limit(first.clone()))
}

fn is_object(value: &Value) -> bool {
    !value["kind"].text().is_empty() && value["apiVersion"].is_string()
}

fn loose_limit(at: DataPath) -> Problem {
    Problem::new(
        &EMBEDDED_LIMIT,
        at,
        "this limit is in no Kubernetes object, so the pod that it reaches is unknown",
        "if these are values, run gpu2dra on the repository that holds their release, or on their chart with `--values FILE`",
    )
}

/// The limits that no container of `sites` holds, but for those of refused kinds.
pub(super) fn outside_containers<'l>(
    object: &Value,
    sites: &[Site],
    limits: &'l [DataPath],
    catalog: &Catalog,
) -> Vec<Problem> {
    let containers = sites.iter().flat_map(|site| &site.containers);
    let mut seen = BTreeSet::from_iter(containers.map(|found| &found.resources.0[..]));
    let is_stray = |limit: &&'l DataPath| seen.insert(&limit.0[..limit.0.len().saturating_sub(2)]);
    let strays = Vec::from_iter(limits.iter().filter(is_stray));
    if strays.is_empty() {
        return Vec::new();
    }
    let holders = holders(object, catalog);
    let mut unknown = HashSet::new();
    let problem = |stray: &DataPath| {
        let mut around = holders.iter().filter(|(holder, _)| stray.starts_with(holder));
        if around.clone().any(|(_, kind)| kind.is_some_and(is_refused)) {
            return None;
        }
        let (holder, kind) = around.next_back()?;
        let own = holder.get(object);
        let name = own["kind"].text();
        if kind.is_some() {
            let message =
                format!("this {name} cannot have a claim at `{}`", stray.parent().parent());
            let help = "move it to a container's `resources`, or remove it";
            return Some(Problem::new(&UNSUPPORTED_KIND, stray.clone(), message, help));
        }
        unknown.insert(holder).then(|| match misspelt(own, catalog) {
            _ if !is_object(own) => loose_limit(stray.clone()),
            Some(meant) => Problem::new(
                &UNKNOWN_KIND,
                holder.key("kind"),
                format!("there is no kind {name:?}"),
                format!("did you mean `{meant}`?"),
            ),
            None => unknown_kind(object, holder, limits, stray),
        })
    };
    strays.into_iter().filter_map(problem).collect()
}

/// Also at the end of a Helm parameter, such as `resources.limits.nvidia\.com/gpu`.
fn names_accelerator(text: &str, catalog: &Catalog) -> bool {
    let plain = text.replace('\\', "");
    catalog
        .resource(plain.rsplit_once("limits.").map_or(plain.as_str(), |(_, name)| name))
        .is_some()
}

fn refused_kind(object: &Value, kind: &Kind, at: DataPath) -> Problem {
    let name = object["kind"].text();
    if kind.chart_values && at.0.contains(&Step::Key("kustomize".into())) {
        let message = format!("this {name} patches a limit in a folder that gpu2dra cannot see");
        let help = "migrate that folder, and then have the patch name one of its templates";
        return Problem::new(&EXTERNAL_CHART, at, message, help);
    }
    if kind.chart_values {
        let help = "migrate the chart itself; or keep this object as plain YAML in a repository, where gpu2dra migrates its release";
        return Problem::new(
            &EXTERNAL_CHART,
            at,
            format!("this {name} passes a limit to a chart, and only the chart can add claims"),
            help,
        );
    }
    let advice = kind.advice.as_deref().unwrap_or("keep the limit");
    let help = if kind.pods.is_empty() {
        advice.to_owned()
    } else {
        format!("{advice}, add to gpu2dra.toml:\n{}", row(object, &kind.pods))
    };
    Problem::new(
        &UNSUPPORTED_KIND,
        at,
        format!("{name} is not migrated: {}", kind.refuse.as_deref().unwrap_or_default()),
        help,
    )
}

/// A known kind of the object's group that differs only in case or punctuation.
fn misspelt<'c>(object: &Value, catalog: &'c Catalog) -> Option<&'c String> {
    let written = object["kind"].text();
    let mut known =
        catalog.kinds().filter(|row| row.group == object.group()).flat_map(|row| &row.kinds);
    known.find(|kind| {
        *kind != written
            && kind.eq_ignore_ascii_case(written.trim_matches(|c: char| !c.is_alphanumeric()))
    })
}

fn unknown_kind(
    object: &Value,
    holder: &DataPath,
    limits: &[DataPath],
    stray: &DataPath,
) -> Problem {
    let pod_of = |limit: &DataPath| {
        let list = limit.parent().parent().parent().parent();
        let is_pod = matches!(list.last_key(), Some("containers" | "initContainers"))
            && list.get(object).is_array()
            && list.0.len() > holder.0.len();
        is_pod.then(|| DataPath(list.parent().0[holder.0.len()..].to_vec()).pattern())
    };
    let own = holder.get(object);
    let pods: Option<Vec<String>> =
        limits.iter().filter(|limit| limit.starts_with(holder)).map(pod_of).collect();
    let help = match pods {
        Some(mut pods) => {
            pods.sort();
            pods.dedup();
            format!("if its CRD keeps `resourceClaims` and its controller does not read the limit, add to gpu2dra.toml:\n{}", row(own, &pods))
        }
        None => "it has no pod spec to put a claim in; keep the limit, or use the operator's own DRA fields".to_owned(),
    };
    let message = format!(
        "{} ({}) is not known to pass claims on to its pods",
        own["kind"].text(),
        own["apiVersion"].text()
    );
    Problem::new(&UNKNOWN_KIND, stray.clone(), message, help)
}

/// The lines of `gpu2dra.toml` that allow a kind. A JSON string is also a TOML one.
fn row(object: &Value, pods: &[String]) -> String {
    let pods: Vec<String> = pods.iter().map(|pod| Value::from(pod.as_str()).to_string()).collect();
    format!(
        "[[kinds]]\ngroup = {}\nkind = {}\npods = [{}]",
        Value::from(object.group()),
        object["kind"],
        pods.join(", ")
    )
}

/// Strings that hold a manifest with a limit.
pub(super) fn embedded(object: &Value, catalog: &Catalog) -> Vec<Problem> {
    fn may_hold_one(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(may_hold_one),
            Value::Object(entries) => entries.values().any(may_hold_one),
            _ => may_write_limit(value.text()),
        }
    }
    let sets_limit = |text: &str| written_limits(text, catalog).next().is_some();
    let mut found = Vec::new();
    if may_hold_one(object) {
        DataPath::walk(object, &mut |at, value| {
            if sets_limit(value.text())
                && !at.last_key().is_some_and(|key| key.ends_with("last-applied-configuration"))
            {
                found.push(embedded_limit(at.clone()));
            }
        });
    }
    found
}
