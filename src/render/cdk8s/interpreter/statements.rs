//! What the import and export statements of one file say.

use crate::syntax::typescript::{Module, Node};

pub(super) fn field_name(node: Node, field: &str) -> String {
    node.field(field).and_then(Node::name).unwrap_or_default()
}

/// The names that a file's imports declare.
pub(super) fn imported_names(module: &Module) -> impl Iterator<Item = Node<'_>> {
    let imports = module.root().children().filter(|statement| statement.is("import_statement"));
    imports.flat_map(Node::descendants).filter(|node| node.declarer().is_some())
}

pub(super) fn dynamic_imports(module: &Module) -> impl Iterator<Item = Node<'_>> {
    let any = ["import(", "require("]
        .iter()
        .any(|call| memchr::memmem::find(module.text().as_bytes(), call.as_bytes()).is_some());
    let calls = any.then(|| module.nodes()).into_iter().flatten();
    calls.filter(|call| {
        call.field("function").is_some_and(|callee| matches!(callee.text(), "import" | "require"))
    })
}

/// Each name that a file exports, with the node that says what it is.
pub(super) fn exports(root: Node<'_>) -> Vec<(String, Node<'_>)> {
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
