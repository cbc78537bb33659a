//! Which files a deployer takes from a folder that has no kustomization, and paths with wildcards.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use globset::GlobBuilder;
use regex::Regex;

use super::checkout::Likeness;
use super::reader::{Reader, has_extension, has_placeholder};
use super::source_ignore::SourceIgnore;
use crate::render::kustomize::Contents;

/// The folder's kustomization, or else what Flux lists in the one that it generates.
pub fn as_flux_reads(reader: &Reader, folder: &Path, ignore: &SourceIgnore) -> Contents {
    if let Some(kustomization) = reader.kustomization_in(folder) {
        return Contents::Kustomization(kustomization);
    }
    let mut listed = BTreeSet::new();
    for file in reader.repository.files_under(folder).filter(|file| !ignore.leaves_out(file)) {
        let between = || file.ancestors().skip(1).take_while(|above| *above != folder);
        let outermost = between().filter_map(|above| reader.kustomization_in(above)).last();
        if outermost.is_some() {
            listed.extend(outermost);
        } else if has_extension(file, &["yaml", "yml"])
            && !between().any(|above| reader.is_chart(above) || above.ends_with(".github"))
        {
            listed.insert(file.clone());
        }
    }
    Contents::Scan(listed.into_iter().collect())
}

/// The folders that a deployer's path may mean. A placeholder that is left in it stands for any name.
pub fn meant_by(reader: &Reader, source: Likeness, path: &str) -> Vec<PathBuf> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\$\{[^}]*\}|\{\{.*?\}\})+").expect("a valid pattern"));
    if !has_placeholder(path) {
        let found = reader.local(source, path);
        return Vec::from_iter(found.filter(|folder| !reader.repository.has(folder)));
    }
    let pattern = PLACEHOLDER.replace_all(path.trim_end_matches('/'), "*");
    if source == Likeness::Other || pattern.chars().all(|letter| "*./".contains(letter)) {
        return Vec::new();
    }
    matching_folders(reader, &pattern).into_iter().collect()
}

/// `*` does not cross a `/`.
pub fn matching_folders(reader: &Reader, pattern: &str) -> BTreeSet<PathBuf> {
    let pattern = reader.checkout.relative(pattern);
    let (start, depth) = (fixed_start(pattern), pattern.components().count());
    let files = reader.repository.files_under(&start);
    let folders = files.filter_map(|file| {
        let below = file.components().count().checked_sub(depth).filter(|below| *below > 0)?;
        file.ancestors().nth(below)
    });
    let is_match = matcher(&pattern.to_string_lossy(), false);
    BTreeSet::from_iter(folders).into_iter().filter(|it| is_match(it)).map(Into::into).collect()
}

/// `pattern` starts at the root of the run.
pub fn matching_files(reader: &Reader, pattern: &Path, crosses_folders: bool) -> Vec<Arc<Path>> {
    let is_match = matcher(&pattern.to_string_lossy(), crosses_folders);
    let start = fixed_start(pattern);
    reader.repository.files_under(&start).filter(|file| is_match(file)).cloned().collect()
}

/// A pattern that is not valid matches nothing.
pub fn matcher(pattern: &str, crosses_folders: bool) -> impl Fn(&Path) -> bool + use<> {
    let glob = GlobBuilder::new(pattern).literal_separator(!crosses_folders).build();
    let matcher = glob.ok().map(|glob| glob.compile_matcher());
    move |path| matcher.as_ref().is_some_and(|matcher| matcher.is_match(path))
}

fn fixed_start(pattern: &Path) -> PathBuf {
    let is_fixed = |name: &&std::ffi::OsStr| !name.to_string_lossy().contains(['*', '?', '[', '{']);
    pattern.iter().take_while(is_fixed).collect()
}
