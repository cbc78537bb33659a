//! The converter's lines that find the pods of each kind, from the catalog's patterns.

use std::collections::BTreeSet;

use super::coverage::{Coverage, Feature};
use super::text::{literal, literals};
use crate::catalog::{Adapter, Catalog, Kind};

/// The fields of an InferenceService's component that hold a model server.
const KSERVE_SERVERS: [&str; 13] = [
    "model",
    "triton",
    "onnx",
    "tensorrt",
    "sklearn",
    "xgboost",
    "lightgbm",
    "pmml",
    "paddle",
    "mlflow",
    "huggingface",
    "tensorflow",
    "pytorch",
];

pub fn rows<'c>(coverage: &Coverage, catalog: &'c Catalog) -> Vec<(String, &'c Kind)> {
    let row = |(version, kind): &(String, String)| {
        Some((format!("{version}/{kind}"), catalog.kind(version, kind)?))
    };
    coverage.kinds.iter().filter_map(row).collect()
}

/// Lines that append a dictionary for each pod of `$object` to `$pods`.
pub fn lines(coverage: &Coverage, catalog: &Catalog) -> Vec<String> {
    let rows = rows(coverage, catalog);
    let embeds = rows.iter().filter(|(_, row)| !row.embeds.is_empty());
    let mut holders = Vec::new();
    if coverage.has(Feature::Lists) {
        holders.push(r#"{{- range $object.items }}{{ $holders = dict "holder" . "object" . | append $holders }}{{ end }}"#.to_owned());
    }
    for (name, row) in embeds {
        let facts = if row.queued { r#" "queued" true"# } else { "" };
        let found = row.embeds.iter().flat_map(|pattern| {
            each(pattern, "$object", &|holder| {
                format!(r#"$holders = dict "holder" {holder}{facts} | append $holders"#)
            })
        });
        holders.extend(of_kinds("$object", &[name], found.collect()));
    }

    let holder = if holders.is_empty() { "$object" } else { "$holder" };
    let (mut lines, mut done) = (Vec::new(), BTreeSet::new());
    for (_, row) in rows.iter().filter(|(_, row)| !row.pods.is_empty()) {
        let same =
            rows.iter().filter(|(name, other)| std::ptr::eq(*row, *other) && done.insert(name));
        let names = Vec::from_iter(same.map(|(name, _)| name));
        let found = row
            .pods
            .iter()
            .flat_map(|pattern| pod_lines(row, pattern, holder, !holders.is_empty()));
        lines.extend(of_kinds(holder, &names, found.collect()));
    }
    if holders.is_empty() {
        return lines;
    }
    let opening = r#"{{- $holders := list (dict "holder" $object) }}"#.to_owned();
    let each_holder =
        r#"{{- range $outer := $holders }}{{ $holder := .holder | default dict }}"#.to_owned();
    [vec![opening], holders, vec![each_holder], indented(lines), vec!["{{- end }}".into()]].concat()
}

fn of_kinds(object: &str, names: &[&String], body: Vec<String>) -> Vec<String> {
    if names.is_empty() {
        return Vec::new();
    }
    let names = literals(names.iter().map(|name| name.as_str())).join(" ");
    let opening =
        format!(r#"{{{{- if eq (print {object}.apiVersion "/" {object}.kind) {names} }}}}"#);
    [vec![opening], indented(body), vec!["{{- end }}".into()]].concat()
}

fn pod_lines(row: &Kind, pattern: &str, holder: &str, is_nested: bool) -> Vec<String> {
    // What holds the pod, where the operator keeps something beside it.
    let (outer, inner) = match row.adapter {
        Some(Adapter::Ray) => {
            (pattern.strip_suffix(".template.spec").unwrap_or(pattern), "template.spec")
        }
        _ => (pattern, ""),
    };
    let append = |found: &str| {
        let mut facts = vec![format!(r#""spec" {}"#, select(found, inner))];
        facts.extend(match row.adapter {
            Some(Adapter::Ray) => Some(format!(r#""group" {found}"#)),
            Some(Adapter::Nim) => Some(format!(r#""nim" true "containers" (list {found})"#)),
            Some(Adapter::Kserve) => Some(format!(
                r#""containers" (concat (default list ({found}).containers) (values (pick (default dict {found}) {})))"#,
                literals(KSERVE_SERVERS).join(" ")
            )),
            Some(Adapter::Argo) => Some(format!(
                r#""workflow" {} "containers" (concat (list .container .script) (default list (.containerSet).containers) (default list .sidecars))"#,
                select(holder, pattern.trim_end_matches(".templates.*"))
            )),
            Some(Adapter::Trainer) | None => None,
        });
        facts.extend(row.scheduler.iter().map(|name| format!(r#""scheduler" {}"#, literal(name))));
        facts.extend(row.queued.then(|| r#""queued" true"#.to_owned()));
        let kept = literals(row.keeps.keys().map(String::as_str));
        facts.extend((!kept.is_empty()).then(|| format!(r#""keeps" (list {})"#, kept.join(" "))));
        facts.extend(
            is_nested.then(|| r#""object" $outer.object "queued" $outer.queued"#.to_owned()),
        );
        format!("$pods = dict {} | append $pods", facts.join(" "))
    };
    each(outer, holder, &append)
}

/// Runs `action` for each value that `pattern` leads to from the operand `from`.
fn each(pattern: &str, from: &str, action: &dyn Fn(&str) -> String) -> Vec<String> {
    match pattern.split_once('*') {
        None => vec![format!("{{{{- {} }}}}", action(&select(from, pattern)))],
        Some((list, rest)) => {
            let opening = format!("{{{{- range {} }}}}", select(from, list));
            [vec![opening], indented(each(rest, ".", action)), vec!["{{- end }}".into()]].concat()
        }
    }
}

/// An operand for the dotted `keys` below `from`, which is nil where one of them is missing.
fn select(from: &str, keys: &str) -> String {
    let step = |operand: String, (depth, key): (usize, &str)| match depth {
        _ if !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            format!("(index (default dict {operand}) {})", literal(key))
        }
        0 if operand == "." => format!(".{key}"),
        0 if !operand.contains('.') => format!("{operand}.{key}"),
        _ => format!("({operand}).{key}"),
    };
    keys.split('.').filter(|key| !key.is_empty()).enumerate().fold(from.to_owned(), step)
}

pub fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}
