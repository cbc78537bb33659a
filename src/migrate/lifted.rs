//! Removes the node labels that a pod's claims now select by themselves.

use serde_json::Value;

use super::outcome::Migrated;
use super::pod::PodPlan;
use super::subject::Subject;
use crate::dra::lift::lift;
use crate::model::{Data, DataPath, Step};

pub(super) fn remove_labels(subject: Subject, pods: &[PodPlan], migrated: &mut Migrated) {
    if !subject.settings.replace_node_selectors {
        return;
    }
    for pod in pods.iter().filter(|pod| has_lifted_selectors(subject, pod)) {
        let mut replaced = Vec::from_iter(&pod.assessment.replaced_labels);
        // From the end, so that the items still to go keep their positions.
        replaced.sort_by(|a, b| b.cmp(a));
        replaced.into_iter().for_each(|at| remove(&mut migrated.object, at, &pod.site.spec));
    }
}

/// A claim that several workloads share does not have the selectors of each.
fn has_lifted_selectors(subject: Subject, pod: &PodPlan) -> bool {
    pod.claims.iter().all(|(wanted, claim)| {
        let lifted = lift(subject.object, &pod.site.spec, &wanted.device);
        lifted.selectors.iter().all(|selector| claim.selectors.contains(selector))
    })
}

/// Also removes what that leaves empty below `spec`: an empty term would match no node.
fn remove(object: &mut Value, at: &DataPath, spec: &DataPath) {
    let parent = at.parent();
    match (parent.get_mut(object), at.0.last()) {
        (Some(Value::Object(entries)), Some(Step::Key(key))) => {
            entries.shift_remove(key.as_str());
        }
        (Some(Value::Array(items)), Some(Step::Index(index))) if *index < items.len() => {
            items.remove(*index);
        }
        _ => return,
    }
    let left = parent.get(object);
    if parent != *spec && left.items().is_empty() && left.entries().next().is_none() {
        remove(object, &parent, spec);
    }
}
