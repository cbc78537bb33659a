//! A limit beside a generated claim.

use serde_json::json;

use super::workload::*;
use crate::support::fixture::Fixture;
use crate::support::objects::{self, to_yaml};
use crate::support::tree::Tree;
use crate::support::workloads::container;

const MAIN: &str = "/spec/containers/0";

#[test]
fn the_old_template_stays_and_is_reused_on_the_way_back() {
    let tree = migrated(&pod_with(2), &[]);
    let two = references(&tree);
    set_limit(&tree, MAIN, 4);
    assert_eq!(reported(&tree, &[]), ["legacy-limit"]);
    assert!(write(&tree, &[]).contains("Resized 1 workload in 1 file"));
    let four = references(&migrated(&pod_with(4), &[]));
    assert_eq!(references(&tree), four);
    assert_eq!(reported(&tree, &[]), ["unused-template"]);

    set_limit(&tree, MAIN, 2);
    write(&tree, &["--prune"]);
    assert_eq!(references(&tree), two);
    assert_eq!(template_names(&tree.read(FILE)), [two, four].concat());
}

#[test]
fn the_options_of_the_old_template_are_carried_over() {
    let options = [
        &["--topology", "numa", "--numa-node", "1", "--selector", H100, "--no-toleration"][..],
        &["--tolerate", "example.com/drain", "--tolerate", "example.com/hot:60"],
    ]
    .concat();
    let (tree, afresh) = (migrated(&pod_with(2), &options), migrated(&pod_with(4), &options));
    set_limit(&tree, MAIN, 4);
    write(&tree, &[]);
    assert_eq!(workload(&tree), workload(&afresh));
}

#[test]
fn options_that_cannot_be_carried_over_refuse_it() {
    let a100 = H100.replace('H', "A");
    let cases: [(&[&str], &[&str], u64, &str); 3] = [
        (&["--selector", H100], &["--selector", &a100], 4, "== 'H100'"),
        (&["--topology", "pcie"], &["--topology", "none"], 4, "--topology pcie"),
        (&["--topology", "nvlink"], &[], 3, "--topology nvlink"),
    ];
    for (first, later, count, missing) in cases {
        let tree = migrated(&pod_with(2), first);
        set_limit(&tree, MAIN, count);
        let (before, messages) = (tree.read(FILE), write(&tree, later));
        assert!(
            messages.contains("error[dropped-option]") && messages.contains(missing),
            "{messages}"
        );
        assert_eq!(tree.read(FILE), before);
    }
}

#[test]
fn a_container_that_is_not_resized_keeps_its_claim() {
    let two = pod(json!({"containers": [container("a", GPU, 2), container("b", GPU, 3)]}));
    let tree = migrated(&two, &["--topology", "none"]);
    let (old, written) = (references(&tree), workload(&tree));
    set_limit(&tree, "/spec/containers/1", 4);
    write(&tree, &[]);
    assert_eq!(
        references(&tree),
        [old[0].clone(), references(&migrated(&pod_with(4), &[])).remove(0)]
    );

    set_limit(&tree, "/spec/containers/1", 0);
    write(&tree, &[]);
    let spec = &workload(&tree)["spec"];
    assert_eq!(spec["resourceClaims"], json!([written["spec"]["resourceClaims"][0]]));
    assert_eq!(spec["containers"][1]["resources"], json!({"limits": {GPU: 0}}));
}

#[test]
fn an_init_container_follows_a_larger_claim_and_must_be_told_of_a_smaller() {
    let with = |init, main| {
        let spec = json!({
            "initContainers": [container("init", GPU, init)],
            "containers": [container("main", GPU, main)],
        });
        migrated(&pod(spec), &[])
    };
    let tree = with(2, 2);
    set_limit(&tree, MAIN, 4);
    write(&tree, &[]);
    assert_eq!(workload(&tree), workload(&with(2, 4)));

    set_limit(&tree, MAIN, 1);
    assert!(write(&tree, &[]).contains("error[unknown-init-count]"));
    set_limit(&tree, "/spec/initContainers/0", 1);
    write(&tree, &[]);
    assert_eq!(workload(&tree), workload(&with(1, 1)));
}

#[test]
fn ray_is_told_the_new_count_unless_the_user_gave_another() {
    let group = |parameters| {
        let template = json!({"spec": {"containers": [container("ray", GPU, 2)]}});
        json!({"rayStartParams": parameters, "template": template})
    };
    let spec = json!({"workerGroupSpecs": [group(json!({})), group(json!({"num-gpus": "1"}))]});
    let cluster = json!({"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "ray"}, "spec": spec});
    let tree = migrated(&to_yaml(&[cluster]), &[]);
    for group in 0..2 {
        set_limit(&tree, &format!("/spec/workerGroupSpecs/{group}/template/spec/containers/0"), 4);
    }
    write(&tree, &[]);
    let groups = &workload(&tree)["spec"]["workerGroupSpecs"];
    assert_eq!([0, 1].map(|at| &groups[at]["rayStartParams"]["num-gpus"]), ["4", "1"]);
}

#[test]
fn a_hazard_that_was_allowed_once_is_not_raised_again() {
    let spec = json!({"schedulerName": "own", "containers": [container("main", GPU, 2)]});
    let tree = migrated(&pod(spec), &["--allow", "unknown-scheduler"]);
    set_limit(&tree, MAIN, 4);
    assert!(write(&tree, &[]).contains("Resized 1 workload"));
}

#[test]
fn a_template_in_another_file_is_found_and_still_serves_its_other_user() {
    let tree = migrated(&pod_with(2), &[]);
    let [template, app] = &objects::parse(&tree.read(FILE))[..] else { panic!() };
    let mut other = app.clone();
    other["metadata"]["name"] = "other".into();
    let shared = to_yaml(&[template.clone(), other]);
    tree.write("shared.yaml", &shared).write(FILE, to_yaml(std::slice::from_ref(app)));
    set_limit(&tree, MAIN, 4);
    write(&tree, &[]);
    assert_eq!(references(&tree), template_names(&tree.read(FILE)));
    write(&tree, &["--prune"]);
    assert_eq!(tree.read("shared.yaml"), shared);
}

#[test]
fn a_claim_that_a_person_wrote_or_edited_is_refused() {
    let ours = migrated(&pod_with(2), &["--topology", "none"]);
    let (text, name) = (ours.read(FILE), references(&ours).remove(0));
    for text in [text.replace(&name, "two-gpus"), text.replace("count: 2", "count: 3")] {
        let tree = Tree::with(&[(FILE, &text)]);
        set_limit(&tree, MAIN, 4);
        let before = tree.read(FILE);
        assert!(write(&tree, &[]).contains("error[mixed-allocation]"));
        assert_eq!(tree.read(FILE), before);
    }
}

#[test]
fn claims_with_nics_are_never_made_plain() {
    let tree = Fixture::named("nics/known-layout").migrated();
    let before = tree.files();
    assert!(write(&tree, &["--refresh"]).contains("the pod claims NICs with its GPUs"));
    assert!(tree.files() == before);
}
