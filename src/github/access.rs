//! The two ways in: an App's key, or a token that a job was given.

use anyhow::Result;
use secrecy::SecretString;

use super::client::Credential;
use super::{App, Client, Quotas, Repository, Server};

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
    pub fn with_token(token: SecretString, server: Server, repository: Repository) -> Result<Self> {
        let crab = server.bearing(token.clone(), server.api.as_str())?;
        Ok(Self {
            crab,
            credential: Credential::Token(token),
            server,
            repository,
            quotas: Quotas::default(),
        })
    }

    /// Asks GitHub for the rest of what describes the repository `OWNER/NAME`.
    pub async fn for_name(token: SecretString, server: Server, name: &str) -> Result<Self> {
        let full_name = name.to_owned();
        let named =
            Repository { id: 0, full_name, default_branch: String::new(), installation: None };
        let repository = Self::with_token(token.clone(), server.clone(), named)?.describe().await?;
        Self::with_token(token, server, repository)
    }
}
