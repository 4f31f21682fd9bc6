//! Authenticating as a GitHub App.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use octocrab::Octocrab;
use serde::Deserialize;

use super::client::{Credential, all_pages};
use super::{Client, Error, Quotas, Repository, Server};
use crate::config::AppSettings;
use crate::fault::bad_input;

pub struct App {
    crab: Octocrab,
    server: Server,
    /// Each keeps its installation token until that expires. By installation and repository.
    installations: Mutex<HashMap<(u64, i64), Octocrab>>,
    quotas: Quotas,
}

impl App {
    pub fn new(settings: &AppSettings, server: Server) -> Result<Self> {
        let file = settings.private_key_file.display();
        let pem = std::fs::read(&settings.private_key_file).map_err(|error| {
            bad_input!("MINI_ORK_PRIVATE_KEY_FILE: cannot read {file}: {error}")
        })?;
        crate::secrets::remember(&String::from_utf8_lossy(&pem));
        // Signing once shows up a public or a truncated key now, not at the first webhook.
        let key = jsonwebtoken::EncodingKey::from_rsa_pem(&pem).ok();
        let key = key.filter(|key| octocrab::auth::create_jwt(settings.id.into(), key).is_ok()).ok_or_else(|| {
            bad_input!("MINI_ORK_PRIVATE_KEY_FILE: {file} is not an RSA private key; use the .pem from the App's settings page")
        })?;
        let crab =
            server.crab(server.api.as_str(), |builder| builder.app(settings.id.into(), key))?;
        Ok(Self { crab, server, installations: Mutex::default(), quotas: Quotas::default() })
    }

    /// Kept up to date by its clients.
    pub fn quotas(&self) -> Quotas {
        self.quotas.clone()
    }

    /// A client whose tokens reach this one repository.
    pub fn client(&self, repository: &Repository) -> Result<Client> {
        let mut installations = self.installations.lock().unwrap_or_else(PoisonError::into_inner);
        let installation = repository.installation.context("the App is not installed there")?;
        let key = (installation, repository.id);
        let crab = if let Some(crab) = installations.get(&key) {
            crab.clone()
        } else {
            let installation = self.crab.installation_builder(installation.into());
            installation.repository_ids(vec![u64::try_from(repository.id)?.into()]).build()?
        };
        installations.insert(key, crab.clone());
        let credential = Credential::App(self.crab.clone().into());
        Ok(Client {
            crab,
            credential,
            server: self.server.clone(),
            repository: repository.clone(),
            quotas: self.quotas(),
        })
    }

    /// Every repository that the App is installed on, less those of suspended installations.
    pub async fn repositories(&self) -> Result<Vec<Repository>> {
        Ok(self.installed().await?.into_iter().map(|listed| listed.repository).collect())
    }

    /// The ids of those that anyone can read.
    pub async fn public_repositories(&self) -> Result<BTreeSet<i64>, Error> {
        let public = self.installed().await?.into_iter().filter(|it| it.private == Some(false));
        Ok(public.map(|listed| listed.repository.id).collect())
    }

    async fn installed(&self) -> Result<Vec<Listed>, Error> {
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Listed>,
        }
        let mut all = Vec::new();
        let installations: Vec<Installation> =
            all_pages(&self.crab, "/app/installations", |page| page).await?;
        for Installation { id, .. } in installations.iter().filter(|it| it.is_active()) {
            let crab = self.crab.installation((*id).into())?;
            let own =
                all_pages(&crab, "/installation/repositories", |page: Page| page.repositories);
            // One owner's rate limit or allow list must not stop the work for the others.
            let own = own.await.inspect_err(|error| {
                tracing::warn!(installation = id, "cannot list its repositories: {error}");
            });
            for mut listed in own.into_iter().flatten() {
                listed.repository.installation = Some(*id);
                all.push(listed);
            }
        }
        Ok(all)
    }
}

#[derive(Deserialize)]
pub(super) struct Installation {
    pub id: u64,
    suspended_at: Option<String>,
}

impl Installation {
    pub fn is_active(&self) -> bool {
        self.suspended_at.is_none()
    }
}

#[derive(Deserialize)]
struct Listed {
    #[serde(flatten)]
    repository: Repository,
    private: Option<bool>,
}
