//! The slips that people make when they change a migrated workload by hand.

use serde_json::{Value, json};

use crate::support::objects::{items, parse, text, to_yaml};
use crate::support::tree::{Tree, filter};
use crate::support::workloads::{container, of_kind};

const CHART: (&str, &str) = ("Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n");

/// The template and the Job that a migration gives.
fn migrated(count: u64) -> [Value; 2] {
    let spec = json!({"containers": [container("main", "nvidia.com/gpu", count)]});
    parse(&filter(&to_yaml(&[of_kind("Job", "app", spec)]), &[])).try_into().unwrap()
}

fn edited(objects: &[Value], edits: &[(&str, &str)]) -> Vec<Value> {
    let edit = |text: String, (old, new): &(&str, &str)| {
        assert!(text.contains(old), "no {old} in {text}");
        text.replace(old, new)
    };
    parse(&edits.iter().fold(to_yaml(objects), edit))
}

/// A person's template, with one alternative for each count.
fn own_template(name: &str, counts: &[u64]) -> Value {
    let alternative = |count| json!({"name": format!("x{count}"), "deviceClassName": "gpu.nvidia.com", "count": count});
    let request = match counts {
        [count] => {
            json!({"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "count": count}})
        }
        _ => {
            json!({"name": "gpu", "firstAvailable": Vec::from_iter(counts.iter().map(alternative))})
        }
    };
    json!({
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaimTemplate",
        "metadata": {"name": name},
        "spec": {"spec": {"devices": {"requests": [request]}}},
    })
}

fn naming(template: &str) -> Value {
    let [old, job] = migrated(1);
    edited(&[job], &[(&text(&old["metadata"]["name"]), template)]).remove(0)
}

#[derive(Clone, Copy, Debug)]
enum Source {
    Plain,
    Kustomize,
    Chart,
    Cdk8s,
}

impl Source {
    const ALL: [Self; 4] = [Self::Plain, Self::Kustomize, Self::Chart, Self::Cdk8s];

    fn write(self, tree: &Tree, objects: &[Value]) {
        let construct = |(id, object)| format!("new ApiObject(chart, 'o{id}', {object:#});\n");
        match self {
            Self::Plain => tree.write("app.yaml", to_yaml(objects)),
            Self::Kustomize => (tree.write("base/app.yaml", to_yaml(objects)))
                .write("base/kustomization.yaml", "resources: [app.yaml]\n")
                .write("prod/kustomization.yaml", "resources: [../base]\nnamespace: prod\n"),
            Self::Chart => {
                tree.write(CHART.0, CHART.1).write("templates/app.yaml", to_yaml(objects))
            }
            Self::Cdk8s => {
                let constructs = String::from_iter(objects.iter().enumerate().map(construct));
                tree.write("main.ts", format!("import {{ ApiObject }} from 'cdk8s';\n{constructs}"))
            }
        };
    }

    fn tree(self, objects: &[Value]) -> Tree {
        let tree = Tree::empty();
        self.write(&tree, objects);
        tree
    }

    fn found_since(self, before: &[Value], after: &[Value]) -> Vec<String> {
        let tree = self.tree(before);
        tree.commit("Start");
        self.write(&tree, after);
        found(&tree, &["--since=HEAD"])
    }
}

/// `SEVERITY RULE` of each error and warning, once.
fn found(tree: &Tree, args: &[&str]) -> Vec<String> {
    let output = tree.run(&[&["--check", "--format=json"], args].concat());
    let report = output.json();
    let findings = items(&report["findings"]).iter().filter(|it| it["severity"] != "note");
    let mut all = Vec::from_iter(
        findings.map(|it| format!("{} {}", text(&it["severity"]), text(&it["rule"]))),
    );
    // A template that nothing names is another rule's business.
    all.retain(|each| !each.contains("unused-template"));
    all.sort();
    all.dedup();
    output.exits(i32::from(all.iter().any(|each| each.starts_with("error"))));
    all
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_resize_that_misses_a_place_fails_in_every_source() {
    let (one, two, four) = (migrated(1), migrated(2), migrated(4));
    let mut one_tier = two.to_vec();
    one_tier[0]["spec"]["spec"]["devices"]["requests"][0]["firstAvailable"][1]["count"] = json!(4);
    let slips = [
        one_tier,
        edited(&one, &[("count: 1", "count: 2")]),
        edited(&two, &[("app-gpu-2", "app-gpu-4")]),
        edited(&two, &[("count: 2", "count: 4"), ("partition2", "partition4")]),
        edited(&two, &[("count: 2", "count: 4"), ("app-gpu-2", "app-gpu-4")]),
        edited(&four, &[("count: 4", "count: 2"), ("app-gpu-4", "app-gpu-2")]),
    ];
    let whole =
        [("count: 2", "count: 4"), ("partition2", "partition4"), ("app-gpu-2", "app-gpu-4")];
    for source in Source::ALL {
        for slip in &slips {
            assert_eq!(found(&source.tree(slip), &[]), ["error miscounted-claim"], "{source:?}");
        }
        assert_eq!(source.found_since(&two, &edited(&two, &whole)), NOTHING, "{source:?}");
    }
}

#[test]
fn peoples_own_counts_are_no_slip() {
    let mut with_fallback = migrated(2);
    let tiers = &mut with_fallback[0]["spec"]["spec"]["devices"]["requests"][0]["firstAvailable"];
    let fewer = json!({"name": "fewer", "deviceClassName": "gpu.nvidia.com", "count": 1});
    tiers.as_array_mut().unwrap().push(fewer);
    let ladder = [own_template("app-gpu-4", &[4, 2]), naming("app-gpu-4")];
    let numbered = [own_template("team-gpu-1", &[2]), naming("team-gpu-1")];
    for objects in [with_fallback, ladder, numbered] {
        assert_eq!(found(&Source::Plain.tree(&objects), &[]), NOTHING);
    }
}

#[test]
fn a_partition_that_is_too_small_is_an_error_unless_another_alternative_fits() {
    for (counts, severity) in [(&[4][..], "error"), (&[4, 2], "warning")] {
        let mut template = own_template("own", counts);
        template["spec"]["spec"]["devices"]["constraints"] =
            json!([{"matchAttribute": "gpu.nvidia.com/partition2"}]);
        let found = found(&Source::Plain.tree(&[template]), &[]);
        assert_eq!(found, [format!("{severity} miscounted-claim")]);
    }
}

#[test]
fn two_specs_under_one_name_fail_where_they_are_applied_together() {
    let [template, job] = migrated(2);
    let other = edited(std::slice::from_ref(&template), &[("numaNode", "pcieRoot")]).remove(0);
    for source in Source::ALL {
        let tree = source.tree(&[template.clone(), other.clone(), job.clone()]);
        assert!(found(&tree, &[]).iter().any(|it| it.starts_with("error")), "{source:?}");
    }
    let beside = |objects: &[Value]| {
        let tree = Source::Plain.tree(&[template.clone(), job.clone(), own_template("own", &[1])]);
        found(tree.write("other.yaml", to_yaml(objects)), &[])
    };
    assert_eq!(beside(std::slice::from_ref(&other)), ["error template-conflict"]);
    assert_eq!(beside(&[other, job.clone()]), NOTHING, "a variant of the same workload");
    assert_eq!(beside(&[template.clone(), own_template("own", &[2])]), NOTHING);
}

#[test]
fn a_change_cannot_alter_a_spec_or_lose_a_template_in_any_source() {
    let before = [own_template("own", &[1]), naming("own")];
    let changes = [
        (vec![own_template("own", &[2]), naming("own")], &["error changed-template"][..]),
        (vec![naming("own")], &["error dangling-claim"]),
        (vec![own_template("own", &[1]), naming("something-else")], &["error dangling-claim"]),
        (vec![own_template("new", &[2]), naming("new")], &[]),
        (edited(&before, &[("count: 1", "allocationMode: ExactCount")]), &[]),
    ];
    for source in Source::ALL {
        for (after, expected) in &changes {
            assert_eq!(source.found_since(&before, after), *expected, "{source:?} {after:?}");
        }
        let outside = [naming("from-the-platform")];
        assert_eq!(source.found_since(&outside, &[naming("also-from-it")]), NOTHING);
    }
}

#[test]
fn a_template_may_move_but_not_leave_its_overlay() {
    let [template, job] = migrated(2);
    let tree = Tree::with(&[("kustomization.yaml", "resources: [job.yaml, claim.yaml]\n")]);
    tree.write("job.yaml", to_yaml(&[job])).write("claim.yaml", to_yaml(&[template]));
    tree.commit("Start");
    tree.write("kustomization.yaml", "resources: [job.yaml]\n");
    assert_eq!(found(&tree, &["--since=HEAD"]), ["error dangling-claim"]);
    std::fs::rename(tree.join("claim.yaml"), tree.join("applied-apart.yaml")).unwrap();
    assert_eq!(found(&tree, &["--since=HEAD"]), NOTHING);
}

#[test]
fn a_template_that_leaves_a_build_with_a_prefix_is_missed_too() {
    let [_, mut limited] = migrated(2);
    limited["spec"]["template"]["spec"] = json!({"containers": [
        {"name": "main", "resources": {"limits": {"nvidia.com/gpu": 2}}}
    ]});
    let tree = Tree::with(&[
        ("base/kustomization.yaml", "resources:\n  - job.yaml\n"),
        (
            "prod/kustomization.yaml",
            "namePrefix: prod-\nresources:\n  - ../base\npatches:\n  - path: four.yaml\n",
        ),
    ]);
    let written = to_yaml(&[limited]);
    tree.write("prod/four.yaml", written.replace("gpu: 2", "gpu: 4"))
        .write("base/job.yaml", written);
    tree.run(&["--write"]).success();
    tree.commit("Migrate");
    let unlisted = tree.read("prod/kustomization.yaml").replace("  - claim-templates.yaml\n", "");
    tree.write("prod/kustomization.yaml", unlisted);
    assert_eq!(found(&tree, &["--since=HEAD"]), ["error dangling-claim"]);
}

#[test]
fn the_template_that_a_refresh_leaves_does_not_fail_the_gate() {
    let tree = Source::Plain.tree(&migrated(2));
    tree.run(&["--write", "--refresh", "--topology=numa"]).success();
    assert_eq!(found(&tree, &["--topology=numa"]), ["warning no-topology"]);
}

#[test]
fn a_spec_may_change_where_the_object_is_made_anew_or_a_comment_says_so() {
    let tree = Source::Plain.tree(&[own_template("own", &[1])]);
    tree.commit("Start");
    let mut changed = own_template("own", &[2]);
    let comment = "# gpu2dra: ignore[changed-template] not deployed yet\n";
    tree.write("app.yaml", format!("{comment}{}", to_yaml(std::slice::from_ref(&changed))));
    assert_eq!(found(&tree, &["--since=HEAD"]), NOTHING);
    changed["metadata"]["annotations"] = json!({"kustomize.toolkit.fluxcd.io/force": "Enabled"});
    Source::Plain.write(&tree, &[changed]);
    assert_eq!(found(&tree, &["--since=HEAD"]), NOTHING);
}

#[test]
fn a_quota_that_counts_only_limits_gets_a_warning_in_every_source() {
    let quota = |name: &str, key: &str| json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": {"hard": {key: "8"}}});
    let limits = quota("limits", "requests.nvidia.com/gpu");
    let claims = quota("claims", "gpu.nvidia.com.deviceclass.resource.k8s.io/devices");
    let objects = [&migrated(1)[..], &[limits], &[claims]].concat();
    for source in Source::ALL {
        let tree = source.tree(&objects[..3]);
        assert_eq!(found(&tree, &[]), ["warning claim-escapes-quota"], "{source:?}");
        assert_eq!(found(&tree, &["--kube-version=1.36"]), NOTHING);
        assert_eq!(found(&source.tree(&objects), &[]), NOTHING);
    }
    let mut apart = objects[..3].to_vec();
    apart[2]["metadata"]["namespace"] = json!("other");
    assert_eq!(found(&Source::Plain.tree(&apart), &[]), NOTHING);
}

#[test]
fn a_ladder_of_the_first_release_gets_a_warning_while_a_pod_names_it() {
    let [template, job] = migrated(2);
    let name = text(&template["metadata"]["name"]);
    let old = edited(&[template, job], &[("partition1", "gpuModuleID"), (&name, "app-gpu-2")]);
    for source in Source::ALL {
        assert_eq!(found(&source.tree(&old), &[]), ["warning outdated-claim"], "{source:?}");
        assert_eq!(found(&source.tree(&old[..1]), &[]), NOTHING);
    }
    let spec = json!({"containers": [container("main", "nvidia.com/mig-1g.5gb", 7)]});
    let seven = parse(&filter(&to_yaml(&[of_kind("Job", "app", spec)]), &[]));
    assert_eq!(found(&Source::Plain.tree(&seven), &[]), NOTHING);
    let eight = edited(&seven, &[("count: 7", "count: 8"), ("5gb-7", "5gb-8")]);
    assert_eq!(found(&Source::Plain.tree(&eight), &[]), ["warning outdated-claim"]);
}
