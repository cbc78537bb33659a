//! What an adapter answers, and what it has to work with.

use std::borrow::Cow;

use serde_json::Value;

use crate::catalog::Catalog;
use crate::config::Settings;
use crate::dra::{Ask, Role};
use crate::migrate::context::Context;
use crate::migrate::doubts::Doubts;
use crate::migrate::findings::{OPERATOR_SETTING, UNSUPPORTED_KIND};
use crate::migrate::hazards::{Declared, OperatorView, unless_allowed};
use crate::migrate::site::{Container, Site};
use crate::migrate::subject::Subject;
use crate::model::{DataPath, Problem};

pub(in crate::migrate) trait Adapter {
    /// In the order in which they start.
    fn containers<'a>(&self, object: &mut Doubts<'a>, spec: &DataPath) -> Vec<Container<'a>> {
        containers_at(object, spec, POD_CONTAINERS)
    }

    /// A list that takes the place of both `resourceClaims` and `resources.claims`.
    fn own_claims_field(&self) -> Option<&'static str> {
        None
    }

    /// Keeps the controller behaving as it did with the limits, or gives every reason why it cannot.
    fn adapt(&self, _: &Site, _: &[Ask], _: &mut Adaptation) {}

    /// The same, for all pods of one object.
    fn adapt_all(&self, pods: &[(&Site, Vec<Ask>)], work: &mut Adaptation) {
        pods.iter().for_each(|(site, asks)| self.adapt(site, asks, work));
    }
}

pub(super) const POD_CONTAINERS: [(&str, Role); 2] =
    [("initContainers.*", Role::Init), ("containers.*", Role::App)];

pub(super) fn containers_at<'a, 'p>(
    object: &mut Doubts<'a>,
    spec: &DataPath,
    patterns: impl IntoIterator<Item = (&'p str, Role)>,
) -> Vec<Container<'a>> {
    let mut containers = Vec::new();
    for (pattern, role) in patterns {
        let found = object.expand(spec, pattern).into_iter();
        containers.extend(found.map(|at| Container::new(object.object, at, role)));
    }
    containers
}

/// The adapters' work on one object.
pub(in crate::migrate) struct Adaptation<'w, 'a> {
    /// Adapters read through this, so that an unknown field is not taken for an absent one.
    pub object: &'w mut Doubts<'a>,
    pub settings: &'w Settings,
    pub catalog: &'w Catalog,
    pub operators: OperatorView<'w>,
    /// The namespaces that the object may end up in; empty if that could be any.
    pub namespaces: &'w [String],
    blockers: &'w mut Vec<Problem>,
    compensations: Vec<(DataPath, Value)>,
}

impl<'w, 'a> Adaptation<'w, 'a> {
    pub fn new(
        cx: &'w Context,
        subject: Subject<'w>,
        object: &'w mut Doubts<'a>,
        blockers: &'w mut Vec<Problem>,
    ) -> Self {
        Self {
            object,
            settings: subject.settings,
            catalog: &cx.config.catalog,
            operators: cx.surroundings.operators_for(subject.file),
            namespaces: subject.namespaces,
            blockers,
            compensations: Vec::new(),
        }
    }

    pub fn into_compensations(self) -> Vec<(DataPath, Value)> {
        self.compensations
    }

    pub fn set(&mut self, at: DataPath, value: impl Into<Value>) {
        self.object.read(&at);
        self.compensations.push((at, value.into()));
    }

    pub fn refuse(
        &mut self,
        at: DataPath,
        message: impl Into<Cow<'static, str>>,
        help: impl Into<Cow<'static, str>>,
    ) {
        self.blockers.push(Problem::new(&UNSUPPORTED_KIND, at, message, help));
    }

    /// Refuses because of another object.
    pub fn refuse_for(
        &mut self,
        cause: &Declared,
        at: DataPath,
        message: String,
        help: &'static str,
    ) {
        let (location, label) = cause.place();
        let problem = Problem::new(&UNSUPPORTED_KIND, at, message, help);
        self.blockers.push(problem.caused_by(location, label));
    }

    /// Refuses, unless the user vouches for what the object does not show.
    pub fn assume(&mut self, at: DataPath, message: &'static str, help: &'static str) {
        let problem = Problem::new(&OPERATOR_SETTING, at, message, help);
        self.blockers.extend(unless_allowed(problem, self.settings));
    }
}
