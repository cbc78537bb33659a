//! Objects that a kustomization makes rather than lists: ConfigMaps, Secrets, charts and plugins.

use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::accumulation::Accumulation;
use super::address::Address;
use super::resource::Resource;
use super::selector::Selector;
use crate::model::{Data, DataPath};

pub fn run(build: &mut Accumulation, here: &Address, kustomization: &Value) {
    let entries = |pattern| DataPath::ROOT.expand(kustomization, pattern);
    for (pattern, kind) in [("configMapGenerator.*", "ConfigMap"), ("secretGenerator.*", "Secret")]
    {
        for at in entries(pattern) {
            generate(
                build,
                kind,
                &here.join(&at),
                at.get(kustomization),
                &kustomization["generatorOptions"],
            );
        }
    }
    build.inherited.has_unseen |= !entries("generators.*").is_empty();
    for at in entries("helmCharts.*").into_iter().chain(entries("helmChartInflationGenerator.*")) {
        build.inherited.has_unseen = true;
        let chart = at.get(kustomization);
        let home =
            chart["chartHome"].as_str().or(kustomization["helmGlobals"]["chartHome"].as_str());
        let (home, name) =
            (home.unwrap_or("charts"), chart["name"].as_str().unwrap_or(chart["chartName"].text()));
        let pulled = format!("{home}/{name}-{}/{name}", chart["version"].text());
        for folder in [format!("{home}/{name}"), pulled] {
            if let Some(folder) = build.workspace.repository.resolve(here.folder(), folder) {
                build.inherited.charts.entry(folder).or_default();
            }
        }
    }
}

fn generate(
    build: &mut Accumulation,
    kind: &str,
    entry: &Address,
    generator: &Value,
    shared_options: &Value,
) {
    let data =
        Some(()).filter(|()| kind == "ConfigMap").and_then(|()| data(build, entry, generator));
    let identity =
        json!({"kind": kind, "name": generator["name"], "namespace": generator["namespace"]});
    let behavior = generator["behavior"].text();
    let existing = match behavior {
        "merge" | "replace" => {
            build.resources.select(&Selector::exact(&identity), Selector::selects_for_replacement)
        }
        _ => Vec::new(),
    };
    let workspace = build.workspace;
    let why_unread = match kind {
        "Secret" => "the data of a Secret's generator is not read",
        _ => "a file of this generator cannot be read, or takes a value from the environment",
    };
    let fill = |resource: &mut Resource| {
        let at = DataPath::ROOT.key("data");
        if behavior == "replace" {
            at.set(resource.value_mut(), json!({}));
        }
        match &data {
            Some(data) => data
                .iter()
                .for_each(|(key, value)| at.key(key).set(resource.value_mut(), value.clone())),
            None => resource.doubt(at, &workspace.unknown(entry, why_unread)),
        }
        for field in ["labels", "annotations"] {
            let pairs =
                shared_options[field].entries().chain(generator["options"][field].entries());
            for (key, value) in pairs {
                DataPath::ROOT
                    .key("metadata")
                    .key(field)
                    .key(key)
                    .set(resource.value_mut(), value.clone());
            }
        }
    };
    if let Some(resource) = existing.first().and_then(|slot| build.resources.get_mut(*slot)) {
        return fill(resource);
    }
    let mut object =
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": generator["name"]}});
    if generator["namespace"].is_string() {
        object["metadata"]["namespace"] = generator["namespace"].clone();
    }
    let mut resource = Resource::new(object.into(), entry.clone().into(), Rc::new(entry.clone()));
    fill(&mut resource);
    build.add(resource);
}

/// `None` if a file cannot be read, or a value comes from the environment.
fn data(build: &Accumulation, entry: &Address, generator: &Value) -> Option<Map<String, Value>> {
    let workspace = build.workspace;
    let read = |path: &str| workspace.repository.read(&workspace.file(entry, &path.into())?).ok();
    let mut data = Map::new();
    for path in generator["envs"].items().iter().chain(generator.get("env")) {
        let file = read(path.text())?;
        for line in file
            .text
            .lines()
            .map(str::trim_start)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let (key, value) = line.split_once('=')?;
            data.insert(key.into(), value.into());
        }
    }
    for literal in generator["literals"].items() {
        let (key, value) = literal.text().split_once('=')?;
        let unquoted =
            ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
        data.insert(key.into(), unquoted.unwrap_or(value).into());
    }
    for source in generator["files"].items().iter().map(Data::text) {
        let (key, path) = source.split_once('=').unwrap_or((source.rsplit('/').next()?, source));
        data.insert(key.into(), read(path)?.text.as_str().into());
    }
    Some(data)
}
