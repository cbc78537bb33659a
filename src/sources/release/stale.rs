//! Finds the patches for claims that no longer apply, and so fail their release.

use serde_json::Value;

use super::installation::Installation;
use super::patches::Patch;
use super::pod_values::{Conflict, PodValues};
use super::rendered::RenderedObject;
use super::repatch;
use super::tested::{self, CopiedValue, MARK};
use crate::model::{Count, Data, DataPath};
use crate::render::kustomize::json_patch::keys;

pub struct StalePatch<'p> {
    pub patch: &'p Patch,
    /// What it relies on and does not get, as the end of a sentence about the patch.
    pub fault: String,
    /// If only the values suggest the fault: the sentence that says what to do about a false alarm.
    pub exemption: Option<String>,
}

impl StalePatch<'_> {
    pub fn is_rendered(&self) -> bool {
        self.exemption.is_none()
    }
}

/// What a render shows of a patch.
enum Judgement {
    Applies,
    Fails(String),
}

/// `given` is from the values of all charts that `patches` may be meant for.
pub fn find<'p>(
    release: &Installation,
    patches: &'p [Patch],
    mut given: Vec<CopiedValue>,
) -> Vec<StalePatch<'p>> {
    let (mut found, pod_values) = (Vec::new(), PodValues::of(release));
    for (position, patch) in patches.iter().enumerate() {
        if !repatch::gives_claim(patch) || !patches.iter().any(|it| it.guards(patch)) {
            continue;
        }
        let missing = tested::take_from(&mut given, patch).into_iter().next();
        let (fault, exemption) = match in_render(release, &patches[..position], patch) {
            Some(Judgement::Applies) => continue,
            Some(Judgement::Fails(fault)) => (fault, None),
            None => {
                let of_fields = || pod_values.conflict(patch).filter(|_| is_for(release, patch));
                let Some(conflict) = missing.map(lacking).or_else(of_fields) else { continue };
                (conflict.fault, Some(conflict.exemption))
            }
        };
        found.push(StalePatch { patch, fault, exemption });
    }
    found
}

fn lacking(expected: CopiedValue) -> Conflict {
    Conflict {
        fault: format!("expects {expected}, which the values lack"),
        exemption: format!(
            "If the chart sets this by itself, add `{}: {}` to the patch's test of it",
            MARK.0, MARK.1
        ),
    }
}

/// Among the charts of a kustomization, a workload is taken to be named after its release.
fn is_for(release: &Installation, patch: &Patch) -> bool {
    if !release.shares_patches() {
        return true;
    }
    let kustomization = release.patch_lister();
    let charts = kustomization["helmCharts"].items();
    let names = charts.iter().filter_map(|chart| chart["releaseName"].as_str());
    let fitting = names.filter(|name| patch.target["name"].text().contains(name));
    charts.len() == 1 || fitting.max_by_key(|name| name.len()) == Some(&release.release.name)
}

/// `None` if no render can judge the patch.
fn in_render(release: &Installation, earlier: &[Patch], patch: &Patch) -> Option<Judgement> {
    let is_target = |it: &&RenderedObject| repatch::is_for(patch, &it.value);
    if let Ok(objects) = release.rendering()
        && objects.as_ref()?.iter().find(is_target).is_some_and(|it| !it.is_broken())
    {
        return Some(Judgement::Applies);
    }
    let earlier = Vec::from_iter(earlier.iter().filter(|it| !it.is_guard()).cloned());
    let objects = release.render(&release.layers(), Some(&earlier)).ok()??;
    let Some(object) = objects.iter().find(is_target) else {
        let fault = "names a workload that the chart no longer prints".to_owned();
        // A kustomization also patches the objects of its other charts.
        return (!release.shares_patches()).then_some(Judgement::Fails(fault));
    };
    let fault = patch.body.items().iter().find_map(|operation| match operation["op"].text() {
        "test" => failed_test(release, object, operation),
        "add" if !patch.creates_list_of(operation) => failed_append(object, operation),
        _ => None,
    });
    Some(fault.map_or(Judgement::Applies, Judgement::Fails))
}

fn path_in(object: &RenderedObject, keys: Vec<String>) -> DataPath {
    keys.into_iter().fold(DataPath::ROOT, |at, key| match key.parse() {
        Ok(index) if at.get(&object.value).is_array() => at.index(index),
        _ => at.key(&key),
    })
}

fn failed_append(object: &RenderedObject, operation: &Value) -> Option<String> {
    let mut list = keys(&operation["path"]);
    list.pop().filter(|last| last == "-")?;
    let at = path_in(object, list);
    let is_absent =
        at.get(&object.value).is_null() && object.unknowns.at(&object.value, &at).is_none();
    is_absent.then(|| format!("appends to `{at}`, which the chart no longer prints"))
}

/// A new count of a device is no failure: that is a resize.
fn failed_test(release: &Installation, object: &RenderedObject, test: &Value) -> Option<String> {
    let at = path_in(object, keys(&test["path"]));
    let printed = at.get(&object.value);
    if *printed == test["value"] || object.unknowns.at(&object.value, &at).is_some() {
        return None;
    }
    let Some(expected) = CopiedValue::tested_by(test) else {
        return Some(format!("expects another value at `{at}` than the chart prints"));
    };
    let is_resized =
        expected.resource().is_some_and(|it| release.cx.config.catalog.resource(it).is_some())
            && !printed.is_null()
            && Count::of(printed) != Some(Count::ZERO);
    (!is_resized).then(|| format!("expects {expected}, which the chart no longer prints"))
}
