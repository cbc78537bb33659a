//! The rules for claims, classes and taint rules.

use crate::model::rules;

rules! {
    /// A container, a pod and a claim do not refer to each other correctly.
    ///
    /// A container gets devices through a chain of names. An entry of its `resources.claims` names
    /// an entry of the pod's `resourceClaims`, and that entry names a ResourceClaimTemplate or a
    /// ResourceClaim in the pod's namespace. The API server checks only the first link. If
    /// `request` is misspelt, or no container lists the claim, the pod holds devices that it cannot
    /// see. If the template is in another namespace, the pod stays Pending.
    ///
    /// A template that is nowhere in the repository is assumed to be deployed from elsewhere. It is
    /// reported only if `--since` or `gpu2dra review` shows that the change removed it, or that the
    /// pod named an existing template before the change.
    ///
    /// A template in the repository is reported if Flux, Argo CD or helmfile apply the pod without
    /// it. They may leave out its file, send it only to other clusters, or apply it only once the
    /// pod is ready. If the file may be applied in some other way, this is a warning.
    ///
    /// A claim that no container lists is reported only if it is for an accelerator or a
    /// ComputeDomain, judged by its DeviceClass or else by its name. A network driver serves the
    /// whole pod, so no container needs to list its claim.
    DANGLING_CLAIM = error "dangling-claim";

    /// The counts in a claim disagree with each other, with its NVLink partition or with its name.
    ///
    /// A generated ResourceClaimTemplate repeats its count in every `firstAvailable` alternative,
    /// in the name of the NVLink partition attribute, and in its own name. If only some of these
    /// are edited, the number of devices depends on the node, or the pod stays Pending. To change
    /// the count, write the new limit, such as `nvidia.com/gpu: 4`, in the container and run
    /// `gpu2dra --write`.
    ///
    /// In a template that you wrote yourself, the alternatives may have any counts. One is reported
    /// only if it asks for more devices than its partition has. That is a warning if another
    /// alternative can be met.
    MISCOUNTED_CLAIM = error "miscounted-claim";

    /// Two ResourceClaimTemplates or ResourceClaims have the same name and different specs.
    ///
    /// A spec is immutable, so the API server rejects the second object, and its pods get the
    /// devices of the first. gpu2dra compares the objects of one file, one overlay or one chart,
    /// since those are applied together. It also compares generated templates across one cdk8s
    /// package, and across one folder of plain manifests unless both files define the same
    /// workload.
    TEMPLATE_CONFLICT = error "template-conflict";

    /// A change edits the spec of a ResourceClaimTemplate or ResourceClaim, which is immutable.
    ///
    /// The API server rejects the update, and pods keep getting the old devices. Add the new spec
    /// under a new name. For the templates that gpu2dra generated, resizing and `--refresh` do
    /// that.
    ///
    /// Only `--since` and `gpu2dra review` report this, because it takes the previous revision to
    /// see it. Hooks are exempt, and so are objects with Argo CD's `Force=true` or Flux's `force`
    /// annotation, since those are deleted and created again.
    CHANGED_TEMPLATE = error "changed-template";

    /// An earlier release of gpu2dra generated this claim with a fault.
    ///
    /// There are two such faults. A claim that excludes GPUs with the attribute `gpuModuleID` was
    /// meant to avoid partitioned NVSwitch nodes, and also keeps its pods off other nodes that
    /// publish that attribute. A claim that first asks for eight MIG slices on one PCIe root makes
    /// the scheduler time out. `gpu2dra --write --refresh` writes the corrected claim under a new
    /// name.
    OUTDATED_CLAIM = warning "outdated-claim";

    /// A claim is in a namespace whose ResourceQuota counts only limits.
    ///
    /// The quota key `requests.nvidia.com/gpu` does not count claims, so the namespace can take any
    /// number of devices. Also cap `<class>.deviceclass.resource.k8s.io/devices`, in a quota
    /// without scopes. From Kubernetes 1.36 the old key counts claims for the DeviceClass
    /// `gpu.nvidia.com` too, so those are not reported for such a target.
    CLAIM_ESCAPES_QUOTA = warning "claim-escapes-quota";

    /// The API server would reject this claim, template, DeviceClass or DeviceTaintRule.
    ///
    /// gpu2dra checks fields, types, names, size limits and CEL expressions as the API server of
    /// `kube-version` does under strict field validation, which is kubectl's default. It also
    /// checks a pod's `resourceClaims` and a container's `resources.claims`. A field behind a
    /// feature gate counts as valid. A value that Helm or `envsubst` fills in later is not checked.
    ///
    /// The most common cause is the shape of a request. In `v1beta1`, `deviceClassName` and `count`
    /// go next to `name`. In `v1beta2` and `v1` they go under `exactly`.
    INVALID_CLAIM = error "invalid-claim";

    /// A selector or constraint names an attribute or capacity that the driver does not publish.
    ///
    /// The API server cannot know the names, so it accepts any. This widely copied selector is
    /// valid, but its pod is never scheduled, because no driver publishes either name:
    ///
    /// ```text
    /// device.attributes['gpu.nvidia.com'].nvlink_peers.size() >= 1 &&
    ///   device.attributes['gpu.nvidia.com'].numa_node == 0
    /// ```
    ///
    /// A selector sees one device at a time. To say what several devices must have in common, use a
    /// constraint:
    ///
    /// ```yaml
    /// constraints:
    ///   - matchAttribute: gpu.nvidia.com/partition2       # two GPUs on one NVLink partition
    ///   - matchAttribute: resource.kubernetes.io/numaNode # one NUMA node
    /// ```
    ///
    /// Reading an optional attribute without `has()` is a warning, because one device that lacks it
    /// stops the pod from being scheduled on any node. Attributes that only old releases of a
    /// driver lack are not reported, and drivers that gpu2dra does not know are not checked.
    UNKNOWN_ATTRIBUTE = error "unknown-attribute";

    /// The target Kubernetes version does not serve this version of `resource.k8s.io`.
    ///
    /// ResourceClaims, ResourceClaimTemplates, DeviceClasses and ResourceSlices are `v1beta1` on
    /// Kubernetes 1.32, `v1beta1` or `v1beta2` on 1.33, and `v1` from 1.34. From 1.34 the beta
    /// versions are off unless the API server's `--runtime-config` names them. A DeviceTaintRule is
    /// `v1alpha3` from 1.33, `v1beta2` on 1.36 and `v1` from 1.37.
    ///
    /// `gpu2dra --write` changes the version and moves each request's fields under `exactly`. It
    /// leaves an object alone if the result would be invalid, if a Kustomize patch changes its
    /// `spec`, if a Helm template action prints lines into it, or if a cdk8s program does not spell
    /// its requests out in an `ApiObject`. Objects that come from a helper file which gpu2dra
    /// generated are converted by `--refresh`.
    ///
    /// If your cluster is older than the default target, set `kube-version`.
    API_VERSION = error "api-version";

    /// A claim for several devices does not say how close together they must be.
    ///
    /// The scheduler then takes any free devices, such as two GPUs on different NUMA nodes. To
    /// require a shared NVLink partition, PCIe root or NUMA node, add a `matchAttribute`
    /// constraint. To only prefer one, use `firstAvailable` with one constraint for each
    /// alternative, as `gpu2dra --write` does. Claims for NICs are not reported, nor are devices
    /// that a selector picks by address or NUMA node.
    ///
    /// If the option `topology` is `nvlink`, `pcie` or `numa`, this is an error, and every
    /// alternative needs that constraint. `--refresh` corrects what gpu2dra generated. For an
    /// unedited template in a file it is only a warning, since the old one stays for its running
    /// pods. With `topology = "none"` it is not reported.
    NO_TOPOLOGY = note "no-topology";

    /// A DeviceTaintRule has an empty selector, so it taints every device.
    ///
    /// An empty `deviceSelector` matches every device of every driver. Kubernetes documents that an
    /// absent one matches none, but the scheduler and the eviction controller treat it as empty.
    /// With `NoExecute`, the rule deletes every pod that uses a device.
    ///
    /// Name the `driver`, the `pool` and the `device`. `gpu2dra fence` writes such a rule.
    EMPTY_TAINT_SELECTOR = error "empty-taint-selector";
}
