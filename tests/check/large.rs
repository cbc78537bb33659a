//! Inputs so large that the rules take another way through them.

use serde_json::{Value, json};

use crate::support::objects::{parse, to_yaml};
use crate::support::tree::Tree;
use crate::support::workloads::of_kind;

fn template(version: &str, name: &str) -> Value {
    let request = match version {
        "v1" => json!({"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}),
        _ => json!({"name": "gpu", "deviceClassName": "gpu.nvidia.com"}),
    };
    json!({
        "apiVersion": format!("resource.k8s.io/{version}"),
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": name},
        "spec": {"spec": {"devices": {"requests": [request]}}},
    })
}

fn list(version: &str) -> Value {
    let items = Vec::from_iter((0..100).map(|index| template(version, &format!("t{index}"))));
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[test]
fn every_item_of_a_long_list_is_converted() {
    let json = serde_json::to_string_pretty(&list("v1beta1")).unwrap();
    let tree = Tree::with(&[("a.yaml", &to_yaml(&[list("v1beta1")])), ("b.json", &json)]);
    tree.run(&["--write"]).success();
    for file in ["a.yaml", "b.json"] {
        assert_eq!(parse(&tree.read(file)), parse(&list("v1").to_string()), "{file}");
    }
}

#[test]
fn an_ignored_item_of_a_long_list_stays_as_it_is() {
    let text = to_yaml(&[list("v1beta1")]);
    let text = text.replace("name: t7\n", "name: t7 # gpu2dra: ignore[api-version]\n");
    let tree = Tree::with(&[("a.yaml", &text)]);
    tree.run(&["--write"]).success();
    let mut expected = list("v1");
    expected["items"][7] = template("v1beta1", "t7");
    assert_eq!(parse(&tree.read("a.yaml")), parse(&expected.to_string()));
}

#[test]
fn a_misspelt_name_is_found_among_many() {
    let names = (0..200).map(|index| format!("team-{index:03}-gpu")).chain(["trainer".into()]);
    let templates = Vec::from_iter(names.map(|name| template("v1", &name)));
    for typo in ["rtainer", "trianer", "traine"] {
        let container = json!({"name": "main", "resources": {"claims": [{"name": "gpu"}]}});
        let entry = json!({"name": "gpu", "resourceClaimTemplateName": typo});
        let pod =
            of_kind("Pod", "app", json!({"containers": [container], "resourceClaims": [entry]}));
        let tree = Tree::with(&[("a.yaml", &to_yaml(&[&templates[..], &[pod]].concat()))]);
        let output = tree.run(&["--check"]).success();
        assert!(output.stdout.contains("did you mean `trainer`?"), "{output}");
    }
}
