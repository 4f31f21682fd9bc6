//! `artifact_contract.yaml`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::yaml::{TextOr, or_default};

/// What a run must produce, and what happens if it does not.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ArtifactContract {
    /// The `name` in `task_class.yaml`.
    pub task_class: Option<String>,
    pub expected_artifact: ArtifactKind,
    /// Verifiers that must run on the final patch. One that the workflow lacks is added to it.
    #[serde(deserialize_with = "or_default")]
    pub success_verifiers: Vec<String>,
    pub failure_policy: Option<FailurePolicy>,
    /// Files, or globs, that the patch must write.
    #[serde(deserialize_with = "or_default")]
    pub outputs: Vec<TextOr<Output>>,
    /// Globs of the only files that the patch may change, so that nothing unverified comes with it.
    #[serde(deserialize_with = "or_default")]
    pub allowed_paths: Vec<String>,
    /// The largest patch. Zero is no limit.
    pub max_size_bytes: usize,
}

/// What the patch must hold at least one file of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ArtifactKind {
    /// Any file.
    #[default]
    Patch,
    /// Any file.
    Data,
    /// Any file.
    Composite,
    /// A text document.
    Prose,
    /// A text document.
    DocPatch,
    /// A text document.
    Plan,
    Image,
}

/// What follows a failure where the workflow's edges do not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailurePolicy {
    /// In a workflow with no `retries` edge, each check goes back to the implementer before it.
    RequestChanges,
    /// The run goes to a person.
    Escalate,
    /// The run is rolled back.
    Rollback,
}

#[derive(Deserialize, JsonSchema)]
pub struct Output {
    pub path: String,
    /// True unless it is set.
    pub required: Option<bool>,
}
