//! One turn of the built-in agent's conversation, in whichever API its provider speaks.

use anyhow::Result;
use genai::adapter::AdapterKind;
use genai::chat::{
    CacheControl, ChatOptions, ChatRequest, ChatResponse, MessageContent, StopReason,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::responses;
use crate::config::Api;
use crate::lanes::NoAnswer;
use crate::lanes::gateway::{Fault, Pass};

/// Anthropic requires a limit. Others have defaults that suit the model.
const ANTHROPIC_MAX_TOKENS: u32 = 20_000;
/// A model may write a tool call that is not JSON, and get it right the next time.
const TRIES: usize = 3;

/// What came of a turn.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Heard {
    /// `tokens` is the length of the conversation so far.
    Message {
        content: MessageContent,
        tokens: u32,
    },
    /// The message reached the limit on output.
    CutOff,
    Declined,
    TooLong,
    /// The API refused the request, for this reason.
    Invalid(String),
}

pub struct Chat<'a> {
    pass: &'a Pass<'a>,
    client: Client,
}

impl<'a> Chat<'a> {
    pub fn new(pass: &'a Pass<'a>) -> Result<Self> {
        let loopback = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { pass, client: Client::builder().with_reqwest(loopback).build()? })
    }

    pub async fn send(&self, mut request: ChatRequest) -> Result<Heard> {
        let mut options = ChatOptions::default();
        if self.pass.endpoint.api == Api::Anthropic {
            // Each turn resends the whole conversation, which is then billed at the cache's price.
            // The other APIs cache without being asked.
            for end in [0, request.messages.len() - 1] {
                request.messages[end].options = Some(CacheControl::Ephemeral.into());
            }
            options = options.with_max_tokens(ANTHROPIC_MAX_TOKENS);
        }
        if self.pass.endpoint.api == Api::OpenAiResponses {
            // Left unsaid, this API would have the model fill in every optional argument.
            request.tools.iter_mut().flatten().for_each(|tool| tool.strict = Some(false));
            let input = responses::input(&std::mem::take(&mut request.messages));
            options = options.with_capture_raw_body(true).with_extra_body(json!({"input": input}));
        }
        for _ in 0..TRIES {
            let response =
                self.client.exec_chat(self.target(), request.clone(), Some(&options)).await;
            match (self.pass.last_refusal(), response) {
                (Some(Fault::TooLong), _) => return Ok(Heard::TooLong),
                (Some(fault), _) => return Ok(Heard::Invalid(fault.to_string())),
                // The gateway has halted, and knows why.
                (None, Err(error)) if error.status().is_some() => break,
                (None, Err(error)) => tracing::debug!("an unreadable message: {error}"),
                (None, Ok(mut response)) => {
                    responses::keep_output(&mut response);
                    if let Some(heard) = heard(response) {
                        return Ok(heard);
                    }
                }
            }
        }
        Err(NoAnswer::failed("the model's messages could not be read"))
    }

    fn target(&self) -> ServiceTarget {
        let adapter = match self.pass.endpoint.api {
            Api::Anthropic => AdapterKind::Anthropic,
            Api::OpenAiChat => AdapterKind::OpenAI,
            Api::OpenAiResponses => AdapterKind::OpenAIResp,
            Api::Gemini => AdapterKind::Gemini,
        };
        ServiceTarget {
            endpoint: Endpoint::from_owned(format!("{}/v1/", self.pass.url())),
            auth: AuthData::from_single(&self.pass.token),
            // The gateway puts the real name in. genai would read settings out of its ending.
            model: ModelIden::new(adapter, "model"),
        }
    }
}

fn heard(ChatResponse { content, stop_reason, usage, .. }: ChatResponse) -> Option<Heard> {
    Some(match stop_reason {
        Some(stop) if stop.raw() == "model_context_window_exceeded" => Heard::TooLong,
        Some(stop) if stop.raw().starts_with("MALFORMED_") => return None,
        Some(StopReason::MaxTokens(_)) => Heard::CutOff,
        Some(StopReason::ContentFilter(_)) => Heard::Declined,
        _ => {
            let counts = [usage.prompt_tokens, usage.completion_tokens].into_iter().flatten();
            Heard::Message {
                content,
                tokens: counts.map(i32::unsigned_abs).fold(0, u32::saturating_add),
            }
        }
    })
}
