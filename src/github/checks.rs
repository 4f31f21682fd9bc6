//! Writing our check runs.

use axum::http::Method;
use serde::Serialize;
use serde_json::json;

use super::{Client, Error, Identified};
use crate::workspace::CommitId;

/// A check run of ours, which is created already completed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CheckRun {
    pub name: String,
    pub conclusion: Conclusion,
    pub output: Output,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details_url: Option<String>,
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
}
