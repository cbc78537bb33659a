//! The repository as it is in a commit. Only the files that differ are read from git.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::Config;
use crate::git::{Git, Kind, Tracked};
use crate::repository::{Format, MAX_FILE_SIZE, Repository, Topics};
use crate::text::SourceFile;

pub fn at(repository: &Repository, config: &Config, git: &Git, commit: &str) -> Result<Repository> {
    let tracked = git.tracked(commit)?;
    let differing: HashSet<PathBuf> =
        git.differing(&[commit])?.into_iter().map(PathBuf::from).collect();
    let is_searched = |path: &Path| {
        let is_known = Format::of(path) != Format::Other && !config.exclude.matches(path);
        is_known || repository.mentions(path, Topics::ANYTHING)
    };
    let is_wanted = |file: &&Tracked| {
        file.kind == Kind::File && differing.contains(&file.path) && is_searched(&file.path)
    };
    let (mut blobs, mut files) = (git.blobs()?, Vec::new());
    for file in tracked.iter().filter(is_wanted) {
        let Some(bytes) = blobs.read(file, MAX_FILE_SIZE)? else { continue };
        // What cannot be decoded stays as the work tree has it.
        files.extend(SourceFile::decode(file.path.as_path().into(), bytes));
    }
    let of_kind =
        |kind| tracked.iter().filter(move |file| file.kind == kind).map(|file| &*file.path);
    let present: HashSet<&Path> = of_kind(Kind::File).collect();
    let submodules: HashSet<&Path> = of_kind(Kind::Submodule).collect();
    let is_present = |path: &Path| {
        present.contains(path) || path.ancestors().any(|folder| submodules.contains(folder))
    };
    Ok(repository.with_files(files).retaining(is_present))
}
