//! Kubernetes quantities, and counts of devices.

use std::fmt;

use serde_json::Value;

const NANOS: i128 = 1_000_000_000;

/// In billionths, the finest that Kubernetes keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(pub i128);

impl Quantity {
    /// `None` for anything but a quantity, and for one too large to hold.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) = unsigned.split_at(
            unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()),
        );
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|unit| *unit == suffix);
        let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
            .iter()
            .position(|unit| *unit == suffix);
        let exponent = match (binary, decimal) {
            (Some(_), _) => 9,
            (_, Some(thousands)) => 3 * thousands as i32,
            _ => i32::from(suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?) + 9,
        } - i32::try_from(fraction.len()).ok()?;
        let digits: u128 = [whole, fraction].concat().parse().ok()?;
        let digits = digits.checked_mul(binary.map_or(1, |power| 1 << (10 * (power + 1))))?;
        let scale = 10u128.checked_pow(exponent.unsigned_abs())?;
        let nanos = i128::try_from(if exponent < 0 {
            digits.div_ceil(scale)
        } else {
            digits.checked_mul(scale)?
        })
        .ok()?;
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }

    /// A number or a string, as the API server takes either.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) => match number.as_u64() {
                Some(whole) => Some(Self(i128::from(whole) * NANOS)),
                None => Self::parse(&number.to_string()),
            },
            Value::String(text) => Self::parse(text.trim()),
            _ => None,
        }
    }

    pub fn whole(self) -> Option<i128> {
        (self.0 % NANOS == 0).then_some(self.0 / NANOS)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Count {
    Exact(u64),
    /// Text such as `${GPUS}` that some other tool replaces.
    Placeholder(String),
}

impl Count {
    pub const ZERO: Self = Self::Exact(0);

    /// `None` if the API server would reject it. An empty value is 0.
    pub fn of(value: &Value) -> Option<Self> {
        match Quantity::of(value) {
            Some(quantity) => u64::try_from(quantity.whole()?).ok().map(Self::Exact),
            None if value.is_null() => Some(Self::ZERO),
            None => value
                .as_str()
                .filter(|text| is_placeholder(text))
                .map(|text| Self::Placeholder(text.to_owned())),
        }
    }

    pub fn exact(&self) -> Option<u64> {
        if let Self::Exact(count) = self { Some(*count) } else { None }
    }
}

/// One container's limit for one accelerator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    pub resource: String,
    pub count: Count,
}

fn is_placeholder(text: &str) -> bool {
    let is_shouted = text.len() > 2 && text.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    is_shouted || text.contains(['$', '<', '{', '%', '@'])
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(count) => count.fmt(f),
            Self::Placeholder(text) => text.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn counts_are_whole_quantities() {
        for two in
            [json!(2), json!(2.0), json!("2"), json!("2000m"), json!("+0.002k"), json!("20e-1")]
        {
            assert_eq!(Count::of(&two), Some(Count::Exact(2)), "{two}");
        }
        assert_eq!(Count::of(&json!("1Ki")), Some(Count::Exact(1024)));
        for bad in [
            json!(0.5),
            json!(-1),
            json!("500m"),
            json!("two"),
            json!(""),
            json!(true),
            json!("1.2.3"),
            json!("1e9999"),
        ] {
            assert_eq!(Count::of(&bad), None, "{bad}");
        }
        assert_eq!(Count::of(&json!("${N:-1}")), Some(Count::Placeholder("${N:-1}".into())));
    }
}
