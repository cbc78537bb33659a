//! Questions about the expressions that a rewrite moves or removes.

use crate::syntax::typescript::{Node, may_become_unused};

/// Whether `node` can go without leaving a name unused. The expressions in `kept` move elsewhere.
pub(super) fn is_removable<'p>(node: Node<'p>, kept: &[Node<'p>]) -> bool {
    let is_kept = |word: Node<'p>| {
        kept.iter()
            .flat_map(|it| it.descendants())
            .any(|it| it.kind() == word.kind() && it.text() == word.text())
    };
    let is_disposable =
        |word: Node<'p>| is_kept(word) || (!word.is("this") && may_become_unused(word));
    node.descendants().filter(|word| word.is_variable() || word.is("this")).all(is_disposable)
}

/// The expression that a property, or a shorthand property, has as its value.
pub(super) fn value_of(property: Node<'_>) -> Option<Node<'_>> {
    if property.is("shorthand_property_identifier") {
        Some(property)
    } else {
        property.field("value")
    }
}

/// The argument of `Quantity.fromNumber(count)`, the `count` of `{ value: count }`, or else the whole.
pub(super) fn unboxed(value: Node<'_>) -> Node<'_> {
    let bare = value.bare();
    match (bare.method_call(), &bare.arguments()[..], &bare.children().collect::<Vec<_>>()[..]) {
        (Some((_, "fromNumber" | "fromString")), [count], _) => *count,
        (_, _, [only]) if bare.is("object") && only.first().unwrap_or(*only).text() == "value" => {
            value_of(*only).unwrap_or(value)
        }
        _ => value,
    }
}
