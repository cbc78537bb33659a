//! Reads a saved `kubectl get nodes,deviceclasses,resourceslices -o yaml`, and what runs on the
//! cluster if that was saved with them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use serde_json::Value;

use super::activity::{Activity, ActivityObject};
use super::inventory::{Api, Inventory, release};
use super::objects::{Class, NodeObject, Objects, Slice, TaintRule, decode};
use crate::dra::GROUP;
use crate::dra::KubeVersion;
use crate::model::{Data, DataPath};
use crate::syntax::yaml::{self, Document};
use crate::text::{SourceFile, Span};

const MAX_SIZE: u64 = 512 << 20;
const HOW_TO_SAVE: &str = "save it with `kubectl get nodes,deviceclasses,resourceslices -o yaml`";

enum SavedObject {
    Node(NodeObject),
    /// With its `apiVersion`.
    Class(Class, String),
    Slice(Slice, String),
    Rule(TaintRule),
    Activity(ActivityObject),
}

pub fn read(path: &Path) -> Result<Inventory> {
    read_with_activity(path).map(|(inventory, _)| inventory)
}

pub fn read_with_activity(path: &Path) -> Result<(Inventory, Activity)> {
    let name = path.display();
    let mut bytes = Vec::new();
    // It may be a pipe, whose size is not known beforehand.
    File::open(path)
        .and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the device list {name}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_SIZE,
        "{name} is larger than the limit of 512 MiB; save only the nodes that have accelerators"
    );
    let file = SourceFile::decode(path.into(), bytes).map_err(|read| {
        anyhow!("{name}:{}: this is not text; {HOW_TO_SAVE}", read.line(read.text.len()))
    })?;
    let sections: Vec<_> = yaml::sections(&file.text)
        .into_par_iter()
        .map(|section| items_of_section(&file.text, section))
        .collect();
    let items = sections.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| {
        anyhow!("{name}:{}: {}; {HOW_TO_SAVE}", file.line(error.span.start), error.message)
    })?;

    let (mut objects, mut versions, mut activity) = (Objects::default(), Vec::new(), Vec::new());
    for item in items.into_iter().flatten() {
        match item {
            SavedObject::Node(node) => objects.nodes.push(node),
            SavedObject::Rule(rule) => objects.rules.push(rule),
            SavedObject::Activity(object) => activity.push(object),
            SavedObject::Class(class, version) => {
                objects.classes.push(class);
                versions.push(version);
            }
            SavedObject::Slice(slice, version) => {
                objects.slices.push(slice);
                versions.push(version);
            }
        }
    }
    ensure!(!objects.nodes.is_empty(), "{name} has no Nodes; {HOW_TO_SAVE}");
    versions.sort();
    versions.dedup();
    let version = version_of(&objects.nodes, &versions);
    let api = Api { origin: name.to_string(), version, versions, ..Api::default() };
    Ok((Inventory::new(objects, api), Activity::saved(activity)))
}

/// No kubelet is newer than its control plane, and kubectl saves the newest API that is served.
fn version_of(nodes: &[NodeObject], apis: &[String]) -> KubeVersion {
    let kubelets = nodes.iter().filter_map(|node| release(&node.status.node_info.kubelet_version));
    let by_api = (KubeVersion::OLDEST.0..=KubeVersion::default().0)
        .map(KubeVersion)
        .rfind(|version| apis.iter().any(|api| api == version.api_version()));
    kubelets.chain(by_api).max().unwrap_or_default()
}

/// A large cluster is one List of many megabytes, so its items are parsed apart and in parallel.
/// If that fails, the text may have been split wrongly, so it is parsed again in one piece.
fn items_of_section(text: &str, section: Span) -> Result<Vec<SavedObject>, yaml::Error> {
    let parts = list_entries(text, section);
    let apart: Result<Vec<_>, _> = parts.par_iter().map(|part| items_in(text, *part)).collect();
    match apart {
        Ok(items) if !items.is_empty() => Ok(items.into_iter().flatten().collect()),
        _ => items_in(text, section),
    }
}

/// The entries of a top-level `items:` whose dashes start their lines, as kubectl writes it.
fn list_entries(text: &str, section: Span) -> Vec<Span> {
    let mut entries: Vec<Span> = Vec::new();
    let (mut offset, mut in_items) = (section.start, false);
    for line in section.of(text).split_inclusive('\n') {
        let span = Span::new(offset, offset + line.len());
        offset = span.end;
        match entries.last_mut() {
            _ if !in_items => in_items = line.trim_end() == "items:",
            _ if line.starts_with('-') => entries.push(span),
            Some(entry) if line.starts_with([' ', '#', '\r', '\n']) => entry.end = span.end,
            _ => break,
        }
    }
    entries
}

fn items_in(text: &str, span: Span) -> Result<Vec<SavedObject>, yaml::Error> {
    let mut items = Vec::new();
    for document in yaml::parse_section_within(text, span, usize::MAX)? {
        collect(&document, DataPath::ROOT, document.value()?, &mut items)?;
    }
    Ok(items)
}

fn collect(
    document: &Document,
    at: DataPath,
    mut value: Value,
    items: &mut Vec<SavedObject>,
) -> Result<(), yaml::Error> {
    if value["items"].is_array() {
        return collect(document, at.key("items"), value["items"].take(), items);
    }
    if let Value::Array(entries) = value {
        let mut entries = entries.into_iter().zip(0..);
        return entries.try_for_each(|(entry, n)| collect(document, at.index(n), entry, items));
    }
    let (kind, name) = (value["kind"].text().to_owned(), value.name().to_owned());
    let version = value["apiVersion"].text().to_owned();
    let item = match (value.group(), kind.as_str()) {
        ("", "Node") => decode(value).map(SavedObject::Node),
        (GROUP, "DeviceClass") => decode(value).map(|class| SavedObject::Class(class, version)),
        (GROUP, "ResourceSlice") => decode(value).map(|slice| SavedObject::Slice(slice, version)),
        (GROUP, "DeviceTaintRule") => decode(value).map(SavedObject::Rule),
        _ => match ActivityObject::read(value) {
            Some(object) => object.map(SavedObject::Activity),
            None => return Ok(()),
        },
    };
    items.push(item.map_err(|error| yaml::Error {
        span: document.locate(&at.key("kind")),
        message: format!("cannot read the {kind} `{name}`: {error}"),
    })?);
    Ok(())
}
