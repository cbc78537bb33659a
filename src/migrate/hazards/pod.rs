//! Hazards that the pod spec shows by itself.

use super::*;

/// Node labels that come from the device plugin's stack.
const LABELLER_PREFIXES: [&str; 4] =
    ["nvidia.com/gpu.", "nvidia.com/cuda.", "nvidia.com/mig", "amd.com/gpu."];
const VISIBLE: &str = "NVIDIA_VISIBLE_DEVICES";

pub(super) fn review(pod: &AssessedPod, review: &mut Assessment) {
    let checks = [
        node_name,
        windows,
        runtime,
        autopilot,
        pool_conflict,
        visible_devices,
        priority,
        node_labels,
        rollout,
    ];
    let wishes = pod.wishes();
    checks
        .iter()
        .filter_map(|check| check(pod, &wishes))
        .for_each(|problem| review.raise(pod, problem));
}

fn node_name(pod: &AssessedPod, _: &[Wish]) -> Option<Problem> {
    let (name, at) = pod.field("nodeName");
    if pod.object["kind"] == "Pod"
        && pod.file.parent().is_some_and(|folder| folder.ends_with("etc/kubernetes/manifests"))
    {
        return Some(Problem::new(
            &NODE_NAME,
            DataPath::ROOT,
            "a static pod cannot have claims",
            "run it as a DaemonSet, or keep its limit",
        ));
    }
    (!name.is_null() && name != "").then(|| {
        let help = "replace `nodeName` with a node selector on `kubernetes.io/hostname`";
        Problem::new(
            &NODE_NAME,
            at,
            "`nodeName` bypasses the scheduler, so a claim would never be allocated",
            help,
        )
    })
}

fn windows(pod: &AssessedPod, wishes: &[Wish]) -> Option<Problem> {
    let (os, at) = pod.field("os.name");
    let selected = wishes
        .iter()
        .find(|wish| wish.key.ends_with("kubernetes.io/os") && wish.values == ["windows"]);
    let at = (os == "windows").then_some(at).or(selected.map(|wish| wish.at.clone()))?;
    Some(Problem::new(
        &WINDOWS,
        at,
        "the pod runs on Windows, whose kubelet has no DRA",
        "keep the limit, with `# gpu2dra: ignore[windows]`",
    ))
}

fn runtime(pod: &AssessedPod, _: &[Wish]) -> Option<Problem> {
    let (name, at) = pod.field("runtimeClassName");
    if ["gvisor", "runsc", "kata"].iter().any(|sandbox| name.text().contains(sandbox)) {
        let message = format!(
            "the runtime `{}` is a sandbox, in which a claim does not confine the pod to its devices",
            name.text()
        );
        return Some(Problem::new(&SANDBOXED_RUNTIME, at, message, "keep the limit"));
    }
    (name == "nvidia").then(|| {
        Problem::new(
            &RUNTIME_CLASS,
            at,
            "`runtimeClassName: nvidia` is kept",
            "make sure that the DRA nodes have this RuntimeClass",
        )
    })
}

fn autopilot(pod: &AssessedPod, wishes: &[Wish]) -> Option<Problem> {
    let selected = wishes
        .iter()
        .find(|wish| wish.key == "cloud.google.com/compute-class")
        .map(|wish| wish.at.clone());
    let annotated = || {
        pod.metadata("annotations")
            .into_iter()
            .find(|(key, _)| key.starts_with("autopilot.gke.io/"))
            .map(|(_, at)| at)
    };
    let message =
        "the pod is set up for GKE Autopilot or a compute class, whose nodes do not support DRA";
    Some(Problem::new(
        &AUTOPILOT,
        selected.or_else(annotated)?,
        message,
        "move it to a standard node pool that runs the DRA driver",
    ))
}

fn pool_conflict(pod: &AssessedPod, wishes: &[Wish]) -> Option<Problem> {
    let excludes =
        |wish: &Wish, value: &str| !wish.values.is_empty() && !wish.values.contains(&value);
    pod.settings.node_selector.iter().find_map(|(key, value)| {
        let wish = wishes.iter().rfind(|wish| wish.key == key && excludes(wish, value))?;
        let message = format!(
            "`--node-selector {key}={value}` contradicts the pod, which asks for `{}`",
            wish.values.join(", ")
        );
        Some(Problem::new(
            &NODE_SELECTOR_CONFLICT,
            wish.at.clone(),
            message,
            "change the pod's own selector, or label the new pool with another key",
        ))
    })
}

fn visible_devices(pod: &AssessedPod, _: &[Wish]) -> Option<Problem> {
    let is_nvidia = pod.devices.iter().any(|(device, _)| device.row.vendor == "nvidia");
    let mention = |container: &&DataPath| {
        [("env", "name"), ("command", ""), ("args", "")].into_iter().find_map(|(list, key)| {
            let within = DataPath::ROOT.keys(key);
            let is_mention = |item| within.get(item).text().contains(VISIBLE);
            let index = container.get(pod.object)[list].items().iter().position(is_mention)?;
            Some(container.key(list).index(index).join(&within))
        })
    };
    let at = pod.containers.iter().filter(|_| is_nvidia).find_map(mention)?;
    let help =
        "check that nothing parses it, and that the container needs only the GPUs that it claims";
    Some(Problem::new(
        &VISIBLE_DEVICES,
        at,
        "the DRA driver sets `NVIDIA_VISIBLE_DEVICES` to `void`",
        help,
    ))
}

fn priority(pod: &AssessedPod, _: &[Wish]) -> Option<Problem> {
    let (class, at) = pod.field("priorityClassName");
    (!class.text().is_empty() && pod.field("preemptionPolicy").0 != "Never").then(|| {
        Problem::new(
            &NO_PREEMPTION,
            at,
            "priority cannot preempt for DRA devices",
            "keep devices free for this workload, with a quota or a queue",
        )
    })
}

fn node_labels(_: &AssessedPod, wishes: &[Wish]) -> Option<Problem> {
    let wish = wishes
        .iter()
        .find(|wish| LABELLER_PREFIXES.iter().any(|prefix| wish.key.starts_with(prefix)))?;
    Some(Problem::new(
        &NODE_LABELS,
        wish.at.clone(),
        "node selectors on GPU labels are kept",
        "keep the labeller running on the DRA nodes",
    ))
}

fn rollout(pod: &AssessedPod, _: &[Wish]) -> Option<Problem> {
    let at = DataPath::ROOT.key("kind");
    match (pod.object.group(), pod.object["kind"].text()) {
        ("", "Pod") | ("batch", "Job") => Some(Problem::new(
            &IMMUTABLE_WORKLOAD,
            at,
            "a live Job or Pod cannot be changed",
            "delete it and create it again",
        )),
        (_, "Deployment") if pod.object["spec"]["strategy"]["type"] != "Recreate" => {
            Some(Problem::new(
                &ROLLING_UPDATE,
                at,
                "old pods hold their devices until the new ones run",
                "have free devices on a DRA node before you apply",
            ))
        }
        _ => None,
    }
}
