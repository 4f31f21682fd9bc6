//! One entry of `providers`: an agent, and the API that its calls go to.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

#[derive(Debug, Clone, PartialEq)]
pub enum Provider {
    BuiltIn(Endpoint),
    ClaudeCode {
        command: Vec<String>,
        endpoint: Endpoint,
    },
    Codex {
        command: Vec<String>,
        endpoint: Endpoint,
    },
    /// The operator's own program, which need not use a model at all.
    Executable {
        command: Vec<String>,
        endpoint: Option<Endpoint>,
    },
}

/// Where the gateway sends a provider's calls.
#[derive(Debug, Clone, PartialEq)]
pub struct Endpoint {
    pub api: Api,
    /// An operation's path follows it directly.
    pub url: Url,
    pub cloud: Option<Cloud>,
    pub key: Key,
    pub model: Model,
    pub price: Option<Price>,
    /// How much of the model's context the built-in agent may count on.
    pub context_tokens: u32,
    /// For how long the API may send nothing.
    pub timeout: Duration,
    pub retries: u32,
    /// Fields to set in every request.
    pub options: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Api {
    #[strum(to_string = "anthropic")]
    Anthropic,
    #[strum(to_string = "openai-chat")]
    OpenAiChat,
    #[strum(to_string = "openai-responses")]
    OpenAiResponses,
    #[strum(to_string = "gemini")]
    Gemini,
}

#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Cloud {
    Bedrock { region: String },
    Vertex,
}

/// Where the credential comes from.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// A server of the operator's own may need none.
    None,
    Variable(String),
    /// Runs on the host, and prints it.
    Command(Vec<String>),
    /// `AWS_ACCESS_KEY_ID` and its companions.
    AwsVariables,
    /// `GOOGLE_APPLICATION_CREDENTIALS`, or the file that `gcloud` keeps.
    GoogleFile,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Model {
    /// Every call goes to it, whatever the agent asks for.
    Fixed(String),
    /// A maker's program picks among the maker's models, starting from this one.
    Preferred(Option<String>),
}

/// USD per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub struct Price {
    /// USD per million tokens.
    #[serde(deserialize_with = "amount")]
    pub input: f64,
    /// USD per million tokens.
    #[serde(deserialize_with = "amount")]
    pub output: f64,
    /// For input that the provider read from its cache. Without it, that costs the full price.
    #[serde(default, deserialize_with = "optional_amount")]
    pub cached_input: Option<f64>,
}

impl Provider {
    pub fn endpoint(&self) -> Option<&Endpoint> {
        match self {
            Self::BuiltIn(endpoint)
            | Self::ClaudeCode { endpoint, .. }
            | Self::Codex { endpoint, .. } => Some(endpoint),
            Self::Executable { endpoint, .. } => endpoint.as_ref(),
        }
    }

    /// Absent where a program picks its own.
    pub fn model_name(&self) -> Option<&str> {
        self.endpoint()?.model.name()
    }

    /// What carries the conversation: `claude-code`, `openai-chat`, `anthropic on bedrock`.
    pub fn transport(&self) -> String {
        let name = match self {
            Self::BuiltIn(endpoint) => endpoint.api.to_string(),
            Self::ClaudeCode { .. } => "claude-code".to_owned(),
            Self::Codex { .. } => "codex".to_owned(),
            Self::Executable { .. } => "executable".to_owned(),
        };
        match self.endpoint().and_then(|endpoint| endpoint.cloud.as_ref()) {
            Some(cloud) => format!("{name} on {cloud}"),
            None => name,
        }
    }
}

impl Model {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Fixed(name) => Some(name),
            Self::Preferred(name) => name.as_deref(),
        }
    }
}

/// No sum ever reaches a budget of NaN, and a negative price would earn money.
pub(super) fn amount<'de, D: serde::Deserializer<'de>>(value: D) -> Result<f64, D::Error> {
    let amount = Some(f64::deserialize(value)?).filter(|amount| *amount >= 0.0);
    amount.ok_or_else(|| serde::de::Error::custom("expected an amount of 0 or more"))
}

pub(super) fn optional_amount<'de, D: serde::Deserializer<'de>>(
    value: D,
) -> Result<Option<f64>, D::Error> {
    amount(value).map(Some)
}
