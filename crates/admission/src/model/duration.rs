//! Durations, as flags and annotations give them.

use std::time::Duration;

const LONGEST: Duration = Duration::from_secs(20 * 365 * 86_400);

/// `90s`, `15m` or `1h30m` as kubectl takes them, days too, or a bare number of seconds.
pub fn parse(text: &str) -> Result<Duration, &'static str> {
    let parsed = match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => with_units(text),
    };
    parsed
        .filter(|parsed| *parsed <= LONGEST)
        .ok_or("expected a duration such as 90s, 15m or 1h30m")
}

fn with_units(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.parse().ok()?;
    let signed = span
        .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .ok()?;
    signed.try_into().ok()
}
