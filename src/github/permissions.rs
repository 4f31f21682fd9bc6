//! Finding out what we may do, before anything depends on it.

use std::collections::HashMap;

use axum::http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::client::{Credential, encoded, send};
use super::{Client, Error};

/// What a run needs, as a workflow's `permissions` spell it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Permission {
    #[strum(to_string = "contents: write")]
    Contents,
    #[strum(to_string = "issues: write")]
    Issues,
    #[strum(to_string = "pull-requests: write")]
    PullRequests,
    #[strum(to_string = "checks: write")]
    Checks,
    #[strum(to_string = "statuses: read")]
    Statuses,
}

impl Client {
    pub async fn missing_permissions(&self) -> Result<Vec<Permission>, Error> {
        let missing = match &self.credential {
            Credential::App(app) => self.missing_from_installation(app).await,
            Credential::Token(_) => self.missing_from_token().await,
        };
        // If that cannot be found out, the call that needs a permission will still name it.
        Ok(Error::unless_refused(missing)?.unwrap_or_default())
    }

    async fn missing_from_installation(
        &self,
        app: &octocrab::Octocrab,
    ) -> Result<Vec<Permission>, Error> {
        #[derive(Deserialize)]
        struct Installation {
            permissions: HashMap<String, String>,
        }
        let route = format!("/repos/{}/installation", self.repository.full_name);
        let Installation { permissions } = send(app, Method::GET, &route, None).await?;
        let can_write = |name| permissions.get(name).is_some_and(|level| level == "write");
        let granted = [
            (Permission::Contents, can_write("contents")),
            (Permission::Issues, can_write("issues")),
            (Permission::PullRequests, can_write("pull_requests")),
            (Permission::Checks, can_write("checks")),
            (Permission::Statuses, permissions.contains_key("statuses")),
        ];
        Ok(granted.into_iter().filter(|(_, has)| !has).map(|(wanted, _)| wanted).collect())
    }

    /// No call lists a token's permissions. But GitHub checks them before it reads a request, so
    /// one that can create nothing gets 403 without the permission and 422 with it.
    ///
    /// Contents and issues are not tried, since a job has written to both before it spends anything.
    async fn missing_from_token(&self) -> Result<Vec<Permission>, Error> {
        let branch = &self.repository.default_branch;
        let no_pull = json!({"title": "mini-ork", "head": branch, "base": branch});
        let no_check = json!({"name": "mini-ork", "head_sha": "0".repeat(40)});
        let statuses = format!("/commits/{}/status", encoded(branch));
        let (pulls, checks, statuses) = tokio::join!(
            self.write::<IgnoredAny>(Method::POST, "/pulls", no_pull),
            self.write::<IgnoredAny>(Method::POST, "/check-runs", no_check),
            self.get::<IgnoredAny>(&statuses),
        );
        let mut missing = Vec::new();
        for (permission, answer) in [
            (Permission::PullRequests, pulls),
            (Permission::Checks, checks),
            (Permission::Statuses, statuses),
        ] {
            match answer {
                Err(error) if error.forbids_pulls_by_actions() => {}
                Err(error) if error.is_refusal_with(StatusCode::FORBIDDEN) => {
                    missing.push(permission);
                }
                Err(outage @ Error::Unavailable { .. }) => return Err(outage),
                Ok(_) | Err(Error::Refused { .. }) => {}
            }
        }
        Ok(missing)
    }
}
