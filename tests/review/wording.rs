//! That a reader who does what a comment says gets what it promises.

use serde_json::json;

use super::change::{Change, FORGES, QUOTA, chart, job};
use super::mock::Kind;
use crate::support::objects::{parse, to_yaml};
use crate::support::workloads::{container, of_kind};

/// Adds the summary's ignore comment above the first line that it names, and returns the comment.
fn opt_out(change: &Change) -> String {
    let summary = change.summary();
    let (_, advice) =
        summary.split_once("**To opt out,** add this comment above `").expect(&summary);
    let (path, line) = advice.split('`').next().unwrap().rsplit_once(':').unwrap();
    let comment = advice.split("```").nth(1).unwrap().trim();
    let text = change.tree.read(path);
    let mut lines: Vec<&str> = text.split('\n').collect();
    lines.insert(line.parse::<usize>().unwrap() - 1, comment);
    change.push(&[(path, &lines.join("\n"))]);
    comment.to_owned()
}

#[test]
fn the_opt_out_works_in_each_kind_of_file() {
    let pinned = job("a").replace("restartPolicy:", "nodeName: gpu-1\n      restartPolicy:");
    let embedded = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata:\n  job.yaml: |\n    {}\n",
        job("a").trim_end().replace('\n', "\n    ")
    );
    let cases = [
        ("#", vec![("quota.yaml", QUOTA.into()), ("job.yaml", job("a"))]),
        ("#", vec![("jobs.yaml", format!("{QUOTA}---\n{pinned}"))]),
        ("#", vec![("config.yaml", embedded)]),
        ("{{/*", chart("resources: {limits: {nvidia.com/gpu: 1}}\n").into()),
        ("//", vec![("app.ts", PROGRAM.into())]),
    ];
    for (opener, files) in cases {
        let files: Vec<_> = files.iter().map(|(path, text)| (*path, &**text)).collect();
        let change = Change::new(Kind::GitHub, &[], &files);
        change.mock.state().withhold_diffs = true;
        change.review(&[]);
        assert!(opt_out(&change).starts_with(opener), "{}", change.summary());
        change.review(&["--check"]);
        assert_eq!(change.said(), "");
    }
}

const PROGRAM: &str = "import { ApiObject, Chart } from 'cdk8s';

export function build(chart: Chart) {
  new ApiObject(chart, 'pod', {
    apiVersion: 'v1',
    kind: 'Pod',
    spec: { containers: [{ name: 'main', resources: { limits: { 'nvidia.com/gpu': 1 } } }] },
  });
}
";

#[test]
fn json_has_no_comments_and_is_excluded_instead() {
    let pod = serde_json::to_string_pretty(&parse(&job("a"))[0]).unwrap();
    let change = Change::new(Kind::GitHub, &[], &[("job.json", &pod)]);
    change.review(&[]);
    assert!(change.said().contains("add `job.json` to `exclude`"), "{}", change.said());
    change.push(&[("gpu2dra.toml", "exclude = [\"job.json\"]\n")]);
    change.review(&["--check"]);
    assert_eq!(change.said(), "");
}

#[test]
fn only_a_workload_that_was_there_before_has_old_pods() {
    let service = |name: &str, count| {
        let spec = json!({"containers": [container("main", "nvidia.com/gpu", count)]});
        to_yaml(&[of_kind("Deployment", name, spec)])
    };
    for kind in FORGES {
        let old = service("old", 1);
        let added = format!("{old}---\n{}", service("beside", 1));
        let head = [("a.yaml", &*added), ("b.yaml", &service("alone", 1)), ("c.yaml", &job("c"))];
        let change = Change::new(kind, &[("a.yaml", &old)], &head);
        change.review(&[]);
        let said = change.said();
        assert!(said.contains("`beside`") && !said.contains("Before you deploy"), "{said}");
        change.push(&[("a.yaml", &service("old", 2))]);
        change.review(&[]);
        assert_eq!(change.said().matches("old pods").count(), 1, "{}", change.said());
    }
}

#[test]
fn a_long_patch_is_collapsed_and_a_short_one_is_not() {
    let outdated =
        "apiVersion: resource.k8s.io/v1beta1\nkind: DeviceClass\nmetadata: {name: a}\nspec: {}\n";
    for (text, is_collapsed) in [(job("a"), true), (outdated.into(), false)] {
        let change = Change::new(Kind::GitHub, &[], &[("a.yaml", &text)]);
        change.mock.state().withhold_diffs = true;
        change.review(&[]);
        let summary = change.summary();
        assert_eq!(summary.contains("</summary>\n\n```diff"), is_collapsed, "{summary}");
    }
}
