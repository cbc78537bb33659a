//! Which declaration a name means, within one file.

use std::collections::HashMap;

use super::names::NameIndex;
use super::tree::{Module, Node};

const USES: &[&str] = &[
    "identifier",
    "shorthand_property_identifier",
    "shorthand_property_identifier_pattern",
    "type_identifier",
];
const PATTERNS: &[&str] = &[
    "array_pattern",
    "assignment_pattern",
    "object_assignment_pattern",
    "object_pattern",
    "pair_pattern",
    "rest_pattern",
];
const BLOCKS: &[&str] =
    &["for_in_statement", "for_statement", "program", "statement_block", "switch_body"];

impl Module {
    fn names(&self) -> &NameIndex {
        self.names.get_or_init(|| {
            let mut index = NameIndex::default();
            for word in self.nodes().filter(|node| node.first().is_none()) {
                let (text, parent) = (|| word.text().to_owned(), word.parent().unwrap_or(word));
                if let Some(scope) = word.scope() {
                    let by_scope = index.declarations.entry(text()).or_default();
                    by_scope.entry(scope.index).or_default().push(word.index);
                }
                if word.is("string_fragment") {
                    index.strings.insert(text());
                } else if parent.is("method_definition") && parent.child("get").is_some() {
                    index.getters.insert(text());
                } else if parent.field("type").is_some_and(|it| it.text().contains("unknown")) {
                    index.typed_unknown.insert(text());
                }
            }
            index
        })
    }

    fn assignments(&self) -> &HashMap<usize, Vec<usize>> {
        self.names().assignments.get_or_init(|| {
            let mut all: HashMap<usize, Vec<usize>> = HashMap::new();
            for word in self.nodes().filter(|word| word.is_variable() && word.is_written()) {
                if let Some(name) = word.binding().filter(|name| *name != word) {
                    all.entry(name.index).or_default().push(word.index);
                }
            }
            all
        })
    }

    pub fn has_string(&self, text: &str) -> bool {
        self.names().strings.contains(text)
    }

    /// Whether anything of this name is declared with a type that mentions `unknown`.
    pub fn types_as_unknown(&self, name: &str) -> bool {
        self.names().typed_unknown.contains(name)
    }
}

impl<'p> Node<'p> {
    /// For a name in a binding pattern: the whole pattern. For anything else: itself.
    pub fn pattern(self) -> Self {
        let binds = |parent: &Self| {
            PATTERNS.contains(&parent.kind()) && !self.plays("right") && !self.plays("key")
        };
        self.parent().filter(binds).map_or(self, Self::pattern)
    }

    /// For a name that is being declared: the declarator, parameter, import or declaration that does it.
    pub fn declarer(self) -> Option<Self> {
        let pattern = self.pattern();
        let parent = pattern.parent()?;
        let declares = match parent.kind() {
            "required_parameter" | "optional_parameter" => pattern.plays("pattern"),
            "arrow_function" | "catch_clause" => pattern.plays("parameter"),
            "for_in_statement" => pattern.plays("left") && parent.field("kind").is_some(),
            "import_specifier" => parent.children().next_back() == Some(pattern),
            "import_clause" | "import_require_clause" | "namespace_import" => true,
            "enum_declaration"
            | "interface_declaration"
            | "internal_module"
            | "type_alias_declaration"
            | "type_parameter"
            | "variable_declarator" => pattern.plays("name"),
            _ => (parent.is_function() || parent.is_class()) && pattern.plays("name"),
        };
        (declares && USES.contains(&self.kind())).then_some(parent)
    }

    /// For a name that is being declared: the node inside which it is visible.
    pub fn scope(self) -> Option<Self> {
        let declarer = self.declarer()?;
        let hoisted = declarer.parent_of_kind("variable_declaration").is_some();
        match declarer.kind() {
            "required_parameter" | "optional_parameter" | "type_parameter" => {
                declarer.parent()?.parent()
            }
            "arrow_function"
            | "catch_clause"
            | "class"
            | "for_in_statement"
            | "function_expression" => Some(declarer),
            _ if hoisted => Some(declarer.function()),
            _ => declarer.ancestors().find(|node| BLOCKS.contains(&node.kind())),
        }
    }

    /// The declared name that `name` would mean if it were written here.
    pub fn lookup(self, name: &str) -> Option<Self> {
        self.lookup_where(name, |declarer| !is_type(declarer))
    }

    fn lookup_where(self, name: &str, wanted: impl Fn(Self) -> bool) -> Option<Self> {
        let by_scope = self.module.names().declarations.get(name)?;
        let outward = std::iter::once(self).chain(self.ancestors());
        let words = outward.filter_map(|scope| by_scope.get(&scope.index)).flatten();
        words.map(|word| self.module.node(*word)).find(|word| word.declarer().is_some_and(&wanted))
    }

    /// The declared name that this identifier means.
    pub fn binding(self) -> Option<Self> {
        if self.declarer().is_some() {
            Some(self)
        } else if self.is("type_identifier") {
            self.lookup_where(self.text(), |declarer| !declarer.is("variable_declarator"))
        } else if self.parent_of_kind("export_specifier").is_some() {
            self.lookup(self.text()).or_else(|| self.lookup_where(self.text(), is_type))
        } else {
            self.lookup(self.text())
        }
    }

    pub fn is_variable(self) -> bool {
        USES.contains(&self.kind())
    }

    /// The uses, in its own file, of a declared name.
    pub fn references(self) -> Vec<Self> {
        let is_use = |word: &Self| {
            let foreign = word.parent().is_some_and(|parent| match parent.kind() {
                "import_specifier" => true,
                "export_specifier" => word.plays("alias") || parent.module_source().is_some(),
                "nested_type_identifier" => word.plays("name"),
                _ => false,
            });
            word.is_variable() && !foreign && *word != self
        };
        self.module
            .words_in(self.text(), self.scope().unwrap_or(self.module.root()))
            .into_iter()
            .filter(is_use)
            .filter(|word| word.binding() == Some(self))
            .collect()
    }

    /// The module named by the import or export statement that this node is part of.
    pub fn module_source(self) -> Option<String> {
        std::iter::once(self)
            .chain(self.ancestors())
            .find_map(|node| node.field("source"))?
            .string()
    }

    /// Whether this expression is assigned to, incremented or deleted.
    pub fn is_written(self) -> bool {
        let target = self.dressed().pattern();
        target.parent().is_some_and(|parent| match parent.kind() {
            "assignment_expression" | "augmented_assignment_expression" | "for_in_statement" => {
                target.plays("left")
            }
            "update_expression" => true,
            _ => parent.operator() == "delete",
        })
    }

    /// The places that give a declared name another value.
    pub fn assignments(self) -> impl Iterator<Item = Self> {
        let is_constant =
            self.declarer().and_then(Self::parent).is_some_and(|it| it.child("const").is_some());
        let all = self.module.assignments().get(&self.index).filter(|_| !is_constant);
        all.into_iter().flatten().map(move |word| self.module.node(*word))
    }

    /// For a declared name: whether its declaration starts with `export`.
    pub fn is_exported(self) -> bool {
        self.declarer().is_some_and(|declarer| {
            let declaration =
                if declarer.is("variable_declarator") { declarer.parent() } else { Some(declarer) };
            declaration
                .and_then(|declaration| declaration.parent_of_kind("export_statement"))
                .is_some()
        })
    }

    /// Whether evaluating this expression once more, or not at all, changes nothing.
    pub fn is_pure(self) -> bool {
        self.descendants().all(|node| match node.kind() {
            "call_expression" => node.callee().is_some_and(is_pure_function),
            "assignment_expression"
            | "augmented_assignment_expression"
            | "await_expression"
            | "new_expression"
            | "update_expression"
            | "yield_expression" => false,
            "member_expression" => !node.field("property").is_some_and(is_getter),
            _ => node.operator() != "delete",
        })
    }

    /// Whether this pure expression would have the same value if it were written at `place` instead.
    pub fn means_the_same_at(self, place: Self) -> bool {
        let same_file = std::ptr::eq(self.module, place.module);
        self.is_pure()
            && self.descendants().all(|node| match node.kind() {
                "this" => node.function() == place.function(),
                _ if node.is_variable() => match node.binding() {
                    Some(name) => {
                        let ready = name.precedes(place) || name.function() != place.function();
                        same_file
                            && place.lookup(node.text()) == Some(name)
                            && ready
                            && name.assignments().next().is_none()
                    }
                    None => place.lookup(node.text()).is_none(),
                },
                _ => true,
            })
    }
}

fn is_type(declarer: Node) -> bool {
    matches!(declarer.kind(), "interface_declaration" | "type_alias_declaration" | "type_parameter")
}

fn is_pure_function(callee: Node) -> bool {
    const GLOBALS: &[&str] = &["Boolean", "Number", "String", "parseFloat", "parseInt"];
    const METHODS: &[&str] = &[
        "ceil",
        "endsWith",
        "floor",
        "fromNumber",
        "fromString",
        "includes",
        "max",
        "min",
        "of",
        "replace",
        "startsWith",
        "toLowerCase",
        "toString",
    ];
    match callee.field("property") {
        Some(method) => METHODS.contains(&method.text()),
        None => GLOBALS.contains(&callee.text()) && callee.binding().is_none(),
    }
}

fn is_getter(property: Node) -> bool {
    property.module.names().getters.contains(property.text())
}
