//! Ways for a call to go wrong.

use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};

use super::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing happens, and the answer has this status.
    Before(u16),
    /// The write lands, yet the answer has this status.
    After(u16),
    /// Nothing happens, and the answer is the 403 of a secondary rate limit.
    RateLimited { retry_after_seconds: u64 },
    /// The write lands, and no answer ever comes.
    Stall,
}

impl Fault {
    pub(super) fn spoil(self, work: impl FnOnce() -> Response) -> Option<Response> {
        let failure = |status| Refusal::new(status, "Something went wrong").into_response();
        match self {
            Self::Before(status) => Some(failure(status)),
            Self::After(status) => {
                work();
                Some(failure(status))
            }
            Self::RateLimited { retry_after_seconds } => {
                let refusal = Refusal::new(403, "You have exceeded a secondary rate limit.");
                Some(([(RETRY_AFTER, retry_after_seconds)], refusal).into_response())
            }
            Self::Stall => {
                work();
                None
            }
        }
    }
}
