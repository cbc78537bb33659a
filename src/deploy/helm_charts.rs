//! Reads the entries of Kustomize's `helmCharts` as releases.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::layers::LayerStack;
use super::reach::Reach;
use super::reader::{Reader, has_placeholder, scalar};
use super::release::{ChartSource, Companion, Deployer, Release};
use crate::model::{Data, DataPath};
use crate::render::kustomize::{Address, Graph, Overlay};

pub fn releases(reader: &Reader, reach: &Reach, overlays: &[Arc<Overlay>]) -> Vec<Release> {
    let inflating = Vec::from_iter(reader.declared.iter().filter(|(address, object)| {
        object["helmCharts"].is_array() && reader.graph.is_kustomization(&address.file)
    }));
    if inflating.is_empty() {
        return Vec::new();
    }
    let mut graph = reader.graph.clone();
    graph.add_overlays(reader.repository, overlays.iter().cloned());
    let mut releases = Vec::new();
    for (here, kustomization) in inflating {
        for stamp in stamped_namespaces(&graph, &here.file, kustomization) {
            let companion = Companion::Folder {
                folder: here.folder().into(),
                kustomization: Some(here.file.clone()),
                stamped_namespace: stamp.clone(),
                is_renamed: graph.is_renamed(&here.file),
                obstacle: None,
            };
            let defaults = reach.default_namespaces.get(&here.file).filter(|all| all.len() == 1);
            let default = defaults.and_then(|all| all.iter().next()?.clone());
            for at in DataPath::ROOT.expand(kustomization, "helmCharts.*") {
                let (entry, address) = (at.get(kustomization), here.join(&at));
                let Some(declaration) = reader.written(&address) else { continue };
                let own = scalar(&entry["namespace"]);
                let namespace = match (own, &stamp) {
                    // Kustomize 5.7 stamps its namespace on what a chart prints, and 5.8 does not.
                    (Some(own), Some(stamp)) if own != *stamp => None,
                    (own, stamp) => own.or(stamp.clone()).or(default.clone()),
                };
                let stack = values(reader, &address, entry);
                releases.push(Release {
                    deployer: Deployer::Kustomize,
                    name: scalar(&entry["releaseName"]).unwrap_or("release-name".into()),
                    namespace: namespace.filter(|namespace| !has_placeholder(namespace)),
                    declaration,
                    applied: entry.clone(),
                    chart: chart(reader, here, kustomization, entry),
                    values: stack.layers,
                    unknown_values: stack.unknown,
                    companion: companion.clone(),
                    barred: reach.barred.get(&here.file).cloned(),
                    outer: None,
                    clusters: reach.clusters_of(&here.file),
                });
            }
        }
    }
    releases
}

/// One for each namespace that the builds above it end up with.
fn stamped_namespaces(graph: &Graph, path: &Path, kustomization: &Value) -> Vec<Option<String>> {
    let own = scalar(&kustomization["namespace"]);
    let mut stamps = Vec::from_iter(graph.stamps(path).into_iter().map(|it| it.or(own.clone())));
    stamps.extend(stamps.is_empty().then_some(own));
    stamps.sort();
    stamps.dedup();
    stamps
}

fn chart(reader: &Reader, here: &Address, kustomization: &Value, entry: &Value) -> ChartSource {
    let home = kustomization["helmGlobals"]["chartHome"].as_str().unwrap_or("charts");
    let (name, version) = (entry["name"].text(), scalar(&entry["version"]));
    let folder = match version.as_ref().filter(|_| entry["repo"].is_string()) {
        Some(version) => format!("{home}/{name}-{version}/{name}"),
        None => format!("{home}/{name}"),
    };
    match reader.repository.resolve(here.folder(), folder) {
        Some(folder) if reader.is_chart(&folder) => ChartSource::Local(folder),
        _ => ChartSource::remote(name, version, scalar(&entry["repo"])),
    }
}

fn values<'r>(reader: &'r Reader, address: &Address, entry: &Value) -> LayerStack<'r> {
    let at = |key| address.join(&DataPath::ROOT.key(key));
    let mut stack = LayerStack::new(reader);
    let order: &[&str] = match entry["valuesMerge"].text() {
        "merge" => &["valuesInline", "valuesFile"],
        "replace" if entry["valuesInline"].is_object() => &["valuesInline"],
        _ => &["valuesFile", "valuesInline"],
    };
    for key in order {
        match &entry[key] {
            Value::String(path) => stack.add_path(&at(key), address.folder(), path),
            inline => stack.add_mapping(&at(key), inline),
        }
    }
    for path in entry["additionalValuesFiles"].items() {
        stack.add_path(&at("additionalValuesFiles"), address.folder(), path.text());
    }
    stack
}
