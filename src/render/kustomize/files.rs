//! The files of a Kustomize tree as they are in the repository, each read and parsed once.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::address::Address;
use super::keys;
use super::stored::StoredValue;
use crate::model::{Data, DataPath, Location};
use crate::repository::{KUSTOMIZATION_NAMES, Repository};
use crate::syntax::yaml::{self, Document};
use crate::text::{SourceFile, Span, lines};

/// A document of up to so many bytes is parsed again to find a node, since a table of its nodes is larger than its data.
const PARSED_AGAIN: usize = 8 << 10;

/// What an entry of `resources`, or any other path in a kustomization, leads to.
#[derive(Clone)]
pub enum Referent {
    Kustomization(Arc<Path>),
    File(Arc<Path>),
}

impl Referent {
    pub fn find(repository: &Repository, folder: &Path, reference: &str) -> Option<Self> {
        if reference.is_empty() || reference.contains('\n') {
            return None;
        }
        let path = repository.resolve(folder, reference)?;
        if repository.has(&path) {
            return Some(Self::File(path.into()));
        }
        let inside = KUSTOMIZATION_NAMES.iter().find_map(|name| repository.resolve(&path, name));
        Some(
            inside.map_or_else(|| Self::File(path.into()), |file| Self::Kustomization(file.into())),
        )
    }

    pub fn path(&self) -> &Arc<Path> {
        let (Self::File(path) | Self::Kustomization(path)) = self;
        path
    }
}

pub fn is_kustomization(path: &Path) -> bool {
    let ends_with = |name: &&str| {
        path.as_os_str().as_encoded_bytes().ends_with(name.as_bytes()) && path.ends_with(name)
    };
    KUSTOMIZATION_NAMES.iter().any(ends_with)
}

/// What a kustomization that does not parse may use: each of its words that names a manifest or a base.
pub fn guess_uses(repository: &Repository, kustomization: &Path) -> Vec<Referent> {
    let Ok(file) = repository.read(kustomization) else { return Vec::new() };
    let folder = kustomization.parent().unwrap_or(Path::new(""));
    let lines = file.text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words =
        lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || ",[]{}\"'#".contains(c)));
    let found = words.filter_map(|word| Referent::find(repository, folder, word));
    found.filter(|used| **used.path() != *kustomization && repository.has(used.path())).collect()
}

pub struct ParsedFile {
    pub source: Arc<SourceFile>,
    /// Those that are not empty.
    pub documents: Vec<ParsedDocument>,
}

pub struct ParsedDocument {
    /// In a kustomization, with normalized keys.
    pub value: StoredValue,
    pub written: StoredValue,
    pub span: Span,
    /// Its section of the file, and its position there.
    section: (Span, usize),
    spans: OnceCell<HashMap<DataPath, NodeSpans>>,
}

#[derive(Clone, Copy)]
struct NodeSpans {
    key: Span,
    value: Option<Span>,
}

impl ParsedFile {
    fn read(repository: &Repository, path: &Path) -> Option<Self> {
        let source = repository.read(path).ok()?;
        let mut documents = Vec::new();
        for section in yaml::sections(&source.text) {
            for (tree, position) in yaml::parse_section(&source.text, section).ok()?.iter().zip(0..)
            {
                let written = StoredValue::from(tree.value().ok()?);
                let value = match is_kustomization(path) {
                    true => keys::normalized(&written.read()).into(),
                    false => written.clone(),
                };
                if !value.read().is_null() {
                    let (section, spans) = ((section, position), OnceCell::new());
                    documents.push(ParsedDocument {
                        value,
                        written,
                        span: tree.span,
                        section,
                        spans,
                    });
                }
            }
        }
        Some(Self { source, documents })
    }

    /// The syntax tree of one document, which is parsed again.
    pub fn tree(&self, document: usize) -> Option<Document<'_>> {
        let (section, position) = self.documents.get(document)?.section;
        yaml::parse_section(&self.source.text, section).ok()?.into_iter().nth(position)
    }

    /// Those of the node at `at`, or of its nearest ancestor.
    fn spans(&self, document: usize, at: &DataPath) -> Option<NodeSpans> {
        let ParsedDocument { written, spans, span, .. } = self.documents.get(document)?;
        let written = written.read();
        let mut at = keys::as_written(&written, at);
        if span.len() <= PARSED_AGAIN {
            let tree = self.tree(document)?;
            while tree.value_span(&at).is_none() {
                at.0.pop()?;
            }
            return Some(NodeSpans { key: tree.locate(&at), value: tree.value_span(&at) });
        }
        let spans = spans.get_or_init(|| {
            let mut spans = HashMap::new();
            if let Some(tree) = self.tree(document) {
                DataPath::walk(&written, &mut |at, _| {
                    let node = NodeSpans { key: tree.locate(at), value: tree.value_span(at) };
                    spans.insert(at.clone(), node);
                });
            }
            spans
        });
        while !spans.contains_key(&at) {
            at.0.pop()?;
        }
        Some(spans[&at])
    }

    /// Where `at` is written below an address, and the extent of what the address stands for.
    pub fn locate(&self, address: &Address, at: &DataPath) -> Option<(Location, Span)> {
        let (document, at) = (self.documents.get(address.document)?, address.part.join(at));
        let spans = |at: &DataPath| self.spans(address.document, at);
        let (span, holder) = match &address.inline {
            None => (spans(&at)?.key, address.part.clone()),
            Some((string, index)) => {
                let NodeSpans { key, value } = spans(string)?;
                let holder = document.value.read();
                let text = string.get(&holder).text();
                let inner = value.and_then(|block| self.locate_in_block(block, text, *index, &at));
                (inner.unwrap_or(key), string.parent())
            }
        };
        let extent = spans(&holder)?.value.filter(|_| !holder.0.is_empty());
        Some((Location::new(&self.source, span), extent.unwrap_or(document.span)))
    }

    /// Only a literal block has the same lines in the file as in its value, which is `text`.
    fn locate_in_block(
        &self,
        block: Span,
        text: &str,
        index: usize,
        at: &DataPath,
    ) -> Option<Span> {
        let file = &self.source.text;
        if !block.of(file).starts_with('|') {
            return None;
        }
        let inner = inline_tree(text, index)?.locate(at);
        let line = (0..=text[..inner.start].matches('\n').count())
            .fold(block.start, |offset, _| lines::next(file, offset));
        let start =
            lines::end(file, line).checked_sub(lines::end(text, inner.start) - inner.start)?;
        Some(Span::new(start, start + inner.len()))
    }
}

/// The syntax tree of a document inside a string. Empty documents do not count.
pub fn inline_tree(text: &str, index: usize) -> Option<Document<'_>> {
    let trees = yaml::parse(text).ok()?.into_iter();
    trees.filter(|tree| tree.value().is_ok_and(|value| !value.is_null())).nth(index)
}

type InlineDocuments = Option<Rc<[StoredValue]>>;

/// Each result is `None` where the text cannot be read.
#[derive(Default)]
pub struct FileCache {
    parsed: RefCell<HashMap<Arc<Path>, Option<Rc<ParsedFile>>>>,
    inline: RefCell<HashMap<String, InlineDocuments>>,
    referents: RefCell<HashMap<std::path::PathBuf, Option<Referent>>>,
}

impl FileCache {
    pub fn parsed(&self, repository: &Repository, path: &Arc<Path>) -> Option<Rc<ParsedFile>> {
        let read = || ParsedFile::read(repository, path).map(Rc::new);
        self.parsed.borrow_mut().entry(path.clone()).or_insert_with(read).clone()
    }

    pub fn inline(&self, text: &str) -> InlineDocuments {
        let parse = || Some(yaml::values(text).ok()?.into_iter().map(StoredValue::from).collect());
        self.inline.borrow_mut().entry(text.to_owned()).or_insert_with(parse).clone()
    }

    pub fn referent(
        &self,
        repository: &Repository,
        folder: &Path,
        reference: &str,
    ) -> Option<Referent> {
        if reference.is_empty() {
            return None;
        }
        let find = || Referent::find(repository, folder, reference);
        self.referents.borrow_mut().entry(folder.join(reference)).or_insert_with(find).clone()
    }
}
