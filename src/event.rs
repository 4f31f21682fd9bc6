//! What happens in a run. The terminal, the status comment and the logs all render these.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::recipe::Classification;
use crate::verdict::{GateResult, Verdict};

/// Where a run is. What the evidence shows is a separate matter: its [`Verdict`].
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Queued,
    Running,
    /// For a person's answer or approval, or for other checks.
    Waiting,
    Published,
    Rejected,
    /// Not proven, and handed to a person with its work.
    Escalated,
    Cancelled,
    /// Ended without a patch, or could not deliver it.
    Failed,
}

impl Status {
    /// Whether nothing can take the run up again.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Published | Self::Rejected)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Started {
        recipe: String,
        base: String,
        /// How the recipe was chosen, unless nothing was.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        classification: Option<Classification>,
    },
    NodeStarted {
        node: String,
        round: u32,
    },
    /// A tool call or a step of a verifier. Shown live, and not stored.
    Activity {
        detail: String,
    },
    NodeFinished {
        node: String,
        round: u32,
        summary: String,
    },
    NodeFailed {
        node: String,
        round: u32,
        cause: String,
    },
    Gate {
        round: u32,
        gate: Box<GateResult>,
    },
    Judged {
        verdict: Verdict,
    },
    Settled {
        status: Status,
        note: Option<String>,
    },
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { recipe, base, classification: Some(choice) } => {
                write!(f, "{recipe} on {base}: {}", choice.reason)
            }
            Self::Started { recipe, base, .. } => write!(f, "{recipe} on {base}"),
            Self::NodeStarted { node, round } => write!(f, "{node} started, round {round}"),
            Self::Activity { detail } => f.write_str(detail),
            Self::NodeFinished { node, summary, .. } => write!(f, "{node}: {summary}"),
            Self::NodeFailed { node, cause, .. } => write!(f, "{node} stopped: {cause}"),
            Self::Gate { gate, .. } => {
                write!(f, "{} ({}): {}", gate.name, gate.outcome, gate.summary)
            }
            Self::Judged { verdict } => write!(f, "verdict: {verdict}"),
            Self::Settled { status, note: Some(note) } => write!(f, "{status}: {note}"),
            Self::Settled { status, note: None } => write!(f, "{status}"),
        }
    }
}
