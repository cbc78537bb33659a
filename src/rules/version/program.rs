//! Converts a claim or a template that a cdk8s program writes out as an `ApiObject`.

use super::conversion::Conversion;
use crate::dra::{ClaimSpec, KubeVersion};
use crate::model::{Data, DataPath, Step};
use crate::render::bundle::{Object, Origin};
use crate::syntax::typescript::{Code, Module, Node, Style};
use crate::text::{Edit, lines};

/// The nodes of data that is spelt out.
const LITERAL_KINDS: [&str; 10] = [
    "array",
    "escape_sequence",
    "false",
    "number",
    "object",
    "pair",
    "property_identifier",
    "string",
    "string_fragment",
    "true",
];

/// `None` unless its version and its requests are literals without comments, which no patch changes.
pub fn edits(
    module: &Module,
    style: &Style,
    object: &Object,
    target: KubeVersion,
) -> Option<Vec<Edit>> {
    let (root, Origin::Traced(parts)) = (DataPath::ROOT, &object.origin) else { return None };
    let mut of_spec = parts.iter().filter(|(at, _)| at.starts_with(&root.key("spec")));
    let is_in_place =
        of_spec.all(|(_, it)| it.path == object.path && object.extent.contains(it.span));
    (is_in_place && module.error.is_none()).then_some(())?;

    let versions = module.words("apiVersion").filter(|word| object.extent.contains(word.span()));
    let props = versions.filter_map(|word| word.parent()?.parent()).find(|props| {
        let is_as_rendered = |key: &&str| {
            let written = property(*props, key).and_then(|it| it.field("value")?.string());
            written.as_deref() == object.value[key].as_str()
        };
        ["apiVersion", "kind"].iter().all(is_as_rendered)
    })?;
    // Its name may be a stand-in, which would not be valid.
    let mut bare = object.value.clone();
    bare["metadata"] = serde_json::json!({"name": "name"});
    let converted = Conversion::new(&bare, &root, target)?.converted;
    let at = ClaimSpec::of(&object.root())?.at.key("requests");
    let requests = at.0.iter().try_fold(props, |node, step| match step {
        Step::Key(key) => property(node.field("value").unwrap_or(node).bare(), key),
        Step::Index(_) => None,
    })?;
    let is_plain = requests.descendants().all(|node| LITERAL_KINDS.contains(&node.kind()))
        && !module.comments.iter().any(|comment| requests.span().contains(*comment));
    is_plain.then_some(())?;

    let version = property(props, "apiVersion")?.field("value")?;
    let mut edits =
        vec![Edit::replace(version.span(), style.quoted(converted["apiVersion"].text()))];
    if at.get(&converted) != at.get(&bare) {
        let indent = lines::indentation(module.text(), requests.span().start);
        let code = Code::property("requests", Code::literal(at.get(&converted)));
        edits.push(Edit::replace(requests.span(), code.laid_out(style, indent)));
    }
    Some(edits)
}

/// `None` also if a spread may override it.
fn property<'m>(literal: Node<'m>, key: &str) -> Option<Node<'m>> {
    let name = |item: Node| item.field("key").unwrap_or(item).name();
    let is_closed = literal.is("object") && literal.children().all(|item| name(item).is_some());
    literal.children().rfind(|item| is_closed && name(*item).as_deref() == Some(key))
}
