//! The web application flow, which GitHub's docs describe and its schemas do not.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Url;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::hub::Hub;
use super::refusal::Refusal;
use super::site::{App, random_hex};
use crate::loopback::header;

pub(super) const CLIENT_SECRET: &str = "made-up-client-secret";

#[derive(Default)]
pub(super) struct OAuth {
    pub callbacks: Vec<String>,
    pub user: Option<String>,
    /// Who agreed, and to what.
    codes: HashMap<String, (String, Authorize)>,
    /// Each one's holder.
    tokens: HashMap<String, String>,
}

/// GitHub only recommends the last four. Here they are required.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Authorize {
    client_id: String,
    redirect_uri: String,
    state: String,
    code_challenge: String,
    code_challenge_method: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Exchange {
    client_id: String,
    client_secret: String,
    code: String,
    redirect_uri: String,
    code_verifier: String,
}

impl OAuth {
    pub fn holder(&self, token: Option<&str>) -> Result<String, Refusal> {
        let login = token.and_then(|token| self.tokens.get(token));
        login.cloned().ok_or_else(|| Refusal::new(401, "Bad credentials"))
    }

    /// A code works once. The error is GitHub's name for it.
    fn exchange(&mut self, given: &Exchange) -> Result<String, &'static str> {
        if given.client_id != App::Product.client_id() || given.client_secret != CLIENT_SECRET {
            return Err("incorrect_client_credentials");
        }
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&given.code_verifier));
        let grant = self.codes.remove(&given.code).filter(|(_, it)| it.code_challenge == challenge);
        let (login, asked) = grant.ok_or("bad_verification_code")?;
        if asked.redirect_uri != given.redirect_uri {
            return Err("redirect_uri_mismatch");
        }
        let token = format!("ghu_{}", random_hex(18));
        self.tokens.insert(token.clone(), login);
        Ok(token)
    }
}

pub(super) fn routes(hub: &Arc<Hub>) -> Router {
    Router::new()
        .route("/login/oauth/authorize", get(authorize))
        .route("/login/oauth/access_token", post(access_token))
        .with_state(Arc::clone(hub))
}

async fn authorize(
    State(hub): State<Arc<Hub>>,
    Query(asked): Query<Authorize>,
) -> Result<Redirect, Refusal> {
    let mut oauth = hub.oauth.lock();
    if asked.client_id != App::Product.client_id() {
        return Err(Refusal::not_found());
    }
    if !oauth.callbacks.contains(&asked.redirect_uri) || asked.code_challenge_method != "S256" {
        return Err(Refusal::new(400, "The callback is not the App's, or the method is not S256"));
    }
    let mut back = Url::parse_with_params(&asked.redirect_uri, [("state", &asked.state)])
        .expect("a callback is a URL");
    if let Some(login) = oauth.user.clone() {
        let code = random_hex(10);
        back.query_pairs_mut().append_pair("code", &code);
        oauth.codes.insert(code, (login, asked));
    } else {
        back.query_pairs_mut().append_pair("error", "access_denied");
    }
    Ok(Redirect::to(back.as_str()))
}

/// The status is always 200, and the body is a form unless JSON was asked for.
async fn access_token(
    State(hub): State<Arc<Hub>>,
    headers: HeaderMap,
    Json(given): Json<Exchange>,
) -> Response {
    let (name, value) = match hub.oauth.lock().exchange(&given) {
        Ok(token) => ("access_token", token),
        Err(error) => ("error", error.to_owned()),
    };
    if header(&headers, "accept") == Some("application/json") {
        Json(json!({ name: value })).into_response()
    } else {
        format!("{name}={value}").into_response()
    }
}
