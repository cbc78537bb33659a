//! Tells which objects install a chart, and hands each to its reader. helmfile and wrapper charts are
//! found by the names of their files instead.

use serde_json::Value;

use super::applied::Applied;
use super::inventory::Inventory;
use super::reader::Reader;
use super::release::Release;
use super::{controller, flux};
use crate::catalog::Catalog;
use crate::catalog::kinds::{Kind, ReleaseFields};
use crate::model::Data;

/// A file with none of these texts declares nothing for any deployer.
pub fn needles(catalog: &Catalog) -> impl Iterator<Item = &str> {
    let groups = controllers(catalog).map(|(row, _)| row.group.as_str());
    ["fluxcd.", "argoproj.io/v1", "helmCharts"].into_iter().chain(groups)
}

/// The kinds whose objects add values to a release of the same name.
pub fn extending_kinds(catalog: &Catalog) -> impl Iterator<Item = &str> {
    controllers(catalog).filter_map(|(_, fields)| fields.extended_by.as_deref())
}

/// Whether the object may install a chart, or be referred to by one that does.
pub fn concerns_charts(catalog: &Catalog, object: &Value) -> bool {
    let group = object.group();
    [flux::SOURCE_GROUP, flux::HELM_GROUP].contains(&group)
        || controllers(catalog).any(|(row, _)| row.group == group)
}

/// An Application can also deploy folders, so `traversal` reads it as it follows those.
pub fn installs_chart(catalog: &Catalog, object: &Applied) -> bool {
    object.is(flux::HELM_GROUP, "HelmRelease") || fields_of(catalog, object).is_some()
}

/// For an object of which [`installs_chart`] holds.
pub fn release(reader: &Reader, inventory: &Inventory, object: &Applied) -> Option<Release> {
    match fields_of(reader.workspace.catalog, object) {
        Some(fields) => controller::release(reader, inventory, object, fields),
        None => flux::release(reader, inventory, object),
    }
}

/// A user's row that has no `release` does not hide a built-in one that has.
fn controllers(catalog: &Catalog) -> impl Iterator<Item = (&Kind, &ReleaseFields)> {
    catalog.kinds().filter_map(|row| Some((row, row.release.as_ref()?)))
}

fn fields_of<'c>(catalog: &'c Catalog, object: &Applied) -> Option<&'c ReleaseFields> {
    let (api_version, kind) =
        (object.resource.value["apiVersion"].text(), &object.resource.id.kind);
    let (_, fields) = controllers(catalog).find(|(row, _)| row.matches(api_version, kind))?;
    (fields.extended_by.as_ref() != Some(kind)).then_some(fields)
}
