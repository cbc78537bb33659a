//! Turns a chart's proved files into one fix, with the switch in its values and schemas.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use similar::{DiffTag, TextDiff};

use super::deployment::Deployed;
use super::edit::{schema, switch};
use crate::config::Settings;
use crate::migrate::findings::unsafe_edit;
use crate::model::{Change, DataPath, Finding, Fix, Location};
use crate::repository::Repository;
use crate::text::{Edit, SourceFile, Span};

/// A chart that `gains_switch` has none yet.
pub fn fix(
    repository: &Repository,
    deployed: &Deployed,
    settings: &Settings,
    files: &[Arc<SourceFile>],
    gains_switch: bool,
) -> Result<Fix, Box<Finding>> {
    let mut fix = Fix::default();
    for file in files {
        fix.add(change(repository, file)?);
    }
    if !gains_switch {
        return Ok(fix);
    }
    let (chart, defaults) = (&deployed.chart, deployed.chart.folder.join("values.yaml"));
    let old = repository.exists(&defaults).then(|| repository.read(&defaults)).transpose()?;
    let switched = switch::add(chart, old.as_ref(), !settings.opt_in)
        .map_err(|why| unsafe_edit(Location::of_file(defaults.into()), why))?;
    if let Some(values) = switched {
        fix.add(change(repository, &values)?);
    }
    let mut scopes = BTreeMap::from([(&chart.folder, BTreeSet::from([DataPath::ROOT]))]);
    for deployment in &deployed.deployments {
        let mounts = deployment.mounts.iter().map(|mount| mount.scope.clone());
        scopes.entry(&deployment.root.folder).or_default().extend(mounts);
    }
    for (folder, scopes) in scopes {
        let path = folder.join("values.schema.json");
        if repository.has(&path) && (*folder == chart.folder || repository.in_scope(&path)) {
            let file = repository.read(&path)?;
            let opened = schema::open(&file, &scopes)
                .map_err(|error| unsafe_edit(Location::new(&file, error.span), &error.message))?;
            opened.into_iter().for_each(|change| fix.add(change));
        }
    }
    Ok(fix)
}

/// The lines in which `new` differs from the repository's file.
fn change(repository: &Repository, new: &SourceFile) -> Result<Change, Box<Finding>> {
    if !repository.exists(&new.path) {
        return Ok(Change::create(&new.path, new.text.clone()));
    }
    let old = repository.read(&new.path)?;
    let [before, after] =
        [&old.text, &new.text].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let ends = before.iter().scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    let offsets = Vec::from_iter([0].into_iter().chain(ends));
    let diff = TextDiff::from_slices(&before, &after);
    let changed = diff
        .ops()
        .iter()
        .map(|operation| operation.as_tag_tuple())
        .filter(|(tag, ..)| *tag != DiffTag::Equal);
    let edits = changed.map(|(_, removed, added)| {
        Edit::replace(
            Span::new(offsets[removed.start], offsets[removed.end]),
            after[added].concat(),
        )
    });
    Ok(Change::edit(&old, edits.collect()))
}
