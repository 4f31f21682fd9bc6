//! What a change claims, and what running its tests showed.

use serde::{Deserialize, Serialize};

/// What a change says of itself, which decides what counts as proof.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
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
pub enum Claim {
    /// Behaviour changed: a fix or a feature.
    #[default]
    Fix,
    Refactor,
    Tests,
    Docs,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub claim: Claim,
    /// Tests that fail on the old source and pass on the change.
    pub witnesses: Vec<String>,
    pub hunks: Vec<Hunk>,
    /// Tests that fail in the untouched base too.
    pub old_failures: Vec<String>,
    /// Tests that both passed and failed on one tree.
    pub flakes: Vec<String>,
    /// Limits of what was checked, a sentence each.
    pub notes: Vec<String>,
}

/// One stretch of changed source, by its lines in the changed tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunk {
    pub file: String,
    pub first_line: u32,
    pub last_line: u32,
    #[serde(flatten)]
    pub hold: Hold,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Hold {
    /// `test` fails when the hunk is reverted or mutated.
    Held { test: String },
    /// No test noticed, or none can.
    Unproven { why: String },
    /// The limit on time or mutants came first.
    NotReached,
}

impl std::fmt::Display for Hold {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Held { test } => write!(f, "held by {test}"),
            Self::Unproven { why } => write!(f, "unproven: {why}"),
            Self::NotReached => f.write_str("not reached within the limits"),
        }
    }
}
