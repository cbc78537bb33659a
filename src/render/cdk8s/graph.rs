//! Which TypeScript files import which, found without parsing them.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use regex::Regex;

use super::generated::{Stamp, is_generated};
use super::interpreter::resolve;
use super::interpreter::resolve::Aliases;
use crate::repository::{Format, Repository, Topics};
use crate::syntax::typescript::{slashed, specifiers};

/// A computed key or JSON pointer after `limits`, or the end of a resource name without its vendor.
static COMPUTED_RESOURCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)[lL]imits(?:[ -:<-~\s]{0,200}\]\s*:|!?\[|/\$\{|/["']\s*\+)|[}"'`][a-z.]*(?:/|~1)gpu"#)
        .expect("a valid pattern")
});

pub(super) struct ImportGraph {
    pub files: Vec<ImportingFile>,
    pub aliases: Vec<Aliases>,
    imports: Vec<Vec<usize>>,
    importers: Vec<Vec<usize>>,
}

pub(super) struct ImportingFile {
    pub path: Arc<Path>,
    specifiers: Vec<String>,
    /// Generated classes and helpers, which are imported but not parsed.
    pub is_opaque: bool,
    may_compute_resource: bool,
}

impl ImportingFile {
    fn uses_cdk8s(&self) -> bool {
        self.specifiers.iter().any(|it| {
            it.trim_start_matches("npm:").starts_with("cdk8s")
                || resolve::stem(it).ends_with("imports/k8s")
        })
    }

    /// Where each of its imports may lead, without an extension.
    pub fn targets<'a>(&'a self, aliases: &'a [Aliases]) -> impl Iterator<Item = Vec<String>> + 'a {
        let from = slashed(&self.path);
        self.specifiers.iter().map(move |specifier| resolve::stems(&from, specifier, aliases))
    }
}

impl ImportGraph {
    /// `None` if no file imports cdk8s.
    pub fn read(repository: &Repository) -> Option<Self> {
        let is_source = |path: &&Arc<Path>| {
            Format::of(path) == Format::TypeScript && !path.to_string_lossy().ends_with(".d.ts")
        };
        let paths: Vec<_> = repository.files().filter(is_source).collect();
        let describe = |path: &Arc<Path>| {
            let file = repository.read(path).ok()?;
            let is_opaque = is_generated(&file) || Stamp::of(&file.text).is_some();
            let specifiers = if is_opaque {
                vec!["cdk8s".to_owned()]
            } else {
                specifiers(&file.text).map(str::to_owned).collect()
            };
            let may_compute_resource = !is_opaque && COMPUTED_RESOURCE.is_match(&file.text);
            Some(ImportingFile { path: path.clone(), specifiers, is_opaque, may_compute_resource })
        };
        let files: Vec<ImportingFile> = paths.into_par_iter().filter_map(describe).collect();
        files.iter().any(ImportingFile::uses_cdk8s).then(|| Self::link(files, aliases(repository)))
    }

    fn link(files: Vec<ImportingFile>, aliases: Vec<Aliases>) -> Self {
        let stem = |file: &ImportingFile| resolve::stem(&slashed(&file.path)).to_owned();
        let by_stem: HashMap<String, usize> = files.iter().map(stem).zip(0..).collect();
        let resolved = |file: &ImportingFile| {
            file.targets(&aliases)
                .filter_map(|stems| stems.iter().find_map(|stem| by_stem.get(stem).copied()))
                .collect()
        };
        let imports: Vec<Vec<usize>> = files.iter().map(resolved).collect();
        let mut importers = vec![Vec::new(); files.len()];
        for (importer, imported) in imports.iter().enumerate() {
            imported.iter().for_each(|&file| importers[file].push(importer));
        }
        Self { files, aliases, imports, importers }
    }

    /// The files that can bear on the cdk8s objects that have to do with accelerators or claims.
    pub fn relevant(&self, repository: &Repository) -> BTreeSet<usize> {
        let all = || 0..self.files.len();
        let cdk8s = reach(&self.importers, all().filter(|&file| self.files[file].uses_cdk8s()));
        let mentions = |&file: &usize| {
            self.files[file].may_compute_resource
                || !self.files[file].is_opaque
                    && repository
                        .mentions(&self.files[file].path, Topics::ACCELERATOR | Topics::DRA)
        };
        let helpers = all().filter(|&file| {
            self.files[file].is_opaque
                && repository.read(&self.files[file].path).is_ok_and(|it| !is_generated(&it))
        });
        let users = reach(&self.importers, all().filter(mentions).chain(helpers));
        let used = reach(&self.imports, users.intersection(&cdk8s).copied());
        // Whoever else uses one of these constructs may patch it.
        let constructs = used
            .iter()
            .copied()
            .filter(|file| cdk8s.contains(file) && !self.files[*file].is_opaque);
        reach(&self.imports, reach(&self.importers, constructs))
    }
}

fn reach(edges: &[Vec<usize>], from: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
    let (mut pending, mut reached) = (Vec::from_iter(from), BTreeSet::new());
    while let Some(file) = pending.pop() {
        if reached.insert(file) {
            pending.extend(&edges[file]);
        }
    }
    reached
}

fn aliases(repository: &Repository) -> Vec<Aliases> {
    let read = |path: &str| {
        Some(repository.read(&repository.resolve(Path::new(""), path)?).ok()?.text.clone())
    };
    let of_file = |path: &Arc<Path>| match path.file_name()?.to_str()? {
        "tsconfig.json" => Some(Aliases::of_tsconfig(&slashed(path), &read)),
        "package.json" => Aliases::of_package(&slashed(path), &repository.read(path).ok()?.text),
        _ => None,
    };
    repository.files().filter_map(of_file).collect()
}
