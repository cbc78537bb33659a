//! What a team copies into its CI, with the real tools that read it.

#[path = "../review/change.rs"]
pub mod change;
#[path = "../review/mock/mod.rs"]
pub mod mock;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use change::{Change, chart, job};
use mock::Kind;
use serde_json::{Value, json};

use crate::support::fixture::Fixture;
use crate::support::objects::{items, parse, text};
use crate::support::process::{Run, isolated};
use crate::support::tools::{Version, helm4};
use crate::support::tree::Tree;

const PUBLISHED: &str = "OWNER/gpu2dra@v0.1.0";

pub fn source(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// A program in `tree`, with the gpu2dra under test on its PATH.
fn tool(name: &str, tree: &Tree) -> Command {
    let own = Path::new(env!("CARGO_BIN_EXE_gpu2dra")).parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap();
    let path = env::join_paths([own].into_iter().chain(env::split_paths(&inherited))).unwrap();
    let mut command = isolated(name);
    command.current_dir(tree.path()).env("PATH", path);
    command
}

/// One old workload on `main`, and a new one beside it.
fn repository() -> Tree {
    let tree = Tree::with(&[("k8s files/old.yaml", &job("old"))]);
    tree.commit("Start");
    tree.write("k8s files/new.yaml", job("new"));
    tree
}

#[test]
fn the_workflows_and_the_action_pass_their_linters() {
    let tree = Tree::with(&[("action.yml", &source("action.yml"))]);
    for name in ["check", "review", "code-scanning"] {
        let workflow = source(&format!("examples/ci/github-{name}.yml"));
        assert!(workflow.contains(PUBLISHED));
        // As a local action, its inputs are checked too.
        tree.write(format!(".github/workflows/{name}.yml"), workflow.replace(PUBLISHED, "./"));
    }
    tree.commit("Start");
    tool("actionlint", &tree).run().success();
    tool("check-jsonschema", &tree)
        .args(["--builtin-schema=vendor.github-actions", "action.yml"])
        .run()
        .success();
    for script in items(&parse(&source("action.yml"))[0]["runs"]["steps"])
        .iter()
        .filter_map(|step| step["run"].as_str())
    {
        tool("shellcheck", &tree).args(["--shell=bash", "-"]).run_with_stdin(script).success();
    }
}

/// Runs the action's last step as a runner would, with these inputs over the defaults.
fn action(tree: &Tree, inputs: &Value) -> Command {
    let action = parse(&source("action.yml")).remove(0);
    let step = items(&action["runs"]["steps"]).last().unwrap();
    let mut bash = tool("bash", tree);
    for (variable, expression) in step["env"].as_object().unwrap() {
        let name = text(expression).trim_matches(['$', '{', '}', ' ']).replace("inputs.", "");
        bash.env(variable, text(inputs.get(&name).unwrap_or(&action["inputs"][&name]["default"])));
    }
    bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", &text(&step["run"])]);
    bash
}

#[test]
fn the_action_annotates_and_writes_sarif() {
    let tree = repository();
    assert_eq!(action(&tree, &json!({})).run().exits(1).stdout.matches("::error ").count(), 2);
    let inputs = json!({"since": "main", "paths": "k8s files\n", "args": "--topology=none\n", "sarif-file": "out.sarif"});
    let output = action(&tree, &inputs).run().exits(1);
    assert!(
        output.stdout.starts_with("::error file=k8s files/new.yaml,")
            && !output.stdout.contains("old.yaml"),
        "{output}"
    );
    assert!(tree.read("out.sarif").contains("k8s%20files/new.yaml"));
    tree.run(&["--write", "--since=main"]).success();
    action(&tree, &inputs).run().success();
    action(&tree, &json!({"mode": "other"})).run().exits(2);
}

#[test]
fn the_gitlab_job_is_valid_and_fails_on_a_new_limit_with_its_report_written() {
    let (tree, pipeline) = (repository(), source("examples/ci/gitlab-ci.yml"));
    let lint = Tree::with(&[("ci.yml", &pipeline)]);
    tool("check-jsonschema", &lint)
        .args(["--builtin-schema=vendor.gitlab-ci", "ci.yml"])
        .run()
        .success();

    let job = &parse(&pipeline)[0]["gpu2dra"];
    let script: Vec<String> = items(&job["script"]).iter().map(text).collect();
    let run = || {
        let variables = [("CI_MERGE_REQUEST_IID", "7"), ("CI_MERGE_REQUEST_DIFF_BASE_SHA", "main")];
        tool("bash", &tree)
            .args(["-eo", "pipefail", "-c", &script.join("\n")])
            .envs(variables)
            .run()
    };
    run().exits(1);
    assert!(
        tree.read(text(&job["artifacts"]["reports"]["codequality"])).contains("k8s files/new.yaml")
    );
    tree.run(&["--write", "--since=main"]).success();
    run().success();
}

#[test]
fn pre_commit_runs_the_hooks() {
    let hooks = Tree::with(&[(".pre-commit-hooks.yaml", &source(".pre-commit-hooks.yaml"))]);
    let (revision, tree, cache) = (hooks.commit("Release"), repository(), Tree::empty());
    let pre_commit = |args: &[&str]| {
        tool("pre-commit", &tree).env("PRE_COMMIT_HOME", cache.path()).args(args).run()
    };
    pre_commit(&["validate-manifest", hooks.join(".pre-commit-hooks.yaml").to_str().unwrap()])
        .success();

    let mut config = parse(&source("examples/ci/pre-commit-config.yaml")).remove(0);
    let (repository, args) = (&mut config["repos"][0], json!(["--since=HEAD"]));
    assert_eq!(repository["hooks"], json!([{"id": "gpu2dra", "args": args}]));
    (repository["repo"], repository["rev"]) = (json!(hooks.path()), json!(revision));
    repository["hooks"] =
        ["gpu2dra-system", "gpu2dra-write-system"].map(|id| json!({"id": id, "args": args})).into();
    tree.write(".pre-commit-config.yaml", config.to_string()).git(&["add", "--all"]);

    let output = pre_commit(&["run", "gpu2dra-system"]).exits(1);
    assert!(
        output.stdout.contains("Job `new`") && !output.stdout.contains("Job `old`"),
        "{output}"
    );
    assert!(
        pre_commit(&["run", "gpu2dra-write-system"])
            .exits(1)
            .stdout
            .contains("files were modified")
    );
    tree.git(&["add", "--all"]);
    assert_eq!(pre_commit(&["run"]).success().stdout.matches("Passed").count(), 2);
}

#[test]
fn sarif_fits_its_schema_with_and_without_findings() {
    let schema = env::var("SARIF_SCHEMA").expect("run these tests with scripts/e2e");
    let reports =
        Tree::with(&[("clean.json", &Tree::empty().run(&["--format=sarif"]).success().stdout)]);
    for fixture in Fixture::all() {
        let output = fixture.tree().command(&fixture.migration_args()).arg("--format=sarif").run();
        if output.code == 0 {
            reports.write(format!("{}.json", fixture.name.replace('/', "-")), output.stdout);
        }
    }
    tool("check-jsonschema", &reports)
        .args(["--regex-variant=python", "--schemafile", &schema])
        .args(reports.files().keys())
        .run()
        .success();
}

#[test]
fn a_chart_with_converted_claims_renders_them_in_the_new_shape() {
    let render = |tree: &Tree| {
        helm4().args(["template", "--set=all=true"]).arg(tree.path()).run().success().stdout
    };
    let fixture = Fixture::named("check/chart");
    let expected = Tree::with(&[("all.yaml", &render(&fixture.tree()))]);
    expected.run(&["--write"]).success();
    let [expected, actual] = [expected.read("all.yaml"), render(&fixture.migrated())].map(|text| {
        let mut objects = parse(&text);
        objects.retain(|object| object["metadata"]["name"] != "printed-selectors");
        objects
    });
    assert_eq!(actual, expected);
}

#[test]
fn the_action_reviews() {
    let change = Change::simple(Kind::GitHub);
    let inputs = json!({"mode": "review", "args": "--pr=7", "token": mock::TOKEN});
    action(&change.tree, &inputs).envs(change.mock.variables()).run().exits(1);
    assert_eq!(change.suggestions().len(), 1);
}

#[test]
fn the_action_reviews_only_what_is_new_with_since() {
    let bumped = job("old").replace("image: app", "image: app:2");
    let change = Change::new(Kind::GitHub, &[("job.yaml", &job("old"))], &[("job.yaml", &bumped)]);
    let inputs =
        json!({"mode": "review", "since": "HEAD~", "args": "--pr=7", "token": mock::TOKEN});
    action(&change.tree, &inputs).envs(change.mock.variables()).run().success();
    assert_eq!(change.writes(), 0);
}

#[test]
fn with_verify_a_review_shows_what_a_chart_and_an_overlay_render() {
    let chart = chart("resources: {}\n");
    let overlay = [
        ("base/kustomization.yaml", "resources: [job.yaml]\n"),
        ("prod/kustomization.yaml", "namespace: prod\nresources: [../base]\n"),
    ];
    let base: Vec<_> = chart.iter().map(|(path, text)| (*path, &**text)).chain(overlay).collect();
    let head = [
        ("chart/values.yaml", "resources:\n  limits:\n    nvidia.com/gpu: 1\n"),
        ("base/job.yaml", &job("overlay")),
    ];
    let change = Change::new(Kind::GitLab, &base, &head);
    change.command(&["--verify"]).env("PATH", Version::V1_34.path_variable()).run().success();
    let said = change.said();
    for folder in ["chart", "prod"] {
        let (_, rest) = said.split_once(&format!("What `{folder}` renders")).expect(&said);
        assert!(
            change::block(rest, "diff").unwrap().1.contains("+kind: ResourceClaimTemplate"),
            "{said}"
        );
    }
}

#[test]
fn markup_in_names_and_files_renders_as_text() {
    let workload = job("<img src=x> [a](https://a.example) **b** `").replacen(
        "spec:",
        "# ```\n# <img src=y>\nspec:",
        1,
    );
    let change = Change::new(
        Kind::GitHub,
        &[],
        &[("<img src=z>`.yaml", &workload.replace('\n', "\r\n")), ("b.yaml", &workload)],
    );
    change.review(&[]);
    assert_eq!(change.comments().len(), 2);
    for comment in change.comments() {
        let mut renderer = tool("cmark-gfm", &change.tree);
        let html = renderer
            .args(["--unsafe", "--extension", "autolink"])
            .run_with_stdin(&comment.body)
            .success()
            .stdout;
        assert!(
            html.contains("&lt;img") && !html.contains("<img") && !html.contains("<a "),
            "{html}"
        );
    }
}
