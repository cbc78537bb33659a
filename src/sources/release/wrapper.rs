//! What the release of a wrapper chart means for a dependency of it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::installation::Installation;
use super::{advice, patches};
use crate::deploy::{Companion, Deployer, Release};
use crate::model::{DataPath, Problem};
use crate::render::kustomize::may_touch_devices;
use crate::sources::helm::CHART_VERSION;

/// A patch on the wrapper's output that was written for the limit would miss or undo the claim.
pub fn patch_in_the_way(release: &Installation) -> Option<Problem> {
    // A kustomization's patches are judged with its overlays.
    let outer = release.release.outer.as_ref().filter(|it| it.deployer != Deployer::Kustomize)?;
    let patches = match patches::listed(outer, &outer.applied, release.cx.repository) {
        Ok(patches) => patches,
        Err(why) => return Some(advice::unknown(&why)),
    };
    let patch = patches.iter().find(|patch| may_touch_devices(&patch.body))?;
    let message = "a patch on the wrapper chart may change what a migration changes".into();
    let problem = advice::external(message, "express that patch through the chart's values");
    Some(problem.caused_by(&release.documents.locate(&outer.declaration, &patch.at), "this one"))
}

/// The template goes into the wrapper, and pods would wait for it until Flux builds that anew.
pub fn version_warning(release: &Installation) -> Option<Problem> {
    let outer = release.release.outer.as_ref().filter(|it| it.deployer == Deployer::Flux)?;
    let spec = DataPath::ROOT.keys("spec.chart.spec");
    if spec.get(&outer.applied)["reconcileStrategy"] == "Revision" {
        return None;
    }
    let message = "Flux deploys this wrapper chart from Git only when its version changes";
    let help = "raise `version` in its Chart.yaml in the same commit";
    let chart = release.documents.locate(&outer.declaration, &spec.key("chart"));
    Some(
        Problem::new(&CHART_VERSION, DataPath::ROOT, message, help)
            .caused_by(&chart, "this release"),
    )
}

/// The wrappers that may be installed twice into one namespace. Each release prints all of a wrapper's
/// `templates/`, and Helm lets only one own an object.
pub fn installed_twice(releases: &[Release]) -> HashSet<&Path> {
    let mut names = HashMap::new();
    let folders = releases.iter().filter_map(|release| {
        let Companion::Chart(folder) = &release.companion else { return None };
        let first = names.entry((folder, &release.namespace, &release.clusters));
        (*first.or_insert(&release.name) != &release.name).then_some(folder.as_path())
    });
    folders.collect()
}
