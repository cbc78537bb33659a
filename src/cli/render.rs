//! `gpu2dra --render-chart`, a hidden flag that lets tests hold the chart renderer to Helm.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::{Status, print};
use crate::catalog::Catalog;

use crate::dra::KubeVersion;
use crate::model::{DataPath, Location, Step};
use crate::render::helm::{self, Chart, Library, Printed, PrintedObject, Release, Values};
use crate::repository::{self, Repository, Scanner};
use crate::text::SourceFile;

/// Prints as JSON what the chart in `folder` renders to, with the names that `helm template` uses.
pub fn run(folder: &Path, values: &[PathBuf]) -> Result<Status> {
    let manifest = folder.join("Chart.yaml");
    ensure!(manifest.is_file(), "{} holds no Chart.yaml", folder.display());
    let place = repository::locate(&[manifest])?.remove(0);
    let folder = folder.canonicalize()?.strip_prefix(&place.root)?.to_owned();
    let repository = Repository::open(place, Default::default(), Scanner::new(&[])?);
    let chart = Library::default().load(&repository, &folder);
    let release = Release {
        name: "release-name".into(),
        namespace: "default".into(),
        kube_version: KubeVersion::NEWEST,
        values: values.iter().map(|path| read_values(path)).collect::<Result<_>>()?,
        only: None,
    };
    let rendering = helm::render(&chart, &release);
    let failures = rendering.failures.iter().map(|failure| {
        json!({"at": line(&failure.location), "message": failure.message, "runaway": failure.is_runaway})
    });
    let report = json!({
        "files": Value::from_iter(rendering.files.iter().map(|printed| file(printed, &Catalog::default()))),
        "failures": Value::from_iter(failures),
        "faults": faults(&chart),
    });
    print(|out| Ok(writeln!(out, "{report}")?))
}

fn read_values(path: &Path) -> Result<Arc<Values>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let file = SourceFile::decode(path.into(), bytes)
        .map_err(|_| anyhow!("{} is not UTF-8", path.display()))?;
    let values = Values::parse(Arc::new(file));
    values.map(Arc::new).map_err(|error| anyhow!("{}: {}", path.display(), error.message))
}

fn line(location: &Location) -> String {
    format!("{}:{}", location.path.display(), location.line)
}

fn faults(chart: &Chart) -> Vec<Value> {
    let own = chart
        .faults
        .iter()
        .map(|fault| json!({"at": line(&fault.location), "message": fault.message}));
    let mut subcharts = Vec::from_iter(chart.subcharts.iter().map(|subchart| &subchart.chart));
    subcharts.dedup_by(|a, b| Arc::ptr_eq(a, b));
    own.chain(subcharts.into_iter().flat_map(|subchart| faults(subchart))).collect()
}

fn file(printed: &Printed, catalog: &Catalog) -> Value {
    let unparsed = printed.unparsed(catalog).iter().map(|document| {
        json!({"message": document.message, "cause": document.unknown.as_ref().map(|why| &why.cause)})
    });
    let unknown = printed.unknown_documents(catalog).into_iter().flat_map(|piece| &piece.unknown);
    json!({
        "name": printed.name,

        "objects": Value::from_iter(printed.objects(catalog).iter().map(object)),
        "unparsed": Value::from_iter(unparsed),
        "unknownDocuments": Value::from_iter(unknown.map(|why| why.cause.as_ref())),
    })
}

fn object(object: &PrintedObject) -> Value {
    let unknowns = object.unknowns.iter().map(|doubt| {
        json!({"at": steps(&doubt.at), "gap": format!("{:?}", doubt.gap), "cause": doubt.why.cause})
    });
    json!({
        "value": object.value,
        "unknowns": Value::from_iter(unknowns),
        "condition": object.condition.as_ref().map(|why| &why.cause),
    })
}

fn steps(path: &DataPath) -> Value {
    let step = |step: &Step| match step {
        Step::Key(key) => Value::from(key.as_str()),
        Step::Index(index) => Value::from(*index),
    };
    path.0.iter().map(step).collect()
}
