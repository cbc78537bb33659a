//! Claims that depend on more than a count. `fixtures/helm/` has the diffs, and proves them.

use serde_json::{Value, json};

use super::{HELPER, TEMPLATE, VALUES, chart, gpus, migrated, rendered, replace, rules, template};
use crate::support::fixture::Fixture;
use crate::support::tree::Tree;

const SHARES: [&str; 4] = ["--sharing", "shares", "--kube-version", "1.36"];
const REPLACE: &str = "--replace-node-selectors";

fn write(tree: &Tree, options: &[&str]) {
    tree.run(&[&["--write"], options].concat()).success();
}

fn request(tree: &Tree, values: &str) -> Value {
    template(tree, values)["spec"]["spec"]["devices"]["requests"][0].take()
}

fn pod(tree: &Tree, values: &str) -> Value {
    rendered(tree, values)[0]["spec"]["template"]["spec"].take()
}

/// Where Helm would stop.
fn failures(tree: &Tree, values: &str) -> String {
    let given = Tree::with(&[("values.yaml", values)]);
    let path = given.join("values.yaml");
    tree.run(&["--render-chart", "chart", path.to_str().unwrap()]).json()["failures"].to_string()
}

#[track_caller]
fn assert_stops(tree: &Tree, values: &str) {
    assert!(failures(tree, values).contains("the chart has no claim for"), "{values}");
    assert_eq!(failures(tree, &format!("{values}gpu2dra: {{enabled: false}}\n")), "[]");
}

#[track_caller]
fn assert_keeps_limits(tree: &Tree, values: &str) {
    assert_eq!(failures(tree, values), "[]");
    let off = format!("{values}gpu2dra: {{enabled: false}}\n");
    assert_eq!(rendered(tree, values), rendered(tree, &off));
}

#[track_caller]
fn assert_is_not_refreshed(tree: &Tree) {
    let before = tree.files();
    assert!(rules(tree, &["--refresh"]).iter().any(|rule| rule == "not-refreshed"));
    write(tree, &["--refresh"]);
    assert!(tree.files() == before, "a refresh without the option changed the chart");
}

#[test]
fn a_replica_becomes_a_share_and_never_a_whole_gpu() {
    let tree = chart();
    write(tree.write("gpu2dra.toml", "shared-gpus = true\n"), &SHARES);
    assert_eq!(request(&tree, &gpus(1))["exactly"]["capacity"]["requests"]["shares"], "1");
    assert_stops(&tree, &gpus(2));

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
fn another_amount_for_hami_stops_the_render_until_the_next_write() {
    let hami = |memory: u32| gpus(1).replace("1}", &format!("1, nvidia.com/gpumem: {memory}}}"));
    let tree = chart();
    write(tree.write(VALUES, hami(3000)), &SHARES);
    assert_stops(&tree, &hami(4000));
    assert_eq!(rules(tree.write(VALUES, hami(4000)), &["--check"]), ["gpu-fraction"]);
    write(&tree, &SHARES);
    for memory in [3000, 4000] {
        let asked = &request(&tree, &hami(memory))["exactly"]["capacity"]["requests"];
        assert_eq!(asked["memory"], format!("{memory}Mi"));
    }
    write(&tree, &[&SHARES[..], &["--refresh"]].concat());
    assert_stops(&tree, &hami(3000));
}

#[test]
fn values_that_are_refused_keep_their_limit_beside_a_share() {
    let tree = chart();
    tree.write("gpu2dra.toml", "shared-gpus = true\n").write("clusters/large.yaml", gpus(2));
    write(&tree, &SHARES);
    assert_eq!(request(&tree, &gpus(1))["exactly"]["capacity"]["requests"]["shares"], "1");
    assert_keeps_limits(&tree, &gpus(2));
    assert_stops(&tree, &gpus(3));
    assert_eq!(rules(&tree, &[&["--check"], &SHARES[..]].concat()), ["shared-gpus"]);
}

#[test]
fn a_slice_is_claimed_only_with_the_selector_that_gave_its_profile() {
    let on =
        |profile| format!("{}nodeSelector: {{nvidia.com/mig.config: all-{profile}}}\n", gpus(1));
    let tree = chart();
    let selector = "      nodeSelector: {{ toJson .Values.nodeSelector }}\n      containers:";
    replace(&tree, TEMPLATE, "      containers:", selector);
    tree.write("chart/values.yaml", "resources: {}\nnodeSelector: {}\n");
    write(tree.write(VALUES, on("1g.10gb")), &SHARES);
    assert_stops(&tree, &on("3g.40gb"));
    write(tree.write("clusters/large.yaml", on("3g.40gb")), &SHARES);
    for profile in ["1g.10gb", "3g.40gb"] {
        assert!(request(&tree, &on(profile)).to_string().contains(profile));
    }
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
    assert_stops(&tree, "resources: {limits: {vpc.amazonaws.com/efa: 4}}\n");
    assert_keeps_limits(&tree, "resources: {limits: {nvidia.com/gpu: 0}}\n");
    assert_stops(&tree, "nodeSelector: {node.kubernetes.io/instance-type: p4d.24xlarge}\n");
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
fn each_choice_of_gpus_from_hami_has_a_case_of_its_own() {
    let tree = chart();
    let annotations =
        "    metadata:\n      annotations: {{ toJson .Values.annotations }}\n    spec:\n";
    replace(&tree, TEMPLATE, "    spec:\n", annotations);
    tree.write("chart/values.yaml", "resources: {}\nannotations: {}\n");
    let hami = gpus(1).replace("1}", "1, nvidia.com/gpumem: 3000}");
    let on = |model: &str| format!("{hami}annotations: {{nvidia.com/use-gputype: {model}}}\n");
    write(tree.write(VALUES, on("A100")), &SHARES);
    assert_stops(&tree, &on("L4"));
    assert_stops(&tree, &hami);
    write(tree.write("clusters/any.yaml", &hami), &SHARES);
    assert!(request(&tree, &on("A100")).to_string().contains("a100"));
    assert!(!request(&tree, &hami).to_string().contains("productName"));
}

#[test]
fn one_shared_claim_for_two_containers_is_refused() {
    let tree = chart();
    let second = "        - {name: second, resources: {{ toJson .Values.resources }} }\n";
    tree.write(TEMPLATE, tree.read(TEMPLATE) + second);
    let before = tree.write("gpu2dra.toml", "shared-gpus = true\n").files();
    let output = tree.run(&["--write", "--sharing", "claim"]);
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

fn hami() -> String {
    gpus(1).replace("1}", "1, nvidia.com/gpumem: 3000}")
}

#[test]
fn a_new_annotation_for_hami_fails_the_gate_with_or_without_the_options() {
    let tree = chart();
    let annotations =
        "    metadata:\n      annotations: {{ toJson .Values.annotations }}\n    spec:\n";
    replace(&tree, TEMPLATE, "    spec:\n", annotations);
    tree.write("chart/values.yaml", "resources: {}\nannotations: {}\n");
    write(tree.write(VALUES, hami()), &SHARES);
    let picky = hami() + "annotations: {nvidia.com/nouse-gpuuuid: GPU-1234}\n";
    tree.write("clusters/picky.yaml", &picky);
    tree.run(&[&["--check"], &SHARES[..]].concat()).exits(1);
    tree.run(&["--check", "--kube-version", "1.36"]).exits(1);

    write(&tree, &[&SHARES[..], &["--refresh"]].concat());
    assert!(request(&tree, &picky).to_string().contains("GPU-1234"));
    assert_eq!(rules(&tree, &["--check", "--kube-version", "1.36"]), [""; 0]);
}

#[test]
fn hamis_scheduler_gets_a_claim_only_by_a_known_case() {
    let tree = chart();
    replace(&tree, TEMPLATE, "restartPolicy: Never", "schedulerName: hami-scheduler");
    write(tree.write(VALUES, hami()), &SHARES);
    assert_eq!(request(&tree, &hami())["exactly"]["capacity"]["requests"]["memory"], "3000Mi");
    assert_eq!(pod(&tree, &hami())["schedulerName"], "hami-scheduler");
    assert_keeps_limits(&tree, &gpus(2));
    assert_eq!(rules(&tree, &[&["--check"], &SHARES[..]].concat()), [""; 0]);
}

#[test]
fn whole_gpus_have_any_count_beside_values_for_hami() {
    let tree = chart();
    write(tree.write(VALUES, hami()).write("clusters/large.yaml", gpus(4)), &SHARES);
    assert_eq!(request(&tree, &gpus(2))["firstAvailable"][0]["count"], 2);
}

#[test]
fn a_refresh_keeps_the_nics_and_a_generated_key_is_no_obstacle() {
    let tree = chart();
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData:\n  \
                  id_rsa: |\n    {{- genPrivateKey \"rsa\" | nindent 4 }}\n";
    tree.write(TEMPLATE, tree.read(TEMPLATE) + secret);
    tree.write(VALUES, gpus(2).replace("2}", "2, vpc.amazonaws.com/efa: 8}"));
    write(&tree, &["--align-nics"]);
    assert_eq!(rules(&tree, &["--check", "--align-nics"]), [""; 0]);
    assert_is_not_refreshed(&tree);

    // Once no values have NICs, the option can be given up.
    write(tree.write(VALUES, gpus(2)), &["--refresh", "--align-nics"]);
    let mut found = rules(&tree, &["--refresh"]);
    found.sort();
    assert_eq!(found, ["dropped-option", "stale-helper"]);
}

#[test]
fn a_replaced_label_does_not_come_back_unnoticed() {
    let tree = chart();
    let selector = "      nodeSelector: {{ toJson .Values.nodeSelector }}\n      containers:";
    replace(&tree, TEMPLATE, "      containers:", selector);
    let values = |count| gpus(count) + "nodeSelector: {nvidia.com/gpu.product: NVIDIA-L40S}\n";
    write(tree.write("chart/values.yaml", values(1)).write(VALUES, values(1)), &[REPLACE]);
    assert_is_not_refreshed(&tree);

    tree.write(VALUES, values(2)).run(&["--check", REPLACE]).exits(1);
    write(&tree, &[REPLACE]);
    assert_eq!(pod(&tree, &values(2))["nodeSelector"], Value::Null);
    tree.run(&["--check", REPLACE]).success();
}

#[test]
fn an_amount_of_zero_for_hami_goes_with_the_other_limits() {
    let hami = |more: &str| gpus(1).replace("1}", &format!("1, nvidia.com/gpumem: 3000{more}}}"));
    let tree = chart();
    write(tree.write(VALUES, hami("")), &SHARES);
    assert_eq!(rendered(&tree, &hami(", nvidia.com/gpucores: 0")), rendered(&tree, &hami("")));
}
