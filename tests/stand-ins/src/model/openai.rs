//! OpenAI's chat completions API.

use anyhow::{Result, ensure};
use axum::http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::request::{Api, Message, Request, Speaker, ToolResult};
use super::rules;
use super::serve::{Completion, Dialect, Said};
use crate::loopback::credentials;

pub(super) struct OpenAiChat;

#[derive(Deserialize)]
struct Body {
    model: String,
    messages: Vec<Turn>,
    tools: Option<Vec<Tool>>,
    #[serde(default)]
    stream: bool,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn {
    #[serde(alias = "developer")]
    System {
        content: Content,
    },
    User {
        content: Content,
    },
    Assistant {
        content: Option<Content>,
        tool_calls: Option<Vec<ToolCall>>,
    },
    Tool {
        tool_call_id: String,
        content: Content,
    },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "content must be a string or a list of text parts")]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text { text: String },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool {
    Function { function: Function },
}

#[derive(Deserialize)]
struct Function {
    name: String,
    parameters: Option<Value>,
}

#[derive(Deserialize)]
struct ToolCall {
    id: String,
    function: Value,
}

impl Content {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Parts(parts) => {
                parts.into_iter().map(|Part::Text { text }| text).collect::<Vec<_>>().join("\n")
            }
        }
    }
}

fn assistant_message(content: Option<Content>, calls: Option<Vec<ToolCall>>) -> Result<Message> {
    ensure!(content.is_some() || calls.is_some(), "an assistant needs content or tool_calls");
    ensure!(calls.as_ref().is_none_or(|calls| !calls.is_empty()), "tool_calls: empty array");
    let text = content.map(Content::into_text).unwrap_or_default();
    let mut message = Message::new(Speaker::Assistant, text);
    for ToolCall { id, function } in calls.into_iter().flatten() {
        let is_valid = function["name"].is_string() && function["arguments"].is_string();
        ensure!(is_valid, "tool call {id}: the name and the arguments must be strings");
        message.tool_call_ids.push(id);
    }
    Ok(message)
}

impl Dialect for OpenAiChat {
    const PATH: &str = "/v1/chat/completions";

    fn key(headers: &HeaderMap) -> Option<&str> {
        credentials(headers, "bearer")
    }

    fn parse(_: &HeaderMap, body: &[u8]) -> Result<Request> {
        let Body { model, messages: turns, tools, stream } = serde_json::from_slice(body)?;
        ensure!(!stream, "the stand-in does not stream");
        ensure!(tools.as_ref().is_none_or(|tools| !tools.is_empty()), "tools: empty array");

        let mut tool_names = Vec::new();
        for Tool::Function { function } in tools.into_iter().flatten() {
            if let Some(schema) = &function.parameters {
                rules::check_tool_schema(&function.name, schema)?;
            }
            tool_names.push(function.name);
        }

        let (mut system, mut messages) = (Vec::new(), Vec::new());
        for turn in turns {
            match turn {
                Turn::System { content } => system.push(content.into_text()),
                Turn::User { content } => {
                    messages.push(Message::new(Speaker::User, content.into_text()));
                }
                Turn::Assistant { content, tool_calls } => {
                    messages.push(assistant_message(content, tool_calls)?);
                }
                Turn::Tool { tool_call_id, content } => messages.push(Message {
                    tool_results: vec![ToolResult {
                        call_id: tool_call_id,
                        text: content.into_text(),
                    }],
                    ..Message::new(Speaker::User, String::new())
                }),
            }
        }
        Ok(Request { api: Api::OpenAiChat, model, system: system.join("\n"), messages, tool_names })
    }

    fn completion(completion: &Completion) -> Value {
        let Completion { serial, model, said, input_tokens, is_cut_off } = completion;
        let (message, finish_reason) = match said {
            Said::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
            Said::ToolCall { name, arguments } => {
                let call = json!({
                    "id": format!("call_{serial}"),
                    "type": "function",
                    "function": { "name": name, "arguments": arguments.to_string() },
                });
                (
                    json!({ "role": "assistant", "content": null, "tool_calls": [call] }),
                    "tool_calls",
                )
            }
        };
        let output_tokens = completion.output_tokens();
        json!({
            "id": format!("chatcmpl-{serial}"),
            "object": "chat.completion",
            "created": Timestamp::now().as_second(),
            "model": model,
            "choices": [{ "index": 0, "message": message, "finish_reason": if *is_cut_off { "length" } else { finish_reason } }],
            "usage": {
                "prompt_tokens": input_tokens,
                "completion_tokens": output_tokens,
                "total_tokens": input_tokens + output_tokens,
            },
        })
    }

    fn error(status: StatusCode, message: &str) -> Value {
        let (kind, code) = match status.as_u16() {
            401 => ("invalid_request_error", Some("invalid_api_key")),
            429 => ("requests", Some("rate_limit_exceeded")),
            500.. => ("server_error", None),
            _ => ("invalid_request_error", None),
        };
        json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
    }
}
