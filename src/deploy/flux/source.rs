//! Flux's sources: whether one is this repository, and which chart one holds.

use serde_json::Value;

use crate::deploy::applied::Applied;
use crate::deploy::checkout::Likeness;
use crate::deploy::inventory::Inventory;
use crate::deploy::reader::{Reader, scalar};
use crate::deploy::release::ChartSource;
use crate::model::Data;

/// The name that `flux bootstrap` gives its source and its Kustomization.
pub const BOOTSTRAP: &str = "flux-system";

pub fn likeness(reader: &Reader, reference: &Value) -> Likeness {
    if reference["kind"] != "GitRepository" {
        // A pipeline may push this repository as the artifact that a cluster starts from.
        return if reference["name"] == BOOTSTRAP { Likeness::Undecided } else { Likeness::Other };
    }
    if reference["name"] == BOOTSTRAP {
        return Likeness::Same;
    }
    let sources = reader.declared_as("GitRepository", reference["name"].text());
    let each = sources.map(|(_, source)| reader.checkout.likeness(source["spec"]["url"].text()));
    each.max().unwrap_or(Likeness::Undecided)
}

/// The patterns that a GitRepository lays over those of `.sourceignore`. None, if its namesakes differ.
pub fn ignore<'r>(reader: &'r Reader, reference: &Value) -> &'r str {
    let sources = reader.declared_as("GitRepository", reference["name"].text());
    let mut all = sources.map(|(_, source)| source["spec"]["ignore"].text());
    all.next().filter(|first| all.all(|other| other == *first)).unwrap_or_default()
}

/// The chart of a HelmRelease, and the `spec` of its HelmChart, which may list values files.
pub fn chart<'i>(
    reader: &Reader,
    inventory: &'i Inventory,
    release: &'i Applied,
) -> (ChartSource, &'i Value) {
    let spec = &release.value()["spec"];
    let reference = &spec["chartRef"];
    if reference.is_null() {
        let template = &spec["chart"]["spec"];
        return (of_helm_chart(reader, inventory, release, template), template);
    }
    match (reference["kind"].text(), find(inventory, release, reference)) {
        ("OCIRepository", Some(source)) => (of_oci_repository(source.value()), &Value::Null),
        ("HelmChart", Some(chart)) => {
            let spec = &chart.value()["spec"];
            (of_helm_chart(reader, inventory, chart, spec), spec)
        }
        (kind, _) => {
            let cause = format!(
                "the {kind} `{}` is not in the repository, or there are several that differ",
                reference["name"].text()
            );
            (unknown(reader, release, cause), &Value::Null)
        }
    }
}

fn find<'i>(inventory: &'i Inventory, from: &Applied, reference: &Value) -> Option<&'i Applied> {
    let (kind, name) = (reference["kind"].text(), reference["name"].text());
    inventory.find(from, kind, name, reference["namespace"].as_str())
}

fn of_oci_repository(source: &Value) -> ChartSource {
    let spec = &source["spec"];
    let url = spec["url"].text().trim_end_matches('/');
    let (repository, name) = url.rsplit_once('/').unwrap_or(("", url));
    // A digest beside a tag pins that tag.
    let version = ["semver", "tag", "digest"].iter().find_map(|key| scalar(&spec["ref"][key]));
    let version = version.map(|version| version.split('@').next().unwrap_or_default().to_owned());
    ChartSource::Remote { name: name.into(), version, repository: Some(repository.into()) }
}

fn of_helm_chart(
    reader: &Reader,
    inventory: &Inventory,
    owner: &Applied,
    spec: &Value,
) -> ChartSource {
    let (name, reference) = (spec["chart"].text(), &spec["sourceRef"]);
    if name.is_empty() {
        return unknown(reader, owner, "this HelmRelease names no chart".into());
    }
    if ["GitRepository", "Bucket"].contains(&reference["kind"].text()) {
        return match reader.local(likeness(reader, reference), name) {
            Some(folder) if reader.is_chart(&folder) => ChartSource::Local(folder),
            _ => unknown(reader, owner, format!("the chart `{name}` is in another repository")),
        };
    }
    let source = find(inventory, owner, reference);
    let repository = source.and_then(|source| scalar(&source.value()["spec"]["url"]));
    ChartSource::Remote { name: name.into(), version: scalar(&spec["version"]), repository }
}

fn unknown(reader: &Reader, owner: &Applied, cause: String) -> ChartSource {
    let help = "bring the chart's source into the repository, or migrate this release by hand";
    ChartSource::Unknown(reader.unknown(owner.address(), cause, help))
}
