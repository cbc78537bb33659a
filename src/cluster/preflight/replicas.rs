//! How many pods a pod spec stands for, how they are replaced, and what keeps them apart.

use serde_json::Value;

use crate::cluster::together::{IntOrPercent, Replicas, RollingUpdate, Spacing};
use crate::dra::{Field, Stated};
use crate::migrate::Site;
use crate::model::{Data, DataPath};

/// Kinds that have one pod unless they say otherwise.
const ONE_BY_DEFAULT: [&str; 6] =
    ["Pod", "Job", "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"];
/// The ends of the names of kinds that only describe pods, for other objects to use.
const BLUEPRINTS: [&str; 3] = ["Template", "Runtime", "ServiceConfig"];
/// Kinds whose pods come and go.
const INTERMITTENT: [&str; 4] = ["CronJob", "ScaledJob", "Workflow", "CronWorkflow"];
const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// `nodes` is the number of nodes on which the pod fits.
pub fn replicas(object: &Field, site: &Site, nodes: usize) -> Replicas {
    let holder = object.descend(&site.holder);
    let kind = holder.value["kind"].text();
    let metadata = &object.value["metadata"];
    let is_queued = site.kind.queued || !metadata["labels"][QUEUE_LABEL].is_null();
    // Each mapping on the way to the pod spec can multiply it, as the jobs of a JobSet do.
    let levels = (1..=site.spec.0.len())
        .map(|depth| object.descend(&DataPath(site.spec.0[..depth].to_vec())));
    let levels = Vec::from_iter(levels.filter(|level| level.value.is_object()));
    let is_suspended = !is_queued && levels.iter().any(|level| level.value["suspend"] == true);
    if is_suspended || BLUEPRINTS.iter().any(|end| kind.ends_with(end)) {
        return Replicas::default();
    }
    let factors = Vec::from_iter(levels.iter().flat_map(|level| factors(level, site)));
    let stated = factors.iter().filter_map(Stated::known).copied().reduce(usize::saturating_mul);
    let expected = if kind == "DaemonSet" { nodes } else { stated.unwrap_or(1) };
    let is_known = factors.iter().all(|factor| factor.get().is_ok())
        && (stated.is_some() || kind == "DaemonSet" || ONE_BY_DEFAULT.contains(&kind));
    let may_not_run = is_queued
        || INTERMITTENT.contains(&kind)
        || site.holder != DataPath::ROOT
        || !metadata["annotations"]["helm.sh/hook"].is_null();
    Replicas {
        least: if is_known && !may_not_run { expected } else { 0 },
        expected,
        follows_live: stated.is_none(),
        rolling_update: rolling_update(&holder.value["spec"]["strategy"])
            .filter(|_| kind == "Deployment"),
    }
}

fn factors(level: &Field, site: &Site) -> Vec<Stated<usize>> {
    let number =
        |key| -> Stated<usize> { level.key(key).stated(|value| value.as_u64()?.try_into().ok()) };
    let first = ["replicas", "parallelism", "minReplicas"]
        .map(number)
        .into_iter()
        .find(|it| *it != Stated::Absent);
    let first = match (first, number("completions")) {
        (Some(Stated::Known(at_once)), Stated::Known(in_all)) => {
            Some(Stated::Known(in_all.min(at_once)))
        }
        (first, _) => first,
    };
    // The size of a LeaderWorkerSet's group includes its leader.
    let is_worker = site.spec.parent() == level.at.key("workerTemplate");
    let workers = match number("size") {
        Stated::Known(size) => {
            Stated::Known(size - usize::from(size > 0 && level.value["leaderTemplate"].is_object()))
        }
        other => other,
    };
    first.into_iter().chain([number("numOfHosts")]).chain(is_worker.then_some(workers)).collect()
}

fn rolling_update(strategy: &Value) -> Option<RollingUpdate> {
    let read = |key: &str| {
        let value = &strategy["rollingUpdate"][key];
        let percent = || value.text().strip_suffix('%')?.parse().ok();
        match value.as_u64().and_then(|count| count.try_into().ok()) {
            Some(count) => Some(IntOrPercent::Int(count)),
            None if value.is_null() => Some(IntOrPercent::Percent(25)),
            None => percent().map(IntOrPercent::Percent),
        }
    };
    let update =
        RollingUpdate { max_surge: read("maxSurge")?, max_unavailable: read("maxUnavailable")? };
    (strategy["type"] != "Recreate").then_some(update)
}

pub fn spacing(object: &Value, site: &Site) -> Spacing {
    let spec = site.spec.get(object);
    let labels = &site.spec.parent().get(object)["metadata"]["labels"];
    let mut ports = spec["containers"].items().iter().flat_map(|it| it["ports"].items());
    let takes_port =
        ports.any(|port| port["hostPort"].as_u64() > Some(0) || spec["hostNetwork"] == true);
    let apart = spec["affinity"]["podAntiAffinity"][REQUIRED].items();
    let mut spreads = spec["topologySpreadConstraints"].items().iter();
    if site.holder.get(object)["kind"] == "DaemonSet"
        || takes_port
        || apart.iter().any(|term| repels_own_pods(term, labels))
    {
        Spacing::OnePerNode
    } else if !apart.is_empty() || spreads.any(|rule| rule["whenUnsatisfiable"] == "DoNotSchedule")
    {
        Spacing::NotModelled
    } else {
        Spacing::Nothing
    }
}

/// Whether a term of an anti-affinity keeps pods with these labels off each other's node.
fn repels_own_pods(term: &Value, labels: &Value) -> bool {
    let selector = &term["labelSelector"];
    let holds = |test: &Value| {
        test["operator"] == "In" && test["values"].items().contains(&labels[test["key"].text()])
    };
    term["topologyKey"] == "kubernetes.io/hostname"
        && term.entries().all(|(key, _)| key == "topologyKey" || key == "labelSelector")
        && selector.is_object()
        && selector["matchLabels"].entries().all(|(key, value)| labels[key] == *value)
        && selector["matchExpressions"].items().iter().all(holds)
}
