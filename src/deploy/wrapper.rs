//! Reads each dependency of a chart that is not at hand as a release of its own.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::layers::LayerStack;
use super::reader::{Reader, has_extension, scalar};
use super::release::{ChartSource, Companion, Deployer, Release, ValuesLayer, ValuesOrigin};
use crate::config::Config;
use crate::migrate::limits_in;
use crate::model::{Data, DataPath};
use crate::render::kustomize::Address;
use crate::repository::{Repository, Topics};

/// The files that may list dependencies.
pub fn files(repository: &Repository) -> Vec<&Arc<Path>> {
    let lists_dependencies = |path: &&Arc<Path>| {
        let name = path.as_os_str().as_encoded_bytes();
        (name.ends_with(b"Chart.yaml") || name.ends_with(b"requirements.yaml"))
            && repository.read(path).is_ok_and(|file| file.text.contains("dependencies:"))
    };
    repository.files().filter(lists_dependencies).collect()
}

/// One for each of `others` that installs the wrapper. If none does, one with its defaults and one for
/// each of its values files. The files of `--values` count in either case.
pub fn releases(
    reader: &Reader,
    config: &Config,
    files: &[&Arc<Path>],
    others: &[Release],
) -> Vec<Release> {
    let mut installs: HashMap<&Path, Vec<Option<&Release>>> = HashMap::new();
    for release in others {
        if let ChartSource::Local(folder) = &release.chart {
            installs.entry(folder).or_default().push(Some(release));
        }
    }
    let mut releases = Vec::new();
    for here in files.iter().map(|file| Address::new(file, 0)) {
        let (manifest, folder) = (reader.workspace.get(&here), here.folder());
        let mut missing = DataPath::ROOT.expand(&manifest, "dependencies.*");
        missing
            .retain(|at| reader.is_chart(folder) && !is_at_hand(reader, folder, at.get(&manifest)));
        if missing.is_empty() {
            continue;
        }
        let mut defaults = LayerStack::new(reader);
        if reader.repository.has(&folder.join("values.yaml")) {
            defaults.add_path(&here, folder, "values.yaml");
        }
        let dependencies = |values: &LayerStack, outer| {
            let of = |at: &DataPath| dependency(reader, &here.join(at), values, outer);
            Vec::from_iter(missing.iter().filter_map(of))
        };
        for outer in installs.get(folder).map_or(&[None][..], Vec::as_slice) {
            releases.extend(dependencies(&defaults, *outer));
        }
        let given =
            config.settings(&folder.join("values.yaml")).values_files(reader.repository.root());
        let beside = (!installs.contains_key(folder)).then(|| values_files(reader, folder));
        let alone = BTreeSet::from_iter(beside.into_iter().flatten().chain(&given));
        let together = (given.len() > 1).then_some(&given[..]);
        for files in alone.into_iter().map(std::slice::from_ref).chain(together) {
            let mut stack = defaults.clone();
            files.iter().for_each(|file| stack.add_file(&here, file, None));
            let all = dependencies(&stack, None).into_iter();
            releases.extend(all.filter_map(|release| given_by_hand(reader, release, files)));
        }
    }
    releases
}

/// `None` if `files` have no values for it. It is named after the last of them with a limit or a claim,
/// so that this has templates of its own.
fn given_by_hand(reader: &Reader, mut release: Release, files: &[Arc<Path>]) -> Option<Release> {
    let is_given = |layer: &&ValuesLayer| files.contains(layer.origin.path());
    let asks = |layer: &&ValuesLayer| {
        reader.repository.topics_in(&layer.data.to_string()).any_of(Topics::DRA)
            || !limits_in(&layer.data, reader.workspace.catalog).is_empty()
    };
    release.values.iter().find(is_given)?;
    if let Some(layer) = release.values.iter().filter(is_given).rfind(asks) {
        let stem = layer.origin.path().file_stem()?.to_string_lossy().to_lowercase();
        let words = stem.split(|letter: char| !letter.is_ascii_alphanumeric());
        let parts = [&*release.name].into_iter().chain(words.filter(|word| *word != "values"));
        release.name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("-");
    }
    Some(release)
}

/// The wrapper's YAML other than its defaults and its templates.
fn values_files<'r>(reader: &'r Reader, wrapper: &'r Path) -> impl Iterator<Item = &'r Arc<Path>> {
    reader.repository.files_under(wrapper).filter(move |file| {
        let mut between = file.ancestors().skip(1).take_while(|above| *above != wrapper);
        has_extension(file, &["yaml", "yml"])
            && ***file != *wrapper.join("values.yaml")
            && !between.any(|above| above.ends_with("templates") || reader.is_chart(above))
    })
}

fn is_at_hand(reader: &Reader, wrapper: &Path, entry: &Value) -> bool {
    let (charts, name) = (wrapper.join("charts"), entry["name"].text());
    let is_its_archive = |file: &Arc<Path>| {
        let own = file.file_name().unwrap_or_default().to_string_lossy();
        let version = own.strip_prefix(name).and_then(|rest| rest.strip_prefix('-'));
        own.ends_with(".tgz")
            && version.is_some_and(|it| it.trim_start_matches('v').starts_with(char::is_numeric))
    };
    entry["repository"].text().starts_with("file://")
        || reader.is_chart(&charts.join(name))
        || reader.repository.files_under(&charts).any(is_its_archive)
}

/// `None` if its condition switches it off.
fn dependency(
    reader: &Reader,
    address: &Address,
    defaults: &LayerStack,
    outer: Option<&Release>,
) -> Option<Release> {
    let (entry, folder) = (reader.workspace.get(address), address.folder());
    let is_new = |layer: &&ValuesLayer| **layer.origin.path() != *folder.join("values.yaml");
    let given = outer.iter().flat_map(|outer| &outer.values).filter(is_new);
    let all = Vec::from_iter(defaults.layers.iter().chain(given));
    let switch = entry["condition"].text().split(',').find_map(|path| {
        all.iter().rev().find_map(|layer| DataPath::ROOT.keys(path).get(&layer.data).as_bool())
    });
    // Without a deployer, nothing tells which values switch it on.
    if switch == Some(false) && outer.is_some() {
        return None;
    }
    let key = scalar(&entry["alias"]).unwrap_or(entry["name"].text().into());
    let repository = scalar(&entry["repository"]).filter(|url| url.contains("://"));
    let own_name = || folder.file_name().unwrap_or_default().to_string_lossy().into();
    let outer_unknown = outer.iter().flat_map(|outer| &outer.unknown_values);
    Some(Release {
        deployer: Deployer::Wrapper,
        name: outer.map_or_else(own_name, |outer| outer.name.clone()),
        namespace: outer.and_then(|outer| outer.namespace.clone()),
        declaration: reader.written(address)?,
        chart: ChartSource::remote(entry["name"].text(), scalar(&entry["version"]), repository),
        applied: Value::clone(&entry),
        values: all.into_iter().filter_map(|layer| below(layer, &key)).collect(),
        unknown_values: defaults.unknown.iter().chain(outer_unknown).cloned().collect(),
        companion: Companion::Chart(folder.into()),
        barred: outer.and_then(|outer| outer.barred.clone()),
        outer: outer.cloned().map(Arc::new),
        clusters: outer.and_then(|outer| outer.clusters.clone()),
    })
}

fn below(layer: &ValuesLayer, key: &str) -> Option<ValuesLayer> {
    let data = layer.data.get(key).filter(|data| data.is_object())?.clone();
    let origin = match &layer.origin {
        ValuesOrigin::Mapping(written) => {
            ValuesOrigin::Mapping(written.join(&DataPath::ROOT.key(key)))
        }
        ValuesOrigin::Text { string, within } => {
            ValuesOrigin::Text { string: string.clone(), within: within.key(key) }
        }
        computed => computed.clone(),
    };
    Some(ValuesLayer { data, origin })
}
