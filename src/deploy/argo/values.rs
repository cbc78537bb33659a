//! The values that an Application gives to the chart of one source.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::deploy::checkout::Likeness;
use crate::deploy::folders;
use crate::deploy::layers::{self, LayerStack};
use crate::deploy::reader::{Reader, has_placeholder};
use crate::deploy::release::ChartSource;
use crate::model::{Data, DataPath};
use crate::render::kustomize::Address;

/// `spec` is the Application's, and `address` that of its `source`.
pub fn of<'r>(
    reader: &'r Reader,
    spec: &Value,
    source: &Value,
    address: &Address,
    chart: &ChartSource,
) -> LayerStack<'r> {
    let (helm, at) = (&source["helm"], |key| address.join(&DataPath::ROOT.key("helm").key(key)));
    let mut stack = LayerStack::new(reader);

    for path in helm["valueFiles"].items().iter().map(Data::text) {
        let files = value_files(reader, spec, chart, path);
        let may_be_missing = helm["ignoreMissingValueFiles"] == true && !has_placeholder(path);
        match files.filter(|files| may_be_missing || !files.is_empty()) {
            Some(files) => {
                files.iter().for_each(|file| stack.add_file(&at("valueFiles"), file, None))
            }
            None if path == "values.yaml" => {}
            None => stack.doubt(&at("valueFiles"), format!("`{path}` is not in the repository")),
        }
    }
    match &helm["valuesObject"] {
        Value::Null => stack.add_text(&at("values"), helm["values"].text()),
        values => stack.add_mapping(&at("valuesObject"), values),
    }
    for key in ["parameters", "fileParameters"] {
        for (position, parameter) in helm[key].items().iter().enumerate() {
            let value = match parameter.get("value") {
                text if parameter["forceString"] == true => text.cloned(),
                text => text.map(layers::typed),
            };
            let entry = at(key).join(&DataPath::ROOT.index(position));
            stack.add_setting(&entry, parameter["name"].text(), value);
        }
    }
    stack
}

/// `None` if they are in another repository, or inside a chart that is.
fn value_files(
    reader: &Reader,
    spec: &Value,
    chart: &ChartSource,
    path: &str,
) -> Option<Vec<Arc<Path>>> {
    let (folder, path) = match (path.strip_prefix('$').and_then(|it| it.split_once('/')), chart) {
        (Some((name, path)), _) => {
            let source = spec["sources"].items().iter().find(|it| it["ref"] == name)?;
            (reader.checkout.likeness(source["repoURL"].text()) != Likeness::Other).then_some(())?;
            (Path::new(""), reader.checkout.relative(path))
        }
        (None, ChartSource::Local(_)) if path.starts_with('/') => {
            (Path::new(""), reader.checkout.relative(path))
        }
        (None, ChartSource::Local(folder)) => (folder.as_path(), Path::new(path)),
        (None, _) => return None,
    };
    Some(match reader.repository.resolve(folder, path) {
        Some(file) => vec![file.into()],
        None if has_placeholder(&path.to_string_lossy()) => Vec::new(),
        None => folders::matching_files(reader, &folder.join(path), false),
    })
}
