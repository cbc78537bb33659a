//! The files of the repository, as every deployer's module reads them.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::checkout::{Checkout, Likeness};
use super::release::Written;
use crate::config::Config;
use crate::model::{Data, Unknown};
use crate::render::bundle;
use crate::render::kustomize::{Address, Graph, Workspace};
use crate::repository::{KUSTOMIZATION_NAMES, Repository, Topics};
use crate::text::Span;

pub struct Reader<'a> {
    pub repository: &'a Repository,
    pub workspace: Workspace<'a>,
    pub graph: Graph,
    pub checkout: Checkout,
    /// The objects of the files that mention a deployer, as they are written.
    pub declared: Vec<(Address, Arc<Value>)>,
    /// The files that do not parse and may deploy further folders, such as a chart's templates.
    pub hidden_deployers: Vec<Arc<Path>>,
    /// Argo CD's plugins, which are read when an Application names one.
    pub plugins: OnceCell<Vec<Value>>,
    /// Positions in `declared`, by kind and name.
    positions: HashMap<(String, String), Vec<usize>>,
}

impl<'a> Reader<'a> {
    pub fn new(repository: &'a Repository, config: &'a Config) -> Self {
        // Unlike a template of a manifest, such as `app.yaml.j2`.
        let is_applied = |path: &&Arc<Path>| {
            has_extension(path, &["yaml", "yml", "json"]) || path.ends_with("Kustomization")
        };
        let paths = repository.files_with(Topics::DEPLOYER);
        let paths = Vec::from_iter(paths.filter(is_applied));
        let mut reader = Self {
            repository,
            workspace: Workspace::new(repository, &config.catalog),
            graph: if paths.is_empty() {
                Graph::default()
            } else {
                Graph::read(repository, &|_| false)
            },
            checkout: Checkout::of(repository.root()),
            declared: Vec::new(),
            hidden_deployers: Vec::new(),
            plugins: OnceCell::new(),
            positions: HashMap::new(),
        };
        paths.into_iter().for_each(|path| reader.declare(path));
        reader
    }

    fn declare(&mut self, path: &Arc<Path>) {
        let Some(documents) = self.workspace.documents(path) else {
            tracing::debug!(
                "{}: it does not parse, so it is not read as a deployer",
                path.display()
            );
            let may_deploy = self.repository.read(path).is_ok_and(|file| {
                ["kind: Application", "kind: Kustomization"].iter().any(|it| file.text.contains(it))
            });
            self.hidden_deployers.extend(may_deploy.then(|| path.clone()));
            return;
        };
        for document in documents {
            for member in bundle::members(&self.workspace.get(&document), self.workspace.catalog) {
                let address = document.join(&member);
                let object = self.workspace.get(&address);
                let key = (object["kind"].text().to_owned(), object.name().to_owned());
                self.positions.entry(key).or_default().push(self.declared.len());
                self.declared.push((address, object));
            }
        }
    }

    /// In any namespace and cluster.
    pub fn declared_as<'s>(
        &'s self,
        kind: &str,
        name: &str,
    ) -> impl Iterator<Item = &'s (Address, Arc<Value>)> + use<'s, 'a> {
        let positions = self.positions.get(&(kind.to_owned(), name.to_owned()));
        positions.into_iter().flatten().map(|position| &self.declared[*position])
    }

    /// What `path` in a Git source leads to, if that source is this repository. Without a remote to
    /// compare with, it counts that the path exists, unless it is the root, which always does.
    pub fn local(&self, source: Likeness, path: &str) -> Option<PathBuf> {
        let found = self.repository.resolve(Path::new(""), self.checkout.relative(path))?;
        let is_root = found.as_os_str().is_empty();
        (source == Likeness::Same || source == Likeness::Undecided && !is_root).then_some(found)
    }

    pub fn kustomization_in(&self, folder: &Path) -> Option<Arc<Path>> {
        let paths = KUSTOMIZATION_NAMES.iter().map(|name| folder.join(name));
        paths.map(Arc::from).find(|path: &Arc<Path>| self.graph.is_kustomization(path))
    }

    pub fn is_chart(&self, folder: &Path) -> bool {
        self.repository.has(&folder.join("Chart.yaml"))
    }

    /// For YAML inside a string, the string.
    pub fn written(&self, address: &Address) -> Option<Written> {
        let file = self.workspace.original(&address.file)?;
        let at = address.inline.as_ref().map_or(&address.part, |(string, _)| string).clone();
        let document = file.documents.get(address.document)?.span;
        Some(Written { file: file.source.clone(), document, at })
    }

    /// The whole file, if it is a template that is YAML only once it has run.
    pub fn declaration(&self, address: &Address) -> Option<Written> {
        self.written(address).or_else(|| {
            let file = self.repository.read(&address.file).ok()?;
            Some(Written {
                document: Span::new(0, file.text.len()),
                file,
                at: address.part.clone(),
            })
        })
    }

    pub fn unknown(
        &self,
        address: &Address,
        cause: impl Into<Cow<'static, str>>,
        help: impl Into<Cow<'static, str>>,
    ) -> Unknown {
        let location = Some(self.workspace.location(address));
        Unknown { cause: cause.into(), help: help.into(), location }
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

/// A string or a number as text, unless it is empty.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Whether a variable or a template action is left in it.
pub fn has_placeholder(text: &str) -> bool {
    text.contains("${") || text.contains("{{")
}
