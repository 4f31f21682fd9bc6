//! The makers' request schemas, as extracted by `data/regenerate_models.py`.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::Value;

use super::Api;

pub(super) fn problems(api: Api, body: &Value) -> Vec<String> {
    static COMPILED: [OnceLock<Validator>; 4] = [const { OnceLock::new() }; 4];
    let source = match api {
        Api::Anthropic => include_str!("../../data/models/anthropic.json"),
        Api::OpenAiChat => include_str!("../../data/models/openai-chat.json"),
        Api::OpenAiResponses => include_str!("../../data/models/openai-responses.json"),
        Api::Gemini => include_str!("../../data/models/gemini.json"),
    };
    let validator = COMPILED[api as usize].get_or_init(|| {
        let schema = serde_json::from_str(source).expect("the extracted schemas parse");
        jsonschema::validator_for(&schema).expect("the extracted schemas are valid")
    });
    validator
        .iter_errors(body)
        .map(|error| format!("{error} at `{}`", error.instance_path()))
        .collect()
}
