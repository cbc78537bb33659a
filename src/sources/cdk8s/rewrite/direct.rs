//! Writes the claims out: the literals of the construct change, and its templates go in front of it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::editors::Editors;
use super::expressions::value_of;
use super::inherited::InheritedMetadata;
use super::literals::{self, Action, LiteralChange};
use super::sibling::SiblingTemplate;
use crate::dra;
use crate::migrate::Migrated;
use crate::model::{Data, DataPath};
use crate::render::cdk8s::Construct;
use crate::render::cdk8s::interpreter::{End, Evaluator, Trail};
use crate::sources::cdk8s::candidate::Candidate;
use crate::sources::cdk8s::helper::camel_case;
use crate::syntax::typescript::{Code, Module, Node, NodeId};

pub struct Direct<'p> {
    pub call: Node<'p>,
    changes: Vec<LiteralChange<'p>>,
    /// The statement that the templates go in front of.
    before: Node<'p>,
    templates: Vec<SiblingTemplate>,
    metadata: InheritedMetadata<'p>,
}

impl<'p> Direct<'p> {
    /// `taken` are the names of the templates of other constructs.
    pub fn plan(
        candidate: &Candidate<'_, 'p>,
        migrated: &Migrated,
        taken: &mut BTreeSet<String>,
    ) -> Option<Self> {
        let construct = candidate.construct;
        let statement = construct.call.statement();
        if !is_made_in_one_go(construct) {
            return None;
        }
        let changes = literals::changes(candidate, &migrated.object)?;
        if !changes.iter().all(|change| literals::is_in_editable_file(candidate, change)) {
            return None;
        }

        let name = construct.tree.at(&DataPath::ROOT.keys("metadata.name"));
        let has_name = name.is_some_and(|name| name.is_constant());
        let sibling = |template: &Value| {
            let is_named =
                has_name && taken.insert(format!("{:?} {}", template.namespace(), template.name()));
            SiblingTemplate::new(candidate, template, is_named)
        };
        let templates = migrated.templates.iter().map(sibling).collect::<Option<Vec<_>>>()?;
        // A template that cdk8s names gets a constant, which must come before each use in the same block.
        let needs_constant = templates.iter().any(|template| !template.is_named);
        let uses = changes.iter().filter(|change| needs_constant && change.names_templates());
        let uses = Vec::from_iter(uses.map(|change| change.object.statement()));
        if uses.iter().any(|it| it.parent() != statement.parent()) {
            return None;
        }
        let before = uses.into_iter().chain([statement]).min_by_key(|it| it.span().start)?;
        // The templates repeat the workload's scope and id.
        let is_repeatable = |argument: &Node<'p>| {
            argument.is_pure() && (before == statement || argument.means_the_same_at(before))
        };
        construct.call.arguments().get(..2)?.iter().all(is_repeatable).then_some(())?;
        Some(Self {
            call: construct.call,
            metadata: InheritedMetadata::of(candidate, before)?,
            changes,
            before,
            templates,
        })
    }

    /// The indices of the rewrites that change a shared literal, when not all its users need that change.
    pub fn conflicts(eval: &Evaluator<'p>, all: &[Option<Self>]) -> Vec<usize> {
        /// The indices of the rewrites that make one change, by the call of their construct.
        type Makers = HashMap<NodeId, usize>;
        // Equal changes are followed once, however many constructs share the literal.
        let mut by_literal: HashMap<NodeId, Vec<(&LiteralChange, Makers)>> = HashMap::new();
        for (index, direct) in
            all.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)))
        {
            for change in &direct.changes {
                let known = by_literal.entry(change.object.id()).or_default();
                // Each workload has templates of its own, so no two can share `resourceClaims`.
                let is_alike = |other: &LiteralChange| other == change && !change.names_templates();
                match known.iter_mut().find(|(other, _)| is_alike(other)) {
                    Some((_, calls)) => _ = calls.insert(direct.call.id(), index),
                    None => known.push((change, HashMap::from([(direct.call.id(), index)]))),
                }
            }
        }
        let mut conflicts = Vec::new();
        for (change, calls) in by_literal.into_values().flatten() {
            let keys = Vec::from_iter(change.keys.iter().map(String::as_str));
            let ends = eval.flow(change.object, Trail::under(&keys));
            let agrees =
                |end: &End| matches!(end, End::Argument(call) if calls.contains_key(&call.id()));
            if !ends.iter().all(|(end, _)| agrees(end)) {
                conflicts.extend(calls.into_values());
            }
        }
        conflicts
    }

    pub(super) fn modules(&self) -> Vec<&'p Module> {
        self.changes.iter().map(|change| change.object.module).chain([self.call.module]).collect()
    }

    pub fn write(&self, editors: &mut Editors<'p>) {
        let names: Vec<(&str, Code)> = self
            .templates
            .iter()
            .map(|template| (template.object.name(), self.write_template(template, editors)))
            .collect();
        let code = |value: &Value| {
            Code::of(value, &|part| {
                names.iter().find(|(name, _)| part == name).map(|(_, code)| code.clone())
            })
        };
        for LiteralChange { object, keys, action } in &self.changes {
            let editor = editors.of(*object);
            match action {
                Action::Remove(item) => editor.remove(*item),
                Action::Replace(old, value) => editor.replace(*old, &code(value)),
                Action::Set(value) => editor.append(*object, Code::property(&keys[0], code(value))),
                Action::Extend(property, items) => match value_of(*property).unwrap_or(*property) {
                    list if list.bare().is("array") => {
                        items.iter().for_each(|item| editor.append(list.bare(), code(item)))
                    }
                    list => {
                        let key = if list == *property {
                            format!("{}: ", keys[0])
                        } else {
                            String::new()
                        };
                        let rest = items
                            .iter()
                            .flat_map(|item| [Code::raw(", "), code(item)])
                            .chain([Code::raw("]")]);
                        editor.surround(
                            list,
                            &Code::Raw(format!("{key}[...")),
                            &Code::Row(rest.collect()),
                        );
                    }
                },
            }
        }
    }

    /// Returns the code for its name.
    fn write_template(&self, template: &SiblingTemplate, editors: &mut Editors<'p>) -> Code {
        let editor = editors.of(self.call);
        let arguments = self.call.arguments();
        let id = match (
            arguments[1].string(),
            arguments[1].text().strip_suffix('`').filter(|_| arguments[1].is("template_string")),
        ) {
            (Some(id), _) => Code::Text(id + &template.suffix),
            (None, Some(open)) => Code::Raw(format!("{open}{}`", template.suffix)),
            (None, None) => Code::Template(vec![
                Code::raw(arguments[1].text()),
                Code::Text(template.suffix.clone()),
            ]),
        };
        let given = &template.object["metadata"];
        let mut metadata = Vec::from_iter(
            template.is_named.then(|| Code::property("name", Code::literal(&given["name"]))),
        );
        metadata.extend(self.metadata.properties(given, editor));
        let fields = template.object.entries().filter_map(|(key, value)| match key.as_str() {
            "metadata" => {
                (!metadata.is_empty()).then(|| Code::property(key, Code::Object(metadata.clone())))
            }
            _ => Some(Code::property(key, Code::literal(value))),
        });
        let class = format!("new {}", editor.import("cdk8s", "ApiObject", self.before));
        let creation =
            Code::call(&class, [editor.reuse(arguments[0]), id, Code::Object(fields.collect())]);
        let heading = dra::heading(&template.object);
        if template.is_named {
            editor.insert_before(self.before, heading, creation);
            return Code::literal(&given["name"]);
        }
        let device: Vec<&str> =
            template.suffix.split('-').take_while(|word| word.parse::<u64>().is_err()).collect();
        let wanted = camel_case(&format!("{}-template", device.join("-")));
        let constant = editor.fresh_name(&wanted, self.before.block());
        editor.insert_before(
            self.before,
            heading,
            Code::Row(vec![Code::Raw(format!("const {constant} = ")), creation]),
        );
        Code::Raw(format!("{constant}.name"))
    }
}

/// Whether its statement makes it exactly once, and nothing changes its pods afterwards.
fn is_made_in_one_go(construct: &Construct) -> bool {
    let statement = construct.call.statement();
    let is_patched = (construct.patches.iter())
        .any(|patch| patch.interferes() || patch.path.iter().any(|key| key == "tolerations"));
    construct.call.ancestors_within(statement).chain([statement]).all(is_straight)
        && !construct.is_super()
        && !construct.class.is_plus
        && construct.claims.is_empty()
        && construct.changes.is_empty()
        && !is_patched
}

/// Whether this node evaluates what is inside it exactly once.
fn is_straight(node: Node) -> bool {
    const KINDS: [&str; 12] = [
        "arguments",
        "array",
        "assignment_expression",
        "call_expression",
        "export_statement",
        "expression_statement",
        "lexical_declaration",
        "member_expression",
        "object",
        "pair",
        "return_statement",
        "variable_declarator",
    ];
    node.is_wrapper() || KINDS.contains(&node.kind())
}
