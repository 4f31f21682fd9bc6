//! Telling a call that may succeed later from one that will not.

use std::time::Duration;

use axum::http::StatusCode;
use octocrab::GitHubError;

/// GitHub asks for at least this after a rate limit that names no time.
const DEFAULT_RATE_LIMIT_WAIT: Duration = Duration::from_mins(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A write that ends like this may have landed all the same.
    #[error("GitHub is unavailable: {cause}")]
    Unavailable { cause: Outage, retry_after: Option<Duration> },
    #[error("GitHub answered {status}: {message}")]
    Refused { status: StatusCode, message: String },
}

#[derive(Debug, thiserror::Error)]
pub enum Outage {
    #[error("it answered {0}")]
    Answered(StatusCode),
    #[error("its rate limit is reached")]
    RateLimit,
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub fn is_refusal_with(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == wanted)
    }

    /// Whether a setting of the repository or its owner keeps a job's token from opening one.
    pub fn forbids_pulls_by_actions(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("not permitted to create"))
    }

    /// An App's next token may mend this, but a job has no other.
    pub fn is_unauthorised(&self) -> bool {
        matches!(self, Self::Unavailable { cause: Outage::Answered(StatusCode::UNAUTHORIZED), .. })
    }

    /// For a question whose answer we can do without.
    pub fn unless_refused<T>(answer: Result<T, Self>) -> Result<Option<T>, Self> {
        match answer {
            Err(refused @ Self::Refused { .. }) => {
                tracing::debug!("doing without: {refused}");
                Ok(None)
            }
            answer => answer.map(Some),
        }
    }

    /// GraphQL says so with the status 200.
    pub(super) fn rate_limited() -> Self {
        Self::Unavailable { cause: Outage::RateLimit, retry_after: Some(DEFAULT_RATE_LIMIT_WAIT) }
    }

    pub(super) fn unavailable(cause: impl Into<anyhow::Error>) -> Self {
        // octocrab's own message ends in a backtrace, and the innermost one is the telling one.
        let cause = Outage::Other(cause.into().root_cause().to_string());
        Self::Unavailable { cause, retry_after: None }
    }
}

impl From<octocrab::Error> for Error {
    fn from(error: octocrab::Error) -> Self {
        let octocrab::Error::GitHub { source: answer, .. } = error else {
            return Self::unavailable(error);
        };
        let status = answer.status_code;
        let retry_after = rate_limit_wait(&answer);
        // A 401 is a wrong clock or a key being replaced, which says nothing about the request.
        if status.is_server_error() || status == StatusCode::UNAUTHORIZED || retry_after.is_some() {
            return Self::Unavailable { cause: Outage::Answered(status), retry_after };
        }
        let details = answer.errors.iter().flatten().map(|detail| {
            let text = detail.as_str().or_else(|| detail["message"].as_str());
            text.map_or_else(|| detail.to_string(), str::to_owned)
        });
        let message = [answer.message.clone()].into_iter().chain(details).collect::<Vec<_>>();
        Self::Refused { status, message: message.join(": ") }
    }
}

fn rate_limit_wait(answer: &GitHubError) -> Option<Duration> {
    let number = |name| answer.headers.as_ref()?.get(name)?.to_str().ok()?.parse::<u64>().ok();
    if !matches!(answer.status_code, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
        return None;
    }
    if let Some(seconds) = number("retry-after") {
        return Some(Duration::from_secs(seconds));
    }
    if let (Some(0), Some(reset)) = (number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
        let now = jiff::Timestamp::now().as_second().unsigned_abs();
        return Some(Duration::from_secs(reset.saturating_sub(now) + 1));
    }
    // A secondary limit may come as a 403 with neither header, and only its text gives it away.
    let is_limit = answer.status_code == StatusCode::TOO_MANY_REQUESTS
        || answer.message.contains("rate limit");
    is_limit.then_some(DEFAULT_RATE_LIMIT_WAIT)
}
