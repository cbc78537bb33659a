//! A device's capacities, and how much of them claims hold.

use std::sync::Arc;

use serde::Deserialize;

use super::amount::Amount;

#[derive(Clone, Debug, Deserialize, Hash)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub value: Amount,
    request_policy: Option<Box<RequestPolicy>>,
}

#[derive(Clone, Debug, Default, Deserialize, Hash)]
#[serde(default, rename_all = "camelCase")]
struct RequestPolicy {
    default: Option<Amount>,
    /// In ascending order.
    valid_values: Vec<Amount>,
    valid_range: Option<ValidRange>,
}

#[derive(Clone, Debug, Default, Deserialize, Hash)]
#[serde(default)]
struct ValidRange {
    min: Amount,
    max: Option<Amount>,
    step: Option<Amount>,
}

impl Capacity {
    /// What a request gets once it is rounded up by the policy. `None` if that is too much.
    pub fn granted(&self, asked: Option<Amount>) -> Option<Amount> {
        let granted = match (asked, self.request_policy.as_deref()) {
            (None, policy) => policy.and_then(|policy| policy.default).unwrap_or(self.value),
            (Some(asked), Some(policy)) => policy.round_up(asked)?,
            (Some(asked), None) => asked,
        };
        (granted <= self.value).then_some(granted)
    }
}

impl RequestPolicy {
    fn round_up(&self, asked: Amount) -> Option<Amount> {
        match &self.valid_range {
            Some(ValidRange { min, max, step }) => {
                let above = asked.max(*min) - *min;
                let rounded = *min + step.map_or(above, |step| above.round_up_to(step));
                max.is_none_or(|max| rounded <= max).then_some(rounded)
            }
            None if self.valid_values.is_empty() => Some(asked),
            None => self.valid_values.iter().copied().find(|valid| asked <= *valid),
        }
    }
}

/// What claims hold of one device.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub enum Hold {
    #[default]
    Nothing,
    /// Of a shareable device: an amount for each of its capacities, in their order.
    Part(Arc<[Amount]>),
    Whole,
}

impl Hold {
    pub fn add(&mut self, more: &Self) {
        *self = match (&*self, more) {
            (Self::Whole, _) | (_, Self::Whole) => Self::Whole,
            (Self::Nothing, only) | (only, Self::Nothing) => only.clone(),
            (Self::Part(some), Self::Part(more)) => {
                Self::Part(some.iter().zip(more.iter()).map(|(a, b)| *a + *b).collect())
            }
        };
    }

    /// How much it takes of the capacity at this position.
    pub fn share_of(&self, position: usize, capacity: &Capacity) -> Amount {
        match self {
            Self::Nothing => Amount::default(),
            Self::Part(amounts) => amounts[position],
            Self::Whole => capacity.value,
        }
    }
}
