//! Queues and other schedulers, which decide the shape of a request.

use super::*;

const KUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

/// Schedulers that allocate claims, each with what to switch on for that.
pub const SCHEDULERS: [(&str, &str); 2] = [
    (
        "volcano",
        "run Volcano 1.12 or later with `predicate.DynamicResourceAllocationEnable: true`; older queues do not count claims",
    ),
    ("kai-scheduler", "run KAI with its DynamicResourceAllocation feature gate on"),
];

pub(super) fn review(pod: &AssessedPod, review: &mut Assessment) {
    scheduler(pod, review);
    kueue(pod, review);
    if let Some((_, at)) =
        pod.metadata("annotations").into_iter().find(|(key, _)| key.ends_with("/task-groups"))
    {
        let help = "check that the gang is still sized right without it";
        review.raise(
            pod,
            Problem::new(&GANG_SIZE, at, "task groups are sized in the old resource", help),
        );
    }
}

fn scheduler(pod: &AssessedPod, review: &mut Assessment) {
    let of_job = DataPath::ROOT.keys("spec.schedulerName");
    let (named, at) = Some(pod.field("schedulerName"))
        .filter(|(name, _)| !name.text().is_empty())
        .unwrap_or((of_job.get(pod.object), of_job));
    let name = named.as_str().filter(|name| !name.is_empty()).or(pod.kind.scheduler.as_deref());
    let Some(name) = name.filter(|name| *name != "default-scheduler") else { return };
    review.plain_for = Some(format!("the scheduler `{name}`"));
    if let Some((_, switch)) = SCHEDULERS.iter().find(|(known, _)| *known == name) {
        review.raise(
            pod,
            Problem::new(
                &BATCH_SCHEDULER,
                at,
                format!("`{name}` allocates claims only when set up to"),
                *switch,
            ),
        );
    } else if name.starts_with("hami") {
        review.raise(
            pod,
            Problem::new(
                &SHARED_GPUS,
                at,
                "HAMi's scheduler hands out shares of GPUs, and allocates no claims",
                "keep the limit",
            ),
        );
    } else if !pod.settings.schedulers.contains(name) {
        let help =
            format!("if it does, add `schedulers = [{}]` to gpu2dra.toml", Value::from(name));
        review.raise(
            pod,
            Problem::new(
                &UNKNOWN_SCHEDULER,
                at,
                format!("the scheduler `{name}` is not known to allocate claims"),
                help,
            ),
        );
    }
}

fn kueue(pod: &AssessedPod, review: &mut Assessment) {
    let annotations = pod.metadata("annotations");
    let is_topology =
        |key: &str| key.starts_with("kueue.x-k8s.io/podset-") && key.ends_with("-topology");
    if let Some((_, at)) = annotations.iter().find(|(key, _)| is_topology(key)) {
        let message =
            "Kueue's topology-aware scheduling would place these pods as if they needed no devices";
        review.raise(
            pod,
            Problem::new(
                &KUEUE_TOPOLOGY,
                at.clone(),
                message,
                "keep the limit, or remove the annotation",
            ),
        );
        review.plain_for = Some("Kueue".into());
    }
    let labelled = pod
        .metadata("labels")
        .into_iter()
        .chain(annotations)
        .find(|(key, _)| *key == KUEUE_LABEL)
        .map(|(_, at)| at);
    let Some(at) = labelled.or_else(|| pod.kind.queued.then(|| DataPath::ROOT.key("kind"))) else {
        return;
    };
    review.plain_for = Some("Kueue".into());
    let (device, _) = pod.devices[0];
    let class = pod.settings.claims.classes.get(&device.resource).unwrap_or(&device.row.class);
    let help = format!(
        "add `resources.deviceClassMappings: [{{name: {}, deviceClassNames: [{class}]}}]` to the configuration of Kueue 0.18 or later",
        device.resource
    );
    review.raise(
        pod,
        Problem::new(
            &KUEUE_QUOTA,
            at,
            "Kueue counts a claim only if its class is mapped to a resource",
            help,
        ),
    );
    if pod.settings.claims.topology.is_required() {
        review.needs.push("a Kueue later than 0.18.0, which rejects constraints".into());
    }
}
