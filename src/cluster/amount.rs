//! Quantities that are read from objects, added up and shown.

use std::{fmt, iter, ops};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use crate::model::Quantity;

const ONE: i128 = 1_000_000_000;

/// Its arithmetic saturates, far beyond what any machine has.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(Quantity);

impl Amount {
    pub fn parse(text: &str) -> Option<Self> {
        Quantity::parse(text).map(Self)
    }

    pub fn of(value: &Value) -> Option<Self> {
        Quantity::of(value).map(Self)
    }

    pub fn whole(self) -> Option<i64> {
        self.0.whole()?.try_into().ok()
    }

    pub fn approximate(self) -> f64 {
        self.0.0 as f64 / ONE as f64
    }

    pub fn is_positive(self) -> bool {
        self > Self::default()
    }

    pub fn times(self, factor: usize) -> Self {
        Self(Quantity(self.0.0.saturating_mul(factor as i128)))
    }

    /// How many whole parts of this size it has. There is no end to parts of no size.
    pub fn parts_of(self, size: Self) -> usize {
        let parts = self.0.0.max(0).checked_div(size.0.0.max(0));
        parts.and_then(|parts| parts.try_into().ok()).unwrap_or(usize::MAX)
    }

    pub fn round_up_to(self, step: Self) -> Self {
        match self.0.0.checked_rem(step.0.0) {
            None | Some(0) => self,
            Some(rest) => self + step - Self(Quantity(rest)),
        }
    }
}

impl From<i64> for Amount {
    fn from(whole: i64) -> Self {
        Self(Quantity(i128::from(whole) * ONE))
    }
}

impl ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(Quantity(self.0.0.saturating_add(other.0.0)))
    }
}

impl ops::Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(Quantity(self.0.0.saturating_sub(other.0.0)))
    }
}

impl iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), ops::Add::add)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        Self::of(&value).ok_or_else(|| de::Error::custom(format!("{value} is not a quantity")))
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.whole() {
            Some(whole) => serializer.serialize_i64(whole),
            None => serializer.serialize_f64(self.approximate()),
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let in_unit = |(unit, shift): (&'static str, u32)| {
            let whole = self.whole().filter(|whole| *whole != 0)?;
            (whole.trailing_zeros() >= shift).then_some((whole >> shift, unit))
        };
        match [("Ti", 40), ("Gi", 30), ("Mi", 20)].into_iter().find_map(in_unit) {
            Some((number, unit)) => write!(f, "{number}{unit}"),
            None => self.approximate().fmt(f),
        }
    }
}
