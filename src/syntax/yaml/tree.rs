//! The syntax tree of one document.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use granit_parser::ScalarKind;

use super::Style;
use crate::model::{DataPath, Step};
use crate::text::Span;

pub(super) type Id = usize;

/// Up to this many entries, a search of a mapping is quicker than an index.
const SEARCHED: usize = 64;

#[derive(Debug, PartialEq)]
pub struct Document<'a> {
    /// The whole stream, which all spans refer to.
    pub text: &'a str,
    /// From the document's directives or `---` to the next document's.
    pub span: Span,
    /// The `---` that opens it.
    pub marker: Option<Span>,
    pub comments: Vec<Span>,
    pub(super) style: OnceLock<Style>,
    /// The position of each key in the mappings that are too large to search.
    pub(super) key_positions: OnceLock<HashMap<Id, HashMap<String, usize>>>,
    /// Whether a `<<` also overrides the keys above it.
    pub(super) later_merge_wins: bool,
    /// The root comes first.
    pub(super) nodes: Vec<Node<'a>>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Node<'a> {
    /// Without anchor and tag. An empty scalar sits right after its `:` or `-`.
    pub span: Span,
    /// Where its anchor or tag starts, or else its content.
    pub start: usize,
    pub anchored: bool,
    pub kind: Kind<'a>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Kind<'a> {
    /// `typed` is false where quotes or a tag make it a string whatever it looks like.
    Scalar {
        text: Cow<'a, str>,
        style: ScalarKind,
        typed: bool,
    },
    Mapping {
        flow: bool,
        entries: Vec<Child>,
    },
    Sequence {
        flow: bool,
        entries: Vec<Child>,
    },
    Alias(Id),
}

/// A mapping's key and value, or a sequence's item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Child {
    pub key: Option<Id>,
    pub value: Id,
    /// From the key or dash to the end of the value.
    pub span: Span,
    /// Just past the `:` or `-`.
    pub opening: usize,
}

impl<'a> Document<'a> {
    pub(super) const ROOT: Id = 0;

    /// With no nodes yet.
    pub(super) fn empty(text: &'a str, span: Span) -> Self {
        Self {
            text,
            span,
            marker: None,
            comments: Vec::new(),
            style: OnceLock::new(),
            key_positions: OnceLock::new(),
            later_merge_wins: false,
            nodes: Vec::with_capacity((span.len() / 12).min(1 << 16)),
        }
    }

    /// To kubectl, a `<<` overrides the keys above it. To the YAML standard and to kustomize, it does not.
    pub fn read_like_kubectl(self) -> Self {
        Self { later_merge_wins: true, ..self }
    }

    /// The root value's text.
    pub fn content(&self) -> Span {
        Span::new(self.nodes[Self::ROOT].start, self.nodes[Self::ROOT].span.end)
    }

    /// The key or item that `path` leads to, through aliases and merges; failing that, its nearest ancestor.
    pub fn locate(&self, path: &DataPath) -> Span {
        let found = self.follow(path).last();
        found.map_or(self.content(), |entry| self.nodes[entry.key.unwrap_or(entry.value)].span)
    }

    /// The text of the value at `path`. An alias at the end of the path is not followed.
    pub fn value_span(&self, path: &DataPath) -> Option<Span> {
        let entries: Vec<Child> = self.follow(path).collect();
        let id = entries.last().map_or(Self::ROOT, |entry| entry.value);
        (entries.len() == path.0.len()).then(|| self.nodes[id].span)
    }

    /// Entries that a later one hides, each as its key and its whole text.
    pub fn shadowed(&self) -> Vec<(Span, Span)> {
        let mappings = self.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Mapping { entries, .. } => Some(entries),
            _ => None,
        });
        let hidden = mappings
            .flat_map(|entries| self.hidden(entries).into_iter().map(|index| entries[index]));
        hidden.filter_map(|entry| Some((self.nodes[entry.key?].span, entry.span))).collect()
    }

    /// The indices, in order, of the entries whose key comes again, or that a later `<<` overrides.
    pub(super) fn hidden(&self, entries: &[Child]) -> Vec<usize> {
        let mut hidden = self.repeated(entries);
        let last_merge = entries.iter().rposition(|entry| self.is_merge(entry));
        for at in 0..last_merge.filter(|_| self.later_merge_wins).unwrap_or(0) {
            let entry = &entries[at];
            if !self.is_merge(entry) && self.lookup(entries, self.key(entry)) != Some(*entry) {
                hidden.push(at);
            }
        }
        hidden.sort_unstable();
        hidden.dedup();
        hidden
    }

    fn repeated(&self, entries: &[Child]) -> Vec<usize> {
        if entries.len() <= 8
            && (1..entries.len()).all(|at| {
                entries[..at].iter().all(|earlier| self.key(earlier) != self.key(&entries[at]))
            })
        {
            return Vec::new();
        }
        let mut keys: Vec<(&str, usize)> = entries
            .iter()
            .zip(0..)
            .filter(|(entry, _)| !self.is_merge(entry))
            .map(|(entry, at)| (self.key(entry), at))
            .collect();
        keys.sort_unstable();
        keys.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].1).collect()
    }

    fn follow<'s>(&'s self, path: &'s DataPath) -> impl Iterator<Item = Child> + 's {
        path.0.iter().scan(Self::ROOT, |id, step| {
            let entry = match (step, &self.nodes[self.resolve(*id)].kind) {
                (Step::Index(index), Kind::Sequence { entries, .. }) => {
                    entries.get(*index).copied()
                }
                (Step::Key(key), Kind::Mapping { entries, .. }) => {
                    let is_large = entries.len() > SEARCHED;
                    match is_large.then(|| self.key_positions().get(&self.resolve(*id))).flatten() {
                        Some(positions) => positions.get(key.as_str()).map(|at| entries[*at]),
                        None => self.lookup(entries, key),
                    }
                }
                _ => None,
            }?;
            *id = entry.value;
            Some(entry)
        })
    }

    /// Without the mappings that have a `<<`. Of two entries with one key, the later counts.
    fn key_positions(&self) -> &HashMap<Id, HashMap<String, usize>> {
        let of_node = |(id, node): (Id, &Node)| match &node.kind {
            Kind::Mapping { entries, .. }
                if entries.len() > SEARCHED && !entries.iter().any(|it| self.is_merge(it)) =>
            {
                Some((id, entries.iter().map(|it| self.key(it).to_owned()).zip(0..).collect()))
            }
            _ => None,
        };
        self.key_positions
            .get_or_init(|| self.nodes.iter().enumerate().filter_map(of_node).collect())
    }

    /// The entry that gives a mapping its value for `key`.
    fn lookup(&self, entries: &[Child], key: &str) -> Option<Child> {
        enum Candidate {
            Own(Child),
            Merged(Id),
        }
        // The strongest is last.
        let (mut pending, mut seen, mut entries) = (Vec::new(), HashSet::new(), entries);
        loop {
            let own = entries.iter().rposition(|entry| self.key(entry) == key);
            let merges = &entries[own.unwrap_or(0)..];
            let merged = |entry| self.merge_sources(entry).into_iter().map(Candidate::Merged);
            pending.extend(own.map(|at| Candidate::Own(entries[at])));
            if self.later_merge_wins {
                pending.extend(merges.iter().flat_map(|entry| merged(entry).rev()));
            } else if own.is_none() {
                pending.extend(merges.iter().flat_map(merged).rev());
            }
            entries = match pending.pop()? {
                Candidate::Own(entry) => return Some(entry),
                Candidate::Merged(id) => match &self.nodes[self.resolve(id)].kind {
                    Kind::Mapping { entries, .. } if seen.insert(self.resolve(id)) => entries,
                    _ => &[],
                },
            };
        }
    }

    pub(super) fn resolve(&self, id: Id) -> Id {
        if let Kind::Alias(target) = self.nodes[id].kind { target } else { id }
    }

    pub(super) fn key(&self, entry: &Child) -> &str {
        match entry.key.map(|key| &self.nodes[self.resolve(key)].kind) {
            Some(Kind::Scalar { text, .. }) => text,
            _ => "",
        }
    }

    pub(super) fn is_merge(&self, entry: &Child) -> bool {
        entry.key.is_some_and(|key| matches!(&self.nodes[key].kind, Kind::Scalar { text, typed: true, .. } if text == "<<"))
    }

    /// The mappings that a `<<` entry brings in, the strongest first.
    pub(super) fn merge_sources(&self, entry: &Child) -> Vec<Id> {
        match &self.nodes[entry.value].kind {
            _ if !self.is_merge(entry) => Vec::new(),
            Kind::Sequence { entries, .. } => entries.iter().map(|item| item.value).collect(),
            _ => vec![entry.value],
        }
    }
}
