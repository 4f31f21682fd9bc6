//! A repository, its people and its merge settings.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::client::encoded;
use super::{Client, Error};
use crate::config::MergeMethod;

/// A repository together with the installation through which we reach it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// Unlike the name, this survives a rename.
    pub id: i64,
    pub full_name: String,
    pub default_branch: String,
    pub installation: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl User {
    pub fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot") || self.login.ends_with("[bot]")
    }
}

impl Client {
    /// Maintainers count as writers and triagers do not, as with pushing.
    pub async fn can_write(&self, user: &User) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Answer {
            permission: String,
        }
        match self.get(&format!("/collaborators/{}/permission", encoded(&user.login))).await {
            Ok(Answer { permission }) => Ok(matches!(permission.as_str(), "admin" | "write")),
            Err(error) if error.is_refusal_with(StatusCode::NOT_FOUND) => Ok(false),
            // Neither a yes nor a no, so the question stays open until the App is allowed to ask it.
            Err(refused @ Error::Refused { .. }) => Err(Error::unavailable(refused)),
            Err(error) => Err(error),
        }
    }

    /// A merge commit where the repository allows it, since that keeps the verified commit's id.
    pub async fn usual_merge_method(&self) -> Result<MergeMethod, Error> {
        #[derive(Deserialize)]
        struct Answer {
            allow_merge_commit: Option<bool>,
            allow_squash_merge: Option<bool>,
        }
        let allowed: Answer = self.get("").await?;
        Ok(match (allowed.allow_merge_commit, allowed.allow_squash_merge) {
            (Some(false), Some(false)) => MergeMethod::Rebase,
            (Some(false), _) => MergeMethod::Squash,
            _ => MergeMethod::Merge,
        })
    }
}
