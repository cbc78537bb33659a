//! A NIMService has one container, and claims in a field of its own.

use super::adapter::{Adaptation, Adapter};
use super::kserve;
use crate::dra::{Ask, Role};
use crate::migrate::doubts::Doubts;
use crate::migrate::site::{Container, Site};
use crate::model::DataPath;

pub(super) struct Nim;

impl Adapter for Nim {
    fn containers<'a>(&self, object: &mut Doubts<'a>, spec: &DataPath) -> Vec<Container<'a>> {
        vec![Container { name: "nim", ..Container::new(object.object, spec.clone(), Role::App) }]
    }

    fn own_claims_field(&self) -> Option<&'static str> {
        Some("draResources")
    }

    fn adapt(&self, site: &Site, _: &[Ask], work: &mut Adaptation) {
        if work.object.read(&site.spec.key("inferencePlatform")) == "kserve" {
            kserve::check_mode(&site.spec.key("annotations"), work);
        }
    }
}
