//! `/healthz`, `/readyz` and `/metrics`. None of them says anything of a repository.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use secrecy::{ExposeSecret, SecretString};
use tokio_util::sync::CancellationToken;

use super::Upkeep;
use super::http::header;
use super::metrics::{self, Metrics};
use crate::store::Store;
use crate::text::digest;

/// A probe is told of a silent database before it gives up itself.
const DATABASE_TIME_LIMIT: Duration = Duration::from_secs(3);

pub struct Health {
    pub store: Store,
    pub metrics: Arc<Metrics>,
    pub metrics_token: Option<SecretString>,
    pub draining: CancellationToken,
    /// Set where a process that can start no run is of no use.
    pub upkeep: Option<Upkeep>,
}

pub fn router(health: Health) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(measure))
        .with_state(Arc::new(health))
}

async fn readiness(State(health): State<Arc<Health>>) -> (StatusCode, &'static str) {
    let is_full = |upkeep: &Upkeep| !upkeep.has_room().is_ok_and(|has_room| has_room);
    let ping = tokio::time::timeout(DATABASE_TIME_LIMIT, health.store.ping());
    let obstacle = if health.draining.is_cancelled() {
        "draining\n"
    } else if health.upkeep.as_ref().is_some_and(is_full) {
        "the disk is below its floor\n"
    } else if !matches!(ping.await, Ok(Ok(()))) {
        "the database does not answer\n"
    } else {
        return (StatusCode::OK, "ready\n");
    };
    (StatusCode::SERVICE_UNAVAILABLE, obstacle)
}

async fn measure(State(health): State<Arc<Health>>, headers: HeaderMap) -> Response {
    let given = header(&headers, AUTHORIZATION.as_str()).split_once(' ');
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // Digests are compared, so that the time it takes says nothing of the token.
    if let Some(token) = &health.metrics_token
        && given.map(|(_, given)| digest(given)) != Some(digest(token.expose_secret()))
    {
        let advice = "send MINI_ORK_METRICS_TOKEN as a bearer token\n";
        return (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], advice).into_response();
    }
    match health.metrics.render().await {
        Ok(text) => ([(CONTENT_TYPE, metrics::MEDIA_TYPE)], text).into_response(),
        Err(error) => {
            tracing::error!("cannot give the metrics: {error:#}");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}
