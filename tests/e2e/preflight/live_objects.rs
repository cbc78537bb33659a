//! The warning about a limit that outlives the apply, held against what the API server then keeps.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::preflight;
use crate::support::cluster::Cluster;
use crate::support::devices::Node;
use crate::support::objects::{items, text, to_yaml};
use crate::support::process::{Run, isolated};
use crate::support::tools::Version;
use crate::support::tree::Tree;
use crate::support::workloads::{container, of_kind};

const CLIENT_SIDE: &str = "apply";
const SERVER_SIDE: &str = "apply --server-side";
const TUNER: &str = "apply --server-side --field-manager=tuner";

/// A name, the commands that made the Deployment, the one that migrates it, and whether its limit stays.
const HISTORIES: [(&str, &[&str], &str, bool); 9] = [
    ("applied", &[CLIENT_SIDE], CLIENT_SIDE, false),
    ("saved", &["create --save-config"], CLIENT_SIDE, false),
    ("server-side", &[SERVER_SIDE], SERVER_SIDE, false),
    ("switched", &[CLIENT_SIDE, SERVER_SIDE], SERVER_SIDE, false),
    ("adopted", &["create", CLIENT_SIDE], CLIENT_SIDE, false),
    ("created", &["create"], CLIENT_SIDE, true),
    ("created-then-server-side", &["create"], SERVER_SIDE, true),
    ("foreign", &[TUNER], CLIENT_SIDE, true),
    ("co-owned", &[SERVER_SIDE, TUNER], SERVER_SIDE, true),
];

/// The count is a string, as the server stores it, or a second manager would conflict with the first.
fn deployment(name: &str) -> Value {
    let spec = json!({"containers": [container("main", "nvidia.com/gpu", "1")]});
    let mut deployment = of_kind("Deployment", name, spec);
    deployment["spec"]["replicas"] = json!(0);
    deployment
}

#[test]
fn a_limit_that_survives_the_apply_is_foreseen_and_the_command_removes_it() {
    let (cluster, tree) = (Cluster::start(Version::V1_34, &[Node::pcie("a")]), Tree::empty());
    let send = |name: &str, verb: &str| {
        let mut kubectl = cluster.kubectl_command();
        kubectl
            .args(verb.split(' '))
            .arg("--filename=-")
            .run_with_stdin(tree.read(format!("{name}.yaml")))
            .success();
    };
    for (name, history, ..) in HISTORIES {
        tree.write(format!("{name}.yaml"), to_yaml(&[deployment(name)]));
        history.iter().for_each(|verb| send(name, verb));
    }
    let commands = || -> BTreeMap<_, _> {
        let report = preflight(&tree, &cluster, &[]).success().json();
        items(&report["notices"])
            .iter()
            .map(|it| (text(&it["name"]), text(&it["command"])))
            .collect()
    };
    let foreseen = commands();

    tree.run(&["--write"]).success();
    let pod_spec = |name: &str| -> Value {
        cluster.get(&format!("deployment {name}")).remove(0)["spec"]["template"]["spec"].take()
    };
    let has_limit =
        |name| !pod_spec(name)["containers"][0]["resources"]["limits"]["nvidia.com/gpu"].is_null();
    for (name, _, verb, survives) in HISTORIES {
        send(name, verb);
        assert_eq!((has_limit(name), foreseen.contains_key(name)), (survives, survives), "{name}");
    }
    assert_eq!(commands(), foreseen);

    let kubectl = cluster.kubectl_command().get_program().to_owned();
    for (name, command) in &foreseen {
        let script = format!(r#"kubectl() {{ "$0" "$@"; }}; {command}"#);
        isolated("sh").args(["-c", &script]).arg(&kubectl).run().success();
        assert_eq!(
            pod_spec(name)["containers"][0]["resources"]["claims"],
            json!([{"name": "gpu"}])
        );
        assert!(!has_limit(name), "{name}");
    }
    assert_eq!(commands(), BTreeMap::new());
}
