//! One request for a page: who makes it, in which format, and how it is refused.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::{ACCEPT, AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

use super::cookies::Cookies;
use super::gate::Viewer;
use super::{Pages, sign_in};
use crate::pages::{Frame, notice};
use crate::service::http::header;

pub const SESSION: &str = "session";

/// A request by anyone.
pub struct Visit {
    pub pages: Arc<Pages>,
    pub cookies: Cookies,
    /// The way up to the service's root.
    pub root: String,
    wants_json: bool,
}

/// A request by someone who is signed in. No run is looked at without one.
pub struct Guest {
    pub visit: Visit,
    pub viewer: Viewer,
}

pub enum Refusal {
    NotFound,
    BadQuery(anyhow::Error),
    Fault(anyhow::Error),
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Fault(error)
    }
}

impl FromRequestParts<Arc<Pages>> for Visit {
    type Rejection = Infallible;

    fn from_request_parts(
        parts: &mut Parts,
        pages: &Arc<Pages>,
    ) -> impl Future<Output = Result<Self, Infallible>> {
        let (path, accepted) = (parts.uri.path(), header(&parts.headers, ACCEPT.as_str()));
        std::future::ready(Ok(Self {
            pages: pages.clone(),
            cookies: Cookies::of(&parts.headers, pages.gate.public_url.as_ref()),
            root: "../".repeat(path.matches('/').count().saturating_sub(1)),
            wants_json: path.rsplit_once('.').is_some_and(|(_, ending)| ending == "json")
                || accepted.starts_with("application/json"),
        }))
    }
}

impl FromRequestParts<Arc<Pages>> for Guest {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, pages: &Arc<Pages>) -> Result<Self, Response> {
        let Ok(visit) = Visit::from_request_parts(parts, pages).await;
        let credentials = header(&parts.headers, AUTHORIZATION.as_str()).split_once(' ');
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // A proxy in front may send a token of its own, beside a person's cookie.
        let viewer = match bearer.and_then(|(_, token)| pages.gate.operator(token, "")) {
            None => visit.session().await.map_err(|error| visit.refuse(error.into(), None))?,
            operator => operator,
        };
        let Some(viewer) = viewer else {
            let here = parts.uri.path_and_query().map_or("", |here| here.as_str());
            return Err(visit.ask_to_sign_in(here.trim_start_matches('/')));
        };
        Ok(Self { visit, viewer })
    }
}

impl Visit {
    pub fn frame(&self, viewer: Option<&Viewer>) -> Frame {
        Frame { root: self.root.clone(), viewer: viewer.map(|viewer| viewer.name().to_owned()) }
    }

    pub fn show(
        &self,
        page: &impl Serialize,
        html: impl FnOnce() -> Result<String>,
    ) -> Result<Response, Refusal> {
        Ok(if self.wants_json { Json(page).into_response() } else { Html(html()?).into_response() })
    }

    pub fn refuse(&self, refusal: Refusal, viewer: Option<&Viewer>) -> Response {
        let (status, title, text) = match refusal {
            Refusal::NotFound => (
                StatusCode::NOT_FOUND,
                "Not found",
                "There is no such run or file, or you cannot read its repository.".to_owned(),
            ),
            Refusal::BadQuery(why) => (StatusCode::BAD_REQUEST, "Not understood", why.to_string()),
            Refusal::Fault(error) => {
                tracing::error!("cannot show a page: {error:#}");
                let text = "The page cannot be shown just now. The service's log says why.";
                (StatusCode::SERVICE_UNAVAILABLE, "Not available", text.to_owned())
            }
        };
        let page = self.show(&json!({"error": text}), || notice(&self.frame(viewer), title, &text));
        (status, page.unwrap_or_else(|_| text.into_response())).into_response()
    }

    async fn session(&self) -> Result<Option<Viewer>> {
        let Some(cookie) = self.cookies.get(SESSION) else { return Ok(None) };
        let viewer = self.pages.store.session(cookie).await?;
        Ok(viewer.filter(|viewer| self.pages.gate.still_admits(viewer, cookie)))
    }

    fn ask_to_sign_in(&self, here: &str) -> Response {
        let answer = if self.wants_json {
            Json(json!({"error": "Sign in, or send the operator's token as a bearer token."}))
                .into_response()
        } else {
            sign_in::on_the_way_to(self, here)
        };
        (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], answer).into_response()
    }
}

impl Guest {
    pub fn frame(&self) -> Frame {
        self.visit.frame(Some(&self.viewer))
    }

    pub fn or_refusal(&self, answer: Result<Response, Refusal>) -> Response {
        answer.unwrap_or_else(|refusal| self.visit.refuse(refusal, Some(&self.viewer)))
    }
}
