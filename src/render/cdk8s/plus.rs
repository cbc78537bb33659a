//! The part of a cdk8s-plus workload's object that bears on a migration. Its limits come from patches.

use super::interpreter::{TreeKind, ValueTree};

pub(super) fn object<'p>(kind: &str, props: ValueTree<'p>) -> ValueTree<'p> {
    let mut object = ValueTree::empty();
    let prop = |key: &str| props.get(key).cloned().into_iter();
    prop("metadata").for_each(|metadata| *object.entry("metadata") = metadata);
    prop("podMetadata")
        .for_each(|metadata| *template(&mut object, kind).entry("metadata") = metadata);
    if prop("strategy")
        .flat_map(|strategy| strategy.setters)
        .any(|setter| setter.text().contains("recreate"))
    {
        *object.entry("spec").entry("strategy").entry("type") = ValueTree::text("Recreate");
    }
    for list in ["containers", "initContainers"] {
        for mut given in prop(list) {
            *template(&mut object, kind).entry("spec").entry(list).items() =
                given.items().iter().map(container).collect();
        }
    }
    object
}

/// What holds the pod's `metadata` and `spec`.
pub(super) fn template<'s, 'p>(object: &'s mut ValueTree<'p>, kind: &str) -> &'s mut ValueTree<'p> {
    match kind {
        "Pod" => object,
        "CronJob" => object.entry("spec").entry("jobTemplate").entry("spec").entry("template"),
        _ => object.entry("spec").entry("template"),
    }
}

pub(super) fn container<'p>(props: &ValueTree<'p>) -> ValueTree<'p> {
    let mut container = ValueTree::empty();
    for key in ["command", "args"] {
        props.get(key).into_iter().for_each(|value| *container.entry(key) = value.clone());
    }
    if let Some(TreeKind::Map { entries, .. }) =
        props.get("envVariables").map(|variables| &variables.kind)
    {
        for (name, _) in entries {
            let mut variable = ValueTree::empty();
            *variable.entry("name") = ValueTree::text(name);
            container.entry("env").items().push(variable);
        }
    }
    *container.entry("name") = props.get("name").cloned().unwrap_or_else(ValueTree::unknown);
    if props.get("restartPolicy").is_some_and(|policy| !policy.is_absent()) {
        *container.entry("restartPolicy") = ValueTree::text("Always");
    }
    container
}
