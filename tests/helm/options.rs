//! Claims that depend on more than a count. `fixtures/helm/` has the diffs, and proves them.

use serde_json::{Value, json};

use super::{HELPER, TEMPLATE, VALUES, chart, gpus, migrated, rendered, replace, rules, template};
use crate::support::fixture::Fixture;
use crate::support::tree::Tree;

const SHARES: [&str; 4] = ["--sharing", "shares", "--kube-version", "1.36"];

fn write(tree: &Tree, options: &[&str]) {
    tree.run(&[&["--write"], options].concat()).success();
}

fn request(tree: &Tree, values: &str) -> Value {
    template(tree, values)["spec"]["spec"]["devices"]["requests"][0].take()
}

fn pod(tree: &Tree, values: &str) -> Value {
    rendered(tree, values)[0]["spec"]["template"]["spec"].take()
}

#[track_caller]
fn assert_keeps_limits(tree: &Tree, values: &str) {
    let off = format!("{values}gpu2dra: {{enabled: false}}\n");
    assert_eq!(rendered(tree, values), rendered(tree, &off));
}

#[test]
fn a_replica_becomes_a_share_and_never_a_whole_gpu() {
    let tree = chart();
    write(tree.write("gpu2dra.toml", "shared-gpus = true\n"), &SHARES);
    assert_eq!(request(&tree, &gpus(1))["exactly"]["capacity"]["requests"]["shares"], "1");
    assert_keeps_limits(&tree, &gpus(2));

    let before = tree.files();
    assert_eq!(rules(&tree, &["--check", "--kube-version", "1.36"]), [""; 0]);
    write(&tree, &["--refresh", "--allow", "shared-gpus"]);
    assert!(tree.files() == before, "a run without `--sharing` changed the chart");
}

#[test]
fn a_whole_gpu_for_what_has_become_a_share_fails_the_gate() {
    let tree = migrated();
    tree.write("gpu2dra.toml", "shared-gpus = true\nsharing = \"admin-access\"\n");
    tree.run(&["--check"]).exits(1);
    write(&tree, &[]);
    assert_eq!(request(&tree, &gpus(1))["exactly"]["adminAccess"], true);
    tree.run(&["--check"]).success();
}

#[test]
fn a_gpu_stays_whole_on_a_driver_that_shares_it() {
    let tree = chart();
    write(tree.write("gpu2dra.toml", "consumable-shares = 4\nkube-version = \"1.36\"\n"), &[]);
    let tiers = request(&tree, &gpus(4))["firstAvailable"].take();
    assert!(tiers.as_array().unwrap().iter().all(|it| it["capacity"]["requests"]["shares"] == "4"));
}

#[test]
fn another_amount_for_hami_keeps_its_limit_until_the_next_write() {
    let hami = |memory: u32| gpus(1).replace("1}", &format!("1, nvidia.com/gpumem: {memory}}}"));
    let tree = chart();
    write(tree.write(VALUES, hami(3000)), &SHARES);
    assert_keeps_limits(&tree, &hami(4000));
    assert_eq!(rules(tree.write(VALUES, hami(4000)), &["--check"]), ["gpu-fraction"]);
    write(&tree, &SHARES);
    for memory in [3000, 4000] {
        let asked = &request(&tree, &hami(memory))["exactly"]["capacity"]["requests"];
        assert_eq!(asked["memory"], format!("{memory}Mi"));
    }
    write(&tree, &[&SHARES[..], &["--refresh"]].concat());
    assert_keeps_limits(&tree, &hami(3000));
}

#[test]
fn a_shared_claim_is_named_once_it_is_deployed() {
    let tree = chart();
    tree.write("gpu2dra.toml", "shared-gpus = true\nsharing = \"claim\"\n");
    replace(&tree, TEMPLATE, "name: app", "name: app\n  namespace: ml");
    let report = tree.run(&["--format", "json"]).json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let refusal = findings.find(|finding| finding["rule"] == "undeployed-claim");
    let claim = refusal.unwrap()["help"].as_str().unwrap().lines().last().unwrap();
    write(
        tree.write("claim.json", claim.replacen(r#"{"name""#, r#"{"namespace":"ml","name""#, 1)),
        &[],
    );
    let name = &serde_json::from_str::<Value>(claim).unwrap()["metadata"]["name"];
    assert_eq!(rendered(&tree, &gpus(1)).len(), 1);
    assert_eq!(
        pod(&tree, &gpus(1))["resourceClaims"],
        json!([{"name": "gpu", "resourceClaimName": name}])
    );
}

#[test]
fn gpus_are_never_claimed_without_their_nics() {
    let tree = Fixture::named("helm/nics").migrated();
    let aligned = template(&tree, "{}")["spec"]["spec"]["devices"].to_string();
    assert!(
        aligned.contains("efa.networking.k8s.aws") && aligned.contains("pcieRoot"),
        "{aligned}"
    );
    assert_eq!(
        pod(&tree, &tree.read("chart/whole-node.yaml"))["resourceClaims"].as_array().unwrap().len(),
        2
    );
    assert_keeps_limits(&tree, "resources: {limits: {vpc.amazonaws.com/efa: 4}}\n");
    assert_keeps_limits(&tree, "nodeSelector: {node.kubernetes.io/instance-type: p4d.24xlarge}\n");
    assert_eq!(rules(&tree, &["--check"]), [""; 0]);
}

#[test]
fn known_selectors_are_replaced_and_others_stay() {
    let tree = Fixture::named("helm/replaced-selectors").migrated();
    assert_eq!(pod(&tree, "{}")["nodeSelector"], json!({"pool": "gpu"}));
    assert!(request(&tree, "{}").to_string().contains("productName"));
    let other = "nodeSelector: {nvidia.com/gpu.product: NVIDIA-L40S}\n";
    assert_eq!(pod(&tree, other)["nodeSelector"]["nvidia.com/gpu.product"], "NVIDIA-L40S");
    assert!(!request(&tree, other).to_string().contains("productName"));
}

#[test]
fn flags_that_no_pod_needs_leave_the_usual_helper() {
    let tree = chart();
    write(&tree, &["--sharing", "admin-access", "--replace-node-selectors"]);
    assert_eq!(tree.read(HELPER), migrated().read(HELPER));
}

#[test]
fn shares_that_the_helper_cannot_tell_apart_are_refused() {
    let tree = chart();
    let annotations =
        "    metadata:\n      annotations: {{ toJson .Values.annotations }}\n    spec:\n";
    replace(&tree, TEMPLATE, "    spec:\n", annotations);
    tree.write("chart/values.yaml", "resources: {}\nannotations: {}\n");
    let hami = gpus(1).replace("1}", "1, nvidia.com/gpumem: 3000}");
    tree.write(
        "clusters/a100.yaml",
        format!("{hami}annotations: {{nvidia.com/use-gputype: A100}}\n"),
    );
    let before = tree.write(VALUES, hami).files();
    let output = tree.run(&[&["--write"], &SHARES[..]].concat());
    assert!(output.stderr.contains("cannot express") && tree.files() == before, "{output}");
}

#[test]
fn a_limit_beside_a_claim_that_is_written_out_is_refused() {
    let (tree, job) = (chart(), chart().read(TEMPLATE));
    let literal =
        job.replace("{{- toYaml .Values.resources | nindent 12 }}", "limits: {nvidia.com/gpu: 1}");
    let manifest = crate::support::tree::filter(&literal, &[]);
    let limit = "resources:\n            limits: {nvidia.com/gpu: 4}\n";
    replace(tree.write(VALUES, "{}\n").write(TEMPLATE, manifest), TEMPLATE, "resources:\n", limit);
    assert_eq!(rules(&tree, &["--check"]), ["mixed-allocation"]);
}
