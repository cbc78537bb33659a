//! The methods that change an object after it is made, other than patches.

use serde_json::Value;

use super::analysis::Analysis;
use super::interpreter::{Env, ValueTree};
use super::plus;
use crate::syntax::typescript::Node;

const CONTAINERS: [(&str, &str); 3] = [
    ("addContainer", "containers"),
    ("attachContainer", "containers"),
    ("addInitContainer", "initContainers"),
];
const METADATA: [(&str, Option<&str>); 3] =
    [("add", None), ("addAnnotation", Some("annotations")), ("addLabel", Some("labels"))];

pub(super) fn apply_all(analysis: &mut Analysis) {
    for (method, list) in CONTAINERS {
        for (call, construct) in calls(analysis, None, method) {
            let props = analysis.eval.tree(&analysis.eval.argument(call, 0, &Env::default()));
            pod(analysis, construct).entry(list).items().push(plus::container(&props));
            analysis.constructs[construct].changes.push(call);
        }
    }
    for (call, construct) in calls(analysis, Some("scheduling"), "assign") {
        *pod(analysis, construct).entry("nodeName") =
            ValueTree { setters: vec![call], ..ValueTree::unknown() };
    }
    for (call, construct) in calls(analysis, Some("scheduling"), "tolerate") {
        analysis.constructs[construct].changes.push(call);
    }
    for (method, map) in METADATA {
        for (call, construct) in ["metadata", "podMetadata"]
            .into_iter()
            .flat_map(|part| calls(analysis, Some(part), method))
            .collect::<Vec<_>>()
        {
            set_metadata(analysis, construct, call, map);
        }
    }
}

/// A pod's labels are put on the workload, since the hazards read the labels of both alike.
fn set_metadata<'p>(
    analysis: &mut Analysis<'p>,
    construct: usize,
    call: Node<'p>,
    map: Option<&str>,
) {
    let argument =
        |index| analysis.eval.tree(&analysis.eval.argument(call, index, &Env::default()));
    let (key, value) = (argument(0), argument(1));
    let (false, Value::String(key)) = (key.is_stand_in(), key.to_value()) else { return };
    let construct = &mut analysis.constructs[construct];
    let holder =
        map.into_iter().fold(construct.tree.entry("metadata"), |metadata, map| metadata.entry(map));
    holder.entry(&key).absorb(ValueTree { certain: false, setters: vec![call], ..value });
    if key == "namespace" || key.starts_with("argocd.argoproj.io/") {
        construct.changes.push(call);
    }
}

fn pod<'a, 'p>(analysis: &'a mut Analysis<'p>, construct: usize) -> &'a mut ValueTree<'p> {
    let construct = &mut analysis.constructs[construct];
    plus::template(&mut construct.tree, construct.class.kind.as_ref().map_or("", |(_, kind)| kind))
        .entry("spec")
}

/// The calls of `object.method()` or `object.part.method()`, each with the object's construct.
fn calls<'p>(analysis: &Analysis<'p>, part: Option<&str>, method: &str) -> Vec<(Node<'p>, usize)> {
    let mut found = Vec::new();
    for call in analysis.project.program.method_calls(method) {
        let object = call.method_call().and_then(|(receiver, _)| match part {
            Some(part) => receiver
                .field("object")
                .filter(|_| receiver.field("property").is_some_and(|it| it.text() == part)),
            None => Some(receiver),
        });
        let constructs = object
            .into_iter()
            .flat_map(|object| analysis.constructs_of(&analysis.eval.values(object)));
        let has_method = |construct: &usize| {
            part == Some("metadata") || analysis.constructs[*construct].class.is_plus
        };
        found.extend(constructs.filter(has_method).map(|construct| (call, construct)));
    }
    found
}
