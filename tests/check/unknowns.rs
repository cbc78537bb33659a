//! No rule judges what a renderer could not tell, and the rest of the object is still judged.

use crate::support::tree::Tree;

const MANIFESTS: &str = "apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: gpus
spec:
  spec:
    devices:
      requests:
        - name: REQUEST
          exactly:
            deviceClassName: gpu.nvidia.com
            count: COUNT
---
apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  resourceClaims:
    - name: gpu
      resourceClaimTemplateName: gpus
  containers:
    - name: main
      resources:
        claims:
          - name: gpu
            request: card
";
const UNKNOWN: &str = r#"{{ include "missing" . }}"#;

fn rules(request: &str, count: &str) -> Vec<String> {
    let template = MANIFESTS.replace("REQUEST", request).replace("COUNT", count);
    let chart = "apiVersion: v2\nname: chart\nversion: 1.0.0\n";
    let tree = Tree::with(&[("Chart.yaml", chart), ("templates/all.yaml", &template)]);
    tree.run(&["--check", "--format=json"]).rules()
}

#[test]
fn an_unknown_value_silences_only_the_rules_that_read_it() {
    assert_eq!(rules("gpu", "two"), ["invalid-claim", "dangling-claim"]);
    assert_eq!(rules("gpu", UNKNOWN), ["dangling-claim"]);
    assert_eq!(rules(UNKNOWN, "two"), ["invalid-claim"]);
}
