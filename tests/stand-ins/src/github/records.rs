//! What GitHub remembers, as plain values for tests to assert on.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Admin,
    Maintain,
    Write,
    Triage,
    Read,
    /// A user whom GitHub knows, with no access.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub id: u64,
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub state: State,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// An entry in an issue's history.
#[derive(Clone, Debug)]
pub(super) struct IssueEvent {
    pub id: u64,
    pub number: u64,
    /// As GitHub names it, or `edited`, which its REST API does not list.
    pub kind: &'static str,
    pub actor: String,
    pub label: Option<String>,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    /// Of its issue or pull request.
    pub number: u64,
    pub author: String,
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    pub id: u64,
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    /// A merged pull request is closed.
    pub state: State,
    pub draft: bool,
    pub head: String,
    pub head_sha: String,
    pub base: String,
    pub base_sha: String,
    pub is_from_fork: bool,
    /// The last push to its fork, if it has one.
    pub pushed_at: Timestamp,
    pub labels: Vec<String>,
    pub merge_commit_sha: Option<String>,
    pub merged_by: Option<String>,
    pub created_at: Timestamp,
    pub edited_at: Timestamp,
    pub closed_at: Option<Timestamp>,
}

impl Pull {
    pub fn is_merged(&self) -> bool {
        self.merge_commit_sha.is_some()
    }

    pub(super) fn node_id(&self) -> String {
        format!("PR_{}", self.id)
    }

    /// To GitHub, every pull request is also an issue.
    pub(super) fn as_issue(&self) -> Issue {
        let Self { id, number, author, title, body, labels, state, created_at, .. } = self.clone();
        Issue { id, number, author, title, body, labels, state, created_at, updated_at: created_at }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    #[default]
    Merge,
    Squash,
    Rebase,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckRun {
    pub id: u64,
    pub app_id: u64,
    pub suite: u64,
    pub name: String,
    pub head_sha: String,
    pub external_id: Option<String>,
    pub details_url: Option<String>,
    pub status: CheckStatus,
    pub conclusion: Option<Conclusion>,
    /// Empty until the run has an output, as are `summary` and `text`.
    pub title: String,
    pub summary: String,
    pub text: String,
    pub annotations: Vec<Annotation>,
    /// Their identifiers.
    pub buttons: Vec<String>,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Queued,
    InProgress,
    Completed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Failure,
    Neutral,
    Skipped,
    Cancelled,
    TimedOut,
    ActionRequired,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Annotation {
    pub path: String,
    pub start_line: u64,
    pub end_line: u64,
    #[serde(rename = "annotation_level")]
    pub level: AnnotationLevel,
    pub title: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnnotationLevel {
    Notice,
    Warning,
    Failure,
}

/// The state of a commit status, the older way for CI to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StatusState {
    Pending,
    Success,
    Failure,
    Error,
}

pub(super) struct CommitStatus {
    pub id: u64,
    pub sha: String,
    pub context: String,
    pub state: StatusState,
}
