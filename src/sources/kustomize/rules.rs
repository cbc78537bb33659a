//! The rules of Kustomize trees.

use std::borrow::Cow;

use crate::model::{DataPath, Problem, Unknown, rules};
use crate::render::kustomize::BY_HAND;

rules! {
    /// What a Kustomize build does to this workload cannot be followed, or kept.
    ///
    /// The usual causes are a patch for a remote base or a chart, a transformer plugin, a replacement
    /// or variable that reads or writes the limit, `openapi`, an overlay that cannot be read, and a
    /// patch shared with a workload that is refused. Nothing of the workload is changed, in any base
    /// or overlay.
    ///
    /// `kustomize build | gpu2dra -` migrates the finished manifests instead.
    UNFOLLOWED = error "kustomize-build";

    /// An overlay outside PATH also builds this workload.
    ///
    /// A change to the base would move that overlay's pods too, perhaps on a cluster that has no DRA
    /// driver yet. Add every overlay of the base to PATH. A kustomization in a folder above the
    /// workload, which only gathers it, does not count.
    SHARED_BASE = hazard "shared-base";

    /// A component gave limits to several workloads, and no longer does.
    ///
    /// A claim names a template of its own workload, so one patch cannot serve them all. Each overlay
    /// that uses the component gained a patch and a template, and a new overlay needs the same.
    SHARED_PATCH = warning "shared-patch";
}

pub fn unfollowed(message: impl Into<Cow<'static, str>>) -> Problem {
    Problem::new(&UNFOLLOWED, DataPath::ROOT, message, BY_HAND)
}

pub fn uncertain(why: &Unknown) -> Problem {
    let problem = unfollowed(format!("what this workload builds to is not certain: {}", why.cause));
    why.location.iter().fold(problem, |problem, place| problem.caused_by(place, "because of this"))
}
