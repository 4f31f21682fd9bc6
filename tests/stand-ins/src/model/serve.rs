//! Answers a request from the script, in whichever dialect it was asked.

use anyhow::Result;
use axum::body::Bytes;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router, extract};
use serde_json::Value;

use super::anthropic::Anthropic;
use super::openai::OpenAiChat;
use super::{API_KEY, Reply, Request, State, rules};
use crate::shared::Shared;

/// What differs between the APIs.
pub(super) trait Dialect {
    const PATH: &str;

    fn key(headers: &HeaderMap) -> Option<&str>;

    /// Fails on what this API, unlike the other, refuses.
    fn parse(headers: &HeaderMap, body: &[u8]) -> Result<Request>;

    fn completion(completion: &Completion) -> Value;

    fn error(status: StatusCode, message: &str) -> Value;
}

pub(super) struct Completion {
    /// Unique within the server, for making ids.
    pub serial: usize,
    pub model: String,
    pub said: Said,
    pub input_tokens: usize,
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
    Router::new()
        .route(Anthropic::PATH, post(serve::<Anthropic>))
        .route(OpenAiChat::PATH, post(serve::<OpenAiChat>))
        .fallback(unknown_route)
        .method_not_allowed_fallback(unknown_route)
        .with_state(state)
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
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if D::key(&headers) != Some(API_KEY) {
        return failure::<D>(StatusCode::UNAUTHORIZED, "invalid API key");
    }
    let answer = answer::<D>(&mut state.lock(), &headers, &body);
    match answer {
        Ok(Some(response)) => response,
        Ok(None) => std::future::pending().await,
        Err(violation) => {
            state.lock().violations.push(format!("{}: {violation}", D::PATH));
            failure::<D>(StatusCode::BAD_REQUEST, &violation.to_string())
        }
    }
}

/// `None` is a stall.
fn answer<D: Dialect>(
    state: &mut State,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Option<Response>> {
    let request = D::parse(headers, body)?;
    rules::check(&request)?;
    let model = request.model.clone();
    let (reply, is_cut_off) = match state.next_reply(request)? {
        Reply::CutOff(reply) => (*reply, true),
        reply => (reply, false),
    };
    let said = match reply {
        Reply::CutOff(_) => panic!("a reply is cut off only once"),
        Reply::Text(text) => Said::Text(text),
        Reply::Json(value) => Said::Text(value.to_string()),
        Reply::Tool { name, arguments } => Said::ToolCall { name, arguments },
        Reply::Error { status, retry_after_seconds } => {
            let retry_after = retry_after_seconds.map(|seconds| [(RETRY_AFTER, seconds)]);
            let failure = failure::<D>(StatusCode::from_u16(status)?, "scripted failure");
            return Ok(Some((retry_after, failure).into_response()));
        }
        Reply::Malformed => {
            return Ok(Some(([(CONTENT_TYPE, "application/json")], r#"{"id": "#).into_response()));
        }
        Reply::Stall => return Ok(None),
    };
    let (serial, input_tokens) = (state.requests.len(), tokens_in(body.len()));
    let completion = Completion { serial, model, said, input_tokens, is_cut_off };
    Ok(Some(Json(D::completion(&completion)).into_response()))
}

fn failure<D: Dialect>(status: StatusCode, message: &str) -> Response {
    (status, Json(D::error(status, message))).into_response()
}
