//! Limits that are not in a pod that can take claims, and why.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::sites::holders;
use super::{Outcome, Site};
use crate::catalog::{Catalog, Kind};
use crate::migrate::findings::{EMBEDDED_LIMIT, EXTERNAL_CHART, UNKNOWN_KIND, UNSUPPORTED_KIND};
use crate::model::{Data, DataPath, Problem};
use crate::text::{Span, lines};

/// A resource name as a key with a count that is not 0, in YAML, JSON, HCL or `--set`, or at the
/// end of a JSON pointer.
static WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|[\s"'{,=]|limits\.|requests\.)((?:[a-z0-9-]+\\{0,2}\.)+[a-z]+/[a-zA-Z0-9_.-]+)\\?["']?[ \t]*[:=][ \t]*\\?["']?[1-9$<{]|/limits/([a-z0-9.-]+~1[a-zA-Z0-9_.-]+)"#).expect("a valid pattern")
});

/// Where text that is not parsed seems to set a limit.
pub fn written_limits<'t>(text: &'t str, catalog: &'t Catalog) -> impl Iterator<Item = Span> + 't {
    let is_plausible = text.contains('/') && (text.contains("limits") || text.contains("requests"));
    let names = is_plausible
        .then(|| WRITTEN.captures_iter(text))
        .into_iter()
        .flatten()
        .filter_map(|captures| captures.get(1).or(captures.get(2)));
    let is_limit = move |name: &regex::Match| {
        let plain = name.as_str().replace('\\', "").replace("~1", "/");
        let plain = plain.rsplit_once("limits.").map_or(plain.as_str(), |(_, name)| name);
        catalog.device(plain).is_some()
            && !text[lines::start(text, name.start())..].trim_start().starts_with('#')
    };
    names.filter(is_limit).map(|name| name.range().into())
}

/// `None` if the object has limits, and each is in a container that can take a claim.
pub(super) fn judge(
    object: &Value,
    sites: &[Site],
    limits: &[DataPath],
    catalog: &Catalog,
) -> Option<Outcome> {
    let holders = holders(object, catalog);
    for (holder, kind) in holders
        .iter()
        .filter_map(|(holder, kind)| Some((holder, (*kind)?)))
        .filter(|(_, kind)| kind.refuse.is_some() || kind.chart_values)
    {
        let named = kind.names.iter().flat_map(|pattern| holder.expand(object, pattern));
        let mut named = named.filter(|at| names_accelerator(at.get(object).text(), catalog));
        let first =
            limits.iter().find(|limit| limit.starts_with(holder)).cloned().or_else(|| named.next());
        if let Some(limit) =
            first.or_else(|| embedded(object, catalog).pop().map(|problem| problem.at))
        {
            return Some(Outcome::Refused(
                limit.clone(),
                refused_kind(holder.get(object), kind, limit).into(),
            ));
        }
    }
    let is_placed = |limit: &DataPath| {
        sites
            .iter()
            .flat_map(|site| &site.containers)
            .any(|container| container.resources == limit.parent().parent())
    };
    let Some(stray) = limits.iter().find(|limit| !is_placed(limit)) else {
        return limits.is_empty().then(|| Outcome::Untouched(embedded(object, catalog)));
    };
    let (holder, kind) = holders.iter().rfind(|(holder, _)| stray.starts_with(holder))?;
    let name = holder.get(object)["kind"].text();
    let problem = match kind {
        None if name.is_empty() || !holder.get(object)["apiVersion"].is_string() => {
            let message =
                "this limit is in no Kubernetes object, so the pod that it reaches is unknown";
            let help = "if these are values, run gpu2dra on their chart, or use `gpu2dra -` as Helm's post-renderer";
            return Some(Outcome::Untouched(vec![Problem::new(
                &EMBEDDED_LIMIT,
                stray.clone(),
                message,
                help,
            )]));
        }
        None => match misspelt(holder.get(object), catalog) {
            Some(meant) => {
                let message = format!("there is no kind {name:?}");
                Problem::new(
                    &UNKNOWN_KIND,
                    holder.key("kind"),
                    message,
                    format!("did you mean `{meant}`?"),
                )
            }
            None => unknown_kind(object, holder, limits, stray),
        },
        Some(_) => {
            let help = "move it to a container's `resources`, or remove it";
            Problem::new(
                &UNSUPPORTED_KIND,
                stray.clone(),
                format!("a {name} cannot have a claim at `{}`", stray.parent().parent()),
                help,
            )
        }
    };
    Some(Outcome::Refused(stray.clone(), problem.into()))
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
    if kind.chart_values {
        let help =
            "migrate the chart itself, or render it with `gpu2dra -` as Helm's post-renderer";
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
    fn has_any(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
        value.as_str().is_some_and(test)
            || value
                .items()
                .iter()
                .chain(value.entries().map(|(_, value)| value))
                .any(|child| has_any(child, test))
    }
    let sets_limit = |text: &str| written_limits(text, catalog).next().is_some();
    let mut found = Vec::new();
    if has_any(object, &sets_limit) {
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

pub fn embedded_limit(at: DataPath) -> Problem {
    Problem::new(
        &EMBEDDED_LIMIT,
        at,
        "this text sets an accelerator limit, and is not rewritten",
        "pipe the manifest that it makes through `gpu2dra -`",
    )
}
