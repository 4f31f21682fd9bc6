//! A length of time as people write it in settings.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// `90s`, `20m` or `1h 30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(with = "String")]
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

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        jiff::fmt::serde::unsigned_duration::friendly::compact::required::serialize(
            &self.0, serializer,
        )
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// How long ago: `12h`, `30d` or `1y`.
#[derive(Debug, Clone, Copy)]
pub struct Age(jiff::Span);

impl Age {
    /// The moment that is this long ago now.
    pub fn ago(self) -> Timestamp {
        let then = Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(self.0);
        then.map_or(Timestamp::UNIX_EPOCH, |then| then.timestamp())
    }
}

impl std::str::FromStr for Age {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.parse::<jiff::Span>().map(|span| Self(span.abs()));
        span.map_err(|_| format!("`{text}` is not an age, such as 12h or 30d"))
    }
}
