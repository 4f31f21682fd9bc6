//! Providers' credentials, which leave this process only in a request's header.

mod aws;
mod google;

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::config::{Api, Cloud, Endpoint, Environment, Key};
use crate::sandbox::Egress;
use crate::secrets;
use crate::text::one_line;

/// The tokens that clouds hand out last fifteen minutes or more.
const KEPT_FOR: Duration = Duration::from_mins(3);
const FETCH_TIME_LIMIT: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Credentials {
    env: Environment,
    egress: Egress,
    fetched: Mutex<BTreeMap<Key, (Instant, Arc<Credential>)>>,
}

enum Credential {
    None,
    Token(SecretString),
    Aws(aws::Keys),
}

impl Credentials {
    pub fn new<'a>(keys: impl Iterator<Item = &'a Key>, env: &Environment, egress: Egress) -> Self {
        for key in keys {
            if let Key::Variable(name) = key {
                secrets::remember(env.get(name).unwrap_or_default());
            }
        }
        Self { env: env.clone(), egress, fetched: Mutex::default() }
    }

    /// Looks for the credential without using it. An error's text says what to supply.
    pub fn check(&self, key: &Key) -> Result<()> {
        match key {
            Key::None => Ok(()),
            Key::Variable(name) => self.variable(name).map(drop),
            Key::Command(argv) => self.program(argv).map(drop),
            Key::AwsVariables => aws::Keys::from_env(&self.env).map(drop),
            Key::GoogleFile => google::Account::find(&self.env).map(drop),
        }
    }

    /// Whether the key is a Claude subscription's, which Claude Code presents in its own way.
    pub fn is_subscription(&self, key: &Key) -> bool {
        let Key::Variable(name) = key else { return false };
        name == "CLAUDE_CODE_OAUTH_TOKEN"
            || self.env.get(name).is_some_and(|token| token.trim().starts_with("sk-ant-oat"))
    }

    /// The last thing to be done to `request`, since a signature covers the rest.
    pub async fn apply(&self, endpoint: &Endpoint, request: &mut reqwest::Request) -> Result<()> {
        match (&*self.get(&endpoint.key).await?, &endpoint.cloud) {
            (Credential::None, _) => Ok(()),
            (Credential::Aws(keys), Some(Cloud::Bedrock { region })) => {
                keys.sign(request, region, jiff::Timestamp::now())
            }
            (Credential::Aws(_), _) => anyhow::bail!("AWS keys are for the kind `bedrock`"),
            (Credential::Token(token), cloud) => {
                let token = token.expose_secret();
                let is_bearer = *cloud == Some(Cloud::Vertex)
                    || self.is_subscription(&endpoint.key)
                    || endpoint.key == Key::Variable("ANTHROPIC_AUTH_TOKEN".to_owned());
                let (name, value) = match endpoint.api {
                    Api::Anthropic if !is_bearer => {
                        (HeaderName::from_static("x-api-key"), token.into())
                    }
                    Api::Gemini if !is_bearer => {
                        (HeaderName::from_static("x-goog-api-key"), token.into())
                    }
                    _ => (AUTHORIZATION, format!("Bearer {token}")),
                };
                request.headers_mut().insert(name, sensitive(&value)?);
                Ok(())
            }
        }
    }

    async fn get(&self, key: &Key) -> Result<Arc<Credential>> {
        let mut fetched = self.fetched.lock().await;
        if let Some((_, fresh)) = fetched.get(key).filter(|(at, _)| at.elapsed() < KEPT_FOR) {
            return Ok(fresh.clone());
        }
        let credential = tokio::time::timeout(FETCH_TIME_LIMIT, self.fetch(key)).await;
        let credential = Arc::new(credential.context("fetching the key took over a minute")??);
        if let Credential::Token(token) = &*credential {
            secrets::remember(token.expose_secret());
        }
        fetched.insert(key.clone(), (Instant::now(), credential.clone()));
        Ok(credential)
    }

    async fn fetch(&self, key: &Key) -> Result<Credential> {
        Ok(match key {
            Key::None => Credential::None,
            Key::Variable(name) => Credential::Token(self.variable(name)?.into()),
            Key::AwsVariables => Credential::Aws(aws::Keys::from_env(&self.env)?),
            Key::GoogleFile => {
                let account = google::Account::find(&self.env)?;
                Credential::Token(account.access_token(self.egress.client()?).await?.into())
            }
            Key::Command(argv) => match self.output_of(argv).await?.trim() {
                "" => anyhow::bail!("api_key_command printed nothing"),
                json if json.starts_with('{') => Credential::Aws(aws::Keys::from_json(json)?),
                token => Credential::Token(token.into()),
            },
        })
    }

    fn variable(&self, name: &str) -> Result<&str> {
        let key = self.env.get(name).map(str::trim).filter(|key| !key.is_empty());
        key.with_context(|| format!("set {name}"))
    }

    fn program(&self, argv: &[String]) -> Result<std::path::PathBuf> {
        let name = argv.first().map_or("", String::as_str);
        self.env
            .find_program(name)
            .with_context(|| format!("api_key_command: `{name}` is not on PATH"))
    }

    async fn output_of(&self, argv: &[String]) -> Result<String> {
        let mut command = tokio::process::Command::new(self.program(argv)?);
        // Not in a checkout, where a tool might pick up the repository's settings.
        command.args(&argv[1..]).current_dir("/").env_clear().envs(self.env.variables());
        let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
        if !output.status.success() {
            // What it printed is for the operator, and an error may end up in a public comment.
            tracing::warn!(
                "api_key_command: {}",
                one_line(&String::from_utf8_lossy(&output.stderr), 500)
            );
        }
        ensure!(output.status.success(), "api_key_command failed with {}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn sensitive(value: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(value).ok().context("the key is not one line of text")?;
    value.set_sensitive(true);
    Ok(value)
}
