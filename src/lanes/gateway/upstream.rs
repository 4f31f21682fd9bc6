//! Making one call to a provider, with its retries, and paying for each try.

use std::time::Duration;

use anyhow::Result;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::time::timeout;

use super::call::{Call, Operation};
use super::fault::{Remedy, retry_after};
use super::listener::Incoming;
use super::{Fault, Gateway, answer};
use crate::config::{Endpoint, Key};
use crate::lanes::prices::{DEAREST, Tokens};
use crate::lanes::{Attempt, NoAnswer};
use crate::secrets;

const FIRST_DELAY: Duration = Duration::from_millis(500);
/// A provider that asks for a longer wait is passed over.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
const MAX_ANSWER_BYTES: usize = 64 << 20;

/// As much as arrived of one answer.
#[derive(Default)]
struct Received {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
    /// Why no more did.
    interruption: Option<Fault>,
}

impl Gateway {
    /// The response for the agent, and the fault if that is a refusal of the request.
    pub(super) async fn forward(
        &self,
        attempt: &Attempt<'_>,
        endpoint: &Endpoint,
        call: &Call,
        caller: &Incoming,
    ) -> Result<(Response, Option<Fault>)> {
        let (meter, tariff) = (attempt.assignment.meter, self.prices.of(endpoint, &call.model));
        if tariff == Some(DEAREST) && attempt.record().calls == 0 {
            tracing::warn!(
                "{0} has no known price and counts as the dearest; set prices.{0}",
                call.model
            );
        }
        let (mut retries, mut delay) = (0..endpoint.retries, FIRST_DELAY);
        // A stall takes so long to find out that one more is all that is worth waiting for.
        let mut stalls = 0..1;
        loop {
            meter.admit().await?;
            if tariff.is_none() {
                meter.admit_unpriced().await?;
            }
            let received = self.exchange(endpoint, call).await?;
            if call.operation == Operation::CountTokens && received.interruption.is_none() {
                return Ok((received.into_response(), None));
            }
            let error = received.error();
            let fault = if received.status.is_success() {
                let reading = answer::read(call.api, call.body.len(), &received.body);
                if reading.tokens != Tokens::default() {
                    let cost_usd = tariff.map(|tariff| tariff.cost_usd(reading.tokens));
                    attempt.charge(&call.model, reading.tokens, cost_usd).await?;
                }
                reading.fault.map(|fault| received.interruption.clone().unwrap_or(fault))
            } else {
                Some(Fault::classify(received.status, &error))
            };
            let Some(fault) = fault.clone().filter(|fault| fault.remedy() != Remedy::TellAgent)
            else {
                return Ok((received.into_response(), fault));
            };

            let wait = retry_after(&received.headers, &error).unwrap_or(delay);
            let is_worth_another = fault.remedy() == Remedy::Retry
                && wait <= LONGEST_WAIT
                && retries.next().is_some()
                && (!matches!(fault, Fault::Stalled(_)) || stalls.next().is_some());
            if !is_worth_another || caller.is_abandoned() {
                return Err(NoAnswer::failed(advised(&fault, &endpoint.key, wait)));
            }
            attempt.announce(&format!("trying again in {:.1} s: {fault}", wait.as_secs_f32()));
            tokio::time::sleep(wait).await;
            delay = (delay * 4).min(LONGEST_WAIT / 2);
        }
    }

    async fn exchange(&self, endpoint: &Endpoint, call: &Call) -> Result<Received> {
        let client = self.egress.client()?;
        let request = client.post(call.url.clone()).headers(call.headers.clone());
        let mut request =
            request.header(CONTENT_TYPE, "application/json").body(call.body.clone()).build()?;
        let applied = self.credentials.apply(endpoint, &mut request).await;
        applied.map_err(|error| NoAnswer::failed(format!("it has no key: {error:#}")))?;

        let mut received = Received::default();
        received.interruption = received.fill(client, request, endpoint.timeout).await.err();
        Ok(received)
    }
}

impl Received {
    async fn fill(
        &mut self,
        client: &reqwest::Client,
        request: reqwest::Request,
        patience: Duration,
    ) -> Result<(), Fault> {
        let stalled = |_| Fault::Stalled(patience);
        let server = request.url().origin().ascii_serialization();
        let response = timeout(patience, client.execute(request)).await.map_err(stalled)?;
        let mut response = response.map_err(|error| {
            let fault = if error.is_connect() { Fault::Unreachable } else { Fault::CutShort };
            tracing::warn!("calling {server}: {:#}", anyhow::Error::from(error.without_url()));
            fault
        })?;
        (self.status, self.headers) = (response.status(), response.headers().clone());
        while let Some(chunk) = timeout(patience, response.chunk())
            .await
            .map_err(stalled)?
            .map_err(|_| Fault::CutShort)?
        {
            self.body.extend(chunk);
            if self.body.len() > MAX_ANSWER_BYTES {
                return Err(Fault::Malformed);
            }
        }
        Ok(())
    }

    /// The `error` member of a refusal, or whatever it has in that place.
    fn error(&self) -> Value {
        if self.status.is_success() {
            return Value::Null;
        }
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let first = body.get(0).unwrap_or(&body);
        first.get("error").unwrap_or(first).clone()
    }

    /// The other headers tell of the operator's account, and an error may quote the key.
    fn into_response(mut self) -> Response {
        let kind = self.headers.remove(CONTENT_TYPE).map(|kind| [(CONTENT_TYPE, kind)]);
        (self.status, kind, secrets::scrub_bytes(&self.body).into_owned()).into_response()
    }
}

fn advised(fault: &Fault, key: &Key, wait: Duration) -> String {
    match (fault, key) {
        (Fault::Unauthorized(_), Key::Variable(name)) => format!("{fault}; check {name}"),
        (Fault::Unauthorized(_), Key::None) => format!("{fault}; set api_key_env"),
        (Fault::Unauthorized(_), _) => format!("{fault}; check its credentials"),
        _ if wait > LONGEST_WAIT => format!("{fault}; it asks for a wait of {} s", wait.as_secs()),
        _ => fault.to_string(),
    }
}
