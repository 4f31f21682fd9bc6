//! Reading a provider's answer, streamed or not, for what it used and whether it is whole.

use axum::http::StatusCode;
use serde_json::Value;

use super::Fault;
use crate::config::Api;
use crate::lanes::prices::Tokens;

/// Errs towards more tokens than there were.
const BYTES_PER_TOKEN: usize = 3;

pub struct Reading {
    pub tokens: Tokens,
    pub fault: Option<Fault>,
}

/// What the provider does not count, because it never does or because it broke off, is estimated.
pub fn read(api: Api, request_bytes: usize, body: &[u8]) -> Reading {
    let body = String::from_utf8_lossy(body);
    let is_stream = !body.trim_start().starts_with(['{', '[']);
    let texts: Vec<_> = if is_stream { event_data(&body).collect() } else { vec![&*body] };
    let mut events = Vec::new();
    let mut is_garbled = texts.is_empty();
    for text in texts {
        match serde_json::from_str(text) {
            Ok(Value::Array(chunks)) => events.extend(chunks),
            Ok(event) => events.push(event),
            Err(_) => is_garbled = true,
        }
    }

    let error =
        events.iter().find_map(error_in).map(|error| Fault::classify(StatusCode::OK, error));
    let is_whole = events.iter().any(|event| is_last(api, is_stream, event));
    let fault = error.or(match (is_whole, is_garbled) {
        (true, false) => None,
        (false, _) if is_stream && !events.is_empty() => Some(Fault::CutShort),
        _ => Some(Fault::Malformed),
    });
    let mut tokens =
        events.iter().map(|event| usage_in(api, event)).fold(Tokens::default(), latest);
    let estimate =
        |bytes: usize| u32::try_from(bytes.div_ceil(BYTES_PER_TOKEN)).unwrap_or(u32::MAX);
    if tokens.input == 0 && (is_whole || fault == Some(Fault::CutShort)) {
        tokens.input = estimate(request_bytes);
    }
    if tokens.output == 0 && is_whole || fault == Some(Fault::CutShort) {
        tokens.output = tokens.output.max(estimate(events.iter().map(written_bytes).sum()));
    }
    Reading { tokens, fault }
}

fn event_data(stream: &str) -> impl Iterator<Item = &str> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data:")).map(str::trim);
    data.filter(|data| !matches!(*data, "" | "[DONE]"))
}

fn error_in(event: &Value) -> Option<&Value> {
    let places = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
    places
        .into_iter()
        .find(|error| !error.is_null())
        .or((event["type"] == "error").then_some(event))
}

fn is_last(api: Api, is_stream: bool, event: &Value) -> bool {
    match (api, is_stream) {
        (Api::Anthropic, true) => event["type"] == "message_stop",
        (Api::Anthropic, false) => event["content"].is_array(),
        (Api::OpenAiChat, true) => event["choices"][0]["finish_reason"].is_string(),
        (Api::OpenAiChat, false) => event["choices"][0]["message"].is_object(),
        (Api::OpenAiResponses, true) => {
            event["type"] == "response.completed" || event["type"] == "response.incomplete"
        }
        (Api::OpenAiResponses, false) => event["output"].is_array(),
        (Api::Gemini, _) => {
            event["candidates"][0]["finishReason"].is_string()
                || event["promptFeedback"]["blockReason"].is_string()
        }
    }
}

fn usage_in(api: Api, event: &Value) -> Tokens {
    let places = ["/usage", "/message/usage", "/response/usage", "/usageMetadata"];
    let Some(usage) = places.iter().find_map(|place| event.pointer(place)) else {
        return Tokens::default();
    };
    let sum = |fields: &[&str]| {
        let counts = fields.iter().filter_map(|field| usage.pointer(field)?.as_u64());
        u32::try_from(counts.fold(0, u64::saturating_add)).unwrap_or(u32::MAX)
    };
    let of_openai = |input: &str, output: &str| {
        let detail = |name| sum(&[&format!("{input}_details/{name}")]);
        Tokens {
            input: sum(&[input]),
            cached: detail("cached_tokens"),
            written_to_cache: detail("cache_write_tokens"),
            written_to_last: detail("cache_write_tokens_details/ttl_12h_tokens"),
            // Some servers count reasoning only in the total.
            output: sum(&[output]).max(sum(&["/total_tokens"]).saturating_sub(sum(&[input]))),
        }
    };
    match api {
        Api::Anthropic => Tokens {
            input: sum(&[
                "/input_tokens",
                "/cache_read_input_tokens",
                "/cache_creation_input_tokens",
            ]),
            cached: sum(&["/cache_read_input_tokens"]),
            written_to_cache: sum(&["/cache_creation_input_tokens"]),
            written_to_last: sum(&["/cache_creation/ephemeral_1h_input_tokens"]),
            output: sum(&["/output_tokens"]),
        },
        Api::OpenAiChat => of_openai("/prompt_tokens", "/completion_tokens"),
        Api::OpenAiResponses => of_openai("/input_tokens", "/output_tokens"),
        Api::Gemini => Tokens {
            input: sum(&["/promptTokenCount", "/toolUsePromptTokenCount"]),
            cached: sum(&["/cachedContentTokenCount"]),
            output: sum(&["/candidatesTokenCount", "/thoughtsTokenCount"]),
            ..Tokens::default()
        },
    }
}

/// Every API's counts are running totals.
fn latest(earlier: Tokens, later: Tokens) -> Tokens {
    Tokens {
        input: earlier.input.max(later.input),
        cached: earlier.cached.max(later.cached),
        written_to_cache: earlier.written_to_cache.max(later.written_to_cache),
        written_to_last: earlier.written_to_last.max(later.written_to_last),
        output: earlier.output.max(later.output),
    }
}

/// The length of what the model wrote in `event`, without the frame around it.
fn written_bytes(event: &Value) -> usize {
    const WRITTEN: &[&str] = &["arguments", "content", "delta", "partial_json", "text", "thinking"];
    match event {
        Value::Array(items) => items.iter().map(written_bytes).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| match value {
                Value::String(text) if WRITTEN.contains(&name.as_str()) => text.len(),
                nested => written_bytes(nested),
            })
            .sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const STREAM: &str = r#"event: message_start
data: {"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":200,"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_1h_input_tokens":4},"output_tokens":1}}}

data: {"type":"content_block_delta","delta":{"type":"text_delta","text":"Twelve bytes"}}

data: {"type":"message_delta","usage":{"output_tokens":50}}

data: {"type":"message_stop"}"#;

    #[test]
    fn a_streams_counts_are_gathered_from_both_its_ends() {
        let Reading { tokens, fault } =
            read(Api::Anthropic, 0, STREAM.replace('\n', "\r\n").as_bytes());
        let expected = Tokens {
            input: 240,
            cached: 200,
            written_to_cache: 30,
            written_to_last: 4,
            output: 50,
        };
        assert_eq!((tokens, fault), (expected, None));
    }

    #[test]
    fn reasoning_counts_as_output() {
        let answer =
            br#"{"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9,
            "cachedContentTokenCount": 5, "candidatesTokenCount": 2, "thoughtsTokenCount": 40}}"#;
        let tokens = read(Api::Gemini, 0, answer).tokens;
        assert_eq!((tokens.input, tokens.cached, tokens.output), (9, 5, 42));
    }

    #[test]
    fn an_answer_without_counts_is_not_free() {
        let answer = br#"{"choices": [{"message": {"content": "Twelve bytes"}}]}"#;
        let Reading { tokens, fault } = read(Api::OpenAiChat, 300, answer);
        assert_eq!((tokens.input, tokens.output, fault), (100, 4, None));
    }

    #[test]
    fn an_error_within_a_stream_is_a_fault() {
        let stream = format!(
            "{STREAM}\n\ndata: {}",
            r#"{"type":"error","error":{"type":"overloaded_error"}}"#
        );
        assert_eq!(
            read(Api::Anthropic, 0, stream.as_bytes()).fault,
            Some(Fault::BrokeDown(String::new()))
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_stream_that_is_cut_anywhere_is_never_whole_and_is_paid_for(cut in 0..STREAM.len()) {
            let Reading { tokens, fault } = read(Api::Anthropic, 0, &STREAM.as_bytes()[..cut]);
            prop_assert!(fault.is_some());
            prop_assert!(cut < STREAM.find("\n\n").unwrap() || tokens.input == 240);
        }
    }
}
