//! A chart after its migration: other options, other values, and later edits.

use super::{HELPER, TEMPLATE, VALUES, chart, gpus, migrated, rendered, replace, rules, template};
use crate::support::fixture::Fixture;
use crate::support::tree::Tree;

fn prefix(tree: &Tree, helper: &str) -> String {
    tree.read(helper).split('"').nth(1).unwrap().to_owned()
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
    let words = || {
        let text = tree.read(TEMPLATE).replace(prefix(&tree, HELPER).trim_end_matches("claim"), "");
        Vec::from_iter(text.split_whitespace().map(str::to_owned))
    };
    let before = words();
    assert!(!tree.read(HELPER).contains("gaudi"));
    tree.write("clusters/lab.yaml", "resources: {limits: {habana.ai/gaudi: 2}}\n");
    assert_eq!(rules(&tree, &["--check"]), ["legacy-limit"]);
    tree.run(&["--write"]).success();
    assert!(tree.read(HELPER).contains("gaudi.intel.com"));
    assert_eq!(words(), before);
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
fn a_helper_that_is_written_anew_has_the_names_of_its_new_text() {
    let (renewed, fresh, options) = (migrated(), chart(), ["--write", "--topology", "numa"]);
    let usual = renewed.read(HELPER);
    renewed.run(&options).success();
    fresh.run(&options).success();
    assert_eq!(renewed.read(HELPER), fresh.read(HELPER));
    assert_eq!(template(&renewed, &gpus(2)), template(&fresh, &gpus(2)));
    renewed.run(&["--write", "--refresh"]).success();
    assert_eq!(renewed.read(HELPER), usual);
}

#[test]
fn only_a_refresh_takes_an_option_away() {
    let all: [&[&str]; 6] = [
        &["--topology", "numa"],
        &["--numa-node", "1"],
        &["--selector", "device.driver != '*/}}'"],
        &["--tolerate", "example.com/unhealthy"],
        &["--no-toleration"],
        &["--node-selector", "pool=dra"],
    ];
    for options in all {
        let tree = chart();
        tree.run(&[&["--write"], options].concat()).success();
        assert_eq!(rules(&tree, &[&["--check"], options].concat()), [""; 0]);
        let before = tree.files();
        assert_eq!(rules(&tree, &["--write"]), ["stale-helper"], "{options:?}");
        assert!(tree.files() == before, "{options:?}");
        let found = rules(&tree, &["--write", "--refresh"]);
        assert!(found.iter().any(|rule| rule == "dropped-option"), "{options:?}: {found:?}");
        assert_eq!(rules(&tree, &["--check"]), [""; 0], "{options:?}");
    }
}

#[test]
fn a_run_with_another_value_of_an_option_extends_nothing_and_still_checks() {
    let (tree, old, new) = (chart(), "--node-selector=pool=a", "--node-selector=pool=b");
    tree.run(&["--write", old]).success();
    let before = tree.files();
    tree.run(&["--write", new]).success();
    assert!(tree.files() == before);
    tree.run(&["--check", "--kube-version", "1.32"]).exits(1);

    tree.write("clusters/lab.yaml", "resources: {limits: {habana.ai/gaudi: 2}}\n");
    assert!(rules(&tree, &["--check", new]).iter().any(|rule| rule == "dropped-option"));
    tree.run(&["--write", old]).success();
    assert_eq!(rules(&tree, &["--check", old]), [""; 0]);
}

#[test]
fn namesakes_that_define_one_name_differently_are_told_apart() {
    let (tree, copy) = (Tree::empty(), chart());
    replace(&copy, TEMPLATE, "name: app", "name: {{ .Values.name }}");
    copy.run(&["--write", "--node-selector", "pool=a"]).success();
    tree.write("chart/Chart.yaml", "{apiVersion: v2, name: umbrella, version: 1.0.0}\n");
    tree.write("gpu2dra.toml", "node-selector = { pool = \"a\" }\n");
    for parent in ["one", "two"] {
        let folder = format!("chart/charts/{parent}");
        let manifest = format!("{{apiVersion: v2, name: {parent}, version: 1.0.0}}\n");
        tree.write(format!("{folder}/Chart.yaml"), manifest);
        tree.write(
            format!("{folder}/values.yaml"),
            format!("app:\n  name: {parent}\n  {}", gpus(1)),
        );
        for (path, text) in copy.files() {
            let Some(path) = path.strip_prefix("chart/") else { continue };
            let text = String::from_utf8(text).unwrap().replace("example.com/app", parent);
            tree.write(format!("{folder}/charts/app/{path}"), text);
        }
    }
    let images = || {
        let jobs = rendered(&tree, "{}").into_iter().filter(|object| object["kind"] == "Job");
        Vec::from_iter(
            jobs.map(|job| job["spec"]["template"]["spec"]["containers"][0]["image"].clone()),
        )
    };
    assert_eq!(images()[0], images()[1]);
    assert_eq!(rules(&tree, &["--check"]), ["stale-helper"; 2]);
    tree.run(&["--write"]).success();
    assert_eq!(images(), ["one", "two"]);
    let helper = |parent| format!("chart/charts/{parent}/charts/app/templates/_dra.tpl");
    assert_ne!(prefix(&tree, &helper("one")), prefix(&tree, &helper("two")));
    assert_eq!(rules(&tree, &["--check"]), [""; 0]);
}

#[test]
fn only_a_spec_that_changes_gets_another_name() {
    let name = |tree: &Tree, count| template(tree, &gpus(count))["metadata"]["name"].clone();
    let (usual, plain) = (migrated(), migrated());
    plain.run(&["--write", "--topology", "none"]).success();
    for tree in [&usual, &plain] {
        assert_eq!([name(tree, 1), name(tree, 9)], ["app-job-gpu-1", "app-job-gpu-9"]);
        assert!(name(tree, 2).as_str().unwrap().starts_with("app-job-gpu-2-"));
    }
    assert_ne!(name(&usual, 2), name(&plain, 2));
}

#[test]
fn another_count_in_the_values_needs_no_edit() {
    let tree = migrated();
    assert_eq!(rules(tree.write(VALUES, gpus(4)), &["--check"]), [""; 0]);
    let devices = &template(&tree, &gpus(4))["spec"]["spec"]["devices"];
    assert_eq!(devices["requests"][0]["firstAvailable"][0]["count"], 4);
}

#[test]
fn another_count_in_a_template_is_a_resize() {
    let literal = Fixture::named("helm/shapes").tree().read("templates/literal.yaml");
    let with_count = |count: &str| {
        let tree = chart();
        tree.write(VALUES, "{}\n").write(TEMPLATE, literal.replace("gpu: 2", count));
        tree.run(&["--write"]).success();
        tree
    };
    let tree = with_count("gpu: 2");
    replace(&tree, TEMPLATE, "gpu: 2", "gpu: 4");
    assert_eq!(rules(&tree, &["--check"]), ["legacy-limit"]);
    tree.run(&["--write"]).success();
    assert_eq!(tree.files(), with_count("gpu: 4").files());
}

#[test]
fn a_limit_beside_the_charts_claim_is_refused_with_the_way_to_resize() {
    let tree = migrated();
    replace(
        &tree,
        TEMPLATE,
        "nindent 12 }}\n",
        "nindent 12 }}\n            limits: {nvidia.com/gpu: 4}\n",
    );
    let output = tree.run(&["--check"]).exits(1);
    assert!(output.stdout.contains("to resize, remove this limit"), "{output}");
}

#[test]
fn one_refresh_also_serves_options_that_need_other_lines() {
    let (tree, options) = (migrated(), ["--node-selector", "pool=dra"]);
    let before = tree.files();
    let output = tree.run(&[&["--write"], &options[..]].concat()).success();
    assert!(output.stderr.contains("--refresh") && tree.files() == before, "{output}");
    tree.run(&[&["--write", "--refresh"], &options[..]].concat()).success();
    assert_eq!(rules(&tree, &[&["--check"], &options[..]].concat()), [""; 0]);
    assert_eq!(
        rendered(&tree, &gpus(1))[0]["spec"]["template"]["spec"]["nodeSelector"]["pool"],
        "dra"
    );
}

#[test]
fn a_chart_of_the_first_release_passes_until_it_is_refreshed_with_new_options() {
    let tree = Tree::empty();
    for (path, text) in Tree::copy_of("tests/released/migrated/chart").files() {
        tree.write(format!("chart/{path}"), text);
    }
    assert!(template(&tree, &gpus(2)).to_string().contains("gpuModuleID"));
    let single = template(&tree, &gpus(1))["metadata"]["name"].clone();
    tree.write("chart/large.yaml", gpus(2)).run(&["--check"]).success();
    tree.run(&["--write", "--refresh", "--topology", "numa"]).success();
    let devices = template(&tree, &gpus(2))["spec"]["spec"]["devices"].clone();
    assert_eq!(devices["constraints"][0]["requests"][0], "gpu");
    assert!(!devices.to_string().contains("gpuModuleID"));
    assert_eq!(template(&tree, &gpus(1))["metadata"]["name"], single);
}

#[test]
fn a_limit_that_only_made_up_values_reach_passes_the_check_once_it_is_migrated() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Release.Name }}\nspec:\n  containers:\n    \
               - name: main\n      resources:\n        limits:\n          memory: 1Gi\n          \
               {{- if and .Values.gpu.enabled (not .Values.gpu.emulated) }}\n          \
               nvidia.com/gpu: 1\n          {{- end }}\n";
    // Helm allows `_` in the name of a chart, and not in that of a release.
    let tree = Tree::with(&[
        ("Chart.yaml", "apiVersion: v2\nname: my_app\nversion: 1.0.0\n"),
        ("values.yaml", "gpu:\n  enabled: true\n  emulated: true\n"),
        ("templates/pod.yaml", pod),
    ]);
    assert_eq!(rules(&tree, &["--write"]), ["legacy-limit"]);
    tree.run(&["--check"]).success();
    tree.write("real.yaml", "gpu:\n  emulated: false\n").run(&["--check"]).success();
}

#[test]
fn every_schema_that_would_reject_the_switch_admits_it() {
    let closed = r#"{"additionalProperties": false, "properties": {"resources": {}}}"#;
    let tree = chart();
    tree.write("chart/values.schema.json", format!(r#"{{"allOf": [{closed}]}}"#));
    let dependency = "{name: app, alias: worker, version: '*', repository: 'file://../chart'}";
    tree.write(
        "parent/Chart.yaml",
        format!("name: parent\nversion: 1.0.0\ndependencies: [{dependency}]\n"),
    );
    tree.write("parent/values.schema.json", format!(r#"{{"properties": {{"worker": {closed}}}}}"#));
    tree.run(&["--write"]).success();
    for (chart, at) in [("chart", "/allOf/0"), ("parent", "/properties/worker")] {
        let text = tree.read(format!("{chart}/values.schema.json"));
        let schema: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert!(schema.pointer(&format!("{at}/properties/gpu2dra")).is_some(), "{text}");
    }
}
