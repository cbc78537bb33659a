//! gpu2dra's own chart renderer, held to Helm 3 and 4 on the charts in `tests/charts`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::support::objects::{self, items, text};
use crate::support::process::Run;
use crate::support::tools::{self, Version};
use crate::support::tree::Tree;

fn chart(name: &str) -> Tree {
    Tree::copy_of(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/charts").join(name))
}

fn by_name(objects: impl IntoIterator<Item = Value>) -> BTreeMap<String, Value> {
    let name =
        |object: &Value| format!("{} {}", text(&object["metadata"]["name"]), object["template"]);
    objects.into_iter().map(|object| (name(&object), object)).collect()
}

/// Returns the objects, which are the same for gpu2dra and both Helms.
#[track_caller]
fn assert_like_helm(chart: &Tree, values: &[&str]) -> BTreeMap<String, Value> {
    let given = Tree::empty();
    let files = Vec::from_iter(
        values
            .iter()
            .enumerate()
            .map(|(at, values)| given.write(at.to_string(), values).join(at.to_string())),
    );
    let render = chart.command(&["--render-chart", "."]).args(&files).run().success().json();
    assert_eq!((items(&render["failures"]), items(&render["faults"])), (&[][..], &[][..]));
    let printed =
        Vec::from_iter(items(&render["files"]).iter().flat_map(|file| items(&file["objects"])));
    assert!(printed.iter().all(|object| items(&object["unknowns"]).is_empty()), "{render}");
    let ours = by_name(printed.iter().map(|object| object["value"].clone()));

    for version in Version::ALL {
        let mut helm = version.tool("helm");
        helm.args(["template", "--kube-version", "1.37.0"]).arg(chart.path());
        helm.args(files.iter().flat_map(|file| [Path::new("--values"), file]));
        let helms = by_name(objects::parse(&helm.run().success().stdout));
        assert!(ours.keys().eq(helms.keys()), "{:?} for {:?}", ours.keys(), helms.keys());
        for (ours, helms) in ours.values().zip(helms.values()) {
            for (ours, helms) in items(&ours["cases"]).iter().zip(items(&helms["cases"])) {
                assert_eq!(ours, helms, "with the Helm of {version:?}");
            }
            assert_eq!(ours, helms, "with the Helm of {version:?}");
        }
    }
    ours
}

#[test]
fn each_family_of_functions_gives_what_helm_gives() {
    assert_eq!(assert_like_helm(&chart("functions"), &[]).len(), 6);
}

#[test]
fn values_reach_subcharts_as_in_helm() {
    let chart = chart("values");
    let layers: [&[&str]; 6] = [
        &[],
        &["removable: {a: null}\nlist: [3]\nfirst: {resources: {limits: {cpu: 8}}}"],
        &["removable: null\nglobal: {registry: null, labels: {tier: given}}"],
        &["tags: {optional: true}\nfirst: {enabled: false}"],
        &["second: {enabled: false}"],
        &[
            "removable: {a: 5, c: 1}\nlist: {a: 1}",
            "removable: {c: 2}\nsecond: {inner: {enabled: true}}",
        ],
    ];
    let counts = layers.map(|values| assert_like_helm(&chart, values).len());
    assert_eq!(counts, [7, 7, 7, 6, 6, 8]);
}

#[test]
fn an_archive_is_read_like_its_folder() {
    let chart = chart("values");
    let charts = chart.join("charts");
    for name in ["worker", "library"] {
        tools::helm4().arg("package").arg(charts.join(name)).arg("-d").arg(&charts).run().success();
        std::fs::remove_dir_all(charts.join(name)).unwrap();
    }
    assert_eq!(assert_like_helm(&chart, &[]).len(), 7);
}

#[test]
fn a_migrated_chart_renders_as_in_helm() {
    let chart = Tree::copy_of(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/chart"));
    chart.run(&["--write"]).success();
    let objects = assert_like_helm(&chart, &[]);
    assert!(objects.values().any(|object| object["kind"] == "ResourceClaimTemplate"));
}
