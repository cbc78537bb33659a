//! What the parts of the rewriter share.

use std::collections::HashMap;

use serde_json::Value;

use super::output::Output;
use crate::syntax::yaml::style::Style;
use crate::syntax::yaml::tree::{Child, Document, Id};

pub(super) struct Rewriter<'d> {
    pub document: &'d Document<'d>,
    pub style: Style,
    /// What each anchor passed so far will hold.
    pub anchors: HashMap<Id, Value>,
    pub output: Output<'d>,
}

/// What holds a value.
#[derive(Clone, Copy)]
pub(super) enum Parent {
    Root,
    Block(Child),
    Flow(Child),
}

/// How one collection's own entries change.
pub(super) struct Splice<'v> {
    /// For each entry.
    pub kept: Vec<bool>,
    pub added: Vec<Addition<'v>>,
    /// How many comments were without a home before this collection was entered.
    pub older_orphans: usize,
}

pub(super) struct Addition<'v> {
    /// The index of the entry that it goes in front of; the number of entries for the end.
    pub before: usize,
    pub key: Option<&'v str>,
    pub value: &'v Value,
}

impl Parent {
    pub fn of(entry: Child, flow: bool) -> Self {
        if flow { Self::Flow(entry) } else { Self::Block(entry) }
    }
}
