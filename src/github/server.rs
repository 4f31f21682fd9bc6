//! Where GitHub is, and how it is reached.

use anyhow::Result;
use octocrab::service::middleware::retry::RetryConfig;
use octocrab::{
    DefaultOctocrabBuilderConfig, NoAuth, NoSvc, NotLayerReady, Octocrab, OctocrabBuilder,
};
use secrecy::SecretString;
use url::Url;

use super::Error;
use crate::config::Environment;
use crate::fault::bad_input;
use crate::sandbox::Egress;

pub(super) type Builder =
    OctocrabBuilder<NoSvc, DefaultOctocrabBuilderConfig, NoAuth, NotLayerReady>;

/// github.com, or an Enterprise Server.
#[derive(Clone)]
pub struct Server {
    pub api: Url,
    pub graphql: Url,
    /// Where pages and git repositories are.
    pub web: Url,
    pub(super) egress: Egress,
}

impl Server {
    pub fn from_env(env: &Environment) -> Result<Self> {
        let (api, web) = match (env.url("GITHUB_API_URL")?, env.url("GITHUB_SERVER_URL")?) {
            (Some(api), Some(web)) => (api, web),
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
        Ok(Self { api, graphql, web, egress: Egress::new(env) })
    }

    /// `path` is empty, or starts with a slash.
    pub fn web_url(&self, path: &str) -> String {
        format!("{}{path}", self.web.as_str().trim_end_matches('/'))
    }

    pub(super) fn bearing(&self, token: SecretString, base: &str) -> Result<Octocrab, Error> {
        self.crab(base, |builder| builder.personal_token(token))
    }

    pub(super) fn crab(
        &self,
        base: &str,
        finish: impl FnOnce(Builder) -> Builder,
    ) -> Result<Octocrab, Error> {
        // The default resends a POST after a 502, which would post a comment twice.
        let builder = Octocrab::builder().add_retry_config(RetryConfig::None);
        let http = self.egress.client().map_err(Error::unavailable)?.clone();
        Ok(finish(builder.base_uri(base.trim_end_matches('/'))?).build_with_reqwest(http)?)
    }
}
