//! A parsed TypeScript file, as a tree that can be walked in both directions.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use tree_sitter::{Language, Parser};

use super::names::NameIndex;
use crate::model::Location;
use crate::text::{Encoding, SourceFile, Span};

const MAX_DEPTH: usize = 256;

static TYPESCRIPT: LazyLock<Language> =
    LazyLock::new(|| tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into());
static TSX: LazyLock<Language> = LazyLock::new(|| tree_sitter_typescript::LANGUAGE_TSX.into());

pub struct SyntaxError {
    pub span: Span,
    pub cause: &'static str,
}

pub struct Module {
    /// Relative to the repository, with `/` between its parts.
    pub path: String,
    pub file: Arc<SourceFile>,
    /// The first fault. The rest of the tree is then the parser's best guess.
    pub error: Option<SyntaxError>,
    pub comments: Vec<Span>,
    slots: Vec<Slot>,
    words: HashMap<String, Vec<usize>>,
    pub(super) names: OnceLock<NameIndex>,
}

struct Slot {
    kind: &'static str,
    field: Option<&'static str>,
    named: bool,
    /// Spares `field` a search through the many children of a block or a list.
    has_fields: bool,
    span: Span,
    parent: Option<usize>,
    children: Vec<usize>,
}

impl Module {
    pub fn of_text(path: &str, text: String) -> Self {
        Self::parse(Arc::new(SourceFile::new(Path::new(path).into(), text, Encoding::Utf8)))
    }

    pub fn parse(file: Arc<SourceFile>) -> Self {
        let path = slashed(&file.path);
        let language: &'static Language = if path.ends_with(".tsx") { &TSX } else { &TYPESCRIPT };
        let mut parser = Parser::new();
        parser.set_language(language).expect("the grammar is built for this tree-sitter");
        let tree = parser.parse(&file.text, None).expect("parsing is never cancelled");
        let mut module = Self {
            path,
            file,
            error: None,
            comments: Vec::new(),
            slots: Vec::new(),
            words: HashMap::new(),
            names: OnceLock::new(),
        };
        module.copy(language, &mut tree.walk(), None, 0);

        module
    }

    pub fn text(&self) -> &str {
        &self.file.text
    }

    fn copy(
        &mut self,
        language: &'static Language,
        cursor: &mut tree_sitter::TreeCursor,
        parent: Option<usize>,
        depth: usize,
    ) {
        let node = cursor.node();
        let span = Span { start: node.start_byte(), end: node.end_byte() };
        let kind = language.node_kind_for_id(node.kind_id()).unwrap_or("ERROR");
        if kind == "comment" {
            return self.comments.push(span);
        }
        if node.is_error() || node.is_missing() {
            self.error.get_or_insert(SyntaxError { span, cause: "this is not valid TypeScript" });
        }
        let index = self.slots.len();
        let field = cursor.field_id().and_then(|id| language.field_name_for_id(id.get()));
        self.slots.push(Slot {
            kind,
            field,
            named: node.is_named(),
            has_fields: false,
            span,
            parent,
            children: Vec::new(),
        });
        if let Some(parent) = parent {
            self.slots[parent].children.push(index);
            self.slots[parent].has_fields |= field.is_some();
        }
        if kind.contains("identifier") && node.child_count() == 0 {
            self.words.entry(span.of(&self.file.text).to_owned()).or_default().push(index);
        }
        if depth == MAX_DEPTH {
            self.error.get_or_insert(SyntaxError {
                span,
                cause: "the code is nested deeper than 256 levels",
            });
        } else if cursor.goto_first_child() {
            self.copy(language, cursor, Some(index), depth + 1);
            while cursor.goto_next_sibling() {
                self.copy(language, cursor, Some(index), depth + 1);
            }
            cursor.goto_parent();
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node { module: self, index: 0 }
    }

    /// Every node but for keywords and punctuation, in source order.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.root().descendants()
    }

    /// The words that are spelt `word` inside `scope`.
    pub(super) fn words_in<'p>(&'p self, word: &str, scope: Node<'p>) -> Vec<Node<'p>> {
        let all = self.words.get(word).map_or(&[][..], Vec::as_slice);
        let (from, last) = (all.partition_point(|at| *at < scope.index), scope.last_index());
        all[from..].iter().take_while(|at| **at <= last).map(|at| self.node(*at)).collect()
    }

    /// Every identifier or property name that is spelt `word`.
    pub fn words(&self, word: &str) -> impl Iterator<Item = Node<'_>> + use<'_> {
        self.words.get(word).into_iter().flatten().map(|&index| Node { module: self, index })
    }

    pub(super) fn node(&self, index: usize) -> Node<'_> {
        Node { module: self, index }
    }

    /// Each distinct identifier and property name.
    pub fn vocabulary(&self) -> impl Iterator<Item = &str> {
        self.words.keys().map(String::as_str)
    }
}

#[derive(Clone, Copy)]
pub struct Node<'p> {
    pub module: &'p Module,
    /// Nodes are numbered in source order, each before those inside it.
    pub(super) index: usize,
}

/// Tells a node from every other, as the key of a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

impl<'p> Node<'p> {
    pub fn id(self) -> NodeId {
        NodeId(std::ptr::from_ref(self.slot()).addr())
    }

    fn slot(self) -> &'p Slot {
        &self.module.slots[self.index]
    }

    fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub fn kind(self) -> &'static str {
        self.slot().kind
    }

    pub fn is(self, kind: &str) -> bool {
        self.kind() == kind
    }

    /// Whether this node is the named field of its parent.
    pub fn plays(self, field: &str) -> bool {
        self.slot().field == Some(field)
    }

    pub fn span(self) -> Span {
        self.slot().span
    }

    pub fn text(self) -> &'p str {
        self.span().of(self.module.text())
    }

    pub fn location(self) -> Location {
        Location::new(&self.module.file, self.span())
    }

    pub fn parent(self) -> Option<Self> {
        self.slot().parent.map(|index| self.at(index))
    }

    pub fn parent_of_kind(self, kind: &str) -> Option<Self> {
        self.parent().filter(|parent| parent.is(kind))
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    /// All children, keywords and punctuation included.
    pub fn tokens(self) -> impl DoubleEndedIterator<Item = Self> {
        self.slot().children.iter().map(move |&index| self.at(index))
    }

    pub fn children(self) -> impl DoubleEndedIterator<Item = Self> {
        self.tokens().filter(|node| node.slot().named)
    }

    pub fn first(self) -> Option<Self> {
        self.children().next()
    }

    pub fn child(self, kind: &str) -> Option<Self> {
        self.tokens().find(|node| node.is(kind))
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.slot().has_fields.then(|| self.tokens().find(|node| node.plays(name)))?
    }

    /// This node and the named nodes inside it, in source order.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.through(self)
    }

    /// The named nodes from this one to the end of `last`, in source order.
    pub fn through(self, last: Self) -> impl Iterator<Item = Self> {
        let indices = self.index..=last.last_index();
        indices.map(move |index| self.at(index)).filter(|node| node.slot().named)
    }

    /// The number of the last node inside this one.
    pub(super) fn last_index(self) -> usize {
        self.tokens().next_back().map_or(self.index, Self::last_index)
    }

    pub fn contains(self, other: Self) -> bool {
        self == other || (self.index < other.index && other.ancestors().any(|it| it == self))
    }

    /// Whether this node ends before the other starts, in one file.
    pub fn precedes(self, other: Self) -> bool {
        std::ptr::eq(self.module, other.module) && self.span().end <= other.span().start
    }

    /// The nodes that hold this one, up to but without `outer`.
    pub fn ancestors_within(self, outer: Self) -> impl Iterator<Item = Self> {
        self.ancestors().take_while(move |node| *node != outer && self != outer)
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && std::ptr::eq(self.module, other.module)
    }
}

impl Eq for Node<'_> {}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} `{}`", self.kind(), self.text())
    }
}

/// With `/` between its parts on every system.
pub fn slashed(path: &Path) -> String {
    path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}
