//! otwld's `ollama`, which prints a limit or one claim from the switches below `ollama.gpu`.

use serde_json::{Value, json};

use super::pod::{ImpliedLimit, StandIn};
use crate::dra::node_toleration;
use crate::model::{Data, DataPath};
use crate::sources::release::values::{Operation, is_set};

const GPU: &str = "ollama.gpu";

/// The resources that the switches name, each with its count.
fn asked(gpu: &Value) -> Vec<(String, Value)> {
    let number = if is_set(&gpu["number"]) { gpu["number"].clone() } else { 1.into() };
    match gpu["type"].text() {
        _ if !is_set(&gpu["enabled"]) => Vec::new(),
        "nvidia" | "" if is_set(&gpu["mig"]["enabled"]) => (gpu["mig"]["devices"].entries())
            .map(|(profile, count)| (format!("nvidia.com/mig-{profile}"), count.clone()))
            .collect(),
        "nvidia" | "" => {
            let named = gpu["nvidiaResource"].as_str().filter(|name| !name.is_empty());
            vec![(named.unwrap_or("nvidia.com/gpu").into(), number)]
        }
        "amd" => vec![("amd.com/gpu".into(), number)],
        _ => Vec::new(),
    }
}

/// The chart tolerates the taints of NVIDIA's resources by itself, with a claim too.
fn own_tolerations(gpu: &Value) -> Vec<Value> {
    let resources = asked(gpu).into_iter().filter(|_| gpu["type"] != "amd");
    resources.map(|(resource, _)| node_toleration(&resource)).collect()
}

pub fn read(stand_in: &mut StandIn, values: &Value) {
    let (at, container) = (DataPath::ROOT.keys(GPU), stand_in.spec.key("containers").index(0));
    let gpu = at.get(values);
    let tolerations = [&own_tolerations(gpu), values["tolerations"].items()].concat();
    stand_in.spec.key("tolerations").set(&mut stand_in.object, tolerations.into());
    if !is_set(&gpu["draEnabled"]) {
        for (resource, count) in asked(gpu) {
            stand_in.imply(&container, ImpliedLimit { at: at.key("enabled"), resource, count });
        }
    } else if is_set(&gpu["enabled"]) && is_set(&gpu["draExistingClaimTemplate"]) {
        let claim =
            json!({"name": "gpu", "resourceClaimTemplateName": gpu["draExistingClaimTemplate"]});
        stand_in.spec.key("resourceClaims").set(&mut stand_in.object, json!([claim]));
        stand_in.share_claims(&container);
    }
}

/// Sets the switches, and takes out of `migrated` what they print. The chart's own template is not
/// used: it has no topology, and keeps its name when its count changes, which the API forbids.
pub fn write(stand_in: &StandIn, migrated: &mut Value, values: &mut Value) {
    let (gpu, claims) = (DataPath::ROOT.keys(GPU), stand_in.spec.key("resourceClaims"));
    let own = own_tolerations(gpu.get(values)).len();
    if let Some(Value::Array(tolerations)) = stand_in.spec.key("tolerations").get_mut(migrated) {
        tolerations.drain(..own.min(tolerations.len()));
    }
    let template = claims.get(migrated)[0]["resourceClaimTemplateName"].clone();
    Operation::Remove.apply(migrated, &claims);
    Operation::Remove.apply(migrated, &stand_in.spec.key("containers").index(0).key("resources"));
    // Without the name of a template the chart would print its own.
    if !template.is_string() {
        return;
    }
    if !is_set(gpu.key("enabled").get(values)) {
        gpu.key("enabled").set(values, true.into());
        // `nvidia` would also set PATH, and `amd` would pick another image.
        gpu.key("type").set(values, "dra".into());
    }
    gpu.key("draEnabled").set(values, true.into());
    gpu.key("draExistingClaimTemplate").set(values, template);
    // It would look like a way to resize, and no longer does anything.
    Operation::Remove.apply(values, &gpu.key("number"));
}
