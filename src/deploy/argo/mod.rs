//! Argo CD: its Applications, ApplicationSets and AppProjects.

mod app_of_apps;
mod application;
mod application_set;
mod generators;
mod plugin;
mod project;
mod values;

use std::collections::{HashSet, VecDeque};

use app_of_apps::DeclaredObject;
use application::{Application, Deployed};
use serde_json::Value;

use super::applied::Applied;
use super::reader::Reader;
use crate::model::{Data, DataPath};
use crate::render::kustomize::Address;

pub const GROUP: &str = "argoproj.io";
/// Charts that print each other's Applications with other values each time would never end.
const MAX_PRINTED_APPLICATIONS: usize = 1_000;

pub fn is_application(object: &Value) -> bool {
    object.group() == GROUP && ["Application", "ApplicationSet"].contains(&object["kind"].text())
}

/// With the Applications that its charts print, and theirs in turn.
pub fn read(reader: &Reader, object: &Applied) -> Deployed {
    let (mut deployed, mut seen) = (Deployed::default(), HashSet::new());
    let first = (object.address().clone(), object.value().clone(), object.doubt().cloned());
    let mut pending = VecDeque::from([first]);
    while let Some((address, value, doubt)) = pending.pop_front() {
        if !is_application(&value) || !seen.insert(value.clone()) {
            continue;
        }
        if seen.len() > MAX_PRINTED_APPLICATIONS {
            deployed.is_incomplete = true;
            break;
        }
        let known = deployed.releases.len();
        for (address, applied, own_doubt) in applications(reader, address, value) {
            let doubt = own_doubt.or(doubt.clone());
            Application { reader, address, applied, holder: object, doubt }.add_to(&mut deployed);
        }
        for release in deployed.releases.split_off(known) {
            let printed = app_of_apps::render(reader, &release);
            deployed.rendered_templates.extend(printed.templates);
            pending.extend(printed.objects);
            deployed
                .releases
                .extend(Some(release).filter(|it| !app_of_apps::is_parents_limit(reader, it)));
        }
    }
    deployed
}

/// An Application itself, or those of an ApplicationSet.
fn applications(reader: &Reader, address: Address, value: Value) -> Vec<DeclaredObject> {
    if value["kind"] == "Application" {
        return vec![(address, value, None)];
    }
    let template = address.join(&DataPath::ROOT.keys("spec.template"));
    let expanded = application_set::expand(reader, &value, &address).into_iter();
    expanded.map(|(applied, doubt)| (template.clone(), applied, doubt)).collect()
}
