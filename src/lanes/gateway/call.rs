//! What an agent may ask of a model, and the request that is made of it.

use axum::http::{HeaderMap, Method, StatusCode};
use serde_json::{Map, Value, json};
use url::Url;

use super::listener::Incoming;
use crate::config::{Api, Cloud, Endpoint, Model};
use crate::text::one_line;

/// By prefix. They select features and name the client; none selects an account or a route.
const HEADERS_PASSED_ON: &[&str] = &[
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "originator",
    "session-id",
    "user-agent",
    "x-app",
    "x-claude-code-",
    "x-codex-",
    "x-openai-internal-codex-",
    "x-stainless-",
];
/// By prefix, the types of tool that the agent runs itself. A provider's own tools would be a way
/// to the network that the proxy does not see, at a price that the meter does not know.
const CLIENT_TOOLS: &[&str] = &[
    "apply_patch",
    "bash_",
    "custom",
    "function",
    "local_shell",
    "memory_",
    "namespace",
    "text_editor_",
    "tool_search",
];
/// These have the provider act on its own, or do work after it has answered.
const REFUSED_FIELDS: &[&str] =
    &["background", "container", "mcp_servers", "plugins", "web_search_options"];
/// These buy the same answer at another price than the listed one, or from another model.
const DROPPED_FIELDS: &[&str] = &["fallbacks", "inference_geo", "models", "service_tier", "speed"];

/// A request that the gateway is willing to make.
pub struct Call {
    pub api: Api,
    pub operation: Operation,
    pub model: String,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Generate,
    /// It is free, and there are servers that lack it.
    CountTokens,
}

pub type Refusal = (StatusCode, String);

impl Call {
    pub fn read(endpoint: &Endpoint, incoming: &Incoming) -> Result<Self, Refusal> {
        let invalid = |why: String| (StatusCode::BAD_REQUEST, why);
        let (method, path) = (&incoming.head.method, incoming.head.uri.path());
        let route = Route::of(endpoint, path).filter(|_| method == Method::POST);
        let Some(Route { api, operation, action, model: model_in_path }) = route else {
            let why = format!("{method} {} is not a call to the model", one_line(path, 100));
            return Err((StatusCode::NOT_FOUND, why));
        };
        let mut body: Map<String, Value> = serde_json::from_slice(&incoming.body)
            .map_err(|_| invalid("the request is not a JSON object".to_owned()))?;
        let model = match &endpoint.model {
            Model::Fixed(model) => Some(model.as_str()),
            Model::Preferred(_) => model_in_path.or_else(|| body.get("model")?.as_str()),
        };
        let model =
            one_line(model.ok_or_else(|| invalid("the request names no model".to_owned()))?, 300);
        if let Some(feature) = server_side_feature(api, &body) {
            return Err(invalid(format!("`{feature}` would run outside the sandbox")));
        }

        body.retain(|field, _| !DROPPED_FIELDS.contains(&field.as_str()));
        if operation == Operation::Generate {
            body.extend(endpoint.options.clone());
        }
        let is_stream =
            body.get("stream").is_some_and(|stream| stream != false && !stream.is_null());
        if api == Api::OpenAiChat && is_stream {
            body.insert("stream_options".to_owned(), json!({"include_usage": true}));
        }
        let mut url = endpoint.url.clone();
        let below = if api == Api::Gemini {
            body.remove("model");
            if action == "streamGenerateContent"
                && incoming.head.uri.query().is_some_and(|query| query.contains("alt=sse"))
            {
                url.set_query(Some("alt=sse"));
            }
            format!("models/{model}:{action}")
        } else if endpoint.cloud == Some(Cloud::Vertex) {
            body.remove("model");
            body.insert("anthropic_version".to_owned(), json!("vertex-2023-10-16"));
            format!("models/{model}:{}", if is_stream { "streamRawPredict" } else { "rawPredict" })
        } else {
            body.insert("model".to_owned(), json!(model));
            action.to_owned()
        };
        url.set_path(&format!("{}/{below}", endpoint.url.path().trim_end_matches('/')));

        let headers = incoming.head.headers.iter();
        let headers = headers
            .filter(|(name, _)| {
                HEADERS_PASSED_ON.iter().any(|start| name.as_str().starts_with(start))
            })
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        Ok(Self {
            api,
            operation,
            model,
            url,
            headers,
            body: Value::Object(body).to_string().into(),
        })
    }
}

struct Route<'a> {
    api: Api,
    operation: Operation,
    action: &'a str,
    model: Option<&'a str>,
}

impl<'a> Route<'a> {
    fn of(endpoint: &Endpoint, path: &'a str) -> Option<Self> {
        let path =
            ["/v1/", "/v1beta/", "/"].iter().find_map(|version| path.strip_prefix(version))?;
        let of_model = path.strip_prefix("models/").and_then(|rest| rest.rsplit_once(':'));
        let (model, action) =
            of_model.map_or((None, path), |(model, action)| (Some(model), action));
        let (api, operation) = match (endpoint.api, action) {
            (Api::Anthropic, "messages")
            | (Api::Gemini, "generateContent" | "streamGenerateContent") => {
                (endpoint.api, Operation::Generate)
            }
            (Api::Anthropic, "messages/count_tokens") | (Api::Gemini, "countTokens")
                if endpoint.cloud.is_none() =>
            {
                (endpoint.api, Operation::CountTokens)
            }
            (Api::OpenAiChat | Api::OpenAiResponses, "chat/completions") => {
                (Api::OpenAiChat, Operation::Generate)
            }
            (Api::OpenAiChat | Api::OpenAiResponses, "responses" | "responses/compact") => {
                (Api::OpenAiResponses, Operation::Generate)
            }
            _ => return None,
        };
        Some(Self { api, operation, action, model })
    }
}

fn server_side_feature(api: Api, body: &Map<String, Value>) -> Option<String> {
    let is_on = |field: &&&str| {
        body.get(**field)
            .is_some_and(|value| !value.is_null() && value != false && *value != json!([]))
    };
    let field = REFUSED_FIELDS.iter().find(is_on).map(|field| (*field).to_owned());
    // Tools are also declared within a conversation, and within a namespace of tools.
    let items = body.get("input").and_then(Value::as_array).into_iter().flatten();
    let mut lists: Vec<_> =
        items.filter_map(|item| item.get("tools")).chain(body.get("tools")).collect();
    while let Some(list) = lists.pop() {
        for tool in list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice) {
            lists.extend(tool.get("tools"));
            let mut kinds: Vec<_> = match tool {
                Value::Object(kinds) if api == Api::Gemini => {
                    kinds.keys().map(String::as_str).collect()
                }
                _ => tool["type"].as_str().into_iter().collect(),
            };
            kinds.retain(|kind| !CLIENT_TOOLS.iter().any(|start| kind.starts_with(start)));
            if let Some(kind) = kinds.first() {
                return Some(one_line(kind, 60));
            }
        }
    }
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_own_tools_are_found_wherever_they_are_declared() {
        let found = |api, body: Value| server_side_feature(api, body.as_object().unwrap());
        let nested =
            json!({"input": [{"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}]});
        assert_eq!(found(Api::OpenAiResponses, nested).unwrap(), "mcp");
        assert_eq!(
            found(Api::Gemini, json!({"tools": {"googleSearch": {}}})).unwrap(),
            "googleSearch"
        );
        assert_eq!(found(Api::OpenAiResponses, json!({"background": true})).unwrap(), "background");
        let own = json!({"tools": [{"name": "a"}, {"type": "bash_20250124"}], "mcp_servers": []});
        assert_eq!(found(Api::Anthropic, own), None);
        assert_eq!(found(Api::Gemini, json!({"tools": [{"functionDeclarations": []}]})), None);
    }
}
