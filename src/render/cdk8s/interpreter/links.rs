//! Follows names through imports and exports: back to their declarations, and on to their uses.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::memo::Memo;
use super::program::{Definition, Program};
use super::value::External;
use crate::syntax::typescript::{Module, Node, NodeId};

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
        Self { program, exports: Memo::default(), importers: OnceCell::new() }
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

    /// Every use of a declared name or of a default export, in all files.
    ///
    /// Fails with a place that may use it in a way that cannot be followed.
    pub(super) fn references(&self, declared: Node<'p>) -> Result<Vec<Reference<'p>>, Node<'p>> {
        let mut found = uses(declared, &[]);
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
        found.extend(names(declared).flat_map(|name| uses(*name, &[])));
        for (root, keys) in exporters {
            found.extend(names(*root).flat_map(|name| uses(*name, keys)));
        }
        Ok(found)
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

/// The uses of a name in its own file, other than exporting it.
fn uses<'p>(name: Node<'p>, keys: &[String]) -> Vec<Reference<'p>> {
    let mut nodes = if name.is_variable() { name.references() } else { Vec::new() };
    nodes.retain(|node| !node.parent().is_some_and(|parent| parent.kind().starts_with("export_")));
    nodes.into_iter().map(|node| Reference { node, keys: keys.to_vec() }).collect()
}

/// Whether an import may be an alias for a file of the repository, in a way that is not understood.
fn is_unresolved(external: &External) -> bool {
    !external.module.starts_with("cdk8s") && !external.module.starts_with("node:")
}

fn field_name(node: Node, field: &str) -> String {
    node.field(field).and_then(Node::name).unwrap_or_default()
}

/// The names that a file's imports declare.
fn imported_names(module: &Module) -> impl Iterator<Item = Node<'_>> {
    let imports = module.root().children().filter(|statement| statement.is("import_statement"));
    imports.flat_map(Node::descendants).filter(|node| node.declarer().is_some())
}

fn dynamic_imports(module: &Module) -> impl Iterator<Item = Node<'_>> {
    let any = ["import(", "require("]
        .iter()
        .any(|call| memchr::memmem::find(module.text().as_bytes(), call.as_bytes()).is_some());
    let calls = any.then(|| module.nodes()).into_iter().flatten();
    calls.filter(|call| {
        call.field("function").is_some_and(|callee| matches!(callee.text(), "import" | "require"))
    })
}

/// Each name that a file exports, with the node that says what it is.
fn exports(root: Node<'_>) -> Vec<(String, Node<'_>)> {
    let mut found = Vec::new();
    for statement in root.children().filter(|statement| statement.is("export_statement")) {
        if let Some(declaration) = statement.field("declaration") {
            let declarers = declaration
                .children()
                .filter(|child| child.is("variable_declarator"))
                .chain([declaration]);
            let names =
                declarers.filter_map(|declarer| declarer.field("name")).flat_map(Node::descendants);
            for name in names.filter(|name| name.is_exported()) {
                found.push((statement.child("default").unwrap_or(name).text().to_owned(), name));
            }
        } else if let Some(value) = statement.field("value") {
            found.push(("default".to_owned(), value));
        } else if let Some(namespace) = statement.child("namespace_export") {
            found.extend(namespace.first().and_then(Node::name).map(|name| (name, namespace)));
        }
        for specifier in statement.child("export_clause").into_iter().flat_map(Node::children) {
            let name = field_name(
                specifier,
                if specifier.field("alias").is_some() { "alias" } else { "name" },
            );
            found.extend(specifier.field("name").map(|node| (name, node)));
        }
    }
    found
}
