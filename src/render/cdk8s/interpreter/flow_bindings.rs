//! The forward flow of a value through variables, patterns and class members.

use std::collections::HashMap;

use super::flow::Flow;
use super::trail::{Key, Trail};
use super::value::{Env, Val};
use crate::syntax::typescript::{Node, NodeId, is_rest, position};

impl<'p> Flow<'_, 'p> {
    pub fn bind_field(&mut self, node: Node<'p>, field: &str, trail: Trail) {
        match node.field(field) {
            Some(target) => self.bind(target, trail),
            None => self.lose(node, &trail),
        }
    }

    /// Puts the value into a name, a pattern or the left side of an assignment.
    pub fn bind(&mut self, target: Node<'p>, trail: Trail) {
        let target = target.bare();
        if trail.keys.is_empty() {
            return self.observe(target, &trail);
        }

        match target.kind() {
            "object_pattern" => self.object_pattern(target, &trail),
            "array_pattern" => self.array_pattern(target, &trail),
            "assignment_pattern" | "object_assignment_pattern" => {
                self.bind_field(target, "left", trail)
            }
            "member_expression" | "subscript_expression" => {
                for key in self.eval.keys(target, &Env::default()) {
                    let holder = target.field("object").unwrap_or(target);
                    self.store(holder, trail.inside(Key::Name(key)));
                }
            }
            _ => match target.binding().filter(|_| target.is_variable()) {
                Some(name) => self.uses(name, &trail),
                None => self.lose(target, &trail),
            },
        }
    }

    pub fn receive(&mut self, parameter: Node<'p>, trail: Trail) {
        if parameter.is_parameter_property() {
            self.class_member(parameter, &trail);
        }
        let pattern = parameter.field("pattern").unwrap_or(parameter);
        self.bind(pattern.first().filter(|_| is_rest(parameter)).unwrap_or(pattern), trail);
    }

    pub fn returned(&mut self, function: Node<'p>, trail: &Trail) {
        let callable = trail.inside(Key::Result(function.id()));
        match function.kind() {
            _ if function.is_generator() => {
                self.lose(function.field("name").unwrap_or(function), trail)
            }
            "method_definition" => {
                let member = if function.child("get").is_some() { trail } else { &callable };
                match function.parent_of_kind("object") {
                    Some(_) => self.property(function, member),
                    None => self.class_member(function, member),
                }
            }
            "function_declaration" => self.bind_field(function, "name", callable),
            _ => self.go(function, callable),
        }
    }

    fn object_pattern(&mut self, pattern: Node<'p>, trail: &Trail) {
        let Some(Key::Name(key)) = trail.outermost() else { return self.lose(pattern, trail) };
        let mut taken = false;
        for part in pattern.children() {
            let name = part.field("key").or(part.field("left")).unwrap_or(part).name();
            match (name, part.first()) {
                (Some(name), _) if *key == *name => {
                    taken = true;
                    self.bind(part.field("value").unwrap_or(part), trail.opened());
                }
                (Some(_), _) => {}
                (None, _) if part.is("rest_pattern") && taken => {}
                (None, Some(rest)) if part.is("rest_pattern") => self.bind(rest, trail.clone()),
                (None, _) => self.lose(part, trail),
            }
        }
    }

    fn array_pattern(&mut self, pattern: Node<'p>, trail: &Trail) {
        for part in pattern.children() {
            match trail.outermost() {
                _ if part.is("rest_pattern") => self.lose(part, trail),
                Some(Key::Name(index)) if index.index() != Some(position(part)) => {}
                _ => self.bind(part, trail.opened()),
            }
        }
    }

    /// Goes on from every use of a declared name or a default export.
    pub fn uses(&mut self, declared: Node<'p>, trail: &Trail) {
        let property =
            if let Some(Key::Name(key)) = trail.outermost() { key.known() } else { None };
        match self.eval.links.references(declared, property) {
            Err(place) => self.lose(place, trail),
            Ok(references) => {
                for reference in references {
                    let keys = reference.keys.into_iter().rev();
                    self.go(
                        reference.node,
                        keys.fold(trail.clone(), |trail, key| trail.inside(Key::Name(key.into()))),
                    );
                }
            }
        }
    }

    /// Puts the outermost level into the object or array that `holder` is, wherever that was made.
    pub fn store(&mut self, holder: Node<'p>, trail: Trail) {
        for value in self.eval.values(holder) {
            match (value, trail.outermost()) {
                (Val::Object(literal, _) | Val::Array(Some(literal), _), _) => {
                    self.go(literal, trail.clone())
                }
                (Val::Instance(class) | Val::Class(class), Some(Key::Name(name)))
                    if let Some(name) = name.known() =>
                {
                    let mut members = self
                        .eval
                        .lineage(class)
                        .into_iter()
                        .flat_map(|class| class.class_members(name));
                    match members.next_back() {
                        Some(member) => self.class_member(member, &trail.opened()),
                        None => self.lose(holder, &trail),
                    }
                }
                (Val::Varies | Val::Undefined, _) => {}
                _ => self.lose(holder, &trail),
            }
        }
    }

    /// Goes on from every place that may read a field or method of a class.
    pub fn class_member(&mut self, member: Node<'p>, trail: &Trail) {
        let name = member.field("name").or(member.field("pattern"));
        let Some((name, class)) = name.zip(member.ancestors().find(|node| node.is_class())) else {
            return self.lose(member, trail);
        };

        let is_private = member
            .child("accessibility_modifier")
            .is_some_and(|modifier| modifier.text() == "private");
        let readers = self.eval.readers.get(name.text(), || self.readers(name.text()));
        let of = |class: Option<Node>| readers.get(&class.map(Node::id)).into_iter().flatten();
        for &word in self.eval.relatives(class).into_iter().flat_map(|class| of(Some(class))) {
            match reader(word) {
                Some((_, access)) if word.plays("property") => self.go(access, trail.clone()),
                Some((_, access)) => self.bind(access, trail.clone()),
                None => {}
            }
        }
        if !is_private {
            let accesses = of(None).filter_map(|word| reader(*word)).map(|(_, access)| access);
            accesses.filter(|access| !access.is_written()).for_each(|it| self.lose(it, trail));
        }
    }

    /// The words that read a property called `name`, by the class of their object.
    fn readers(&self, name: &str) -> HashMap<Option<NodeId>, Vec<Node<'p>>> {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for word in self.eval.program.words(name) {
            for value in reader(word).into_iter().flat_map(|(holder, _)| self.eval.values(holder)) {
                let class = match value {
                    Val::Instance(class) | Val::Class(class) => Some(class.id()),
                    Val::Unknown => None,
                    _ => continue,
                };
                index.entry(class).or_default().push(word);
            }
        }
        index
    }
}

/// For the name of a property that is being read: the object, and the expression or pattern that gets the value.
fn reader(word: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let parent = word.parent()?;
    if word.plays("property") {
        return Some((parent.field("object")?, parent));
    }
    let (part, target) = match parent.kind() {
        "object_pattern" => (word, word),
        "object_assignment_pattern" if word.plays("left") => (parent, parent),
        "pair_pattern" if word.plays("key") => (parent, parent.field("value")?),
        _ => return None,
    };
    Some((part.parent()?.parent_of_kind("variable_declarator")?.field("value")?, target))
}
