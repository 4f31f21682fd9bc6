//! What a REST handler is given, and what it gives back.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::LINK;
use axum::response::{IntoResponse, Response};
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::github::refusal::Refusal;

const DEFAULT_PAGE_SIZE: usize = 30;
const LARGEST_PAGE_SIZE: usize = 100;

pub(super) type Outcome = Result<Answer, Refusal>;

pub(super) struct Request {
    /// Without the query.
    pub url: String,
    pub path: HashMap<String, String>,
    pub query: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    pub fn number(&self, path_parameter: &str) -> Result<u64, Refusal> {
        self.path[path_parameter].parse().map_err(|_| Refusal::not_found())
    }

    pub fn query<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let value = self.query.get(name).map(|value| value.parse());
        value.transpose().map_err(|_| Refusal::invalid_field("Query", name))
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        T::deserialize(&self.body)
            .map_err(|error| Refusal::new(422, format!("Invalid request.\n\n{error}")))
    }

    /// Answers with the page of `items` that was asked for, as `wrap` presents it.
    pub fn page(&self, items: Vec<Value>, wrap: impl FnOnce(Vec<Value>) -> Value) -> Outcome {
        let size = self.query("per_page")?.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, LARGEST_PAGE_SIZE);
        let page = self.query::<usize>("page")?.unwrap_or(1).max(1);
        let last = items.len().div_ceil(size);

        let mut links = Vec::new();
        if page > 1 {
            links.extend([self.link("prev", page - 1), self.link("first", 1)]);
        }
        if page < last {
            links.extend([self.link("next", page + 1), self.link("last", last)]);
        }
        let shown = items.into_iter().skip((page - 1).saturating_mul(size)).take(size).collect();
        Ok(Answer { links, ..Answer::ok(wrap(shown)) })
    }

    fn link(&self, relation: &str, page: usize) -> String {
        let mut query = self.query.clone();
        query.insert("page".to_owned(), page.to_string());
        let url = Url::parse_with_params(&self.url, query).expect("the request had a valid URL");
        format!(r#"<{url}>; rel="{relation}""#)
    }
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub body: Value,
    links: Vec<String>,
}

impl Answer {
    pub fn ok(body: Value) -> Self {
        Self { status: StatusCode::OK, body, links: Vec::new() }
    }

    pub fn created(body: Value) -> Self {
        Self { status: StatusCode::CREATED, ..Self::ok(body) }
    }
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Self {
        Self { status: refusal.status, ..Self::ok(refusal.body()) }
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let link = (!self.links.is_empty()).then(|| [(LINK, self.links.join(", "))]);
        match self.body {
            Value::String(text) => (self.status, text).into_response(),
            body => (self.status, link, Json(body)).into_response(),
        }
    }
}
