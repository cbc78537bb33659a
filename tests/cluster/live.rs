//! Reading a live cluster.

use std::net::TcpListener;

use serde_json::json;

use super::mock::{Mock, kubeconfig};
use super::{assert_mentions, inventory, pod};
use crate::support::devices::Node;
use crate::support::objects::to_yaml;
use crate::support::tree::Tree;

fn cluster(minor: u32) -> Mock {
    let mock = Mock::start(minor, inventory(&["a", "b", "c", "d", "e"].map(Node::pcie)));
    mock.tree.write("app.yaml", to_yaml(&[pod(2)]));
    mock
}

#[test]
fn preflight_reads_every_page_and_only_reads() {
    let mock = cluster(37);
    let report = mock.run("preflight --format=json").success().json();
    assert_eq!(report["workloads"][0]["nodes"], json!(["a", "b", "c", "d", "e"]));
    assert_eq!(report["cluster"]["config"], "kube-version = \"1.37\"\n");
    let log = mock.state().log.clone();
    assert!(log.iter().all(|request| request.starts_with("GET ")), "{log:#?}");
    let of_nodes =
        log.iter().filter(|request| request.contains("/nodes?") && request.contains("limit=500"));
    assert_eq!(of_nodes.count(), 3, "{log:#?}");
}

#[test]
fn a_claim_in_an_api_version_that_is_not_served_does_not_fit() {
    let report = cluster(37).run("preflight --format=json --kube-version=1.32").exits(1).json();
    assert_mentions(
        report["workloads"][0]["reason"].as_str().unwrap(),
        "pass `--kube-version 1.37`",
    );
}

#[cfg(unix)]
#[test]
fn the_named_context_brings_its_exec_credentials() {
    let mock = cluster(34);
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "made-up"}});
    let exec = json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()]});
    mock.tree.write("kubeconfig", kubeconfig(&mock.url(), json!({"exec": exec})));
    mock.run("preflight").success();
    assert_eq!(mock.state().authorization, None);
    mock.run("preflight --context=member").success();
    assert_eq!(mock.state().authorization.as_deref(), Some("Bearer made-up"));
    assert_mentions(&mock.run("preflight --context=other").exits(2).stderr, "[guest, member]");
}

#[test]
fn a_cluster_that_cannot_be_used_gets_a_cause_and_a_next_step() {
    assert_mentions(&cluster(31).run("preflight").exits(2).stderr, "does not serve DRA");
    for (part, code, message) in [
        ("/resourceslices", 403, "cannot list resourceslices: the API server answered 403"),
        ("/version", 401, "log in again"),
        ("continue=", 410, "the list expired 3 times"),
    ] {
        let mock = cluster(34);
        mock.state().failing = Some((part, code));
        assert_mentions(&mock.run("preflight").exits(2).stderr, message);
    }
}

#[test]
fn hidden_taint_rules_are_only_a_warning() {
    let mock = cluster(37);
    mock.state().failing = Some(("/devicetaintrules", 403));
    assert_mentions(&mock.run("preflight").success().stderr, "fenced devices count as free");
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let tree = Tree::with(&[("kubeconfig", &kubeconfig(&url, json!({})))]);
    let output = tree.run(&["preflight", "--kubeconfig=kubeconfig"]).exits(2);
    assert_mentions(&output.stderr, &format!("cannot reach the cluster at {url}: no answer"));
    assert_mentions(&tree.run(&["preflight", "--kubeconfig=absent"]).exits(2).stderr, "absent");
}

#[test]
fn a_named_cluster_wins_over_the_list_of_the_configuration() {
    let mock = cluster(34);
    mock.tree.write("gpu2dra.toml", "devices = 'absent.yaml'");
    assert_mentions(&mock.run("preflight").success().stdout, &mock.url());
    assert_mentions(
        &mock.run("preflight --devices=absent.yaml").exits(2).stderr,
        "cannot be given with",
    );
}
