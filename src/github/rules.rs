//! What a branch's rules ask of its commits and merges.

use serde_json::{Value, json};

use super::client::encoded;
use super::{Client, Error};
use crate::config::MergeMethod;

/// From rulesets, which REST lists, and from classic protection, which only GraphQL shows to us.
struct Rules {
    listed: Vec<Value>,
    classic: Value,
}

impl Rules {
    fn require(&self, listed: &str, classic: &str) -> bool {
        self.listed.iter().any(|rule| rule["type"] == listed) || self.classic[classic] == true
    }

    fn allow(&self, method: MergeMethod) -> bool {
        let is_linear = self.require("required_linear_history", "requiresLinearHistory");
        let mut lists = self
            .listed
            .iter()
            .filter_map(|it| it["parameters"]["allowed_merge_methods"].as_array());
        !(is_linear && method == MergeMethod::Merge) && lists.all(|it| it.contains(&json!(method)))
    }
}

impl Client {
    pub async fn requires_signatures(&self, branch: &str) -> Result<bool, Error> {
        Ok(self.rules(branch).await?.require("required_signatures", "requiresSignatures"))
    }

    /// A merge commit where that is allowed, since it keeps the verified commit's id.
    pub async fn usual_merge_method(&self, branch: &str) -> Result<MergeMethod, Error> {
        let (repository, rules) = tokio::try_join!(self.get::<Value>(""), self.rules(branch))?;
        let preferred = [
            (MergeMethod::Merge, "allow_merge_commit"),
            (MergeMethod::Squash, "allow_squash_merge"),
        ];
        let allowed =
            preferred.iter().find(|(method, key)| repository[key] != false && rules.allow(*method));
        Ok(allowed.map_or(MergeMethod::Rebase, |(method, _)| *method))
    }

    async fn rules(&self, branch: &str) -> Result<Rules, Error> {
        const QUERY: &str = "query($owner: String!, $name: String!, $ref: String!) {
            repository(owner: $owner, name: $name) {
                ref(qualifiedName: $ref) { refUpdateRule { requiresSignatures requiresLinearHistory } } } }";
        let (owner, name) = self.repository.owner_and_name();
        let variables =
            json!({"owner": owner, "name": name, "ref": format!("refs/heads/{branch}")});
        let path = format!("/rules/branches/{}", encoded(branch));
        let (listed, classic) =
            tokio::join!(self.list(&path, |page: Vec<Value>| page), self.graphql(QUERY, variables));
        // A plan or a server that has no such rules refuses the question.
        let (listed, classic) = (Error::unless_refused(listed)?, Error::unless_refused(classic)?);
        let classic = classic.unwrap_or_default()["repository"]["ref"]["refUpdateRule"].clone();
        Ok(Rules { listed: listed.unwrap_or_default(), classic })
    }
}
