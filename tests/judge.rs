//! The other tests trust the judges, so each kind of wrong migration is shown to them here.

use crate::support::judge::{Judge, assert_migrated};
use crate::support::{layout, objects};

const BEFORE: &str = "
kind: Pod
metadata: {name: app}
spec:
  initContainers:
  - {name: warm, resources: {limits: {nvidia.com/gpu: 2}}}
  containers:
  - {name: a, resources: {limits: {nvidia.com/gpu: 2, cpu: 1}}}
  - {name: b, resources: {limits: {nvidia.com/gpu: '2'}}}
  volumes: [{name: scratch, emptyDir: {}}]
";

const TEMPLATE: &str = "
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two}
spec: {spec: {devices: {requests: [{name: gpu, firstAvailable: [
  {name: numa, deviceClassName: gpu.nvidia.com, count: 2},
  {name: any, deviceClassName: gpu.nvidia.com, count: 2}]}]}}}
---";

const AFTER: &str = "
kind: Pod
metadata: {name: app}
spec:
  initContainers:
  - {name: warm, resources: {claims: [{name: first, request: gpu}]}}
  containers:
  - {name: a, resources: {limits: {cpu: 1}, claims: [{name: first}]}}
  - {name: b, resources: {claims: [{name: second}]}}
  volumes: [{name: scratch, emptyDir: {}}]
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  resourceClaims:
  - {name: first, resourceClaimTemplateName: two}
  - {name: second, resourceClaimTemplateName: two}
";

fn faults(before: &str, after: &str) -> String {
    Judge::default().judge(&objects::parse(before), &objects::parse(after)).wrong.join("\n")
}

#[test]
fn a_right_migration_passes() {
    assert_migrated(BEFORE, &format!("{TEMPLATE}{AFTER}"), 3);
}

#[test]
fn each_wrong_migration_is_named() {
    let spare = "  resourceClaims:\n  - {name: spare, resourceClaimTemplateName: two}\n";
    let mistakes = [
        ("count: 2", "count: 1", "asked for"),
        ("count: 2", "count: '2'", "is the string"),
        ("count: 2}]", "count: 4}]", "alternatives"),
        ("gpu.nvidia.com", "gpu.amd.com", "asked for"),
        ("firstAvailable", "neither", "wrong shape"),
        ("{name: two}", "{name: two, namespace: other}", "not in its namespace"),
        ("[{name: second}]", "[{name: first}]", "shares devices"),
        ("{claims: [{name: second}]}", "{}", "asked for"),
        ("{claims: [{name: second}]}", "{limits: {nvidia.com/gpu: '2'}}", "mixes"),
        ("{cpu: 1}", "{cpu: 1, nvidia.com/gpu: 2}", "asked for"),
        ("request: gpu", "request: gpus", "names no new request"),
        ("  resourceClaims:\n", spare, "now holds"),
        ("{name: second, resource", "{name: first, resource", "two pod claims"),
        ("{cpu: 1}", "{cpu: 2}", "limits.cpu changed"),
        (", emptyDir: {}", "", "emptyDir changed"),
        ("key: nvidia.com/gpu, ", "", "tolerations changed"),
        ("{name: app}", "{name: web}", "renamed"),
    ];
    for (right, wrong, expected) in mistakes {
        let faults = faults(BEFORE, &format!("{TEMPLATE}{AFTER}").replace(right, wrong));
        assert!(faults.contains(expected), "{wrong:?} for {right:?} gave {faults:?}");
    }
}

#[test]
fn claims_outside_a_pod_spec_are_judged() {
    let limit = "resources: {limits: {nvidia.com/gpu: 2}}";
    let used = "resources: {claims: [{name: gpu}]}";
    let claims = "resourceClaims: [{name: gpu, resourceClaimTemplateName: two}]";
    let kinds = [
        ("NIMService", limit.to_owned(), "draResources: [{resourceClaimTemplateName: two}]".into()),
        (
            "Workflow",
            format!("templates: [{{container: {{{limit}}}}}]"),
            format!("templates: [{{container: {{{used}}}, {claims}}}]"),
        ),
        (
            "InferenceService",
            format!("predictor: {{model: {{{limit}}}}}"),
            format!("predictor: {{model: {{{used}}}, {claims}}}"),
        ),
    ];
    for (kind, old, new) in kinds {
        let before = format!("kind: {kind}\nspec: {{{old}}}");
        let after = format!("{TEMPLATE}\nkind: {kind}\nspec: {{{new}}}");
        assert_migrated(&before, &after, 1);
        assert!(faults(&before, &after.replace("count: 2", "count: 3")).contains("asked for"));
    }
}

#[test]
fn text_that_changed_for_no_reason_is_named() {
    let old = "image: 'app'\r\nlimits:\r\n  nvidia.com/gpu: 1 # one card\r\n";
    let new = "image: 'app'\r\nclaims:\r\n- name: gpu # one card\r\n";
    let faults =
        |new: &str| [layout::lost_details(old, new), layout::disturbed_lines(old, new, &[])];
    assert_eq!(faults(new).concat(), [""; 0]);
    assert_eq!(faults(&new.replace('\'', "")).concat(), [r#"changed the line "image: 'app'""#]);
    assert_eq!(
        faults(&new.replace(" # one card", "")).concat(),
        [r#"lost the comment "one card""#]
    );
    assert_eq!(faults(&new.replace(":\r", ":")).concat(), ["changed whether lines end in LF"]);
    assert_eq!(faults(&format!("\u{feff}{new}")).concat(), ["changed the byte order mark"]);
}
