//! Follows names through imports and exports: back to their declarations, and on to their uses.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::memo::Memo;
use super::program::{Definition, Program};
use super::statements::{dynamic_imports, exports, field_name, imported_names};
use super::value::External;
use crate::syntax::typescript::{Node, NodeId};

const MAX_NESTED_NAMESPACES: usize = 3;

/// A place that uses a declaration, which is found under `keys` in the value there.
pub struct Reference<'p> {
    pub node: Node<'p>,
    pub keys: Vec<String>,
}

pub struct Links<'p> {
    program: &'p Program,
    /// By the root of a module.
    exports: Memo<NodeId, Exports<'p>>,
    importers: OnceCell<Importers<'p>>,
    /// By declared name, and then by the property that the use reads of it, if it only does that.
    uses: Memo<NodeId, BTreeMap<Option<&'p str>, Vec<Node<'p>>>>,
}

/// What a module exports, also through `export *`.
#[derive(Default)]
struct Exports<'p> {
    /// Each name, with the node that says what it is.
    named: BTreeMap<String, Node<'p>>,
    /// Packages whose exports it passes on.
    packages: Vec<External>,
}

#[derive(Default)]
struct Importers<'p> {
    /// By declaration, or by the root of a module that is imported whole: the imported names.
    names: HashMap<NodeId, Vec<Node<'p>>>,
    /// By declaration: each module that exports it, with the chain of names that leads to it there.
    exporters: HashMap<NodeId, Vec<(Node<'p>, Vec<String>)>>,
    /// By exported name: an import of it from a module that was not found.
    unresolved: HashMap<Vec<String>, Node<'p>>,
    /// By the root of a module: a call of `import()` or `require()` for it.
    dynamic: HashMap<NodeId, Node<'p>>,
}

impl<'p> Links<'p> {
    pub(super) fn new(program: &'p Program) -> Self {
        Self {
            program,
            exports: Memo::default(),
            importers: OnceCell::new(),
            uses: Memo::default(),
        }
    }

    /// What a declared name stands for.
    pub fn definitions(&self, name: Node<'p>) -> Vec<Definition<'p>> {
        self.follow(name, &mut Vec::new())
    }

    pub(super) fn member(&self, module: &Definition<'p>, name: &str) -> Vec<Definition<'p>> {
        self.exported(module, name, &mut Vec::new())
    }

    fn follow(&self, name: Node<'p>, seen: &mut Vec<Node<'p>>) -> Vec<Definition<'p>> {
        let Some((specifier, declarer)) = name.module_source().zip(name.declarer()) else {
            return vec![Definition::Declared(name)];
        };
        let module = self.program.module(name.module, &specifier);
        match declarer.kind() {
            "import_specifier" => self.exported(&module, &field_name(declarer, "name"), seen),
            "import_clause" if matches!(module, Definition::Namespace(_)) => {
                self.exported(&module, "default", seen)
            }
            _ => vec![module],
        }
    }

    /// `seen` are the exports that led here, so that a cycle of them ends.
    fn exported(
        &self,
        module: &Definition<'p>,
        name: &str,
        seen: &mut Vec<Node<'p>>,
    ) -> Vec<Definition<'p>> {
        let exports = match module {
            Definition::External(external) => {
                return vec![Definition::External(external.member(name))];
            }
            Definition::Namespace(root) => self.exports_of(*root),
            Definition::Declared(_) => return Vec::new(),
        };
        let Some(&export) = exports.named.get(name) else {
            return exports
                .packages
                .iter()
                .map(|it| Definition::External(it.member(name)))
                .collect();
        };
        if seen.contains(&export) {
            return Vec::new();
        }
        seen.push(export);
        match export.module_source().map(|specifier| self.program.module(export.module, &specifier))
        {
            Some(source) if export.is("namespace_export") => vec![source],
            Some(source) => self.exported(&source, &export.name().unwrap_or_default(), seen),
            None if export.is_variable() => {
                export.binding().map_or(Vec::new(), |name| self.follow(name, seen))
            }
            None => vec![Definition::Declared(export)],
        }
    }

    fn exports_of(&self, root: Node<'p>) -> Rc<Exports<'p>> {
        self.exports.get(root.id(), || {
            let (mut all, mut seen) = (Exports::default(), HashSet::new());
            let mut pending = vec![Definition::Namespace(root)];
            while let Some(module) = pending.pop() {
                match module {
                    Definition::Namespace(root) if seen.insert(root.id()) => {
                        for (name, node) in exports(root) {
                            all.named.entry(name).or_insert(node);
                        }
                        let stars = root
                            .children()
                            .rev()
                            .filter(|it| it.is("export_statement") && it.child("*").is_some());
                        let sources = stars.filter_map(Node::module_source);
                        pending.extend(
                            sources.map(|source| self.program.module(root.module, &source)),
                        );
                    }
                    Definition::External(package) => all.packages.push(package),
                    _ => {}
                }
            }
            all
        })
    }

    /// Every use of a declared name or of a default export, in all files. With a `property`, those
    /// that only read another property of it are left out.
    ///
    /// Fails with a place that may use it in a way that cannot be followed.
    pub(super) fn references(
        &self,
        declared: Node<'p>,
        property: Option<&str>,
    ) -> Result<Vec<Reference<'p>>, Node<'p>> {
        let mut found = self.uses(declared, &[], property);
        let importers = self.importers.get_or_init(|| self.index_importers());
        let exporters = importers.exporters.get(&declared.id()).map_or(&[][..], Vec::as_slice);
        let Some((_, own_name)) =
            exporters.iter().find(|(root, _)| *root == declared.module.root())
        else {
            return if declared.is_exported() { Err(declared) } else { Ok(found) };
        };
        let dynamic = exporters.iter().find_map(|(root, _)| importers.dynamic.get(&root.id()));
        if let Some(place) = importers.unresolved.get(own_name).or(dynamic) {
            return Err(*place);
        }
        let names = |imported: Node| importers.names.get(&imported.id()).into_iter().flatten();
        found.extend(names(declared).flat_map(|name| self.uses(*name, &[], property)));
        for (root, keys) in exporters {
            found.extend(names(*root).flat_map(|name| self.uses(*name, keys, property)));
        }
        Ok(found)
    }

    /// The uses of a name in its own file, other than exporting it.
    fn uses(&self, name: Node<'p>, keys: &[String], property: Option<&str>) -> Vec<Reference<'p>> {
        let all = self.uses.get(name.id(), || {
            let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for node in if name.is_variable() { name.references() } else { Vec::new() } {
                if let Some(user) = node.parent().filter(|it| !it.kind().starts_with("export_")) {
                    all.entry(user.field("property").map(Node::text)).or_default().push(node);
                }
            }
            all
        });
        let mut nodes: Vec<Node> = match keys.first().map(String::as_str).or(property) {
            Some(key) => {
                [None, Some(key)].iter().filter_map(|it| all.get(it)).flatten().copied().collect()
            }
            None => all.values().flatten().copied().collect(),
        };
        nodes.sort_by_key(|node| node.span());
        nodes.into_iter().map(|node| Reference { node, keys: keys.to_vec() }).collect()
    }

    fn index_importers(&self) -> Importers<'p> {
        let mut index = Importers::default();
        for module in &self.program.modules {
            for (declared, keys) in self.declarations_in(module.root(), MAX_NESTED_NAMESPACES) {
                index.exporters.entry(declared.id()).or_default().push((module.root(), keys));
            }
            for name in imported_names(module) {
                for definition in self.definitions(name) {
                    match definition {
                        Definition::Declared(node) | Definition::Namespace(node) => {
                            index.names.entry(node.id()).or_default().push(name)
                        }
                        Definition::External(external) if is_unresolved(&external) => {
                            index.unresolved.entry(external.path).or_insert(name);
                        }
                        Definition::External(_) => {}
                    }
                }
            }
            for call in dynamic_imports(module) {
                for specifier in call.arguments().into_iter().filter_map(Node::string) {
                    if let Definition::Namespace(root) = self.program.module(module, &specifier) {
                        index.dynamic.entry(root.id()).or_insert(call);
                    }
                }
            }
        }
        index
    }

    /// The declarations that a module exports, each with the chain of names that leads to it.
    fn declarations_in(&self, root: Node<'p>, depth: usize) -> Vec<(Node<'p>, Vec<String>)> {
        let mut found = Vec::new();
        for name in self.exports_of(root).named.keys() {
            for definition in self.member(&Definition::Namespace(root), name) {
                let inner = match definition {
                    Definition::Declared(node) => vec![(node, Vec::new())],
                    Definition::Namespace(root) if depth > 1 => {
                        self.declarations_in(root, depth - 1)
                    }
                    _ => Vec::new(),
                };
                found.extend(
                    inner
                        .into_iter()
                        .map(|(node, rest)| (node, [vec![name.clone()], rest].concat())),
                );
            }
        }
        found
    }
}

/// Whether an import may be an alias for a file of the repository, in a way that is not understood.
fn is_unresolved(external: &External) -> bool {
    !external.module.starts_with("cdk8s") && !external.module.starts_with("node:")
}
