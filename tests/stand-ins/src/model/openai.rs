//! OpenAI's chat completions API.

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::request::{Api, Message, Raw, Request, Speaker, ToolResult};
use super::rules;
use super::serve::{Completion, Dialect, Said};

pub(super) struct OpenAiChat;

#[derive(Deserialize)]
struct Body {
    model: String,
    messages: Vec<Turn>,
    tools: Option<Vec<Tool>>,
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
#[serde(untagged, expecting = "content must be a string or a list of parts")]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text { text: String },
    ImageUrl {},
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
    fn images(&self) -> usize {
        let Self::Parts(parts) = self else { return 0 };
        parts.iter().filter(|part| matches!(part, Part::ImageUrl {})).count()
    }

    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Parts(parts) => {
                let text = |part| if let Part::Text { text } = part { Some(text) } else { None };
                parts.into_iter().filter_map(text).collect::<Vec<_>>().join("\n")
            }
        }
    }
}

fn assistant_message(content: Option<Content>, calls: Option<Vec<ToolCall>>) -> Result<Message> {
    ensure!(content.is_some() || calls.is_some(), "an assistant needs content or tool_calls");
    ensure!(calls.as_ref().is_none_or(|calls| !calls.is_empty()), "tool_calls: empty array");
    let text = content.map_or_default(Content::into_text);
    let mut message = Message::new(Speaker::Assistant, text);
    for ToolCall { id, function } in calls.into_iter().flatten() {
        let is_valid = function["name"].is_string() && function["arguments"].is_string();
        ensure!(is_valid, "tool call {id}: the name and the arguments must be strings");
        message.tool_call_ids.push(id);
    }
    Ok(message)
}

impl Dialect for OpenAiChat {
    fn parse(raw: Raw) -> Result<Request> {
        let Body { model, messages: turns, tools } = Body::deserialize(&raw.body)?;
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
                    let images = content.images();
                    messages.push(Message {
                        images,
                        ..Message::new(Speaker::User, content.into_text())
                    });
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
        Ok(Request {
            api: Api::OpenAiChat,
            model,
            system: system.join("\n"),
            messages,
            tool_names,
            raw,
        })
    }

    fn completion(completion: &Completion) -> Value {
        let Completion { serial, model, said, input_tokens, cached_tokens, is_cut_off } =
            completion;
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
                "prompt_tokens_details": { "cached_tokens": cached_tokens },
                "completion_tokens": output_tokens,
                "total_tokens": input_tokens + output_tokens,
            },
        })
    }

    fn events(mut whole: Value) -> Vec<Value> {
        let (mut choice, usage) = (whole["choices"][0].take(), whole["usage"].take());
        let chunk = |choices, usage| json!({ "object": "chat.completion.chunk", "choices": choices, "usage": usage });
        vec![
            chunk(json!([{ "index": 0, "delta": choice["message"].take() }]), Value::Null),
            chunk(
                json!([{ "index": 0, "delta": {}, "finish_reason": choice["finish_reason"] }]),
                usage,
            ),
        ]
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
