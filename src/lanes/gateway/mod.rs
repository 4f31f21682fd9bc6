//! The only way from an agent to a model.
//!
//! An agent gets a [`Pass`]: a loopback address and a token that is good for one dispatch. Its calls
//! are taken one at a time, held to the budget, given the real key, and read to their end and paid
//! for before the agent sees any of the answer. So a stream that breaks off can be asked for again,
//! and neither hanging up nor calling in parallel gets past the meter.

mod answer;
mod call;
mod fault;
mod listener;
mod upstream;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;
use axum::response::Response;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use self::call::Call;
pub use self::fault::Fault;
use self::listener::{Calls, Incoming, Listener, refusal};
use super::credentials::Credentials;
use super::prices::Prices;
use super::{Attempt, NoAnswer};
use crate::config::{Agents, Endpoint, Environment, Model, Warning};
use crate::fault::bad_input;
use crate::sandbox::Egress;

/// How long a program has to end by itself once its calls are refused.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Gateway {
    /// Started by the first dispatch that needs it.
    listener: OnceCell<Listener>,
    credentials: Credentials,
    prices: Prices,
    egress: Egress,
}

/// What one dispatch calls its model with.
pub struct Pass<'a> {
    pub endpoint: &'a Endpoint,
    pub port: u16,
    pub token: String,
    /// Whether the real key is a Claude subscription's.
    pub is_subscription: bool,
    refused: Mutex<Option<Fault>>,
}

impl Pass<'_> {
    /// With no path.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// What was wrong with the last call, if it was refused for what it asked.
    pub fn last_refusal(&self) -> Option<Fault> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn note(&self, refusal: Option<Fault>) {
        *self.refused.lock().unwrap_or_else(PoisonError::into_inner) = refusal;
    }
}

impl Gateway {
    pub fn new(agents: &Agents, env: &Environment) -> Self {
        let egress = Egress::new(env);
        let keys = agents.providers().filter_map(|(_, provider)| Some(&provider.endpoint()?.key));
        Self {
            listener: OnceCell::new(),
            credentials: Credentials::new(keys, env, egress.clone()),
            prices: Prices(agents.prices.clone()),
            egress,
        }
    }

    pub fn egress(&self) -> &Egress {
        &self.egress
    }

    pub fn check(&self, name: &str, endpoint: &Endpoint) -> Result<Option<Warning>> {
        let missing = |how| bad_input!("the provider `{name}` needs a key; {how}");
        self.credentials.check(&endpoint.key).map_err(missing)?;
        let Model::Fixed(model) = &endpoint.model else { return Ok(None) };
        Ok(self.prices.of(endpoint, model).is_none().then(|| {
            format!(
                "the price of {model} is unknown, so only budget.unpriced_tokens and \
                 budget.max_turns bind it; set prices.{model}"
            )
        }))
    }

    /// The pass is good until its calls are dropped.
    pub async fn admit<'a>(&self, endpoint: &'a Endpoint) -> Result<(Pass<'a>, Calls)> {
        let listener = self.listener.get_or_try_init(Listener::start).await?;
        let calls = listener.open_line();
        let pass = Pass {
            endpoint,
            port: listener.port,
            token: calls.token.clone(),
            is_subscription: self.credentials.is_subscription(&endpoint.key),
            refused: Mutex::default(),
        };
        Ok((pass, calls))
    }

    /// Answers `calls` while `conversation` lasts. If the provider fails or a budget runs out, that
    /// is the result, whatever the agent goes on to say.
    pub async fn serve<T>(
        &self,
        attempt: &Attempt<'_>,
        pass: &Pass<'_>,
        mut calls: Calls,
        conversation: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (ended, halted) = (CancellationToken::new(), CancellationToken::new());
        let talking = async {
            let _end = ended.drop_guard_ref();
            tokio::select! {
                answer = conversation => Some(answer),
                () = async { halted.cancelled().await; tokio::time::sleep(GRACE).await } => None,
            }
        };
        let answering = async {
            let mut halt = None;
            while let Some(Some(incoming)) = ended.run_until_cancelled(calls.next()).await {
                if halt.is_none() {
                    match self.answer(attempt, pass, &incoming).await {
                        Ok(response) => {
                            incoming.reply(response);
                            continue;
                        }
                        Err(error) => halt = Some(error),
                    }
                    halted.cancel();
                }
                // No client tries again after this status.
                let why = halt.as_ref().map_or_default(ToString::to_string);
                incoming.reply(refusal(StatusCode::PAYMENT_REQUIRED, &why));
            }
            halt
        };
        match tokio::join!(talking, answering) {
            (_, Some(halt)) => Err(halt),
            (Some(answer), None) => answer,
            (None, None) => unreachable!("a conversation is cut short only after a halt"),
        }
    }

    /// An error ends the dispatch. What the agent could mend itself is a response.
    async fn answer(
        &self,
        attempt: &Attempt<'_>,
        pass: &Pass<'_>,
        incoming: &Incoming,
    ) -> Result<Response> {
        let call = match Call::read(pass.endpoint, incoming) {
            Ok(call) => call,
            Err((status, why)) => {
                pass.note(Some(Fault::NotAllowed(why.clone())));
                return Ok(refusal(status, &why));
            }
        };
        let max_turns = attempt.assignment.meter.budget.max_turns;
        if attempt.record().calls >= max_turns {
            let why = format!("it had not finished after {max_turns} turns (budget.max_turns)");
            return Err(NoAnswer::failed(why));
        }
        let (response, refusal) = self.forward(attempt, pass.endpoint, &call, incoming).await?;
        pass.note(refusal);
        Ok(response)
    }
}
