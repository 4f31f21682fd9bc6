//! What the scripted model does next.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// In a recording: `{"text": "..."}`, `{"json": {...}}`, `{"tool": {"name": "...", "arguments":
/// {...}}}`, `{"error": {"status": 529}}`, `"malformed"` or `"stall"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Reply {
    Text(String),
    Json(Value),
    Tool {
        name: String,
        arguments: Value,
    },
    Error {
        status: u16,
        #[serde(skip_serializing_if = "Option::is_none")]
        retry_after_seconds: Option<u64>,
    },
    /// An error of this type, which says more than its status.
    ErrorOfType {
        status: u16,
        kind: String,
    },
    /// This reply, with the connection closed before its last part.
    BrokenOff(Box<Reply>),
    /// This reply, marked as having reached the limit on output.
    CutOff(Box<Reply>),
    Malformed,
    Stall,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// Text that is this JSON and nothing else.
    pub fn json(value: Value) -> Self {
        Self::Json(value)
    }

    pub fn tool(name: impl Into<String>, arguments: Value) -> Self {
        Self::Tool { name: name.into(), arguments }
    }

    pub fn error(status: u16) -> Self {
        Self::Error { status, retry_after_seconds: None }
    }

    pub fn error_with_retry_after(status: u16, seconds: u64) -> Self {
        Self::Error { status, retry_after_seconds: Some(seconds) }
    }

    /// Status 200 with a body that breaks off in mid-JSON.
    pub fn malformed() -> Self {
        Self::Malformed
    }

    /// No answer, ever.
    pub fn stall() -> Self {
        Self::Stall
    }
}
