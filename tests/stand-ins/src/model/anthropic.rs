//! Anthropic's Messages API.

use std::num::NonZeroU64;

use anyhow::{Result, bail, ensure};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::request::{Api, Message, Raw, Request, Speaker, ToolResult};
use super::rules;
use super::serve::{Completion, Dialect, Said};

pub(super) struct Anthropic;

#[derive(Deserialize)]
struct Body {
    /// Vertex has it in the path.
    model: Option<String>,
    #[serde(rename = "max_tokens")]
    _max_tokens: NonZeroU64,
    system: Option<Content>,
    messages: Vec<Turn>,
    #[serde(default)]
    tools: Vec<Tool>,
}

#[derive(Deserialize)]
struct Turn {
    role: Speaker,
    content: Content,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "content must be a string or a list of well-formed blocks")]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    Image {},
    ToolUse {
        id: String,
        #[serde(rename = "name")]
        _name: String,
        #[serde(rename = "input")]
        _input: Map<String, Value>,
    },
    ToolResult {
        tool_use_id: String,
        content: Option<Content>,
    },
}

#[derive(Deserialize)]
struct Tool {
    name: String,
    input_schema: Value,
}

impl Content {
    /// For a system prompt or a tool's result, where an empty string is allowed.
    fn into_text(self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text),
            blocks @ Self::Blocks(_) => Ok(blocks.into_message(Speaker::User)?.text),
        }
    }

    fn into_message(self, speaker: Speaker) -> Result<Message> {
        let blocks = match self {
            Self::Text(text) => vec![Block::Text { text }],
            Self::Blocks(blocks) => blocks,
        };
        ensure!(!blocks.is_empty(), "messages must have non-empty content");
        let mut message = Message::new(speaker, String::new());
        let mut texts = Vec::new();
        for block in blocks {
            match (block, speaker) {
                (Block::Text { text }, _) => {
                    ensure!(!text.trim().is_empty(), "text content blocks must be non-empty");
                    texts.push(text);
                }
                (Block::Image {}, Speaker::User) => message.images += 1,
                (Block::ToolUse { id, .. }, Speaker::Assistant) => message.tool_call_ids.push(id),
                (Block::ToolResult { tool_use_id, content }, Speaker::User) => {
                    ensure!(texts.is_empty(), "tool_result blocks must come before any text");
                    let text = content.map(Self::into_text).transpose()?.unwrap_or_default();
                    message.tool_results.push(ToolResult { call_id: tool_use_id, text });
                }
                _ => bail!("tool_use is for the assistant, and tool_result for the user"),
            }
        }
        Ok(Message { text: texts.join("\n"), ..message })
    }
}

impl Dialect for Anthropic {
    const KEY_HEADER: &str = "x-api-key";

    fn parse(raw: Raw) -> Result<Request> {
        let has_version = raw.headers.contains_key("anthropic-version")
            || raw.body["anthropic_version"].is_string();
        ensure!(has_version, "anthropic-version: header is required");
        let body = Body::deserialize(&raw.body)?;
        for tool in &body.tools {
            rules::check_tool_schema(&tool.name, &tool.input_schema)?;
        }
        let messages = body.messages.into_iter().map(|turn| turn.content.into_message(turn.role));
        Ok(Request {
            api: Api::Anthropic,
            model: body.model.or_else(|| raw.model_in_path()).unwrap_or_default(),
            system: body.system.map(Content::into_text).transpose()?.unwrap_or_default(),
            messages: messages.collect::<Result<_>>()?,
            tool_names: body.tools.into_iter().map(|tool| tool.name).collect(),
            raw,
        })
    }

    fn completion(completion: &Completion) -> Value {
        let Completion { serial, model, said, input_tokens, cached_tokens, is_cut_off } =
            completion;
        let (block, stop_reason) = match said {
            Said::Text(text) => (json!({ "type": "text", "text": text }), "end_turn"),
            Said::ToolCall { name, arguments } => {
                let id = format!("toolu_{serial}");
                (
                    json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }),
                    "tool_use",
                )
            }
        };
        json!({
            "id": format!("msg_{serial}"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [block],
            "stop_reason": if *is_cut_off { "max_tokens" } else { stop_reason },
            "stop_sequence": null,
            "usage": {
                "input_tokens": input_tokens - cached_tokens,
                "cache_read_input_tokens": cached_tokens,
                "output_tokens": completion.output_tokens(),
            },
        })
    }

    fn events(mut message: Value) -> Vec<Value> {
        let mut block = std::mem::replace(&mut message["content"], json!([]))[0].take();
        let delta = if block["type"] == "text" {
            json!({ "type": "text_delta", "text": std::mem::replace(&mut block["text"], json!("")) })
        } else {
            let input = std::mem::replace(&mut block["input"], json!({}));
            json!({ "type": "input_json_delta", "partial_json": input.to_string() })
        };
        let stop = json!({ "stop_reason": message["stop_reason"].take(), "stop_sequence": null });
        let output_tokens = std::mem::replace(&mut message["usage"]["output_tokens"], json!(1));
        vec![
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": stop, "usage": { "output_tokens": output_tokens } }),
            json!({ "type": "message_stop" }),
        ]
    }

    fn error(status: StatusCode, message: &str) -> Value {
        let kind = match status.as_u16() {
            401 => "authentication_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({ "type": "error", "error": { "type": kind, "message": message } })
    }
}
