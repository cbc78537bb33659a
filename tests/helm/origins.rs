//! Which values count, and where a limit comes from.

use super::{TEMPLATE, VALUES, chart, gpus, replace, rules, template};
use crate::support::fixture::Fixture;
use crate::support::tree::Tree;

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
fn given_values_that_stop_the_render_are_reported() {
    let tree = chart();
    let scoped =
        "{{- with .Values.resources }}{{ toYaml .Values.resources | nindent 12 }}{{ end }}";
    replace(&tree, TEMPLATE, "{{- toYaml .Values.resources | nindent 12 }}", scoped);
    let elsewhere = Tree::with(&[("gpu.yaml", &gpus(1))]);
    let values = elsewhere.join("gpu.yaml");
    let output = tree.write(VALUES, "{}\n").run(&["--check", "--values", values.to_str().unwrap()]);
    assert!(output.to_string().contains("the chart does not render: `.Values` is nil"), "{output}");
}

#[test]
fn values_may_have_a_key_that_only_the_templates_name() {
    let tree = chart();
    tree.write(VALUES, format!("fullnameOverride: demo\n{}", gpus(1)));
    assert_eq!(rules(&tree, &["--check"]), ["embedded-limit"]);
    replace(
        &tree,
        TEMPLATE,
        "name: app",
        r#"name: {{ .Values.fullnameOverride | default "app" }}"#,
    );
    assert_eq!(rules(&tree, &["--check"]), ["legacy-limit"]);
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

/// Its container is printed by a named template, parsed, and printed again.
fn reprinting(resources: &str) -> Tree {
    let tree = chart();
    let reads = String::from_iter(
        (0..20).map(|at| format!("  - a{{{{ .Values.some.long.path.v{at} }}}}\n")),
    );
    let container = format!(
        "{{{{ define \"main\" }}}}\nname: main\nargs:\n{reads}resources:\n{resources}\n{{{{ end }}}}"
    );
    tree.write("chart/templates/_main.tpl", container);
    tree.write("chart/values.yaml", "resources: {}\nsome: {long: {path: {v0: a}}}\n");
    let job = tree.read(TEMPLATE);
    let (above, _) = job.split_once("        - name: main").unwrap();
    tree.write(
        TEMPLATE,
        format!("{above}        - {{{{ include \"main\" . | fromYaml | toYaml | nindent 10 }}}}\n"),
    );
    tree
}

fn related_lines(tree: &Tree) -> Vec<String> {
    let report = tree.run(&["--check", "--format", "json"]).json();
    let findings = report["findings"].as_array().unwrap().iter();
    let related = findings.flat_map(|finding| finding["related"].as_array().into_iter().flatten());
    related.map(|place| format!("{}:{}", place["path"].as_str().unwrap(), place["line"])).collect()
}

#[test]
fn a_value_is_followed_through_text_that_is_parsed_again() {
    let tree = reprinting("  {{- toYaml .Values.resources | nindent 2 }}");
    assert_eq!(related_lines(&tree), [format!("{VALUES}:3")]);
    tree.run(&["--write"]).success();
    assert_eq!(rules(&tree, &["--check", "--strict"]), [""; 0]);

    let literal = reprinting("  limits: {nvidia.com/gpu: 1}");
    assert_eq!(related_lines(literal.write(VALUES, "{}\n")), [""; 0]);
}

#[test]
fn a_switch_that_no_values_set_may_drop_the_limits() {
    let tree = reprinting(
        "  {{- if .Values.resources.ignoreLimits }}
  requests: {{- toYaml .Values.resources.requests | nindent 4 }}
  {{- else }}{{ toYaml .Values.resources | nindent 2 }}{{ end }}",
    );
    let values = "resources: {limits: {nvidia.com/gpu: 1}, requests: {nvidia.com/gpu: 1}}\n";
    tree.write(VALUES, values)
        .write("clusters/unused.yaml", values.replace("{limits", "{ignore: 1, limits"));
    assert_eq!(rules(&tree, &["--check"]), ["legacy-limit"]);
    tree.write(VALUES, values.replace("{limits", "{ignoreLimits: true, limits"));
    assert!(rules(&tree, &["--check"]).contains(&"invalid-count".into()));
}

#[test]
fn an_optional_kind_without_claims_fails_the_gate_only_once_it_has_a_limit() {
    let tree = chart();
    let service =
        tree.read(TEMPLATE).replace("batch/v1\nkind: Job", "serving.knative.dev/v1\nkind: Service");
    let path = "chart/templates/service.yaml";
    tree.write(path, format!("{{{{- if .Values.serverless }}}}\n{service}{{{{- end }}}}\n"));
    replace(
        &tree,
        path,
        "{{- toYaml .Values.resources | nindent 12 }}",
        "limits:\n              nvidia.com/gpu: 1",
    );
    tree.write("chart/values.yaml", "resources: {}\nserverless: false\n")
        .run(&["--write"])
        .success();
    assert_eq!(rules(&tree, &["--check"]), ["unsupported-kind"]);
    tree.run(&["--check"]).success();
    tree.write(VALUES, gpus(1) + "serverless: true\n").run(&["--check"]).exits(1);
}

#[test]
fn values_that_gpu2dra_makes_up_are_no_fault_of_the_chart() {
    let side = |side| {
        format!(
            "{side}:\n              cpu: 1\n              {{{{- if .Values.{side} }}}}\n              \
             nvidia.com/gpu: {{{{ .Values.{side} }}}}\n              {{{{- end }}}}"
        )
    };
    let apart = format!("{}\n            {}", side("requests"), side("limits"));
    let computed = r#"{{- $limits := dict }}{{ if .Values.gpus }}
            {{- $_ := set $limits "nvidia.com/gpu" .Values.gpus }}{{ end }}
            {{- toYaml (dict "limits" $limits) | nindent 12 }}"#;
    for resources in [&apart, computed] {
        let tree = chart();
        replace(&tree, TEMPLATE, "{{- toYaml .Values.resources | nindent 12 }}", resources);
        tree.write(VALUES, "{}\n").run(&["--write"]).success();
        assert_eq!(rules(&tree, &["--check"]), [""; 0], "{resources}");
        template(&tree, "gpus: 1\nlimits: 1\nrequests: 1\n");
    }
}
