//! A NIMService has one container, and claims in a field of its own.

use serde_json::Value;

use super::{Adapter, Container, Site, Subject, kserve};
use crate::dra::{Ask, Role};
use crate::model::{DataPath, Problem};

pub(super) struct Nim;

impl Adapter for Nim {
    fn containers<'a>(&self, object: &'a Value, spec: &DataPath) -> Vec<Container<'a>> {
        vec![Container { name: "nim", ..Container::new(object, spec.clone(), Role::App) }]
    }

    fn own_claims_field(&self) -> Option<&'static str> {
        Some("draResources")
    }

    fn compensations(
        &self,
        subject: Subject,
        site: &Site,
        _: &[Ask],
    ) -> Result<Vec<(DataPath, Value)>, Problem> {
        if site.spec.get(subject.object)["inferencePlatform"] == "kserve" {
            kserve::check_mode(subject, &site.spec.key("annotations"))?;
        }
        Ok(Vec::new())
    }
}
