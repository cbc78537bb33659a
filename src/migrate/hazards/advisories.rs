//! Signs, anywhere in the repository, of something that counted on limits and needs a look.

use std::sync::OnceLock;

use regex::Regex;

use super::sharing::pattern;
use super::surroundings::outside_comments;
use super::*;
use crate::model::{Finding, Rule};
use crate::syntax::yaml;
use crate::text::SourceFile;

const ACCELERATOR: &str = r"(?:nvidia\.com/(?:gpu|mig-[\w.-]+)|amd\.com/gpu|habana\.ai/gaudi|gpu\.intel\.com/(?:i915|xe)|google\.com/tpu|aws\.amazon\.com/neuron(?:device)?)";

pub(super) struct Sign {
    rule: &'static Rule,
    /// A file is looked at only if it holds one of these.
    pub needles: &'static [&'static str],
    /// What the file must also match.
    given: &'static str,
    /// What must not be in the file.
    unless: Option<&'static str>,
    /// The place to report, where `GPU` stands for any accelerator's name.
    at: &'static str,
    /// Whether to report every place, rather than the first in the repository.
    each_use: bool,
    message: &'static str,
    help: &'static str,
}

const ONCE: Sign = Sign {
    rule: &POLICY,
    needles: &[],
    given: "",
    unless: None,
    at: "",
    each_use: false,
    message: "",
    help: "",
};
const EACH: Sign = Sign { each_use: true, ..ONCE };

pub(super) static SIGNS: [Sign; 13] = [
    Sign {
        rule: &KUEUE_QUOTA,
        needles: &["ClusterQueue"],
        given: r"kind: ClusterQueue",
        at: r#"name: ["']?GPU"#,
        message: "this queue will not count claims until their class is mapped to this resource",
        help: "add `resources.deviceClassMappings` to the configuration of Kueue 0.18 or later",
        ..EACH
    },
    Sign {
        rule: &GANG_SIZE,
        needles: &["minResources", "scheduling.volcano.sh/v1"],
        at: r#"(?:minResources|capability|deserved):(?:\s+[\w./"'{,-]+:[^\n]*){0,6}?[\s{"']+(GPU)"#,
        message: "this size is given in the old resource, which migrated pods no longer ask for",
        help: "size it by members, or by what the scheduler counts for DRA",
        ..EACH
    },
    Sign {
        rule: &UNCOUNTED_QUOTA,
        needles: &["ResourceQuota"],
        given: r"\{\{|\{%|\bnew \w",
        unless: Some("deviceclass.resource.k8s.io"),
        at: r"requests\.GPU",
        message: "this quota is generated, and will not count claims",
        help: "add `<class>.deviceclass.resource.k8s.io/devices` beside this key",
        ..EACH
    },
    Sign {
        rule: &MONITORING,
        needles: &[
            "nvidia_com_",
            "amd_com_gpu",
            "habana_ai_",
            "google_com_tpu",
            "amazon_com_neuron",
        ],
        at: r"(?:kube_pod_|kube_resourcequota|resource\W)[^\n]*?(nvidia_com_(?:gpu|mig)|amd_com_gpu|habana_ai_gaudi|google_com_tpu|amazon_com_neuron)",
        message: "this query counts limits, and will miss migrated pods",
        help: "count allocated ResourceClaims, or use the vendor's exporter",
        ..EACH
    },
    Sign {
        rule: &MONITORING,
        needles: &["dcgm-exporter", "dcgmExporter"],
        unless: Some("KUBERNETES_ENABLE_DRA"),
        at: r"dcgmExporter:|(?:image|chart|repository):[^\n]*dcgm-exporter",
        message: "DCGM exporter does not label the GPUs of migrated pods by default",
        help: "set KUBERNETES_ENABLE_DRA=true for it",
        ..ONCE
    },
    Sign {
        rule: &POLICY,
        needles: &["kyverno.io", "gatekeeper.sh", "AdmissionPolicy"],
        given: r"apiVersion: \S*(?:kyverno\.io|gatekeeper\.sh)/|kind: \w+AdmissionPolicy",
        unless: Some("resourceClaims"),
        at: r#"GPU(?:[^.\w]|$)"#,
        message: "this policy looks for the limit, and will not match migrated pods",
        help: "match `spec.resourceClaims` as well",
        ..EACH
    },
    Sign {
        rule: &KARPENTER,
        needles: &["karpenter.sh/v1", "karpenter.k8s.aws/v1", "eks.amazonaws.com/v1"],
        at: r"kind: (?:NodePool|Provisioner|EC2NodeClass|NodeClass)\b",
        message: "by default, Karpenter launches no node for a pod with claims",
        help: "run the DRA nodes as a fixed pool, or use Karpenter for AWS 1.15 with its DRA gates; EKS Auto Mode needs Kubernetes 1.36",
        ..ONCE
    },
    Sign {
        rule: &SCALE_FROM_ZERO,
        needles: &[
            "minSize",
            "min_size",
            "min_node_count",
            "minNodeCount",
            "min_count",
            "node-group-min-size",
            "--nodes=0:",
        ],
        given: r"(?i)gpu|accelerator",
        unless: Some("dra-driver"),
        at: r#"(?:minSize|min_size|min_node_count|minNodeCount|min_count|node-group-min-size)"?\s*[:=]\s*"?0\b|--nodes=0:"#,
        message: "a pool with no node publishes no devices, so the autoscaler will not grow it for a claim",
        help: "keep one node in each GPU pool, or describe the DRA driver to the autoscaler",
        ..ONCE
    },
    Sign {
        rule: &PLUGIN_AND_DRIVER,
        needles: &["gpuResourcesEnabledOverride"],
        at: r"gpuResourcesEnabledOverride\W+true",
        message: "the DRA driver hands out GPUs here, and so does the device plugin wherever it still runs",
        help: "keep the two in separate node pools, and send migrated pods to theirs with `--node-selector`",
        ..ONCE
    },
    Sign {
        rule: &ALLOW_LIST,
        needles: &["namespaceResourceWhitelist"],
        given: r"kind: AppProject",
        unless: Some("resource.k8s.io"),
        at: r#"(namespaceResourceWhitelist):\s*\[?[\s{-]*(?:group|kind): (?:[^*\s]|\s)[^*\n]*(?m:$)"#,
        message: "this project does not allow ResourceClaimTemplates",
        help: "add `{group: resource.k8s.io, kind: ResourceClaimTemplate}`",
        ..EACH
    },
    Sign {
        rule: &ALLOW_LIST,
        needles: &["deployer"],
        given: r"kind: (?:Cluster)?Role\s(?s:.)*\b(?:deployments|jobs|statefulsets)\b",
        unless: Some("resource.k8s.io"),
        at: r"name: \S*deployer",
        message: "this role can create workloads, but not their templates",
        help: "add `resourceclaimtemplates` in the group `resource.k8s.io`",
        ..EACH
    },
    Sign {
        rule: &TOPOLOGY_MANAGER,
        needles: &["opologyManagerPolicy", "topology-manager-policy"],
        at: r"(?:opologyManagerPolicy|topology-manager-policy)\W+(?:single-numa-node|restricted|best-effort)",
        message: "the Topology Manager will no longer align CPUs with these devices",
        help: "measure latency-bound workloads; `--topology numa` aligns the devices with each other only",
        ..ONCE
    },
    Sign {
        rule: &CLUSTER_NOT_READY,
        needles: &[
            "ubernetesVersion",
            "kubernetes_version",
            "cluster_version",
            "kindest/node",
            "eksctl.io",
        ],
        at: r#"(?:ubernetesVersion|kubernetes_version|cluster_version|kindest/node|\n  version)"?\s*[:=]\s*["']?v?(1\.(?:[12]\d|3[0-6]))\b"#,
        message: "this cluster is older than the version that the claims are written for",
        help: "upgrade it first, or pass its version as `--kube-version`",
        ..ONCE
    },
];

static COMPILED: [OnceLock<(Regex, Regex)>; SIGNS.len()] = [const { OnceLock::new() }; SIGNS.len()];

/// Each with whether it is reported beside others with its message.
pub(super) fn find(file: &SourceFile, settings: &Settings) -> Vec<(Finding, bool)> {
    let mut found = Vec::new();
    for section in yaml::sections(&file.text) {
        let text = section.of(&file.text);
        for (sign, compiled) in SIGNS.iter().zip(&COMPILED) {
            if !sign.needles.iter().any(|needle| text.contains(needle))
                || sign.unless.is_some_and(|cure| text.contains(cure))
            {
                continue;
            }
            let (given, at) = compiled.get_or_init(|| {
                (pattern(sign.given), pattern(&sign.at.replace("GPU", ACCELERATOR)))
            });
            let places = given
                .is_match(text)
                .then(|| outside_comments(file, section, at))
                .into_iter()
                .flatten();
            let is_outdated = |version: &str| {
                version[2..]
                    .parse()
                    .is_ok_and(|minor: u8| minor < settings.claims.version.0.min(34))
            };
            let places = places.filter(|place| {
                sign.rule != &CLUSTER_NOT_READY || is_outdated(place.span.of(&file.text))
            });
            found.extend(places.map(|place| {
                (
                    Finding::new(sign.rule, place, sign.message, sign.help).within(section),
                    sign.each_use,
                )
            }));
        }
    }
    found
}
