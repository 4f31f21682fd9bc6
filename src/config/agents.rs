//! `agents.yaml`: which model serves which lane, and what may be spent.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use url::Url;

use super::{Environment, Warning, yaml};
use crate::fault::bad_input;

/// Serves every lane that is not named.
const DEFAULT_LANE: &str = "default";

#[derive(Debug, Clone, Default)]
pub struct Agents {
    lanes: BTreeMap<String, Vec<String>>,
    providers: BTreeMap<String, Provider>,
    pub budget: Budget,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Provider {
    /// The built-in agent, on a chat API.
    Chat(ChatProvider),
    /// The operator's own program.
    Executable { command: Vec<String> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct ChatProvider {
    pub api: Api,
    pub model: String,
    pub base_url: Option<Url>,
    /// Absent for a server of the operator's own that needs no key.
    pub api_key_env: Option<String>,
    pub price: Option<Price>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    OpenAiChat,
}

/// USD per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that the provider read from its cache. Without it, that costs the full price.
    pub cached_input: Option<f64>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub per_run_usd: f64,
    pub daily_cap_usd: f64,
    /// For all that a run spends after it is first resumed from a failure.
    pub recovery_usd: f64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { per_run_usd: 5.0, daily_cap_usd: 50.0, recovery_usd: 5.0 }
    }
}

impl Api {
    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAiChat => "OPENAI_API_KEY",
        }
    }

    /// The makers' own libraries honour these, and a key set beside one is meant for that server.
    fn url_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAiChat => "OPENAI_BASE_URL",
        }
    }

    fn default_model(self) -> &'static str {
        match self {
            Self::Anthropic => "claude-sonnet-4-5",
            Self::OpenAiChat => "gpt-5",
        }
    }
}

impl Agents {
    pub fn parse(file: &str, text: &str, warnings: &mut Vec<Warning>) -> Result<Self> {
        let written: AgentsFile = yaml::parse_or_default(file, text, warnings)?;
        let mut agents = Self { budget: written.budget, ..Self::default() };
        for (name, provider) in written.providers {
            let place = format!("{file}: providers.{name}");
            agents.providers.insert(name, provider.check(&place, warnings)?);
        }
        for (lane, chain) in written.lanes {
            let chain = Vec::from(chain);
            if let Some(unknown) = chain.iter().find(|name| !agents.providers.contains_key(*name)) {
                return Err(bad_input!(
                    "{file}: lanes.{lane} names `{unknown}`; define it under `providers`"
                ));
            }
            agents.lanes.insert(lane, chain);
        }
        Ok(agents)
    }

    /// Fills in the default lane: the only provider, or with none, the first API that has a key.
    pub fn complete(mut self, env: &Environment) -> Result<Self> {
        if self.providers.is_empty() {
            let keyed = [Api::Anthropic, Api::OpenAiChat]
                .into_iter()
                .find(|api| env.get(api.key_variable()).is_some());
            self.providers.extend(keyed.map(|api| {
                let model = api.default_model().to_owned();
                let api_key_env = Some(api.key_variable().to_owned());
                let chat = ChatProvider {
                    api,
                    model: model.clone(),
                    base_url: None,
                    api_key_env,
                    price: None,
                };
                (model, Provider::Chat(chat))
            }));
        }
        for provider in self.providers.values_mut() {
            if let Provider::Chat(chat @ ChatProvider { base_url: None, .. }) = provider {
                chat.base_url = env.url(chat.api.url_variable())?;
            }
        }
        if self.providers.len() == 1 {
            self.lanes
                .entry(DEFAULT_LANE.to_owned())
                .or_insert_with(|| self.providers.keys().cloned().collect());
        }
        Ok(self)
    }

    /// The providers to try for `lane`, in order, with their names.
    pub fn chain(&self, lane: &str) -> Result<Vec<(&str, &Provider)>> {
        let names = self.lanes.get(lane).or_else(|| self.lanes.get(DEFAULT_LANE));
        let names = names.filter(|names| !names.is_empty()).ok_or_else(|| {
            if self.providers.is_empty() {
                bad_input!("no model is configured; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or write agents.yaml")
            } else {
                bad_input!("agents.yaml has no provider for the lane `{lane}`; set lanes.{lane} or lanes.{DEFAULT_LANE}")
            }
        })?;
        Ok(names.iter().map(|name| (name.as_str(), &self.providers[name])).collect())
    }

    pub fn providers(&self) -> impl Iterator<Item = &Provider> {
        self.providers.values()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AgentsFile {
    #[serde(deserialize_with = "yaml::or_default")]
    lanes: BTreeMap<String, yaml::OneOrMany>,
    #[serde(deserialize_with = "yaml::or_default")]
    providers: BTreeMap<String, WrittenProvider>,
    #[serde(deserialize_with = "yaml::or_default")]
    budget: Budget,
}

/// One flat shape for every kind, because a tagged enum would hide the keys that have no effect.
#[derive(Deserialize)]
struct WrittenProvider {
    kind: Kind,
    model: Option<String>,
    base_url: Option<Url>,
    api_key_env: Option<String>,
    price: Option<Price>,
    command: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Anthropic,
    OpenaiChat,
    Executable,
}

impl WrittenProvider {
    fn check(self, place: &str, warnings: &mut Vec<Warning>) -> Result<Provider> {
        let Self { kind, model, base_url, api_key_env, price, command } = self;
        let mut warn_of = |keys: &[(&str, bool)]| {
            let written = keys.iter().filter(|(_, is_written)| *is_written);
            warnings.extend(
                written.map(|(key, _)| format!("{place}: `{key}` has no effect on this kind")),
            );
        };
        let api = match kind {
            Kind::Anthropic => Api::Anthropic,
            Kind::OpenaiChat => Api::OpenAiChat,
            Kind::Executable => {
                warn_of(&[
                    ("model", model.is_some()),
                    ("base_url", base_url.is_some()),
                    ("api_key_env", api_key_env.is_some()),
                    ("price", price.is_some()),
                ]);
                let command = command.filter(|command| !command.is_empty());
                let missing =
                    || bad_input!("{place} needs a `command`, such as [my-agent, --headless]");
                return Ok(Provider::Executable { command: command.ok_or_else(missing)? });
            }
        };
        warn_of(&[("command", command.is_some())]);
        let model = model.ok_or_else(|| bad_input!("{place} needs a `model`"))?;
        // Many unrelated servers speak OpenAI's API, and none of them should get OpenAI's key.
        let is_makers = api == Api::Anthropic || base_url.is_none();
        let api_key_env = api_key_env.or_else(|| is_makers.then(|| api.key_variable().to_owned()));
        Ok(Provider::Chat(ChatProvider { api, model, base_url, api_key_env, price }))
    }
}
