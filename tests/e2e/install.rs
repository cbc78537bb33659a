//! Installs the program as users do: from the wheel, and from a release on a server.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

use serde_json::json;
use tiny_http::{Response, Server};

use crate::ci::source;
use crate::support::objects::{items, parse, text};
use crate::support::process::{Output, Run, isolated};
use crate::support::tree::Tree;

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const COMMIT: &str = "0123456789012345678901234567890123456789";

/// A program that can get packages only from the wheels that `scripts/e2e` has built, and no cargo.
fn offline(program: impl AsRef<Path>, tree: &Tree) -> Command {
    let inherited = env::var_os("PATH").unwrap();
    let path = env::split_paths(&inherited).filter(|folder| !folder.join("cargo").exists());
    let mut command = isolated(program.as_ref());
    command.current_dir(tree.path()).env("PATH", env::join_paths(path).unwrap());
    let wheels = env::var("WHEELS").expect("run these tests with scripts/e2e");
    command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", wheels);
    command
}

#[test]
fn pip_installs_a_program_that_migrates() {
    let (home, tree) = (Tree::empty(), Tree::copy_of("examples/inference"));
    offline("python3", &home).args(["-m", "venv", "."]).run().success();
    offline(home.join("bin/pip"), &home).args(["install", "gpu2dra"]).run().success();
    let installed = offline(home.join("bin/gpu2dra"), &tree).run().success().stdout;
    assert!(installed.contains("+kind: ResourceClaimTemplate"), "{installed}");
    assert_eq!(installed, tree.run(&[]).stdout);
}

#[test]
fn pre_commit_needs_no_rust() {
    let hooks = Tree::empty();
    for file in [".pre-commit-hooks.yaml", "pyproject.toml"] {
        hooks.write(file, source(file));
    }
    let (tree, cache) = (Tree::copy_of("examples/inference"), Tree::empty());
    let ids = json!([{"id": "gpu2dra"}, {"id": "gpu2dra-write"}]);
    let repository = json!({"repo": hooks.path(), "rev": hooks.commit("Release"), "hooks": ids});
    tree.write(".pre-commit-config.yaml", json!({"repos": [repository]}).to_string());
    tree.commit("Start");
    let run = || {
        let mut pre_commit = offline("pre-commit", &tree);
        pre_commit.env("PRE_COMMIT_HOME", cache.path()).args(["run", "--all-files"]).run()
    };
    let first = run().exits(1);
    assert!(
        first.stdout.contains("legacy-limit") && first.stdout.contains("files were modified"),
        "{first}"
    );
    assert_eq!(run().success().stdout.matches("Passed").count(), 2);
}

/// A release on loopback, whose program prints `released`.
struct Release {
    files: Tree,
    archive: String,
    server: Arc<Server>,
}

impl Release {
    fn new() -> Self {
        let name = format!("gpu2dra-{}-unknown-linux-musl", env::consts::ARCH);
        let (files, archive) = (Tree::empty(), format!("{name}.tar.gz"));
        files.write(format!("{name}/bin/gpu2dra"), "#!/bin/sh\necho released\n");
        files.write("COMMIT", format!("{COMMIT}\n"));
        let pack = format!(
            "chmod +x {name}/bin/* && tar -czf {archive} {name} && sha256sum COMMIT {archive} >SHA256SUMS"
        );
        isolated("sh").current_dir(files.path()).args(["-c", &pack]).run().success();

        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let (serving, folder) = (server.clone(), files.path().to_owned());
        thread::spawn(move || {
            for request in serving.incoming_requests() {
                let name = request.url().strip_prefix(&format!("/releases/download/{TAG}/"));
                let file = name.and_then(|name| fs::read(folder.join(name)).ok());
                let missing = || Response::from_data([]).with_status_code(404);
                request.respond(file.map_or_else(missing, Response::from_data)).ok();
            }
        });
        Self { files, archive, server }
    }

    fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    fn swap_archive(&self) {
        self.files
            .write(&self.archive, [self.files.files()[&self.archive].as_slice(), &[0]].concat());
    }

    fn remove_archive(&self) {
        fs::remove_file(self.files.join(&self.archive)).unwrap();
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn bash(script: &str) -> Command {
    let mut bash = isolated("bash");
    bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]);
    bash
}

/// Runs the action's first step. The tree is the runner's: `path` and `output` are what the step has set.
fn download(release: &Release, revision: &str) -> (Output, Tree) {
    let action = parse(&source("action.yml")).remove(0);
    let runner = Tree::with(&[("path", ""), ("output", "")]);
    let output = bash(&text(&action["runs"]["steps"][0]["run"]))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .envs([("REPOSITORY", release.url()), ("REF", revision.to_owned())])
        .envs([("GITHUB_PATH", runner.join("path")), ("GITHUB_OUTPUT", runner.join("output"))])
        .env("RUNNER_TEMP", runner.path())
        .run();
    (output, runner)
}

#[test]
fn the_action_downloads_a_release_and_builds_only_where_there_is_none() {
    let release = Release::new();
    for revision in [TAG, COMMIT] {
        let (output, runner) = download(&release, revision);
        output.success();
        let program = Path::new(runner.read("path").trim()).join("gpu2dra");
        assert_eq!(isolated(program).run().stdout, "released\n");
        assert_eq!(runner.read("output"), "");
    }
    let asks_for_a_build = |revision| {
        let (output, runner) = download(&release, revision);
        output.success();
        assert_eq!([runner.read("path"), runner.read("output")], ["", "missing=true\n"]);
    };
    asks_for_a_build("main");

    release.swap_archive();
    let (output, runner) = download(&release, TAG);
    assert!(output.exits(1).stderr.contains("does not match SHA256SUMS"));
    assert_eq!(Vec::from_iter(runner.files().into_values()), [[], []] as [[u8; 0]; 2]);

    release.remove_archive();
    asks_for_a_build(TAG);
}

#[test]
fn the_gitlab_job_downloads_a_release_and_builds_only_where_there_is_none() {
    let (release, scratch) = (Release::new(), Tree::empty());
    let job = parse(&source("examples/ci/gitlab-ci.yml")).remove(0)["gpu2dra"].take();
    assert_eq!(job["variables"]["GPU2DRA_TAG"], TAG);
    let install = String::from_iter(items(&job["before_script"]).iter().map(text));
    let run = || {
        bash(&format!("cargo() {{ echo built; exit; }}\n{install}\ngpu2dra"))
            .envs([("GPU2DRA_REPOSITORY", release.url()), ("GPU2DRA_TAG", TAG.into())])
            .env("TMPDIR", scratch.path())
            .run()
    };
    assert!(run().success().stdout.ends_with("released\n"));
    release.swap_archive();
    assert!(run().exits(1).stdout.ends_with("FAILED\n"));
    release.remove_archive();
    assert_eq!(run().success().stdout, "built\n");
}
