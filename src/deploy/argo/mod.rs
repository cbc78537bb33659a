//! Argo CD: its Applications, ApplicationSets and AppProjects.

mod application;
mod application_set;
mod generators;
mod project;

use application::{Application, Deployed};
use serde_json::Value;

use super::applied::Applied;
use super::reader::Reader;
use crate::model::{Data, DataPath};

pub const GROUP: &str = "argoproj.io";

pub fn is_application(object: &Value) -> bool {
    object.group() == GROUP && ["Application", "ApplicationSet"].contains(&object["kind"].text())
}

pub fn read(reader: &Reader, object: &Applied) -> Deployed {
    let mut deployed = Deployed::default();
    let mut add = |address, applied: Value, doubt| {
        let application = Application { reader, address, applied, holder: object, doubt };
        application.add_to(&mut deployed);
    };
    if object.is(GROUP, "Application") {
        add(object.address().clone(), object.value().clone(), object.doubt().cloned());
    } else {
        let template = object.address().join(&DataPath::ROOT.keys("spec.template"));
        for (applied, doubt) in application_set::expand(reader, object) {
            add(template.clone(), applied, doubt.or(object.doubt().cloned()));
        }
    }
    deployed
}
