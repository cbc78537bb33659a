//! Reads an object that installs one chart, such as k3s's HelmChart, by its kind's row in the catalog.

use serde_json::Value;

use super::applied::Applied;
use super::inventory::Inventory;
use super::layers::{self, LayerStack};
use super::reader::{Reader, scalar};
use super::release::{ChartSource, Deployer, Release};
use crate::catalog::kinds::ReleaseFields;
use crate::model::{Data, DataPath};

pub fn release(
    reader: &Reader,
    inventory: &Inventory,
    object: &Applied,
    fields: &ReleaseFields,
) -> Option<Release> {
    let applied = object.value();
    let mut stack = LayerStack::new(reader);
    let extension = (fields.extended_by.as_ref())
        .and_then(|kind| inventory.find(object, kind, applied.name(), None));
    for holder in [object].into_iter().chain(extension) {
        add_values(&mut stack, holder, fields);
    }
    if let Some(set) = &fields.set {
        add_settings(&mut stack, object, &DataPath::ROOT.keys(set));
    }
    Some(Release {
        deployer: Deployer::Controller,
        name: text(applied, &fields.name).unwrap_or_else(|| applied.name().into()),
        namespace: text(applied, &fields.namespace).or(object.namespace().map(Into::into)),
        declaration: reader.written(object.address())?,
        applied: applied.clone(),
        chart: chart(reader, object, fields),
        values: stack.layers,
        unknown_values: stack.unknown,
        companion: object.companion(reader),
        barred: object.delivery.barred.clone(),
        outer: None,
        clusters: object.clusters(),
    })
}

fn text(object: &Value, field: &Option<String>) -> Option<String> {
    scalar(DataPath::ROOT.keys(field.as_ref()?).get(object))
}

fn chart(reader: &Reader, object: &Applied, fields: &ReleaseFields) -> ChartSource {
    let applied = object.value();
    let name = DataPath::ROOT.keys(&fields.chart).get(applied).text();
    let cause = if name.ends_with(".tgz") || text(applied, &fields.archive).is_some() {
        "this chart is given as an archive".to_owned()
    } else if name.is_empty() {
        format!("`{}` names no chart", fields.chart)
    } else {
        let (version, repository) = (&fields.version, &fields.repository);
        return ChartSource::remote(name, text(applied, version), text(applied, repository));
    };
    let help = "give the chart's name, repository and version, or migrate it by hand";
    ChartSource::Unknown(reader.unknown(object.address(), cause, help))
}

fn add_values(stack: &mut LayerStack, holder: &Applied, fields: &ReleaseFields) {
    let field = |keys: &String| {
        let at = DataPath::ROOT.keys(keys);
        (holder.address().join(&at), at.get(holder.value()))
    };
    stack.unknown.extend(holder.doubt().cloned());
    for (at, values) in fields.values.iter().map(field) {
        match values {
            Value::String(text) => stack.add_text(&at, text),
            mapping => stack.add_mapping(&at, mapping),
        }
    }
    for keys in &fields.unreadable {
        let (at, reference) = field(keys);
        if !reference.is_null() && reference.as_array().is_none_or(|items| !items.is_empty()) {
            stack.doubt(&at, format!("gpu2dra cannot read what `{keys}` adds"));
        }
    }
}

fn add_settings(stack: &mut LayerStack, object: &Applied, field: &DataPath) {
    let (at, settings) = (object.address().join(field), field.get(object.value()));
    if !settings.is_null() && !settings.is_object() {
        return stack.doubt(&at, format!("`{field}` is not a mapping"));
    }
    for (path, value) in settings.entries() {
        stack.add_setting(&at.join(&DataPath::ROOT.key(path)), path, Some(layers::typed(value)));
    }
}
