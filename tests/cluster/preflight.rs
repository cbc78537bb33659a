//! What preflight finds in a repository, and what it says about the cluster.

use serde_json::{Value, json};

use super::{assert_mentions, inventory, pod, report, tree};
use crate::support::devices::{NUMA_NODE, Node, PCIE_ROOT};
use crate::support::objects::{items, text, to_yaml};
use crate::support::process::Run;
use crate::support::tree::Tree;
use crate::support::workloads::container;

#[test]
fn the_text_has_the_cluster_its_drawings_and_the_table() {
    let nodes = [
        Node::nvswitch("h1"),
        Node::nvswitch("h2"),
        Node::nvswitch("h3"),
        Node::pcie("l40s"),
        Node::mig("mig"),
        Node::neuron("trn"),
    ];
    let mut cluster = inventory(&nodes);
    let l40s = cluster.iter_mut().find(|object| object["metadata"]["name"] == "l40s").unwrap();
    l40s["status"]["allocatable"]["nvidia.com/gpu"] = json!("8");
    let pods = [2, 5, 9].map(|gpus| {
        let mut pod = pod(gpus);
        pod["metadata"]["name"] = format!("gpus-{gpus}").into();
        pod
    });
    let output = tree(&cluster, &pods).run(&["preflight", "--devices=devices.yaml"]).exits(1);
    insta::assert_snapshot!("text", output.stdout);
}

#[test]
fn a_workload_is_judged_alike_before_and_after_its_migration() {
    let tree = tree(&inventory(&[Node::nvswitch("a"), Node::pcie("b")]), &[pod(2)]);
    let expected = json!([{
        "kind": "Pod", "name": "app", "path": "app.yaml",
        "fits": true, "tier": "nvlink", "nodes": ["a", "b"], "reason": null,
    }]);
    let files = tree.files();
    assert_eq!(report(&tree, &[])["workloads"], expected);
    assert_eq!(tree.files(), files);
    tree.run(&["--write"]).success();
    assert_eq!(report(&tree, &[])["workloads"], expected);

    let mut piped = tree.command(&["preflight", "-", "--devices=devices.yaml", "--format=json"]);
    assert_eq!(
        piped.run_with_stdin(tree.read("app.yaml")).success().json()["workloads"][0]["tier"],
        "nvlink"
    );
}

#[test]
fn path_limits_the_workloads_and_not_where_their_templates_are() {
    let tree = tree(&inventory(&[Node::pcie("a")]), &[pod(2)]);
    tree.run(&["--write"]).success();
    let migrated = tree.read("app.yaml");
    let (template, pod) = migrated.split_once("---\n").unwrap();
    tree.write("gpu2dra.toml", "").write("app.yaml", pod).write("apps/app.yaml", pod);
    assert_mentions(
        &text(&report(&tree, &["apps"])["workloads"][0]["reason"]),
        "is not in this repository",
    );

    tree.write("claims/two.yaml", template);
    let rows = &report(&tree, &["apps"])["workloads"];
    assert_eq!((items(rows).len(), &rows[0]["tier"]), (1, &json!("pcie")));

    let larger = template.replace("count: 2", "count: 9");
    tree.write("more/two.yaml", &larger);
    assert_mentions(
        &text(&report(&tree, &["apps"])["workloads"][0]["reason"]),
        "several different",
    );
    tree.write("apps/two.yaml", &larger);
    assert_eq!(report(&tree, &["apps"])["workloads"][0]["fits"], false);
}

#[test]
fn each_overlay_is_judged_with_its_patches() {
    let overlay = |pool: &str| {
        let patch = json!([{"op": "add", "path": "/spec/nodeSelector", "value": {"pool": pool}}]);
        let patches = [json!({"target": {"kind": "Pod"}, "patch": patch.to_string()})];
        to_yaml(&[json!({"resources": ["../base"], "patches": patches})])
    };
    let tree = Tree::with(&[
        ("devices.yaml", &to_yaml(&inventory(&[Node::pcie("a").labelled("pool", "prod")]))),
        ("base/app.yaml", &to_yaml(&[pod(1)])),
        ("base/kustomization.yaml", "resources: [app.yaml]\n"),
        ("prod/kustomization.yaml", &overlay("prod")),
        ("test/kustomization.yaml", &overlay("test")),
    ]);
    let report = report(&tree, &[]);
    let rows = items(&report["workloads"]).iter().map(|row| json!([row["variant"], row["fits"]]));
    assert_eq!(rows.collect::<Value>(), json!([["prod", true], ["test", false]]));
}

const CHART_POD: &str = "apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-app
spec:
  {{- if .Values.spot }}
  nodeSelector:
    pool: spot
  {{- end }}
  containers:
    - name: main
      image: app
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
";

/// The only row for a chart with one template, on a node with eight GPUs.
fn chart_row(template: &str, gpus: usize, spot: bool) -> Value {
    let tree = tree(&inventory(&[Node::pcie("a")]), &[]);
    let values = json!({"spot": spot, "resources": {"limits": {"nvidia.com/gpu": gpus}}});
    tree.write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n")
        .write("chart/values.yaml", to_yaml(&[values]))
        .write("chart/templates/pod.yaml", template);
    let report = report(&tree, &[]);
    let [row] = items(&report["workloads"]) else { panic!("{report}") };
    row.clone()
}

#[test]
fn a_chart_is_judged_by_what_it_renders() {
    assert_eq!(chart_row(CHART_POD, 2, false)["tier"], "pcie");
    assert_eq!(chart_row(CHART_POD, 9, false)["fits"], false);
    let spot = chart_row(CHART_POD, 2, true);
    assert_eq!(spot["fits"], false);
    assert_mentions(&text(&spot["reason"]), "its node selector pool=spot");
}

#[test]
fn a_chart_is_unknown_only_where_a_doubt_touches_the_placement() {
    let missing = r#"{{ include "missing" . }}"#;
    let image = CHART_POD.replace("image: app", &format!("image: {missing}"));
    assert_eq!(chart_row(&image, 2, false)["tier"], "pcie");

    // A limit beside such a doubt would be refused, so this chart writes its claim itself.
    let own = "      resources: {claims: [{name: gpu}]}\n  resourceClaims: [{name: gpu, resourceClaimTemplateName: own}]\n---\n\
               apiVersion: resource.k8s.io/v1\nkind: ResourceClaimTemplate\nmetadata: {name: own}\n\
               spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com, count: COUNT}}]}}}\n";
    let pod = CHART_POD
        .split("      resources:")
        .next()
        .unwrap()
        .replace("pool: spot", &format!("pool: {missing}"));
    let row_for = |count: &str| chart_row(&(pod.clone() + &own.replace("COUNT", count)), 0, true);
    let row = row_for("2");
    assert_eq!(row["fits"], Value::Null);
    assert_mentions(&text(&row["reason"]), "its `nodeSelector` is not known");
    assert_eq!(row_for("9")["fits"], false);
}

#[test]
fn a_workload_with_several_pod_specs_needs_them_all() {
    let job = |gpus: [usize; 2]| {
        let [master, worker] = gpus.map(|gpus| json!({"template": {"spec": {"containers": [container("pytorch", "nvidia.com/gpu", gpus)]}}}));
        let spec = json!({"pytorchReplicaSpecs": {"Master": master, "Worker": worker}});
        let job = json!({"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "app"}, "spec": spec});
        report(&tree(&inventory(&[Node::pcie("a")]), &[job]), &[])["workloads"].take()
    };
    assert_eq!(job([2, 4])[0]["tier"], "numa");
    assert_eq!(job([2, 9])[0]["reason"], "needs 9 GPUs; the largest node has 8");
}

#[test]
fn nothing_is_left_out_in_silence() {
    let mut custom = pod(1);
    custom["kind"] = json!("Gadget");
    let tree = tree(&inventory(&[Node::pcie("a")]), &[custom]);
    tree.write("broken.yaml", "limits: {nvidia.com/gpu: 1\n");
    let output = tree.run(&["preflight", "--devices=devices.yaml"]).success();
    assert_mentions(&output.stdout, "unknown  -     keeps its limit (unknown-kind)");
    assert_mentions(&output.stderr, "broken.yaml:");
}

#[test]
fn the_suggested_configuration_makes_workloads_fit() {
    let mut node = Node::pcie("a");
    node.devices
        .iter_mut()
        .for_each(|gpu| gpu.attributes.retain(|name, _| name != NUMA_NODE && name != PCIE_ROOT));
    let mut cluster = inventory(&[node]);
    cluster[0]["metadata"]["name"] = json!("whole-gpus");
    let tree = tree(&cluster, &[pod(2)]);
    let before = report(&tree, &[]);
    assert_eq!(before["workloads"][0]["reason"], "the cluster has no DeviceClass gpu.nvidia.com");
    let config = text(&before["cluster"]["config"]);
    assert_eq!(
        config,
        "kube-version = \"1.34\"\ntopology = \"none\"\n[device-classes]\n\"nvidia.com/gpu\" = \"whole-gpus\"\n"
    );
    tree.write("gpu2dra.toml", config);
    assert_eq!(report(&tree, &[])["workloads"][0]["fits"], true);
}

#[test]
fn names_from_the_cluster_cannot_drive_the_terminal() {
    let mut node = Node::mig("a\u{1b}[2J");
    node.devices[0] =
        node.devices[0].clone().with("productName", "\u{1b}[2J").with("profile", "\u{7}");
    let output =
        tree(&inventory(&[node]), &[pod(1)]).run(&["preflight", "--devices=devices.yaml"]).exits(1);
    assert!(!output.stdout.contains(['\u{1b}', '\u{7}']), "{:?}", output.stdout);
}
