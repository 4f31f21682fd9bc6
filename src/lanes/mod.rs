//! Asking models and agent programs to do a node's work.
//!
//! Every agent, the built-in one too, reaches its model through the [`gateway`], so keys, retries,
//! metering and the budget are each dealt with in one place.

mod agent;
mod assignment;
mod briefing;
mod credentials;
mod gateway;
mod images;
mod meter;
mod prices;
mod programs;

use anyhow::Result;

use self::agent::Agent;
pub use self::assignment::Assignment;
use self::assignment::Attempt;
use self::briefing::Briefing;
use self::gateway::{Gateway, Pass};
pub use self::meter::Meter;
use self::programs::{ClaudeCode, Codex, Executable, Program};
use crate::config::{Agents, Budget, Environment, Provider, Warning};
use crate::fault::bad_input;
use crate::secrets;

/// How often an answer in the wrong form is sent back.
const MAX_REPAIRS: usize = 2;

/// The default has no provider, which suits a run that asks no model.
#[derive(Default)]
pub struct Lanes {
    agents: Agents,
    env: Environment,
    gateway: Gateway,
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
    Program(Box<Program<'a>>),
}

impl NoAnswer {
    fn failed(cause: impl std::fmt::Display) -> anyhow::Error {
        Self::ProviderFailed(secrets::scrub(&cause.to_string()).into_owned()).into()
    }
}

impl Lanes {
    pub fn new(agents: Agents, env: &Environment) -> Self {
        Self { gateway: Gateway::new(&agents, env), agents, env: env.clone() }
    }

    pub fn budget(&self) -> Budget {
        self.agents.budget
    }

    pub fn agents(&self) -> &Agents {
        &self.agents
    }

    /// Checks, at no cost, that every provider of these lanes can be called.
    pub fn check<'a>(&self, lanes: impl Iterator<Item = &'a str>) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for lane in lanes {
            for (name, provider) in self.agents.chain(lane)? {
                let warning = self.check_provider(name, provider)?;
                warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
            }
        }
        Ok(warnings)
    }

    pub fn check_provider(&self, name: &str, provider: &Provider) -> Result<Option<Warning>> {
        if let Some((program, package)) = programs::from_npm(provider)
            && self.env.find_program(program).is_none()
        {
            return Err(bad_input!(
                "the provider `{name}` needs `{program}`, which is not on PATH; run `npm install -g {package}`"
            ));
        }
        provider.endpoint().map_or(Ok(None), |endpoint| self.gateway.check(name, endpoint))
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
        let (mut chain, mut failures) = (self.agents.chain(assignment.lane)?, Vec::new());
        chain.sort_by_key(|(name, _)| Some(*name) != assignment.routed_to);
        for (name, provider) in chain {
            reset()?;
            let attempt = Attempt::new(assignment, name, provider);
            let answer = self.dispatch(&attempt, provider, &mut read).await;
            attempt.report(answer.as_ref().err());
            match answer.map_err(anyhow::Error::downcast) {
                Ok(answer) => return Ok(answer),
                Err(Ok(stop @ NoAnswer::OverBudget(_))) => return Err(stop.into()),
                Err(Ok(failure)) => failures.push(format!("`{name}` failed: {failure}")),
                Err(Err(fault)) => return Err(fault),
            }
        }
        Err(NoAnswer::ProviderFailed(failures.join("; then ")).into())
    }

    async fn dispatch<T>(
        &self,
        attempt: &Attempt<'_>,
        provider: &Provider,
        read: &mut impl FnMut(&str) -> Result<T, String>,
    ) -> Result<T> {
        let prompt = &attempt.prompt;
        let Some(endpoint) = provider.endpoint() else {
            return self.speaker(attempt, provider, None).await?.answer(prompt, read).await;
        };
        let (pass, calls) = self.gateway.admit(endpoint).await?;
        let conversation = async {
            self.speaker(attempt, provider, Some(&pass)).await?.answer(prompt, read).await
        };
        Box::pin(self.gateway.serve(attempt, &pass, calls, conversation)).await
    }

    async fn speaker<'a>(
        &self,
        attempt: &'a Attempt<'a>,
        provider: &'a Provider,
        pass: Option<&'a Pass<'a>>,
    ) -> Result<Speaker<'a>> {
        let briefing = || Briefing::gather(attempt, self.gateway.egress(), &self.env);
        let program = match (provider, pass) {
            (Provider::Executable { command, .. }, _) => {
                Program::new(Executable::new(attempt, command, pass), attempt)
            }
            (Provider::ClaudeCode { command, .. }, Some(pass)) => {
                Program::new(ClaudeCode::new(attempt, command, pass, briefing().await?)?, attempt)
            }
            (Provider::Codex { command, .. }, Some(pass)) => {
                Program::new(Codex::new(attempt, command, pass, briefing().await?)?, attempt)
            }
            (Provider::BuiltIn(_), Some(pass)) => {
                return Ok(Speaker::Agent(Agent::new(attempt, pass, briefing().await?)?.into()));
            }
            (_, None) => unreachable!("only an executable has no endpoint"),
        };
        Ok(Speaker::Program(program.into()))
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
                Self::Program(program) => program.reply_to(&message).await?,
            };
            message = match read(&secrets::scrub(&answer)) {
                Ok(value) => return Ok(value),
                Err(fault) if repairs == MAX_REPAIRS => {
                    if let Self::Agent(agent) = &self {
                        agent.forget()?;
                    }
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
