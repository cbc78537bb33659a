//! A migrated workload through its later changes, on a real control plane and with the real Kustomize.

use serde_json::json;

use crate::support::cluster::{Cluster, Placement, wait_for};
use crate::support::devices::Node;
use crate::support::judge::assert_equivalent;
use crate::support::objects::{self, to_yaml};
use crate::support::tools::{Version, kustomize_build};
use crate::support::tree::Tree;
use crate::support::workloads::{container, of_kind};

const GPU: &str = "nvidia.com/gpu";

fn deployment(count: u64) -> String {
    let mut main = container("main", "memory", "1Mi");
    main["resources"]["limits"][GPU] = count.into();
    let mut deployment = of_kind("Deployment", "app", json!({"containers": [main]}));
    // With no kubelet a pod never gets ready, and a rolling update would wait for that.
    let at_once = json!({"maxUnavailable": 1, "maxSurge": 1});
    deployment["spec"]["strategy"] = json!({"rollingUpdate": at_once});
    deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 0.into();
    to_yaml(&[deployment])
}

/// Writes a limit above the line with `memory`, as a developer would.
fn add_limit(tree: &Tree, path: &str, count: u64) {
    let text = tree.read(path);
    let line = text.lines().find(|line| line.contains("memory:")).unwrap();
    let indentation = &line[..line.len() - line.trim_start().len()];
    tree.write(path, text.replace(line, &format!("{indentation}{GPU}: {count}\n{line}")));
}

fn write(tree: &Tree, options: &[&str]) {
    tree.run(&[options, &["--write"]].concat()).success();
}

/// Applies the file, and deletes the templates that are no longer in it, as a deployer does.
fn deploy(cluster: &Cluster, tree: &Tree) {
    let kinds = format!("--prune-allowlist={}/ResourceClaimTemplate", cluster.version.dra_api());
    let file = format!("--filename={}", tree.join("app.yaml").display());
    cluster
        .kubectl(&["apply", "--validate=strict", "--prune", "--selector=app=app", &kinds, &file])
        .success();
}

/// Where a pod of the Deployment's present revision runs.
fn rolled_out(cluster: &Cluster) -> Placement {
    let claims =
        cluster.get("deployment app").remove(0)["spec"]["template"]["spec"]["resourceClaims"]
            .take();
    let pod = wait_for("a pod of this revision", || {
        cluster.get("pods --selector app=app").into_iter().find(|pod| {
            pod["spec"]["resourceClaims"] == claims
                && pod["spec"]["nodeName"].is_string()
                && pod["metadata"]["deletionTimestamp"].is_null()
        })
    });
    cluster.placement(&pod)
}

#[test]
fn a_workload_is_migrated_refreshed_resized_and_rolled_back() {
    let nodes = ["a", "b"].map(Node::nvswitch);
    let tree = Tree::with(&[("app.yaml", &deployment(2))]);
    let assert_gets = |cluster: &Cluster, count, tier| {
        let placement = rolled_out(cluster);
        assert_eq!((placement.devices().len(), placement.tier()), (count, tier), "{placement:?}");
    };
    write(&tree, &["--kube-version", "1.32"]);
    {
        let cluster = Cluster::start(Version::V1_32, &nodes);
        deploy(&cluster, &tree);
        assert_gets(&cluster, 2, None);
    }

    let cluster = Cluster::start(Version::V1_34, &nodes);
    write(&tree, &["--refresh", "--kube-version", "1.34"]);
    deploy(&cluster, &tree);
    assert_gets(&cluster, 2, Some("nvlink"));

    add_limit(&tree, "app.yaml", 4);
    write(&tree, &[]);
    deploy(&cluster, &tree);
    assert_gets(&cluster, 4, Some("nvlink"));

    // The new pod of the old revision needs the old template.
    cluster.kubectl(&["delete", "pods", "--selector=app=app", "--wait=false"]).success();
    cluster.kubectl(&["rollout", "undo", "deployment/app"]).success();
    assert_gets(&cluster, 2, Some("nvlink"));

    write(&tree, &["--prune"]);
    deploy(&cluster, &tree);
    assert_gets(&cluster, 4, Some("nvlink"));
    assert_eq!(cluster.get("resourceclaimtemplates").len(), 1);
}

/// A base, an overlay that only renames it, and two that give it a count of their own.
fn overlays([base, large, small]: [u64; 3]) -> Tree {
    let tree = Tree::with(&[
        ("base/kustomization.yaml", "resources: [app.yaml]\n"),
        ("base/app.yaml", &deployment(base)),
        ("same/kustomization.yaml", "resources: [../base]\nnameSuffix: -same\n"),
    ]);
    for (name, count) in [("large", large), ("small", small)] {
        let limits = json!({"memory": "2Mi", GPU: count});
        let spec = json!({"containers": [{"name": "main", "resources": {"limits": limits}}]});
        let patch = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "app"},
            "spec": {"template": {"spec": spec}},
        });
        tree.write(format!("{name}/patch.yaml"), to_yaml(&[patch]));
        let kustomization =
            format!("resources: [../base]\nnamePrefix: {name}-\npatches: [{{path: patch.yaml}}]\n");
        tree.write(format!("{name}/kustomization.yaml"), kustomization);
    }
    tree
}

#[test]
fn each_layer_of_a_kustomize_tree_is_resized_as_its_limit_was() {
    let mut counts = [2, 4, 0];
    let tree = overlays(counts);
    let assert_builds = |counts| {
        let wanted = overlays(counts);
        for root in ["base", "same", "large", "small"] {
            let built = kustomize_build(tree.join(root));
            let verdict = assert_equivalent(&kustomize_build(wanted.join(root)), &built);
            assert_eq!(verdict.left, 0, "{root} with {counts:?}");
        }
    };
    write(&tree, &["--kube-version", "1.32"]);
    write(&tree, &["--refresh"]);
    assert_builds(counts);
    let files = ["base/app.yaml", "large/patch.yaml", "small/patch.yaml"];
    for (layer, count) in [(0, 4), (1, 8), (2, 8), (1, 4), (0, 1)] {
        add_limit(&tree, files[layer], count);
        write(&tree, &[]);
        counts[layer] = count;
        assert_builds(counts);
    }
    write(&tree, &["--prune"]);
    assert_builds(counts);
    let built = objects::parse(&kustomize_build(tree.join("large")));
    assert_eq!(objects::of_kind(&built, "ResourceClaimTemplate").len(), 2);
}
