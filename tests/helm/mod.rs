//! What holds for charts without helm. `tests/e2e/helm` renders them with the real one.

mod options;
mod origins;
mod plain;
mod shared_claim;
mod unknowns;
mod unseen;
mod upkeep;

use serde_json::Value;

use crate::support::fixture::Fixture;
use crate::support::process::Run;
use crate::support::tree::Tree;

const TEMPLATE: &str = "chart/templates/job.yaml";
const HELPER: &str = "chart/templates/_dra.tpl";
const VALUES: &str = "clusters/production.yaml";
const FLUX_RELEASE: &str = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: app, namespace: ml}\n\
                   spec:\n  chart:\n    spec:\n      chart: ./chart\n      sourceRef: {kind: GitRepository, name: flux-system}\n";

fn chart() -> Tree {
    Fixture::named("helm/values-elsewhere").tree()
}

fn migrated() -> Tree {
    let tree = chart();
    tree.run(&["--write"]).success();
    tree
}

/// Of the errors and warnings.
fn rules(tree: &Tree, args: &[&str]) -> Vec<String> {
    let report = tree.run(&[&["--format", "json"], args].concat()).json();
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["severity"] != "note");
    findings.map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
}

fn replace(tree: &Tree, path: &str, old: &str, new: &str) {
    assert!(tree.read(path).contains(old), "{path} has no {old:?}");
    tree.write(path, tree.read(path).replacen(old, new, 1));
}

/// What gpu2dra's own renderer makes of the chart in `chart/` with these values.
fn rendered(tree: &Tree, values: &str) -> Vec<Value> {
    let given = Tree::with(&[("values.yaml", values)]);
    let path = given.join("values.yaml");
    let report = tree.run(&["--render-chart", "chart", path.to_str().unwrap()]).success().json();
    let files = report["files"].as_array().unwrap().iter();
    let objects = files.flat_map(|file| file["objects"].as_array().unwrap());
    objects.map(|object| object["value"].clone()).collect()
}

/// The only ResourceClaimTemplate that is rendered.
fn template(tree: &Tree, values: &str) -> Value {
    let mut objects = rendered(tree, values);
    objects.retain(|object| object["kind"] == "ResourceClaimTemplate");
    assert_eq!(objects.len(), 1, "{objects:#?}");
    objects.remove(0)
}

fn gpus(count: u32) -> String {
    format!("resources: {{limits: {{nvidia.com/gpu: {count}}}}}\n")
}

/// It installs the chart in `chart/` with one GPU.
fn application(name: &str, namespace: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\nspec:\n  \
         destination: {{name: in-cluster, namespace: {namespace}}}\n  source:\n    \
         repoURL: https://example.com/repo\n    path: chart\n    helm:\n      valuesObject:\n        {}",
        gpus(1)
    )
}

#[test]
fn a_migrated_chart_passes_the_check_without_a_finding() {
    for name in ["shapes", "converted", "subcharts", "values-elsewhere", "stored-helper"] {
        let fixture = Fixture::named(&format!("helm/{name}"));
        fixture.tree().run(&["--check"]).exits(1);
        assert_eq!(rules(&fixture.migrated(), &["--check"]), [""; 0], "{name}");
    }
}

#[test]
fn values_gain_only_the_switch_and_no_line_is_too_long() {
    for fixture in Fixture::in_area("helm") {
        let (before, after) = (fixture.tree().files(), fixture.migrated().files());
        for (path, text) in after.iter().filter(|(path, text)| before.get(*path) != Some(text)) {
            let text = String::from_utf8_lossy(text);
            assert!(text.lines().all(|line| line.len() <= 120), "{}: {path}", fixture.name);
            if !path.contains("templates/") && !path.ends_with(".schema.json") {
                let added = text.strip_prefix(&*String::from_utf8_lossy(&before[path])).unwrap();
                assert!(added.trim().starts_with("gpu2dra:") && added.trim().lines().count() == 3);
            }
        }
    }
}

#[test]
fn the_usual_shapes_need_no_converter() {
    assert!(
        !Fixture::named("helm/shapes").migrated().read("templates/_dra.tpl").contains("convert")
    );
    let (old, new) = (chart().files(), migrated().files());
    let lines = |files: &crate::support::tree::Files| {
        files.values().flatten().filter(|byte| **byte == b'\n').count()
    };
    assert!(lines(&new) - lines(&old) <= 100);
}

#[test]
fn names_that_the_chart_has_taken_are_avoided() {
    let tree = chart();
    let own = "{{- define \"app.dra.claim\" }}mine{{ end }}\n";
    tree.write(HELPER, own).run(&["--write"]).success();
    assert_eq!(tree.read(HELPER), own);
    assert!(tree.read("chart/templates/_dra2.tpl").contains("define \"app.dra2"));
    tree.run(&["--check"]).success();
}

#[test]
fn a_release_that_leaves_the_switch_off_still_has_its_limit() {
    let tree = chart();
    tree.run(&["--write", "--opt-in"]).success();
    assert_eq!(rules(&tree, &["--check"]), ["legacy-limit"]);
    tree.write(VALUES, tree.read(VALUES) + "gpu2dra: {enabled: true}\n");
    assert_eq!(rules(&tree, &["--check"]), [""; 0]);
}

#[test]
fn flux_is_told_to_raise_the_version() {
    assert_eq!(
        rules(chart().write("release.yaml", FLUX_RELEASE), &[]),
        ["legacy-limit", "chart-version"]
    );
    let by_commit = format!("{FLUX_RELEASE}      reconcileStrategy: Revision\n");
    assert_eq!(rules(chart().write("release.yaml", by_commit), &[]), ["legacy-limit"]);
}

#[test]
fn a_limit_in_the_release_of_a_migrated_chart_passes_the_check() {
    let flux = format!("{FLUX_RELEASE}  values:\n    {}", gpus(1));
    let kustomize = format!(
        "helmGlobals: {{chartHome: .}}\nhelmCharts:\n- name: chart\n  valuesInline:\n    {}",
        gpus(1)
    );
    let argo = application("app", "ml");
    for (path, text) in [("hr.yaml", flux), ("kustomization.yaml", kustomize), ("app.yaml", argo)] {
        let tree = chart();
        tree.write(VALUES, "resources: {}\n").write(path, text).run(&["--check"]).exits(1);
        tree.run(&["--write"]).success();
        assert_eq!(rules(&tree, &["--check"]), [""; 0], "{path}");
        replace(&tree, "chart/values.yaml", "enabled: true", "enabled: false");
        assert_eq!(rules(&tree, &["--check"]), ["legacy-limit"], "{path}");
    }
}

#[test]
fn verify_without_helm_refuses_the_chart() {
    let output = chart().command(&["--verify"]).env("PATH", "").run().success();
    assert!(output.stdout.is_empty() && output.stderr.contains("cannot run `helm`"), "{output}");
}

#[test]
fn a_template_that_never_ends_gets_a_finding() {
    let tree = chart();
    let calls = (0..40).map(|n| {
        let next = format!("{{{{ include \"t{}\" . }}}}\n", (n + 1) % 40).repeat(4);
        format!("{{{{ define \"t{n}\" }}}}a: b\n{next}{{{{ end }}}}\n")
    });
    tree.write("chart/templates/_helpers.tpl", String::from_iter(calls));
    let nested = "{{ if . }}".repeat(250) + "{{ include \"t0\" . }}" + &"{{ end }}".repeat(250);
    let grown = "{{ $a := list $a $a }}\n".repeat(2000);
    tree.write("chart/templates/deep.yaml", format!("{{{{ $a := .Values }}}}{grown}{nested}"));
    assert!(rules(&tree, &["--check"]).contains(&"unreadable-file".into()));
}

#[test]
fn a_template_with_any_line_missing_is_migrated_once_or_refused() {
    let (shapes, tree) = (Fixture::named("helm/shapes").tree(), Tree::empty());
    for name in ["count", "range", "switched-off"] {
        let text = shapes.read(format!("templates/{name}.yaml"));
        for at in 0..text.lines().count() {
            let kept = text.split_inclusive('\n').enumerate().filter(|(line, _)| *line != at);
            tree.write(
                format!("{name}-{at}/templates/own.yaml"),
                String::from_iter(kept.map(|(_, line)| line)),
            );
            for file in ["Chart.yaml", "values.yaml"] {
                tree.write(format!("{name}-{at}/{file}"), shapes.read(file));
            }
        }
    }
    assert!(tree.run(&["--write"]).success().stderr.contains("Migrated"));
    assert_eq!(tree.run(&[]).success().stdout, "");
}

#[test]
fn only_a_deployer_that_can_run_it_is_told_of_the_post_renderer() {
    let tree = chart();
    tree.write(VALUES, "resources: {}\n");
    tree.write("chart/values.yaml", gpus(1).replace("resources", "unused"));
    assert!(tree.run(&["--check"]).stdout.contains("post-renderer"));
    let output = tree.write("release.yaml", FLUX_RELEASE).run(&["--check"]);
    assert!(
        output.stdout.contains("no pod") && !output.stdout.contains("post-renderer"),
        "{output}"
    );
}

#[test]
fn a_long_line_of_a_schema_gains_no_comma() {
    let (tree, path) = (chart(), "chart/values.schema.json");
    let line = format!("  \"$ref\": \"https://example.com/{}\"\n", "a".repeat(100));
    tree.write(path, format!("{{\n{line}}}\n")).run(&["--write"]).success();
    assert!(tree.read(path).contains(&line), "{}", tree.read(path));
    let schema: Value = serde_json::from_str(&tree.read(path)).unwrap();
    assert_eq!(schema["properties"]["gpu2dra"]["properties"]["enabled"]["type"], "boolean");
}

#[test]
fn an_unset_part_of_a_name_is_left_out_of_the_templates_name() {
    let tree = chart();
    replace(&tree, TEMPLATE, "name: app", "name: app{{ .Values.suffix }}");
    tree.run(&["--write"]).success();
    assert_eq!(template(&tree, &gpus(1))["metadata"]["name"], "app-job-gpu-1");
}

#[test]
fn the_inventory_lists_the_same_requests_after_a_migration() {
    let listed = |tree: &Tree| {
        let report = tree.run(&["--inventory", "--format", "json"]).success().json();
        let requests = report["requests"].as_array().unwrap().iter();
        let describe =
            |it: &Value| ["path", "resource", "count", "workload"].map(|key| it[key].to_string());
        let mut all = Vec::from_iter(requests.map(describe));
        all.sort();
        (all, report.to_string().contains("\"status\":\"migratable\""))
    };
    for fixture in Fixture::in_area("helm") {
        let (before, (after, is_left)) = (listed(&fixture.tree()).0, listed(&fixture.migrated()));
        assert_eq!(before, after, "{}", fixture.name);
        assert!(!is_left, "{}", fixture.name);
    }
}
