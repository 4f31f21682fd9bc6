//! Google's Gemini API.

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::request::{Api, Message, Raw, Request, ToolResult};
use super::serve::{Completion, Dialect, Said};

/// Gemini refuses a conversation whose calls have lost their signatures.
const SIGNATURE: &str = "bWFkZS11cA==";

pub(super) struct Gemini;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_of(content: &Value) -> String {
    items(&content["parts"]).filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
}

/// A call and its result are matched by the tool's name.
fn message(content: &Value) -> Result<Message> {
    let mut message =
        Message::new(serde_json::from_value(content["role"].clone())?, text_of(content));
    ensure!(items(&content["parts"]).next().is_some(), "contents.parts must not be empty");
    for part in items(&content["parts"]) {
        message.images +=
            usize::from(part["inlineData"].is_object() || part["inline_data"].is_object());
        if let Some(name) = part["functionCall"]["name"].as_str() {
            ensure!(part["thoughtSignature"] == SIGNATURE, "a call lost its thought signature");
            message.tool_call_ids.push(name.to_owned());
        }
        if let Some(name) = part["functionResponse"]["name"].as_str() {
            let text = part["functionResponse"]["response"].to_string();
            message.tool_results.push(ToolResult { call_id: name.to_owned(), text });
        }
    }
    Ok(message)
}

impl Dialect for Gemini {
    const KEY_HEADER: &str = "x-goog-api-key";

    fn parse(raw: Raw) -> Result<Request> {
        let tools = items(&raw.body["tools"]).flat_map(|tool| items(&tool["functionDeclarations"]));
        Ok(Request {
            api: Api::Gemini,
            model: raw.model_in_path().context("the path names no model")?,
            system: text_of(&raw.body["systemInstruction"]),
            messages: items(&raw.body["contents"]).map(message).collect::<Result<_>>()?,
            tool_names: tools.filter_map(|tool| tool["name"].as_str()).map(String::from).collect(),
            raw,
        })
    }

    fn completion(completion: &Completion) -> Value {
        let Completion { model, said, input_tokens, cached_tokens, is_cut_off, .. } = completion;
        let part = match said {
            Said::Text(text) => json!({ "text": text }),
            Said::ToolCall { name, arguments } => {
                json!({ "functionCall": { "name": name, "args": arguments }, "thoughtSignature": SIGNATURE })
            }
        };
        let finish_reason = if *is_cut_off { "MAX_TOKENS" } else { "STOP" };
        json!({
            "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": finish_reason }],
            "modelVersion": model,
            "usageMetadata": {
                "promptTokenCount": input_tokens,
                "cachedContentTokenCount": cached_tokens,
                "candidatesTokenCount": completion.output_tokens(),
                "totalTokenCount": input_tokens + completion.output_tokens(),
            },
        })
    }

    fn events(completion: Value) -> Vec<Value> {
        vec![completion]
    }

    fn error(status: StatusCode, message: &str) -> Value {
        let name = match status.as_u16() {
            401 => "UNAUTHENTICATED",
            429 => "RESOURCE_EXHAUSTED",
            500.. => "UNAVAILABLE",
            _ => "INVALID_ARGUMENT",
        };
        json!({ "error": { "code": status.as_u16(), "message": message, "status": name } })
    }
}
