//! Requests about one repository. None is ever resent here: the caller knows what is safe.

use std::time::Duration;

use axum::http::{HeaderMap, Method, Request, StatusCode};
use jiff::SignedDuration;
use octocrab::Octocrab;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Error, Quotas, Repository, Server};
use crate::workspace::Remote;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;

#[derive(Clone)]
pub struct Client {
    pub(super) crab: Octocrab,
    pub(super) credential: Credential,
    pub(super) server: Server,
    pub(super) repository: Repository,
    pub(super) quotas: Quotas,
}

/// Who sends a request.
pub(super) trait Sender: Sync {
    fn crab(&self) -> &Octocrab;

    /// Is shown the headers of each answer.
    fn heed(&self, _: &HeaderMap) {}
}

impl Sender for Octocrab {
    fn crab(&self) -> &Octocrab {
        self
    }
}

impl Sender for Client {
    fn crab(&self) -> &Octocrab {
        &self.crab
    }

    fn heed(&self, headers: &HeaderMap) {
        if let Some(installation) = self.repository.installation {
            self.quotas.note(installation, headers);
        }
    }
}

#[derive(Clone)]
pub(super) enum Credential {
    /// The App itself, as opposed to its installation.
    App(Box<Octocrab>),
    Token(SecretString),
}

impl Client {
    /// The address of one of the repository's pages.
    pub fn web_url(&self, path: &str) -> String {
        self.server.web_url(&format!("/{}{path}", self.repository.full_name))
    }

    pub fn server(&self) -> &url::Url {
        &self.server.web
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// The repository over git, with a token minted now: git cannot renew one that has lapsed.
    pub async fn remote(&self) -> Result<Remote, Error> {
        Ok(Remote { url: self.web_url(".git"), token: self.new_token().await? })
    }

    /// Another repository of the same owner, unless the App is not installed on one of that `name`.
    pub async fn sibling_remote(&self, name: &str) -> Result<Option<Remote>, Error> {
        let (owner, _) = self.repository.owner_and_name();
        let token = match (&self.credential, self.repository.installation) {
            (Credential::App(app), Some(installation)) => {
                let route = format!("/app/installations/{installation}/access_tokens");
                let wanted = json!({"repositories": [name], "permissions": {"contents": "read"}});
                let minted = Error::unless_refused(
                    send::<Value>(&**app, Method::POST, &route, Some(wanted)).await,
                )?;
                minted.and_then(|minted| minted["token"].as_str().map(SecretString::from))
            }
            _ => Some(self.new_token().await?),
        };
        let url = self.server.web_url(&format!("/{owner}/{name}.git"));
        Ok(token.map(|token| Remote { url, token }))
    }

    /// `path` is relative to the repository's own.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        send(self, Method::GET, &self.route(path), None).await
    }

    /// The log of the check run `id`, if that is a job of Actions and we may read it.
    pub async fn job_log(&self, id: i64) -> Result<Option<String>, Error> {
        let route = self.route(&format!("/actions/jobs/{id}/logs"));
        Error::unless_refused(send_for_text(self, Method::GET, &route, None).await)
    }

    pub(super) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<T, Error> {
        match send(self, method.clone(), &self.route(path), Some(body.clone())).await {
            // After a rename a read is led to the new name, but a write is only told of it.
            Err(Error::Refused { status, .. }) if status.is_redirection() => {
                let Repository { full_name, .. } = self.get("").await?;
                send(self, method, &format!("/repos/{full_name}{path}"), Some(body)).await
            }
            answer => answer,
        }
    }

    /// Every item of a list, given how to take the items out of one page.
    pub(super) async fn list<Page: DeserializeOwned, T>(
        &self,
        path: &str,
        items: fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        all_pages(self, &self.route(path), items).await
    }

    /// Returns the answer's `data`.
    pub(super) async fn graphql(&self, query: &str, variables: Value) -> Result<Value, Error> {
        // On Enterprise Server this URL is not under the REST one, so it needs a client of its own.
        let url = &self.server.graphql;
        let crab =
            self.server.bearing(self.new_token().await?, &url.origin().ascii_serialization())?;
        let body = json!({"query": query, "variables": variables});
        let mut answer: Value = send(&crab, Method::POST, url.path(), Some(body)).await?;
        match answer["errors"][0]["message"].as_str() {
            Some(message) if message.contains("rate limit") => Err(Error::rate_limited()),
            Some(message) => {
                Err(Error::Refused { status: StatusCode::OK, message: message.to_owned() })
            }
            None => Ok(answer["data"].take()),
        }
    }

    async fn new_token(&self) -> Result<SecretString, Error> {
        if let Credential::Token(token) = &self.credential {
            return Ok(token.clone());
        }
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

pub(super) async fn all_pages<Page: DeserializeOwned, T>(
    sender: &impl Sender,
    route: &str,
    items: fn(Page) -> Vec<T>,
) -> Result<Vec<T>, Error> {
    let separator = if route.contains('?') { '&' } else { '?' };
    let mut all = Vec::new();
    for number in 1..=MAX_PAGES {
        let route = format!("{route}{separator}per_page={PAGE_SIZE}&page={number}");
        let page = items(send(sender, Method::GET, &route, None).await?);
        let is_last = page.len() < PAGE_SIZE;
        all.extend(page);
        if is_last {
            return Ok(all);
        }
    }
    tracing::warn!("only the first {} items of {route} were read", all.len());
    Ok(all)
}

pub(super) async fn send<T: DeserializeOwned>(
    sender: &impl Sender,
    method: Method,
    route: &str,
    body: Option<Value>,
) -> Result<T, Error> {
    serde_json::from_str(&send_for_text(sender, method, route, body).await?)
        .map_err(Error::unavailable)
}

async fn send_for_text(
    sender: &impl Sender,
    method: Method,
    route: &str,
    body: Option<Value>,
) -> Result<String, Error> {
    let crab = sender.crab();
    let exchange = async {
        let request =
            crab.build_request(Request::builder().method(method).uri(route), body.as_ref())?;
        let response = crab.execute(request).await?;
        sender.heed(response.headers());
        crab.body_to_string(octocrab::map_github_error(response).await?).await
    };
    Ok(tokio::time::timeout(TIME_LIMIT, Box::pin(exchange)).await.map_err(Error::unavailable)??)
}

pub(super) fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
