//! A length of time as people write it in settings.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

/// `90s`, `20m` or `1h 30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span(pub Duration);

impl std::str::FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration =
            text.parse::<jiff::SignedDuration>().ok().filter(jiff::SignedDuration::is_positive);
        let span = duration.map(|span| Self(span.unsigned_abs()));
        span.ok_or_else(|| format!("`{text}` is not a length of time, such as 90s or 20m"))
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
