//! Check runs, ours and other people's.

use axum::http::{Method, StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Client, Error, Identified};
use crate::workspace::CommitId;

/// A check run of ours, which is created already completed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CheckRun {
    pub name: String,
    pub conclusion: Conclusion,
    pub output: Output,
    /// Sent even if there are none, which takes the old ones away.
    #[serde(rename = "actions")]
    pub buttons: Vec<Button>,
}

/// A check run may have three. GitHub allows 20, 40 and 20 characters.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Button {
    pub label: &'static str,
    pub description: &'static str,
    pub identifier: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Failure,
    ActionRequired,
    /// This satisfies a required check, so it is for waivers alone.
    Neutral,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Output {
    pub title: String,
    pub summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub annotations: Vec<Annotation>,
}

impl Output {
    /// The most that one request may carry.
    pub const MAX_ANNOTATIONS: usize = 50;
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Annotation {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    #[serde(rename = "annotation_level")]
    pub level: AnnotationLevel,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AnnotationLevel {
    Failure,
    Warning,
    Notice,
}

/// A check run or a commit status.
#[derive(Debug, Default)]
pub struct Check {
    /// Absent for a status.
    pub id: Option<i64>,
    pub name: String,
    pub progress: Progress,
    pub completed_at: Option<Timestamp>,
    pub url: String,
    pub title: String,
    pub summary: String,
    pub annotations: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Progress {
    #[default]
    Pending,
    Passed,
    Failed,
}

#[derive(Deserialize)]
struct Listed {
    id: i64,
    name: String,
    external_id: Option<String>,
    conclusion: Option<String>,
    completed_at: Option<Timestamp>,
    details_url: Option<String>,
    #[serde(default)]
    output: ListedOutput,
}

#[derive(Default, Deserialize)]
struct ListedOutput {
    title: Option<String>,
    summary: Option<String>,
    #[serde(default)]
    annotations_count: usize,
}

impl Progress {
    fn of(result: Option<&str>) -> Self {
        match result {
            None | Some("pending") => Self::Pending,
            Some("success" | "neutral" | "skipped") => Self::Passed,
            Some(_) => Self::Failed,
        }
    }
}

impl From<Listed> for Check {
    fn from(run: Listed) -> Self {
        Self {
            id: Some(run.id),
            name: run.name,
            progress: Progress::of(run.conclusion.as_deref()),
            completed_at: run.completed_at,
            url: run.details_url.unwrap_or_default(),
            title: run.output.title.unwrap_or_default(),
            summary: run.output.summary.unwrap_or_default(),
            annotations: run.output.annotations_count,
        }
    }
}

impl Client {
    pub async fn create_check_run(
        &self,
        head: CommitId,
        external_id: &str,
        check: &CheckRun,
    ) -> Result<i64, Error> {
        let mut body = json!(check);
        (body["head_sha"], body["external_id"], body["status"]) =
            (json!(head), json!(external_id), json!("completed"));
        self.write(Method::POST, "/check-runs", body).await.map(|Identified { id }| id)
    }

    pub async fn update_check_run(&self, id: i64, check: &CheckRun) -> Result<(), Error> {
        self.write::<Identified>(Method::PATCH, &format!("/check-runs/{id}"), json!(check))
            .await
            .map(drop)
    }

    pub async fn find_check_run(
        &self,
        head: CommitId,
        external_id: &str,
    ) -> Result<Option<Check>, Error> {
        let runs = self.check_runs(head, "all").await?;
        Ok(runs
            .into_iter()
            .find(|run| run.external_id.as_deref() == Some(external_id))
            .map(Check::from))
    }

    /// The latest of each check run and status on `head`, ours included.
    pub async fn checks_on(&self, head: CommitId) -> Result<Vec<Check>, Error> {
        #[derive(Deserialize)]
        struct Page {
            statuses: Vec<Status>,
        }
        #[derive(Deserialize)]
        struct Status {
            context: String,
            state: String,
            description: Option<String>,
        }
        let mut checks = self.check_runs_on(head).await?;
        let statuses =
            match self.list(&format!("/commits/{head}/status"), |page: Page| page.statuses).await {
                // Just after a push GitHub may not know the commit, which then has no statuses.
                Err(error) if error.is_refusal_with(StatusCode::NOT_FOUND) => Vec::new(),
                statuses => statuses?,
            };
        checks.extend(statuses.into_iter().map(|status| Check {
            name: status.context,
            progress: Progress::of(Some(&status.state)),
            title: status.description.unwrap_or_default(),
            ..Check::default()
        }));
        Ok(checks)
    }

    /// Whether a workflow on `head` waits for someone to let it run. It has no check run until then.
    pub async fn has_held_suite(&self, head: CommitId) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Page {
            check_suites: Vec<Suite>,
        }
        #[derive(Deserialize)]
        struct Suite {
            conclusion: Option<String>,
            latest_check_runs_count: usize,
        }
        let path = format!("/commits/{head}/check-suites");
        Ok(self.list(&path, |page: Page| page.check_suites).await?.iter().any(|suite| {
            suite.conclusion.as_deref() == Some("action_required")
                && suite.latest_check_runs_count == 0
        }))
    }

    /// The latest of each check run on `head`.
    pub async fn check_runs_on(&self, head: CommitId) -> Result<Vec<Check>, Error> {
        Ok(self.check_runs(head, "latest").await?.into_iter().map(Check::from).collect())
    }

    async fn check_runs(&self, head: CommitId, filter: &str) -> Result<Vec<Listed>, Error> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<Listed>,
        }
        self.list(&format!("/commits/{head}/check-runs?filter={filter}"), |page: Page| {
            page.check_runs
        })
        .await
    }
}
