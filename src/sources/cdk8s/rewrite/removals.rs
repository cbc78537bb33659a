//! What else goes when a limit is taken out of the code.

use crate::migrate::SIDES;
use crate::syntax::typescript::Node;

/// The outermost items, or statements, that hold nothing once `setters` are gone.
pub(super) fn removals<'p>(setters: &[Node<'p>]) -> Vec<Node<'p>> {
    let is_item = |node: &Node<'p>| {
        node.parent().is_some_and(|list| {
            matches!(list.kind(), "object" | "arguments" | "array") || list.is_block()
        })
    };
    let mut items = Vec::new();
    for setter in setters {
        let emptied = std::iter::once(*setter)
            .chain(setter.ancestors())
            .take_while(|node| vanishes(*node, setters));
        items.extend(
            emptied
                .filter(is_item)
                .filter(|item| setters.contains(item) || !item.is("object"))
                .last()
                .filter(|item| !items.contains(item)),
        );
    }
    let all = items.clone();
    items.retain(|item| !all.iter().any(|other| other != item && other.contains(*item)));
    items
}

/// Whether `node` holds nothing, and does nothing, without the nodes that are `gone`.
fn vanishes<'p>(node: Node<'p>, gone: &[Node<'p>]) -> bool {
    let field = |name| node.field(name).is_some_and(|part| vanishes(part, gone));
    let is_patch = |call: Node| {
        call.method_call()
            .is_some_and(|(receiver, method)| method == "addJsonPatch" && receiver.is_pure())
    };
    match node.kind() {
        _ if gone.contains(&node) => true,
        "undefined" | "null" => true,
        "pair" => {
            node.field("key")
                .and_then(Node::name)
                .is_some_and(|key| key == "resources" || SIDES.contains(&key.as_str()))
                && field("value")
        }
        "object" | "spread_element" | "expression_statement" => {
            node.children().all(|part| vanishes(part, gone))
        }
        "array" => node.children().all(|part| !part.is("object") && vanishes(part, gone)),
        "arguments" => {
            node.parent().is_some_and(is_patch) && node.children().all(|part| vanishes(part, gone))
        }
        "call_expression" => field("arguments"),
        "ternary_expression" => {
            node.field("condition").is_some_and(Node::is_pure)
                && field("consequence")
                && field("alternative")
        }
        "binary_expression" => {
            node.operator() == "&&"
                && node.field("left").is_some_and(Node::is_pure)
                && field("right")
        }
        _ => node.is_wrapper() && vanishes(node.bare(), gone),
    }
}

/// Whether this would be left as `const resources = {}`.
pub(super) fn is_emptied_constant<'p>(list: Node<'p>, gone: &[Node<'p>]) -> bool {
    list.dressed().parent_of_kind("variable_declarator").is_some() && vanishes(list, gone)
}
