//! The files of a program, and which of them an import names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::resolve;
use super::resolve::Aliases;
use super::value::External;
use crate::syntax::typescript::{Module, Node};

/// What a name stands for, once imports are followed.
#[derive(Clone, Debug, PartialEq)]
pub enum Definition<'p> {
    /// A declared name, or the expression after `export default`.
    Declared(Node<'p>),
    /// A whole module, by its root.
    Namespace(Node<'p>),
    External(External),
}

pub struct Program {
    pub modules: Vec<Arc<Module>>,
    by_stem: HashMap<String, usize>,
    /// The modules that have each identifier or property name.
    by_word: HashMap<String, Vec<usize>>,
    unparsed: HashSet<String>,
    aliases: Vec<Aliases>,
}

impl Program {
    pub fn new(modules: Vec<Arc<Module>>, aliases: Vec<Aliases>) -> Self {
        let by_stem = modules
            .iter()
            .enumerate()
            .map(|(i, module)| (resolve::stem(&module.path).to_owned(), i))
            .collect();

        let mut by_word: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, module) in modules.iter().enumerate() {
            module
                .vocabulary()
                .for_each(|word| by_word.entry(word.to_owned()).or_default().push(index));
        }
        Self { modules, by_stem, by_word, unparsed: HashSet::new(), aliases }
    }

    /// The same program with other contents in its files, which keep their order.
    pub fn with_modules(&self, modules: Vec<Arc<Module>>) -> Self {
        Self { unparsed: self.unparsed.clone(), ..Self::new(modules, self.aliases.clone()) }
    }

    pub fn has(&self, path: &str) -> bool {
        self.by_stem.get(resolve::stem(path)).is_some_and(|index| self.modules[*index].path == path)
    }

    /// Adds a file that can be imported, but is treated like a package.
    pub fn add_unparsed(&mut self, stem: &str) {
        self.unparsed.insert(stem.to_owned());
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.modules.iter().flat_map(|module| module.nodes())
    }

    pub fn words<'p>(&'p self, word: &str) -> impl Iterator<Item = Node<'p>> {
        self.by_word
            .get(word)
            .into_iter()
            .flatten()
            .flat_map(move |index| self.modules[*index].words(word))
    }

    /// The calls `receiver.method(…)`, whatever the receiver.
    pub fn method_calls(&self, method: &str) -> Vec<Node<'_>> {
        let callees =
            self.words(method).filter_map(|word| word.parent_of_kind("member_expression"));
        callees.filter(|callee| callee.plays("function")).filter_map(Node::parent).collect()
    }

    /// The module that `specifier` names in the file `from`.
    pub fn module(&self, from: &Module, specifier: &str) -> Definition<'_> {
        let stems = resolve::stems(&from.path, specifier, &self.aliases);
        if let Some(&index) = stems.iter().find_map(|stem| self.by_stem.get(stem)) {
            return Definition::Namespace(self.modules[index].root());
        }
        // Generated imports are often not committed, so they are told by their folder too.
        let absent = stems.first().filter(|stem| {
            specifier.starts_with('.')
                || resolve::folder_of(stem).rsplit('/').next() == Some("imports")
                    && !specifier.starts_with("cdk8s")
        });
        let file = stems.iter().find(|stem| self.unparsed.contains(*stem)).or(absent);
        let module = file.map_or(package(specifier), |stem| format!("./{stem}"));
        Definition::External(External { module, path: Vec::new() })
    }
}

/// Without the `npm:` and the version that Deno puts around a package's name.
fn package(specifier: &str) -> String {
    let bare = specifier
        .strip_prefix("npm:")
        .map(|name| name.split_once('@').map_or(name, |(name, _)| name));
    bare.unwrap_or(specifier).to_owned()
}
