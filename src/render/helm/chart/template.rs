//! One parsed file of `templates/`.

use std::collections::HashMap;
use std::sync::Arc;

use crate::syntax::gotmpl::{self, Node, NodeKind, SyntaxError};
use crate::text::SourceFile;

#[derive(Debug)]
pub struct Template {
    pub file: Arc<SourceFile>,
    pub nodes: Vec<Node>,

    /// Its path in the chart, such as `templates/job.yaml`.
    pub name: String,
    /// For each named template, the indices of branch and node that lead to it.
    definitions: HashMap<String, Vec<(usize, usize)>>,
}

impl Template {
    pub fn parse(file: Arc<SourceFile>, name: String) -> Result<Self, SyntaxError> {
        let nodes = gotmpl::parse(&file.text)?;
        let mut template = Self { file, nodes: Vec::new(), name, definitions: HashMap::new() };
        template.collect(&nodes, 0, &mut Vec::new());
        Ok(Self { nodes, ..template })
    }

    fn collect(&mut self, nodes: &[Node], branch: usize, route: &mut Vec<(usize, usize)>) {
        for (at, node) in nodes.iter().enumerate() {
            route.push((branch, at));
            if let NodeKind::Define { name, body, .. } = &node.kind
                && !(self.definitions.contains_key(name) && self.is_blank(&body.nodes))
            {
                self.definitions.insert(name.clone(), route.clone());
            }
            for (branch, inner) in node.branches().iter().enumerate() {
                self.collect(&inner.nodes, branch, route);
            }
            route.pop();
        }
    }

    /// Whether it only defines templates for other files to call.
    pub fn is_partial(&self) -> bool {
        self.name.rsplit('/').next().is_some_and(|name| name.starts_with('_'))
    }

    /// The names of its `define`s and `block`s, in no order.
    pub fn defined_names(&self) -> impl Iterator<Item = &str> {
        self.definitions.keys().map(String::as_str)
    }

    pub fn definition(&self, name: &str) -> Option<&[Node]> {
        let (first, rest) = self.definitions.get(name)?.split_first()?;
        let node = (rest.iter())
            .fold(&self.nodes[first.1], |node, &(branch, at)| &node.branches()[branch].nodes[at]);
        Some(&node.branches()[0].nodes)
    }

    /// Go lets no such definition replace another.
    pub fn is_blank(&self, nodes: &[Node]) -> bool {
        nodes.iter().all(|node| match node.kind {
            NodeKind::Text => node.span.of(&self.file.text).trim().is_empty(),
            _ => matches!(node.kind, NodeKind::Comment(_)),
        })
    }
}
