//! What cannot be known offline, and libraries that a chart does not hold.

use super::{TEMPLATE, VALUES, chart, gpus, replace, rules, template};
use crate::support::fixture::Fixture;
use crate::support::tree::Tree;

/// Its pod has fields from the library `common`, which it does not hold.
fn depending_on(dependency: &str, call: &str) -> Tree {
    let tree = chart();
    let manifest = tree.read("chart/Chart.yaml")
        + &format!("dependencies: [{{name: common, {dependency}}}]\n");
    let fields = format!("      {{{{- include {call} | nindent 6 }}}}\n      containers:\n");
    replace(tree.write("chart/Chart.yaml", manifest), TEMPLATE, "      containers:\n", &fields);
    tree
}

fn write_library(tree: &Tree, folder: &str, fields: &str) {
    let manifest = "{apiVersion: v2, name: common, version: 1.2.0, type: library}\n";
    tree.write(format!("{folder}/Chart.yaml"), manifest);
    let definition = format!("{{{{ define \"common.pod\" }}}}{fields}{{{{ end }}}}");
    tree.write(format!("{folder}/templates/_pod.tpl"), definition);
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
fn a_library_of_the_repository_counts_if_helm_would_take_its_version() {
    for (version, lock, fields, rule) in [
        ("1.x.x", None, "hostname: a", "legacy-limit"),
        ("1.x.x", None, "nodeName: a", "node-name"),
        ("1.x.x", Some("1.2.0"), "hostname: a", "legacy-limit"),
        ("1.x.x", Some("1.1.0"), "hostname: a", "unknown-value"),
        ("2.x.x", None, "hostname: a", "unknown-value"),
    ] {
        let tree = depending_on(&format!("version: {version}"), "\"common.pod\" .");
        write_library(&tree, "libraries/common", fields);
        if let Some(pinned) = lock {
            tree.write(
                "chart/Chart.lock",
                format!("dependencies: [{{name: common, version: {pinned}}}]\n"),
            );
        }
        assert_eq!(rules(&tree, &["--check"]), [rule], "{version} {lock:?} {fields}");
    }
}

#[test]
fn bitnamis_library_hides_only_what_it_can_print() {
    let bitnami = "version: 2.x.x, repository: 'https://example.com/bitnami'";
    let (secrets, extra) = (
        "\"common.images.pullSecrets\" (dict)",
        "\"common.tplvalues.render\" (dict \"value\" .Values.extra \"context\" $)",
    );
    for (dependency, call, rule) in [
        (bitnami, secrets, "legacy-limit"),
        (bitnami, "\"common.other\" .", "unknown-value"),
        (&bitnami.replace("2.x", "3.x"), secrets, "unknown-value"),
        (&bitnami.replace("bitnami", "other"), secrets, "unknown-value"),
    ] {
        assert_eq!(
            rules(&depending_on(dependency, call), &["--check"]),
            [rule],
            "{dependency} {call}"
        );
    }
    let tree = depending_on(bitnami, extra);
    tree.write("chart/values.yaml", "resources: {}\nextra: {hostname: a}\n");
    tree.write(VALUES, gpus(1) + "extra: {nodeName: a}\n");
    assert_eq!(rules(&tree, &["--check"]), ["node-name"]);
}

#[test]
fn the_refusal_names_the_flag_that_supplies_a_library() {
    let (tree, elsewhere) = (depending_on("version: 1.x.x", "\"common.pod\" ."), Tree::empty());
    assert!(tree.run(&["--check"]).stdout.contains("`--chart common=PATH`"));
    write_library(&elsewhere, ".", "hostname: a");
    let (before, copy) = (elsewhere.files(), format!("common={}", elsewhere.path().display()));
    tree.run(&["--write", "--chart", &copy]).success();
    assert_eq!(rules(&tree, &["--check", "--chart", &copy]), [""; 0]);
    assert!(tree.read(TEMPLATE).contains("$dra") && elsewhere.files() == before);
}

/// Its count is 0 by default, and `guard` prints right before its `apiVersion`.
fn guarded_by(guard: &str) -> Tree {
    let tree = chart();
    let passed = "{{- toYaml .Values.resources | nindent 12 }}";
    replace(&tree, TEMPLATE, passed, "limits:\n              nvidia.com/gpu: {{ .Values.gpus }}");
    tree.write(TEMPLATE, format!("{guard}\n{}", tree.read(TEMPLATE)));
    tree.write("chart/values.yaml", "gpus: 0\n").write(VALUES, "");
    tree
}

#[test]
fn a_count_of_zero_is_tried_although_a_required_value_hides_its_pod() {
    for guard in ["{{ required \"why\" .Values.team -}}", "{{ required \"why\" .Values.team }}---"]
    {
        let output = guarded_by(guard).run(&["--check"]).exits(1);
        assert!(output.stdout.contains("error[unknown-value]"), "{output}");
        assert!(output.stdout.contains("name that with `--values`"), "{output}");
    }
}

#[test]
fn required_of_a_literal_stands_for_no_value() {
    for literal in ["\"\"", "nil"] {
        let tree = guarded_by(&format!(
            "{{{{ if not .Values.team }}}}{{{{ required \"why\" {literal} }}}}{{{{ end -}}}}"
        ));
        assert_eq!(rules(&tree, &["--check"]), ["legacy-limit"]);
        tree.run(&["--write"]).success();
        assert_eq!(template(&tree, "{team: a, gpus: 1}")["metadata"]["name"], "app-job-gpu-1");
    }
}
