//! Claims and pods as a cluster has them, in the namespace `default`.

use serde_json::{Value, json};

/// The claim of `pod`, which holds these GPUs of a node.
pub fn claim_on(pod: &str, node: &str, gpus: &[usize]) -> Value {
    let result =
        |gpu| json!({"driver": "gpu.nvidia.com", "pool": node, "device": format!("gpu-{gpu}")});
    let request = json!({"exactly": {"deviceClassName": "gpu.nvidia.com", "count": gpus.len()}});
    json!({
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": {
            "name": format!("{pod}-gpu"),
            "namespace": "default",
            "ownerReferences": [{"kind": "Pod", "name": pod}],
        },
        "spec": {"devices": {"requests": [request]}},
        "status": {
            "allocation": {"devices": {"results": gpus.iter().map(result).collect::<Value>()}},
            "reservedFor": [{"resource": "pods", "name": pod}],
        },
    })
}

pub fn pod_of((kind, owner): (&str, &str), name: &str, node: &str, template: &str) -> Value {
    let owners = [json!({"kind": kind, "name": owner, "controller": true})];
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "ownerReferences": owners},
        "spec": {"nodeName": node, "resourceClaims": [{"resourceClaimTemplateName": template}]},
    })
}
