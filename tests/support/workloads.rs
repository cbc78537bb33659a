//! Builds valid workloads of the built-in kinds around a pod spec.

use serde_json::{Value, json};

pub const KINDS: [&str; 9] = [
    "Pod",
    "PodTemplate",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
];

pub fn container(name: &str, resource: &str, count: impl Into<Value>) -> Value {
    json!({"name": name, "image": "app", "resources": {"limits": {resource: count.into()}}})
}

/// Its pods carry the label `app: NAME`.
pub fn of_kind(kind: &str, name: &str, mut pod_spec: Value) -> Value {
    if kind.ends_with("Job") {
        pod_spec["restartPolicy"] = json!("Never");
    }
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec});
    let job = json!({"template": template});
    let (api_version, field, body) = match kind {
        "Pod" => ("v1", "spec", pod_spec),
        "PodTemplate" => ("v1", "template", template),
        "ReplicationController" => ("v1", "spec", job),
        "Job" => ("batch/v1", "spec", job),
        "CronJob" => {
            let spec =
                json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": job}});
            ("batch/v1", "spec", spec)
        }
        _ => {
            ("apps/v1", "spec", json!({"selector": {"matchLabels": labels}, "template": template}))
        }
    };
    let metadata = json!({"name": name, "labels": labels});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, field: body})
}

/// One that runs this many pods at once, each with a limit for NVIDIA GPUs.
pub fn replicated(kind: &str, name: &str, pods: usize, gpus: usize) -> Value {
    let spec = json!({"containers": [container("main", "nvidia.com/gpu", gpus)]});
    let mut workload = of_kind(kind, name, spec);
    workload["spec"][if kind == "Job" { "parallelism" } else { "replicas" }] = pods.into();
    workload
}
