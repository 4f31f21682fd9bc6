//! Pull requests.

use axum::http::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::encoded;
use super::{Client, Error};
use crate::config::MergeMethod;
use crate::workspace::CommitId;

#[derive(Debug, Deserialize)]
pub struct Pull {
    pub number: i64,
    #[serde(default)]
    node_id: String,
    state: String,
    #[serde(default)]
    merged: bool,
    #[serde(default)]
    pub draft: bool,
    merge_commit_sha: Option<String>,
    pub head: End,
    pub base: End,
}

#[derive(Debug, Deserialize)]
pub struct End {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: CommitId,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a str,
    pub base: &'a str,
    pub draft: bool,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// The base's tip just after the merge.
    pub fn merged_as(&self) -> Option<CommitId> {
        self.merge_commit_sha.as_deref().filter(|_| self.merged)?.parse().ok()
    }

    pub fn is_merged(&self) -> bool {
        self.merged
    }
}

impl Client {
    pub async fn pull(&self, number: i64) -> Result<Pull, Error> {
        self.get(&format!("/pulls/{number}")).await
    }

    pub async fn open_pull_from(&self, branch: &str) -> Result<Option<Pull>, Error> {
        let owner = self.repository.full_name.split('/').next().unwrap_or_default();
        let pulls: Vec<Pull> = self
            .get(&format!("/pulls?state=open&head={}", encoded(&format!("{owner}:{branch}"))))
            .await?;
        Ok(pulls.into_iter().find(|pull| pull.head.branch == branch))
    }

    /// Where the repository's plan has no drafts, opens an ordinary pull request instead.
    pub async fn create_pull(&self, pull: NewPull<'_>) -> Result<Pull, Error> {
        match self.write(Method::POST, "/pulls", json!(pull)).await {
            Err(error) if pull.draft && error.is_refusal_with(StatusCode::UNPROCESSABLE_ENTITY) => {
                self.write(Method::POST, "/pulls", json!(NewPull { draft: false, ..pull })).await
            }
            created => created,
        }
    }

    pub async fn edit_pull(&self, number: i64, body: &str) -> Result<Pull, Error> {
        self.write(Method::PATCH, &format!("/pulls/{number}"), json!({"body": body})).await
    }

    pub async fn close_pull(&self, number: i64) -> Result<Pull, Error> {
        self.write(Method::PATCH, &format!("/pulls/{number}"), json!({"state": "closed"})).await
    }

    /// Makes a draft ready for review, or a ready pull request a draft. REST can do neither.
    pub async fn toggle_draft(&self, pull: &Pull) -> Result<(), Error> {
        let mutation =
            if pull.draft { "markPullRequestReadyForReview" } else { "convertPullRequestToDraft" };
        let query = format!(
            "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }} }}"
        );
        self.graphql(&query, json!({"id": pull.node_id})).await
    }

    /// Merges only if the pull request is still at `head`, and returns the base's new tip.
    pub async fn merge_pull(
        &self,
        number: i64,
        head: CommitId,
        method: MergeMethod,
    ) -> Result<CommitId, Error> {
        #[derive(Deserialize)]
        struct Merged {
            sha: CommitId,
        }
        let body = json!({"sha": head, "merge_method": method});
        let Merged { sha } =
            self.write(Method::PUT, &format!("/pulls/{number}/merge"), body).await?;
        Ok(sha)
    }
}
