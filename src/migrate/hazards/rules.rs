//! The rules of this module.

use crate::model::{Rule, rules};

rules! {
    /// The pod bypasses the scheduler, so nothing would allocate its claim.
    ///
    /// A pod with `nodeName`, or a static pod, goes straight to the kubelet and would wait for its
    /// claim forever. Replace `nodeName: gpu-7` with `nodeSelector: {kubernetes.io/hostname: gpu-7}`.
    NODE_NAME = error "node-name";

    /// The pod runs on Windows, whose kubelet has no DRA.
    ///
    /// Keep the limit, and mark the workload with `# gpu2dra: ignore[windows]`.
    WINDOWS = error "windows";

    /// The pod runs in gVisor or Kata, where a claim does not confine it to its devices.
    ///
    /// A gVisor sandbox sees every GPU of the host or fails to start. Kata needs passthrough devices,
    /// which are another class: map the resource to it under `[device-classes]` before you allow this.
    SANDBOXED_RUNTIME = hazard "sandboxed-runtime";

    /// The pod asks for nodes from GKE Autopilot or auto-provisioning, which do not support DRA.
    ///
    /// The evidence is an Autopilot annotation, a selector for one of Autopilot's compute classes, or a
    /// ComputeClass in the repository that creates its own node pools. Move the workload to a standard
    /// node pool that runs the DRA driver. A custom compute class can list such pools.
    AUTOPILOT = hazard "autopilot";

    /// The pod selects a custom compute class of GKE, whose node pools must be set up for DRA.
    ///
    /// That works with pools that you create yourself. Give each the label
    /// `cloud.google.com/gke-nvidia-gpu-dra-driver=true`, so that the autoscaler grows it for a claim.
    COMPUTE_CLASS = warning "compute-class";

    /// The limit may mean a share of a GPU, and a claim would take a whole one.
    ///
    /// With time-slicing, MPS, HAMi or Intel's `sharedDevNum`, several pods hold one GPU. Migrated,
    /// each would take a GPU of its own and the others would wait. The evidence is a sharing
    /// configuration anywhere in the repository, or a selector or annotation of the pod. The finding
    /// names the mode of `--sharing` that migrates it.
    ///
    /// This rule also stops a whole GPU on a DRA driver that offers shares, where a plain claim would
    /// get one share. From Kubernetes 1.36 the claim asks for all of them.
    ///
    /// Set `shared-gpus = false` in `gpu2dra.toml`, or in an override, for workloads that do not run
    /// on such nodes. Set it to `true` where GPUs are shared and the repository does not show it.
    SHARED_GPUS = hazard "shared-gpus";

    /// Under MIG's `single` strategy the limit means a slice, and its class selects whole GPUs.
    ///
    /// With `--sharing` it becomes a claim for a slice, if the pod's selectors or the repository's
    /// layout show one profile. Otherwise give the resource the class `mig.nvidia.com` under
    /// `[device-classes]` and select the profile with `selectors`, or change the limit to
    /// `nvidia.com/mig-<profile>`.
    MIG_SINGLE = hazard "mig-single";

    /// A LimitRange would put the limit back.
    ///
    /// A resource under `default`, or under `max` alone, is added to every container that lacks it,
    /// so a migrated pod would hold both a limit and a claim. Remove it from the LimitRange, and cap
    /// claims with a ResourceQuota.
    LIMIT_RANGE = hazard "limit-range";

    /// The claim would escape a ResourceQuota that cannot be updated with it.
    ///
    /// `requests.nvidia.com/gpu` does not count claims. A migration adds
    /// `gpu.nvidia.com.deviceclass.resource.k8s.io/devices` beside it, unless the quota is outside
    /// PATH or cannot be edited. Add the quota to PATH, or add the key yourself.
    QUOTA_ESCAPE = hazard "quota-escape";

    /// A ResourceQuota gained the key that counts claims.
    ///
    /// The old key stays, for pods that still have limits. On 1.34 the two are separate budgets, so
    /// lower the old one as workloads move. All MIG profiles are one class and share one key, whose
    /// value is the sum of theirs. Over quota, a pod is admitted and stays Pending.
    QUOTA_TWIN = note "quota-twin";

    /// A quota with scopes, or one in a template, will not count claims.
    ///
    /// Scopes never match claims, so the DRA key must go in a quota without them. A templated quota
    /// is not edited; add `<class>.deviceclass.resource.k8s.io/devices` to it.
    UNCOUNTED_QUOTA = warning "uncounted-quota";

    /// The pod names a scheduler that is not known to allocate claims.
    ///
    /// A scheduler without DRA binds the pod and leaves its claim pending. If yours allocates claims,
    /// list it under `schedulers` in `gpu2dra.toml`. Its pods then get a plain request.
    UNKNOWN_SCHEDULER = hazard "unknown-scheduler";

    /// The pod's scheduler allocates claims only once that is switched on.
    ///
    /// Volcano and KAI get a plain request, since their accounting does not follow `firstAvailable`.
    /// KubeRay names the scheduler itself, so for Ray the evidence is the operator's `batchScheduler`
    /// setting or a label for the scheduler's queue.
    BATCH_SCHEDULER = note "batch-scheduler";

    /// Kueue counts claims only for the device classes that are mapped to a resource.
    ///
    /// Without its DRA support, the default before 0.18, a migrated workload bypasses its quota.
    /// With it, an unmapped class is not admitted. Add `deviceClassMappings` to Kueue's
    /// configuration. Kueue rejects `firstAvailable`, so these workloads get a plain request.
    ///
    /// Kueue also takes workloads without its label: in a namespace with a LocalQueue named `default`,
    /// and everywhere under `manageJobsWithoutQueueName`. Both are looked for in the repository.
    KUEUE_QUOTA = warning "kueue-quota";

    /// Kueue's topology-aware scheduling ignores claims.
    ///
    /// It would place the pods as if they needed no devices. A workload gets it from an annotation, or
    /// from a ClusterQueue whose flavors all have a `topologyName`. Keep the limit, or do without both.
    KUEUE_TOPOLOGY = hazard "kueue-topology";

    /// A gang's size or a queue's capacity is still given in the old resource.
    ///
    /// `minResources`, task groups and Volcano queues do not see claims under that name. Size them
    /// by members, or by what your scheduler counts for DRA.
    GANG_SIZE = warning "gang-size";

    /// `--node-selector` contradicts what the pod already asks for.
    ///
    /// Allowing this replaces the pod's own value in `nodeSelector`. A required node affinity is
    /// never changed: edit it first.
    NODE_SELECTOR_CONFLICT = hazard "node-selector-conflict";

    /// A container sets or reads `NVIDIA_VISIBLE_DEVICES`.
    ///
    /// The DRA driver sets it to `void`. A script that parses it breaks, and `all` no longer
    /// describes what the container gets. The variable is left as it is.
    VISIBLE_DEVICES = warning "visible-devices";

    /// A pod's priority no longer evicts the holder of a device.
    ///
    /// Through Kubernetes 1.37 the scheduler does not preempt for DRA devices.
    NO_PREEMPTION = warning "no-preemption";

    /// The pod selects nodes by a label of the device plugin's stack.
    ///
    /// The selector is kept, and the GPU Operator's DRA mode runs no GPU Feature Discovery. Keep that,
    /// or AMD's labeller, on the DRA nodes, or no node will match. `--replace-node-selectors` moves
    /// the labels that a device can answer for into the claim.
    NODE_LABELS = note "node-labels";

    /// The pod names the `nvidia` RuntimeClass.
    ///
    /// It is kept. DRA does not need it, so a cluster that is set up for DRA alone may lack it.
    RUNTIME_CLASS = note "runtime-class";

    /// A live Job or Pod cannot be changed in place.
    ///
    /// Delete it and create it again. With `generateName`, `kubectl create` reports on each later
    /// run that the template exists, and creates the workload all the same.
    IMMUTABLE_WORKLOAD = note "immutable-workload";

    /// A rolling update needs free devices on a DRA node before the old pods go.
    ///
    /// Old pods hold their GPUs until the new ones run. The strategy is left as it is.
    ROLLING_UPDATE = note "rolling-update";

    /// The device plugin and the DRA driver are both set to hand out GPUs.
    ///
    /// On one node, each would give the same GPU to a different pod. Keep them in separate node
    /// pools, and send migrated pods to theirs with `--node-selector`.
    PLUGIN_AND_DRIVER = warning "plugin-and-driver";

    /// The repository pins a cluster that is older than the target version.
    ///
    /// It would not serve the API version that is written. Upgrade it, or pass `--kube-version`.
    CLUSTER_NOT_READY = warning "cluster-not-ready";

    /// Karpenter or EKS Auto Mode may launch no node for a pod with claims.
    ///
    /// Karpenter ignores such pods by default; on AWS it needs 1.15 and its DRA feature gates. EKS
    /// Auto Mode needs Kubernetes 1.36.
    KARPENTER = warning "karpenter";

    /// The cluster autoscaler cannot grow an empty GPU pool for a claim.
    ///
    /// A pool with no node publishes no devices. Keep one node, or describe the driver to the
    /// autoscaler: Cluster API takes a `dra-driver` annotation, and GKE a node label.
    SCALE_FROM_ZERO = warning "scale-from-zero";

    /// A query or exporter counts GPUs by their limits.
    ///
    /// kube-state-metrics leaves claims out of `kube_pod_container_resource_limits`, and DCGM
    /// exporter labels pods with claims only with `KUBERNETES_ENABLE_DRA=true`.
    MONITORING = warning "monitoring";

    /// A policy is keyed on the limit.
    ///
    /// Its mutations stop firing for a migrated pod, and its restrictions stop applying. Match
    /// `spec.resourceClaims` as well.
    POLICY = warning "policy";

    /// A deployer may not be allowed to create the templates.
    ///
    /// Add the group `resource.k8s.io` and `resourceclaimtemplates` to the Argo CD project or the
    /// Role. The built-in `edit` role has them from 1.33.
    ALLOW_LIST = warning "allow-list";

    /// The kubelet's Topology Manager does not align DRA devices with CPUs.
    ///
    /// A claim can keep its devices on one NUMA node, but the pod's CPUs may be on another.
    TOPOLOGY_MANAGER = warning "topology-manager";

    /// The GPUs become a claim and the NICs stay a limit, so nothing keeps them close together.
    ///
    /// The Topology Manager and the EFA plugin align only what device plugins hand out. A pod that
    /// takes part of a node may get NICs under other PCIe roots, and lose up to half of its
    /// bandwidth. A pod that is known to take the whole node is not reported.
    ///
    /// `--align-nics` claims them together. It takes a container with one kind of accelerator and one
    /// kind of NIC, whose counts are numbers. A NIC other than an EFA needs a `class` under `[[nics]]`
    /// in `gpu2dra.toml`. Under Kueue or another scheduler, and before 1.34, the machine's layout
    /// must be known: select its instance type, or describe it under `[[nics.machines]]`.
    NIC_ALIGNMENT = warning "nic-alignment";
}

/// For an id in the catalog, all of which a test looks up.
pub(super) fn with_id(id: &str) -> &'static Rule {
    RULES.iter().find(|rule| rule.id == id).expect("the catalog names only rules of this module")
}
