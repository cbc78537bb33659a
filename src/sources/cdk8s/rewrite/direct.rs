//! Writes the claims out: the literals of the site change, and its templates go in front of it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::literals::{self, Action, Change};
use super::{Editors, value_of};
use crate::migrate::Migrated;
use crate::model::{Data, DataPath};
use crate::sources::cdk8s::helper::camel_case;
use crate::sources::cdk8s::review::Case;
use crate::syntax::typescript::{Code, End, Module, Node, Trail};

pub struct Direct<'p> {
    pub call: Node<'p>,
    changes: Vec<Change<'p>>,
    /// The statement that the templates go in front of.
    before: Node<'p>,
    templates: Vec<Template>,
    /// The expression that the templates repeat.
    namespace: Option<Node<'p>>,
}

struct Template {
    object: Value,
    /// What follows the workload's id in its own.
    suffix: String,
    /// Whether it has a name of its own, or else gets one from cdk8s.
    is_named: bool,
}

impl<'p> Direct<'p> {
    /// `taken` are the names of the templates of other sites.
    pub fn plan(
        case: &Case<'_, 'p>,
        migrated: &Migrated,
        taken: &mut BTreeSet<String>,
    ) -> Option<Self> {
        let site = case.site;
        let statement = site.call.statement();
        let runs_once = site.call.ancestors_within(statement).chain([statement]).all(is_straight);
        (runs_once
            && !site.is_super()
            && !site.class.is_plus
            && site.claims.is_empty()
            && site.changes.is_empty())
        .then_some(())?;
        (!site
            .patches
            .iter()
            .any(|patch| patch.interferes() || patch.path.iter().any(|key| key == "tolerations")))
        .then_some(())?;
        let changes = literals::changes(case, &migrated.object)?;
        changes
            .iter()
            .all(|change| {
                change.object.module.error.is_none()
                    && case.cx.repository.in_scope(&change.object.module.file.path)
            })
            .then_some(())?;

        let has_name = case
            .site
            .shape
            .at(&DataPath::ROOT.keys("metadata.name"))
            .is_some_and(|name| name.is_constant());
        let templates: Vec<Template> = migrated
            .templates
            .iter()
            .map(|template| {
                Template::new(
                    case,
                    template,
                    has_name
                        && taken.insert(format!("{:?} {}", template.namespace(), template.name())),
                )
            })
            .collect::<Option<_>>()?;
        let users = changes.iter().filter(|change| {
            change.keys == ["resourceClaims"] && templates.iter().any(|template| !template.is_named)
        });
        let before = users
            .map(|change| change.object.statement())
            .chain([statement])
            .min_by_key(|it| it.span().start)?;
        let is_in_reach =
            |change: &Change<'p>| change.object.statement().parent() == statement.parent();
        (templates.iter().all(|it| it.is_named)
            || changes.iter().filter(|it| it.keys == ["resourceClaims"]).all(is_in_reach))
        .then_some(())?;
        let is_repeatable = |argument: &Node<'p>| {
            argument.is_pure() && (before == statement || argument.means_the_same_at(before))
        };
        site.call.arguments().get(..2)?.iter().all(is_repeatable).then_some(())?;
        Some(Self {
            call: site.call,
            namespace: namespace(case, before)?,
            changes,
            before,
            templates,
        })
    }

    /// Whether each literal that changes goes only to sites that change it in the same way.
    pub fn is_exclusive(&self, case: &Case<'_, 'p>, all: &[&Self]) -> bool {
        self.changes.iter().all(|change| {
            let keys: Vec<&str> = change.keys.iter().map(String::as_str).collect();
            let agrees = |call| {
                all.iter().any(|other| {
                    other.call == call
                        && other.changes.contains(change)
                        && (call == self.call || keys != ["resourceClaims"])
                })
            };
            case.analysis
                .eval
                .flow(change.object, Trail::under(&keys))
                .iter()
                .all(|(end, _)| matches!(end, End::Argument(call) if agrees(*call)))
        })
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
                let (_, name) =
                    names.iter().find(|(name, _)| part["resourceClaimTemplateName"] == *name)?;
                Some(Code::Object(vec![
                    Code::property("name", Code::literal(&part["name"])),
                    Code::property("resourceClaimTemplateName", name.clone()),
                ]))
            })
        };
        for Change { object, keys, action } in &self.changes {
            let editor = editors.of(*object);
            match action {
                Action::Remove(item) => editor.remove(*item),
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
    fn write_template(&self, template: &Template, editors: &mut Editors<'p>) -> Code {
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
        let namespace =
            self.namespace.map(|it| editor.reuse(it)).or(given.get("namespace").map(Code::literal));
        metadata.extend(namespace.map(|namespace| Code::property("namespace", namespace)));
        metadata.extend(
            given
                .get("annotations")
                .map(|annotations| Code::property("annotations", Code::literal(annotations))),
        );
        let fields = template.object.entries().filter_map(|(key, value)| match key.as_str() {
            "metadata" => {
                (!metadata.is_empty()).then(|| Code::property(key, Code::Object(metadata.clone())))
            }
            _ => Some(Code::property(key, Code::literal(value))),
        });
        let class = format!("new {}", editor.import("cdk8s", "ApiObject", self.before));
        let creation =
            Code::call(&class, [editor.reuse(arguments[0]), id, Code::Object(fields.collect())]);
        let removed = self.changes.iter().filter_map(|change| {
            if let Action::Remove(item) = change.action { Some(item) } else { None }
        });
        if template.is_named {
            editor.insert_before(self.before, creation, removed.collect());
            return Code::literal(&given["name"]);
        }
        let device: Vec<&str> =
            template.suffix.split('-').take_while(|word| word.parse::<u64>().is_err()).collect();
        let wanted = camel_case(&format!("{}-template", device.join("-")));
        let constant = editor.fresh_name(&wanted, self.before.block());
        editor.insert_before(
            self.before,
            Code::Row(vec![Code::Raw(format!("const {constant} = ")), creation]),
            removed.collect(),
        );
        Code::Raw(format!("{constant}.name"))
    }
}

impl Template {
    fn new(case: &Case, object: &Value, is_named: bool) -> Option<Self> {
        let start = case
            .limits
            .iter()
            .filter_map(|limit| {
                object
                    .name()
                    .rfind(&format!("-{}-", case.analysis.catalog.device(&limit.resource)?.name))
            })
            .min()?;
        let suffix = object.name()[start..].to_owned();
        let id = case.site.call.arguments().get(1)?.string();
        let is_taken = id.is_some_and(|id| case.site.call.module.text().contains(&(id + &suffix)));
        let annotations = DataPath::ROOT.keys("metadata.annotations");
        let is_known = |(key, _): (&String, &Value)| {
            case.site.shape.at(&annotations.key(key)).is_none_or(|value| value.is_constant())
        };
        let are_known = annotations.get(object).entries().all(is_known)
            && case.site.shape.at(&annotations).is_none_or(|all| all.certain && !all.is_open());
        (!is_taken && are_known).then(|| Self { object: object.clone(), suffix, is_named })
    }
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

/// The expression for the templates to repeat, or `Some(None)` if the sample says all there is.
fn namespace<'p>(case: &Case<'_, 'p>, place: Node<'p>) -> Option<Option<Node<'p>>> {
    let metadata = DataPath::ROOT.key("metadata");
    let holder =
        if case.site.shape.get("metadata").is_some() { &metadata } else { &DataPath::ROOT };
    let literal = literals::literal_at(case, holder)?;
    let Some(namespace) = case.site.shape.at(&metadata.key("namespace")) else { return Some(None) };
    let [setter] = namespace.setters[..] else { return None };
    let is_here = |value: &Node<'p>| {
        setter.parent() == Some(literal)
            && (value.means_the_same_at(place)
                || place.contains(*value)
                    && value.is_pure()
                    && value.function() == place.function())
    };
    value_of(setter).filter(is_here).map(Some).or(namespace.is_constant().then_some(None))
}
