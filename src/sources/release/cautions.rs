//! What may be wrong with a release although no limit is seen to reach its pods.

use serde_json::Value;

use super::advice;
use super::installation::Installation;
use super::present::{self, PresentTemplates};
use super::requests::Request;
use crate::deploy::Companion;
use crate::migrate::findings::EMBEDDED_LIMIT;
use crate::model::{Data, DataPath, Finding, Problem};
use crate::sources::copies::version;
use crate::syntax::yaml;

/// `values` are the release's, merged.
pub fn of(release: &Installation, values: &Value, present: &PresentTemplates) -> Option<Finding> {
    let problem = (unprinted_claim(release, values, present))
        .or_else(|| unlisted_template(release, present))
        .or_else(|| unseen_switch(release, values))?;
    let Request { location, extent, .. } = Request::of_value(release, &problem.at, values);
    let is_in_scope = release.cx.repository.in_scope(&location.path);
    is_in_scope.then(|| problem.found_at(location).within(extent))
}

/// The values name a template, and the chart is too old to print that.
fn unprinted_claim(
    release: &Installation,
    values: &Value,
    present: &PresentTemplates,
) -> Option<Problem> {
    let (row, written) = (release.row?, release.written_version()?);
    version::exact(written).filter(|version| *version < row.since)?;
    let extra = present::extra_objects(release, values);
    let reference = present.references.iter().find(|reference| {
        !reference.is_in_patch && !extra.iter().any(|(at, _)| reference.at.starts_with(at))
    })?;
    let message = format!(
        "`{}` takes claims from version {}, so with {written} the pod does not get this one",
        release.chart_name(),
        row.since
    );
    let help = format!("move to {} or later, or go back to a limit", row.since);
    Some(Problem { at: reference.at.clone(), ..advice::external(message, help) })
}

/// The kustomization beside the release no longer lists the file that gpu2dra made for its templates.
fn unlisted_template(release: &Installation, present: &PresentTemplates) -> Option<Problem> {
    let Companion::Folder { kustomization: Some(path), .. } = &release.release.companion else {
        return None;
    };
    let (repository, own) = (release.cx.repository, present.files.iter().find(|it| it.is_own)?);
    let kustomization = yaml::values(&repository.read(path).ok()?.text).ok()?.pop()?;
    let is_it = |entry: &Value| {
        let listed = path.parent().and_then(|folder| repository.resolve(folder, entry.text()));
        listed.is_some_and(|listed| *listed == *own.file.path)
    };
    if kustomization["resources"].items().iter().any(is_it) {
        return None;
    }
    let [file, lister] =
        [&*own.file.path, path].map(|it| repository.display(it).display().to_string());
    let message = format!("this release's template is not deployed: {lister} does not list {file}");
    let in_values = present.references.iter().find(|reference| !reference.is_in_patch);
    let at = in_values.map_or(DataPath::ROOT, |reference| reference.at.clone());
    Some(Problem { at, ..advice::external(message, "list it under `resources`") })
}

/// A chart that is not at hand may turn `gpu.enabled` or `gpu.VENDOR.enabled` into a limit.
fn unseen_switch(release: &Installation, values: &Value) -> Option<Problem> {
    if release.row.is_some() || release.chart().is_some() {
        return None;
    }
    let mut switch = None;
    DataPath::walk(values, &mut |at, value| {
        let is_under_gpu = || {
            let above = at.parent();
            [above.parent().last_key(), above.last_key()].contains(&Some("gpu"))
        };
        if *value == true && at.last_key() == Some("enabled") && is_under_gpu() {
            switch.get_or_insert_with(|| at.clone());
        }
    });
    let at = switch?;
    let message = format!("`{at}` may make the chart ask for a GPU, and the chart is not at hand");
    Some(Problem::new(&EMBEDDED_LIMIT, at, message, advice::ask_for_copy(release)))
}
