//! What an apply would do to the objects that the cluster has.

use serde_json::{Value, json};

use super::mock::Mock;
use super::{assert_mentions, inventory, report, tree};
use crate::support::devices::Node;
use crate::support::objects::{items, text, to_yaml};
use crate::support::workloads::replicated;

/// A Deployment whose limit these managers own, each with its operation.
fn live(was_applied: bool, owners: &[(&str, &str)]) -> Value {
    let mut live = replicated("Deployment", "web", 1, 1);
    if was_applied {
        live["metadata"]["annotations"] =
            json!({"kubectl.kubernetes.io/last-applied-configuration": live.to_string()});
    }
    let container =
        json!({"k:{\"name\":\"main\"}": {"f:resources": {"f:limits": {"f:nvidia.com/gpu": {}}}}});
    let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": container}}}});
    let entry = |(manager, operation): &(&str, &str)| json!({"manager": manager, "operation": operation, "fieldsV1": fields});
    live["metadata"]["managedFields"] = owners.iter().map(entry).collect();
    live["metadata"]["namespace"] = json!("ml");
    live
}

fn notices(live: Value, manifest: Value) -> Value {
    let mut cluster = inventory(&[Node::pcie("a")]);
    cluster.push(live);
    report(&tree(&cluster, &[manifest]), &[])["notices"].take()
}

#[test]
fn a_limit_survives_unless_the_deployer_alone_wrote_it() {
    let cases: [(bool, &[_], _); 9] = [
        (true, &[("kubectl-client-side-apply", "Update")], None),
        (true, &[("kubectl-edit", "Update")], None),
        (true, &[], None),
        (false, &[("kustomize-controller", "Apply")], None),
        (false, &[("helm", "Update")], None),
        (false, &[("kubectl-create", "Update")], Some("it was made with `kubectl create`")),
        (false, &[("kubectl-patch", "Update")], Some("the field manager `kubectl-patch`")),
        (false, &[("kubectl", "Apply"), ("tuner", "Apply")], Some("the field manager `tuner`")),
        (false, &[], Some("no apply is on record")),
    ];
    for (was_applied, owners, cause) in cases {
        let notices = notices(live(was_applied, owners), replicated("Deployment", "web", 1, 1));
        assert_eq!(items(&notices).len(), cause.iter().count(), "{owners:?}: {notices}");
        cause.inspect(|cause| assert_mentions(&text(&notices[0]["message"]), cause));
    }
}

#[test]
fn only_a_limit_that_the_manifest_loses_can_survive() {
    let mut refused = replicated("Deployment", "web", 1, 1);
    let mut elsewhere = refused.clone();
    refused["spec"]["template"]["spec"]["os"] = json!({"name": "windows"});
    elsewhere["metadata"]["namespace"] = json!("other");
    for manifest in [refused, elsewhere] {
        assert_eq!(notices(live(false, &[("kubectl-create", "Update")]), manifest), json!([]));
    }
}

#[test]
fn a_job_has_to_be_made_anew_and_a_stateful_set_stops_first() {
    let mut job = replicated("Job", "train", 1, 1);
    let manifest = job.clone();
    job["metadata"]["namespace"] = json!("it's");
    assert_eq!(
        notices(job, manifest)[0]["command"],
        r"kubectl delete job/train --namespace 'it'\''s'"
    );
    let notices = notices(live(true, &[]), replicated("StatefulSet", "index", 1, 1));
    assert_mentions(
        &text(&notices[0]["message"]),
        "stops each pod before its replacement is placed",
    );
}

#[test]
fn what_may_not_be_read_is_named_and_the_rest_goes_on() {
    let mut objects = inventory(&[Node::pcie("a")]);
    objects.push(live(false, &[("kubectl-create", "Update")]));
    let mock = Mock::start(37, objects);
    mock.tree.write("app.yaml", to_yaml(&[replicated("Deployment", "web", 9, 1)]));
    assert_mentions(
        &mock.run("preflight").success().stdout,
        r#"kubectl --kubeconfig=kubeconfig patch deployment/web --namespace ml --patch '{"spec":{"template":{"spec":{"containers":[{"name":"main","resources":{"limits":{"nvidia.com/gpu":null}}}]}}}}'"#,
    );
    for path in ["/deployments", "/pods", "/resourceclaims", "/resourcequotas"] {
        mock.state().failing = Some((path, 403));
        let report = mock.run("preflight --strict --format=json").exits(1).json();
        let [gap] = items(&report["notChecked"]) else { panic!("{report}") };
        assert_mentions(&text(gap), &format!("cannot list {}, so ", &path[1..]));
    }
}
