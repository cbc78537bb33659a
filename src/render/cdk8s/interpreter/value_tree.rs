//! Everything that the data of an expression may hold, as one tree.

use serde_json::Value;

use super::text::{STAND_IN, Text};
use crate::model::{DataPath, Step};
use crate::syntax::typescript::Node;

#[derive(Clone, Debug)]
pub struct ValueTree<'p> {
    pub kind: TreeKind<'p>,
    /// Whether this is exactly what is there on every run, given that its parent is.
    pub certain: bool,
    /// The object or array literals that it may be.
    pub literals: Vec<Node<'p>>,
    /// The properties or assignments that may set it.
    pub setters: Vec<Node<'p>>,
}

#[derive(Clone, Debug)]
pub enum TreeKind<'p> {
    /// The keys that may be there, and whether unknown ones may be too.
    Map {
        entries: Vec<(String, ValueTree<'p>)>,
        open: bool,
    },
    List(Vec<ValueTree<'p>>),
    /// The alternatives; none if the value is absent.
    Scalar(Vec<Scalar>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Known(Value),
    /// Text with unknown parts, or a value of which nothing is known.
    Partial(Text),
}

impl Scalar {
    pub fn known(&self) -> Option<&Value> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }
}

impl From<Text> for Scalar {
    fn from(text: Text) -> Self {
        match text.known() {
            Some(known) => Self::Known(known.into()),
            None => Self::Partial(text),
        }
    }
}

impl<'p> ValueTree<'p> {
    pub fn of(kind: TreeKind<'p>) -> Self {
        Self { certain: true, kind, literals: Vec::new(), setters: Vec::new() }
    }

    pub fn unknown() -> Self {
        Self { certain: false, ..Self::of(TreeKind::Scalar(vec![Text::unknown().into()])) }
    }

    pub fn text(text: &str) -> Self {
        Self::of(TreeKind::Scalar(vec![Scalar::Known(text.into())]))
    }

    pub fn empty() -> Self {
        Self::of(TreeKind::Map { entries: Vec::new(), open: false })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let TreeKind::Map { entries, .. } = &self.kind else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, child)| child)
    }

    fn step(&self, step: &Step) -> Option<&Self> {
        match (step, &self.kind) {
            (Step::Key(key), _) => self.get(key),
            (Step::Index(index), TreeKind::List(items)) => items.get(*index),
            _ => None,
        }
    }

    pub fn at(&self, path: &DataPath) -> Option<&Self> {
        path.0.iter().try_fold(self, Self::step)
    }

    /// This tree and those on the way to `path`, as far as they exist.
    pub fn along<'s>(&'s self, path: &'s DataPath) -> impl Iterator<Item = &'s Self> {
        let mut steps = path.0.iter();
        std::iter::successors(Some(self), move |tree| tree.step(steps.next()?))
    }

    /// The child under `key`. Whatever else this was, it becomes a map.
    pub fn entry(&mut self, key: &str) -> &mut Self {
        if !matches!(self.kind, TreeKind::Map { .. }) {
            self.kind = TreeKind::Map { entries: Vec::new(), open: self.is_open() };
        }
        let TreeKind::Map { entries, .. } = &mut self.kind else {
            unreachable!("it was just made a map")
        };
        let index = entries.iter().position(|(name, _)| name == key).unwrap_or(entries.len());
        if index == entries.len() {
            entries.push((key.to_owned(), Self::of(TreeKind::Scalar(Vec::new()))));
        }
        &mut entries[index].1
    }

    /// The items. Whatever else this was, it becomes a list.
    pub fn items(&mut self) -> &mut Vec<Self> {
        if !matches!(self.kind, TreeKind::List(_)) {
            self.kind = TreeKind::List(Vec::new());
        }
        let TreeKind::List(items) = &mut self.kind else { unreachable!("it was just made a list") };
        items
    }

    /// Merges in `other` as an alternative to this tree.
    pub fn absorb(&mut self, other: Self) {
        self.certain = other.certain && self.is_absent();
        self.literals.extend(other.literals);
        self.setters.extend(other.setters);
        match (&mut self.kind, other.kind) {
            (TreeKind::Map { .. }, TreeKind::Map { entries, .. }) => {
                entries.into_iter().for_each(|(key, child)| self.entry(&key).absorb(child))
            }
            (TreeKind::List(items), TreeKind::List(more)) => items.extend(more),
            (TreeKind::Scalar(values), TreeKind::Scalar(more)) => values.extend(more),
            (_, TreeKind::Scalar(_)) => {}
            (kind, other) => *kind = other,
        }
    }

    /// Whether nothing in the program gives it a value.
    pub fn is_absent(&self) -> bool {
        matches!(&self.kind, TreeKind::Scalar(values) if values.is_empty())
    }

    /// Whether there may be more here than is known.
    pub fn is_open(&self) -> bool {
        match &self.kind {
            TreeKind::Map { open, .. } => *open,
            TreeKind::List(_) => false,
            TreeKind::Scalar(values) => values.iter().any(|value| value.known().is_none()),
        }
    }

    /// Whether it, and all inside it, is the same on every run.
    pub fn is_constant(&self) -> bool {
        self.walk().iter().all(|(_, part)| part.certain && !part.is_open())
    }

    /// This tree and all inside it, each with its path.
    pub fn walk(&self) -> Vec<(DataPath, &Self)> {
        let mut all = vec![(DataPath::ROOT, self)];
        let mut next = 0;
        while let Some((path, tree)) = all.get(next).cloned() {
            match &tree.kind {
                TreeKind::Map { entries, .. } => {
                    all.extend(entries.iter().map(|(key, child)| (path.key(key), child)))
                }
                TreeKind::List(items) => all
                    .extend(items.iter().zip(0..).map(|(child, index)| (path.index(index), child))),
                TreeKind::Scalar(_) => {}
            }
            next += 1;
        }
        all
    }

    /// Whether [`Self::to_value`] gives a stand-in for this scalar.
    pub fn is_stand_in(&self) -> bool {
        let TreeKind::Scalar(values) = &self.kind else { return false };
        values.iter().any(|value| value.known().is_none() || *value != values[0])
    }

    /// With stand-ins for what is unknown or has several alternatives.
    pub fn to_value(&self) -> Value {
        match &self.kind {
            TreeKind::Map { entries, .. } => {
                let present = entries.iter().filter(|(_, child)| !child.is_absent());
                present.map(|(key, child)| (key.as_str(), child.to_value())).collect()
            }
            TreeKind::List(items) => items.iter().map(Self::to_value).collect(),
            TreeKind::Scalar(values) => match values.first() {
                Some(first) if values.iter().any(|other| other != first) => STAND_IN.into(),
                Some(Scalar::Known(value)) => value.clone(),
                Some(Scalar::Partial(text)) => text.to_string().into(),
                None => Value::Null,
            },
        }
    }
}
