//! Shared GPUs and aligned NICs across several runs, and the judge's eye for a wrong share.

use serde_json::{Value, json};

use crate::support::fixture::Fixture;
use crate::support::judge::Judge;
use crate::support::objects::{self, to_yaml};
use crate::support::tree::{Tree, filter};
use crate::support::workloads;

const SHARES: [&str; 4] = ["--sharing", "shares", "--kube-version", "1.36"];

fn pod(name: &str, namespace: &str, limits: Value) -> String {
    let container = json!({"name": "main", "image": "app", "resources": {"limits": limits}});
    let mut pod = workloads::of_kind("Pod", name, json!({"containers": [container]}));
    pod["metadata"]["namespace"] = namespace.into();
    to_yaml(&[pod])
}

fn three_sharers() -> Tree {
    let replica = |name, namespace| pod(name, namespace, json!({"nvidia.com/gpu.shared": 1}));
    Tree::with(&[
        (".git/HEAD", "ref: refs/heads/main\n"),
        ("a/pod.yaml", &replica("a", "media")),
        ("b/pod.yaml", &replica("b", "media")),
        ("c/pod.yaml", &replica("c", "home")),
    ])
}

fn everything(tree: &Tree) -> String {
    ["a", "b", "c"].map(|folder| tree.read(format!("{folder}/pod.yaml"))).join("---\n")
}

#[test]
fn a_namespace_gets_its_claim_once_in_whatever_order_it_is_migrated() {
    for runs in [&["."][..], &["a", "b", "c"], &["b", "."], &["c", "b", "a"]] {
        let tree = three_sharers();
        let before = everything(&tree);
        for path in runs {
            tree.run(&["--write", "--sharing", "claim", path]).success();
            Judge::default().assert_equivalent(&before, &everything(&tree));
        }
        let verdict = Judge::default().assert_equivalent(&before, &everything(&tree));
        assert_eq!((verdict.migrated, verdict.generated), (3, 2), "after {runs:?}");
        tree.run(&["--check"]).success();
    }
}

#[test]
fn a_stream_gets_its_claim_too() {
    let before = everything(&three_sharers());
    let after = filter(&before, &["--sharing", "claim"]);
    let verdict = Judge::default().assert_equivalent(&before, &after);
    assert_eq!((verdict.migrated, verdict.generated), (3, 2));
}

#[test]
fn a_mode_that_the_target_version_lacks_is_an_error() {
    for (mode, version, oldest) in [("shares", "1.35", "1.36"), ("admin-access", "1.33", "1.34")] {
        let output = three_sharers().run(&["--sharing", mode, "--kube-version", version]).exits(2);
        assert!(output.stderr.contains(&format!("--kube-version {oldest}")), "{output}");
    }
}

#[test]
fn the_gate_passes_what_is_written_and_a_refresh_changes_no_portion() {
    for name in ["renamed", "unlimited", "hami", "admin-access", "claim", "driver-shares"] {
        let tree = Fixture::named(&format!("sharing/{name}")).migrated();
        tree.run(&["--check", "--kube-version", "1.36"]).success();
        // Without the flags and the plugin's settings, only the templates say what was shared.
        let migrated = tree.read("pods.yaml");
        let alone = Tree::with(&[("pods.yaml", &migrated)]);
        alone.run(&["--write", "--refresh", "--kube-version", "1.36"]);
        assert_eq!(alone.read("pods.yaml"), migrated, "in {name}");
    }
}

#[test]
fn a_quota_counts_the_class_that_is_claimed() {
    let quota = "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: gpus, namespace: ml}\n\
                 spec:\n  hard:\n    requests.nvidia.com/gpu: 4\n";
    let hami = pod("a", "ml", json!({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000}));
    let tree = Tree::with(&[("quota.yaml", quota), ("pod.yaml", &hami)]);
    tree.run(&[&SHARES[..], &["--write"]].concat()).success();
    let key = "hami-core-gpu.project-hami.io.deviceclass.resource.k8s.io/devices";
    assert_eq!(objects::parse(&tree.read("quota.yaml"))[0]["spec"]["hard"][key], 4);
}

#[test]
fn the_judge_sees_each_wrong_portion() {
    let judge = Judge { driver_shares: true, ..Judge::default() };
    let guard = json!([{"cel": {"expression": "device.allowMultipleAllocations"}}]);
    let asks = |requests: Value| json!({"capacity": {"requests": requests}});
    let hami = json!({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000});
    let (replica, whole) = (json!({"nvidia.com/gpu.shared": 1}), json!({"nvidia.com/gpu": 1}));
    let exclusive = json!([{"cel": {"expression": "!device.allowMultipleAllocations"}}]);
    for (limits, slip) in [
        (&replica, asks(json!({"shares": 2}))),
        (&replica, json!({"selectors": []})),
        (&replica, json!({"selectors": exclusive, "capacity": null})),
        (&whole, json!({"selectors": []})),
        (&whole, json!({"selectors": guard})),
        (&whole, json!({"adminAccess": true})),
        (&hami, asks(json!({"memory": "3000Mi"}))),
        (&hami, asks(json!({"memory": "3000", "cores": 0}))),
        (&hami, json!({"deviceClassName": "gpu.nvidia.com"})),
    ] {
        let before = pod("a", "ml", limits.clone());
        let mut after = objects::parse(&filter(&before, &SHARES));
        let faults = |after: &[Value]| judge.judge(&objects::parse(&before), after).wrong;
        assert_eq!(faults(&after), [""; 0]);
        let request = &mut after[0]["spec"]["spec"]["devices"]["requests"][0]["exactly"];
        request.as_object_mut().unwrap().extend(slip.as_object().unwrap().clone());
        assert_eq!(faults(&after).len(), 1, "{limits} with {slip}");
    }
}

const WRITE_SHARES: [&str; 3] = ["--write", "--sharing=shares", "--kube-version=1.36"];

#[test]
fn pods_on_different_nodes_cannot_share_a_claim() {
    for (node, status) in [("one", 0), ("two", 1)] {
        let tree = three_sharers();
        for (path, node) in [("a/pod.yaml", "one"), ("b/pod.yaml", node), ("c/pod.yaml", "three")] {
            let pinned = format!("\nspec:\n  nodeSelector: {{kubernetes.io/hostname: {node}}}\n");
            tree.write(path, tree.read(path).replace("\nspec:\n", &pinned));
        }
        let said = tree.run(&["--write", "--sharing=claim"]).success().stderr;
        assert_eq!(said.contains("different values of `kubernetes.io/hostname`"), status == 1);
        assert!(tree.read("c/pod.yaml").contains("resourceClaimName"));
        tree.run(&["--check", "--sharing=claim"]).exits(status);
    }
}

#[test]
fn a_claim_for_shares_shows_that_a_later_whole_gpu_must_be_kept_whole() {
    let tree = three_sharers();
    tree.run(&WRITE_SHARES).success();
    tree.write("d/pod.yaml", pod("d", "media", json!({"nvidia.com/gpu": 1})));
    tree.run(&["--write", "--kube-version=1.36"]).success();
    assert!(tree.read("d/pod.yaml").contains("!device.allowMultipleAllocations"));
}

#[test]
fn a_plain_limit_beside_a_claim_on_hami_is_no_second_claim() {
    let limits = json!({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000});
    let tree = Tree::with(&[("pod.yaml", &pod("a", "media", limits))]);
    tree.run(&WRITE_SHARES).success();
    let limit = "      limits: {nvidia.com/gpu: 2}\n      claims:";
    let resized = tree.read("pod.yaml").replace("      claims:", limit);
    let said = tree.write("pod.yaml", &resized).run(&WRITE_SHARES).success().stderr;
    assert!(said.contains("mixed-allocation"), "{said}");
    assert_eq!(tree.read("pod.yaml"), resized);
}

#[test]
fn a_configuration_that_is_only_named_for_time_slicing_counts() {
    for setting in [
        "- {name: devicePlugin.config.name, value: time-slicing-config}",
        "devicePlugin:\n  config:\n    name: gpu-timeslicing",
    ] {
        let whole = pod("a", "media", json!({"nvidia.com/gpu": 1}));
        let tree = Tree::with(&[("pod.yaml", &whole), ("operator.yaml", setting)]);
        assert_eq!(tree.run(&["--check", "--format=json"]).rules(), ["shared-gpus"], "{setting}");
    }
}

#[test]
fn the_text_of_a_check_refuses_what_a_write_refuses() {
    let tree = Fixture::named("sharing/claim-renamed-by-build").tree();
    let said = tree.run(&["--check", "--sharing=claim"]).exits(1).stdout;
    assert!(said.contains("undeployed-claim") && !said.contains("legacy-limit"), "{said}");
    let said = three_sharers().run(&["--check", "--sharing=claim"]).exits(1).stdout;
    assert!(said.contains("legacy-limit") && !said.contains("undeployed-claim"), "{said}");
}

#[test]
fn a_build_that_renames_gets_its_claim_from_a_kustomization_around_it() {
    let tree = Fixture::named("sharing/claim-renamed-by-build").tree();
    let said = tree.run(&["--sharing=claim"]).stderr;
    let claim = said.lines().find(|line| line.contains(r#""kind":"ResourceClaim""#)).unwrap();
    tree.write("root/claim.json", claim.trim());
    tree.write("root/kustomization.yaml", "resources: [../app, claim.json]\n");
    tree.run(&["--write", "--sharing=claim"]).success();
    tree.run(&["--check"]).success();
}

#[test]
fn a_refresh_leaves_the_slices_of_the_single_strategy_alone() {
    let whole = pod("a", "ml", json!({"nvidia.com/gpu": 1}));
    let selector = "\nspec:\n  nodeSelector: {nvidia.com/mig.config: all-1g.10gb}\n";
    let tree = Tree::with(&[("pod.yaml", &whole.replace("\nspec:\n", selector))]);
    tree.run(&WRITE_SHARES).success();
    assert!(tree.read("pod.yaml").contains("mig.nvidia.com"));
    tree.run(&[&SHARES[..], &["--check", "--refresh"]].concat()).success();
}

#[test]
fn a_refresh_keeps_the_amounts_of_a_claim_on_hami() {
    let tolerating = [&SHARES[..], &["--tolerate", "example.com/degraded"]].concat();
    for limits in [
        json!({"nvidia.com/gpu": 1, "nvidia.com/gpumem": 3000}),
        json!({"nvidia.com/gpu": 1, "nvidia.com/gpucores": 30}),
        json!({"nvidia.com/gpu": 2, "nvidia.com/gpumem": 3000, "nvidia.com/gpucores": 30}),
    ] {
        let before = pod("a", "ml", limits);
        let migrated = filter(&before, &SHARES);
        assert_eq!(filter(&migrated, &[&SHARES[..], &["--refresh"]].concat()), migrated);
        let refreshed =
            objects::parse(&filter(&migrated, &[&tolerating[..], &["--refresh"]].concat()));
        for object in objects::parse(&filter(&before, &tolerating)) {
            assert!(refreshed.contains(&object), "{object} is not in {refreshed:#?}");
        }
    }
}

#[test]
fn a_cdk8s_caller_on_another_machine_type_fails_the_check() {
    let main = "import { ApiObject } from 'cdk8s';

function trainer(name: string, machine: string) {
  const limits = { 'nvidia.com/gpu': 2, 'vpc.amazonaws.com/efa': name === 'small' ? 4 : 8 };
  const nodeSelector = { 'node.kubernetes.io/instance-type': machine };
  const spec = { nodeSelector, containers: [{ name: 'main', resources: { limits } }] };
  new ApiObject(chart, name, { apiVersion: 'v1', kind: 'Pod', spec });
}
trainer('small', 'p5.48xlarge');
trainer('large', 'p5.48xlarge');
";
    let tree = Tree::with(&[("main.ts", main)]);
    tree.run(&["--write", "--align-nics"]).success();
    let migrated = tree.read("main.ts");
    let add_caller =
        |machine| tree.write("main.ts", format!("{migrated}trainer('new', '{machine}');\n"));
    add_caller("p5.48xlarge").run(&["--check"]).success();
    for args in [&["--check"][..], &["--check", "--align-nics"], &["--check", "--refresh"]] {
        let checked = add_caller("p5en.48xlarge").run(args).exits(1);
        assert!(checked.stdout.contains("may now run on another"), "{checked}");
    }
    tree.run(&["--write", "--refresh", "--align-nics"]).success();
    assert!(tree.read("claim-gpu.ts").contains("firstAvailable"));
    tree.run(&["--check"]).success();
}

/// Adds a chart that passes `resources` on, and an Application that installs it with a shared GPU.
fn add_application(tree: &Tree, name: &str, namespace: &str) {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Release.Name }}\nspec:\n  containers:\n    \
               - name: main\n      resources:\n        {{- toYaml .Values.resources | nindent 8 }}\n";
    let application = format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\nspec:\n  \
         destination: {{name: in-cluster, namespace: {namespace}}}\n  source:\n    \
         repoURL: https://example.com/repo\n    path: {name}\n    \
         helm: {{valuesObject: {{resources: {{limits: {{nvidia.com/gpu.shared: 1}}}}}}}}\n"
    );
    tree.write(
        format!("{name}/Chart.yaml"),
        format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"),
    )
    .write(format!("{name}/values.yaml"), "resources: {}\n")
    .write(format!("{name}/templates/pod.yaml"), pod)
    .write(format!("{name}.yaml"), application);
}

fn two_applications(second_namespace: &str) -> Tree {
    let tree = Tree::with(&[("gpu2dra.toml", "sharing = 'claim'\n")]);
    add_application(&tree, "a", "ml");
    add_application(&tree, "b", second_namespace);
    tree
}

fn charts_with_claim(tree: &Tree) -> usize {
    tree.files().keys().filter(|path| path.contains("templates/dra-shared")).count()
}

#[test]
fn two_charts_under_argo_cd_get_their_namespaces_claim_from_a_manifest() {
    let tree = two_applications("ml");
    let refused = tree.run(&["--format=json"]);
    assert_eq!(refused.rules(), ["undeployed-claim"; 2]);
    let report = refused.json();
    let claim = report["findings"][0]["help"].as_str().unwrap().lines().last().unwrap();
    tree.write("claim.json", claim).run(&["--write"]).success();
    assert_eq!(charts_with_claim(&tree), 0);
    tree.run(&["--check", "--strict"]).success();
}

#[test]
fn a_chart_that_argo_cd_moves_into_the_namespace_of_another_fails_the_check() {
    let tree = two_applications("media");
    tree.run(&["--write"]).success();
    assert_eq!(charts_with_claim(&tree), 2);
    tree.run(&["--check"]).success();
    tree.write("b.yaml", tree.read("b.yaml").replace("media", "ml"));
    assert_eq!(tree.run(&["--check", "--format=json"]).exits(1).rules(), ["undeployed-claim"]);
}
