//! Who calls a chart's named templates.

use std::collections::{HashMap, HashSet};

use super::lift::MUTATORS;
use crate::render::helm::Template;
use crate::syntax::gotmpl::{Command, Node, NodeKind, Pipeline};

#[derive(Default)]
pub struct Calls<'t> {
    definitions: HashMap<&'t str, (&'t Template, &'t Node)>,
    /// The nodes whose own tags call each name.
    callers: HashMap<&'t str, Vec<(&'t Template, &'t Node)>>,
}

impl<'t> Calls<'t> {
    pub fn of(templates: impl IntoIterator<Item = &'t Template>) -> Self {
        let mut calls = Self::default();
        for template in templates {
            for node in template.nodes.iter().flat_map(Node::descendants) {
                if let NodeKind::Define { name, .. } = &node.kind {
                    calls.definitions.entry(name).or_insert((template, node));
                }
                called_by(node)
                    .for_each(|name| calls.callers.entry(name).or_default().push((template, node)));
            }
        }
        calls
    }

    pub fn callers(&self, name: &str) -> &[(&'t Template, &'t Node)] {
        self.callers.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether a template that one of `nodes` calls, at any depth, changes in place what it is given.
    pub fn changes_values(&self, nodes: &[&'t Node]) -> bool {
        let calls = MUTATORS.map(|name| [format!("{name} ."), format!("{name} $.")]);
        let words = Vec::from_iter(calls.iter().flatten().map(String::as_str));
        let is_computed = |command: &Command| {
            command.function() == Some("include")
                && command.arguments().first().is_some_and(|name| name.as_str().is_none())
        };
        let pipelines = nodes.iter().flat_map(|node| node.pipelines());
        let called = match pipelines.flat_map(Pipeline::all_commands).any(is_computed) {
            true => self.definitions.keys().copied().collect(),
            false => nodes.iter().copied().flat_map(called_by).collect(),
        };
        self.any_has(called, &words)
    }

    /// Whether a template that `node` calls, at any depth, has one of `words` in its source.
    pub fn reaches(&self, node: &'t Node, words: &[&str]) -> bool {
        self.any_has(called_by(node).collect(), words)
    }

    fn any_has(&self, mut pending: Vec<&'t str>, words: &[&str]) -> bool {
        let mut seen = HashSet::new();
        while let Some(name) = pending.pop() {
            let Some((template, definition)) =
                self.definitions.get(name).filter(|_| seen.insert(name))
            else {
                continue;
            };
            if words.iter().any(|word| definition.span.of(&template.file.text).contains(word)) {
                return true;
            }
            pending.extend(definition.descendants().into_iter().flat_map(called_by));
        }
        false
    }
}

/// The names that are written out in a node's own tags.
fn called_by(node: &Node) -> impl Iterator<Item = &str> {
    let commands = node.pipelines().flat_map(Pipeline::all_commands);
    let included = commands.filter(|command| command.function() == Some("include"));
    let called =
        if let NodeKind::Call { name, .. } = &node.kind { Some(name.as_str()) } else { None };
    included.filter_map(|command| command.arguments().first()?.as_str()).chain(called)
}
