//! What particular kinds need beyond a plain pod spec's edits.

mod adapter;
mod argo;
mod grove;
mod inherited;
mod kserve;
mod llm_service;
mod nim;
mod ray;
mod trainer;

use adapter::{Adaptation, Adapter};
use serde_json::Value;

use super::context::Context;
use super::doubts::Doubts;
use super::site::Site;
use super::subject::Subject;
use crate::catalog::{self, ControllerCheck, Kind};
use crate::dra::Ask;
use crate::model::{DataPath, Problem};

struct PodSpec;

impl Adapter for PodSpec {}

pub(super) fn of(kind: &Kind) -> &'static dyn Adapter {
    match kind.adapter {
        None => match kind.check {
            None => &PodSpec,
            Some(ControllerCheck::Grove) => &grove::Grove,
            Some(ControllerCheck::LlmService) => &llm_service::LlmService,
        },
        Some(catalog::Adapter::Argo) => &argo::Argo,
        Some(catalog::Adapter::Kserve) => &kserve::Kserve,
        Some(catalog::Adapter::Nim) => &nim::Nim,
        Some(catalog::Adapter::Ray) => &ray::Ray,
        Some(catalog::Adapter::Trainer) => &trainer::Trainer,
    }
}

/// The values to set so that the controller behaves as it did with the limits.
pub(super) fn adapt(
    cx: &Context,
    subject: Subject,
    pods: &[(&Site, Vec<Ask>)],
    doubts: &mut Doubts,
    blockers: &mut Vec<Problem>,
) -> Vec<(DataPath, Value)> {
    let mut adaptation = Adaptation::new(cx, subject, doubts, blockers);
    for of_holder in pods.chunk_by(|(a, _), (b, _)| a.holder == b.holder) {
        of(of_holder[0].0.kind).adapt_all(of_holder, &mut adaptation);
    }
    adaptation.into_compensations()
}
