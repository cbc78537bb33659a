//! What particular kinds need beyond a plain pod spec's edits.

mod argo;
mod kserve;
mod nim;
mod ray;
mod trainer;

use serde_json::Value;

use super::Subject;
use super::sites::{Container, Site};
use crate::catalog::{self, Kind};
use crate::dra::Ask;
use crate::migrate::findings::OPERATOR_SETTING;
use crate::migrate::hazards::unless_allowed;
use crate::model::{DataPath, Problem};

pub(super) trait Adapter {
    fn containers<'a>(&self, object: &'a Value, spec: &DataPath) -> Vec<Container<'a>> {
        Container::of_pod(object, spec)
    }

    /// A list that takes the place of both `resourceClaims` and `resources.claims`.
    fn own_claims_field(&self) -> Option<&'static str> {
        None
    }

    /// The values to set so that the controller behaves as it did with the limits, or the reason
    /// why there are none.
    fn compensations(
        &self,
        _: Subject,
        _: &Site,
        _: &[Ask],
    ) -> Result<Vec<(DataPath, Value)>, Problem> {
        Ok(Vec::new())
    }
}

struct PodSpec;

impl Adapter for PodSpec {}

pub(super) fn of(kind: &Kind) -> &'static dyn Adapter {
    match kind.adapter {
        None => &PodSpec,
        Some(catalog::Adapter::Argo) => &argo::Argo,
        Some(catalog::Adapter::Kserve) => &kserve::Kserve,
        Some(catalog::Adapter::Nim) => &nim::Nim,
        Some(catalog::Adapter::Ray) => &ray::Ray,
        Some(catalog::Adapter::Trainer) => &trainer::Trainer,
    }
}

/// Fails unless the user vouches for what the object does not show.
fn assume(
    subject: Subject,
    at: DataPath,
    message: &'static str,
    help: &'static str,
) -> Result<(), Problem> {
    unless_allowed(Problem::new(&OPERATOR_SETTING, at, message, help), subject.settings)
        .map_or(Ok(()), Err)
}
