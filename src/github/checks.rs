//! Check runs, ours and other people's.

use axum::http::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Client, Error};
use crate::workspace::CommitId;

/// A check run of ours, which is created already completed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CheckRun {
    pub name: String,
    pub conclusion: Conclusion,
    pub output: Output,
}

/// `neutral` and `skipped` are left out on purpose: both satisfy a required check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Failure,
    ActionRequired,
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
#[derive(Debug)]
pub struct Check {
    pub name: String,
    pub progress: Progress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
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
}

#[derive(Deserialize)]
struct Identified {
    id: i64,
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
    ) -> Result<Option<i64>, Error> {
        let runs = self.check_runs(head, "all").await?;
        Ok(runs
            .into_iter()
            .find(|run| run.external_id.as_deref() == Some(external_id))
            .map(|run| run.id))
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
        }
        let runs = self
            .check_runs(head, "latest")
            .await?
            .into_iter()
            .map(|run| (run.name, run.conclusion));
        let statuses =
            match self.list(&format!("/commits/{head}/status"), |page: Page| page.statuses).await {
                // Just after a push GitHub may not know the commit, which then has no statuses.
                Err(error) if error.is_refusal_with(StatusCode::NOT_FOUND) => Vec::new(),
                statuses => statuses?,
            };
        let checks =
            runs.chain(statuses.into_iter().map(|status| (status.context, Some(status.state))));
        let progress = |result: Option<&str>| match result {
            None | Some("pending") => Progress::Pending,
            Some("success" | "neutral" | "skipped") => Progress::Passed,
            Some(_) => Progress::Failed,
        };
        Ok(checks
            .map(|(name, result)| Check { name, progress: progress(result.as_deref()) })
            .collect())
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
