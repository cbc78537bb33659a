//! The parsed files of the repository's cdk8s programs, and the files that they import unparsed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::generated::{HelperFile, Stamp, is_generated};
use super::graph::ImportGraph;
use super::interpreter::{External, Program, resolve};
use super::manifest;
use crate::repository::{Format, Repository, Topics};
use crate::syntax::typescript::{Module, slashed};
use crate::text::SourceFile;

pub struct Project {
    pub program: Program,
    /// What `cdk8s import` wrote, by path without the extension.
    generated: BTreeMap<String, Arc<SourceFile>>,
    /// Each `imports/k8s` that has yet to be generated, with the minor version that it will have.
    promised: BTreeMap<String, u8>,
    /// The helpers of earlier runs, by path without the extension.
    pub helpers: BTreeMap<String, HelperFile>,
}

impl Project {
    /// `None` if no cdk8s program has to do with accelerators or claims.
    pub fn load(repository: &Repository) -> Option<Self> {
        let mut mentions = repository.files_with(Topics::ACCELERATOR | Topics::DRA);
        // A resource name that is computed mentions no vendor, so any cdk8s project may have one.
        let is_wanted = mentions.any(|path| Format::of(path) == Format::TypeScript)
            || manifest::has_project(repository);
        is_wanted.then_some(())?;
        let graph = ImportGraph::read(repository)?;
        let relevant: Vec<_> =
            graph.relevant(repository).into_iter().map(|index| &graph.files[index]).collect();
        let sources = relevant
            .par_iter()
            .filter(|file| !file.is_opaque)
            .filter_map(|file| repository.read(&file.path).ok());
        let modules: Vec<_> = sources.map(|file| Arc::new(Module::parse(file))).collect();
        let (generated, promised, helpers) = Default::default();
        let mut project = Self {
            program: Program::new(modules, graph.aliases.clone()),
            generated,
            promised,
            helpers,
        };
        for file in graph.files.iter().filter(|file| file.is_opaque) {
            repository.read(&file.path).into_iter().for_each(|file| project.add_opaque(file));
        }
        for stem in relevant.iter().flat_map(|file| file.targets(&graph.aliases)).flatten() {
            project.find_unlisted(repository, stem);
        }
        (!project.program.modules.is_empty()).then_some(project)
    }

    /// Generated classes are often hidden from git, or not there at all.
    fn find_unlisted(&mut self, repository: &Repository, stem: String) {
        let path = format!("{stem}.ts");
        if repository.has(Path::new(&path))
            || self.generated.contains_key(&stem)
            || self.promised.contains_key(&stem)
        {
            return;
        }
        match repository.resolve(Path::new(""), &path).and_then(|path| repository.read(&path).ok())
        {
            Some(file) => self.add_opaque(file),
            None if stem.ends_with("k8s") => self.promised.extend(
                manifest::imported_version(repository, Path::new(&path))
                    .map(|version| (stem, version)),
            ),
            None => {}
        }
    }

    fn add_opaque(&mut self, file: Arc<SourceFile>) {
        let stem = resolve::stem(&slashed(&file.path)).to_owned();
        self.program.add_unparsed(&stem);
        if let Some(stamp) = Stamp::of(&file.text) {
            self.helpers.insert(stem, HelperFile { stamp, file });
        } else if is_generated(&file) {
            self.generated.insert(stem, file);
        }
    }

    /// The project with other contents for some of its files, and with new helpers.
    pub fn with_files(&self, files: impl IntoIterator<Item = SourceFile>) -> Self {
        let mut files: BTreeMap<_, _> =
            files.into_iter().map(|file| (file.path.clone(), Arc::new(file))).collect();
        let modules =
            self.program.modules.iter().map(|module| match files.remove(&module.file.path) {
                Some(file) => Arc::new(Module::parse(file)),
                None => module.clone(),
            });
        let mut project = Self {
            program: self.program.with_modules(modules.collect()),
            generated: self.generated.clone(),
            promised: self.promised.clone(),
            helpers: self.helpers.clone(),
        };
        files.into_values().for_each(|file| project.add_opaque(file));
        project
    }

    /// Whether the limits in this file are found by following them.
    pub fn covers(&self, path: &Path) -> bool {
        let path = slashed(path);
        self.helpers.contains_key(resolve::stem(&path)) || self.program.has(&path)
    }

    pub fn generated(&self, external: &External) -> Option<&SourceFile> {
        self.generated.get(external.module.strip_prefix("./")?).map(|file| &**file)
    }

    pub fn promised(&self, external: &External) -> Option<u8> {
        self.promised.get(external.module.strip_prefix("./")?).copied()
    }

    /// With its path, without the extension.
    pub fn helper(&self, external: &External) -> Option<(&String, &HelperFile)> {
        self.helpers.get_key_value(external.module.strip_prefix("./")?)
    }
}
