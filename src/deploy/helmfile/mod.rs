//! Reads the `releases` of a helmfile, once for each environment.

mod state;

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use state::State;

use super::go_template;
use super::layers::{self, LayerStack};
use super::reader::{Reader, has_placeholder, scalar};
use super::release::{ChartSource, Companion, Deployer, Release};
use crate::model::{Data, DataPath};
use crate::render::kustomize::Address;
use crate::repository::{Format, Repository};

/// Those whose name, or whose folder's name, starts with `helmfile`.
pub fn files(repository: &Repository) -> Vec<&Arc<Path>> {
    let is_helmfile = |path: &&Arc<Path>| {
        let starts_so = |path: &Path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("helmfile"))
        };
        path.as_os_str().as_encoded_bytes().array_windows().any(|bytes| bytes == b"helmfile")
            && Format::of(path) == Format::Manifest
            && path.ancestors().take(2).any(starts_so)
    };
    repository.files().filter(is_helmfile).collect()
}

pub fn releases(reader: &Reader, path: &Arc<Path>) -> Vec<Release> {
    let mut releases = Vec::new();
    for state in State::for_each_environment(reader, path) {
        let entries =
            state.entries.iter().map(|(at, it)| ReleaseEntry::new(reader, &state, at, it));
        releases.extend(entries.filter_map(ReleaseEntry::release));
    }
    releases
}

struct ReleaseEntry<'r> {
    reader: &'r Reader<'r>,
    state: &'r State,
    address: Address,
    /// With what it inherits, and with its templates run.
    applied: Value,
}

impl<'r> ReleaseEntry<'r> {
    fn new(reader: &'r Reader, state: &'r State, address: &Address, written: &Value) -> Self {
        let mut entry = written.clone();
        for parent in written["inherit"].items() {
            for (key, value) in state.settings["templates"][parent["template"].text()].entries() {
                if entry[key].is_null() && !parent["except"].items().contains(&key.as_str().into())
                {
                    entry[key] = value.clone();
                }
            }
        }
        let release = json!({"Name": entry["name"], "Namespace": entry["namespace"], "Chart": entry["chart"], "Labels": entry["labels"]});
        let dot = json!({"Release": release, "Environment": {"Name": state.environment}});
        let run = |text: &str| {
            let is_known = !text.contains("Values") && !text.contains(".Event");
            is_known.then(|| go_template::render(text, &dot)).flatten().unwrap_or(text.into())
        };
        // The file is a template, and what that prints for a release is one again.
        let applied = go_template::in_strings(&entry, &|text| run(&run(text)));
        Self { reader, state, address: address.clone(), applied }
    }

    fn release(self) -> Option<Release> {
        let entry = &self.applied;
        if entry["installed"] == false || !entry["chart"].is_string() {
            return None;
        }
        let (chart, stack) = (self.chart(), self.values());
        let State { settings, environment, .. } = self.state;
        let holders = [entry, &settings["environments"][environment], &settings["helmDefaults"]];
        let context = holders.iter().find_map(|holder| scalar(&holder["kubeContext"]));
        let context = context.filter(|context| !has_placeholder(context));
        Some(Release {
            deployer: Deployer::Helmfile,
            name: entry["name"].text().into(),
            namespace: scalar(&entry["namespace"]).filter(|name| !has_placeholder(name)),
            declaration: self.reader.declaration(&self.address)?,
            chart,
            values: stack.layers,
            unknown_values: stack.unknown,
            companion: Companion::None,
            barred: None,
            outer: None,
            clusters: context.map(|context| [format!("context: {context}").into()].into()),
            applied: self.applied,
        })
    }

    fn chart(&self) -> ChartSource {
        let (reader, chart) = (self.reader, self.applied["chart"].text());
        let local = reader.repository.resolve(self.address.folder(), chart);
        let alias = chart.split('/').next().unwrap_or_default();
        let known =
            self.state.settings["repositories"].items().iter().find(|known| known["name"] == alias);
        match local {
            Some(folder) if reader.is_chart(&folder) => ChartSource::Local(folder),
            _ if local.is_some() || chart.starts_with(['.', '/']) || has_placeholder(chart) => {
                let cause = format!("`{chart}` is no chart that gpu2dra can find");
                ChartSource::Unknown(reader.unknown(&self.address, cause, "migrate it by hand"))
            }
            _ => {
                let url = known.and_then(|known| scalar(&known["url"]));
                ChartSource::remote(chart, scalar(&self.applied["version"]), url)
            }
        }
    }

    fn values(&self) -> LayerStack<'r> {
        let (entry, folder) = (&self.applied, self.address.folder());
        let mut stack = LayerStack::new(self.reader);
        stack.unknown.extend(self.state.doubt.clone());
        let may_be_missing = [entry, &self.state.settings]
            .iter()
            .find_map(|holder| holder["missingFileHandler"].as_str())
            .is_some_and(|handler| handler != "Error");
        let is_skipped = |path: &str| {
            may_be_missing
                && !has_placeholder(path)
                && self.reader.repository.resolve(folder, path).is_none()
        };
        let items = |lists: &[&str]| {
            let places = lists.iter().flat_map(|list| DataPath::ROOT.key(list).expand(entry, "*"));
            Vec::from_iter(places).into_iter().map(|at| (at.get(entry), self.address.join(&at)))
        };
        for (item, at) in items(&["valuesTemplate", "values"]) {
            match item.as_str() {
                Some(path) if is_skipped(path) => {}
                Some(path) => stack.add_path(&at, folder, path),
                None => stack.add_mapping(&at, item),
            }
        }
        for (_, at) in items(&["secrets"]).filter(|(path, _)| !is_skipped(path.text())) {
            stack.doubt(&at, "these values are encrypted");
        }
        for (setting, at) in items(&["setTemplate", "set"]) {
            let value = setting.get("value").map(layers::typed);
            stack.add_setting(&at, setting["name"].text(), value);
        }
        stack
    }
}
