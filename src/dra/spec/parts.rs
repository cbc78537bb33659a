//! The parts of a claim. Each `at` is where the part was read, and the root for one that was built.

use serde_json::Value;

use crate::dra::stated::{Listed, Stated, Unclear};
use crate::model::{Count, DataPath};

/// The most devices that one claim can be allocated.
pub const MAX_DEVICES: u64 = 32;
/// The most requests or constraints that the API server accepts, and the most names in one.
const MAX_PARTS: usize = 32;

/// The `devices` of a ResourceClaim or a ResourceClaimTemplate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimSpec {
    pub at: DataPath,
    pub requests: Listed<Request>,
    pub constraints: Listed<Constraint>,
    pub config: Listed<Configuration>,
    /// Why some of these parts may never stand together.
    pub branches: Option<Unclear>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub at: DataPath,
    pub name: Stated<String>,
    /// Best first, and never empty.
    pub alternatives: Listed<Alternative>,
    /// Whether they stand under `firstAvailable`. If not, there is exactly one.
    pub is_first_available: bool,
    /// Whether a branch of a program may leave it out.
    pub is_conditional: bool,
}

/// A request's `exactly`, or one item of its `firstAvailable`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Alternative {
    pub at: DataPath,
    /// Only under `firstAvailable`.
    pub name: Stated<String>,
    pub class: Stated<String>,
    pub allocation_mode: Stated<String>,
    pub count: Stated<u64>,
    pub selectors: Listed<Selector>,
    pub tolerations: Listed<Toleration>,
    pub admin_access: Stated<bool>,
    /// The quantity of each capacity that it takes from a shared device.
    pub capacity: Listed<(String, Stated<String>)>,
    pub derived_attributes: Stated<Value>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    /// Of the expression.
    pub at: DataPath,
    pub expression: Stated<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Toleration {
    pub at: DataPath,
    pub key: Stated<String>,
    pub operator: Stated<String>,
    pub value: Stated<String>,
    pub effect: Stated<String>,
    pub seconds: Stated<i64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constraint {
    pub at: DataPath,
    /// Each is `REQUEST` or `REQUEST/ALTERNATIVE`. None means all.
    pub requests: Listed<Stated<String>>,
    pub relation: Relation,
    pub attribute: Stated<String>,
}

/// What a constraint demands of the devices' values for its attribute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Relation {
    #[default]
    Match,
    Distinct,
}

/// Opaque parameters for a driver.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Configuration {
    pub at: DataPath,
    /// As in a constraint.
    pub requests: Listed<Stated<String>>,
    pub driver: Stated<String>,
    pub parameters: Stated<Value>,
}

impl ClaimSpec {
    pub fn alternatives(&self) -> impl Iterator<Item = (&Request, &Alternative)> {
        let requests = self.requests.iter();
        requests.flat_map(|request| request.alternatives.iter().map(move |each| (request, each)))
    }

    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.alternatives().map(|(_, alternative)| alternative.class.shown())
    }

    /// Whether it may have requests with other names than those that it shows.
    pub fn hides_request_names(&self) -> bool {
        self.requests.is_open() || self.requests.iter().any(|request| request.name.is_pending())
    }

    /// Whether it has more parts than the API server accepts. Comparing each with each is then
    /// slow, and of no use.
    pub fn has_too_many_parts(&self) -> bool {
        let names = self.constraints.iter().map(|constraint| constraint.requests.len());
        names.chain([self.requests.len(), self.constraints.len()]).any(|count| count > MAX_PARTS)
    }
}

impl Request {
    /// As a constraint names one of its alternatives: `gpu`, or `gpu/nvlink`.
    pub fn name_of(&self, alternative: &Alternative) -> String {
        match self.is_first_available {
            true => format!("{}/{}", self.name.shown(), alternative.name.shown()),
            false => self.name.shown().to_owned(),
        }
    }
}

impl Alternative {
    pub fn wants_all(&self) -> bool {
        self.allocation_mode.shown() == "All"
    }

    /// `None` for all devices, and for a count that is not known. The API server reads 0 as 1.
    pub fn device_count(&self) -> Option<u64> {
        match self.count {
            _ if self.wants_all() => None,
            Stated::Known(count) => Some(count.max(1)),
            Stated::Absent if !self.allocation_mode.is_pending() => Some(1),
            _ => None,
        }
    }

    /// The count as a limit would give it.
    pub fn written_count(&self) -> Option<Count> {
        match &self.count {
            Stated::Known(count) => Some(Count::Exact(*count)),
            Stated::Unclear(Unclear::Placeholder(text)) => Some(Count::Placeholder(text.clone())),
            _ => None,
        }
    }
}

impl From<&Count> for Stated<u64> {
    fn from(count: &Count) -> Self {
        match count {
            Count::Exact(count) => Self::Known(*count),
            Count::Placeholder(text) => Self::Unclear(Unclear::Placeholder(text.clone())),
        }
    }
}

impl Constraint {
    pub fn binds(&self, request: &Request, alternative: &Alternative) -> bool {
        let is_named = |name: &Stated<String>| match name.shown().split_once('/') {
            Some((parent, own)) => {
                request.is_first_available
                    && (parent, own) == (request.name.shown(), alternative.name.shown())
            }
            None => name.shown() == request.name.shown(),
        };
        self.requests.is_empty() && !self.requests.is_open() || self.requests.iter().any(is_named)
    }
}

impl Relation {
    pub fn key(self) -> &'static str {
        match self {
            Self::Match => "matchAttribute",
            Self::Distinct => "distinctAttribute",
        }
    }
}
