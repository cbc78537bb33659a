//! Finds and adds imports.

use std::sync::LazyLock;

use regex::Regex;

use super::code::Code;
use super::editor::Editor;
use super::tree::Node;
use crate::text::{Edit, lines};

static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u:\b)(?:from|import|require)[ \t\r\n(]*["']([^"'\n]+)["']"#)
        .expect("a valid pattern")
});

/// The modules that a file may import, found without parsing it.
pub fn specifiers(text: &str) -> impl Iterator<Item = &str> {
    SPECIFIER.captures_iter(text).filter_map(|captures| Some(captures.get(1)?.as_str()))
}

impl<'p> Editor<'p> {
    /// How the code at `place` can name `export` of `module`. Imports it if need be.
    pub fn import(&mut self, module: &str, export: &str, place: Node<'p>) -> String {
        if let Some((name, path)) = self.imported(module, export, place) {
            self.used.insert(name.id(), name.span());
            return path;
        }
        if let Some([.., local]) =
            self.imports.iter().find(|[from, name, _]| from == module && name == export)
        {
            return local.clone();
        }
        let local = self.fresh_name(export, self.module.root());
        self.imports.push([module.to_owned(), export.to_owned(), local.clone()]);
        local
    }

    fn imports_from(&self, module: &str) -> impl Iterator<Item = Node<'p>> {
        self.import_statements.get(module).into_iter().flatten().copied()
    }

    fn imported(&self, module: &str, export: &str, place: Node<'p>) -> Option<(Node<'p>, String)> {
        let mut names = self
            .imports_from(module)
            .flat_map(Node::descendants)
            .filter(|name| place.lookup(name.text()) == Some(*name));
        names.find_map(|name| {
            let declarer = name.declarer().filter(|declarer| declarer.child("type").is_none())?;
            match declarer.kind() {
                "import_specifier" if declarer.first()?.text() == export => {
                    Some((name, name.text().to_owned()))
                }
                "namespace_import" | "import_require_clause" => {
                    Some((name, format!("{}.{export}", name.text())))
                }
                _ => None,
            }
        })
    }

    pub(super) fn new_imports(&mut self) -> Vec<Edit> {
        let mut edits = Vec::new();
        for [module, export, local] in std::mem::take(&mut self.imports) {
            let specifier = if local == export { local } else { format!("{export} as {local}") };
            let list = self
                .imports_from(&module)
                .flat_map(Node::descendants)
                .find(|it| it.is("named_imports") && !self.is_gone(*it));
            match list.map(|list| (list, list.first())) {
                Some((list, Some(first)))
                    if !list.is_spread_over_lines()
                        && !self.is_gone(first)
                        && *specifier < *first.text() =>
                {
                    edits.push(Edit::insert(first.span().start, format!("{specifier}, ")));
                }
                Some((list, _)) => self.append(list, Code::Raw(specifier)),
                None => edits.push(self.import_statement(&module, &specifier)),
            }
        }
        edits
    }

    /// A package goes in front of the other imports, and a file after them.
    fn import_statement(&self, module: &str, specifier: &str) -> Edit {
        let (text, style) = (self.module.text(), &self.style);
        let line = format!(
            "import {{{0}{specifier}{0}}} from {1}{2}{3}",
            style.padding,
            style.quoted(module),
            style.semicolon,
            style.newline
        );
        let statements = self.module.root().children().filter(|it| !it.is("hash_bang_line"));
        let imports: Vec<Node> = statements.take_while(|it| it.is("import_statement")).collect();
        let offset = match (imports.first(), imports.last()) {
            (Some(first), _) if !module.starts_with('.') => first.span().start,
            (_, Some(last)) => last
                .line_end(last.span().end)
                .map_or(last.span().start, |end| lines::next(text, end)),
            _ => self
                .module
                .root()
                .children()
                .find(|it| !it.is("hash_bang_line"))
                .map_or(0, |first| first.span().start),
        };
        Edit::insert(offset, line)
    }
}
