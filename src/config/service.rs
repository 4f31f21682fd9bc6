//! The service's settings, which come from the environment or from the set-up page.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::{Environment, Home, KeptWeb, Web};
use crate::fault::bad_input;

const APP_ID: &str = "MINI_ORK_APP_ID";
const PRIVATE_KEY_FILE: &str = "MINI_ORK_PRIVATE_KEY_FILE";
const WEBHOOK_SECRET: &str = "MINI_ORK_WEBHOOK_SECRET";

const KEPT: &str = "app.json";
const KEPT_KEY: &str = "app.pem";

#[derive(Debug)]
pub struct AppSettings {
    pub id: u64,
    pub private_key_file: PathBuf,
    pub webhook_secret: SecretString,
    /// Known only of an App that the set-up page made.
    pub owner: Option<String>,
    pub web: Web,
}

/// What the set-up page keeps, beside the key.
#[derive(Serialize, Deserialize)]
struct Kept {
    id: u64,
    webhook_secret: String,
    owner: String,
    #[serde(flatten)]
    web: KeptWeb,
}

/// The accounts whose repositories are served. With none, all that have installed the App are.
#[derive(Debug, Clone)]
pub struct Owners(Vec<String>);

impl Owners {
    /// The `allowed` ones or, if none are listed, the owner of an App that was set up here.
    pub fn new(allowed: &[String], app_owner: Option<&str>) -> Self {
        let fallback = app_owner.filter(|_| allowed.is_empty()).map(str::to_owned);
        Self(allowed.iter().cloned().chain(fallback).collect())
    }

    pub fn include(&self, full_name: &str) -> bool {
        let owner = full_name.split('/').next().unwrap_or_default();
        self.0.is_empty() || self.0.iter().any(|allowed| allowed.trim().eq_ignore_ascii_case(owner))
    }
}

impl AppSettings {
    /// From the environment if that names any of them, and otherwise what the set-up page has kept.
    pub fn find(env: &Environment, home: &Home) -> Result<Option<Self>> {
        if [APP_ID, PRIVATE_KEY_FILE, WEBHOOK_SECRET].iter().any(|name| env.get(name).is_some()) {
            return Self::from_env(env).map(Some);
        }
        let file = home.dir().join(KEPT);
        if !file.exists() {
            return Ok(None);
        }
        let kept = fs::read(&file)
            .map_err(anyhow::Error::from)
            .and_then(|text| Ok(serde_json::from_slice(&text)?));
        let Kept { id, webhook_secret, owner, web } = kept.map_err(|error| {
            bad_input!("cannot read {}: {error}; delete it to set up a new App", file.display())
        })?;
        crate::secrets::remember(&webhook_secret);
        Ok(Some(Self {
            id,
            private_key_file: home.dir().join(KEPT_KEY),
            webhook_secret: webhook_secret.into(),
            owner: Some(owner),
            web: Web::resolve(env, web)?,
        }))
    }

    /// For a process that has no set-up page to offer.
    pub fn require(env: &Environment, home: &Home) -> Result<Self> {
        Self::find(env, home)?.map_or_else(|| Self::from_env(env), Ok)
    }

    /// Writes a new App's secrets where only the service's own user can read them.
    pub fn keep(
        home: &Home,
        id: u64,
        key: &str,
        webhook_secret: &str,
        owner: &str,
        web: KeptWeb,
    ) -> Result<()> {
        let kept =
            Kept { id, webhook_secret: webhook_secret.to_owned(), owner: owner.to_owned(), web };
        for (name, content) in [(KEPT_KEY, key), (KEPT, &serde_json::to_string_pretty(&kept)?)] {
            let draft = home.private_draft(content)?;
            draft.persist(home.dir().join(name)).with_context(|| format!("writing {name}"))?;
        }
        Ok(())
    }

    fn from_env(env: &Environment) -> Result<Self> {
        let names = [APP_ID, PRIVATE_KEY_FILE, WEBHOOK_SECRET];
        let [Some(id), Some(key_file), Some(secret)] = names.map(|name| env.get(name)) else {
            let missing: Vec<_> =
                names.into_iter().filter(|name| env.get(name).is_none()).collect();
            return Err(bad_input!(
                "set {} from the GitHub App's settings page; see docs/service.md",
                missing.join(", ")
            ));
        };
        Ok(Self {
            id: id.trim().parse().map_err(|_| {
                bad_input!("{APP_ID} must be the App's numeric id, not its name or client id")
            })?,
            private_key_file: key_file.into(),
            webhook_secret: secret.into(),
            owner: None,
            web: Web::resolve(env, KeptWeb::default())?,
        })
    }
}
