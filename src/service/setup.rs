//! `/setup`: creating the App. It is served only while there is none, to whoever has the link.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{Query, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, REFERRER_POLICY};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use minijinja::context;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::http::header;
use crate::config::{AppSettings, Home, KeptWeb, PublicUrl};
use crate::github::Server;
use crate::github::manifest;
use crate::text::digest;

pub struct Setup {
    home: Home,
    server: Server,
    token: String,
    /// As the form last had it. Held while an App is stored, so that the link makes only one.
    public_url: Mutex<Option<PublicUrl>>,
    done: CancellationToken,
}

type Parameters = Query<HashMap<String, String>>;
type Refusal = (StatusCode, String);

impl Setup {
    pub fn new(
        home: Home,
        server: Server,
        public_url: Option<PublicUrl>,
        stop: &CancellationToken,
    ) -> Self {
        let token = uuid::Uuid::new_v4().simple().to_string();
        Self { home, server, token, public_url: public_url.into(), done: stop.child_token() }
    }

    pub fn path(&self) -> String {
        format!("/setup?token={}", self.token)
    }

    /// Serves until the App is stored, or the service is stopped.
    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let done = self.done.clone();
        let routes = Router::new()
            .route("/setup", get(offer))
            .route("/setup/created", get(keep))
            .route("/healthz", get("ok\n"))
            .fallback((
                StatusCode::SERVICE_UNAVAILABLE,
                "the App is not set up; the service's log has the link\n",
            ));
        let server = axum::serve(listener, routes.with_state(Arc::new(self)));
        Ok(server.with_graceful_shutdown(done.cancelled_owned()).await?)
    }

    /// Digests are compared, so that the time it takes says nothing of the token.
    fn admit(&self, token: Option<&String>) -> Result<(), Refusal> {
        if token.is_some_and(|token| digest(token) == digest(&self.token))
            && !self.done.is_cancelled()
        {
            return Ok(());
        }
        Err((
            StatusCode::FORBIDDEN,
            "open the link that `mini-ork serve` printed when it started\n".to_owned(),
        ))
    }
}

async fn offer(
    State(setup): State<Arc<Setup>>,
    Query(given): Parameters,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    setup.admit(given.get("token"))?;
    let given = |name| given.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
    let address = |text: &str| {
        PublicUrl::parse(text).ok_or((
            StatusCode::BAD_REQUEST,
            "the address must start with https:// or http://, and have no query\n".to_owned(),
        ))
    };
    let (origin, org) = (address(&origin(&headers))?, given("org"));
    let mut chosen = setup.public_url.lock().await;
    *chosen = given("url").map(address).transpose()?.or(chosen.take());
    let url = chosen.clone().unwrap_or_else(|| origin.clone());
    let page = minijinja::Environment::new().render_named_str(
        "setup.html",
        include_str!("setup.html"),
        context! {
            is_local => matches!(url.as_url().host_str(), Some("localhost" | "127.0.0.1" | "[::1]" | "0.0.0.0")),
            action => manifest::form_url(&setup.server, org, &setup.token),
            manifest => manifest::manifest(&url, &origin.at("/setup/created")).to_string(),
            url => url.at(""),
            org => org.unwrap_or_default(),
            token => setup.token.as_str(),
        },
    );
    let page = page.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
    let headers = [
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
        (CONTENT_SECURITY_POLICY, policy),
    ];
    Ok((headers, Html(page)).into_response())
}

/// GitHub sends the browser here with a code, which buys the App's secrets once.
async fn keep(
    State(setup): State<Arc<Setup>>,
    Query(given): Parameters,
    headers: HeaderMap,
) -> Result<Redirect, Refusal> {
    let chosen = setup.public_url.lock().await;
    setup.admit(given.get("state"))?;
    let code =
        given.get("code").ok_or((StatusCode::BAD_REQUEST, "GitHub sent no code\n".to_owned()))?;
    let app = manifest::convert(&setup.server, code).await.map_err(|error| {
        (
            StatusCode::BAD_GATEWAY,
            format!("{error}\nA code lasts an hour. Open the set-up link to start again.\n"),
        )
    })?;
    let web = KeptWeb {
        public_url: chosen.clone().or_else(|| PublicUrl::parse(&origin(&headers))),
        client_id: Some(app.client_id),
        client_secret: Some(app.client_secret),
    };
    AppSettings::keep(&setup.home, app.id, &app.pem, &app.webhook_secret, &app.owner.login, web)
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n")))?;
    setup.done.cancel();
    Ok(Redirect::to(&format!("{}/installations/new", app.html_url)))
}

/// Where the browser is.
fn origin(headers: &HeaderMap) -> String {
    let scheme = if header(headers, "x-forwarded-proto") == "https" { "https" } else { "http" };
    format!("{scheme}://{}", header(headers, HOST.as_str()))
}
