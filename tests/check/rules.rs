use rayon::prelude::*;
use serde_json::{Value, json};

use super::cases;
use crate::support::fixture::Fixture;
use crate::support::objects::{items, text, to_yaml};
use crate::support::process::{Output, Run};
use crate::support::tools::Version;
use crate::support::tree::Tree;
use crate::support::workloads::{container, of_kind};

/// The rules that judge DRA, rather than limits.
const RULES: [&str; 6] = [
    "dangling-claim",
    "invalid-claim",
    "unknown-attribute",
    "api-version",
    "no-topology",
    "empty-taint-selector",
];

fn check(tree: &Tree, args: &[impl AsRef<str>]) -> Output {
    tree.command(args).args(["--check", "--format=json"]).run()
}

fn findings(output: &Output) -> Vec<Value> {
    items(&output.json()["findings"]).to_vec()
}

#[test]
fn it_rejects_what_the_api_servers_reject_and_nothing_else() {
    for version in Version::ALL {
        let (tree, cases) = cases::all(version);
        let mut found = findings(&check(&tree, &["--kube-version", version.as_str()]));
        found.retain(|each| {
            ["invalid-claim", "api-version", "dangling-claim"].contains(&&*text(&each["rule"]))
        });
        cases::assert_verdicts(version, &cases, |case| {
            case.is_missed != found.iter().any(|each| each["path"] == case.file)
        });
    }
}

#[test]
fn sarif_leaves_the_line_hash_to_the_uploader() {
    let log = Fixture::named("check/dangling").tree().run(&["--format=sarif"]).json();
    let fingerprints = log["runs"][0]["results"][0]["partialFingerprints"].as_object().unwrap();
    assert_eq!(Vec::from_iter(fingerprints.keys()), ["gpu2dra/v1"]);
}

#[test]
fn what_it_writes_passes_with_every_option() {
    let resources = [
        "nvidia.com/gpu",
        "nvidia.com/mig-1g.5gb",
        "amd.com/gpu",
        "habana.ai/gaudi",
        "gpu.intel.com/xe",
        "google.com/tpu",
        "aws.amazon.com/neuron",
    ];
    let pods = resources.iter().enumerate().flat_map(|(index, resource)| {
        [1, 2, 3, 8, 16].map(|count| {
            let spec = json!({"initContainers": [container("warm", resource, 1)], "containers": [container("main", resource, count)]});
            of_kind("Job", &format!("job-{index}-{count}"), spec)
        })
    });
    let manifests = to_yaml(&pods.collect::<Vec<_>>());
    let options = [
        "--topology=prefer",
        "--topology=none",
        "--topology=nvlink",
        "--topology=pcie",
        "--topology=numa",
        "--numa-node=1",
        "--tolerate=example.com/hot:30",
        "--selector=device.attributes['resource.kubernetes.io'].pcieRoot != ''",
    ];
    for version in ["1.32", "1.33", "1.34", "1.37"] {
        for option in
            options.iter().filter(|option| version != "1.32" || !option.contains("tolerate"))
        {
            let (tree, args) =
                (Tree::with(&[("jobs.yaml", &manifests)]), ["--kube-version", version, option]);
            tree.command(&args).arg("--write").run().success();
            assert!(tree.read("jobs.yaml").contains("resourceClaims"), "{args:?} migrated nothing");
            // The workloads that an option cannot suit stay as they are, and are refused again.
            let mut found = findings(&check(&tree, &args));
            found.retain(|each| each["severity"] != "note" && each["rule"] != "unsupported-option");
            assert_eq!(found, [] as [Value; 0], "{args:?}");
        }
    }
}

#[test]
fn no_fixture_gains_a_fault_by_its_migration() {
    let faults = |tree: &Tree, args: &[String]| {
        let found = findings(&check(tree, args)).into_iter();
        let found = found
            .filter(|each| each["severity"] != "note" && RULES.contains(&&*text(&each["rule"])));
        found.map(|each| text(&each["message"])).collect::<Vec<_>>()
    };
    Fixture::all().par_iter().for_each(|fixture| {
        let args = fixture.migration_args();
        let mut gained = faults(&fixture.written().tree(), &args);
        if !gained.is_empty() {
            let before = faults(&fixture.tree(), &args);
            gained.retain(|fault| !before.contains(fault));
        }
        assert!(gained.is_empty(), "{}: {gained:#?}", fixture.name);
    });
}

#[test]
fn each_rule_has_a_page_and_a_severity_that_can_be_set() {
    let fixtures = ["dangling", "invalid", "attributes", "api-version", "topology", "taint-rules"];
    for (rule, fixture) in RULES.into_iter().zip(fixtures) {
        let tree = Fixture::named(&format!("check/{fixture}")).tree();
        assert!(tree.run(&["explain", rule]).success().stdout.lines().count() > 5, "{rule}");
        for (level, is_reported) in [("warning", true), ("error", true), ("off", false)] {
            tree.write("gpu2dra.toml", format!("[rules]\n{rule} = \"{level}\"\n"));
            let mut found = findings(&check(&tree, &["."]));
            found.retain(|each| each["rule"] == rule);
            assert_eq!(!found.is_empty(), is_reported, "{rule} = {level}");
            assert!(found.iter().all(|each| each["severity"] == level), "{rule} = {level}");
        }
    }
}

#[test]
fn a_template_outside_path_counts_and_is_not_reported_on() {
    let tree = Fixture::named("check/dangling").tree();
    tree.write("gpu2dra.toml", "");
    let found = findings(&check(&tree, &["pods.yaml"]));
    assert!(found.iter().all(|each| each["path"] == "pods.yaml"));
    assert!(found.iter().any(|each| text(&each["message"]).contains("has no request `card`")));
}

#[test]
fn an_outdated_claim_in_a_template_is_converted_with_its_actions() {
    let template = "{{- /*\nA licence.\n*/}}\n{{- if .Values.gpus }}
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata:
  name: {{ .Release.Name }}
spec:
  devices:
    requests:
      - name: gpu
        deviceClassName: gpu.nvidia.com
        count: {{ .Values.gpus }}
{{- end }}
";
    let tree = Tree::with(&[
        ("Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n"),
        ("values.yaml", "gpus: 1\n"),
        ("templates/claim.yaml", template),
    ]);
    tree.run(&["--write"]).success();
    let converted = (template.replace("v1beta1", "v1").replace("count:", "  count:"))
        .replace("deviceClassName:", "exactly:\n          deviceClassName:");
    assert_eq!(tree.read("templates/claim.yaml"), converted);
    tree.run(&["--check"]).success();
}
