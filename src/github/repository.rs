//! A repository, its people and its merge settings.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::client::{Credential, encoded};
use super::{Client, Error};
use crate::workspace::CommitId;

/// A repository together with the installation through which we reach it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// Unlike the name, this survives a rename.
    pub id: i64,
    pub full_name: String,
    pub default_branch: String,
    /// Absent where a job's token reaches it.
    pub installation: Option<u64>,
}

impl Repository {
    pub fn owner_and_name(&self) -> (&str, &str) {
        self.full_name.split_once('/').unwrap_or((&self.full_name, ""))
    }
}

/// Where a change left its base branch, and how far that has come since.
#[derive(Debug, Clone, Copy)]
pub struct Fork {
    pub base: CommitId,
    pub tip: CommitId,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl User {
    /// GitHub's own name for an account that is gone.
    pub fn unknown() -> Self {
        Self { login: "ghost".to_owned(), kind: None }
    }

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
            Err(refused @ Error::Refused { .. })
                if matches!(self.credential, Credential::App(_)) =>
            {
                Err(Error::unavailable(refused))
            }
            Err(error) => Err(error),
        }
    }

    pub async fn describe(&self) -> Result<Repository, Error> {
        Ok(Repository { installation: self.repository.installation, ..self.get("").await? })
    }

    /// Asks GitHub, which spares fetching the history.
    pub async fn fork_of(&self, head: CommitId, branch: &str) -> Result<Fork, Error> {
        #[derive(Deserialize)]
        struct Comparison {
            base_commit: Commit,
            merge_base_commit: Commit,
        }
        #[derive(Deserialize)]
        struct Commit {
            sha: CommitId,
        }
        // Only the first page has the patch, which is of no use here.
        let path = format!("/compare/{}...{head}?per_page=1&page=2", encoded(branch));
        let Comparison { base_commit, merge_base_commit } = self.get(&path).await?;
        Ok(Fork { base: merge_base_commit.sha, tip: base_commit.sha })
    }
}

#[cfg(test)]
mod tests {
    use super::User;

    #[test]
    fn a_bot_is_known_by_its_type_or_by_its_name() {
        let is_bot = |login: &str, kind: Option<&str>| {
            User { login: login.to_owned(), kind: kind.map(str::to_owned) }.is_bot()
        };
        assert!(is_bot("Copilot", Some("Bot")) && is_bot("helper[bot]", None));
        assert!(!is_bot("robot", Some("User")));
    }
}
