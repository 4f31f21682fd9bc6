//! The two ways in: an App's key, or a token that a job was given.

use anyhow::Result;
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use secrecy::SecretString;

use super::client::Credential;
use super::{App, Client, Quotas, Repository};
use crate::config::GitHubUrls;

pub enum Access {
    App(Box<App>),
    /// It reaches one repository.
    Token(Box<Client>),
}

impl Access {
    pub fn client(&self, repository: &Repository) -> Result<Client> {
        match self {
            Self::App(app) => app.client(repository),
            Self::Token(client) => Ok(Client::clone(client)),
        }
    }
}

impl Client {
    pub fn with_token(
        token: SecretString,
        urls: GitHubUrls,
        repository: Repository,
    ) -> Result<Self> {
        let crab = bearing(token.clone(), urls.api.as_str())?;
        Ok(Self {
            crab,
            credential: Credential::Token(token),
            urls,
            repository,
            quotas: Quotas::default(),
        })
    }

    /// Asks GitHub for the rest of what describes the repository `OWNER/NAME`.
    pub async fn for_name(token: SecretString, urls: GitHubUrls, name: &str) -> Result<Self> {
        let full_name = name.to_owned();
        let named =
            Repository { id: 0, full_name, default_branch: String::new(), installation: None };
        let repository = Self::with_token(token.clone(), urls.clone(), named)?.describe().await?;
        Self::with_token(token, urls, repository)
    }
}

pub(super) fn bearing(token: SecretString, base: &str) -> octocrab::Result<Octocrab> {
    // The default resends a POST after a 502, which would post a comment twice.
    let builder = Octocrab::builder().add_retry_config(RetryConfig::None);
    builder.base_uri(base.trim_end_matches('/'))?.personal_token(token).build()
}
