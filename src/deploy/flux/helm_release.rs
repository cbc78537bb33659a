//! Reads a HelmRelease as a release.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::source;
use crate::deploy::applied::Applied;
use crate::deploy::inventory::Inventory;
use crate::deploy::layers::{self, LayerStack};
use crate::deploy::reader::{Reader, has_placeholder, scalar};
use crate::deploy::release::{ChartSource, Companion, Deployer, Release};
use crate::model::{Data, DataPath};
use crate::render::kustomize::Address;
use crate::text::hex;

const MAX_RELEASE_NAME: usize = 53;

pub fn release(reader: &Reader, inventory: &Inventory, object: &Applied) -> Option<Release> {
    let (applied, address) = (object.value(), object.address());
    let spec = &applied["spec"];
    let (chart, chart_spec) = source::chart(reader, inventory, object);
    let mut stack = LayerStack::new(reader);
    stack.unknown.extend(object.doubt().cloned());
    add_values_files(reader, &mut stack, address, &chart, chart_spec);
    let references = DataPath::ROOT.expand(applied, "spec.valuesFrom.*");
    for at in &references {
        add_reference(reader, inventory, &mut stack, object, at);
    }
    add_inline(reader, &mut stack, object);
    for at in &references {
        // Flux's documentation and its code disagree on which of the two wins.
        let path = at.get(applied)["targetPath"].text();
        if !path.is_empty() && !DataPath::ROOT.keys(path).get(&spec["values"]).is_null() {
            stack.add_setting(&address.join(at), path, None);
        }
    }
    let namespace = scalar(&spec["targetNamespace"]).or(object.namespace().map(Into::into));
    let is_sent_elsewhere = !spec["kubeConfig"].is_null();
    Some(Release {
        deployer: Deployer::Flux,
        name: release_name(applied),
        namespace: namespace.filter(|namespace| !has_placeholder(namespace)),
        declaration: reader.written(address)?,
        applied: applied.clone(),
        chart,
        values: stack.layers,
        unknown_values: stack.unknown,
        companion: if is_sent_elsewhere { Companion::None } else { object.companion(reader) },
        barred: object.delivery.barred.clone(),
        outer: None,
        clusters: object.clusters().filter(|_| !is_sent_elsewhere),
    })
}

fn release_name(object: &Value) -> String {
    let spec = &object["spec"];
    let name =
        scalar(&spec["releaseName"]).unwrap_or_else(|| match scalar(&spec["targetNamespace"]) {
            Some(namespace) => format!("{namespace}-{}", object.name()),
            None => object.name().into(),
        });
    if name.len() <= MAX_RELEASE_NAME {
        return name;
    }
    let hash = hex(&Sha256::digest(&name)[..6]);
    format!("{}-{hash}", &name[..name.floor_char_boundary(MAX_RELEASE_NAME - hash.len() - 1)])
}

/// They start at the root of the chart's source, and take the place of its `values.yaml`.
fn add_values_files(
    reader: &Reader,
    stack: &mut LayerStack,
    release: &Address,
    chart: &ChartSource,
    spec: &Value,
) {
    let at = release.join(&DataPath::ROOT.keys("spec.chart.spec.valuesFiles"));
    let paths = Vec::from_iter(spec["valuesFiles"].items().iter().map(Data::text));
    let ChartSource::Local(folder) = chart else {
        if paths.iter().any(|path| *path != "values.yaml") {
            stack.doubt(&at, "`valuesFiles` names files inside a chart that lives elsewhere");
        }
        return;
    };
    let defaults = folder.join("values.yaml");
    let mut keeps_defaults = paths.is_empty() || !reader.repository.has(&defaults);
    for (position, path) in paths.iter().enumerate() {
        match reader.repository.resolve(Path::new(""), reader.checkout.relative(path)) {
            Some(file) => {
                keeps_defaults |= file == defaults;
                if file != defaults || position > 0 {
                    stack.add_file(&at, &file.into(), None);
                }
            }
            None if spec["ignoreMissingValuesFiles"] == true => {}
            None => stack.doubt(&at, format!("`{path}` is not in the repository")),
        }
    }
    if !keeps_defaults {
        stack.doubt(&at, "`valuesFiles` replaces the chart's own values.yaml");
    }
}

fn add_reference(
    reader: &Reader,
    inventory: &Inventory,
    stack: &mut LayerStack,
    release: &Applied,
    at: &DataPath,
) {
    let (reference, entry) = (at.get(release.value()), release.address().join(at));
    let (kind, name) = (reference["kind"].text(), reference["name"].text());
    let key = reference["valuesKey"].as_str().unwrap_or("values.yaml");
    let field = DataPath::ROOT.key(if kind == "Secret" { "stringData" } else { "data" }).key(key);
    let source = inventory.find(release, kind, name, None).filter(|source| {
        source.value()["sops"].is_null()
            && source.resource.unknowns.at(source.value(), &field).is_none()
    });
    let text = source.and_then(|source| scalar(field.get(source.value())));
    if let Some(path) = reference["targetPath"].as_str() {
        return stack.add_setting(&entry, path, text.map(|text| layers::typed(&text.into())));
    }
    let Some((source, text)) = source.zip(text) else {
        return stack.doubt(&entry, format!("the values in the {kind} `{name}` cannot be read"));
    };
    match generated_from(reader, source, key, &field) {
        Some(file) => stack.add_file(&entry, &file, Some(&text)),
        None => stack.add_text(&source.address().join(&field), &text),
    }
}

/// The file that a `configMapGenerator` reads for `key`.
fn generated_from(
    reader: &Reader,
    source: &Applied,
    key: &str,
    field: &DataPath,
) -> Option<Arc<Path>> {
    let built = field.get(&source.resource.value).text();
    let in_generator = |holder: &Address, generator: &Value| {
        generator["files"].items().iter().map(Data::text).find_map(|entry| {
            let (own, path) = entry.split_once('=').unwrap_or((entry.rsplit('/').next()?, entry));
            let file = reader.repository.resolve(holder.folder(), path).filter(|_| own == key)?;
            (reader.repository.read(&file).ok()?.text == built).then(|| file.into())
        })
    };
    // An overlay's generator may have replaced what the base's made.
    source.resource.lineage.route.iter().rev().find_map(|entry| {
        let kustomization = reader.workspace.get(&entry.outermost());
        let mut generators = kustomization["configMapGenerator"].items().iter();
        let name = &source.resource.first_id().name;
        in_generator(entry, generators.find(|generator| generator["name"] == **name)?)
    })
}

/// `spec.values` and the patches of it are a layer each, as far as that gives what is applied.
fn add_inline(reader: &Reader, stack: &mut LayerStack, release: &Applied) {
    let at = DataPath::ROOT.keys("spec.values");
    let (own, built) = (release.address().join(&at), at.get(&release.resource.value));
    let patches = release.resource.patches.iter().map(|listed| listed.patch.join(&at));
    let parts = [own.clone()].into_iter().chain(patches);
    let parts = parts.map(|address| (reader.workspace.get(&address), address));
    let parts = Vec::from_iter(parts.filter(|(values, _)| values.is_object()));
    let mut merged = Value::Null;
    parts.iter().for_each(|(values, _)| layers::merge(&mut merged, values));
    let Some(rest) = layers::additions(&merged, built) else {
        return stack.add_computed(&own, at.get(release.value()).clone());
    };
    for (values, address) in &parts {
        stack.add_mapping(address, &release.substitute(values));
    }
    if merged != *built {
        stack.add_computed(&own, release.substitute(&rest));
    }
}
