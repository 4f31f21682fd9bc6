//! OpenAI's Responses API.

use anyhow::{Context, Result};
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::openai::OpenAiChat;
use super::request::{Api, Message, Raw, Request, Speaker, ToolResult};
use super::serve::{Completion, Dialect, Said};

/// Stands for a reasoning model's thoughts, which a client has to send back with each tool call.
const REASONING: &str = "made-up-reasoning";

pub(super) struct Responses;

fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().map(|part| &part["text"]);
    parts.chain([content]).filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
}

impl Dialect for Responses {
    fn parse(raw: Raw) -> Result<Request> {
        let body = &raw.body;
        let (mut system, mut messages) = (vec![text_of(&body["instructions"])], Vec::new());
        let mut has_reasoning = false;
        for item in body["input"].as_array().context("input: expected a list")? {
            let call_id =
                || item["call_id"].as_str().map(String::from).context("call_id is required");
            let silent = |speaker| Message::new(speaker, String::new());
            match (item["type"].as_str().unwrap_or("message"), item["role"].as_str()) {
                ("message", Some("system" | "developer")) => system.push(text_of(&item["content"])),
                ("message", _) => {
                    let parts = item["content"].as_array().into_iter().flatten();
                    let images = parts.filter(|part| part["type"] == "input_image").count();
                    let speaker = serde_json::from_value(item["role"].clone())?;
                    messages.push(Message {
                        images,
                        ..Message::new(speaker, text_of(&item["content"]))
                    });
                }
                ("reasoning", _) => has_reasoning = item["encrypted_content"] == REASONING,
                ("function_call" | "custom_tool_call", _) => {
                    anyhow::ensure!(
                        std::mem::take(&mut has_reasoning),
                        "a call lost its reasoning"
                    );
                    messages.push(Message {
                        tool_call_ids: vec![call_id()?],
                        ..silent(Speaker::Assistant)
                    });
                }
                ("function_call_output" | "custom_tool_call_output", _) => {
                    let result = ToolResult { call_id: call_id()?, text: text_of(&item["output"]) };
                    messages.push(Message { tool_results: vec![result], ..silent(Speaker::User) });
                }
                _ => {}
            }
        }
        let tools = body["tools"].as_array().into_iter().flatten();
        Ok(Request {
            api: Api::OpenAiResponses,
            model: body["model"].as_str().unwrap_or_default().to_owned(),
            system: system.join("\n"),
            messages,
            tool_names: tools.filter_map(|tool| tool["name"].as_str()).map(String::from).collect(),
            raw,
        })
    }

    /// A tool whose arguments are a string is a custom one, which takes free text.
    fn completion(completion: &Completion) -> Value {
        let Completion { serial, model, said, input_tokens, cached_tokens, is_cut_off } =
            completion;
        let call_id = format!("call_{serial}");
        let reasoning = json!({ "type": "reasoning", "id": format!("rs_{serial}"), "summary": [], "encrypted_content": REASONING });
        let item = match said {
            Said::Text(text) => {
                let content = [json!({ "type": "output_text", "text": text, "annotations": [] })];
                json!({ "type": "message", "id": format!("msg_{serial}"), "role": "assistant", "status": "completed", "content": content })
            }
            Said::ToolCall { name, arguments: Value::String(input) } => {
                json!({ "type": "custom_tool_call", "call_id": call_id, "name": name, "input": input })
            }
            Said::ToolCall { name, arguments } => {
                json!({ "type": "function_call", "call_id": call_id, "name": name, "arguments": arguments.to_string() })
            }
        };
        let output_tokens = completion.output_tokens();
        json!({
            "id": format!("resp_{serial}"),
            "object": "response",
            "model": model,
            "status": if *is_cut_off { "incomplete" } else { "completed" },
            "output": [reasoning, item],
            "usage": {
                "input_tokens": input_tokens,
                "input_tokens_details": { "cached_tokens": cached_tokens },
                "output_tokens": output_tokens,
                "output_tokens_details": { "reasoning_tokens": 0 },
                "total_tokens": input_tokens + output_tokens,
            },
        })
    }

    fn events(response: Value) -> Vec<Value> {
        let mut events =
            vec![json!({ "type": "response.created", "response": { "id": response["id"] } })];
        for (index, item) in response["output"].as_array().into_iter().flatten().enumerate() {
            events.push(
                json!({ "type": "response.output_item.done", "output_index": index, "item": item }),
            );
        }
        let end = format!("response.{}", response["status"].as_str().unwrap_or_default());
        events.push(json!({ "type": end, "response": response }));
        events
    }

    fn error(status: StatusCode, message: &str) -> Value {
        OpenAiChat::error(status, message)
    }
}
