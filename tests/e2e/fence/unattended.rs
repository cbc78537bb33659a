//! From an alert to the end of a fence, with only the rights of the example CronJob.

use serde_json::{Value, json};

use super::{NO_DEVICES, evicted, submit};
use crate::support::cluster::{Cluster, wait_for};
use crate::support::devices::Node;
use crate::support::objects::{items, of_kind, parse, text};
use crate::support::process::{Output, Run};
use crate::support::tools::Version;
use crate::support::tree::Tree;

const EXAMPLE: &str = include_str!("../../../examples/fence/cronjob.yaml");
const ALERT: &str = include_str!("../../../examples/fence/alert.json");

/// Stands in for the CronJob's pod, since there is no kubelet: its files, token and arguments.
struct CronPod {
    files: Tree,
    args: Vec<String>,
}

impl CronPod {
    fn install(cluster: &Cluster) -> Self {
        // Pod Security would warn here of a pod that its namespace refuses.
        assert_eq!(cluster.try_apply(EXAMPLE).success().stderr, "");
        let example = parse(EXAMPLE);
        let pod =
            &of_kind(&example, "CronJob")[0]["spec"]["jobTemplate"]["spec"]["template"]["spec"];
        let (account, container) = (text(&pod["serviceAccountName"]), &pod["containers"][0]);
        let token =
            cluster.kubectl(&["create", "token", &account, "--namespace=gpu2dra"]).success();
        let admin = parse(&std::fs::read_to_string(cluster.kubeconfig()).unwrap()).remove(0);
        let server = &admin["clusters"][0]["cluster"];

        let files = Tree::empty();
        files.write("token", token.stdout.trim());
        files.write("ca.crt", std::fs::read(text(&server["certificate-authority"])).unwrap());
        let here = files.path().to_str().unwrap();
        let relocated = |value: &Value| {
            text(value)
                .replace("https://kubernetes.default.svc", &text(&server["server"]))
                .replace("/var/run/secrets/kubernetes.io/serviceaccount", here)
                .replace(&text(&container["volumeMounts"][0]["mountPath"]), here)
        };
        for (name, contents) in of_kind(&example, "ConfigMap")[0]["data"].as_object().unwrap() {
            files.write(name, relocated(contents));
        }
        let args = items(&container["args"]).iter().map(relocated).collect();
        let pod = Self { files, args };
        wait_for("the role to take effect", || (pod.fence("reconcile").code == 0).then_some(()));
        pod
    }

    fn run(&self) -> Output {
        self.files.command(&self.args).run().success()
    }

    /// Another command under the same role. Its standard input is the example alert.
    fn fence(&self, args: &str) -> Output {
        let mut command = self.files.command(&["fence", "--kubeconfig=kubeconfig"]);
        // The simulated driver names each card after its place.
        let alert = ALERT.replace("GPU-00000000-0000-4000-8000-000000000105", "GPU-h100-1-5");
        command.args(args.split(' ')).run_with_stdin(&alert)
    }
}

/// Each rule as `DEVICE EFFECT`.
fn fenced(cluster: &Cluster) -> Vec<String> {
    let summary = |rule: &Value| {
        let spec = &rule["spec"];
        format!("{} {}", text(&spec["deviceSelector"]["device"]), text(&spec["taint"]["effect"]))
    };
    cluster.get("devicetaintrules").iter().map(summary).collect()
}

#[test]
fn an_alert_fences_one_card_of_eight_evicts_its_pod_alone_and_is_lifted_when_it_expires() {
    let node = Node::nvswitch("h100-1");
    let cluster = Cluster::start(Version::V1_34, std::slice::from_ref(&node));
    (0..8).for_each(|gpu| cluster.occupy(&format!("holder-{gpu}"), &node, &[gpu]));
    let cron = CronPod::install(&cluster);

    let gentle = cron.fence("--from=- --ttl=1h --apply").success();
    assert!(gentle.stdout.contains("default/holder-5  would be evicted"), "{gentle}");
    assert_eq!(fenced(&cluster), ["gpu-5 NoSchedule"]);
    assert_eq!(evicted(&cluster), [""; 0]);
    for _ in 0..2 {
        cron.fence("--from=- --ttl=1h --apply --evict").success();
        cron.run();
        assert_eq!(fenced(&cluster), ["gpu-5 NoExecute"]);
        assert_eq!(evicted(&cluster), ["holder-5"]);
    }
    cluster.kubectl(&["delete", "pod", "holder-5", "--force"]).success();
    submit(&cluster, "next", &[]);
    cluster.wait_unschedulable("next", NO_DEVICES);

    // Only a person can shorten a fence, which spares this test the hour.
    cron.fence("--node=h100-1 --device=gpu-5 --ttl=2s --apply").success();
    wait_for("the rule to expire", || cron.run().stdout.contains("it has expired").then_some(()));
    assert_eq!(fenced(&cluster), [""; 0]);
    assert_eq!(cluster.wait_scheduled("next").devices(), ["gpu-5"]);
    // 1.34 would evict it even now, had that last edit changed only an annotation.
    assert_eq!(evicted(&cluster), [""; 0]);
}

#[test]
fn the_cronjob_acts_on_a_taint_of_the_driver_and_follows_renumbered_cards() {
    let node = Node::nvswitch("h100-1");
    let cluster = Cluster::start(Version::V1_34, std::slice::from_ref(&node));
    [4, 5].into_iter().for_each(|gpu| cluster.occupy(&format!("holder-{gpu}"), &node, &[gpu]));
    let cron = CronPod::install(&cluster);
    let publish = |edit: &dyn Fn(&mut Value)| {
        let [_, mut slice] = node.objects(cluster.version);
        edit(&mut slice["spec"]["devices"]);
        cluster.apply_objects(&[slice]);
    };

    publish(&|gpus| {
        gpus[5]["taints"] =
            json!([{"key": "gpu.nvidia.com/xid", "value": "79", "effect": "NoSchedule"}]);
    });
    cron.run();
    assert_eq!(fenced(&cluster), ["gpu-5 NoExecute"]);
    assert_eq!(evicted(&cluster), ["holder-5"]);

    // Fencing again drops an expiry that has passed, so this rule has to outlast the next run.
    for ttl in ["--ttl=0 ", ""] {
        cron.fence(&format!("--uuid=GPU-h100-1-0 --name=ticket-7 {ttl}--apply")).success();
    }
    // A reboot clears the driver's taint, and numbers the cards anew.
    publish(&|gpus| {
        for (card, name) in [(0, "gpu-1"), (1, "gpu-0"), (5, "gpu-6"), (6, "gpu-5")] {
            gpus[card]["name"] = name.into();
        }
    });
    cron.run();
    assert_eq!(fenced(&cluster), ["gpu-6 NoExecute", "gpu-1 NoSchedule"]);
    assert_eq!(evicted(&cluster), ["holder-5"]);
    assert_eq!(cron.run().stdout, "There is nothing to do.\n");

    let beyond_the_role = cron.fence("list").exits(2);
    assert!(beyond_the_role.stderr.contains("403"), "{beyond_the_role}");
}
