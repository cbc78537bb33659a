//! Forecasts for all workloads at once, held against what the scheduler then does.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::sets::{self, Set};
use super::{dice, preflight, wait_until_the_scheduler_has_caught_up};
use crate::support::cluster::{Cluster, wait_for};
use crate::support::devices::Node;
use crate::support::objects::{items, text, to_yaml};
use crate::support::tools::Version;
use crate::support::tree::Tree;
use crate::support::workloads::replicated;

const SETS: usize = 60;
/// The scheduler tries a pod again after at most ten seconds, and polls are up to two apart.
const QUIET_POLLS: usize = 9;

#[test]
fn workloads_that_fit_alone_and_not_together() {
    let cluster = Cluster::start(Version::V1_34, &[Node::nvswitch("a"), Node::nvswitch("b")]);
    let manifests = ["chat", "embed", "rank"].map(|name| replicated("Deployment", name, 2, 4));
    let tree = Tree::with(&[("apps.yaml", &to_yaml(&manifests))]);
    let report = preflight(&tree, &cluster, &[]).success().json();
    assert!(items(&report["workloads"]).iter().all(|row| row["fits"] == true), "{report}");
    let shortfall = &report["together"]["sets"][0]["concerns"][0];
    assert!(shortfall["level"] == "shortfall" && shortfall["pods"] == 2, "{report}");
    preflight(&tree, &cluster, &["--strict"]).exits(1);

    tree.run(&["--write"]).success();
    cluster.apply(&tree.read("apps.yaml"));
    assert_eq!(waiting_by_namespace(&cluster, 6)["default"], 2);
    // The four pods that run are in the demand, and so are not in use as well.
    let report = preflight(&tree, &cluster, &["--strict"]).exits(1).json();
    let pool = &report["together"]["sets"][0]["pools"][0];
    assert_eq!([&pool["inUse"], &pool["free"], &pool["demand"]], [0, 16, 24]);

    let elsewhere = Tree::empty();
    let kinds = "nodes,deviceclasses,resourceslices,resourceclaims,pods,resourcequotas,deployments";
    let saved = cluster.kubectl(&["get", kinds, "-A", "-o=yaml", "--show-managed-fields"]);
    elsewhere.write("saved.yaml", saved.success().stdout);
    let list = format!("--devices={}", elsewhere.join("saved.yaml").display());
    let offline = tree.run(&["preflight", "--format=json", &list]).success().json();
    assert_eq!(offline["together"], report["together"]);
}

#[test]
fn preflight_and_the_scheduler_agree_on_sets_of_workloads() {
    let (seed, tree) = (dice::seed(), Tree::empty());
    let sets = sets::generate(seed, SETS);
    let cluster = Cluster::start_with_gates(Version::V1_34, &[], &["DRAConsumableCapacity"]);
    let all = |part: fn(&Set) -> &Vec<Value>| Vec::from_iter(sets.iter().flat_map(part).cloned());
    cluster.apply_objects(&[all(|set| &set.cluster), vec![sets::nic_class()]].concat());
    wait_until_the_scheduler_has_caught_up(&cluster);
    cluster.kubectl(&["delete", "pod/fenced"]).success();
    cluster.apply_objects(&all(|set| &set.holders));
    let is_bound = |pod: &Value| pod["spec"]["nodeName"].is_string();
    wait_for("the holders", || cluster.get("pods").iter().all(is_bound).then_some(()));
    let others = cluster.get("pods").len();

    let file = |set: &Set| format!("clusters/{}/all.yaml", set.name);
    for set in &sets {
        tree.write(file(set), to_yaml(&set.manifests));
    }
    let before = forecasts(&tree, &cluster);
    tree.run(&["--write"]).success();
    cluster.apply(&Vec::from_iter(sets.iter().map(|set| tree.read(file(set)))).join("---\n"));
    let waiting =
        waiting_by_namespace(&cluster, others + sets.iter().map(|set| set.pods).sum::<usize>());
    let after = forecasts(&tree, &cluster);

    let (mut tally, mut disagreements) = (BTreeMap::<_, usize>::new(), Vec::new());
    for Set { name, .. } in &sets {
        let waiting = waiting[name];
        // A later rolling update is not run here.
        let concerns = items(&before[name]["concerns"]).iter().filter(|it| it["cause"] != "surge");
        let worst = concerns.max_by_key(|it| (it["level"] == "shortfall", it["pods"].as_u64()));
        let verdict = worst.map_or("fits".into(), |concern| text(&concern["level"]));
        let agrees = match &*verdict {
            "fits" => waiting == 0,
            "shortfall" => waiting >= worst.unwrap()["pods"].as_u64().unwrap().max(1),
            _ => true,
        };
        let counts_running_pods_once = waiting > 0
            || (after[name]["verdict"] != "shortfall" && items(&after[name]["waiting"]).is_empty());
        if !(agrees && counts_running_pods_once) {
            disagreements
                .push(format!("{waiting} wait, but\n{}\nand then\n{}", before[name], after[name]));
        }
        *tally
            .entry((verdict, if waiting > 0 { "pods wait" } else { "all bound" }))
            .or_default() += 1;
    }
    println!("seed {seed}, {SETS} sets: {tally:?}");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
    let decided = [("fits", "all bound"), ("shortfall", "pods wait")];
    let is_common = |(verdict, seen): (&str, _)| tally.get(&(verdict.into(), seen)) >= Some(&10);
    assert!(decided.into_iter().all(is_common), "too one-sided: {tally:?}");
}

/// By the name of the set.
fn forecasts(tree: &Tree, cluster: &Cluster) -> BTreeMap<String, Value> {
    let report = preflight(tree, cluster, &[]).json();
    let named = |set: &Value| (text(&set["name"]).replace("the manifests for ", ""), set.clone());
    items(&report["together"]["sets"]).iter().map(named).collect()
}

/// Once there are this many pods, each has been bound or turned down, and no more get bound.
fn waiting_by_namespace(cluster: &Cluster, total: usize) -> BTreeMap<String, u64> {
    let (mut last, mut quiet) = (BTreeMap::new(), 0);
    wait_for("the scheduler to settle", || {
        let events = cluster.get("events -A --field-selector reason=FailedResourceClaimCreation");
        let over_quota =
            HashSet::<_>::from_iter(events.iter().map(|it| &it["involvedObject"]["uid"]));
        let pods = cluster.get("pods -A");
        let is_decided = |pod: &Value| {
            !items(&pod["status"]["conditions"]).is_empty()
                || over_quota.contains(&pod["metadata"]["uid"])
        };
        let mut waiting = BTreeMap::new();
        for pod in &pods {
            let count = waiting.entry(text(&pod["metadata"]["namespace"])).or_default();
            *count += u64::from(pod["spec"]["nodeName"].is_null());
        }
        let is_quiet = pods.len() == total && pods.iter().all(is_decided) && waiting == last;
        (quiet, last) = (if is_quiet { quiet + 1 } else { 0 }, waiting);
        (quiet == QUIET_POLLS).then(|| last.clone())
    })
}
