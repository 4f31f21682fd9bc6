//! Answers a request from the script, in whichever dialect it was asked.

use std::collections::HashMap;

use anyhow::Result;
use axum::body::Bytes;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Form, Json, Router, extract};
use serde_json::{Value, json};

use super::anthropic::Anthropic;
use super::gemini::Gemini;
use super::openai::OpenAiChat;
use super::responses::Responses;
use super::{API_KEY, Api, Raw, Reply, Request, Speaker, State, rules};
use crate::loopback::{credentials, header};
use crate::shared::Shared;

/// What differs between the APIs.
pub(super) trait Dialect {
    /// Takes the key as it is, as `Authorization` does a bearer token.
    const KEY_HEADER: &str = "api-key";

    /// Fails on what this API, unlike the others, refuses.
    fn parse(raw: Raw) -> Result<Request>;

    fn completion(completion: &Completion) -> Value;

    /// The same completion as a stream.
    fn events(completion: Value) -> Vec<Value>;

    fn error(status: StatusCode, message: &str) -> Value;
}

pub(super) struct Completion {
    /// Unique within the server, for making ids.
    pub serial: usize,
    pub model: String,
    pub said: Said,
    /// Includes the cached ones.
    pub input_tokens: usize,
    pub cached_tokens: usize,
    pub is_cut_off: bool,
}

pub(super) enum Said {
    Text(String),
    ToolCall { name: String, arguments: Value },
}

impl Completion {
    pub fn output_tokens(&self) -> usize {
        tokens_in(match &self.said {
            Said::Text(text) => text.len(),
            Said::ToolCall { name, arguments } => name.len() + arguments.to_string().len(),
        })
    }
}

/// The usual rule of thumb.
fn tokens_in(bytes: usize) -> usize {
    bytes.div_ceil(4)
}

pub(super) fn routes(state: Shared<State>) -> Router {
    let of_vertex = "/v1/projects/{project}/locations/{region}/publishers";
    Router::new()
        .route("/v1/messages", post(serve::<Anthropic>))
        .route("/anthropic/v1/messages", post(serve::<Anthropic>))
        .route(&format!("{of_vertex}/anthropic/models/{{call}}"), post(serve::<Anthropic>))
        .route("/v1/chat/completions", post(serve::<OpenAiChat>))
        .route("/v1/responses", post(serve::<Responses>))
        .route("/v1beta/models/{call}", post(serve::<Gemini>))
        .route(&format!("{of_vertex}/google/models/{{call}}"), post(serve::<Gemini>))
        .route("/token", post(grant))
        .fallback(unknown_route)
        .method_not_allowed_fallback(unknown_route)
        .with_state(state)
}

/// Google's token service. It looks at the form of a grant, and not at its signature.
async fn grant(Form(form): Form<HashMap<String, String>>) -> Response {
    let needed: &[&str] = match form.get("grant_type").map(String::as_str) {
        Some("refresh_token") => &["client_id", "client_secret", "refresh_token"],
        Some("urn:ietf:params:oauth:grant-type:jwt-bearer") => &["assertion"],
        _ => return StatusCode::BAD_REQUEST.into_response(),
    };
    if !needed.iter().all(|field| form.contains_key(*field)) {
        return StatusCode::BAD_REQUEST.into_response();
    }
    Json(json!({ "access_token": API_KEY, "expires_in": 3599, "token_type": "Bearer" }))
        .into_response()
}

async fn unknown_route(
    state: extract::State<Shared<State>>,
    method: Method,
    uri: Uri,
) -> StatusCode {
    state.lock().violations.push(format!("unknown route: {method} {uri}"));
    StatusCode::NOT_FOUND
}

async fn serve<D: Dialect>(
    state: extract::State<Shared<State>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    // Of an AWS signature, only the key's id is looked at.
    let signer = || {
        credentials(&headers, "AWS4-HMAC-SHA256")?.strip_prefix("Credential=")?.split('/').next()
    };
    let key =
        header(&headers, D::KEY_HEADER).or_else(|| credentials(&headers, "bearer")).or_else(signer);
    if key != Some(API_KEY) {
        return failure::<D>(StatusCode::UNAUTHORIZED, "invalid API key");
    }
    let answer = serde_json::from_slice(&body).map_err(Into::into).and_then(|json| {
        let request = D::parse(Raw { path: uri.to_string(), headers, body: json })?;
        answer::<D>(&mut state.lock(), request, tokens_in(body.len()))
    });
    match answer {
        Ok(Some(response)) => response,
        Ok(None) => std::future::pending().await,
        Err(violation) => {
            state.lock().violations.push(format!("{}: {violation}", uri.path()));
            failure::<D>(StatusCode::BAD_REQUEST, &violation.to_string())
        }
    }
}

/// `None` is a stall.
fn answer<D: Dialect>(
    state: &mut State,
    request: Request,
    input_tokens: usize,
) -> Result<Option<Response>> {
    rules::check(&request)?;
    let model = request.model.clone();
    let is_stream = request.raw.body["stream"] == true || request.raw.path.contains("alt=sse");
    // Half of each later turn comes from the cache, which Anthropic keeps only when asked.
    let is_cached = request.messages.iter().any(|message| message.speaker == Speaker::Assistant)
        && (request.api != Api::Anthropic
            || request.raw.body["messages"].to_string().contains("cache_control"));
    let cached_tokens = if is_cached { input_tokens / 2 } else { 0 };

    let (reply, is_cut_off, is_broken_off) = match state.next_reply(request)? {
        Reply::CutOff(reply) => (*reply, true, false),
        Reply::BrokenOff(reply) => (*reply, false, true),
        reply => (reply, false, false),
    };
    let said = match reply {
        Reply::CutOff(_) | Reply::BrokenOff(_) => panic!("a reply is cut only once"),
        Reply::Text(text) => Said::Text(text),
        Reply::Json(value) => Said::Text(value.to_string()),
        Reply::Tool { name, arguments } => Said::ToolCall { name, arguments },
        Reply::Error { status, retry_after_seconds } => {
            let retry_after = retry_after_seconds.map(|seconds| [(RETRY_AFTER, seconds)]);
            let failure = failure::<D>(StatusCode::from_u16(status)?, "scripted failure");
            return Ok(Some((retry_after, failure).into_response()));
        }
        Reply::ErrorOfType { status, kind } => {
            let error =
                json!({ "error": { "type": kind, "code": kind, "message": "scripted failure" } });
            return Ok(Some((StatusCode::from_u16(status)?, Json(error)).into_response()));
        }
        Reply::Malformed => {
            return Ok(Some(([(CONTENT_TYPE, "application/json")], r#"{"id": "#).into_response()));
        }
        Reply::Stall => return Ok(None),
    };
    let serial = state.requests.len();
    let completion =
        D::completion(&Completion { serial, model, said, input_tokens, cached_tokens, is_cut_off });
    let (kind, mut parts) = if is_stream {
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        ("text/event-stream", D::events(completion).iter().map(frame).collect())
    } else {
        (
            "application/json",
            completion.to_string().split_inclusive(',').map(String::from).collect::<Vec<_>>(),
        )
    };
    parts.truncate(parts.len() - usize::from(is_broken_off));
    Ok(Some(([(CONTENT_TYPE, kind)], parts.concat()).into_response()))
}

fn failure<D: Dialect>(status: StatusCode, message: &str) -> Response {
    (status, Json(D::error(status, message))).into_response()
}
