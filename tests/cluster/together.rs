//! All workloads at once. The end-to-end tests compare these forecasts with a real scheduler.

use serde_json::{Value, json};

use super::running::{claim_on, pod_of};
use super::{assert_mentions, inventory, report, tree};
use crate::support::devices::Node;
use crate::support::objects::{items, text, to_yaml};
use crate::support::tree::Tree;
use crate::support::workloads::{self, container, replicated};

fn two_nodes() -> Vec<Value> {
    inventory(&[Node::nvswitch("a"), Node::nvswitch("b")])
}

/// The first set, once `--strict` is seen to follow the verdict.
#[track_caller]
fn forecast_of(tree: &Tree, verdict: &str) -> Value {
    let mut together = report(tree, &[])["together"].take();
    assert_eq!(together["verdict"], verdict, "{together:#}");
    tree.run(&["preflight", "--devices=devices.yaml", "--strict"])
        .exits((verdict == "shortfall").into());
    together["sets"][0].take()
}

#[track_caller]
fn forecast(cluster: &[Value], manifests: &[Value], verdict: &str) -> Value {
    forecast_of(&tree(cluster, manifests), verdict)
}

fn message(forecast: &Value) -> String {
    text(&forecast["concerns"][0]["message"])
}

fn waiting(forecast: &Value) -> u64 {
    items(&forecast["waiting"]).iter().map(|row| row["waiting"].as_u64().unwrap()).sum()
}

/// A template `name`, and a ReplicaSet whose pods use it.
fn claiming(name: &str, replicas: usize, devices: Value) -> [Value; 2] {
    let template = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate",
        "metadata": {"name": name}, "spec": {"spec": {"devices": devices}},
    });
    let claims = [json!({"name": "gpu", "resourceClaimTemplateName": name})];
    let spec = json!({"containers": [{"name": "main", "image": "app"}], "resourceClaims": claims});
    let mut workload = workloads::of_kind("ReplicaSet", name, spec);
    workload["spec"]["replicas"] = replicas.into();
    [template, workload]
}

fn one_request(mut request: Value) -> Value {
    request["deviceClassName"] = json!("gpu.nvidia.com");
    json!({"requests": [{"name": "gpu", "exactly": request}]})
}

#[test]
fn the_text_has_demand_supply_and_who_waits() {
    let mut cluster = two_nodes();
    cluster.last_mut().unwrap()["spec"]["devices"][7]["taints"] =
        json!([{"key": "xid", "effect": "NoSchedule"}]);
    cluster.push(claim_on("other", "b", &[0, 2]));
    let manifests =
        [replicated("Deployment", "chat", 4, 4), replicated("StatefulSet", "index", 2, 1)];
    let output = tree(&cluster, &manifests).run(&["preflight", "--devices=devices.yaml"]).success();
    insta::assert_snapshot!("text", output.stdout);
}

#[test]
fn a_shortfall_is_proven_by_sums_by_lots_or_by_constraints() {
    let sums = [replicated("Deployment", "a", 4, 8), replicated("StatefulSet", "b", 4, 4)];
    let sums = forecast(&two_nodes(), &sums, "shortfall");
    assert_mentions(&message(&sums), "the demand is 48 gpu.nvidia.com devices, and 16 are free");
    assert_eq!((&sums["pools"][0]["demand"], &sums["pools"][0]["free"]), (&json!(48), &json!(16)));

    let fives = ["a", "b", "c"].map(|name| replicated("Job", name, 1, 5));
    let lots = forecast(&inventory(&[Node::numa("a"), Node::numa("b")]), &fives, "shortfall");
    assert_mentions(&message(&lots), "on one node are needed 3 times, and free 2 times");

    let mut cluster = inventory(&[Node::nvswitch("a")]);
    cluster.push(claim_on("other", "a", &[0, 1, 4, 5]));
    let pairs = forecast(&cluster, &[replicated("Job", "pair", 1, 2)], "shortfall");
    assert_mentions(&message(&pairs), "room for 0 of 1");
}

#[test]
fn each_pool_has_its_own_demand() {
    let nodes = [Node::pcie("a").labelled("pool", "x"), Node::pcie("b").labelled("pool", "z")];
    let mut pinned = replicated("Job", "pinned", 9, 1);
    pinned["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": "x"});
    let set = forecast(&inventory(&nodes), &[pinned, replicated("Job", "any", 2, 1)], "shortfall");
    let rows =
        items(&set["pools"]).iter().map(|it| json!([it["pool"], it["supply"], it["demand"]]));
    assert_eq!(rows.collect::<Value>(), json!([["a and b", 16, 11], ["pool=x", 8, 9]]));
    assert_eq!((&set["concerns"][0]["workloads"], waiting(&set)), (&json!(["Job/pinned"]), 1));
}

#[test]
fn small_pods_that_can_break_up_a_partition_are_a_risk() {
    let manifests = [replicated("Job", "small", 2, 1), replicated("Job", "large", 1, 8)];
    let set = forecast(&two_nodes(), &manifests, "risk");
    assert_eq!((&set["concerns"][0]["cause"], waiting(&set)), (&json!("partitions"), 0));
    assert_mentions(
        &message(&set),
        "Job/small can break up the last free NVLink partition of 8 on a and b",
    );
    forecast(&two_nodes(), &[replicated("Job", "small", 1, 1), manifests[1].clone()], "fits");
}

#[test]
fn own_pods_are_not_counted_twice_and_those_of_others_are() {
    let [template, mut web] = claiming("web", 2, one_request(json!({"count": 8})));
    web["kind"] = json!("Deployment");
    web["spec"]["strategy"] = json!({"type": "Recreate"});
    let manifests = [template, web];
    for (owner, verdict) in [("web", "fits"), ("web-two", "shortfall")] {
        let mut cluster = two_nodes();
        for node in ["a", "b"] {
            let name = format!("{owner}-7d9f-xxxx{node}");
            cluster.push(claim_on(&name, node, &Vec::from_iter(0..8)));
            cluster.push(pod_of(("ReplicaSet", &format!("{owner}-7d9f")), &name, node, "web"));
        }
        forecast(&cluster, &manifests, verdict);
        // By their names alone, the pods of `web-two` may be those of `web`.
        cluster.retain(|object| object["kind"] != "Pod");
        forecast(&cluster, &manifests, if owner == "web" { "fits" } else { "risk" });
    }
}

#[test]
fn a_surge_without_room_is_a_risk_until_the_apply_starts_one() {
    let set = forecast(&two_nodes(), &[replicated("Deployment", "web", 2, 8)], "risk");
    assert_eq!(
        (&set["concerns"][0]["cause"], &set["pools"][0]["surge"]),
        (&json!("surge"), &json!(8))
    );
    // Of four replicas, one may be unavailable.
    forecast(&two_nodes(), &[replicated("Deployment", "web", 4, 4)], "fits");

    let mut cluster = inventory(&[Node::nvswitch("a")]);
    cluster.push(claim_on("web-7d9f-abcde", "a", &Vec::from_iter(0..8)));
    cluster.push(pod_of(("ReplicaSet", "web-7d9f"), "web-7d9f-abcde", "a", "earlier"));
    let set = forecast(&cluster, &[replicated("Deployment", "web", 1, 4)], "shortfall");
    assert_mentions(&message(&set), "the rolling update of Deployment/web would stall");
}

#[test]
fn quotas_count_with_the_claims_of_others() {
    let quota = |key: &str| {
        let metadata = json!({"name": "gpus", "namespace": "default"});
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {key: "4"}}})
    };
    let mut cluster = two_nodes();
    cluster.push(claim_on("other", "a", &[0]));
    let mut job = replicated("Job", "train", 2, 2);
    let mut with_quota = cluster.clone();
    with_quota.push(quota("gpu.nvidia.com.deviceclass.resource.k8s.io/devices"));
    assert_mentions(
        &message(&forecast(&with_quota, &[job.clone()], "risk")),
        "if it is applied there",
    );

    job["metadata"]["namespace"] = json!("default");
    let set = forecast(&with_quota, &[job.clone()], "shortfall");
    assert_mentions(
        &message(&set),
        "the quota default/gpus leaves 3 of gpu.nvidia.com.deviceclass",
    );
    // The migration gives the repository's quota the key that counts claims.
    forecast(&cluster, &[quota("requests.nvidia.com/gpu"), job.clone()], "shortfall");
    with_quota.last_mut().unwrap()["spec"]["scopes"] = json!(["NotTerminating"]);
    forecast(&with_quota, &[job], "fits");
}

#[test]
fn four_shares_hold_four_pods_and_not_five() {
    let mut node = Node::pcie("a");
    node.devices.truncate(1);
    let mut cluster = inventory(&[node]);
    let gpu = &mut cluster.last_mut().unwrap()["spec"]["devices"][0];
    gpu["allowMultipleAllocations"] = json!(true);
    gpu["capacity"] = json!({
        "shares": {"value": "4", "requestPolicy": {"default": "1", "validRange": {"min": "1", "step": "1"}}},
        "memory": {"value": "24Gi", "requestPolicy": {"default": "0", "validValues": ["0", "12Gi"]}},
    });
    let asking = |pods, capacity: Value| {
        claiming("app", pods, one_request(json!({"capacity": {"requests": capacity}})))
    };
    for (capacity, most) in
        [(json!({}), 4), (json!({"shares": 3}), 1), (json!({"memory": "1Gi"}), 2)]
    {
        forecast(&cluster, &asking(most, capacity.clone()), "fits");
        assert_eq!(waiting(&forecast(&cluster, &asking(most + 1, capacity), "shortfall")), 1);
    }
    let row = &report(&tree(&cluster, &asking(1, json!({"shares": 5}))), &[])["workloads"][0];
    assert_eq!(row["reason"], "needs 1 GPU with shares: 5; there are none");
    assert_mentions(
        &text(&report(&tree(&cluster, &[]), &[])["cluster"]["config"]),
        "consumable-shares = 4\n",
    );

    let mut taken = claim_on("other", "a", &[0]);
    taken["status"]["allocation"]["devices"]["results"][0]["consumedCapacity"] =
        json!({"shares": "3"});
    cluster.push(taken);
    forecast(&cluster, &asking(1, json!({})), "fits");
    forecast(&cluster, &asking(2, json!({})), "shortfall");
}

#[test]
fn a_shared_claim_is_counted_once_and_admin_access_never() {
    let sharing = |name: &str, pods| {
        let [_, mut workload] = claiming(name, pods, json!({}));
        workload["spec"]["template"]["spec"]["resourceClaims"] =
            json!([{"name": "gpu", "resourceClaimName": "all"}]);
        workload
    };
    let claim = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim",
        "metadata": {"name": "all"}, "spec": {"devices": one_request(json!({"count": 8}))},
    });
    let cluster = inventory(&[Node::pcie("a")]);
    let mut manifests = vec![claim, sharing("one", 20), sharing("two", 20)];
    manifests.extend(claiming("monitor", 20, one_request(json!({"adminAccess": true}))));
    assert_eq!(forecast(&cluster, &manifests, "fits")["pools"][0]["demand"], 8);
    manifests[1] = sharing("one", 257);
    assert_mentions(&message(&forecast(&cluster, &manifests, "shortfall")), "room for 256 of 257");
    manifests[1] = replicated("Job", "own", 1, 1);
    forecast(&cluster, &manifests, "shortfall");
}

#[test]
fn pods_that_may_never_run_at_once_prove_nothing() {
    let cluster = inventory(&[Node::pcie("a")]);
    let with = |other: Value, verdict| {
        forecast(&cluster, &[replicated("Job", "full", 1, 8), other], verdict)
    };
    let spec = json!({"containers": [container("main", "nvidia.com/gpu", 1)]});
    let mut nightly = workloads::of_kind("CronJob", "nightly", spec.clone());
    with(nightly.clone(), "fits");
    nightly["spec"]["suspend"] = json!(false);
    with(nightly, "risk");
    with(workloads::of_kind("PodTemplate", "pattern", spec.clone()), "fits");
    with(workloads::of_kind("DaemonSet", "agent", spec), "shortfall");
    let mut scaled = replicated("ReplicaSet", "scaled", 0, 1);
    with(scaled.clone(), "fits");
    scaled["spec"]["replicas"] = json!("${REPLICAS}");
    with(scaled, "risk");
    assert_eq!(
        waiting(&with(replicated("ReplicaSet", "huge", 2_000_000_000, 1), "shortfall")),
        1_999_999_993
    );
}

#[test]
fn other_resources_and_anti_affinity_limit_the_pods_of_a_node() {
    let mut hungry = replicated("ReplicaSet", "app", 3, 1);
    let mut apart = hungry.clone();
    hungry["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"] =
        json!({"cpu": 100});
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "app"}}});
    apart["spec"]["template"]["spec"]["affinity"] =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    for workload in [hungry, apart] {
        assert_mentions(
            &message(&forecast(&two_nodes(), &[workload], "shortfall")),
            "room for 2 of 3",
        );
    }
}

/// The name and verdict of each set, on one node of eight GPUs.
fn sets(files: &[(&str, &str)]) -> Value {
    let tree = Tree::with(files);
    tree.write("devices.yaml", to_yaml(&inventory(&[Node::pcie("a")])));
    let report = report(&tree, &[]);
    items(&report["together"]["sets"])
        .iter()
        .map(|set| json!([set["name"], set["verdict"]]))
        .collect()
}

#[test]
fn alternatives_are_never_added_up() {
    let [one, two] = ["one", "two"].map(|name| to_yaml(&[replicated("Job", name, 1, 8)]));
    assert_eq!(
        sets(&[("a/1.yaml", &one), ("b/2.yaml", &two)]),
        json!([["the manifests", "shortfall"]])
    );
    assert_eq!(
        sets(&[("a/1.yaml", &one), ("b/1.yaml", &one)]),
        json!([["a", "fits"], ["b", "fits"]])
    );
    assert_eq!(
        sets(&[("clusters/east/1.yaml", &one), ("clusters/west/2.yaml", &two)]),
        json!([["the manifests for east", "fits"], ["the manifests for west", "fits"]])
    );
    let mut files = vec![
        ("base/app.yaml", &*one),
        ("base/kustomization.yaml", "resources: [app.yaml]\n"),
        ("prod/kustomization.yaml", "resources: [../base]\nnamespace: prod\n"),
        ("test/kustomization.yaml", "resources: [../base]\nnamespace: test\n"),
    ];
    assert_eq!(sets(&files), json!([["prod", "fits"], ["test", "fits"]]));
    files.push(("other.yaml", &two));
    assert_eq!(
        sets(&files),
        json!([
            ["prod", "fits"],
            ["test", "fits"],
            ["the manifests", "fits"],
            ["everything", "risk"]
        ])
    );
}

#[test]
fn the_values_of_a_chart_are_alternatives_and_its_pods_may_run_under_another_release() {
    let template = to_yaml(&[replicated("ReplicaSet", "NAME", 7, 8)])
        .replace("NAME", "{{ .Release.Name }}-server")
        .replace("replicas: 7", "replicas: {{ .Values.replicas }}");
    let tree = Tree::with(&[
        ("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n"),
        ("chart/values.yaml", "replicas: 1\n"),
        ("chart/values-prod.yaml", "replicas: 2\n"),
        ("chart/templates/server.yaml", &template),
    ]);
    for (pod, verdict) in [("", "fits"), ("blue-server-abcde", "risk"), ("other", "shortfall")] {
        let mut cluster = two_nodes();
        cluster.extend((!pod.is_empty()).then(|| claim_on(pod, "a", &[0])));
        tree.write("devices.yaml", to_yaml(&cluster));
        assert_eq!(forecast_of(&tree, verdict)["name"], "chart (variant 1)");
    }
}

#[test]
fn what_flux_sends_to_one_cluster_is_added_up() {
    let sync = |name: &str, path: &str| {
        to_yaml(&[json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
            "metadata": {"name": name, "namespace": "flux-system"},
            "spec": {"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}},
        })])
    };
    let [one, two] = ["one", "two"].map(|name| to_yaml(&[replicated("Job", name, 1, 8)]));
    let found = sets(&[
        ("apps/one/app.yaml", &one),
        ("apps/one/kustomization.yaml", "resources: [app.yaml]\n"),
        ("apps/two/app.yaml", &two),
        ("apps/two/kustomization.yaml", "resources: [app.yaml]\n"),
        ("clusters/prod/flux-system/sync.yaml", &sync("flux-system", "./clusters/prod")),
        ("clusters/prod/one.yaml", &sync("one", "./apps/one")),
        ("clusters/prod/two.yaml", &sync("two", "./apps/two")),
        ("clusters/test/flux-system/sync.yaml", &sync("flux-system", "./clusters/test")),
        ("clusters/test/one.yaml", &sync("one", "./apps/one")),
    ]);
    assert_eq!(
        found,
        json!([["the cluster clusters/prod", "shortfall"], ["the cluster clusters/test", "fits"]])
    );
}

#[test]
fn a_release_counts_once_before_and_after_its_migration() {
    let tree = Tree::copy_of("examples/flux");
    tree.write("devices.yaml", to_yaml(&two_nodes()));
    let before = report(&tree, &[]);
    assert!(items(&before["workloads"]).iter().all(|row| row["kind"] != "Release"), "{before:#}");
    tree.run(&["--write"]).success();
    assert_eq!(before["together"]["verdict"], report(&tree, &[])["together"]["verdict"]);
}
