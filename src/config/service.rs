//! The service's settings, which come from the environment.

use std::path::PathBuf;

use anyhow::Result;
use secrecy::SecretString;
use url::Url;

use super::Environment;
use crate::fault::bad_input;

const APP_ID: &str = "MINI_ORK_APP_ID";
const PRIVATE_KEY_FILE: &str = "MINI_ORK_PRIVATE_KEY_FILE";
const WEBHOOK_SECRET: &str = "MINI_ORK_WEBHOOK_SECRET";

#[derive(Debug)]
pub struct AppSettings {
    pub id: u64,
    pub private_key_file: PathBuf,
    pub webhook_secret: SecretString,
    pub urls: GitHubUrls,
}

#[derive(Debug, Clone)]
pub struct GitHubUrls {
    pub api: Url,
    pub graphql: Url,
    /// Where git repositories are.
    pub server: Url,
}

impl AppSettings {
    pub fn from_env(env: &Environment) -> Result<Self> {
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
            urls: GitHubUrls::from_env(env)?,
        })
    }
}

impl GitHubUrls {
    fn from_env(env: &Environment) -> Result<Self> {
        let (api, server) = match (env.url("GITHUB_API_URL")?, env.url("GITHUB_SERVER_URL")?) {
            (Some(api), Some(server)) => (api, server),
            (None, None) => ("https://api.github.com".parse()?, "https://github.com".parse()?),
            // Guessing the other could send one server's tokens to another.
            _ => {
                return Err(bad_input!(
                    "set both GITHUB_API_URL and GITHUB_SERVER_URL, or neither"
                ));
            }
        };
        let beside_rest =
            format!("{}/graphql", api.as_str().trim_end_matches('/').trim_end_matches("/v3"));
        let graphql = env.url("GITHUB_GRAPHQL_URL")?.map_or_else(|| beside_rest.parse(), Ok)?;
        Ok(Self { api, graphql, server })
    }
}
