//! One device that a person names, and `fence list` and `fence lift`.

use serde_json::{Value, json};

use super::{annotation, busy_cluster, republish, standing, summary};
use crate::cluster::{assert_mentions, inventory, tree};
use crate::support::devices::{Node, uuid};
use crate::support::objects::parse;
use crate::support::process::{Output, Run};

const GPU_5: &str = "--node=a --device=gpu-5";

fn offline(flags: &str) -> Output {
    let tree = tree(&inventory(&[Node::pcie("a"), Node::mig("m")]), &[]);
    tree.command(&["fence", "--devices=devices.yaml"]).args(flags.split_whitespace()).run()
}

/// Without a list or a cluster.
fn printed(flags: &str) -> Output {
    tree(&[], &[]).command(&["fence"]).args(flags.split_whitespace()).run()
}

fn rule(output: Output) -> Value {
    parse(&output.success().stdout).remove(0)
}

#[test]
fn the_rule_names_one_device_in_the_api_of_the_target() {
    for (version, api) in
        [("1.33", "v1alpha3"), ("1.35", "v1alpha3"), ("1.36", "v1beta2"), ("1.37", "v1")]
    {
        let expected = json!({
            "apiVersion": format!("resource.k8s.io/{api}"),
            "kind": "DeviceTaintRule",
            "metadata": {"name": "fence-a-gpu-5"},
            "spec": {
                "deviceSelector": {"driver": "gpu.nvidia.com", "pool": "a", "device": "gpu-5"},
                "taint": {"key": "gpu2dra/fenced", "effect": "NoSchedule"},
            },
        });
        assert_eq!(rule(printed(&format!("{GPU_5} --kube-version={version}"))), expected);
    }
    let chip = rule(printed("--vendor=tpu --node=no --device=0 --effect=noexecute"));
    assert_eq!(
        chip["spec"]["deviceSelector"],
        json!({"driver": "tpu.google.com", "pool": "no", "device": "0"})
    );
    assert_eq!(chip["spec"]["taint"]["effect"], "NoExecute");
}

#[test]
fn an_xid_chooses_the_taint_as_the_driver_would() {
    for (flags, value, effect) in [
        ("--xid=79", "79", "NoSchedule"),
        ("--xid=79 --effect=NoExecute", "79", "NoExecute"),
        ("--xid=31 --kube-version=1.35", "31", "None"),
    ] {
        let taint = &rule(printed(&format!("{GPU_5} {flags}")))["spec"]["taint"];
        assert_eq!(*taint, json!({"key": "gpu.nvidia.com/xid", "value": value, "effect": effect}));
    }
}

#[test]
fn a_rule_that_is_too_wide_or_invalid_is_never_printed() {
    for (flags, message) in [
        ("", "name the device"),
        ("--node=a", "--device"),
        ("--device=gpu-5", "--node"),
        ("--node= --device=gpu-5", "is not the name of a node"),
        ("--node=a --device=", "is not the name of a device"),
        ("--node=a --device=*", "is not the name of a device"),
        ("--node=a --device=gpu-5 --vendor=", "unknown vendor"),
        ("--node=a --device=gpu-5 --key=a:b", "a taint key"),
        ("--node=a --device=gpu-5 --kube-version=1.32", "it came in 1.33"),
        ("--node=a --device=gpu-5 --effect=None", "needs Kubernetes 1.35"),
        ("--node=a --device=gpu-5 --ttl=-1h", "expected a duration"),
        ("--from=- --node=a --device=gpu-5", "cannot be used with"),
        ("--apply reconcile", "take their options after them"),
        ("--node=a --device=gpu-5 --xid=79 --vendor=amd", "Xid errors are NVIDIA's"),
        ("--node=a --device=gpu-5 --evict", "--apply"),
    ] {
        let output = printed(flags).exits(2);
        assert_mentions(&output.stderr, message);
        assert_eq!(output.stdout, "");
    }
}

#[test]
fn a_device_is_looked_up_by_uuid_or_by_name() {
    assert_eq!(rule(offline("--uuid=A-3"))["spec"]["deviceSelector"]["device"], "gpu-3");
    let live = rule(busy_cluster(36).run(&format!("fence --uuid={}", uuid("a", 3))));
    assert_eq!(live["apiVersion"], "resource.k8s.io/v1beta2");
    assert_eq!(live["metadata"]["annotations"]["gpu2dra/device-uuid"], uuid("a", 3));
    for (flags, message) in [
        ("--uuid=", "no published device has the UUID"),
        ("--uuid=GPU-m-0", "--node m --device mig-3"),
        ("--node=a --device=gpu-8", "it has gpu-0, gpu-1"),
        ("--node=b --device=gpu-0", "check --node"),
        ("--node=a --device=gpu-0 --vendor=amd", "try --vendor gpu.nvidia.com"),
    ] {
        assert_mentions(&offline(flags).exits(2).stderr, message);
    }
}

#[test]
fn apply_previews_and_evicts_only_when_told_to() {
    for minor in [36, 37] {
        let mock = busy_cluster(minor);
        let preview = mock.run(&format!("fence {GPU_5} --effect=NoExecute --apply")).success();
        assert_eq!(
            preview.stdout,
            "Pods that hold gpu.nvidia.com/a/gpu-5:\n  \
               ml/evicted  would be evicted after 30s\n  \
               ml/patient  tolerates the taint and would stay\n\
             The cluster's own dry run: 1 pod would be evicted\n\
             Applied fence-a-gpu-5: gpu.nvidia.com/a/gpu-5 has the taint gpu2dra/fenced:NoSchedule.\n\
             Nothing was evicted. To evict, run this again with --evict.\n"
        );
        let eviction = mock.run(&format!("fence {GPU_5} --apply --evict")).success();
        assert!(
            eviction.stdout.ends_with("Evicted ml/evicted.\nEviction is over.\n"),
            "{eviction}"
        );
        assert_eq!(mock.state().effects, ["None", "NoSchedule", "NoExecute"]);
    }
}

#[test]
fn a_fence_is_weakened_only_by_an_explicit_effect() {
    let mock = busy_cluster(37);
    let last_effect = |flags: &str| {
        mock.run(&format!("fence {GPU_5} --apply {flags}")).success();
        mock.state().effects.last().cloned().unwrap()
    };
    assert_eq!(["--evict", "--xid=79", "--effect=NoExecute"].map(last_effect), ["NoExecute"; 3]);
    assert_eq!(["--effect=NoSchedule", "--xid=13"].map(last_effect), ["NoSchedule"; 2]);

    let clash = mock.run("fence --node=a --device=gpu-4 --name=fence-a-gpu-5 --apply").exits(2);
    assert_mentions(&clash.stderr, "selects other devices");
    let muddle = mock.run(&format!("fence {GPU_5} --apply --evict --effect=NoSchedule")).exits(2);
    assert_mentions(&muddle.stderr, "--evict needs the effect NoExecute");
}

#[test]
fn an_eviction_that_does_not_end_is_an_error() {
    let mock = busy_cluster(37);
    mock.state().never_evicts = true;
    let output = mock.run(&format!("fence {GPU_5} --apply --evict --timeout=0s")).exits(2);
    assert_mentions(&output.stderr, "eviction is not over");
    assert_mentions(&output.stderr, "ml/evicted");
}

#[test]
fn list_flags_doubtful_rules_and_lift_removes_one() {
    let on_a = |device| json!({"driver": "gpu.nvidia.com", "pool": "a", "device": device});
    let rules = [
        ("everything", Value::Null, json!({})),
        ("gone", on_a("gpu-9"), json!({})),
        ("node", json!({"pool": "a"}), json!({})),
        ("old", on_a("gpu-0"), json!({"creationTimestamp": "2020-01-01T00:00:00Z"})),
        ("replaced", on_a("gpu-1"), json!({"annotations": {"gpu2dra/device-uuid": "GPU-other"}})),
        ("sound", on_a("gpu-2"), json!({"annotations": {"gpu2dra/device-uuid": uuid("a", 2)}})),
    ];
    let mock = busy_cluster(37);
    for (name, selector, mut metadata) in rules {
        metadata["name"] = name.into();
        let mut spec =
            json!({"deviceSelector": selector, "taint": {"key": "k", "effect": "NoSchedule"}});
        spec.as_object_mut().unwrap().retain(|_, field| !field.is_null());
        mock.state()
            .objects
            .push(json!({"kind": "DeviceTaintRule", "metadata": metadata, "spec": spec}));
    }
    let listed = mock.run("fence list").success().stdout;
    let endings = [
        "NOTE",
        "matches EVERY device",
        "matches nothing",
        "matches 8 devices",
        "d  stale: older than 7d",
        "stale: the card has been replaced",
        "-",
    ];
    assert_eq!(listed.lines().count(), endings.len(), "{listed}");
    assert!(listed.lines().zip(endings).all(|(line, ending)| line.ends_with(ending)), "{listed}");

    for which in ["node", "--node=a --device=gpu-9", "--uuid=GPU-a-2"] {
        mock.run(&format!("fence lift {which}")).success();
    }
    assert_mentions(&mock.run("fence lift olt").exits(2).stderr, "did you mean old?");
    assert_mentions(&mock.run("fence lift ..").exits(2).stderr, "is not the name of a rule");
    assert_mentions(&mock.run("fence lift").exits(2).stderr, "name the rule");
    let left = mock.run("fence list").success().stdout;
    assert_eq!(
        Vec::from_iter(left.lines().filter_map(|line| line.split(' ').next())),
        ["NAME", "everything", "old", "replaced"]
    );
}

#[test]
fn a_fault_of_the_application_is_no_error_where_nothing_can_mark_it() {
    let output = printed(&format!("{GPU_5} --xid=13")).success();
    assert_eq!(output.stdout, "");
    assert_mentions(&output.stderr, "as a fault of the application");
}

#[test]
fn only_a_name_that_was_not_looked_up_gets_a_warning() {
    let warning = "warning: gpu.nvidia.com/a/gpu-5 was not looked up";
    assert_mentions(&printed(GPU_5).success().stderr, warning);
    assert!(!offline(GPU_5).success().stderr.contains("warning"));
}

#[test]
fn a_card_that_has_left_its_slice_is_fenced_and_lifted() {
    let mock = busy_cluster(37);
    mock.run("fence --uuid=GPU-a-4 --apply").success();
    republish(&mock, |devices| drop(devices.drain(4..6)));

    let by_name = mock.run(&format!("fence {GPU_5} --apply --evict")).success();
    assert_mentions(&by_name.stderr, "a/gpu-5 is in no ResourceSlice");
    assert_mentions(&by_name.stdout, "Evicted ml/evicted.");
    mock.run("fence --uuid=GPU-a-4 --xid=79 --apply").success();
    assert_eq!(
        standing(&mock),
        ["fence-a-gpu-4 gpu-4 79 NoSchedule", "fence-a-gpu-5 gpu-5 NoExecute"]
    );
    assert_mentions(&mock.run("fence --node=b --device=gpu-5 --apply").exits(2).stderr, "--node");

    // The last card of a node takes the whole pool with it.
    republish(&mock, Vec::clear);
    mock.run("fence --node=a --device=gpu-0 --apply").success();
    for which in ["--uuid=GPU-a-4", GPU_5, "--node=a --device=gpu-0"] {
        mock.run(&format!("fence lift {which}")).success();
    }
    assert_eq!(standing(&mock), [""; 0]);
}

#[test]
fn a_rule_records_when_and_why_and_keeps_that_until_told_otherwise() {
    let mock = busy_cluster(37);
    let recorded = |key| annotation(&mock, "fence-a-gpu-5", key).unwrap();
    mock.run(&format!("fence {GPU_5} --apply --ttl=1h30m --reason=RMA-7")).success();
    let expires = recorded("expires");
    mock.run(&format!("fence {GPU_5} --apply --evict")).success();
    assert_eq!([recorded("expires"), recorded("reason")], [&*expires, "RMA-7"]);
    assert_mentions(&mock.run("fence list").success().stdout, "expires in 1h; reason: RMA-7");

    mock.run(&format!("fence {GPU_5} --apply --ttl=2d")).success();
    assert!(recorded("expires") > expires);
    assert_eq!(standing(&mock), ["fence-a-gpu-5 gpu-5 NoExecute"]);
}

#[test]
fn a_reason_stays_text() {
    let reason = "a\"b\n---\nkind: Pod\u{1b}[2J\u{202e} ##[error] # {{x}}";
    let mock = busy_cluster(37);
    let run = |flags: &[&str]| {
        let fence = ["fence", "--uuid=GPU-a-5", "--kubeconfig=kubeconfig", "--reason", reason];
        mock.tree.run(&[&fence, flags].concat()).success()
    };
    let manifest = run(&[]).stdout;
    let [printed] = &parse(&manifest)[..] else { panic!("{manifest}") };
    assert_eq!(printed["metadata"]["annotations"]["gpu2dra/reason"], reason);
    assert_eq!(run(&["--apply", "--format=json"]).json()["changes"][0]["reason"], reason);
    assert_eq!(annotation(&mock, "fence-a-gpu-5", "reason").unwrap(), reason);

    let listed = mock.run("fence list").success().stdout;
    assert_eq!(listed.lines().count(), 2, "{listed}");
    assert!(!listed.contains(['\u{1b}', '\u{202e}']) && !listed.contains("##[error]"), "{listed}");
    assert!(!manifest.contains('\u{1b}'), "{manifest}");
}

#[test]
fn every_form_of_the_command_has_json() {
    let mock = busy_cluster(37);
    let json = |args: &str| mock.run(&format!("fence {args} --format=json")).success().json();
    let shown = &json(GPU_5)["changes"][0];
    assert_eq!(summary(&shown["manifest"]), "fence-a-gpu-5 gpu-5 NoSchedule");
    assert_eq!(shown["done"], false);

    let applied = &json(&format!("{GPU_5} --apply --evict"))["changes"][0];
    assert_eq!((&applied["action"], &applied["done"]), (&json!("create"), &json!(true)));
    assert_eq!(applied["preview"], "1 pod would be evicted");
    assert_eq!(
        applied["pods"],
        json!([
            {"namespace": "ml", "name": "evicted", "delay": 30, "evicted": true},
            {"namespace": "ml", "name": "patient", "delay": null, "evicted": false},
        ])
    );
    assert_eq!(
        json("reconcile"),
        json!({"changes": [], "notes": [], "warnings": [], "errors": []})
    );
    let listed = json("list");
    assert_eq!(listed["rules"][0]["uuid"], "GPU-a-5");
    assert_eq!(json("lift fence-a-gpu-5")["lifted"], listed["rules"]);
}
