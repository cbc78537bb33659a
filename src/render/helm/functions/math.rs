//! Numbers.

use super::call::{Call, Function, MANY, Outcome, shallow};
use crate::render::helm::budget::Runaway;
use crate::render::helm::value::{Flavor, Value};

pub const FUNCTIONS: &[Function] = &[
    shallow("int", 1..=1, |call| Ok(Value::int(call.arguments[0].to_int()))),
    shallow("int64", 1..=1, |call| Ok(Value::int64(call.arguments[0].to_int()))),
    shallow("float64", 1..=1, |call| Ok(call.arguments[0].to_float().into())),
    shallow("atoi", 1..=1, |call| Ok(Value::int(call.text(0).parse().unwrap_or(0)))),
    shallow("toDecimal", 1..=1, |call| {
        Ok(Value::int64(i64::from_str_radix(&call.shown(0)?, 8).unwrap_or(0)))
    }),
    shallow("add1", 1..=1, |call| Ok(Value::int64(call.arguments[0].to_int().wrapping_add(1)))),
    shallow("add", 0..=MANY, |call| integers(call, |a, b| Some(a.wrapping_add(b)))),
    shallow("sub", 2..=2, |call| integers(call, |a, b| Some(a.wrapping_sub(b)))),
    shallow("mul", 1..=MANY, |call| integers(call, |a, b| Some(a.wrapping_mul(b)))),
    shallow("div", 2..=2, |call| integers(call, i64::checked_div)),
    shallow("mod", 2..=2, |call| integers(call, i64::checked_rem)),
    shallow("max biggest", 1..=MANY, |call| integers(call, |a, b| Some(a.max(b)))),
    shallow("min", 1..=MANY, |call| integers(call, |a, b| Some(a.min(b)))),
    shallow("add1f", 1..=1, |call| Ok(decimal(call.arguments[0].to_float() + 1.0).into())),
    shallow("addf", 0..=MANY, |call| {
        floats(call, |a, b| in_decimals(a + b, places(a).max(places(b))))
    }),
    shallow("subf", 1..=MANY, |call| {
        floats(call, |a, b| in_decimals(a - b, places(a).max(places(b))))
    }),
    shallow("mulf", 1..=MANY, |call| {
        floats(call, |a, b| in_decimals(a * b, places(a) + places(b)))
    }),
    shallow("divf", 1..=MANY, |call| floats(call, divide)),
    shallow("maxf", 1..=MANY, |call| floats(call, f64::max)),
    shallow("minf", 1..=MANY, |call| floats(call, f64::min)),
    shallow("floor", 1..=1, |call| Ok(call.arguments[0].to_float().floor().into())),
    shallow("ceil", 1..=1, |call| Ok(call.arguments[0].to_float().ceil().into())),
    shallow("round", 2..=3, |call| {
        let scale = 10f64.powf(call.int(1) as f64);
        let scaled = call.arguments[0].to_float() * scale;
        let rounds_up = scaled.fract() >= call.arguments.get(2).map_or(0.5, Value::to_float);
        Ok((if rounds_up { scaled.ceil() } else { scaled.floor() } / scale).into())
    }),
    shallow("until", 1..=1, |call| {
        let end = call.int(0);
        Ok(Value::list(steps(call, 0, end, end.signum())?, Flavor::Plain))
    }),
    shallow("untilStep", 3..=3, |call| {
        let (start, end, step) = (call.int(0), call.int(1), call.int(2));
        Ok(Value::list(steps(call, start, end, step)?, Flavor::Plain))
    }),
    shallow("seq", 1..=3, seq),
];

fn integers(call: &mut Call, combine: fn(i64, i64) -> Option<i64>) -> Outcome {
    let mut numbers = call.arguments.iter().map(Value::to_int);
    let first = numbers.next().unwrap_or(0);
    numbers
        .try_fold(first, combine)
        .map(Value::int64)
        .ok_or_else(|| call.failed("division by zero"))
}

fn floats(call: &mut Call, combine: fn(f64, f64) -> f64) -> Outcome {
    let result = call.arguments.iter().map(Value::to_float).reduce(combine).unwrap_or(0.0);
    if result.is_finite() { Ok(result.into()) } else { Err(call.failed("division by zero")) }
}

fn places(number: f64) -> usize {
    number.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

/// Sprig computes in decimal, so that 0.1 + 0.2 is 0.3.
fn in_decimals(number: f64, places: usize) -> f64 {
    format!("{number:.places$}").parse().unwrap_or(number)
}

/// Without the noise in a float's last digits.
fn decimal(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}

/// Sprig rounds a quotient to 16 decimal places.
fn divide(a: f64, b: f64) -> f64 {
    let scale = 10f64.powi(places(a).max(places(b)) as i32);
    let (whole_a, whole_b) = ((a * scale).round(), (b * scale).round());
    if b == 0.0 || !(whole_a.abs() < 1e18 && whole_b.abs() < 1e18) {
        return a / b;
    }
    let (dividend, divisor) =
        ((whole_a as i128).abs() * 10i128.pow(16), (whole_b as i128).abs().max(1));
    let quotient = (2 * dividend + divisor) / (2 * divisor);
    format!("{quotient}e-16").parse().map_or(a / b, |quotient: f64| quotient.copysign(a / b))
}

fn steps(call: &Call, start: i64, end: i64, step: i64) -> Result<Vec<Value>, Runaway> {
    let leads_to_end = step != 0 && end.cmp(&start) == step.cmp(&0);
    let count = if leads_to_end { end.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    call.budget.items(count.try_into().unwrap_or(usize::MAX))?;
    Ok((0..count as i64).map(|at| Value::int(start.wrapping_add(at.wrapping_mul(step)))).collect())
}

fn seq(call: &mut Call) -> Outcome {
    let count = call.arguments.len();
    let (start, end) = (if count > 1 { call.int(0) } else { 1 }, call.int(count - 1));
    let direction = if end < start { -1 } else { 1 };
    let step = if count == 3 { call.int(1) } else { direction };
    let numbers = steps(call, start, end.saturating_add(direction), step)?;
    Ok(Vec::from_iter(numbers.iter().map(|number| number.to_int().to_string())).join(" ").into())
}
