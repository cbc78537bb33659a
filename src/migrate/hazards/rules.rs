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
    /// A gVisor sandbox sees every GPU of the host or fails to start. Kata needs passthrough
    /// devices, which have a DeviceClass of their own. Map the resource to that class under
    /// `[device-classes]` in `gpu2dra.toml` before you pass `--allow sandboxed-runtime`.
    SANDBOXED_RUNTIME = hazard "sandboxed-runtime";

    /// The pod asks for nodes from GKE Autopilot or auto-provisioning, which do not support DRA.
    ///
    /// gpu2dra tells this from an Autopilot annotation, a selector for one of Autopilot's compute
    /// classes, or a ComputeClass in the repository that creates its own node pools. Move the
    /// workload to a standard node pool that runs the DRA driver. A custom compute class can list
    /// such pools.
    AUTOPILOT = hazard "autopilot";

    /// The pod selects the nodes that run the device plugin.
    ///
    /// The GPU Operator puts its device plugin on the nodes with the label
    /// `nvidia.com/gpu.deploy.device-plugin=true`, so a DRA node beside them has it set to `false`.
    /// The pod would stay Pending. Select its nodes by another label. If the plugin is switched off
    /// for the whole cluster and the label has stayed, pass `--allow device-plugin-node`.
    DEVICE_PLUGIN_NODE = hazard "device-plugin-node";

    /// The pod selects a custom compute class of GKE, whose node pools must be set up for DRA.
    ///
    /// DRA works on node pools that you create yourself. Give each of them the label
    /// `cloud.google.com/gke-nvidia-gpu-dra-driver=true`, so that the autoscaler adds nodes for a
    /// pod with a claim.
    COMPUTE_CLASS = warning "compute-class";

    /// The limit may mean a share of a GPU, and a claim would take a whole one.
    ///
    /// With time-slicing, MPS, HAMi or Intel's `sharedDevNum`, several pods hold one GPU. After a
    /// migration each would need a GPU of its own, and the others would wait. gpu2dra tells this
    /// from a sharing configuration anywhere in the repository, or from a selector or annotation of
    /// the pod. The finding names the mode of `--sharing` that migrates the workload.
    ///
    /// The rule also covers the opposite case: the workload has a whole GPU, and the DRA driver
    /// offers shares, so an ordinary claim would get only one share. For Kubernetes 1.36 or later,
    /// gpu2dra claims all the shares instead of refusing.
    ///
    /// Set `shared-gpus = false` in `gpu2dra.toml`, or under `[[overrides]]`, for workloads that do
    /// not run on nodes with shared GPUs. Set it to `true` where GPUs are shared and the repository
    /// does not show it.
    SHARED_GPUS = hazard "shared-gpus";

    /// Under MIG's `single` strategy the limit means a slice, and a claim would take a whole GPU.
    ///
    /// With `--sharing`, the limit becomes a claim for a slice if the pod's selectors or the MIG
    /// layout in the repository show which profile it is. Otherwise change the limit to
    /// `nvidia.com/mig-<profile>`. You can also map the resource to `mig.nvidia.com` under
    /// `[device-classes]` in `gpu2dra.toml`, and select the profile with `selectors`.
    MIG_SINGLE = hazard "mig-single";

    /// A LimitRange would put the limit back.
    ///
    /// If a LimitRange has a resource under `default`, or only under `max`, the API server adds
    /// that limit to every container that lacks it. A migrated pod would then hold both a limit and
    /// a claim. Remove the resource from the LimitRange, and cap claims with a ResourceQuota.
    LIMIT_RANGE = hazard "limit-range";

    /// The claim would escape a ResourceQuota that gpu2dra cannot update.
    ///
    /// The quota key `requests.nvidia.com/gpu` does not count claims, so a migration adds
    /// `gpu.nvidia.com.deviceclass.resource.k8s.io/devices` next to it. This quota is outside PATH
    /// or cannot be edited. Add its file to PATH, or add the key yourself.
    QUOTA_ESCAPE = hazard "quota-escape";

    /// A ResourceQuota gained the key that counts claims.
    ///
    /// The old key stays, for pods that still have limits. On Kubernetes 1.34 the two keys are
    /// separate budgets, so lower the old one as workloads move. All MIG profiles belong to one
    /// DeviceClass, so they share one new key, whose value is the sum of their old ones. A pod
    /// whose claim exceeds the quota is admitted, and stays Pending.
    QUOTA_TWIN = note "quota-twin";

    /// A ResourceQuota with scopes, or one in a templated file, will not count claims.
    ///
    /// A quota's scopes never match claims, and gpu2dra does not edit a templated quota. Add the
    /// key `<class>.deviceclass.resource.k8s.io/devices` yourself, to a quota without scopes.
    UNCOUNTED_QUOTA = warning "uncounted-quota";

    /// The pod names a scheduler that is not known to allocate claims.
    ///
    /// A scheduler without DRA support binds the pod to a node and never allocates its claim. If
    /// yours does allocate claims, list it under `schedulers` in `gpu2dra.toml`. Its pods then get
    /// a request without topology preferences.
    UNKNOWN_SCHEDULER = hazard "unknown-scheduler";

    /// The pod's scheduler allocates claims only after you switch on its DRA support.
    ///
    /// The finding names the setting. Pods under Volcano or KAI get a request without topology
    /// preferences, because these schedulers do not account for `firstAvailable` alternatives.
    ///
    /// KubeRay sets the scheduler of its pods itself. For a Ray object, gpu2dra therefore looks at
    /// the operator's `batchScheduler` setting and at labels that name a scheduler's queue.
    BATCH_SCHEDULER = note "batch-scheduler";

    /// Kueue counts claims only for the DeviceClasses that are mapped to one of its resources.
    ///
    /// If Kueue's DRA support is off, as it is by default before 0.18, a migrated workload bypasses
    /// its quota. If it is on, a workload with an unmapped DeviceClass is not admitted. Add
    /// `deviceClassMappings` to Kueue's configuration. Kueue rejects `firstAvailable`, so these
    /// workloads get a request without topology preferences.
    ///
    /// Kueue also manages workloads that lack its queue label: in a namespace with a LocalQueue
    /// named `default`, and everywhere if `manageJobsWithoutQueueName` is set. gpu2dra looks for
    /// both in the repository.
    KUEUE_QUOTA = warning "kueue-quota";

    /// Kueue's topology-aware scheduling ignores claims.
    ///
    /// It would place the pods as if they needed no devices. A workload uses it through an
    /// annotation, or through a ClusterQueue whose flavors all have a `topologyName`. Keep the
    /// limit, or stop using topology-aware scheduling for this workload.
    KUEUE_TOPOLOGY = hazard "kueue-topology";

    /// A gang's size or a queue's capacity is still given by the limit's resource name.
    ///
    /// `minResources`, task groups and Volcano queues do not count claims under a name such as
    /// `nvidia.com/gpu`. Size them by their number of pods, or by whatever your scheduler counts
    /// for DRA.
    GANG_SIZE = warning "gang-size";

    /// `--node-selector` contradicts what the pod already asks for.
    ///
    /// With `--allow node-selector-conflict`, the flag's value replaces the pod's own in
    /// `nodeSelector`. gpu2dra never changes a required node affinity, so edit that first.
    NODE_SELECTOR_CONFLICT = hazard "node-selector-conflict";

    /// A container sets or reads `NVIDIA_VISIBLE_DEVICES`.
    ///
    /// The DRA driver sets this variable to `void`. A script that parses it breaks, and the value
    /// `all` no longer describes what the container gets. gpu2dra leaves the variable as it is.
    VISIBLE_DEVICES = warning "visible-devices";

    /// A pod's priority no longer evicts the holder of a device.
    ///
    /// Through Kubernetes 1.37 the scheduler does not preempt for DRA devices.
    NO_PREEMPTION = warning "no-preemption";

    /// The pod selects nodes by a GPU label that DRA nodes may not have.
    ///
    /// The selector is kept. Such labels come from GPU Feature Discovery or AMD's node labeller,
    /// and the GPU Operator does not run GPU Feature Discovery in its DRA mode. Keep the labeller
    /// running on the DRA nodes, or no node will match. `--replace-node-selectors` replaces the
    /// labels that match a device attribute with selectors in the claim.
    NODE_LABELS = note "node-labels";

    /// The pod names the `nvidia` RuntimeClass.
    ///
    /// gpu2dra keeps `runtimeClassName`. DRA does not need that RuntimeClass, so a cluster that is
    /// set up only for DRA may not have it. Make sure that yours does.
    RUNTIME_CLASS = note "runtime-class";

    /// A live Job or Pod cannot be changed in place.
    ///
    /// Delete it and create it again. If it uses `generateName`, each later `kubectl create`
    /// reports that the ResourceClaimTemplate already exists, and still creates the workload.
    IMMUTABLE_WORKLOAD = note "immutable-workload";

    /// A rolling update needs free devices on a DRA node before the old pods go.
    ///
    /// Old pods hold their GPUs until the new ones run, so the rollout stalls if no device is free.
    /// gpu2dra does not change the update strategy.
    ROLLING_UPDATE = note "rolling-update";

    /// The device plugin and the DRA driver are both set to hand out GPUs.
    ///
    /// If both run on one node, they can give the same GPU to different pods. Keep them in separate
    /// node pools, and send migrated pods to the driver's pool with `--node-selector`.
    PLUGIN_AND_DRIVER = warning "plugin-and-driver";

    /// The repository pins a cluster to a Kubernetes version that is older than the target.
    ///
    /// That cluster would not serve the API version that gpu2dra writes. Upgrade it, or pass its
    /// version as `--kube-version`.
    CLUSTER_NOT_READY = warning "cluster-not-ready";

    /// Karpenter or EKS Auto Mode may launch no node for a pod with claims.
    ///
    /// Karpenter ignores such pods by default; on AWS it needs 1.15 and its DRA feature gates. EKS
    /// Auto Mode needs Kubernetes 1.36.
    KARPENTER = warning "karpenter";

    /// The cluster autoscaler cannot grow an empty GPU pool for a claim.
    ///
    /// A pool with no node publishes no devices, so the autoscaler cannot tell that a new node
    /// would help. Keep one node, or describe the driver to the autoscaler: Cluster API takes a
    /// `dra-driver` annotation, and GKE takes a node label.
    SCALE_FROM_ZERO = warning "scale-from-zero";

    /// A query or exporter counts GPUs by their limits.
    ///
    /// kube-state-metrics leaves claims out of `kube_pod_container_resource_limits`. DCGM exporter
    /// adds pod labels for claimed GPUs only if `KUBERNETES_ENABLE_DRA=true` is set.
    MONITORING = warning "monitoring";

    /// An admission policy looks for the limit.
    ///
    /// A migrated pod has no limit, so the policy's mutations and restrictions no longer apply to
    /// it. Make the policy match `spec.resourceClaims` as well.
    POLICY = warning "policy";

    /// An Argo CD project or an RBAC Role may not permit ResourceClaimTemplates.
    ///
    /// It lists the kinds that may be created, and a migration adds a new kind. Add the group
    /// `resource.k8s.io` and `resourceclaimtemplates` to the project or the Role. The built-in
    /// `edit` role has them from Kubernetes 1.33.
    ALLOW_LIST = warning "allow-list";

    /// The kubelet's Topology Manager does not align DRA devices with CPUs.
    ///
    /// A claim can keep its devices on one NUMA node, but the pod's CPUs may be on another.
    TOPOLOGY_MANAGER = warning "topology-manager";

    /// The GPUs become a claim and the NICs stay a limit, so nothing keeps them close together.
    ///
    /// The kubelet's Topology Manager and the EFA plugin align only the devices that device plugins
    /// hand out. A pod that takes part of a node may get NICs under other PCIe roots than its GPUs,
    /// and lose up to half of its bandwidth. A pod that is known to take the whole node is not
    /// reported.
    ///
    /// `--align-nics` claims the GPUs and NICs together. The container must have one kind of
    /// accelerator and one kind of NIC, and both counts must be numbers. A NIC other than an EFA
    /// needs a `class` under `[[nics]]` in `gpu2dra.toml`. Under Kueue or another scheduler, and
    /// before Kubernetes 1.34, gpu2dra must also know the machine's layout: select its instance
    /// type, or describe it under `[[nics.machines]]`.
    NIC_ALIGNMENT = warning "nic-alignment";
}

/// For an id in the catalog, all of which a test looks up.
pub(super) fn with_id(id: &str) -> &'static Rule {
    RULES.iter().find(|rule| rule.id == id).expect("the catalog names only rules of this module")
}
