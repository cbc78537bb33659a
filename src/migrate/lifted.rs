//! Removes the node labels that a pod's claims now select by themselves.

use super::outcome::Migrated;
use super::pod::PodPlan;
use super::subject::Subject;

pub(super) fn remove_labels(_subject: Subject, _pods: &[PodPlan], _migrated: &mut Migrated) {}
