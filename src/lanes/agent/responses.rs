//! The `input` of a request to OpenAI's Responses API.
//!
//! That API wants its own output back as it was. genai would rebuild it without the ids that the
//! schema requires, and without the `phase` that tells a remark from an answer.

use genai::chat::{BinarySource, ChatMessage, ChatResponse, ChatRole, ContentPart};
use serde_json::{Value, json};

/// Keeps the response's items with its message.
pub fn keep_output(response: &mut ChatResponse) {
    let output =
        response.captured_raw_body.take().and_then(|mut body| Some(body.get_mut("output")?.take()));
    response.content.extend(output.map(|items| ContentPart::from_custom(items, None)));
}

pub fn input(messages: &[ChatMessage]) -> Vec<Value> {
    messages.iter().flat_map(items).collect()
}

fn items(ChatMessage { role, content, .. }: &ChatMessage) -> Vec<Value> {
    match role {
        ChatRole::Assistant => {
            let kept = content.iter().find_map(|part| match part {
                ContentPart::Custom(kept) => kept.data.as_array().cloned(),
                _ => None,
            });
            kept.unwrap_or_else(|| {
                vec![json!({"role": "assistant", "content": content.joined_texts()})]
            })
        }
        ChatRole::Tool => {
            let results = content.tool_responses().into_iter().map(|result| {
                json!({"type": "function_call_output", "call_id": result.call_id, "output": result.content})
            });
            results.collect()
        }
        _ => vec![
            json!({"role": "user", "content": content.iter().filter_map(user_part).collect::<Vec<_>>()}),
        ],
    }
}

fn user_part(part: &ContentPart) -> Option<Value> {
    match part {
        ContentPart::Text(text) => Some(json!({"type": "input_text", "text": text})),
        ContentPart::Binary(image) => {
            let BinarySource::Base64(data) = &image.source else { return None };
            let url = format!("data:{};base64,{data}", image.content_type);
            Some(json!({"type": "input_image", "detail": "auto", "image_url": url}))
        }
        _ => None,
    }
}
