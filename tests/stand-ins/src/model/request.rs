//! A request to the model, in terms common to all the APIs.

use axum::http::HeaderMap;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    OpenAiChat,
    OpenAiResponses,
    Gemini,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub api: Api,
    pub model: String,
    /// Empty if there is no system prompt.
    pub system: String,
    pub messages: Vec<Message>,
    /// The tools on offer.
    pub tool_names: Vec<String>,
    pub raw: Raw,
}

/// A request as it arrived.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Raw {
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub speaker: Speaker,
    pub text: String,
    pub images: usize,
    pub tool_call_ids: Vec<String>,
    pub tool_results: Vec<ToolResult>,
}

/// Tool results count as the user's, as they do in Anthropic's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    #[serde(alias = "system")]
    User,
    #[serde(alias = "model")]
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
}

impl Raw {
    pub(super) fn model_in_path(&self) -> Option<String> {
        Some(self.path.split_once("/models/")?.1.rsplit_once(':')?.0.to_owned())
    }
}

impl Message {
    pub(super) fn new(speaker: Speaker, text: String) -> Self {
        Self { speaker, text, images: 0, tool_call_ids: Vec::new(), tool_results: Vec::new() }
    }
}

impl Request {
    /// The text of all messages, without the system prompt or tool results.
    pub fn text(&self) -> String {
        let texts = self.messages.iter().map(|message| message.text.as_str());
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// The text of every tool result, oldest first.
    pub fn tool_results(&self) -> Vec<&str> {
        let results = self.messages.iter().flat_map(|message| &message.tool_results);
        results.map(|result| result.text.as_str()).collect()
    }

    /// Whether `marker` occurs in what is said before the model first speaks.
    pub fn has_marker(&self, marker: &str) -> bool {
        self.opening().any(|text| text.contains(marker))
    }

    /// Where the body departs from the schema that the API's maker publishes.
    pub fn schema_problems(&self) -> Vec<String> {
        super::schema::problems(self.api, &self.raw.body)
    }

    pub(super) fn opening(&self) -> impl Iterator<Item = &str> {
        let first = self.messages.iter().take_while(|message| message.speaker == Speaker::User);
        [self.system.as_str()].into_iter().chain(first.map(|message| message.text.as_str()))
    }
}
