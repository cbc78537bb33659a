//! What holds for charts without helm. `tests/e2e/helm` renders them with the real one.

pub mod support;

use support::fixture::Fixture;
use support::process::Run;
use support::tree::Tree;

const TEMPLATE: &str = "chart/templates/job.yaml";
const HELPER: &str = "chart/templates/_dra.tpl";
const VALUES: &str = "clusters/production.yaml";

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
    let lines = |files: &support::tree::Files| {
        files.values().flatten().filter(|byte| **byte == b'\n').count()
    };
    assert!(lines(&new) - lines(&old) <= 100);
}

#[test]
fn a_values_file_outside_the_repository_counts_when_it_is_given() {
    let (tree, elsewhere) = (Fixture::named("helm/pass-through").tree(), Tree::empty());
    let values =
        elsewhere.write("gpu.yaml", "resources: {limits: {amd.com/gpu: 2}}\n").join("gpu.yaml");
    let output = tree.run(&["--check", "--values", values.to_str().unwrap()]).exits(1);
    assert!(output.to_string().contains("gpu.yaml:1:"), "{output}");
    assert_eq!(rules(&tree, &["--check", "--values", "missing.yaml"]), ["unreadable-file"]);
}

#[test]
fn one_finding_names_every_value_that_feeds_its_line() {
    let tree = chart();
    let report =
        tree.write("clusters/staging.yaml", tree.read(VALUES)).run(&["--format", "json"]).json();
    let limit = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["rule"] == "legacy-limit")
        .unwrap();
    let paths =
        Vec::from_iter(limit["related"].as_array().unwrap().iter().map(|place| &place["path"]));
    assert_eq!(paths, [VALUES, "clusters/staging.yaml"]);
}

#[test]
fn a_value_can_be_ignored_or_zero() {
    for line in ["nvidia.com/gpu: 1  # gpu2dra: ignore[legacy-limit] old pool", "nvidia.com/gpu: 0"]
    {
        let tree = chart();
        tree.write(VALUES, format!("resources:\n  limits:\n    {line}\n"));
        assert_eq!(rules(&tree, &["--check"]), [""; 0], "{line}");
    }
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
fn charts_of_one_name_share_helper_names_only_with_equal_helpers() {
    let name = |options: &[&str]| {
        let tree = chart();
        tree.run(&[&["--write"], options].concat()).success();
        tree.read(HELPER).split('"').nth(1).unwrap().to_owned()
    };
    assert_eq!(name(&[]), name(&["--opt-in"]));
    assert_ne!(name(&[]), name(&["--topology", "numa"]));
    assert_ne!(name(&["--topology", "pcie"]), name(&["--topology", "numa"]));
}

#[test]
fn a_helper_in_a_later_format_is_left_alone() {
    let tree = migrated();
    replace(&tree, HELPER, "format 2", "format 3");
    tree.write(
        "chart/templates/second.yaml",
        chart().read(TEMPLATE).replacen("name: ", "name: second-", 1),
    );
    assert_eq!(rules(&tree, &[]), ["unsupported-template"]);
}

#[test]
fn a_limit_in_a_chart_of_the_first_release_asks_for_a_refresh() {
    let output = Fixture::named("helm/stored-helper").tree().run(&["--check"]).exits(1);
    assert!(output.stdout.contains("--refresh"), "{output}");
}

#[test]
fn a_stale_helper_is_written_anew_and_an_edited_one_is_not() {
    let tree = migrated();
    assert_eq!(rules(&tree, &["--check", "--topology", "none"]), ["stale-helper"]);
    tree.run(&["--check", "--topology", "none"]).success();
    tree.run(&["--check", "--kube-version", "1.32"]).exits(1);
    tree.run(&["--write", "--kube-version", "1.32"]).success();
    assert!(tree.read(HELPER).contains("resource.k8s.io/v1beta1\n"));
    tree.write(HELPER, tree.read(HELPER).replace('\n', "\r\n"));
    assert_eq!(rules(&tree, &["--check", "--kube-version", "1.32"]), [""; 0]);

    let tree = migrated();
    replace(&tree, HELPER, "resource-policy: keep", "resource-policy: keep, team: ml");
    let edited = tree.read(HELPER);
    tree.run(&["--write", "--topology", "none"]).success();
    assert_eq!(tree.read(HELPER), edited);
    assert_eq!(rules(&tree, &["--check"]), ["edited-helper"]);
}

#[test]
fn the_helper_is_extended_once_values_ask_for_another_accelerator() {
    let tree = migrated();
    let template = tree.read(TEMPLATE);
    assert!(!tree.read(HELPER).contains("gaudi"));
    tree.write("clusters/lab.yaml", "resources: {limits: {habana.ai/gaudi: 2}}\n");
    assert_eq!(rules(&tree, &["--check"]), ["legacy-limit"]);
    tree.run(&["--write"]).success();
    assert!(tree.read(HELPER).contains("gaudi.intel.com"));
    assert_eq!(tree.read(TEMPLATE), template);
    assert_eq!(rules(&tree, &["--check"]), [""; 0]);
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
fn later_edits_work_or_fail_the_gate() {
    let extra =
        "      containers:\n        - {name: extra, resources: {limits: {nvidia.com/gpu: 1}}}\n";
    let harmless = [
        ("      containers:\n", "      hostname: a\n      containers:\n"),
        ("      containers:\n", "      containers:\n        - {name: proxy, image: proxy}\n"),
        (
            "apiVersion: batch/v1",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\napiVersion: batch/v1",
        ),
    ];
    let harmful = [
        ("      containers:\n", extra),
        ("      containers:\n", "      runtimeClassName: gvisor\n      containers:\n"),
        ("      containers:\n", "      resourceClaims: []\n      containers:\n"),
        ("$dra.resources | default ", "default nil "),
        ("{{- include \"app.dra", "{{- $_ := include \"app.dra"),
    ];
    for (edits, status) in [(&harmless[..], 0), (&harmful[..], 1)] {
        for (old, new) in edits {
            let tree = migrated();
            replace(&tree, TEMPLATE, old, new);
            tree.run(&["--check"]).exits(status);
        }
    }
}

#[test]
fn a_refresh_mends_what_later_edits_and_values_have_outgrown() {
    let shapes = Fixture::named("helm/shapes");
    let tree = shapes.migrated();
    let extra = "containers:\n        - {name: extra, resources: {limits: {nvidia.com/gpu: 1}}}\n";
    for name in ["count", "literal", "range", "with-tpl", "named-container"] {
        replace(&tree, &format!("templates/{name}.yaml"), "containers:\n", extra);
    }
    let output = tree.run(&["--check"]).exits(1);
    assert!(output.stdout.contains("--refresh"), "{output}");
    tree.run(&["--write", "--refresh"]).success();
    assert_eq!(rules(&tree, &["--check"]), [""; 0]);
    for name in ["count", "literal", "range", "with-tpl", "named-container"] {
        let path = format!("templates/{name}.yaml");
        assert!(
            tree.read(&path).contains(&shapes.tree().read(&path).replacen(
                "containers:\n",
                extra,
                1
            )),
            "{}",
            tree.read(&path)
        );
    }

    let tree = chart();
    replace(&tree, TEMPLATE, "metadata:\n", "metadata:\n  labels: {{ toJson .Values.labels }}\n");
    tree.write("chart/values.yaml", tree.read("chart/values.yaml") + "labels: {}\n")
        .run(&["--write"])
        .success();
    tree.write(
        "clusters/queued.yaml",
        "labels: {kueue.x-k8s.io/queue-name: a}\nresources: {limits: {nvidia.com/gpu: 2}}\n",
    );
    assert_eq!(rules(&tree, &["--check"]), ["misrendered-chart"]);
    tree.run(&["--write", "--refresh"]).success();
    tree.run(&["--check"]).success();
}

#[test]
fn an_object_that_needs_an_api_is_migrated_for_clusters_that_serve_it() {
    let tree = Fixture::named("helm/converted").tree();
    let text = tree.read("templates/merge.yaml");
    tree.write(
        "templates/merge.yaml",
        format!(
            "{{{{- if .Capabilities.APIVersions.Has \"example.com/v1\" }}}}\n{text}{{{{- end }}}}\n"
        ),
    );
    tree.run(&["--write"]).success();
    assert!(tree.read("templates/merge.yaml").contains("convert"));
    assert_eq!(rules(&tree, &["--check"]), [""; 0]);
}

#[test]
fn only_an_unknown_that_the_outcome_depends_on_refuses() {
    let labels = "metadata:\n  labels: {{- include \"common.labels\" . | nindent 4 }}\n";
    let fields = "      {{- include \"common.pod\" . | nindent 6 }}\n      containers:\n";
    for (old, new, rule) in
        [("metadata:\n", labels, "legacy-limit"), ("      containers:\n", fields, "unknown-value")]
    {
        let tree = chart();
        replace(&tree, TEMPLATE, old, new);
        assert_eq!(rules(&tree, &["--check"]), [rule]);
    }
    let tree = chart();
    tree.write(
        "chart/Chart.yaml",
        tree.read("chart/Chart.yaml") + "dependencies: [{name: common}]\n",
    );
    let output =
        tree.write(TEMPLATE, "{{ include \"common.all\" . }}\n").run(&["--check"]).exits(1);
    assert!(output.stdout.contains("helm dependency build"), "{output}");
}

#[test]
fn a_random_value_does_not_hide_a_converted_chart() {
    let tree = Fixture::named("helm/converted").tree();
    replace(
        &tree,
        "templates/merge.yaml",
        "metadata:\n",
        "metadata:\n  annotations: {roll: {{ randAlpha 5 | quote }}}\n",
    );
    tree.run(&["--write"]).success();
    assert!(tree.read("templates/merge.yaml").contains("convert"));
    assert_eq!(rules(&tree, &["--check"]), [""; 0]);
}

#[test]
fn flux_is_told_to_raise_the_version() {
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: app, namespace: ml}\n\
                   spec:\n  chart:\n    spec:\n      chart: ./chart\n      sourceRef: {kind: GitRepository, name: flux-system}\n";
    assert_eq!(
        rules(chart().write("release.yaml", release), &[]),
        ["legacy-limit", "chart-version"]
    );
    let by_commit = format!("{release}      reconcileStrategy: Revision\n");
    assert_eq!(rules(chart().write("release.yaml", by_commit), &[]), ["legacy-limit"]);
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
