//! Kustomize trees, built by the real kustomize before and after.

mod generated;
mod generator;

use std::ffi::OsString;
use std::path::Path;

use serde_json::json;

use crate::support::fixture::Fixture;
use crate::support::judge::assert_equivalent;
use crate::support::objects;
use crate::support::process::Run;
use crate::support::tools::{Version, kustomize, kustomize_build};
use crate::support::tree::Tree;

fn roots(tree: &Tree) -> Vec<String> {
    let is_root = |path: &String| {
        path.ends_with("kustomization.yaml") && !tree.read(path).contains("kind: Component")
    };
    tree.files()
        .into_keys()
        .filter(is_root)
        .map(|path| Path::new(&path).parent().unwrap().display().to_string())
        .collect()
}

#[test]
fn every_root_builds_to_the_migration_of_what_it_built() {
    for fixture in Fixture::in_area("kustomize") {
        let (old, new) = (fixture.tree(), fixture.migrated());
        let mut migrated = 0;
        for root in roots(&old) {
            println!("{}: {root}", fixture.name);
            let verdict = assert_equivalent(
                &kustomize_build(old.join(&root)),
                &kustomize_build(new.join(&root)),
            );
            assert_eq!(verdict.left, 0);
            migrated += verdict.migrated;
        }
        assert!(migrated > 0, "nothing was migrated in {}", fixture.name);
    }
}

#[test]
fn verify_agrees_with_the_offline_check() {
    for fixture in Fixture::in_area("kustomize") {
        let (tree, args) = (fixture.tree(), fixture.migration_args());
        let verified = tree
            .command(&args)
            .arg("--verify")
            .env("PATH", Version::V1_34.path_variable())
            .run()
            .success();
        assert_eq!(verified.stdout, tree.command(&args).run().stdout, "{verified}");
    }
}

#[test]
fn verify_refuses_what_the_real_kustomize_cannot_build() {
    let tree = Fixture::named("kustomize/overlay-changes-vendor").tree();
    tree.write(
        "amd/kustomization.yaml",
        tree.read("amd/kustomization.yaml") + "crds: [missing.json]\n",
    );
    let run =
        tree.command(&["--verify"]).env("PATH", Version::V1_34.path_variable()).run().success();
    assert!(
        run.stdout.is_empty() && run.stderr.contains("--verify failed: cannot build ./amd/"),
        "{run}"
    );
}

#[test]
fn an_overlay_that_changes_a_quota_changes_both_keys() {
    let tree = Fixture::named("kustomize/quota").migrated();
    for (root, limit) in [("base", 2), ("json", 8), ("merge", 16)] {
        let built = objects::parse(&kustomize_build(tree.join(root)));
        let hard = &objects::of_kind(&built, "ResourceQuota")[0]["spec"]["hard"];
        assert_eq!(hard["gpu.nvidia.com.deviceclass.resource.k8s.io/devices"], limit, "{root}");
    }
}

#[test]
fn verify_reports_a_limit_that_only_the_real_kustomize_prints() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: app}\nspec:\n  containers:\n  - {name: main, image: app}\n";
    let transformer = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: gpu}\ntarget: {kind: Pod}\npath: gpu.txt\n";
    let patch = r#"[{"op": "add", "path": "/spec/containers/0/resources", "value": {"limits": {"\u006evidia\u002ecom\u002f\u0067pu": 1}}}]"#;
    let tree = Tree::with(&[
        ("kustomization.yaml", "resources: [app.yaml]\ntransformers: [transformer.yaml]\n"),
        ("app.yaml", pod),
        ("transformer.yaml", transformer),
        ("gpu.txt", patch),
    ]);
    let run =
        tree.command(&["--check", "--verify"]).env("PATH", Version::V1_34.path_variable()).run();
    assert!(run.clone().exits(1).stdout.contains("this builds Pod/app with a limit"), "{run}");
}

#[test]
fn the_filter_serves_as_a_function() {
    let tree = Fixture::named("kustomize/overlay-changes-count").tree();
    let root = roots(&tree).pop().unwrap();
    let before = kustomize_build(tree.join(&root));
    let exec = json!({"exec": {"path": env!("CARGO_BIN_EXE_gpu2dra"), "args": ["-"]}});
    let annotations = json!({"config.kubernetes.io/function": exec.to_string()});
    let metadata = json!({"name": "gpu2dra", "annotations": annotations});
    let function = json!({"apiVersion": "gpu2dra/v1", "kind": "Migration", "metadata": metadata});
    let kustomization =
        json!({"resources": [format!("../{root}")], "transformers": ["gpu2dra.yaml"]});
    tree.write("top/gpu2dra.yaml", function.to_string());
    tree.write("top/kustomization.yaml", kustomization.to_string());
    let arguments = ["build", "--enable-alpha-plugins", "--enable-exec"];
    let after = kustomize().args(arguments).arg(tree.join("top")).run().success().stdout;
    let verdict = assert_equivalent(&before, &after);
    assert!(verdict.migrated > 0 && verdict.left == 0, "{verdict:?}");
}

#[test]
fn verify_builds_what_a_deployer_does() {
    for name in
        ["flux-prefix-and-patch", "flux-component", "flux-scan-prefix", "argocd-kustomize-options"]
    {
        let fixture = Fixture::named(&format!("deploy/{name}"));
        let (tree, args) = (fixture.tree(), fixture.migration_args());
        let verify = |path: OsString| tree.command(&args).arg("--verify").env("PATH", path).run();
        let verified = verify(Version::V1_34.path_variable()).success();
        assert!(!verified.stdout.is_empty(), "{verified}");
        assert_eq!(verified.stdout, tree.command(&args).run().stdout, "{verified}");
        assert!(verify(OsString::new()).stderr.contains("--verify failed"), "{name} is not built");
    }
}
