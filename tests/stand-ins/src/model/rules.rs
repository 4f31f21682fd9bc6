//! Rules that all the APIs enforce.

use std::collections::HashSet;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use super::request::{Message, Request};

const LONGEST_TOOL_NAME: usize = 64;

pub(super) fn check(request: &Request) -> Result<()> {
    ensure!(!request.model.is_empty(), "model: must not be empty");
    ensure!(!request.messages.is_empty(), "messages: at least one message is required");
    check_tool_names(&request.tool_names)?;
    check_tool_calls_are_answered(&request.messages)
}

pub(super) fn check_tool_schema(name: &str, schema: &Value) -> Result<()> {
    ensure!(schema["type"] == "object", "tool {name}: the schema must have type \"object\"");
    jsonschema::meta::validate(schema)
        .map_err(|error| anyhow!("tool {name}: the schema is invalid: {error}"))
}

fn check_tool_names(names: &[String]) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        let is_valid = (1..=LONGEST_TOOL_NAME).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        ensure!(is_valid, "tool {name:?}: the name must match ^[a-zA-Z0-9_-]{{1,64}}$");
        ensure!(seen.insert(name), "tool {name}: names must be unique");
    }
    Ok(())
}

/// Each call has exactly one result, and nothing else is said in between.
fn check_tool_calls_are_answered(messages: &[Message]) -> Result<()> {
    let mut waiting = HashSet::new();
    for message in messages {
        for result in &message.tool_results {
            let id = &result.call_id;
            ensure!(waiting.remove(id), "tool result {id} answers no call that is waiting");
        }
        if message.tool_results.is_empty() || !message.text.is_empty() {
            ensure!(waiting.is_empty(), "tool calls {waiting:?} have no result right after them");
        }
        waiting.extend(&message.tool_call_ids);
    }
    ensure!(waiting.is_empty(), "tool calls {waiting:?} have no result");
    Ok(())
}
