//! A temporary repository to run gpu2dra in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::process::{self, Output, Run};

/// Contents by relative path, with `/` between folders.
pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Tree {
    root: PathBuf,
    _folder: TempDir,
}

impl Tree {
    pub fn empty() -> Self {
        let folder = TempDir::with_prefix("gpu2dra-test-").unwrap();
        Self { root: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let tree = Self::empty();
        for (path, text) in files {
            tree.write(path, text);
        }
        tree
    }

    /// Copies a folder, given relative to the crate or as an absolute path.
    pub fn copy_of(folder: impl AsRef<Path>) -> Self {
        let (source, tree) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), Self::empty());
        for path in files_below(&source) {
            fs::create_dir_all(tree.join(&path).parent().unwrap()).unwrap();
            fs::copy(source.join(&path), tree.join(&path)).unwrap();
        }
        tree
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn mode(&self, path: impl AsRef<Path>) -> fs::Permissions {
        self.join(path).metadata().unwrap().permissions()
    }

    /// Every file outside `.git`.
    pub fn files(&self) -> Files {
        let read = |path: PathBuf| {
            (path.to_string_lossy().replace('\\', "/"), fs::read(self.join(&path)).unwrap())
        };
        files_below(&self.root).into_iter().map(read).collect()
    }

    /// gpu2dra in this folder, for a test that adds variables or standard input.
    pub fn command(&self, args: &[impl AsRef<str>]) -> Command {
        let mut command = process::gpu2dra();
        command.current_dir(&self.root).args(args.iter().map(AsRef::as_ref));
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).run()
    }

    /// Runs git here, with an identity to commit under, and expects it to succeed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> Output {
        self.git_command().args(args).run().success()
    }

    /// Commits everything, on branch `main` of a new repository if need be. Returns the hash.
    pub fn commit(&self, message: &str) -> String {
        if !self.join(".git").exists() {
            self.git(&["init", "--initial-branch=main"]);
        }
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"]).stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn git_apply(&self, diff: impl AsRef<[u8]>) {
        self.git_command().args(["apply", "--allow-empty", "-"]).run_with_stdin(diff).success();
    }

    fn git_command(&self) -> Command {
        let mut git = process::isolated("git");
        git.current_dir(&self.root);
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        // Each commit would start a second process to look for garbage.
        git.args(["-c", "maintenance.auto=false"]);
        git
    }
}

/// Migrates manifests with `gpu2dra - ARGS`, and expects that to succeed.
#[track_caller]
pub fn filter(manifests: &str, args: &[&str]) -> String {
    Tree::empty().command(args).arg("-").run_with_stdin(manifests).success().stdout
}

fn files_below(root: &Path) -> Vec<PathBuf> {
    ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.is_file())
        .map(|path| path.strip_prefix(root).unwrap().to_owned())
        .collect()
}
