//! The command line's contract: modes, exit codes, configuration errors and what `--write` keeps.

use crate::support::judge::assert_migrated;
use crate::support::process::Run;
use crate::support::tree::{Tree, filter};

const POD: &str = include_str!("../examples/inference/finetune.yaml");

fn tree() -> Tree {
    Tree::with(&[("pod.yaml", POD)])
}

#[track_caller]
fn fails(tree: &Tree, args: &[&str], expected: &str) {
    let run = tree.run(args).exits(2);
    assert!(run.stderr.contains(expected) && run.stdout.is_empty(), "{run}");
}

#[test]
fn check_fails_until_the_migration_is_written() {
    let tree = tree();
    let report = tree.run(&["--check", "--format", "json"]).exits(1).json();
    let limit = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["fixable"] == true)
        .unwrap();
    assert_eq!(
        (&limit["rule"], &limit["path"], &limit["line"], &limit["column"]),
        (&"legacy-limit".into(), &"pod.yaml".into(), &14.into(), &15.into())
    );
    assert_eq!(tree.read("pod.yaml"), POD);
    assert!(tree.run(&["--write"]).success().stdout.is_empty());
    assert_migrated(POD, &tree.read("pod.yaml"), 1);
    tree.run(&["--check"]).success();
}

#[test]
fn a_finding_far_into_a_line_names_its_column() {
    let long =
        POD.replace("nvidia.com/gpu: 2", &format!("{{{}nvidia.com/gpu: 2}}", " ".repeat(500)));
    let run = Tree::with(&[("pod.yaml", &long)]).run(&["--check"]).exits(1);
    assert!(run.stdout.contains("pod.yaml:14:516\n"), "{run}");
}

#[test]
fn the_filter_passes_on_what_it_does_not_migrate() {
    let pinned = POD.replace("restartPolicy: Never", "nodeName: gpu-7");
    assert_eq!(filter(&pinned, &[]), pinned);
    assert_eq!(filter("", &[]), "");
    let broken = format!("{POD} oops: [\n");
    assert_eq!(Tree::empty().command(&["-"]).run_with_stdin(&broken).exits(2).stdout, broken);
    Tree::empty().command(&["--check", "-"]).run_with_stdin(POD).exits(1);
}

#[test]
fn impossible_options_are_errors() {
    let tree = tree();
    fails(&tree, &["--kube-version", "1.31"], "from 1.32 to 1.37");
    fails(&tree, &["--kube-version", "1.32", "--tolerate", "a"], "needs Kubernetes 1.33");
    fails(&tree, &["--selector", "device.("], "cannot be used");
    fails(&tree, &["--selector", "device.attributes['gpu.nvidia.com'].numa_node == 0"], "numaNode");
    fails(&tree, &["--allow", "node-name"], "cannot be allowed");
    fails(&tree, &["--allow", "shared-gpu"], "did you mean `shared-gpus`?");
    fails(&tree, &["--node-selector", "a: b"], "not a node label");
    fails(&tree, &["missing"], "cannot open missing");
    fails(&tree, &["--write", "-"], "nothing to --write");
}

#[test]
fn a_mistake_in_the_configuration_names_its_line() {
    for (text, expected) in [
        (
            "\ntopolgy = \"numa\"",
            "gpu2dra.toml:2:1: unknown key `topolgy`; did you mean `topology`?",
        ),
        ("topology = \"near\"", "gpu2dra.toml:1:12: unknown value `near`"),
        ("[rules]\nlegacy-limits = \"off\"", "gpu2dra.toml:2:1: unknown rule"),
        ("[[overrides]]\ntopology = \"numa\"", "needs `paths`"),
        ("[[accelerators]]\nresource = \"npu\"\nclass = \"npu\"", "not a resource name"),
    ] {
        fails(tree().write("gpu2dra.toml", text), &[], expected);
    }
}

#[test]
fn flags_win_over_the_nearest_configuration() {
    let tree =
        Tree::with(&[("gpu2dra.toml", "\u{feff}kube-version = 1.32\r\n"), ("apps/pod.yaml", POD)]);
    let from_below =
        |args: &[&str]| tree.command(args).current_dir(tree.join("apps")).run().success().stdout;
    assert!(from_below(&[]).starts_with("--- a/pod.yaml") && from_below(&[]).contains("/v1beta1"));
    assert!(from_below(&["--kube-version", "v1.33.2"]).contains("/v1beta2"));
}

#[test]
fn ignored_and_excluded_files_are_left_unless_named() {
    let tree = Tree::with(&[
        (".gitignore", "build/\n"),
        ("build/a.yaml", POD),
        ("vendor/b.yaml", POD),
        (".deploy/c.yaml", POD),
    ]);
    tree.commit("start");
    let migrated = |args: &[&str]| {
        tree.command(args).args(["--format", "json"]).run().success().json()["summary"]["migrated"]
            .clone()
    };
    assert_eq!(
        [migrated(&[]), migrated(&["--exclude", "vendor"]), migrated(&["build", "vendor/b.yaml"])],
        [2, 1, 2]
    );
}

#[test]
fn utf16_stays_utf16() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let encode = |text: &str| {
            format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect::<Vec<u8>>()
        };
        let tree = Tree::empty();
        tree.write("pod.yaml", encode(POD)).run(&["--write"]).success();
        assert_eq!(tree.files()["pod.yaml"], encode(&filter(POD, &[])));
    }
}

#[test]
fn input_past_the_limits_gets_a_finding_and_the_rest_goes_on() {
    let bomb: String =
        (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let tree = tree();
    tree.write("bomb.yaml", format!("a0: &a0 x\n{bomb}{POD}"))
        .write("deep.yaml", format!("{POD}a: {}", "[".repeat(100_000)));
    tree.write("latin1.yaml", [POD.as_bytes(), b"# caf\xe9\n"].concat()).write("huge.yaml", POD);
    std::fs::File::options()
        .write(true)
        .open(tree.join("huge.yaml"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    let run = tree.run(&["--write"]).success();
    for cause in [
        "aliases expand past the limit",
        "256 levels",
        "not valid UTF-8",
        "limit of 64 MiB",
        "Migrated 1 workload",
    ] {
        assert!(run.stderr.contains(cause), "{cause}: {run}");
    }
}

#[test]
fn a_files_text_cannot_steer_the_terminal() {
    let tree = Tree::with(&[(
        "pod.yaml",
        &POD.replace("name: finetune", "name: \"a\\e[2Jb\"").replace("tensor", "\u{9b}2J"),
    )]);
    let run = tree.run(&["--check"]).exits(1);
    assert!(!run.stdout.contains(['\u{1b}', '\u{9b}']), "{run}");
}

#[test]
fn completions_and_the_manual_cover_the_flags() {
    for args in [&["completions", "bash"][..], &["completions", "zsh"], &["man"]] {
        assert!(Tree::empty().run(args).success().stdout.contains("topology"));
    }
}

#[cfg(unix)]
mod unix {
    use std::ffi::OsStr;
    use std::fs::{self, Permissions};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;
    use crate::support::process::isolated;

    fn in_shell(tree: &Tree, script: &str) -> crate::support::process::Output {
        isolated("sh")
            .current_dir(tree.path())
            .args(["-c", script, env!("CARGO_BIN_EXE_gpu2dra")])
            .run()
    }

    #[test]
    fn links_and_modes_are_kept_and_nothing_outside_is_touched() {
        let (tree, outside) = (tree(), tree());
        fs::set_permissions(tree.join("pod.yaml"), Permissions::from_mode(0o750)).unwrap();
        for (target, link) in [
            (tree.join("pod.yaml"), "link.yaml"),
            (outside.join("pod.yaml"), "away.yaml"),
            (".".into(), "loop"),
            ("self.yaml".into(), "self.yaml"),
        ] {
            symlink(target, tree.join(link)).unwrap();
        }
        let run = tree.run(&["--write"]).success();
        assert!(
            run.stderr.contains("leaves the repository")
                && run.stderr.contains("Migrated 1 workload in 1 file"),
            "{run}"
        );
        assert!(tree.join("link.yaml").is_symlink());
        assert_eq!(tree.join("pod.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o750);
        assert_eq!(outside.read("pod.yaml"), POD);
    }

    #[test]
    fn a_read_only_file_is_refused() {
        let tree = tree();
        fs::set_permissions(tree.join("pod.yaml"), Permissions::from_mode(0o444)).unwrap();
        assert!(tree.run(&["--write"]).success().stderr.contains("pod.yaml is read-only"));
        assert_eq!(tree.read("pod.yaml"), POD);
    }

    #[test]
    fn git_applies_the_diff_of_files_with_any_name() {
        let [patched, written] = [(); 2].map(|()| Tree::empty());
        let mut names = vec![OsStr::new("a b.yaml"), OsStr::new("\"q\"\t日本.yaml")];
        names.extend(cfg!(target_os = "linux").then(|| OsStr::from_bytes(b"\xff.yaml")));
        for (tree, name) in [&patched, &written]
            .into_iter()
            .flat_map(|tree| names.iter().map(move |name| (tree, name)))
        {
            tree.write(name, POD);
        }
        patched.git_apply(patched.run(&[]).raw_stdout);
        written.run(&["--write"]).success();
        assert_eq!(patched.files(), written.files());
        assert!(written.files().values().all(|bytes| bytes != POD.as_bytes()));
    }

    #[test]
    fn a_closed_pipe_is_no_failure() {
        let tree = Tree::with(&[("pods.yaml", &format!("{POD}---\n").repeat(200))]);
        let run = in_shell(&tree, r#"{ "$0"; echo "status $?" >&2; } | head -c 1"#);
        assert!(run.stderr.ends_with("status 0\n"), "{run}");
    }

    #[test]
    fn a_write_that_the_system_cuts_short_changes_nothing() {
        let tree = tree();
        let run = in_shell(&tree, r#"trap '' XFSZ; ulimit -f 1; "$0" --write"#).exits(2);
        assert!(run.stderr.contains("cannot write pod.yaml"), "{run}");
        assert_eq!(tree.files(), super::tree().files());
    }

    #[test]
    fn a_run_that_is_killed_while_writing_is_made_good_by_the_next() {
        let (tree, expected) = (tree(), tree());
        assert_ne!(in_shell(&tree, r#"ulimit -c 0; ulimit -f 1; "$0" --write"#).code, 0);
        assert_eq!(tree.read("pod.yaml"), POD);
        tree.run(&["--write"]).success();
        expected.run(&["--write"]).success();
        assert_eq!(tree.files(), expected.files());
    }
}

#[test]
fn a_path_within_another_is_migrated_once_outside_git() {
    let tree = Tree::copy_of("examples/chart");
    let once = Tree::copy_of("examples/chart");
    once.run(&["--write"]).success();
    tree.run(&["--write", ".", "values.yaml"]).success();
    assert_eq!(tree.files(), once.files());
}

/// What Kustomize hands a function: the Job as an item, with `opening` after its dash.
fn resource_list(opening: &str, configuration: &str) -> String {
    let job = include_str!("../examples/inference/finetune.yaml").replace('\n', "\n  ");
    format!(
        "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nfunctionConfig: {configuration}\n\
         items:\n- {opening}\n  {}\n",
        job.trim_end()
    )
}

#[test]
fn as_a_function_it_heeds_the_ignore_comment_above_an_object() {
    let ignored = resource_list("# gpu2dra: ignore[legacy-limit] old pool", "{}");
    assert_eq!(filter(&ignored, &[]), ignored);
    assert!(filter(&resource_list("", "{}"), &[]).contains("resourceClaims"));
}

#[test]
fn as_a_function_it_refuses_options_that_it_would_not_read() {
    let input = resource_list("", "{data: {kube-version: '1.32'}}");
    let output = Tree::empty().command(&["-"]).run_with_stdin(input).exits(2);
    assert!(output.stderr.contains("`functionConfig.data` is not read"), "{output}");
}

#[test]
fn a_workload_that_kustomize_leaves_out_takes_its_template_with_it() {
    let local = "config.kubernetes.io/local-config: \"true\"";
    let job = include_str!("../examples/inference/finetune.yaml");
    let job = job.replacen("metadata:\n", &format!("metadata:\n  annotations:\n    {local}\n"), 1);
    assert_eq!(filter(&job, &[]).matches(local).count(), 2);
}
