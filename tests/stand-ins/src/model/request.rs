//! A request to the model, in terms common to both APIs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    OpenAiChat,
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub speaker: Speaker,
    pub text: String,
    pub tool_call_ids: Vec<String>,
    pub tool_results: Vec<ToolResult>,
}

/// Tool results count as the user's, as they do in Anthropic's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
}

impl Message {
    pub(super) fn new(speaker: Speaker, text: String) -> Self {
        Self { speaker, text, tool_call_ids: Vec::new(), tool_results: Vec::new() }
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

    /// Whether `marker` occurs in the system prompt or the first user message.
    pub fn has_marker(&self, marker: &str) -> bool {
        self.opening().iter().any(|text| text.contains(marker))
    }

    pub(super) fn opening(&self) -> [&str; 2] {
        let first = self.messages.iter().find(|message| message.speaker == Speaker::User);
        [&self.system, first.map_or("", |message| &message.text)]
    }
}
