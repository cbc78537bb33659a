//! The rules that every source reports under, and their common messages.

use crate::model::{Count, Demand, Finding, Location, Workload, rules};
use crate::syntax::yaml;
use crate::text::{SourceFile, lines, listing};

rules! {
    /// A workload asks for accelerators with a limit, and can be migrated.
    ///
    /// `gpu2dra` shows the change, and `gpu2dra --write` makes it. The container's limit becomes an
    /// entry of `resources.claims`, and the pod gains `resourceClaims` and a toleration for GPU
    /// nodes. A ResourceClaimTemplate, which says what devices each pod gets, goes next to the
    /// workload.
    ///
    /// To keep a workload as it is, put `# gpu2dra: ignore[legacy-limit] why` in it or above it.
    LEGACY_LIMIT = error "legacy-limit";

    /// A pod has both a limit and a claim for the same kind of device.
    ///
    /// The pod gets the devices of both. It also needs a node on which a device plugin and a DRA
    /// driver serve the same hardware, and there each can hand out a device that the other already
    /// has. Remove either the limit or the claim.
    MIXED_ALLOCATION = error "mixed-allocation";

    /// The API server would reject the limit, or the pod spec around it.
    ///
    /// The count must be a whole number. An entry under `requests` needs an equal one under
    /// `limits`. gpu2dra cannot tell what was meant, so correct the manifest first.
    INVALID_COUNT = error "invalid-count";

    /// A container asks for more than the 32 devices that one claim can hold.
    ///
    /// The API server accepts such a claim, but its pod is never scheduled. Keep the limit, or
    /// write several claims by hand.
    TOO_MANY_DEVICES = error "too-many-devices";

    /// The count is a placeholder, such as `${GPUS}`, and might be 0.
    ///
    /// A limit of 0 asks for no device, but a claim with a count of 0 gets one. If your count is
    /// never 0, pass `--allow placeholder-count`. The placeholder then goes into `count` and into
    /// the name of the ResourceClaimTemplate, and the request has no topology preferences. This
    /// works only if the placeholder is replaced throughout the file before the file is parsed, as
    /// `envsubst` does.
    PLACEHOLDER_COUNT = hazard "placeholder-count";

    /// Whether the workload can be migrated depends on something that is not known offline.
    ///
    /// For example, a chart calls a named template of a dependency that is not in the repository, a
    /// kustomization uses a feature that gpu2dra does not model, or a program computes a field.
    /// Only fields that affect the claims matter, such as `resources`, the list of containers,
    /// `tolerations` or `nodeSelector`. An unknown name, image or label does not. The finding gives
    /// the cause, and how to supply what is missing.
    UNKNOWN_VALUE = error "unknown-value";

    /// The container asks for a share of a GPU.
    ///
    /// With `nvidia.com/gpu.shared`, or next to HAMi's `nvidia.com/gpumem`, the count means parts
    /// of a GPU. An ordinary claim would take whole GPUs. If a mode of `--sharing` can migrate the
    /// workload, the finding names it.
    GPU_FRACTION = error "gpu-fraction";

    /// The workload shares one ResourceClaim with others in its namespace.
    ///
    /// `--sharing claim` writes such claims. All pods that name the claim, 256 at most, run on the
    /// node and device that the first of them got, so that node must suit them all. No other claim
    /// can use that device, so each namespace needs a device of its own.
    SHARED_CLAIM = warning "shared-claim";

    /// gpu2dra found no place from which the ResourceClaim of `--sharing claim` would be deployed.
    ///
    /// The claim normally goes beside one of the namespace's workloads, or into their chart. That
    /// does not work if a Kustomize build would rename it, if Kustomize or Argo CD would get it twice
    /// from charts, if a hook needs it before the chart is applied, or if no manifest is applied
    /// with a release. The finding gives the claim: add it to a manifest that is applied to the
    /// namespace.
    ///
    /// The rule also reports a claim that Flux would apply only after the workload is ready, and one
    /// that two Argo CD Applications would both own.
    UNDEPLOYED_CLAIM = error "undeployed-claim";

    /// The claim has admin access, which is a privilege.
    ///
    /// `--sharing admin-access` writes such claims. The pod gets a device even if another pod holds
    /// it, and nothing limits how many pods do so. The API server rejects the ResourceClaimTemplate
    /// unless the namespace has the label `resource.kubernetes.io/admin-access: "true"`. With that
    /// label, anyone who can create claims in the namespace can reach every device of the cluster.
    /// Intel's driver also gives the container the GPU's MEI (management engine) device.
    ADMIN_ACCESS = warning "admin-access";

    /// `--sharing` is set, but this limit is not known to be a share, so it gets whole devices.
    ///
    /// `--sharing` says how shares are migrated. Which limits are shares is read from the device
    /// plugin's settings in the repository, from the pod, or from `shared-gpus` in `gpu2dra.toml`.
    /// If this limit is a share, set `shared-gpus = true` for it.
    WHOLE_GPU = note "whole-gpu";

    /// The pod selects nodes by a label that says how the device plugin shares their GPUs.
    ///
    /// The selector is kept. GPU Feature Discovery derives the label from the plugin's settings, so
    /// a node that runs the DRA driver instead will not match. Remove the selector, or set the
    /// label on those nodes yourself.
    SHARING_LABEL = warning "sharing-label";

    /// gpu2dra knows no DRA driver that can replace this limit.
    ///
    /// The workload keeps all its limits. This is an error if it also has a limit that could be
    /// migrated. If your cluster has a DRA driver for the device, add a row to `[[accelerators]]`
    /// in `gpu2dra.toml`.
    NO_DRA_EQUIVALENT = warning "no-dra-equivalent";

    /// An option asks for something that this workload's driver or Kubernetes version cannot do.
    ///
    /// For example, Gaudi's driver publishes no NUMA node, and no NVLink partition has 3 GPUs. The
    /// claim would never be allocated. Turn the option off for this path under `[[overrides]]` in
    /// `gpu2dra.toml`.
    UNSUPPORTED_OPTION = error "unsupported-option";

    /// gpu2dra does not know whether this kind passes claims on to its pods.
    ///
    /// A CRD can drop `resourceClaims` without an error, and the pod then starts with no GPU. If the
    /// CRD keeps that field and `resources.claims`, the controller is built on Kubernetes 1.31 or
    /// later, and nothing in it reads the limit, add the `[[kinds]]` lines that the finding gives.
    UNKNOWN_KIND = error "unknown-kind";

    /// This kind's controller drops claims, or depends on the limit.
    ///
    /// The finding says which. From Kubernetes 1.36 a DRA driver can serve an unchanged limit for
    /// whole GPUs, so such a workload can still move to DRA nodes.
    UNSUPPORTED_KIND = error "unsupported-kind";

    /// Whether claims work for this object depends on its operator's settings or on another object.
    ///
    /// KServe rejects claims in its Knative mode, which may be the cluster's default. A custom
    /// KServe runtime can add a limit, or choose its image by the limit. A Kubeflow TrainJob with
    /// `resourcesPerNode` drops the claims of its runtime. Check what the finding names, and then
    /// pass `--allow operator-setting`.
    OPERATOR_SETTING = hazard "operator-setting";

    /// The limit is a value for a chart outside this repository, and gpu2dra cannot give it a claim.
    ///
    /// There are two ways to migrate a release of such a chart. If gpu2dra knows that this version
    /// of the chart has values for claims, it edits the values. Otherwise it adds a patch to what
    /// the chart renders. That needs a copy of the chart, from `--fetch-charts` or
    /// `--chart NAME=PATH`, and a tool that applies such patches: Flux, Kustomize or helmfile. Argo
    /// CD and k3s do not. The finding gives the step that works for this release.
    EXTERNAL_CHART = error "external-chart";

    /// gpu2dra found a limit, and cannot tell which pod it reaches.
    ///
    /// The limit is in a manifest inside a string or a script, or in a file without a `kind`. Such
    /// a file is often Helm values that nothing in this repository deploys, or the values of a
    /// workload that is switched off. Pipe the finished manifest through `gpu2dra -`.
    EMBEDDED_LIMIT = warning "embedded-limit";

    /// gpu2dra's edit failed its own check, and was dropped.
    ///
    /// Every edit is applied in memory, parsed, and compared with the intended result. The usual
    /// cause of a failure is a duplicate key, which YAML parsers read in different ways. If your
    /// file has none, please report it as a bug.
    UNSAFE_EDIT = error "unsafe-edit";

    /// The fix needs a file that is excluded, or outside the PATH that you gave.
    ///
    /// All files of a fix change together, so none is changed. Add that file's folder to PATH.
    OUTSIDE_PATH = error "outside-path";

    /// A request for several devices gets any free ones, with no preference for close ones.
    ///
    /// gpu2dra normally lists `firstAvailable` alternatives, from one NVLink partition down to any
    /// devices. That needs Kubernetes 1.34, a count from 2 to 8, and the default scheduler without
    /// Kueue. With `--devices`, the cluster must also publish topology attributes.
    ///
    /// Where NVIDIA's driver partitions an NVSwitch node, it refuses GPUs that are not one
    /// partition. Use `--topology nvlink` for such nodes.
    PLAIN_REQUEST = note "plain-request";

    /// No NVLink partition has this many GPUs.
    ///
    /// With its feature gate FabricManagerPartitioning on, NVIDIA's driver prepares only groups of
    /// 1, 2, 4 or 8 GPUs on an NVSwitch node. The claim excludes such nodes, because a pod that was
    /// scheduled there could not start.
    NO_PARTITION = note "no-partition";

    /// An init container sees more devices than it asked for.
    ///
    /// With limits, an init container reuses the devices of the containers that start after it. To
    /// keep the pod from holding more devices than before, it now shares such a container's claim.
    /// That claim is larger than the init container's own limit was.
    INIT_CONTAINER = note "init-container";
}

/// The fixable finding for a workload that is migrated.
pub fn legacy_limit(workload: &Workload, demands: &[Demand]) -> Finding {
    let mut asked: Vec<String> = Vec::new();
    for Demand { resource, count } in demands {
        let text = if let Count::Exact(count) = count {
            format!("`{resource}: {count}`")
        } else {
            format!("`{resource}`")
        };
        asked.extend(Some(text).filter(|text| !asked.contains(text)));
    }
    let subject = if workload.name.is_empty() {
        workload.kind.clone()
    } else {
        format!("{} `{}`", workload.kind, workload.name)
    };
    let message = format!("{subject} asks for {} with a limit", listing(asked, "and"));
    Finding::new(
        &LEGACY_LIMIT,
        workload.location.clone(),
        message,
        "run `gpu2dra --write` to make it a claim",
    )
    .within(workload.extent)
    .asking(demands)
    .fixable()
}

pub fn unsafe_edit(location: Location, cause: &str) -> Finding {
    let help = if cause.starts_with("duplicate key") {
        "remove one of the two keys"
    } else {
        "write this workload more plainly, or migrate it by hand"
    };
    Finding::new(&UNSAFE_EDIT, location, format!("this cannot be edited safely: {cause}"), help)
}

/// For YAML that does not parse.
pub fn unparsable(file: &SourceFile, error: &yaml::Error) -> Finding {
    let text = &file.text;
    let near = &text[lines::start(text, error.span.start)..lines::next(text, error.span.start)];
    let is_limit = error.message.contains("the limit of");
    let templated = (!is_limit)
        .then(|| {
            ["{%", "<%", "%{", "{{"]
                .into_iter()
                .find(|opener| near.contains(opener) || text.contains(&format!("{opener} ")))
        })
        .flatten();
    let (message, help) = match templated {
        Some(opener) => (
            format!("this is a template (`{opener}`), not YAML: {}", error.message),
            "pipe what it renders through `gpu2dra -`, or leave it out with `--exclude`",
        ),
        None if is_limit => {
            (error.message.clone(), "simplify the file, or leave it out with `--exclude`")
        }
        None => (format!("invalid YAML: {}", error.message), syntax_advice(text)),
    };
    let location = Location::new(file, error.span);
    Finding::new(&crate::repository::UNREADABLE_FILE, location, message, help)
        .within((0..text.len()).into())
}

/// The usual slips of copying and pasting are hard to see in the parser's own words.
fn syntax_advice(text: &str) -> &'static str {
    let any_line =
        |opener: &str| text.lines().any(|line| line.trim_start_matches(' ').starts_with(opener));
    if text.replace("\r\n", "").contains('\r') {
        "save the file with LF or CRLF line ends"
    } else if text.starts_with("```") {
        "remove the Markdown fence around the manifest"
    } else if text.contains('\u{a0}') {
        "replace the no-break spaces (U+00A0) in the file with plain ones"
    } else if any_line("//") {
        "remove the `//` comments, which Kubernetes does not read either"
    } else if any_line("\t") && !text.starts_with('{') {
        "indent with spaces, not tabs"
    } else {
        "correct the syntax, or leave the file out with `--exclude`"
    }
}
