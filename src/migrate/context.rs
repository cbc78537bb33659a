//! What a decision may consult besides the object.

use serde_json::Value;

use super::existing::Templates;
use super::hazards::Surroundings;
use crate::config::Config;
use crate::model::{DataPath, Problem};
use crate::repository::{Ignores, Repository};

/// Checks a migrated pod against a known cluster, given its object, its path there and its templates.
pub type Gate<'a> = dyn Fn(&Value, &DataPath, &[&Value]) -> Option<Problem> + Sync + 'a;

pub struct Context<'a> {
    pub repository: &'a Repository,
    pub config: &'a Config,
    pub ignores: Ignores,
    pub surroundings: Surroundings,
    pub gate: Option<&'a Gate<'a>>,
    pub(super) templates: Templates,
}

impl<'a> Context<'a> {
    pub fn new(
        repository: &'a Repository,
        config: &'a Config,
        surroundings: Surroundings,
        gate: Option<&'a Gate<'a>>,
    ) -> Self {
        let ignores = Ignores::gather(repository);
        Self { repository, config, ignores, surroundings, gate, templates: Templates::default() }
    }
}
