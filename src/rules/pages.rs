//! The rules for claims, classes and taint rules.

use crate::model::rules;

rules! {
    /// A pod, its containers and its claims do not name each other.
    ///
    /// A container gets devices through a chain of names: an entry of its `resources.claims` names an
    /// entry of the pod's `resourceClaims`, and that names a template or a claim in the pod's namespace.
    /// Only the first link is checked by the API server. With a misspelt `request`, or with no container
    /// that lists the claim, the pod holds devices that it cannot see. With the template in another
    /// namespace, it stays Pending.
    ///
    /// A template that is nowhere in the repository is taken to come from elsewhere, unless `--since` or
    /// a review shows that the change removed it, or pointed the pod away from one that is there.
    ///
    /// A claim is called unused only if its class, or failing that its name, is an accelerator's or a
    /// ComputeDomain's: a network driver serves the whole pod, and no container needs to list its claim.
    DANGLING_CLAIM = error "dangling-claim";

    /// The counts in a claim disagree with each other, with its partition or with its name.
    ///
    /// A generated template has its count in every tier, in the NVLink partition and in its name. After
    /// an edit of only some, a pod gets another number of devices on another node, or stays Pending. To
    /// resize, write the new limit, such as `nvidia.com/gpu: 4`, in the container and run `gpu2dra --write`.
    ///
    /// The alternatives of your own templates may have any counts. They are reported only for asking
    /// more devices of a partition than it has, which is a warning if another alternative can be met.
    MISCOUNTED_CLAIM = error "miscounted-claim";

    /// Two templates or claims that are applied together have one name and different specs.
    ///
    /// A spec cannot change, so the second is rejected, and its pods get the devices of the first.
    /// Objects count as applied together in one file, overlay or chart. Generated templates also do in
    /// one cdk8s package, and in one folder of plain manifests unless both files hold the same workload.
    TEMPLATE_CONFLICT = error "template-conflict";

    /// A change gives a template or a claim another spec under the same name.
    ///
    /// The API server rejects the update, and pods keep getting the old devices. Add the new spec under
    /// a new name. Resizing and `--refresh` do that for generated templates.
    ///
    /// It takes `--since` or a review to see this. A hook is exempt, and so is an object with Argo CD's
    /// `Force=true` or Flux's `force` annotation, since those are deleted and created anew.
    CHANGED_TEMPLATE = error "changed-template";

    /// A generated claim has a fault that this release no longer writes.
    ///
    /// A ladder that guards on `gpuModuleID` keeps its pods off nodes whose GPUs have that attribute and
    /// no NVSwitch. One that first asks for eight MIG slices on one PCIe root times the scheduler out.
    /// `gpu2dra --write --refresh` writes the corrected claim under a new name.
    OUTDATED_CLAIM = warning "outdated-claim";

    /// A claim is in a namespace whose ResourceQuota counts only limits.
    ///
    /// `requests.nvidia.com/gpu` does not count claims, so the namespace can take any number of devices.
    /// Cap `<class>.deviceclass.resource.k8s.io/devices` too, in a quota without scopes. From Kubernetes
    /// 1.36 the old key also counts the claims of `gpu.nvidia.com`, which are then not reported.
    CLAIM_ESCAPES_QUOTA = warning "claim-escapes-quota";

    /// The API server would reject this claim, template, DeviceClass or DeviceTaintRule.
    ///
    /// The fields, types, names, limits and CEL expressions are checked as the server of `kube-version`
    /// checks them under strict field validation, which is kubectl's default. So are a pod's
    /// `resourceClaims` and a container's `resources.claims`. A field behind a feature gate counts as
    /// valid. A value that a template or `envsubst` fills in is not judged.
    ///
    /// The commonest cause is the shape of a request. In `v1beta1`, `deviceClassName` and `count` stand
    /// beside `name`; in `v1beta2` and `v1` they go under `exactly`.
    INVALID_CLAIM = error "invalid-claim";

    /// A selector or constraint names something that the driver does not publish.
    ///
    /// The API server cannot know the names, so it accepts any. This widely copied selector is valid,
    /// and its pod never schedules, because no driver publishes either name:
    ///
    /// ```text
    /// device.attributes['gpu.nvidia.com'].nvlink_peers.size() >= 1 &&
    ///   device.attributes['gpu.nvidia.com'].numa_node == 0
    /// ```
    ///
    /// A selector sees one device, so what devices must share is a constraint:
    ///
    /// ```yaml
    /// constraints:
    ///   - matchAttribute: gpu.nvidia.com/partition2       # two GPUs on one NVLink partition
    ///   - matchAttribute: resource.kubernetes.io/numaNode # one NUMA node
    /// ```
    ///
    /// Reading an optional attribute without `has()` is a warning: one device that lacks it stops the
    /// pod from scheduling on every node. What only old releases of a driver lack is not reported, and
    /// drivers that gpu2dra does not know are not judged.
    UNKNOWN_ATTRIBUTE = error "unknown-attribute";

    /// The target does not serve this version of `resource.k8s.io`.
    ///
    /// Claims, templates, classes and slices are `v1beta1` on Kubernetes 1.32, `v1beta1` or `v1beta2` on
    /// 1.33, and `v1` from 1.34, where the beta versions are off unless `--runtime-config` names them. A
    /// DeviceTaintRule is `v1alpha3` from 1.33, `v1beta2` on 1.36 and `v1` from 1.37.
    ///
    /// `gpu2dra --write` changes the version and moves each request's fields under `exactly`. It leaves
    /// an object alone if the result would be invalid, if a Kustomize patch changes its `spec`, if a
    /// chart's action prints lines into it, or if a cdk8s program does not spell its requests out in an
    /// `ApiObject`. What a generated helper makes is converted by `--refresh`.
    /// If your cluster is older than the default target, set `kube-version`.
    API_VERSION = error "api-version";

    /// A claim for several devices does not say how close they must be.
    ///
    /// The scheduler then takes any free devices, such as two GPUs on different NUMA nodes. Add a
    /// `matchAttribute` constraint to require a tier, or use `firstAvailable` with one constraint for
    /// each alternative to prefer one, as `gpu2dra --write` does. NICs are left alone, and so are devices
    /// that a selector picks by their address or NUMA node.
    ///
    /// Where `topology` is `nvlink`, `pcie` or `numa`, this is an error, and every alternative needs the
    /// constraint of that tier. For a generated template it is a warning, which `--refresh` mends.
    /// With `topology = "none"` it is not reported.
    NO_TOPOLOGY = note "no-topology";

    /// A DeviceTaintRule selects nothing in particular, and so taints every device.
    ///
    /// An empty `deviceSelector` matches every device of every driver. An absent one is documented to
    /// match none, but the scheduler and the eviction controller treat it as empty. With `NoExecute`,
    /// the rule deletes every pod that uses a device.
    ///
    /// Name the `driver`, the `pool` and the `device`. `gpu2dra fence` writes such a rule.
    EMPTY_TAINT_SELECTOR = error "empty-taint-selector";
}
