//! Requests about one repository. None is ever resent here: the caller knows what is safe.

use std::time::Duration;

use axum::http::{Method, Request, StatusCode};
use jiff::SignedDuration;
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Error, Repository};
use crate::config::GitHubUrls;
use crate::workspace::Remote;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;

#[derive(Clone)]
pub struct Client {
    pub(super) crab: Octocrab,
    pub(super) urls: GitHubUrls,
    pub(super) repository: Repository,
}

impl Client {
    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// The repository over git, with a token minted now: git cannot renew one that has lapsed.
    pub async fn remote(&self) -> Result<Remote, Error> {
        let server = self.urls.server.as_str().trim_end_matches('/');
        Ok(Remote {
            url: format!("{server}/{}.git", self.repository.full_name),
            token: self.new_token().await?,
        })
    }

    /// `path` is relative to the repository's own.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        send(&self.crab, Method::GET, &self.route(path), None).await
    }

    pub(super) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<T, Error> {
        send(&self.crab, method, &self.route(path), Some(body)).await
    }

    /// Every item of a list, given how to take the items out of one page.
    pub(super) async fn list<Page: DeserializeOwned, T>(
        &self,
        path: &str,
        items: fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let page = items(
                self.get(&format!("{path}{separator}per_page={PAGE_SIZE}&page={number}")).await?,
            );
            let is_last = page.len() < PAGE_SIZE;
            all.extend(page);
            if is_last {
                break;
            }
        }
        Ok(all)
    }

    pub(super) async fn graphql(&self, query: &str, variables: Value) -> Result<(), Error> {
        let token = self.new_token().await?;
        // On Enterprise Server this URL is not under the REST one, so it needs a client of its own.
        let builder = Octocrab::builder().add_retry_config(RetryConfig::None);
        let crab = builder
            .base_uri(self.urls.graphql.origin().ascii_serialization())?
            .personal_token(token)
            .build()?;
        let body = json!({"query": query, "variables": variables});
        let answer: Value = send(&crab, Method::POST, self.urls.graphql.path(), Some(body)).await?;
        match answer["errors"][0]["message"].as_str() {
            Some(message) => {
                Err(Error::Refused { status: StatusCode::OK, message: message.to_owned() })
            }
            None => Ok(()),
        }
    }

    async fn new_token(&self) -> Result<SecretString, Error> {
        // No cached token has this long to live.
        let minted = self.crab.installation_token_with_buffer(SignedDuration::from_hours(2));
        Ok(tokio::time::timeout(TIME_LIMIT, Box::pin(minted))
            .await
            .map_err(Error::unavailable)??)
    }

    fn route(&self, path: &str) -> String {
        format!("/repos/{}{path}", self.repository.full_name)
    }
}

async fn send<T: DeserializeOwned>(
    crab: &Octocrab,
    method: Method,
    route: &str,
    body: Option<Value>,
) -> Result<T, Error> {
    let exchange = async {
        let request =
            crab.build_request(Request::builder().method(method).uri(route), body.as_ref())?;
        let response = octocrab::map_github_error(crab.execute(request).await?).await?;
        crab.body_to_string(response).await
    };
    let text = tokio::time::timeout(TIME_LIMIT, Box::pin(exchange))
        .await
        .map_err(Error::unavailable)??;
    serde_json::from_str(&text).map_err(Error::unavailable)
}

pub(super) fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
