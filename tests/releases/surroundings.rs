//! A first migration among whatever else reads or delivers a release: overlays, patches and other values.

use super::{checked, flux_release, migrated, templates_in, write};
use crate::support::tree::Tree;

const OLLAMA_GPU: &str = "ollama: {gpu: {enabled: true}}";

#[test]
fn an_overlay_may_switch_the_gpu_of_a_shared_release_off() {
    let release = flux_release("ollama", OLLAMA_GPU).read("release.yaml");
    let patch = "[{op: replace, path: /spec/values/ollama/gpu/enabled, value: false}]";
    let off = format!(
        "resources: [../base]\npatches:\n  - target: {{kind: HelmRelease}}\n    patch: '{patch}'\n"
    );
    let tree = Tree::with(&[
        ("base/release.yaml", &release),
        ("base/kustomization.yaml", "resources: [release.yaml]\n"),
        ("gpu/kustomization.yaml", "resources: [../base]\n"),
        ("cpu/kustomization.yaml", &off),
    ]);
    write(&tree, &[]);
    assert_eq!(templates_in(&tree, "base/chat-claims.yaml"), 1);
    assert_eq!(checked(&tree, 0), "");
}

#[test]
fn a_template_stays_out_of_reach_of_a_patch_that_names_no_kind() {
    let patch = "[{op: add, path: /spec/values/replicaCount, value: 2}]";
    for (target, place) in [
        ("namespace: ai", "release.yaml"),
        ("kind: .*", "release.yaml"),
        ("name: chat", "chat-claims.yaml"),
    ] {
        let tree = flux_release("ollama", OLLAMA_GPU);
        let patches = format!("patches:\n  - target: {{{target}}}\n    patch: '{patch}'\n");
        tree.write("kustomization.yaml", tree.read("kustomization.yaml") + &patches);
        write(&tree, &[]);
        assert_eq!(templates_in(&tree, place), 1, "{target}");
    }
}

#[test]
fn a_template_goes_only_into_a_source_that_argo_cd_takes_it_from() {
    for (options, place) in [
        ("targetRevision: main", "manifests/chat-claims.yaml"),
        ("targetRevision: v1.0.0", "application.yaml"),
        ("directory: {exclude: 'chat-*'}", "application.yaml"),
    ] {
        let application = format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: chat}}\nspec:\n  \
             destination: {{name: prod, namespace: ai}}\n  sources:\n    \
             - chart: ollama\n      repoURL: https://otwld.example.com\n      \
             targetRevision: 1.77.0\n      helm:\n        valuesObject:\n          \
             {OLLAMA_GPU}\n    - {{repoURL: git.example.com/own, path: manifests, {options}}}\n"
        );
        let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: token}\n";
        let tree = Tree::with(&[("application.yaml", &application), ("manifests/a.yaml", secret)]);
        write(&tree, &[]);
        assert_eq!(templates_in(&tree, place), 1, "{options}");
    }
}

#[test]
fn a_wrappers_other_values_files_count_where_no_deployer_installs_it() {
    let limit =
        |count| format!("ollama:\n  resources:\n    limits:\n      gpu.intel.com/i915: {count}\n");
    let tree = migrated("wrapper", |tree| _ = tree.write("values-big.yaml", limit(2)), &[]);
    assert!(
        tree.read("values-big.yaml").contains(": big-i915-2"),
        "{}",
        tree.read("values-big.yaml")
    );
    assert_eq!(templates_in(&tree, "values-big.yaml"), 1, "other releases must not print it");
    assert_eq!(checked(&tree, 0), "");

    let without = migrated("wrapper", |tree| _ = tree.write("values-cpu.yaml", limit(0)), &[]);
    assert!(checked(&without, 1).contains("with values-cpu.yaml reads the same text"));
}

#[test]
fn the_template_of_a_hook_does_not_go_where_it_would_be_no_hook() {
    let job = "controllers: {warm: {type: job, annotations: {helm.sh/hook: pre-install}, \
               containers: {app: {resources: {limits: {nvidia.com/gpu: 1}}}}}}";
    let tree = flux_release("app-template", job);
    tree.write("release.yaml", tree.read("release.yaml").replace("1.77.0", "5.0.1"));
    tree.write("kustomization.yaml", tree.read("kustomization.yaml") + "namePrefix: a-\n");
    assert!(checked(&tree, 1).contains("its claim template cannot be deployed with it"));
}

#[test]
fn a_count_that_flux_fills_in_does_not_become_a_constant() {
    let tree = flux_release("ollama", "ollama: {gpu: {enabled: true, number: '${GPUS:=1}'}}");
    let (release, listing) = (tree.read("release.yaml"), tree.read("kustomization.yaml"));
    let deployer = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\n\
                    spec: {path: ./app, sourceRef: {kind: GitRepository, name: flux-system}, \
                    postBuild: {substitute: {GPUS: '1'}}}\n";
    let tree = Tree::with(&[
        ("app/release.yaml", &release),
        ("app/kustomization.yaml", &listing),
        ("cluster/apps.yaml", deployer),
    ]);
    let said = checked(&tree, 1);
    assert!(said.contains("`ollama.gpu.number` comes from a variable"), "{said}");
}

#[test]
fn the_applications_of_one_set_share_the_template_in_their_values() {
    let set = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: chat}}\nspec:\n  \
         generators: [{{list: {{elements: [{{team: a}}, {{team: b}}]}}}}]\n  template:\n    \
         metadata: {{name: '{{{{team}}}}'}}\n    spec:\n      \
         destination: {{name: prod, namespace: '{{{{team}}}}'}}\n      source:\n        \
         repoURL: https://otwld.example.com\n        chart: ollama\n        targetRevision: 1.77.0\n        \
         helm:\n          valuesObject:\n            {OLLAMA_GPU}\n"
    );
    let tree = Tree::with(&[("set.yaml", &set)]);
    write(&tree, &[]);
    assert_eq!(
        tree.read("set.yaml").matches("ollama-gpu-1").count(),
        2,
        "{}",
        tree.read("set.yaml")
    );
    assert_eq!(checked(&tree, 0), "");
}
