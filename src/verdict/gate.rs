//! What one gate saw.

use serde::{Deserialize, Serialize};

use super::Evidence;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
pub enum GateKind {
    #[serde(rename = "deterministic_verifier")]
    #[strum(serialize = "deterministic_verifier")]
    Verifier,
    #[serde(rename = "reviewer_gate")]
    #[strum(serialize = "reviewer_gate")]
    Reviewer,
    #[serde(rename = "scope_gate")]
    #[strum(serialize = "scope_gate")]
    Scope,
    #[serde(rename = "budget_gate")]
    #[strum(serialize = "budget_gate")]
    Budget,
    #[serde(rename = "liveness_gate")]
    #[strum(serialize = "liveness_gate")]
    Liveness,
    #[serde(rename = "deployment_gate")]
    #[strum(serialize = "deployment_gate")]
    Deployment,
    #[serde(rename = "human_gate")]
    #[strum(serialize = "human_gate")]
    Human,
}

impl GateKind {
    /// What reports call a gate of this kind that has no name of its own.
    pub fn short_name(self) -> String {
        self.to_string().trim_start_matches("deterministic_").trim_end_matches("_gate").to_owned()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// Passes on the change, and would not pass without it.
    Proves,
    /// Passes, but only as a guard.
    Passed,
    Failed,
    /// Could not run, flaked or hit a limit. Never the change's fault.
    Unmeasured,
    /// Ran, and cannot tell the change from its base.
    Vacuous,
    /// Has nothing configured to check.
    #[strum(serialize = "not applicable")]
    NotApplicable,
}

/// Whether the verdict can do without this gate's measurement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Required,
    Optional,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Failure,
    Warning,
    Notice,
}

/// Something a person or an implementer can act on, with its place if it has one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub level: Level,
    pub file: Option<String>,
    /// Counts from 1, in the changed tree.
    pub line: Option<u32>,
    pub message: String,
}

impl Finding {
    pub fn new(level: Level, message: impl Into<String>) -> Self {
        Self { level, file: None, line: None, message: message.into() }
    }

    #[must_use]
    pub fn at(self, file: impl Into<String>, line: Option<u32>) -> Self {
        Self { file: Some(file.into()), line, ..self }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: {}", self.message),
            (Some(file), None) => write!(f, "{file}: {}", self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

/// A reason for a gate's outcome that is acted on, and not only shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// Unlike the other reasons for a vacuous result, it does not mean that the suite passes.
    NoTestPasses,
    /// A maintainer can accept them.
    ChangedTests,
    FailedVariation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateResult {
    pub name: String,
    pub kind: GateKind,
    pub need: Need,
    pub outcome: Outcome,
    /// One sentence of why, in plain text.
    pub summary: String,
    pub findings: Vec<Finding>,
    /// What would change the outcome.
    pub next_step: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    /// What running the tests showed, for the gate that ran them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

impl GateResult {
    pub fn new(
        name: impl Into<String>,
        kind: GateKind,
        outcome: Outcome,
        summary: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            kind,
            need: Need::Required,
            outcome,
            summary: summary.into(),
            findings: Vec::new(),
            next_step: None,
            obstacle: None,
            evidence: None,
        }
    }

    #[must_use]
    pub fn with_findings(self, findings: Vec<Finding>) -> Self {
        Self { findings, ..self }
    }

    #[must_use]
    pub fn with_next_step(self, step: impl Into<String>) -> Self {
        Self { next_step: Some(step.into()), ..self }
    }

    pub(super) fn refutes(&self) -> bool {
        let judges_the_patch =
            matches!(self.kind, GateKind::Verifier | GateKind::Reviewer | GateKind::Scope);
        judges_the_patch && self.outcome == Outcome::Failed
    }

    pub(super) fn leaves_unverified(&self) -> bool {
        let changes_only_status = matches!(self.kind, GateKind::Deployment | GateKind::Human);
        !changes_only_status && !self.refutes() && self.is_unmet()
    }

    pub(super) fn should_have_proved(&self) -> bool {
        self.kind == GateKind::Verifier
            && self.need == Need::Required
            && self.outcome == Outcome::Vacuous
    }

    fn is_unmet(&self) -> bool {
        self.need == Need::Required && matches!(self.outcome, Outcome::Failed | Outcome::Unmeasured)
    }

    /// Whether the patch must not be delivered, whatever its verdict.
    pub fn holds_delivery(&self) -> bool {
        self.kind == GateKind::Deployment && self.is_unmet()
    }

    /// Whether no later gate could make the verdict PROVEN.
    pub fn bars_proof(&self) -> bool {
        self.refutes() || self.leaves_unverified()
    }

    /// Whether the gate had nothing to check, so that reports can pass over it.
    pub fn is_idle(&self) -> bool {
        self.outcome == Outcome::NotApplicable
            || self.need == Need::Optional && self.outcome == Outcome::Vacuous
    }

    /// Only execution proves: a reviewer's approval counts for nothing here.
    pub(super) fn proves(&self) -> bool {
        self.kind == GateKind::Verifier && self.outcome == Outcome::Proves
    }
}
