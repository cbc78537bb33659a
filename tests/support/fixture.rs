//! The folders `fixtures/AREA/NAME`: `input/`, and optionally `args` and `judge.toml`.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs};

use regex::Regex;
use serde::Deserialize;

use super::judge::Judge;
use super::process::{Output, Run};
use super::tree::{Files, Tree};

pub struct Fixture {
    /// `AREA/NAME`.
    pub name: String,
    pub folder: PathBuf,
}

/// What `judge.toml` permits beyond a plain migration.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Allowances {
    /// Patterns for further lines that may be removed or rewritten.
    pub may_rewrite: Vec<String>,
    #[serde(flatten)]
    pub judge: Judge,
}

/// What `gpu2dra --write` printed for a fixture, and left on the disk.
pub struct Written {
    pub output: Output,
    pub files: Files,
    modes: BTreeMap<String, Permissions>,
}

impl Written {
    /// A fresh copy.
    pub fn tree(&self) -> Tree {
        let tree = Tree::empty();
        for (path, bytes) in &self.files {
            tree.write(path, bytes);
            fs::set_permissions(tree.join(path), self.modes[path].clone()).unwrap();
        }
        tree
    }
}

impl Fixture {
    pub fn named(name: &str) -> Self {
        let folder = root().join(name);
        assert!(folder.join("input").is_dir(), "fixtures/{name} has no input folder");
        Self { name: name.to_owned(), folder }
    }

    /// Every fixture whose name contains `$FIXTURE`, if that is set.
    pub fn all() -> Vec<Self> {
        let filter = env::var("FIXTURE").unwrap_or_default();
        let names = folders(&root()).into_iter().flat_map(|area| {
            folders(&root().join(&area)).into_iter().map(move |name| format!("{area}/{name}"))
        });
        names.filter(|name| name.contains(&filter)).map(|name| Self::named(&name)).collect()
    }

    /// The same, in one area. Never empty, so that a loop over it cannot pass by doing nothing.
    pub fn in_area(area: &str) -> Vec<Self> {
        let mut fixtures = Self::all();
        fixtures.retain(|fixture| fixture.name.starts_with(&format!("{area}/")));
        assert!(!fixtures.is_empty(), "no fixture in fixtures/{area} matches");
        fixtures
    }

    /// The words of `args`. Quotes keep a word with spaces together.
    pub fn args(&self) -> Vec<String> {
        let word = Regex::new(r#"'([^']*)'|"([^"]*)"|(\S+)"#).unwrap();
        let text = self.optional("args");
        word.captures_iter(&text).map(|found| found.extract::<1>().1[0].to_owned()).collect()
    }

    /// The arguments that shape the migration, without those that pick a mode or a format.
    pub fn migration_args(&self) -> Vec<String> {
        let mut args = self.args();
        if let Some(index) = args.iter().position(|arg| arg == "--format") {
            args.drain(index..index + 2);
        }
        args.retain(|arg| arg != "--check" && !arg.starts_with("--format="));
        args
    }

    pub fn allowances(&self) -> Allowances {
        toml::from_str(&self.optional("judge.toml")).expect("a valid judge.toml")
    }

    /// A fresh copy of the input.
    pub fn tree(&self) -> Tree {
        Tree::copy_of(self.folder.join("input"))
    }

    /// Many tests start from the migration, so it runs once for each fixture.
    pub fn written(&self) -> Arc<Written> {
        static ALL: Mutex<BTreeMap<String, Arc<OnceLock<Arc<Written>>>>> =
            Mutex::new(BTreeMap::new());
        let write = || {
            let tree = self.tree();
            let output = tree.command(&self.migration_args()).arg("--write").run();
            let files = tree.files();
            let modes = files.keys().map(|path| (path.clone(), tree.mode(path))).collect();
            Arc::new(Written { output, files, modes })
        };
        let once = ALL.lock().unwrap().entry(self.name.clone()).or_default().clone();
        once.get_or_init(write).clone()
    }

    /// A fresh copy after a successful `gpu2dra --write`.
    pub fn migrated(&self) -> Tree {
        let written = self.written();
        written.output.clone().success();
        written.tree()
    }

    fn optional(&self, file: &str) -> String {
        let path = self.folder.join(file);
        if path.exists() { fs::read_to_string(path).unwrap() } else { String::new() }
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

fn folders(parent: &Path) -> Vec<String> {
    let entries = fs::read_dir(parent).unwrap().map(Result::unwrap);
    let folders = entries.filter(|entry| entry.path().is_dir());
    let mut names: Vec<_> = folders.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
