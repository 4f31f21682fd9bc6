//! Asking models and agent programs to do a node's work.

mod agent;
mod chat;
mod executable;
mod meter;
mod tools;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use secrecy::SecretString;

use self::agent::Agent;
use self::chat::Chat;
use self::executable::Executable;
pub use self::meter::Meter;
use crate::config::{Agents, Budget, Environment, Provider, Warning};
use crate::fault::bad_input;
use crate::recipe::NodeType;
use crate::sandbox::{Sandbox, View};

/// How often an answer in the wrong form is sent back.
const MAX_REPAIRS: usize = 2;

/// The default has no provider, which suits a run that asks no model.
#[derive(Default)]
pub struct Lanes {
    agents: Agents,
    /// By the name of their variable. They never leave this process but in a request's header.
    keys: BTreeMap<String, SecretString>,
}

/// One node's work, and the place in which to do it.
pub struct Assignment<'a> {
    pub node: &'a str,
    pub node_type: NodeType,
    pub lane: &'a str,
    pub round: u32,
    pub prompt: &'a str,
    pub sandbox: &'a Sandbox,
    pub view: &'a View,
    pub meter: Meter<'a>,
    /// Gets every message and tool result, as they come.
    pub transcript: PathBuf,
    pub on_activity: &'a (dyn Fn(String) + Send + Sync),
}

/// Why a lane gave no usable answer. None of these says anything about the patch.
#[derive(Debug, thiserror::Error)]
pub enum NoAnswer {
    #[error("{0}")]
    OverBudget(String),
    #[error("{0}")]
    ProviderFailed(String),
    #[error("its answer was still not in the required form after {MAX_REPAIRS} repairs: {0}")]
    Malformed(String),
}

/// A conversation with one provider.
enum Speaker<'a> {
    Agent(Box<Agent<'a>>),
    Executable(Executable<'a>),
}

impl Lanes {
    pub fn new(agents: Agents, env: &Environment) -> Self {
        let variables = agents.providers().filter_map(|provider| match provider {
            Provider::Chat(chat) => chat.api_key_env.clone(),
            Provider::Executable { .. } => None,
        });
        let keys = variables
            .filter_map(|name| Some((name.clone(), env.get(&name)?.trim().into())))
            .collect();
        Self { agents, keys }
    }

    pub fn budget(&self) -> Budget {
        self.agents.budget
    }

    /// Checks, at no cost, that every provider of these lanes can be called.
    pub fn check<'a>(&self, lanes: impl Iterator<Item = &'a str>) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for lane in lanes {
            for (name, provider) in self.agents.chain(lane)? {
                let Provider::Chat(chat) = provider else { continue };
                if let Some(variable) =
                    chat.api_key_env.as_ref().filter(|name| !self.keys.contains_key(*name))
                {
                    return Err(bad_input!("the provider `{name}` needs a key; set {variable}"));
                }
                let unpriced = format!(
                    "the price of {} is unknown, so no budget binds it; set providers.{name}.price",
                    chat.model
                );
                if meter::price_of(chat).is_none() && !warnings.contains(&unpriced) {
                    warnings.push(unpriced);
                }
            }
        }
        Ok(warnings)
    }

    /// Has the lane do `assignment`, and returns what `read` makes of the answer. Falls back along
    /// the lane's chain, with a `reset` of the worktree before each provider.
    ///
    /// A [`NoAnswer`] error is the lane's failure, and any other is ours.
    pub async fn ask<T>(
        &self,
        assignment: &Assignment<'_>,
        mut reset: impl FnMut() -> Result<()>,
        mut read: impl FnMut(&str) -> Result<T, String>,
    ) -> Result<T> {
        let mut failures = Vec::new();
        for (name, provider) in self.agents.chain(assignment.lane)? {
            reset()?;
            let speaker = match provider {
                Provider::Executable { command } => {
                    Speaker::Executable(Executable::new(command, assignment))
                }
                Provider::Chat(chat) => {
                    let key =
                        chat.api_key_env.as_ref().and_then(|variable| self.keys.get(variable));
                    Speaker::Agent(Box::new(Agent::new(Chat::new(name, chat, key)?, assignment)))
                }
            };
            match speaker
                .answer(assignment.prompt, &mut read)
                .await
                .map_err(anyhow::Error::downcast)
            {
                Ok(answer) => return Ok(answer),
                Err(Ok(stop @ NoAnswer::OverBudget(_))) => return Err(stop.into()),
                Err(Ok(failure)) => failures.push(format!("`{name}` failed: {failure}")),
                Err(Err(fault)) => return Err(fault),
            }
        }
        Err(NoAnswer::ProviderFailed(failures.join("; then ")).into())
    }
}

impl Speaker<'_> {
    async fn answer<T>(
        mut self,
        prompt: &str,
        read: &mut impl FnMut(&str) -> Result<T, String>,
    ) -> Result<T> {
        let mut message = prompt.to_owned();
        let mut repairs = 0;
        loop {
            let answer = match &mut self {
                Self::Agent(agent) => agent.reply_to(message).await?,
                Self::Executable(program) => program.reply_to(&message).await?,
            };
            message = match read(&answer) {
                Ok(value) => return Ok(value),
                Err(fault) if repairs == MAX_REPAIRS => {
                    return Err(NoAnswer::Malformed(fault).into());
                }
                Err(fault) => {
                    format!("That answer cannot be used: {fault}. Answer again, as the task asks.")
                }
            };
            repairs += 1;
        }
    }
}

impl Assignment<'_> {
    fn transcribe(&self, entry: &impl serde::Serialize) -> Result<()> {
        use std::io::Write;
        let mut file = std::fs::File::options().create(true).append(true).open(&self.transcript)?;
        Ok(writeln!(file, "{}", serde_json::to_string(entry)?)?)
    }
}
