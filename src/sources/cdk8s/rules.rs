//! The rules that only programs are reported under.

use crate::model::{DataPath, Problem, rules};

rules! {
    /// A limit in a cdk8s program cannot be followed to the object that it ends up in.
    ///
    /// The finding points to where gpu2dra lost track of it: a function from another package, a
    /// resource name that is built at run time, or changes whose order is unknown. Write the limit
    /// in the object's own props, or pipe what `cdk8s synth` makes through `gpu2dra -`.
    UNTRACEABLE_LIMIT = error "untraceable-limit";

    /// The cdk8s classes are too old to know claims, and would drop them without an error.
    ///
    /// A class from `cdk8s import` or cdk8s-plus copies only the fields that it knows, even those
    /// that a JSON patch adds. The pod would start with no GPU. Claims need the classes of
    /// Kubernetes 1.31 or later, and a bare `k8s` in `cdk8s.yaml` means 1.25. The finding gives the
    /// command that updates them.
    OLD_IMPORTS = error "old-imports";

    /// A limit in a cdk8s patch is not a `Quantity`, so it synthesizes as `null`.
    ///
    /// Generated classes and cdk8s-plus read `.value` from each limit, and a bare `1` has none. So
    /// today the pod asks for no device, and a claim would give it one. If it should have one,
    /// write `{ value: 1 }` or `Quantity.fromNumber(1)`, and run gpu2dra again.
    NULL_LIMIT = error "null-limit";

    /// A cdk8s program changes a workload after passing it to the generated helper.
    ///
    /// The helper, such as `claimGpu`, reads the workload when it is called and patches in whole
    /// lists. So a toleration that is added later is lost, a container that is added later gets no
    /// devices, and a later patch of `resources` or `tolerations` undoes the helper's patch. Call
    /// the helper last.
    CHANGE_AFTER_HELPER = error "change-after-helper";

    /// A generated cdk8s helper is not what the current options and release of gpu2dra would write.
    ///
    /// It keeps working, and newly migrated workloads use it too. One fault is known: the first
    /// release's helper for NVIDIA GPUs keeps pods off nodes whose GPUs have the attribute
    /// `gpuModuleID` and no NVSwitch.
    ///
    /// `gpu2dra --write --refresh` rewrites a helper that nobody has edited. With `--refresh` this
    /// finding is an error. Put the options of the first run in `gpu2dra.toml` to keep them.
    ///
    /// It is also an error when a helper has no claim for the count or the limits of a workload,
    /// because `cdk8s synth` would stop there. So it is when a helper pairs GPUs and NICs for one
    /// machine type, and a workload that calls it may run on another.
    OUTDATED_HELPER = warning "outdated-helper";

    /// After this fix, `cdk8s synth` no longer writes a ResourceClaimTemplate that running pods use.
    ///
    /// The generated helper writes only the templates that its workloads name now. Running pods
    /// keep their devices. But once the old template is pruned from the cluster, any pod that the
    /// old ReplicaSet creates stays Pending, whether during the rollout or after
    /// `kubectl rollout undo`. Apply this change without pruning, and prune when the rollout is
    /// over.
    DROPPED_TEMPLATE = warning "dropped-template";

    /// A limit in a cdk8s program reaches no object.
    ///
    /// Nothing in the repository uses the constant or the function that holds it. Remove it, or if
    /// another repository imports it, pipe what that one synthesizes through `gpu2dra -`.
    UNUSED_LIMIT = warning "unused-limit";

    /// Code that gpu2dra does not rewrite sets an accelerator limit.
    ///
    /// gpu2dra rewrites only cdk8s programs in TypeScript. This code is cdk8s in another language,
    /// other TypeScript such as Pulumi, or an operator that builds a `ResourceList`. Change it by
    /// hand, or pipe the manifests that it makes through `gpu2dra -`.
    LIMIT_IN_CODE = warning "limit-in-code";

    /// A manifest that `cdk8s synth` wrote has a limit.
    ///
    /// It is never edited, because the next synthesis would undo that. Migrate the program, and
    /// synthesize again.
    SYNTHESIZED_OUTPUT = warning "synthesized-output";
}

pub fn pods_differ(limit: DataPath) -> Problem {
    let message = "the pods of this workload need different claims, and are known only at run time";
    Problem::new(
        &UNTRACEABLE_LIMIT,
        limit,
        message,
        "write the counts and their containers in place",
    )
}

pub fn dropped_template(claim: &str) -> Problem {
    let message = format!(
        "`cdk8s synth` will drop the old template of {claim}, which the old ReplicaSet needs to replace a pod"
    );
    let help = "apply this without pruning, and prune once the rollout is over";
    Problem::new(&DROPPED_TEMPLATE, DataPath::ROOT, message, help)
}
