//! The parts of classes and functions.

use super::tree::Node;

impl<'p> Node<'p> {
    /// The class whose instance `this` is here.
    pub fn enclosing_class(self) -> Option<Self> {
        let rebinds =
            |node: &Self| node.is_function() && !node.is("arrow_function") || node.is("class_body");
        let owner = self.ancestors().find(rebinds)?;
        let body =
            if owner.is("class_body") { owner } else { owner.parent_of_kind("class_body")? };
        body.parent()
    }

    /// The expression after `extends`.
    pub fn superclass(self) -> Option<Self> {
        self.child("class_heritage")?.child("extends_clause")?.field("value")
    }

    /// The fields, methods and parameter properties called `name` that a class itself declares.
    pub fn class_members(self, name: &str) -> Vec<Self> {
        let properties = self
            .constructor()
            .into_iter()
            .flat_map(Self::parameters)
            .filter(|it| it.is_parameter_property());
        let members = self
            .field("body")
            .into_iter()
            .flat_map(Self::children)
            .filter(|member| !member.is("method_signature"));
        let is_named = |member: &Self| {
            member.field("name").or(member.field("pattern")).is_some_and(|it| it.text() == name)
        };
        members.chain(properties).filter(is_named).collect()
    }

    /// Whether this parameter of a constructor also declares a field.
    pub fn is_parameter_property(self) -> bool {
        self.child("accessibility_modifier").or(self.child("readonly")).is_some()
    }

    pub fn constructor(self) -> Option<Self> {
        let mut methods =
            self.field("body")?.children().filter(|member| member.is("method_definition"));
        methods.find(|method| method.field("name").is_some_and(|name| name.text() == "constructor"))
    }

    pub fn parameters(self) -> Vec<Self> {
        let listed = self.field("parameters").into_iter().flat_map(Self::children);
        let listed = listed
            .filter(|parameter| !parameter.field("pattern").is_some_and(|name| name.is("this")));
        listed.chain(self.field("parameter")).collect()
    }

    /// The `return` statements of a function, or the expression that is its body.
    pub fn exits(self) -> Vec<Self> {
        let Some(body) = self.field("body") else { return Vec::new() };
        if !body.is("statement_block") {
            return vec![body];
        }
        body.descendants()
            .filter(|node| node.is("return_statement") && node.function() == self)
            .collect()
    }

    /// Whether every call of a function ends in the same `return`.
    pub fn has_one_exit(self) -> bool {
        matches!(self.exits()[..], [exit] if exit.plays("body") || exit.parent() == self.field("body"))
    }

    pub fn is_generator(self) -> bool {
        self.child("*").is_some()
    }
}
