//! What went wrong with a call, told from its status and the error's type, never from its wording.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::secrets;
use crate::text::one_line;

/// The messages may end up in a public comment, so they hold no URL and nothing of the request.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the API answered {0}")]
    Unauthorized(StatusCode),
    #[error("the API answered {0}: the account has no credit left")]
    OutOfCredit(StatusCode),
    #[error("the conversation is longer than the model's context")]
    TooLong,
    #[error("the API answered {0}{1}")]
    Invalid(StatusCode, String),
    #[error("the gateway refused a call: {0}")]
    NotAllowed(String),
    #[error("the API answered {0}{1}")]
    Unavailable(StatusCode, String),
    #[error("the API failed in mid-answer{0}")]
    BrokeDown(String),
    #[error("the API could not be reached; check base_url, the network and its certificates")]
    Unreachable,
    #[error("the API sent nothing for {} s", .0.as_secs_f32())]
    Stalled(Duration),
    #[error("the API's answer was cut short")]
    CutShort,
    #[error("the API's answer was not in the API's form")]
    Malformed,
}

const OUT_OF_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
];

/// What to do about a [`Fault`].
#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    Retry,
    /// It was this request that was refused, and the agent may have another.
    TellAgent,
    GiveUp,
}

impl Fault {
    /// `error` is the body's `error` member. With a status of 200, it came within the answer.
    pub fn classify(status: StatusCode, error: &Value) -> Self {
        let details =
            error["details"].as_array().into_iter().flatten().map(|detail| &detail["reason"]);
        let own = [&error["type"], &error["code"], &error["details"]["error_code"]];
        let types: Vec<_> = own.into_iter().chain(details).collect();
        let is_any =
            |names: &[&str]| types.iter().any(|found| names.iter().any(|name| *found == name));
        let within = || StatusCode::from_u16(error["code"].as_u64()?.try_into().ok()?).ok();
        let status = within().filter(|_| status.is_success()).unwrap_or(status);
        let message = error["message"].as_str().or(error.as_str());
        let message = message.map(|text| format!(": {}", one_line(&secrets::scrub(text), 300)));
        let message = message.unwrap_or_default();

        match status.as_u16() {
            _ if is_any(&["context_length_exceeded", "exceed_context_size_error"]) => Self::TooLong,
            _ if is_any(OUT_OF_CREDIT) => Self::OutOfCredit(status),
            _ if is_any(&["API_KEY_INVALID"]) => Self::Unauthorized(status),
            401 | 403 => Self::Unauthorized(status),
            402 => Self::OutOfCredit(status),
            413 => Self::TooLong,
            200..300 if is_any(&["invalid_request_error", "invalid_prompt", "cyber_policy"]) => {
                Self::Invalid(StatusCode::BAD_REQUEST, message)
            }
            200..300 => Self::BrokeDown(message),
            408 | 409 | 429 | 500.. => Self::Unavailable(status, message),
            _ => Self::Invalid(status, message),
        }
    }

    pub fn remedy(&self) -> Remedy {
        match self {
            Self::Unauthorized(_) | Self::OutOfCredit(_) => Remedy::GiveUp,
            Self::TooLong | Self::Invalid(..) | Self::NotAllowed(_) => Remedy::TellAgent,
            Self::Unavailable(..)
            | Self::BrokeDown(_)
            | Self::Unreachable
            | Self::Stalled(_)
            | Self::CutShort
            | Self::Malformed => Remedy::Retry,
        }
    }
}

/// How long the provider asks to be left alone, in any of the ways that providers have.
pub fn retry_after(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    let until = |date| {
        let date = jiff::fmt::rfc2822::parse(date).ok()?.timestamp();
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    };
    let of_google = || {
        let delay =
            error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str());
        seconds(delay?.strip_suffix('s')?)
    };
    header("retry-after-ms")
        .and_then(|milliseconds| Some(seconds(milliseconds)? / 1000))
        .or_else(|| header("retry-after").and_then(|value| seconds(value).or_else(|| until(value))))
        .or_else(of_google)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn classify(status: u16, error: &Value) -> Fault {
        Fault::classify(StatusCode::from_u16(status).unwrap(), error)
    }

    #[test]
    fn an_errors_type_counts_and_its_wording_does_not() {
        let wording = json!({"message": "rate limit: overloaded, insufficient_quota, invalid key"});
        assert_eq!(classify(400, &wording).remedy(), Remedy::TellAgent);
        assert_eq!(classify(429, &wording).remedy(), Remedy::Retry);
        assert_eq!(classify(429, &json!({"code": "insufficient_quota"})).remedy(), Remedy::GiveUp);
        assert_eq!(
            classify(400, &json!({"details": [{"reason": "API_KEY_INVALID"}]})).remedy(),
            Remedy::GiveUp
        );
        assert_eq!(classify(200, &json!({"type": "overloaded_error"})).remedy(), Remedy::Retry);
        assert_eq!(classify(200, &json!({"code": "invalid_prompt"})).remedy(), Remedy::TellAgent);
        let capped = json!({"details": {"error_code": "enforced_spend_limit_reached"}});
        assert_eq!(classify(429, &capped).remedy(), Remedy::GiveUp);
        assert_eq!(classify(200, &json!({"code": 402})).remedy(), Remedy::GiveUp);
        assert_eq!(classify(400, &json!({"code": "context_length_exceeded"})), Fault::TooLong);
    }

    #[test]
    fn a_wait_is_read_in_each_of_its_forms() {
        let wait = |name: &'static str, value: &str| {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            retry_after(&headers, &Value::Null).map(|wait| wait.as_millis())
        };
        assert_eq!(wait("retry-after", "2"), Some(2000));
        assert_eq!(wait("retry-after-ms", "250"), Some(250));
        assert_eq!(wait("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(0));
        assert_eq!(wait("retry-after", "-1"), None);
        let google = json!({"details": [{}, {"retryDelay": "1.5s"}]});
        assert_eq!(retry_after(&HeaderMap::new(), &google), Some(Duration::from_millis(1500)));
    }
}
