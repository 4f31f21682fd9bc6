//! Pull requests.

use axum::http::{Method, StatusCode};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::encoded;
use super::{Client, Error, Label};
use crate::config::MergeMethod;
use crate::store::Candidate;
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
    pub body: Option<String>,
    #[serde(default)]
    pub labels: Vec<Label>,
    pub head: End,
    pub base: End,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
pub struct End {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: CommitId,
    /// Absent once a fork is deleted.
    repo: Option<EndRepository>,
}

#[derive(Debug, Deserialize)]
struct EndRepository {
    id: i64,
    /// To any of its branches. A payload may have a number here.
    #[serde(default)]
    pushed_at: Value,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a str,
    pub base: &'a str,
    pub draft: bool,
}

/// A merge queue's commit: one pull request, on top of those ahead of it.
#[derive(Debug, Deserialize)]
pub struct MergeGroup {
    head_sha: CommitId,
    /// `refs/heads/gh-readonly-queue/<base>/pr-<number>-<commit>`
    head_ref: String,
    base_sha: CommitId,
    base_ref: String,
}

impl From<MergeGroup> for Candidate {
    fn from(group: MergeGroup) -> Self {
        let number = group
            .head_ref
            .rsplit_once("/pr-")
            .and_then(|(_, rest)| rest.split('-').next()?.parse().ok());
        Self {
            number: number.unwrap_or_default(),
            head: group.head_sha,
            base_branch: group.base_ref.trim_start_matches("refs/heads/").to_owned(),
            head_ref: group.head_ref,
            queued_on: Some(group.base_sha),
        }
    }
}

impl From<&Pull> for Candidate {
    fn from(pull: &Pull) -> Self {
        Self {
            number: pull.number,
            head: pull.head.sha,
            base_branch: pull.base.branch.clone(),
            head_ref: format!("refs/pull/{}/head", pull.number),
            queued_on: None,
        }
    }
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// Its branch, unless that is in a fork, where anyone can give a branch any name.
    pub fn own_branch(&self) -> Option<&str> {
        let [head, base] = [&self.head, &self.base].map(|end| end.repo.as_ref().map(|it| it.id));
        (head == base).then_some(&self.head.branch)
    }

    /// Whether its head is in a fork, whose owner may have moved it after `time`.
    pub fn fork_may_have_moved_since(&self, time: Timestamp) -> bool {
        let pushed_at = || self.head.repo.as_ref()?.pushed_at.as_str()?.parse::<Timestamp>().ok();
        self.own_branch().is_none() && pushed_at().is_none_or(|pushed_at| pushed_at > time)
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
        let (owner, _) = self.repository.owner_and_name();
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
        self.graphql(&query, json!({"id": pull.node_id})).await.map(drop)
    }

    /// Puts it in the merge queue, only if it is still at `head`.
    pub async fn enqueue_pull(&self, pull: &Pull, head: CommitId) -> Result<(), Error> {
        const MUTATION: &str = "mutation($id: ID!, $head: GitObjectID!) {
            enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }";
        match self.graphql(MUTATION, json!({"id": pull.node_id, "head": head})).await {
            Err(Error::Refused { message, .. }) if message.contains("already in the queue") => {
                Ok(())
            }
            queued => queued.map(drop),
        }
    }

    /// Sees to it that it is not in the merge queue.
    pub async fn dequeue_pull(&self, pull: &Pull) -> Result<(), Error> {
        const QUERY: &str =
            "query($id: ID!) { node(id: $id) { ... on PullRequest { isInMergeQueue } } }";
        const MUTATION: &str =
            "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }";
        let id = json!({"id": pull.node_id});
        let has_left = async || {
            Ok::<_, Error>(
                self.graphql(QUERY, id.clone()).await?["node"]["isInMergeQueue"] == false,
            )
        };
        if has_left().await? {
            return Ok(());
        }
        match self.graphql(MUTATION, id.clone()).await {
            // Someone else may have taken it out in the meantime.
            Err(Error::Refused { .. }) if has_left().await? => Ok(()),
            dequeued => dequeued.map(drop),
        }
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
