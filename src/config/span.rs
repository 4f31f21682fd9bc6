//! A length of time as people write it in settings.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

/// `90s`, `20m` or `1h 30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span(pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let duration =
            text.parse::<jiff::SignedDuration>().ok().filter(jiff::SignedDuration::is_positive);
        duration.map(|span| Self(span.unsigned_abs())).ok_or_else(|| {
            serde::de::Error::custom(format!(
                "`{text}` is not a length of time, such as 90s or 20m"
            ))
        })
    }
}
