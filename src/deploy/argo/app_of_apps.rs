//! Charts of this repository whose templates print Applications.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::deploy::reader::Reader;
use crate::deploy::release::{ChartSource, Release, ValuesLayer, ValuesOrigin};
use crate::dra::KubeVersion;
use crate::migrate::limits_in;
use crate::model::Unknown;
use crate::render::helm::{self, Library, Values};
use crate::render::kustomize::Address;

/// Where an object comes from, the object, and why it may be wrong.
pub type DeclaredObject = (Address, Value, Option<Unknown>);

#[derive(Default)]
pub struct PrintedApplications {
    /// The templates of which all that they print is known.
    pub templates: Vec<Arc<Path>>,
    pub objects: Vec<DeclaredObject>,
}

/// Only the templates that do not parse as YAML. The others are read as they are written.
pub fn render(reader: &Reader, release: &Release) -> PrintedApplications {
    let mut printed = PrintedApplications::default();
    let ChartSource::Local(folder) = &release.chart else { return printed };
    let hidden = Vec::from_iter(reader.hidden_deployers.iter().filter(|it| it.starts_with(folder)));
    if hidden.is_empty() || !release.unknown_values.is_empty() {
        return printed;
    }
    let settings = helm::Release {
        name: release.name.clone(),
        namespace: release.namespace.clone().unwrap_or_else(|| "default".into()),
        kube_version: KubeVersion(34),
        values: release.values.iter().map(|it| Arc::new(Values::of(it.data.clone()))).collect(),
        only: None,
    };
    let rendering = helm::render(&Library::default().load(reader.repository, folder), &settings);
    if let Some(failure) = rendering.failures.first() {
        tracing::debug!("{}: its Applications are not read: {}", folder.display(), failure.message);
        return printed;
    }
    let catalog = reader.workspace.catalog;
    for file in rendering.files.iter().filter(|it| hidden.contains(&&it.template.file.path)) {
        let path = &file.template.file.path;
        if file.unparsed(catalog).is_empty() && file.unknown_documents(catalog).is_empty() {
            printed.templates.push(path.clone());
        }
        for object in file.objects(catalog) {
            let doubt = object.unknowns.iter().next().map(|doubt| Unknown::clone(&doubt.why));
            printed.objects.push((Address::new(path, 0), object.value.clone(), doubt));
        }
    }
    printed
}

/// Whether the chart that prints this release's Application also prints its limit. The Helm source
/// reports such a limit, since it can trace it to its value.
pub fn is_parents_limit(reader: &Reader, release: &Release) -> bool {
    let is_printed_limit = |layer: &ValuesLayer| {
        matches!(layer.origin, ValuesOrigin::Computed(_))
            && reader.hidden_deployers.contains(layer.origin.path())
            && !limits_in(&layer.data, reader.workspace.catalog).is_empty()
    };
    !matches!(release.chart, ChartSource::Local(_)) && release.values.iter().any(is_printed_limit)
}
