//! `gpu2dra device-class`. The end-to-end tests give its classes to a real scheduler.

use serde_json::json;

use super::{assert_mentions, inventory, report, tree};
use crate::support::devices::Node;
use crate::support::objects::parse;
use crate::support::process::{Output, Run};
use crate::support::tree::Tree;
use crate::support::workloads::{self, container};

fn class(flags: &str) -> Output {
    Tree::empty().command(&["device-class"]).args(flags.split(' ')).run()
}

#[test]
fn every_flag_adds_a_selector() {
    let flags = "fast --product=H100 --product=H200 --min-memory=80Gi --numa-node=0 --nvlink --min-bandwidth=900GB/s --kube-version=1.32";
    let output = class(flags).success();
    insta::assert_snapshot!("every_flag", output.stdout + &output.stderr);
}

#[test]
fn migrations_can_be_pointed_at_a_class_of_any_vendor() {
    let nodes = [
        Node::nvswitch("h100"),
        Node::pcie("l40s"),
        Node::mig("mig"),
        Node::amd("amd"),
        Node::intel("arc"),
        Node::gaudi("gaudi"),
        Node::tpu("tpu"),
        Node::neuron("trn"),
    ];
    for (flags, resource, expected) in [
        ("--vendor=NVIDIA", "nvidia.com/gpu", json!(["h100", "l40s"])),
        ("--product=l40s", "nvidia.com/gpu", json!(["l40s"])),
        ("--product=L4", "nvidia.com/gpu", json!([])),
        ("--product=.*", "nvidia.com/gpu", json!([])),
        ("--product=')||true||('", "nvidia.com/gpu", json!([])),
        (
            "--vendor=amd --product=MI300X --numa-node=1 --min-bandwidth=800",
            "amd.com/gpu",
            json!(["amd"]),
        ),
        ("--vendor=intel --product=B580 --min-memory=12G", "gpu.intel.com/xe", json!(["arc"])),
        ("--vendor=habana --product=gaudi2", "habana.ai/gaudi", json!(["gaudi"])),
        ("--vendor=tpu.google.com --product=v6e", "google.com/tpu", json!(["tpu"])),
        ("--vendor=neuron --nvlink", "aws.amazon.com/neuron", json!(["trn"])),
    ] {
        let cluster =
            [inventory(&nodes), parse(&class(&format!("own {flags}")).success().stdout)].concat();
        let pod = workloads::of_kind(
            "Pod",
            "app",
            json!({"containers": [container("main", resource, 1)]}),
        );
        let tree = tree(&cluster, &[pod]);
        tree.write("gpu2dra.toml", format!("[device-classes]\n'{resource}' = 'own'\n"));
        assert_eq!(report(&tree, &[])["workloads"][0]["nodes"], expected, "{flags}");
    }
}

#[test]
fn a_class_that_could_select_nothing_is_refused() {
    for (flags, message) in [
        ("Fast", "is not the name of a DeviceClass"),
        ("a --vendor=groq", "use nvidia, amd, gaudi, intel, tpu, neuron"),
        ("a --product=-", "needs a word"),
        ("a --min-memory=40", "with its unit"),
        ("a --min-memory=40GB", "such as 40G"),
        ("a --vendor=gaudi --min-memory=40G", "publishes no capacity"),
        ("a --vendor=gaudi --numa-node=0", "publishes no NUMA node"),
        ("a --vendor=amd --nvlink", "try --min-bandwidth"),
        ("a --min-bandwidth=5000", "the fastest has 1800"),
        ("a --vendor=tpu --min-bandwidth=1", "use --product"),
        ("a --selector=device.attributes['gpu.nvidia.com'].nvlink_peers>1", "nvlink_peers"),
    ] {
        let output = class(flags).exits(2);
        assert_mentions(&output.stderr, message);
        assert_eq!(output.stdout, "");
    }
}
