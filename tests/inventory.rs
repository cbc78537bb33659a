//! `--inventory` and `--strict`: each request is counted once, and none goes unseen.

use regex::Regex;
use serde_json::{Value, json};

use crate::support::fixture::Fixture;
use crate::support::tree::Tree;

const POD: &str = include_str!("../examples/inference/finetune.yaml");
const PROFILE: &str = "profile:\n  extra_resource_limits:\n    nvidia.com/gpu: 1\n";

fn inventory(tree: &Tree) -> Value {
    tree.run(&["--inventory", "--format", "json"]).success().json()
}

fn requests(tree: &Tree) -> Vec<Value> {
    inventory(tree)["requests"].as_array().unwrap().clone()
}

fn place(line: &Value) -> String {
    format!("{}:{}", line["path"].as_str().unwrap(), line["line"])
}

/// "STATUS COUNT LINES" for each request.
fn listed(tree: &Tree) -> Vec<String> {
    let describe = |request: &Value| {
        let lines = Vec::from_iter(request["lines"].as_array().unwrap().iter().map(place));
        let [status, count] = ["status", "count"].map(|key| request[key].as_str().unwrap_or("?"));
        format!("{status} {count} {}", lines.join(" "))
    };
    requests(tree).iter().map(describe).collect()
}

fn statuses(tree: &Tree) -> Vec<String> {
    requests(tree).iter().map(|request| request["status"].as_str().unwrap().to_owned()).collect()
}

fn example(name: &str) -> Tree {
    Tree::copy_of(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR")))
}

fn pinned() -> String {
    POD.replace("restartPolicy: Never", "nodeName: gpu-7")
}

#[test]
fn a_class_of_several_devices_names_a_resource_only_with_a_selector() {
    let resource = |selectors: Value| {
        let exactly = json!({"deviceClassName": "gpu.intel.com", "selectors": selectors});
        let template = json!({
            "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": "a"},
            "spec": {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}},
        });
        requests(&Tree::with(&[("a.json", &template.to_string())]))[0]["resource"].clone()
    };
    let expression = r#"device.attributes["gpu.intel.com"].driver == "xe""#;
    assert_eq!(resource(json!([{"cel": {"expression": expression}}])), "gpu.intel.com/xe");
    assert_eq!(resource(json!([])), Value::Null);
}

#[test]
fn a_file_of_values_has_the_targets_of_its_release() {
    let tree = Fixture::named("releases/layers").tree();
    assert_eq!(requests(&tree)[0]["targets"], json!(["."]));
}

#[test]
fn a_release_in_another_engines_template_is_manual() {
    let tree = Fixture::named("releases/templated").tree();
    assert_eq!(statuses(&tree), ["manual"]);
    tree.run(&["--check"]).success();
}

#[test]
fn each_request_has_its_status() {
    let tree = Tree::with(&[
        ("done.yaml", &POD.replace("finetune", "done")),
        ("hub.yaml", PROFILE),
        ("kept.yaml", &format!("# gpu2dra: ignore[legacy-limit] old pool\n{POD}")),
        ("pinned.yaml", &pinned()),
        ("todo.yaml", POD),
    ]);
    tree.run(&["--write", "done.yaml"]).success();
    assert_eq!(statuses(&tree), ["claim", "manual", "ignored", "refused", "migratable"]);
    let all = inventory(&tree);
    assert_eq!(
        all["totals"],
        json!({"claim": 1, "migratable": 1, "refused": 1, "manual": 1, "ignored": 1})
    );
    assert_eq!(
        all["requests"][3],
        json!({
            "path": "pinned.yaml", "line": 14, "resource": "nvidia.com/gpu", "count": "2",
            "workload": "Job/finetune", "status": "refused", "rules": ["node-name"], "targets": [],
            "lines": [{"path": "pinned.yaml", "line": 14}],
        })
    );
    assert_eq!(
        (&all["requests"][0]["resource"], &all["requests"][0]["count"]),
        (&json!("nvidia.com/gpu"), &json!("2"))
    );
    insta::assert_snapshot!(tree.run(&["--inventory"]).success().stdout, @r"
    1 of 5 accelerator requests on DRA (20%)

      folder                        █ claim  ▓ migratable  ▒ refused  ░ manual  · ignored
      .       ████▓▓▓▓▒▒▒▒░░░░····        1             1          1         1          1

    What blocks the most
      1  manual: The limit is a setting of a spawner or an operator.
         at hub.yaml:3
         → use that program's own settings for claims, or keep the limit
      1  node-name: The pod bypasses the scheduler, so nothing would allocate its claim.
         at pinned.yaml:14
         → replace `nodeName` with a node selector on `kubernetes.io/hostname`

    Next
      gpu2dra                   shows the change to 1 request
      gpu2dra --write           makes it
      gpu2dra --check           gives every reason for a refusal
      gpu2dra --check --strict  points to each manual request
    ");
}

#[test]
fn a_limit_and_its_request_count_once_for_each_container() {
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:
  - name: a\n    image: a\n    resources:
      requests: {nvidia.com/gpu: 1}\n      limits: {nvidia.com/gpu: 1}
  - name: b\n    image: b\n    resources:
      limits:\n        nvidia.com/gpu: 2\n        amd.com/gpu: 0\n";
    let tree = Tree::with(&[("a.yaml", pod)]);
    assert_eq!(listed(&tree), ["migratable 1 a.yaml:10 a.yaml:9", "migratable 2 a.yaml:15"]);
    tree.run(&["--write"]).success();
    assert_eq!(statuses(&tree), ["claim", "claim"]);
}

#[test]
fn what_cannot_be_followed_is_manual_and_bystanders_are_not_requests() {
    assert_eq!(
        listed(&Fixture::named("inventory/manual").tree()),
        [
            "manual 1 hub/values.yaml:11 hub/values.yaml:9",
            "manual 2 hub/values.yaml:14",
            "ignored 1 hub/values.yaml:19",
            "manual var.gpus infra/main.tf:18",
            "manual 4 jobs/deploy.sh:4",
            "manual str(gpus) jobs/launch.py:6 jobs/launch.py:7",
            "manual 2 jobs/pod.go:5",
            "manual {{ gpus }} jobs/train.yaml.j2:11",
            "manual 1 operator/values.yaml:4",
            "manual 8 operator/values.yaml:7",
        ]
    );
}

#[test]
fn a_template_line_and_the_values_that_feed_it_are_one_request() {
    let (tree, chart) = (Tree::empty(), example("chart"));
    for file in ["Chart.yaml", "values.yaml", "templates/deployment.yaml"] {
        tree.write(format!("chart/{file}"), chart.read(file));
    }
    let values = "resources:\n  limits:\n    nvidia.com/gpu: 4\n";
    tree.write("chart/values-large.yaml", values).write("prod/chat.yaml", values);
    for status in ["migratable", "claim"] {
        let found = listed(&tree);
        assert_eq!(statuses(&tree), [status], "{found:?}");
        for line in ["values.yaml:", "values-large.yaml:3", "prod/chat.yaml:3", "deployment.yaml:"]
        {
            assert!(found[0].contains(line), "{found:?}");
        }
        tree.run(&["--write"]).success();
    }
    assert!(tree.run(&["--check", "--strict"]).success().stderr.contains("All checks passed"));
}

#[test]
fn a_migrated_chart_does_not_hide_an_operators_limit() {
    let (tree, operator) = (example("chart"), Fixture::named("inventory/manual").tree());
    tree.write("templates/config.yaml", operator.read("operator/templates/config.yaml"));
    tree.write("values.yaml", tree.read("values.yaml") + &operator.read("operator/values.yaml"));
    tree.run(&["--write"]).success();
    assert_eq!(statuses(&tree), ["claim", "manual", "manual"]);
    tree.run(&["--check", "--strict"]).exits(1);
}

#[test]
fn a_base_counts_once_and_names_its_overlays() {
    let tree = Tree::with(&[
        ("base/job.yaml", POD),
        ("base/kustomization.yaml", "resources: [job.yaml]\n"),
        ("dev/kustomization.yaml", "resources: [../base]\nnamespace: dev\n"),
        ("prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-\n"),
    ]);
    for status in ["migratable", "claim"] {
        assert_eq!(statuses(&tree), [status]);
        assert_eq!(requests(&tree)[0]["targets"], json!(["dev", "prod"]));
        tree.run(&["--write"]).success();
    }
}

#[test]
fn every_example_ends_as_claims() {
    // The claim that the cdk8s helper makes when the program runs is in no object.
    let examples = [
        ("inference", 0),
        ("kustomize", 0),
        ("chart", 0),
        ("flux", 0),
        ("argocd", 0),
        ("cdk8s", 1),
    ];
    for (name, unlisted) in examples {
        let tree = example(name);
        let before = statuses(&tree);
        assert!(
            !before.is_empty() && before.iter().all(|it| it == "migratable"),
            "{name}: {before:?}"
        );
        tree.run(&["--write"]).success();
        assert_eq!(statuses(&tree), vec!["claim"; before.len() - unlisted], "{name}");
    }
}

#[test]
fn a_limit_that_a_post_renderer_replaces_is_no_longer_a_request() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/releases/patches/input");
    let tree = Tree::copy_of(fixture);
    let of_flux =
        |tree: &Tree| Vec::from_iter(listed(tree).into_iter().filter(|it| it.contains(" flux/")));
    let before = of_flux(&tree);
    assert!(
        !before.is_empty() && before.iter().all(|it| it.starts_with("migratable ")),
        "{before:?}"
    );
    tree.run(&["--write"]).success();
    let after = of_flux(&tree);
    assert!(!after.is_empty() && after.iter().all(|it| it.starts_with("claim ")), "{after:?}");
    tree.run(&["--check", "--strict"]).success();
}

#[test]
fn every_limit_that_a_plain_search_finds_in_a_fixture_is_in_a_request() {
    let limit =
        Regex::new(r#"(?m)^ +limits:\n(?: +(?:cpu|memory): .*\n)* +"?nvidia\.com/gpu"?: "?[1-9]"#)
            .unwrap();
    let caps = Regex::new("kind: (LimitRange|ResourceQuota|NodePool|ClusterPolicy)").unwrap();
    let (mut searched, mut missed) = (0, Vec::new());
    for fixture in Fixture::all().iter().filter(|fixture| fixture.args().is_empty()) {
        let tree = fixture.tree();
        let all = requests(&tree);
        let lines =
            Vec::from_iter(all.iter().flat_map(|it| it["lines"].as_array().unwrap()).map(place));
        for (path, bytes) in tree.files() {
            let (path, text) = (std::path::Path::new(&path), String::from_utf8_lossy(&bytes));
            if path.extension().is_none_or(|it| it != "yaml")
                || caps.is_match(&text)
                || tree.join("gpu2dra.toml").exists()
            {
                continue;
            }
            for found in limit.find_iter(&text) {
                let line = format!("{}:{}", path.display(), text[..found.end()].lines().count());
                missed.extend((!lines.contains(&line)).then(|| format!("{} {line}", fixture.name)));
                searched += 1;
            }
        }
    }
    assert!(searched > 0 && missed.is_empty(), "of {searched}: {missed:#?}");
}

#[test]
fn no_summary_is_content_while_a_request_is_manual() {
    let tree = Tree::with(&[("hub.yaml", PROFILE)]);
    let check = tree.run(&["--check"]).success().stderr;
    assert!(check.contains("1 request must be migrated by hand.\nNext: "), "{check}");
    for args in [&[][..], &["--write"]] {
        let summary = tree.run(args).success().stderr;
        assert!(
            summary.starts_with("No limit in 1 file can be rewritten; 0 refused, 1 manual."),
            "{summary}"
        );
    }
    assert_eq!(tree.run(&["--format", "json"]).json()["summary"]["manual"], 1);
    assert_eq!(
        tree.run(&["--check", "--strict", "--format", "json"]).exits(1).rules(),
        ["manual-request"]
    );

    tree.write("hub.yaml", PROFILE.replace(": 1", ": 1 # gpu2dra: ignore[manual-request] old"));
    assert!(tree.run(&["--check", "--strict"]).success().stderr.contains("All checks passed"));
}

#[test]
fn strict_since_fails_only_on_a_new_manual_request() {
    let tree = Tree::with(&[("hub.yaml", PROFILE)]);
    tree.commit("old");
    let args = ["--check", "--strict", "--since", "HEAD"];
    tree.write("hub.yaml", format!("# moved\n{PROFILE}")).run(&args).success();
    let run = tree.write("new.yaml", PROFILE).run(&args).exits(1);
    assert!(run.stdout.contains("new.yaml:3") && !run.stdout.contains("hub.yaml"), "{run}");
    assert!(run.stderr.contains("1 request must"), "{run}");
}

#[test]
fn a_large_repository_fits_a_screen() {
    let tree = Tree::empty();
    for number in 0..60 {
        tree.write(
            format!("apps/a{number}/job.yaml"),
            pinned().replace("finetune", &format!("a{number}")),
        );
    }
    let screen = tree.run(&["--inventory"]).success().stdout;
    assert!(screen.lines().count() <= 24 && screen.contains("60  node-name: "), "{screen}");
    let errors = |args| tree.run(args).exits(1).stdout.matches("error[node-name]").count();
    assert_eq!((errors(&["--check"]), errors(&["--check", "-v"])), (1, 60));
    assert!(tree.run(&["--check"]).stdout.contains("and 54 more, which `-v` shows"));
    assert_eq!(tree.run(&["--format", "json"]).rules().len(), 60);
}

#[test]
fn markdown_keeps_a_name_in_a_code_span() {
    let tree = Tree::with(&[("a|b/`x`<i>@me.yaml", &pinned())]);
    let page = tree.run(&["--inventory", "--format", "markdown"]).success().stdout;
    assert!(page.contains("| `a¦b` | 1 |\n"), "{page}");
    assert!(page.contains("- [ ] `` a|b/`x`<i>@me.yaml:14 `` · `Job/finetune` · "), "{page}");
}

#[test]
fn no_text_of_a_file_is_a_workflow_command() {
    let pod = POD.replace(
        "gpu: 2",
        "gpu: 2 # ##[error]MARK\n          args:\n            - |\n              ::error::MARK",
    );
    let tree =
        Tree::with(&[("::error::MARK/##[error]MARK.yaml", &pod), ("b/##[error].yaml", PROFILE)]);
    let is_command = |line: &&str| line.trim_start().starts_with("::") || line.contains("##[");
    for args in [
        "--check --strict",
        "--check --format json",
        "--format sarif",
        "--format gitlab",
        "--format rdjson",
        "--inventory",
        "--inventory --format markdown",
        "--inventory --format json",
    ] {
        let run = tree.run(&Vec::from_iter(args.split(' ')));
        assert!(run.stdout.contains("MARK"), "{run}");
        assert_eq!(run.stdout.lines().chain(run.stderr.lines()).find(is_command), None, "{args}");
    }
    assert_eq!(requests(&tree)[0]["path"], "::error::MARK/##[error]MARK.yaml");

    // A diff must keep its bytes, so commands are stopped around it.
    let diff = tree.run(&[]).success().stdout;
    let token = diff.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
    assert!(diff.ends_with(&format!("\n::{token}::\n")), "{diff}");
    tree.git_apply(&diff);
    tree.run(&["--check"]).success();
}

#[test]
fn flags_that_do_not_go_together_are_errors() {
    let tree = Tree::with(&[("pod.yaml", POD)]);
    for (args, expected) in [
        ("--strict", "--check"),
        ("--inventory --write", "cannot be used with"),
        ("--inventory --format sarif", "`json` or `markdown`"),
        ("--format markdown", "add --inventory"),
    ] {
        let run = tree.run(&Vec::from_iter(args.split(' '))).exits(2);
        assert!(run.stderr.contains(expected), "{run}");
    }
}

#[test]
fn a_step_that_only_some_requests_of_a_blocker_need_says_how_many() {
    let tree = Tree::with(&[("a.yaml", &pinned()), ("b.yaml", &pinned())]);
    let steps = |tree: &Tree| tree.run(&["--inventory"]).success().stdout;
    assert!(steps(&tree).contains("→ replace `nodeName`"));
    let static_pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  \
                      - {name: a, resources: {limits: {nvidia.com/gpu: 1}}}\n";
    tree.write("etc/kubernetes/manifests/a.yaml", static_pod);
    assert!(steps(&tree).contains("→ for 2 of them, replace `nodeName`"), "{}", steps(&tree));
}
