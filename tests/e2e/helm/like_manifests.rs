//! A chart's helper looks up what gpu2dra decides in Rust. For the same pods, the two must agree.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::template;
use crate::support::objects::{self, text};
use crate::support::tools::Version;
use crate::support::tree::{Tree, filter};

const GPU: &str = "nvidia.com/gpu";
const RESOURCES: [&str; 9] = [
    GPU,
    "nvidia.com/mig-1g.10gb",
    "nvidia.com/mig-1g.24gb.me.all",
    "amd.com/gpu",
    "habana.ai/gaudi",
    "gpu.intel.com/i915",
    "gpu.intel.com/xe",
    "google.com/tpu",
    "aws.amazon.com/neuron",
];

/// Fields of a pod that takes the usual form.
const ONE_CONTAINER: PodSource = PodSource {
    metadata: "",
    after_container: "
  {{- with $pod.nodeName }}
  nodeName: {{ . }}
  {{- end }}
  {{- with $pod.schedulerName }}
  schedulerName: {{ . }}
  {{- end }}
  {{- with $pod.tolerations }}
  tolerations:
    {{- toYaml . | nindent 4 }}
  {{- end }}",
};

/// Fields of a pod that takes the converter.
const ANY_POD: PodSource = PodSource {
    metadata: "
  labels: {{ toJson $pod.labels }}
  annotations: {{ toJson $pod.annotations }}",
    after_container: r#"
    {{- with $pod.sidecars }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with omit $pod "labels" "annotations" "resources" "sidecars" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}"#,
};

#[derive(Clone, Copy, PartialEq)]
struct PodSource {
    metadata: &'static str,
    after_container: &'static str,
}

impl PodSource {
    /// A template that prints each of the pods in the values.
    fn template(self) -> String {
        let start = "\
{{- range $name, $pod := .Values.pods }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}";
        let container = "
spec:
  containers:
    - name: main
      resources:
        {{- toYaml $pod.resources | nindent 8 }}";
        [start, self.metadata, container, self.after_container, "\n{{- end }}\n"].concat()
    }
}

/// Compares two streams but for the names of claims and templates, and the order of their lists.
#[track_caller]
pub fn assert_alike(expected: &str, found: &str) {
    let (expected, found) = (nameless(expected), nameless(found));
    assert_eq!(expected.len(), found.len());
    for (expected, found) in expected.iter().zip(&found) {
        assert_eq!(expected, found, "--- expected\n{expected:#}\n--- found\n{found:#}");
    }
}

fn nameless(stream: &str) -> Vec<Value> {
    let is_template = |object: &Value| object["kind"] == "ResourceClaimTemplate";
    let (templates, mut others): (Vec<_>, Vec<_>) =
        objects::parse(stream).into_iter().partition(is_template);
    others.iter_mut().for_each(|object| resolve(object, &templates, &[]));
    others
}

/// Puts a template's content wherever it is named, with the containers that share it, and drops what is empty.
fn resolve(value: &mut Value, templates: &[Value], pod_claims: &[Value]) {
    if let Some(name) = value.get("resourceClaimTemplateName").filter(|name| *name != "own") {
        let mut found = templates
            .iter()
            .find(|template| template["metadata"]["name"] == *name)
            .unwrap_or_else(|| panic!("no template is named {name}"))
            .clone();
        found["metadata"]["name"].take();
        // Only a manifest's templates take their workload's labels, for `kubectl apply -l`.
        found["metadata"]["labels"].take();
        // Only a chart's templates are kept after an upgrade.
        if let Some(annotations) = found["metadata"]["annotations"].as_object_mut() {
            annotations.remove("helm.sh/resource-policy");
        }
        *value = json!({"template": found, "users": value["users"]});
    }
    let containers =
        [objects::items(&value["initContainers"]), objects::items(&value["containers"])].concat();
    for entry in value.get_mut("resourceClaims").and_then(Value::as_array_mut).into_iter().flatten()
    {
        let uses = |container: &&Value| {
            objects::items(&container["resources"]["claims"])
                .iter()
                .any(|claim| claim["name"] == entry["name"])
        };
        entry["users"] =
            containers.iter().filter(uses).map(|container| container["name"].clone()).collect();
    }
    let own = value.get("resourceClaims").map(|claims| objects::items(claims).to_vec());
    let pod_claims = own.as_deref().unwrap_or(pod_claims);
    for claim in value.get_mut("claims").and_then(Value::as_array_mut).into_iter().flatten() {
        *claim = pod_claims.iter().find(|entry| entry["name"] == claim["name"]).unwrap().clone();
    }
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| resolve(item, templates, pod_claims))
        }
        Value::Object(entries) => {
            entries.retain(|key, entry| {
                resolve(entry, templates, pod_claims);
                if let ("claims" | "resourceClaims" | "tolerations", Value::Array(items)) =
                    (key.as_str(), &mut *entry)
                {
                    items.sort_by_key(Value::to_string);
                }
                ![Value::Null, json!({}), json!([])].contains(entry)
            });
            entries.sort_keys();
        }
        _ => {}
    }
}

/// Migrates a chart that has seen only one pod, renders `pods` with it, and returns how many got claims.
fn compare(source: PodSource, options: &[&str], pods: &[Value], version: Version) -> usize {
    let chart = || {
        let values = "pods: {seen: {resources: {limits: {nvidia.com/gpu: 1}}}}\n";
        Tree::with(&[
            ("Chart.yaml", "{apiVersion: v2, name: pods, version: 1.0.0}\n"),
            ("values.yaml", values),
            ("templates/pods.yaml", &source.template()),
        ])
    };
    let (old, new) = (chart(), chart());
    let written = new.run(&[&["--write", "--all-charts"], options].concat()).success();
    let is_converted = new.read("templates/pods.yaml").contains(".convert\"");
    assert_eq!(
        is_converted,
        source == ANY_POD || options.contains(&"--node-selector"),
        "{written}"
    );
    assert!(new.read("templates/_dra.tpl").lines().all(|line| line.len() <= 120), "{options:?}");

    let mut values = json!({"pods": {"seen": {"resources": {"limits": {GPU: 0}}}}});
    pods.iter()
        .enumerate()
        .for_each(|(at, pod)| values["pods"][format!("pod-{at:03}")] = pod.clone());
    let file = old.write("given.json", text(&values)).join("given.json");
    let args = ["--values", file.to_str().unwrap()];
    let found = template(version, &new, &args);
    assert_alike(&filter(&template(version, &old, &args), options), &found);
    objects::parse(&found)
        .iter()
        .filter(|object| {
            text(&object["spec"]["containers"]).contains("claims")
                || text(&object["spec"]["initContainers"]).contains("claims")
        })
        .count()
}

fn limit(resource: &str, count: impl Into<Value>) -> Value {
    json!({"resources": {"limits": {resource: count.into(), "cpu": 1}}})
}

fn two_gpus_with(key: &str, value: Value) -> Value {
    let mut pod = limit(GPU, 2);
    pod[key] = value;
    pod
}

fn every_vendor_and_count() -> Vec<Value> {
    RESOURCES
        .iter()
        .flat_map(|resource| [1, 2, 3, 4, 8, 9, 16, 32].map(|count| limit(resource, count)))
        .collect()
}

#[test]
fn every_vendor_and_count_gets_the_same_claim() {
    let mut pods = every_vendor_and_count();
    pods.extend(["2", "8000m"].map(|count| limit(GPU, count)));
    for (source, version) in [(ONE_CONTAINER, Version::V1_32), (ANY_POD, Version::V1_34)] {
        assert_eq!(compare(source, &[], &pods, version), pods.len());
    }
}

#[test]
fn options_shape_the_same_claim() {
    let mut pods = every_vendor_and_count();
    pods.push(two_gpus_with("schedulerName", json!("volcano")));
    let selector = format!(
        r#"device.attributes["gpu.nvidia.com"].productName != '{{{{ fail "text" }}}}'{}"#,
        " && true".repeat(30)
    );
    let cases: [&[&str]; 9] = [
        &["--kube-version", "1.32"],
        &["--kube-version", "1.33", "--tolerate", "example.com/unhealthy:NoExecute:30"],
        &["--topology", "nvlink"],
        &["--topology", "numa"],
        &["--topology", "pcie", "--tolerate", "example.com/unhealthy"],
        &["--topology", "none", "--no-toleration"],
        &["--numa-node", "1"],
        &["--selector", &selector],
        &["--node-selector", "pool=dra"],
    ];
    for (at, options) in cases.into_iter().enumerate() {
        assert!(compare(ONE_CONTAINER, options, &pods, Version::ALL[at % 2]) > 8, "{options:?}");
    }
}

#[test]
fn generated_containers_share_the_same_claims() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut below = |bound: u32| random.next_u32() % bound;
    let mut pods = Vec::new();
    for _ in 0..150 {
        let mut container = |name: String, may_restart: bool| {
            let mut container = json!({"name": name, "resources": {"limits": {}}});
            for _ in 0..=below(5) / 4 {
                container["resources"]["limits"]
                    [[GPU, GPU, GPU, "amd.com/gpu"][below(4) as usize]] = (1 + below(4)).into();
            }
            if may_restart && below(4) == 0 {
                container["restartPolicy"] = "Always".into();
            }
            container
        };
        let mut pod = json!({"resources": container(String::new(), false)["resources"]});
        pod["initContainers"] =
            (0..pods.len() % 4).map(|at| container(format!("init-{at}"), true)).collect();
        pod["sidecars"] =
            (0..pods.len() % 3).map(|at| container(format!("side-{at}"), false)).collect();
        pods.push(pod);
    }
    for version in Version::ALL {
        assert_eq!(compare(ANY_POD, &[], &pods, version), pods.len());
    }
}

#[test]
fn a_hazard_that_the_template_can_print_keeps_the_limit() {
    let pods = [
        two_gpus_with("schedulerName", json!("homegrown")),
        two_gpus_with("nodeName", json!("gpu-1")),
        json!({"resources": {"limits": {GPU: 1, "nvidia.com/gpumem": 3000}}}),
        json!({"resources": {"limits": {GPU: 1, "aliyun.com/gpu-mem": "3Gi"}}}),
        json!({"resources": {"requests": {GPU: 2}}}),
        limit("nvidia.com/mig-1g.5gb.shared", 1),
        limit(GPU, 33),
        limit(GPU, "500m"),
        limit(GPU, -1),
    ];
    for source in [ONE_CONTAINER, ANY_POD] {
        assert_eq!(compare(source, &[], &pods, Version::V1_34), 0);
        assert_eq!(compare(source, &["--allow", "unknown-scheduler"], &pods, Version::V1_32), 1);
    }
}

#[test]
fn other_fields_of_the_pod_are_respected() {
    let mut pods = vec![
        two_gpus_with("schedulerName", json!("volcano")),
        two_gpus_with("tolerations", json!([{"operator": "Exists"}])),
        two_gpus_with("tolerations", json!([{"key": GPU, "operator": "Exists"}])),
        two_gpus_with(
            "tolerations",
            json!([{"key": GPU, "operator": "Exists", "effect": "NoExecute"}]),
        ),
        two_gpus_with("tolerations", json!([{"key": GPU, "operator": "Equal", "value": "a"}])),
        json!({"resources": {"limits": {GPU: 1, "amd.com/gpu": 0, "nvidia.com/hostdev": 1}, "requests": {GPU: "1"}}}),
    ];
    assert_eq!(compare(ONE_CONTAINER, &[], &pods, Version::V1_34), pods.len());
    pods.extend([
        two_gpus_with("labels", json!({"kueue.x-k8s.io/queue-name": "research"})),
        two_gpus_with(
            "resourceClaims",
            json!([{"name": "gpu", "resourceClaimTemplateName": "own"}]),
        ),
        two_gpus_with("annotations", json!({"helm.sh/hook": "test", "note": "a\nb\n"})),
        two_gpus_with(
            "annotations",
            json!({"helm.sh/hook": "pre-install", "helm.sh/hook-weight": "-3"}),
        ),
        two_gpus_with("annotations", json!({"argocd.argoproj.io/sync-wave": "-1"})),
    ]);
    assert_eq!(compare(ANY_POD, &[], &pods, Version::V1_34), pods.len());
}
