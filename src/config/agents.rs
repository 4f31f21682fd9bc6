//! `agents.yaml`: which model serves which lane, and what may be spent.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::provider::{amount, optional_amount};
use super::written_provider::WrittenProvider;
use super::{Environment, Price, Provider, Warning, yaml};
use crate::fault::bad_input;

/// Serves every lane that is not named.
const DEFAULT_LANE: &str = "default";

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Agents {
    /// Each lane's provider, or a list of them to route among and fall back on. `default` serves any
    /// lane that is not named.
    #[serde(deserialize_with = "chains")]
    #[schemars(with = "BTreeMap<String, yaml::OneOrMany>")]
    lanes: BTreeMap<String, Vec<String>>,
    #[serde(rename = "providers", deserialize_with = "yaml::or_default")]
    written: BTreeMap<String, WrittenProvider>,
    /// By model. They take the place of the built-in list's.
    #[serde(deserialize_with = "yaml::or_default")]
    pub prices: BTreeMap<String, Price>,
    #[serde(deserialize_with = "yaml::or_default")]
    pub budget: Budget,
    #[serde(deserialize_with = "yaml::or_default")]
    pub learning: Learning,
    #[serde(skip)]
    file: String,
    /// Filled in by [`Self::complete`].
    #[serde(skip)]
    providers: BTreeMap<String, Provider>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// For a run, with its child runs. A repository's `budget_usd` can lower it.
    #[serde(deserialize_with = "amount")]
    pub per_run_usd: f64,
    /// For one repository's runs, since midnight UTC.
    #[serde(deserialize_with = "optional_amount")]
    pub per_repository_daily_usd: Option<f64>,
    /// For all runs, since midnight UTC.
    #[serde(deserialize_with = "amount")]
    pub daily_cap_usd: f64,
    /// For all that a run spends after it is first resumed from a failure.
    #[serde(deserialize_with = "amount")]
    pub recovery_usd: f64,
    /// For one `mini-ork improve`.
    #[serde(deserialize_with = "amount")]
    pub improve_usd: f64,
    /// Model calls in one conversation.
    pub max_turns: u32,
    /// What a run may send to and get from models whose price is unknown.
    pub unpriced_tokens: u64,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Learning {
    /// The most that the lessons in one prompt may take. With 0, none is given.
    pub context_tokens: usize,
    /// Lanes whose providers are always tried in the order written.
    #[serde(deserialize_with = "names")]
    pinned_lanes: Vec<String>,
}

impl Default for Learning {
    fn default() -> Self {
        Self { context_tokens: 1_200, pinned_lanes: Vec::new() }
    }
}

fn names<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::<yaml::OneOrMany>::deserialize(value)?.map_or_default(Vec::from))
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            per_run_usd: 5.0,
            per_repository_daily_usd: None,
            daily_cap_usd: 50.0,
            recovery_usd: 5.0,
            improve_usd: 10.0,
            max_turns: 150,
            unpriced_tokens: 5_000_000,
        }
    }
}

fn chains<'de, D: serde::Deserializer<'de>>(
    value: D,
) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    let written: BTreeMap<String, yaml::OneOrMany> = yaml::or_default(value)?;
    Ok(written.into_iter().map(|(lane, chain)| (lane, chain.into())).collect())
}

impl Agents {
    pub fn parse(file: &str, text: &str, warnings: &mut Vec<Warning>) -> Result<Self> {
        let agents: Self = yaml::parse_or_default(file, text, warnings)?;
        for (name, provider) in &agents.written {
            let idle = |key| format!("{file}: providers.{name}: `{key}` has no effect here");
            warnings.extend(provider.idle_keys().map(idle));
        }
        for (lane, chain) in &agents.lanes {
            if let Some(unknown) = chain.iter().find(|name| !agents.written.contains_key(*name)) {
                return Err(bad_input!(
                    "{file}: lanes.{lane} names `{unknown}`; define it under `providers`"
                ));
            }
        }
        for lane in
            agents.learning.pinned_lanes.iter().filter(|lane| !agents.lanes.contains_key(*lane))
        {
            warnings.push(format!("{file}: learning.pinned_lanes: `{lane}` has no effect, since it is not under `lanes`"));
        }
        Ok(Self { file: file.to_owned(), ..agents })
    }

    /// Fills in what the environment says, and the default lane if there is only one choice.
    pub fn complete(mut self, env: &Environment) -> Result<Self> {
        if self.written.is_empty() {
            self.written.extend(WrittenProvider::by_key_alone(env));
        }
        for (name, written) in &self.written {
            let provider = written.complete(&self.written, env).map_err(|error| {
                if crate::fault::is_bad_input(&error) {
                    return error;
                }
                let words: Vec<_> = error.chain().map(ToString::to_string).collect();
                bad_input!("{}: providers.{name} {}", self.file, words.join(" "))
            });
            self.providers.insert(name.clone(), provider?);
        }
        let is_lent = |name: &&String| self.written.values().any(|one| one.gateway() == Some(name));
        let choices: Vec<_> = self.written.keys().filter(|name| !is_lent(name)).cloned().collect();
        if choices.len() == 1 {
            self.lanes.entry(DEFAULT_LANE.to_owned()).or_insert(choices);
        }
        Ok(self)
    }

    /// The providers to try for `lane`, in order, with their names.
    pub fn chain(&self, lane: &str) -> Result<Vec<(&str, &Provider)>> {
        let names = self.lanes.get(lane).or_else(|| self.lanes.get(DEFAULT_LANE));
        let names = names.filter(|names| !names.is_empty()).ok_or_else(|| {
            if self.providers.is_empty() {
                bad_input!(
                    "no model is configured; set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, \
                     or write agents.yaml"
                )
            } else {
                bad_input!(
                    "agents.yaml has no provider for the lane `{lane}`; set lanes.{lane} or lanes.{DEFAULT_LANE}"
                )
            }
        })?;
        let found = names.iter().filter_map(|name| self.providers.get_key_value(name));
        Ok(found.map(|(name, provider)| (name.as_str(), provider)).collect())
    }

    pub fn lanes(&self) -> impl Iterator<Item = &str> {
        self.lanes.keys().map(String::as_str)
    }

    pub fn is_pinned(&self, lane: &str) -> bool {
        let serving = if self.lanes.contains_key(lane) { lane } else { DEFAULT_LANE };
        self.learning.pinned_lanes.iter().any(|pinned| pinned == serving)
    }

    pub fn providers(&self) -> impl Iterator<Item = (&str, &Provider)> {
        self.providers.iter().map(|(name, provider)| (name.as_str(), provider))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Key;

    fn load(text: &str, env: &[(&str, &str)]) -> Result<Agents> {
        Agents::parse("agents.yaml", text, &mut Vec::new())?
            .complete(&env.iter().copied().collect())
    }

    fn address(provider: &str, env: &[(&str, &str)]) -> (String, Key) {
        let agents = load(&format!("providers: {{p: {{{provider}}}}}"), env).unwrap();
        let endpoint = agents.chain("any").unwrap()[0].1.endpoint().unwrap();
        (endpoint.url.to_string(), endpoint.key.clone())
    }

    #[test]
    fn each_kind_has_its_makers_address() {
        let env = [("AWS_REGION", "eu-west-1"), ("GOOGLE_CLOUD_PROJECT", "p")];
        let addresses = [
            "kind: claude-code",
            "kind: codex",
            "kind: gemini, model: m",
            "kind: bedrock, model: m",
            "kind: vertex, model: claude-x, region: us-east5",
            "kind: vertex, model: gemini-x",
        ];
        insta::assert_snapshot!(addresses.map(|provider| address(provider, &env).0).join("\n"), @"
        https://api.anthropic.com/v1
        https://api.openai.com/v1
        https://generativelanguage.googleapis.com/v1beta
        https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1
        https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic
        https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/google
        ");
    }

    #[test]
    fn another_server_does_not_get_openais_key() {
        let local = "kind: openai-chat, model: m, base_url: 'http://localhost:11434/v1'";
        assert_eq!(address(local, &[("OPENAI_API_KEY", "k")]).1, Key::None);
    }

    #[test]
    fn a_mistake_is_refused_with_its_place() {
        let refusals = [
            "providers: {p: {kind: gemini}}",
            "providers: {p: {kind: bedrock, model: m}}",
            "providers: {p: {kind: anthropic, model: m, api_key_env: sk-ant-made-up}}",
            "providers: {p: {kind: executable, command: [a], gateway: p}}",
            "providers: {p: {kind: codex, gateway: q}, q: {kind: gemini, model: m}}",
            "budget: {per_run_usd: -1}",
        ];
        let first_line =
            |text| load(text, &[]).unwrap_err().to_string().lines().next().unwrap().to_owned();
        insta::assert_snapshot!(refusals.map(first_line).join("\n"), @"
        agents.yaml: providers.p needs a `model`
        agents.yaml: providers.p needs a `region`, or AWS_REGION
        agents.yaml: providers.p needs a variable's name as `api_key_env`
        agents.yaml: providers.p has `gateway: p`, which must name a provider that is an API
        agents.yaml: providers.p needs a `gateway` that speaks the API `openai-responses`
        agents.yaml: line 1 column 23: expected an amount of 0 or more
        ");
    }
}
