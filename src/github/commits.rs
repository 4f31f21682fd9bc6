//! Commits that GitHub makes, and therefore signs.

use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::client::encoded;
use super::{Client, Error};
use crate::workspace::{CommitId, TreeId};

impl Client {
    /// By a ruleset, which REST lists, or by classic protection, which only GraphQL shows to us.
    pub async fn requires_signatures(&self, branch: &str) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Rule {
            #[serde(rename = "type")]
            kind: String,
        }
        const QUERY: &str = "query($owner: String!, $name: String!, $ref: String!) {
            repository(owner: $owner, name: $name) {
                ref(qualifiedName: $ref) { refUpdateRule { requiresSignatures } } } }";
        let (owner, name) = self.repository.owner_and_name();
        let variables =
            json!({"owner": owner, "name": name, "ref": format!("refs/heads/{branch}")});
        let path = format!("/rules/branches/{}", encoded(branch));
        let (rules, classic) =
            tokio::join!(self.list(&path, |page: Vec<Rule>| page), self.graphql(QUERY, variables));
        // A plan or a server that has no such rules refuses the question.
        let (rules, classic) = (Error::unless_refused(rules)?, Error::unless_refused(classic)?);
        Ok(rules.iter().flatten().any(|rule| rule.kind == "required_signatures")
            || classic.is_some_and(|it| {
                it["repository"]["ref"]["refUpdateRule"]["requiresSignatures"] == true
            }))
    }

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
