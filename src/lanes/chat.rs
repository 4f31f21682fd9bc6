//! One call to a chat API, with its retries.

use std::time::Duration;

use anyhow::Result;
use genai::adapter::AdapterKind;
use genai::chat::{CacheControl, ChatOptions, ChatRequest, ChatResponse};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget, WebConfig, webc};
use secrecy::{ExposeSecret, SecretString};

use super::meter::{Tokens, price_of};
use super::{Assignment, NoAnswer};
use crate::config::{Api, ChatProvider};
use crate::store::ModelCall;
use crate::text::one_line;

const CALL_TIME_LIMIT: Duration = Duration::from_mins(10);
const CONNECT_TIME_LIMIT: Duration = Duration::from_secs(20);
const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(500), Duration::from_secs(2), Duration::from_secs(8)];
/// A provider that asks for a longer wait is passed over.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
/// Anthropic requires a limit. Others have defaults that suit the model.
const ANTHROPIC_MAX_TOKENS: u32 = 16_000;

pub struct Chat<'a> {
    name: &'a str,
    provider: &'a ChatProvider,
    key: Option<&'a SecretString>,
    client: Client,
}

impl<'a> Chat<'a> {
    pub fn new(
        name: &'a str,
        provider: &'a ChatProvider,
        key: Option<&'a SecretString>,
    ) -> Result<Self> {
        let web = WebConfig::default()
            .with_timeout(CALL_TIME_LIMIT)
            .with_connect_timeout(CONNECT_TIME_LIMIT);
        Ok(Self { name, provider, key, client: Client::builder().with_web_config(web).build()? })
    }

    pub async fn send(
        &self,
        mut request: ChatRequest,
        assignment: &Assignment<'_>,
    ) -> Result<ChatResponse> {
        assignment.meter.admit().await?;
        let mut options = ChatOptions::default();
        if let (Api::Anthropic, Some(last)) = (self.provider.api, request.messages.last_mut()) {
            // Each turn resends the whole conversation, which is then billed at the cache's price.
            last.options = Some(CacheControl::Ephemeral.into());
            options = options.with_max_tokens(ANTHROPIC_MAX_TOKENS);
        }
        let mut delays = RETRY_DELAYS.into_iter();
        loop {
            let error =
                match self.client.exec_chat(self.target(), request.clone(), Some(&options)).await {
                    Ok(response) => return self.record(response, assignment).await,
                    Err(error) => error,
                };
            let cause = self.describe(&error);
            let delay = delays.next().filter(|_| is_passing(&error));
            match delay.map(|delay| retry_after(&error).unwrap_or(delay)) {
                Some(delay) if delay <= LONGEST_WAIT => {
                    (assignment.on_activity)(format!("{cause}; trying again"));
                    tokio::time::sleep(delay).await;
                }
                _ => return Err(NoAnswer::ProviderFailed(cause).into()),
            }
        }
    }

    fn target(&self) -> ServiceTarget {
        let (adapter, makers_url) = match self.provider.api {
            Api::Anthropic => (AdapterKind::Anthropic, "https://api.anthropic.com"),
            Api::OpenAiChat => (AdapterKind::OpenAI, "https://api.openai.com/v1"),
        };
        let url = self
            .provider
            .base_url
            .as_ref()
            .map_or(makers_url, |url| url.as_str().trim_end_matches('/'));
        // Anthropic's own libraries take the URL without its version, and OpenAI's with it.
        let version =
            if self.provider.api == Api::Anthropic && !url.ends_with("/v1") { "/v1" } else { "" };
        ServiceTarget {
            endpoint: Endpoint::from_owned(format!("{url}{version}/")),
            auth: AuthData::from_single(self.key.map_or("none", ExposeSecret::expose_secret)),
            model: ModelIden::new(adapter, self.provider.model.clone()),
        }
    }

    async fn record(
        &self,
        response: ChatResponse,
        assignment: &Assignment<'_>,
    ) -> Result<ChatResponse> {
        let tokens = Tokens::from(&response.usage);
        let call = ModelCall {
            node: assignment.node,
            lane: assignment.lane,
            provider: self.name,
            model: &self.provider.model,
            input_tokens: tokens.input,
            cached_tokens: tokens.cached,
            output_tokens: tokens.output,
            cost_usd: price_of(self.provider).map_or(0.0, |price| tokens.cost_usd(price)),
        };
        assignment.meter.store.record_call(assignment.meter.run, &call).await?;
        Ok(response)
    }

    /// This may end up in a public comment, so it has neither the key, the URL nor the request.
    fn describe(&self, error: &genai::Error) -> String {
        let genai::Error::WebModelCall { webc_error, .. } = error else {
            return "the API's answer was not a chat message".to_owned();
        };
        match webc_error {
            webc::Error::ResponseFailedStatus { status, .. }
                if matches!(status.as_u16(), 401 | 403) =>
            {
                let variable = self.provider.api_key_env.as_deref().unwrap_or("api_key_env");
                format!("the API answered {status}; check {variable}")
            }
            webc::Error::ResponseFailedStatus { status, body, .. } => {
                let body =
                    self.key.map_or(body.clone(), |key| body.replace(key.expose_secret(), "[key]"));
                format!("the API answered {status}: {}", one_line(&body, 300))
            }
            webc::Error::Reqwest(error) if error.is_timeout() => {
                "the API did not answer in time".to_owned()
            }
            webc::Error::Reqwest(_) => {
                "the API could not be reached; check base_url and the network".to_owned()
            }
            _ => "the API's answer was not JSON".to_owned(),
        }
    }
}

/// Anything but a refusal of the request itself may go better next time.
fn is_passing(error: &genai::Error) -> bool {
    error
        .status()
        .is_none_or(|status| status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429))
}

fn retry_after(error: &genai::Error) -> Option<Duration> {
    let seconds = error.headers()?.get("retry-after")?.to_str().ok()?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}
