//! The rules that every source reports under, and their common messages.

use crate::model::{Count, Demand, Finding, Location, Workload, rules};
use crate::syntax::yaml;
use crate::text::{SourceFile, lines, listing};

rules! {
    /// A workload asks for accelerators with a limit, and can be migrated.
    ///
    /// `gpu2dra` shows the change and `gpu2dra --write` makes it: the limit becomes
    /// `resources.claims`, the pod gains `resourceClaims` and a toleration, and a
    /// ResourceClaimTemplate goes beside the workload.
    ///
    /// To keep a workload as it is, put `# gpu2dra: ignore[legacy-limit] why` in it or above it.
    LEGACY_LIMIT = error "legacy-limit";

    /// A pod has both a limit and a claim for the same kind of device.
    ///
    /// It holds the devices of both, and needs a node on which a device plugin and a DRA driver serve
    /// the same hardware, where each can hand out what the other already has. Remove one of the two.
    MIXED_ALLOCATION = error "mixed-allocation";

    /// The API server would reject the limit, or the pod spec around it.
    ///
    /// A count is a whole number, a request needs a limit, and the two are equal. What was meant
    /// cannot be told, so correct it first.
    INVALID_COUNT = error "invalid-count";

    /// A container asks for more than the 32 devices that one claim can hold.
    ///
    /// The API server accepts such a claim, and it never schedules. Keep the limit, or write several claims.
    TOO_MANY_DEVICES = error "too-many-devices";

    /// The count is a placeholder, such as `${GPUS}`, and might be 0.
    ///
    /// A claim reads a count of 0 as 1. If yours is never 0, allow this: the placeholder is carried
    /// into `count` and into the template's name, and the request is plain. It must be one that is
    /// replaced in the whole file before the file is parsed, as by `envsubst`.
    PLACEHOLDER_COUNT = hazard "placeholder-count";

    /// Whether the workload can be migrated depends on something that is not known offline.
    ///
    /// A chart may call a template of a dependency that is not vendored, a kustomization may use what
    /// gpu2dra does not model, or a program may compute a field. Only a part that bears on the claims
    /// counts, such as `resources`, the list of containers, `tolerations` or `nodeSelector`; an unknown
    /// name, image or label does not. The finding gives the cause, and the step that makes it known.
    UNKNOWN_VALUE = error "unknown-value";

    /// The container asks for a share of a GPU.
    ///
    /// Beside HAMi's `nvidia.com/gpumem`, or as `nvidia.com/gpu.shared`, the count means parts of a
    /// card, and a plain claim takes whole devices. The finding names the mode of `--sharing` that
    /// migrates it, if there is one.
    GPU_FRACTION = error "gpu-fraction";

    /// The workload names a ResourceClaim that others in its namespace name too.
    ///
    /// That is what `--sharing claim` writes. All of its pods, 256 at most, follow the first to one
    /// device of one node, so that node must suit them all. The claim holds its device alone: each
    /// namespace needs one of its own.
    SHARED_CLAIM = warning "shared-claim";

    /// The ResourceClaim of `--sharing claim` cannot be written where it would be deployed.
    ///
    /// It goes in front of one of the namespace's workloads. A chart or a program cannot hold it,
    /// because a second release would own it too, and a build that renames it would lose it. Add the
    /// claim that the finding gives to any manifest that is applied to the namespace.
    UNDEPLOYED_CLAIM = error "undeployed-claim";

    /// The claim has admin access, which is a privilege.
    ///
    /// That is what `--sharing admin-access` writes. Such a pod gets a device whoever holds it, and
    /// nothing limits how many do. The API server rejects the template unless the namespace has the
    /// label `resource.kubernetes.io/admin-access: "true"`, and then anyone who can create claims
    /// there can reach every device of the cluster. Intel's driver also adds the GPU's MEI device.
    ADMIN_ACCESS = warning "admin-access";

    /// `--sharing` is set, and this limit keeps whole devices.
    ///
    /// The option says how shares are migrated, not which limits are shares. That is read from the
    /// plugin's settings in the repository, from the pod, or from `shared-gpus` in `gpu2dra.toml`.
    WHOLE_GPU = note "whole-gpu";

    /// The pod selects nodes by a label that says how the device plugin shares them.
    ///
    /// The selector is kept. GPU Feature Discovery derives the label from the plugin's settings, so a
    /// node that runs the DRA driver instead will not match. Remove the selector, or set the label.
    SHARING_LABEL = warning "sharing-label";

    /// The accelerator has no DRA equivalent that gpu2dra knows.
    ///
    /// The workload keeps all its limits. This is an error where it also has one that could be
    /// migrated. If your cluster has a driver for it, add a row to `[[accelerators]]` in `gpu2dra.toml`.
    NO_DRA_EQUIVALENT = warning "no-dra-equivalent";

    /// An option asks for what this workload's driver or version cannot do.
    ///
    /// For example, Gaudi's driver publishes no NUMA node, and no NVLink partition has 3 GPUs. The
    /// claim would never be allocated. Drop the option for this path with `[[overrides]]`.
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

    /// Whether claims work for this object depends on something that is not in it.
    ///
    /// KServe rejects claims in its Knative mode, which may be the cluster's default, and a custom
    /// runtime can add a limit or pick its image by one. A TrainJob with `resourcesPerNode` drops the
    /// claims of its runtime. Check what the finding names, and then allow this.
    OPERATOR_SETTING = hazard "operator-setting";

    /// The limit goes to a chart that lives elsewhere, and no way was found to give it a claim.
    ///
    /// A release is migrated through its values if the chart is in the catalog, and its version is
    /// known and takes claims. Otherwise it takes a copy of the chart, from `--fetch-charts` or
    /// `--chart NAME=PATH`, and a deployer that patches what the chart prints: Flux, Kustomize or
    /// helmfile. Argo CD and k3s do not. The finding gives the step that works for this release.
    EXTERNAL_CHART = error "external-chart";

    /// A limit stands where gpu2dra cannot tell which pod it reaches.
    ///
    /// That is a manifest inside a string or a script, or a file without a `kind`, such as values that
    /// no deployer in this repository names, or those of a workload that is switched off. Pipe the
    /// finished manifest through `gpu2dra -`.
    EMBEDDED_LIMIT = warning "embedded-limit";

    /// The edit failed its own check, and was dropped.
    ///
    /// Every edit is applied in memory, parsed, and compared with what was meant. The usual cause of a
    /// failure is a duplicate key, on which readers disagree. For any other, please report the file.
    UNSAFE_EDIT = error "unsafe-edit";

    /// The fix needs a file that is outside PATH, or excluded.
    ///
    /// All files of a fix change together. Add that file's folder to PATH.
    OUTSIDE_PATH = error "outside-path";

    /// A request for several devices could not be given the ladder of topologies.
    ///
    /// The ladder needs Kubernetes 1.34, a count from 2 to 8, and the default scheduler without Kueue.
    /// A plain request takes any free devices. Where NVIDIA's driver partitions an NVSwitch node, it
    /// refuses GPUs that are not one partition: use `--topology nvlink` for such nodes.
    PLAIN_REQUEST = note "plain-request";

    /// No NVLink partition has this many GPUs.
    ///
    /// With FabricManagerPartitioning on, NVIDIA's driver prepares only 1, 2, 4 or 8 GPUs of an
    /// NVSwitch node. The claim keeps off such nodes, rather than bind a pod that cannot start.
    NO_PARTITION = note "no-partition";

    /// An init container sees more devices than it asked for.
    ///
    /// It shares a later container's claim, so that the pod holds no more devices than before, and
    /// that claim is larger than its own limit was.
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
