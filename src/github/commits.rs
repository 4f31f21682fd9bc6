//! Commits that GitHub makes, and therefore signs.

use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Client, Error};
use crate::workspace::{CommitId, TreeId};

impl Client {
    /// GitHub signs it only if it is left to name the author and the committer.
    pub async fn create_commit(
        &self,
        message: &str,
        tree: TreeId,
        parents: &[CommitId],
    ) -> Result<CommitId, Error> {
        #[derive(Deserialize)]
        struct Created {
            sha: CommitId,
        }
        let body = json!({"message": message, "tree": tree, "parents": parents});
        self.write(Method::POST, "/git/commits", body).await.map(|Created { sha }| sha)
    }
}
