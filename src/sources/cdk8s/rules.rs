//! The rules that only programs are reported under.

use crate::model::{DataPath, Problem, rules};

rules! {
    /// A limit in a cdk8s program cannot be followed to the object that it ends up in.
    ///
    /// The finding points to where the trail was lost: a function from another package, a resource
    /// name that is put together at run time, or a change whose order cannot be told. Write the limit
    /// in the object's own props, or pipe what `cdk8s synth` makes through `gpu2dra -`.
    UNTRACEABLE_LIMIT = error "untraceable-limit";

    /// The generated classes are too old to know claims, and would drop them without an error.
    ///
    /// A class from `cdk8s import` or cdk8s-plus copies only the fields that it knows, also of a
    /// JSON patch, and the pod would start with no GPU. Claims need the classes of Kubernetes 1.31 or
    /// later; a bare `k8s` in `cdk8s.yaml` means 1.25. The finding gives the command that updates them.
    OLD_IMPORTS = error "old-imports";

    /// A patched limit is not a `Quantity`, so it synthesizes as `null`.
    ///
    /// Generated classes and cdk8s-plus read `.value` from each limit, and a bare `1` has none. As
    /// synthesized, the pod asks for no device, and a claim would give it one. If it should have one,
    /// write `{ value: 1 }` or `Quantity.fromNumber(1)`, and run gpu2dra again.
    NULL_LIMIT = error "null-limit";

    /// A cdk8s program changes a workload after its helper has read it.
    ///
    /// The helper reads the workload when it is called, and patches in whole lists. So a toleration
    /// that is added later is lost, a container that is added later gets no devices, and a later patch
    /// of `resources` or `tolerations` undoes the helper's. Call the helper last.
    CHANGE_AFTER_HELPER = error "change-after-helper";

    /// A cdk8s helper is not what the current options and release would write.
    ///
    /// It keeps working, and new workloads go on using it. The first release's helper for NVIDIA GPUs
    /// has a ladder that keeps pods off nodes whose GPUs have a `gpuModuleID` and no NVSwitch.
    /// `gpu2dra --write --refresh` rewrites a helper that nobody has edited, and with `--refresh` this
    /// is an error. Put the options of the first run in `gpu2dra.toml` to keep them.
    OUTDATED_HELPER = warning "outdated-helper";

    /// After this fix, `cdk8s synth` no longer writes a template that running pods were made from.
    ///
    /// A helper makes only the templates that its workloads name now. Running pods keep their devices,
    /// but a pod that the old ReplicaSet makes anew, during the rollout or after `kubectl rollout undo`,
    /// stays Pending once a deployer has pruned its template. Apply this change without pruning, and
    /// prune when the rollout is over.
    DROPPED_TEMPLATE = warning "dropped-template";

    /// A limit in a cdk8s program reaches no object.
    ///
    /// Nothing in the repository uses the constant or the function that holds it. Remove it, or if
    /// another repository imports it, pipe what that one synthesizes through `gpu2dra -`.
    UNUSED_LIMIT = warning "unused-limit";

    /// Code that gpu2dra does not rewrite sets an accelerator limit.
    ///
    /// Only cdk8s programs in TypeScript are rewritten. This one is cdk8s in another language, other
    /// TypeScript such as Pulumi, or an operator that builds a `ResourceList`. Change it by hand, or
    /// pipe the manifests that it makes through `gpu2dra -`.
    LIMIT_IN_CODE = warning "limit-in-code";

    /// A manifest that `cdk8s synth` wrote has a limit.
    ///
    /// It is never edited, because the next synthesis would undo that. Migrate the program, and
    /// synthesize again.
    SYNTHESIZED_OUTPUT = warning "synthesized-output";
}

pub fn dropped_template(claim: &str) -> Problem {
    let message = format!(
        "`cdk8s synth` will drop the old template of {claim}, which the old ReplicaSet needs to replace a pod"
    );
    let help = "apply this without pruning, and prune once the rollout is over";
    Problem::new(&DROPPED_TEMPLATE, DataPath::ROOT, message, help)
}
