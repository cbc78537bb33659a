//! `fence reconcile`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{annotation, busy_cluster, plant, republish, standing};
use crate::cluster::assert_mentions;
use crate::cluster::mock::Mock;
use crate::support::objects::{items, of_kind, parse, text};

const PAST: &str = "2020-01-01T00:00:00Z";

/// The one annotation of the first release.
fn for_card(uuid: &str) -> Value {
    json!({"gpu2dra/device-uuid": uuid})
}

fn expiring(time: &str) -> Value {
    json!({"gpu2dra/expires": time})
}

fn swap_names(mock: &Mock, one: usize, other: usize) {
    republish(mock, |gpus| {
        gpus[one]["name"] = format!("gpu-{other}").into();
        gpus[other]["name"] = format!("gpu-{one}").into();
    });
}

fn taint(mock: &Mock, gpu: usize, key: &str, value: &str, effect: &str) {
    let taint = json!({"key": format!("gpu.nvidia.com/{key}"), "value": value, "effect": effect});
    republish(mock, |gpus| gpus[gpu]["taints"] = json!([taint]));
}

/// Checks that showing changes nothing, and that applying twice changes no more than once.
fn reconcile(mock: &Mock, flags: &str) -> Vec<String> {
    let before = mock.state().objects.clone();
    mock.run("fence reconcile").success();
    assert_eq!(mock.state().objects, before);
    let apply = || {
        mock.run(format!("fence reconcile --apply {flags}").trim()).success();
        mock.state().objects.clone()
    };
    assert_eq!(apply(), apply());
    standing(mock)
}

#[test]
fn our_rules_are_lifted_once_expired_or_replaced() {
    let mock = busy_cluster(37);
    plant(&mock, "expired", "gpu-0", "NoSchedule", expiring(PAST));
    plant(&mock, "running", "gpu-1", "NoSchedule", expiring("2999-01-01T00:00:00+02:00"));
    plant(&mock, "garbled", "gpu-1", "NoSchedule", expiring("tomorrow"));
    plant(&mock, "replaced", "gpu-2", "NoSchedule", for_card("GPU-old"));
    plant(&mock, "absent", "gpu-9", "NoSchedule", for_card("GPU-a-9"));
    plant(&mock, "remade", "gpu-3", "NoSchedule", for_card("MIG-old"));
    plant(&mock, "fence-a-gpu-6", "gpu-6", "NoSchedule", json!({}));
    plant(&mock, "theirs", "gpu-9", "NoSchedule", json!({"example.com/expires": PAST}));
    plant(&mock, "widened", "gpu-7", "NoSchedule", expiring(PAST));
    mock.state().objects.last_mut().unwrap()["spec"]["deviceSelector"] = json!({"pool": "a"});

    let shown = mock.run("fence reconcile").success();
    assert_eq!(
        shown.stdout,
        "Would lift expired, which gives gpu.nvidia.com/a/gpu-0 the taint \
         example.com/bad:NoSchedule. Cause: it has expired.\n\
         Would lift replaced, which gives gpu.nvidia.com/a/gpu-2 the taint \
         example.com/bad:NoSchedule. Cause: the card has been replaced.\n\
         Nothing was changed. To do this, run it again with --apply.\n"
    );
    assert_mentions(&shown.stderr, "garbled never expires");
    reconcile(&mock, "");
    let listed = mock.run("fence list --format=json").success().json();
    let owners =
        items(&listed["rules"]).iter().map(|rule| (text(&rule["name"]), rule["ours"] == true));
    let (ours, others): (Vec<_>, Vec<_>) = owners.partition(|(_, is_ours)| *is_ours);
    let names =
        |rules: Vec<(String, bool)>| Vec::from_iter(rules.into_iter().map(|(name, _)| name));
    assert_eq!(names(ours), ["absent", "fence-a-gpu-6", "garbled", "remade", "running"]);
    assert_eq!(names(others), ["theirs", "widened"]);
}

#[test]
fn a_pool_that_is_half_published_proves_no_replacement() {
    let mock = busy_cluster(37);
    plant(&mock, "doubtful", "gpu-2", "NoSchedule", for_card("GPU-old"));
    for slice in mock.state().objects.iter_mut().filter(|object| object["kind"] == "ResourceSlice")
    {
        slice["spec"]["pool"]["resourceSliceCount"] = 2.into();
    }
    assert_eq!(reconcile(&mock, ""), ["doubtful gpu-2 NoSchedule"]);
}

#[test]
fn a_rule_follows_its_card_to_a_new_name() {
    let mock = busy_cluster(37);
    let record = json!({"gpu2dra/device-uuid": "GPU-a-0", "gpu2dra/reason": "RMA"});
    plant(&mock, "fence-a-gpu-0", "gpu-0", "NoExecute", record);
    plant(&mock, "ticket-7", "gpu-2", "NoSchedule", for_card("GPU-a-2"));
    plant(&mock, "fence-a-gpu-6", "gpu-6", "NoSchedule", for_card("GPU-a-6"));
    plant(&mock, "fence-a-gpu-7", "gpu-7", "None", for_card("GPU-a-7"));
    for first in [0, 2, 6] {
        swap_names(&mock, first, first + 1);
    }
    let listed = mock.run("fence list").success().stdout;
    assert_mentions(&listed, "stale: the card is now gpu.nvidia.com/a/gpu-1");
    assert!(!listed.contains("replaced"), "{listed}");
    assert_eq!(
        reconcile(&mock, ""),
        [
            "fence-a-gpu-1 gpu-1 NoExecute",
            "fence-a-gpu-6.2 gpu-6 None",
            "fence-a-gpu-7.2 gpu-7 NoSchedule",
            "ticket-7 gpu-3 NoSchedule",
        ]
    );
    assert_eq!(annotation(&mock, "fence-a-gpu-1", "reason").unwrap(), "RMA");
}

#[test]
fn following_a_card_evicts_only_with_evict() {
    for (flags, effect) in [("", "NoSchedule"), ("--evict", "NoExecute")] {
        let mock = busy_cluster(37);
        plant(&mock, "fence-a-gpu-0", "gpu-0", "NoExecute", for_card("GPU-a-0"));
        swap_names(&mock, 0, 5);
        assert_eq!(reconcile(&mock, flags), [format!("fence-a-gpu-5 gpu-5 {effect}")]);
    }
}

#[test]
fn the_old_rule_stays_if_the_new_one_cannot_be_made() {
    let mock = busy_cluster(37);
    plant(&mock, "fence-a-gpu-0", "gpu-0", "NoExecute", for_card("GPU-a-0"));
    swap_names(&mock, 0, 5);
    mock.state().failing = Some(("devicetaintrules/fence-a-gpu-5", 403));
    mock.run("fence reconcile --apply --evict").exits(2);
    assert_eq!(standing(&mock)[0], "fence-a-gpu-0 gpu-0 NoExecute");
}

#[test]
fn the_fatal_taints_of_the_driver_become_rules_that_outlive_them() {
    let mock = busy_cluster(37);
    taint(&mock, 0, "xid", "31", "None");
    taint(&mock, 1, "xid", "63", "None");
    taint(&mock, 2, "unmonitored", "", "None");
    taint(&mock, 3, "gpu-lost", "", "NoSchedule");
    taint(&mock, 4, "xid", "94", "NoSchedule");
    taint(&mock, 5, "xid", "79", "NoSchedule");
    plant(&mock, "fence-a-gpu-4", "gpu-4", "NoSchedule", expiring(PAST));
    let capped = mock.run("fence reconcile --apply --max-cards=1").exits(2);
    assert_mentions(&capped.stderr, "2 cards would be fenced");

    let mut expected = [
        "fence-a-gpu-3 gpu-3 NoSchedule",
        "fence-a-gpu-4 gpu-4 NoSchedule",
        "fence-a-gpu-5 gpu-5 79 NoSchedule",
    ];
    assert_eq!(reconcile(&mock, ""), expected);
    expected[2] = "fence-a-gpu-5 gpu-5 79 NoExecute";
    assert_eq!(reconcile(&mock, "--evict --ttl=1h"), expected);
    republish(&mock, |gpus| gpus.iter_mut().for_each(|gpu| gpu["taints"] = json!([])));
    assert_eq!(reconcile(&mock, ""), expected);
}

#[test]
fn the_example_role_grants_what_reconcile_uses_and_no_more() {
    let mock = busy_cluster(37);
    plant(&mock, "expired", "gpu-0", "NoSchedule", expiring(PAST));
    taint(&mock, 5, "xid", "79", "NoSchedule");
    mock.run("fence reconcile --apply --evict").success();
    let permission = |request: &String| {
        let (method, url) = request.split_once(' ').unwrap();
        let path = Vec::from_iter(url.split('?').next().unwrap().split('/').skip(1));
        let (resource, reading) = match path[..] {
            ["apis", _, _, resource] | ["api", _, resource] => (resource, "list"),
            [_, _, .., resource, _] => (resource, "get"),
            _ => return None,
        };
        let verb = match method {
            "GET" => reading.into(),
            "POST" => "create".into(),
            other => other.to_lowercase(),
        };
        Some(format!("{verb} {resource}"))
    };
    let used: BTreeSet<_> = mock.state().log.iter().filter_map(permission).collect();

    let example = parse(include_str!("../../../examples/fence/cronjob.yaml"));
    let mut granted = BTreeSet::new();
    for rule in items(&of_kind(&example, "ClusterRole")[0]["rules"]) {
        for resource in items(&rule["resources"]) {
            let verbs = items(&rule["verbs"]).iter();
            granted.extend(verbs.map(|verb| format!("{} {}", text(verb), text(resource))));
        }
    }
    assert_eq!(used, granted);
}
