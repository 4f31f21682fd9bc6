//! A provider as `agents.yaml` writes it, and the defaults that make it whole.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use url::Url;

use super::{Api, Cloud, Endpoint, Environment, Key, Model, Price, Provider, Span, safety};

/// The variable that is enough on its own, and what it then gives, in order of preference.
const BY_KEY_ALONE: &[(&str, Kind, Option<&str>)] = &[
    ("ANTHROPIC_API_KEY", Kind::Anthropic, Some("claude-sonnet-5-6")),
    ("OPENAI_API_KEY", Kind::OpenaiResponses, Some("gpt-6.1-sol")),
    ("GEMINI_API_KEY", Kind::Gemini, Some("gemini-3.8-flash")),
    ("CLAUDE_CODE_OAUTH_TOKEN", Kind::ClaudeCode, None),
];

/// One flat shape for every kind, because a tagged enum would hide the keys that have no effect.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct WrittenProvider {
    /// The API or the program.
    kind: Kind,
    /// Required, but for `claude-code` and `codex`.
    model: Option<String>,
    /// In place of the maker's.
    #[serde(default, deserialize_with = "web_url")]
    #[schemars(with = "Option<String>")]
    base_url: Option<Url>,
    /// The variable that holds the key, in place of the maker's usual one.
    api_key_env: Option<String>,
    /// A command that prints the key. It runs on the host, and again after three minutes.
    api_key_command: Option<Vec<String>>,
    price: Option<Price>,
    /// How much context the built-in agent counts on; by default 128,000. Lower it for a small model.
    context_tokens: Option<u32>,
    /// How long the API may send nothing; by default `10m`.
    timeout: Option<Span>,
    /// How often a failed call is tried again; by default 3.
    retries: Option<u32>,
    /// Fields to set in every request, such as `{reasoning: {effort: high}}`.
    options: Option<Map<String, Value>>,
    /// For `bedrock`, by default `AWS_REGION`. For `vertex`, `GOOGLE_CLOUD_LOCATION` or else `global`.
    region: Option<String>,
    /// For `vertex`; by default `GOOGLE_CLOUD_PROJECT`.
    project: Option<String>,
    /// How to start a program; by default `[claude]` or `[codex]`.
    command: Option<Vec<String>>,
    /// For a program: the provider whose model, key and price its calls use.
    gateway: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Anthropic,
    OpenaiChat,
    OpenaiResponses,
    Gemini,
    Bedrock,
    Vertex,
    ClaudeCode,
    Codex,
    Executable,
}

fn web_url<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Url>, D::Error> {
    safety::web_url(value).map(Some)
}

impl Kind {
    fn is_program(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex | Self::Executable)
    }
}

impl WrittenProvider {
    /// What the first key in `env` gives, with a name for it.
    pub fn by_key_alone(env: &Environment) -> Option<(String, Self)> {
        let &(_, mut kind, model) = BY_KEY_ALONE.iter().find(|(key, ..)| env.get(key).is_some())?;
        // Nearly every compatible server has the older API, and not all have the newer.
        if kind == Kind::OpenaiResponses && env.get("OPENAI_BASE_URL").is_some() {
            kind = Kind::OpenaiChat;
        }
        let provider = Self {
            kind,
            model: model.map(Into::into),
            base_url: None,
            api_key_env: None,
            api_key_command: None,
            price: None,
            context_tokens: None,
            timeout: None,
            retries: None,
            options: None,
            region: None,
            project: None,
            command: None,
            gateway: None,
        };
        Some((model.unwrap_or("claude-code").to_owned(), provider))
    }

    /// The keys that are written and that this kind has no use for.
    pub fn idle_keys(&self) -> impl Iterator<Item = &'static str> {
        let is_program = self.kind.is_program();
        let has_api = !is_program || self.kind != Kind::Executable && self.gateway.is_none();
        let keys = [
            ("model", self.model.is_some(), has_api),
            ("base_url", self.base_url.is_some(), has_api),
            ("api_key_env", self.api_key_env.is_some(), has_api && self.api_key_command.is_none()),
            ("api_key_command", self.api_key_command.is_some(), has_api),
            ("price", self.price.is_some(), has_api),
            ("timeout", self.timeout.is_some(), has_api),
            ("retries", self.retries.is_some(), has_api),
            ("options", self.options.is_some(), has_api),
            ("context_tokens", self.context_tokens.is_some(), !is_program),
            ("region", self.region.is_some(), matches!(self.kind, Kind::Bedrock | Kind::Vertex)),
            ("project", self.project.is_some(), self.kind == Kind::Vertex),
            ("command", self.command.is_some(), is_program),
            ("gateway", self.gateway.is_some(), is_program),
        ];
        keys.into_iter().filter(|(_, is_written, is_used)| *is_written && !is_used).map(|key| key.0)
    }

    pub fn gateway(&self) -> Option<&str> {
        self.gateway.as_deref().filter(|_| self.kind.is_program())
    }

    /// An error's text continues a sentence that starts with the provider's place.
    pub fn complete(&self, all: &BTreeMap<String, Self>, env: &Environment) -> Result<Provider> {
        let borrowed = self.gateway().map(|name| {
            let lender = all.get(name).filter(|lender| !lender.kind.is_program());
            let lender = lender.with_context(|| {
                format!("has `gateway: {name}`, which must name a provider that is an API")
            });
            lender?.endpoint(env).with_context(|| format!("has `gateway: {name}`, which"))
        });
        let borrowed = borrowed.transpose()?;
        let endpoint_of = |api| {
            let endpoint = borrowed.clone().map_or_else(|| self.endpoint(env), Ok)?;
            ensure!(endpoint.api == api, "needs a `gateway` that speaks the API `{api}`");
            Ok(endpoint)
        };
        let command = self.command.clone().filter(|command| !command.is_empty());
        Ok(match self.kind {
            Kind::ClaudeCode => Provider::ClaudeCode {
                command: command.unwrap_or_else(|| vec!["claude".to_owned()]),
                endpoint: endpoint_of(Api::Anthropic)?,
            },
            Kind::Codex => Provider::Codex {
                command: command.unwrap_or_else(|| vec!["codex".to_owned()]),
                endpoint: endpoint_of(Api::OpenAiResponses)?,
            },
            Kind::Executable => Provider::Executable {
                command: command.context("needs a `command`, such as [my-agent, --headless]")?,
                endpoint: borrowed,
            },
            _ => Provider::BuiltIn(self.endpoint(env)?),
        })
    }

    fn endpoint(&self, env: &Environment) -> Result<Endpoint> {
        let model = match self.model.clone().filter(|model| !model.trim().is_empty()) {
            model if self.kind.is_program() => Model::Preferred(model),
            model => Model::Fixed(model.context("needs a `model`")?),
        };
        let api = match self.kind {
            Kind::Anthropic | Kind::Bedrock | Kind::ClaudeCode => Api::Anthropic,
            Kind::Vertex if model.name().is_some_and(|name| name.starts_with("claude")) => {
                Api::Anthropic
            }
            Kind::Gemini | Kind::Vertex => Api::Gemini,
            Kind::OpenaiResponses | Kind::Codex => Api::OpenAiResponses,
            Kind::OpenaiChat | Kind::Executable => Api::OpenAiChat,
        };
        let (url, cloud) = self.address(api, env)?;
        Ok(Endpoint {
            api,
            url,
            cloud,
            key: self.key(api, env)?,
            model,
            price: self.price,
            context_tokens: self.context_tokens.unwrap_or(128_000),
            timeout: self.timeout.map_or(Duration::from_mins(10), |span| span.0),
            retries: self.retries.unwrap_or(3),
            options: self.options.clone().unwrap_or_default(),
        })
    }

    /// The makers' own libraries honour these variables, and a key set beside one is meant for it.
    fn address(&self, api: Api, env: &Environment) -> Result<(Url, Option<Cloud>)> {
        let setting = |written: &Option<String>, variables: &[&str]| {
            written
                .clone()
                .or_else(|| variables.iter().find_map(|name| env.get(name)).map(Into::into))
        };
        let base = |variable, default: &str| match self.base_url.clone().or(env.url(variable)?) {
            Some(url) => Ok(url),
            None => Url::parse(default).context("has a `region` that is not a region's name"),
        };
        Ok(match (self.kind, api) {
            (Kind::Bedrock, _) => {
                let region = setting(&self.region, &["AWS_REGION", "AWS_DEFAULT_REGION"]);
                let region = region.context("needs a `region`, or AWS_REGION")?;
                let default = format!("https://bedrock-runtime.{region}.amazonaws.com");
                let url =
                    ending_in(base("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &default)?, &["anthropic"]);
                (ending_in(url, &["v1"]), Some(Cloud::Bedrock { region }))
            }
            (Kind::Vertex, _) => {
                let project = setting(&self.project, &["GOOGLE_CLOUD_PROJECT"]);
                let project = project.context("needs a `project`, or GOOGLE_CLOUD_PROJECT")?;
                let region = setting(&self.region, &["GOOGLE_CLOUD_LOCATION"]);
                let region = region.as_deref().unwrap_or("global");
                let default = match region {
                    "global" => "https://aiplatform.googleapis.com".to_owned(),
                    "us" | "eu" => format!("https://aiplatform.{region}.rep.googleapis.com"),
                    _ => format!("https://{region}-aiplatform.googleapis.com"),
                };
                let mut url = ending_in(base("GOOGLE_VERTEX_BASE_URL", &default)?, &["v1"]);
                let maker = if api == Api::Anthropic { "anthropic" } else { "google" };
                let below = format!("projects/{project}/locations/{region}/publishers/{maker}");
                url.set_path(&format!("{}/{below}", url.path()));
                (url, Some(Cloud::Vertex))
            }
            (_, Api::Anthropic) => {
                (ending_in(base("ANTHROPIC_BASE_URL", "https://api.anthropic.com")?, &["v1"]), None)
            }
            (_, Api::Gemini) => {
                let url =
                    base("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com")?;
                (ending_in(url, &["v1beta", "v1"]), None)
            }
            _ => (base("OPENAI_BASE_URL", "https://api.openai.com/v1")?, None),
        })
    }

    fn key(&self, api: Api, env: &Environment) -> Result<Key> {
        let first_set = |names: &[&str]| {
            let name = names.iter().find(|name| env.get(name).is_some()).unwrap_or(&names[0]);
            Key::Variable((*name).to_owned())
        };
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        Ok(match (&self.api_key_command, &self.api_key_env, self.kind) {
            (Some(command), ..) if command.is_empty() => bail!("has an empty `api_key_command`"),
            (Some(command), ..) => Key::Command(command.clone()),
            // It may be the key itself, so the message does not repeat it.
            (_, Some(name), _) if !is_name(name) => {
                bail!("needs a variable's name as `api_key_env`")
            }
            (_, Some(name), _) => Key::Variable(name.clone()),
            (.., Kind::Bedrock) if env.get("AWS_BEARER_TOKEN_BEDROCK").is_some() => {
                first_set(&["AWS_BEARER_TOKEN_BEDROCK"])
            }
            (.., Kind::Bedrock) => Key::AwsVariables,
            (.., Kind::Vertex) => Key::GoogleFile,
            (.., Kind::ClaudeCode) => {
                first_set(&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"])
            }
            _ if api == Api::Anthropic => first_set(&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
            _ if api == Api::Gemini => first_set(&["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
            // Many unrelated servers speak OpenAI's API, and none of them should get OpenAI's key.
            _ if self
                .base_url
                .as_ref()
                .is_some_and(|url| url.host_str() != Some("api.openai.com")) =>
            {
                Key::None
            }
            _ => first_set(&["OPENAI_API_KEY"]),
        })
    }
}

/// Adds the first of `segments` to the path, unless one of them ends it already.
fn ending_in(mut url: Url, segments: &[&str]) -> Url {
    let mut path = url.path().trim_end_matches('/').to_owned();
    if !segments.iter().any(|segment| path.ends_with(&format!("/{segment}"))) {
        path.extend(["/", segments[0]]);
    }
    url.set_path(&path);
    url
}
