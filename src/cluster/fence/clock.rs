//! Moments and durations, to the second.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use k8s_openapi::jiff::{Span, SpanRelativeTo, Timestamp};

pub fn now() -> Timestamp {
    after(Timestamp::UNIX_EPOCH, SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub fn after(start: Timestamp, duration: Duration) -> Timestamp {
    let seconds = start.as_second().saturating_add_unsigned(duration.as_secs());
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
}

/// Zero if `end` comes first.
pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

/// A bare number counts seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let with_units = || {
        let span: Span = text.parse().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    let seconds = text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()));
    seconds.or_else(with_units).ok_or("expected a duration, such as 90s, 10m, 1h30m or 7d")
}

/// In the largest unit that fits.
pub fn shown(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let units = [(86_400, "d"), (3_600, "h"), (60, "m")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}
