//! Values that gpu2dra had not seen when it migrated a chart.

use serde_json::{Value, json};

use super::{TEMPLATE, VALUES, chart, gpus, rendered, replace, template};
use crate::support::objects::of_kind;

const RESOURCES: &str = "{{- toYaml .Values.resources | nindent 12 }}";

fn pod(objects: &[Value]) -> &Value {
    &of_kind(objects, "Job")[0]["spec"]["template"]["spec"]
}

#[test]
fn a_container_that_is_switched_on_later_gets_a_claim_too() {
    let sidecar = "{{ define \"side\" }}\n- name: side\n  resources: {{ toJson .Values.resources }}\n{{ end }}";
    for more in [
        "{{- if .Values.names }}{{ include \"side\" . | nindent 8 }}{{ end }}",
        "{{- range .Values.names }}\n        - name: {{ .name }}\n          \
         resources: {{ toJson (.resources | default $.Values.resources) }}\n        {{- end }}",
    ] {
        let tree = chart();
        tree.write("chart/templates/_side.tpl", sidecar);
        replace(&tree, TEMPLATE, RESOURCES, &format!("{RESOURCES}\n        {more}"));
        tree.run(&["--write"]).success();
        let objects = rendered(&tree, &(gpus(1) + "names: [{name: side}]\n"));
        assert_eq!(pod(&objects)["resourceClaims"].as_array().map(Vec::len), Some(2), "{more}");
    }
}

#[test]
fn each_container_of_a_list_in_the_values_gets_a_claim() {
    let tree = chart();
    let job = tree.read(TEMPLATE);
    let (above, _) = job.split_once("        - name: main").unwrap();
    let item = |name| json!({"name": name, "resources": {"limits": {"nvidia.com/gpu": 1}}});
    tree.write(
        TEMPLATE,
        format!("{above}        {{{{- toYaml .Values.containers | nindent 8 }}}}\n"),
    );
    tree.write("chart/values.yaml", format!("containers: [{}]\n", item("a"))).write(VALUES, "{}\n");
    tree.run(&["--write"]).success();
    let objects = rendered(&tree, &format!("containers: [{}, {}]\n", item("a"), item("b")));
    assert_eq!(pod(&objects)["resourceClaims"].as_array().map(Vec::len), Some(2));
}

#[test]
fn a_field_after_an_included_workload_stays_in_its_pod() {
    let tree = chart();
    let job = format!("{{{{ define \"job\" -}}}}\n{}{{{{- end }}}}\n", tree.read(TEMPLATE));
    let more = "{{- with .Values.pool }}\n      nodeSelector: {pool: {{ . }}}\n{{- end }}\n";
    tree.write("chart/templates/_job.tpl", job);
    tree.write(TEMPLATE, format!("{{{{ include \"job\" . }}}}\n{more}"))
        .run(&["--write"])
        .success();
    let objects = rendered(&tree, &(gpus(1) + "pool: large\n"));
    assert_eq!(pod(&objects)["nodeSelector"]["pool"], "large");
    assert!(pod(&objects)["resourceClaims"].is_array());
}

#[test]
fn values_that_the_template_changes_inside_the_pod_reach_the_claim() {
    let merge = "{{- $_ := mergeOverwrite .Values.resources (.Values.override | default dict) }}";
    for action in [merge, r#"{{- include "adjust" . }}"#, r#"{{- include (lower "Adjust") . }}"#] {
        let tree = chart();
        tree.write(
            "chart/templates/_adjust.tpl",
            format!(r#"{{{{ define "adjust" }}}}{merge}{{{{ end }}}}"#),
        );
        replace(
            &tree,
            TEMPLATE,
            "          resources:",
            &format!("          {action}\n          resources:"),
        );
        tree.run(&["--write"]).success();
        let values = gpus(2) + "override: {limits: {nvidia.com/gpu: 1}}\n";
        let request = &template(&tree, &values)["spec"]["spec"]["devices"]["requests"][0];
        assert_eq!(request["exactly"]["count"], 1, "{action}");
    }
}

#[test]
fn a_template_never_shares_a_document_with_the_object_after_a_closing_separator() {
    let job =
        chart().read(TEMPLATE).replace("name: app", "name: {{ .name }}").replace(".Values.", ".");
    let each = "{{- range .Values.jobs }}";
    for (text, is_in_place) in [
        (format!("{each}\n{job}---\n{{{{- end }}}}\n"), true),
        (format!("{each}\n{job}{{{{- if .name }}}}\n---\n{{{{- end }}}}\n{{{{- end }}}}\n"), false),
    ] {
        let tree = chart();
        let one = format!("jobs:\n  - name: a\n    {}", gpus(1));
        tree.write(TEMPLATE, &text).write("chart/values.yaml", &one).write(VALUES, "{}\n");
        tree.run(&["--write"]).success();
        assert_eq!(!tree.read(TEMPLATE).contains("convert"), is_in_place, "{text}");
        let objects = rendered(&tree, &format!("{one}  - name: b\n    {}", gpus(1)));
        let count = |kind| objects.iter().filter(|object| object["kind"] == kind).count();
        assert_eq!([count("Job"), count("ResourceClaimTemplate")], [2, 2], "{text}");
    }
}

#[test]
fn a_kserve_service_keeps_its_limit_where_unseen_values_make_it_serverless() {
    let service = "apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: demo
  annotations:
    serving.kserve.io/deploymentMode: {{ .Values.mode | default \"Standard\" }}
spec:
  predictor:
    containers:
      - name: kserve-container
        resources: {{ toJson .Values.resources }}
";
    let tree = chart();
    tree.write(TEMPLATE, service).run(&["--write"]).success();
    for (mode, has_claim) in [("Standard", true), ("RawDeployment", true), ("Serverless", false)] {
        let objects = rendered(&tree, &format!("mode: {mode}\n{}", gpus(1)));
        let predictor = &objects[0]["spec"]["predictor"];
        let limit = &predictor["containers"][0]["resources"]["limits"]["nvidia.com/gpu"];
        assert_eq!(predictor["resourceClaims"].is_array(), has_claim, "{mode}");
        assert_eq!(limit.is_null(), has_claim, "{mode}");
    }
}
