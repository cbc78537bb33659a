//! Finds the repository that each PATH belongs to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::format::KUSTOMIZATION_NAMES;
use crate::config::FILE_NAME;

/// A repository's folder, and the parts of it that were asked for.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub root: PathBuf,
    /// Relative to the root. Empty for a stream.
    pub(super) paths: BTreeSet<PathBuf>,
    /// Whether the rest of the root is context, rather than just a common ancestor.
    pub(super) whole: bool,
    pub(super) working_directory: PathBuf,
    /// Whether every PATH is.
    is_below_working_directory: bool,
}

/// The nearest `gpu2dra.toml` at or above an absolute path.
pub fn find_config(path: &Path) -> Option<PathBuf> {
    path.ancestors().map(|folder| folder.join(FILE_NAME)).find(|file| file.is_file())
}

/// One place for each repository that `paths` lie in.
pub fn locate(paths: &[PathBuf]) -> Result<Vec<Place>> {
    let working_directory =
        Path::new(".").canonicalize().context("cannot find the working directory")?;
    let real = paths.iter().map(|path| real_path(path)).collect::<Result<Vec<_>>>()?;
    let given: BTreeSet<&Path> = real.iter().map(PathBuf::as_path).collect();
    let mut groups: Vec<(Option<PathBuf>, Vec<PathBuf>)> = Vec::new();
    for path in &real {
        // Outside a repository, a PATH within another belongs with that one.
        let outermost = path.ancestors().filter(|above| given.contains(above)).last();
        let root = repository_of(path).or_else(|| unit_above(outermost.unwrap_or(path)));
        match groups.iter_mut().find(|(known, _)| *known == root) {
            Some((_, members)) => members.push(path.clone()),
            None => groups.push((root, vec![path.clone()])),
        }
    }
    let place = |(root, members): (Option<PathBuf>, Vec<PathBuf>)| {
        let whole = root.is_some();
        let root = root.unwrap_or_else(|| common_folder(&members));
        let paths = members
            .iter()
            .filter_map(|member| member.strip_prefix(&root).ok())
            .map(Path::to_owned)
            .collect();
        let is_below_working_directory =
            members.iter().all(|member| member.starts_with(&working_directory));
        let working_directory = working_directory.clone();
        Place { root, paths, whole, working_directory, is_below_working_directory }
    };
    Ok(groups.into_iter().map(place).collect())
}

fn real_path(path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().with_context(|| format!("cannot open {}", path.display()))?;
    ensure!(
        real.is_dir() || real.is_file(),
        "{} is no file or folder; to read a pipe, use `gpu2dra -`",
        path.display()
    );
    Ok(real)
}

fn folders_from(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|folder| folder.is_dir())
}

fn holds(folder: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| folder.join(name).exists())
}

fn repository_of(path: &Path) -> Option<PathBuf> {
    let nearest_with = |name| folders_from(path).find(|folder| holds(folder, &[name]));
    nearest_with(FILE_NAME).or_else(|| nearest_with(".git")).map(Path::to_owned)
}

/// A template or a patch means nothing without the chart or the kustomization above it.
fn unit_above(path: &Path) -> Option<PathBuf> {
    let is_unit = |folder: &&Path| {
        holds(folder, &["Chart.yaml", "cdk8s.yaml"]) || holds(folder, &KUSTOMIZATION_NAMES)
    };
    folders_from(path).take(3).find(is_unit).filter(|unit| *unit != path).map(Path::to_owned)
}

fn common_folder(paths: &[PathBuf]) -> PathBuf {
    let is_common =
        |folder: &&Path| folder.is_dir() && paths.iter().all(|path| path.starts_with(folder));
    paths[0].ancestors().find(is_common).unwrap_or(&paths[0]).to_owned()
}

impl Place {
    pub(super) fn is_on_disk(&self) -> bool {
        !self.paths.is_empty()
    }

    pub(super) fn covers(&self, path: &Path) -> bool {
        // The root, as the empty path, sorts first.
        self.paths.first().is_none_or(|first| first.as_os_str().is_empty())
            || path.ancestors().any(|folder| self.paths.contains(folder))
    }

    pub(super) fn display(&self, path: &Path) -> PathBuf {
        let absolute = self.root.join(path);
        let shared = self
            .working_directory
            .ancestors()
            .zip(0..)
            .find(|(folder, _)| absolute.starts_with(folder));
        match shared.filter(|(_, up)| *up == 0 || self.working_directory.starts_with(&self.root)) {
            Some((folder, up)) => std::iter::repeat_n(Path::new(".."), up)
                .chain(absolute.strip_prefix(folder))
                .collect(),
            None => absolute,
        }
    }

    pub(super) fn diff_name(&self, path: &Path) -> PathBuf {
        if self.is_below_working_directory { self.display(path) } else { path.to_owned() }
    }
}
