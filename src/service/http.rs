//! `POST /webhook`

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use secrecy::ExposeSecret;
use tokio::sync::Semaphore;

use super::Door;
use super::intake::Intake;
use super::metrics::Metrics;
use crate::bot::Found;
use crate::github::webhook;

/// A body must be held whole before its signature can be checked, so large ones take turns.
const LARGE_BODY_BYTES: usize = 512 << 10;
const LARGE_BODIES_AT_ONCE: usize = 4;
/// GitHub itself gives up sooner.
const BODY_TIME_LIMIT: Duration = Duration::from_secs(30);

struct Reception {
    door: Door,
    intake: Intake,
    metrics: Arc<Metrics>,
    large_bodies: Semaphore,
}

type Answer = (StatusCode, Cow<'static, str>);

pub fn router(door: Door, intake: Intake, metrics: Arc<Metrics>) -> Router {
    let large_bodies = Semaphore::new(LARGE_BODIES_AT_ONCE);
    Router::new()
        .route("/webhook", post(answer).layer(DefaultBodyLimit::max(webhook::MAX_BYTES)))
        .with_state(Arc::new(Reception { door, intake, metrics, large_bodies }))
}

async fn answer(State(reception): State<Arc<Reception>>, request: Request) -> Answer {
    let (Ok(answer) | Err(answer)) = receive(&reception, request).await;
    reception.metrics.count_webhook(answer.0);
    answer
}

/// Answers 2xx only once the webhook is on disk, or is known to need nothing.
async fn receive(reception: &Reception, request: Request) -> Result<Answer, Answer> {
    let Reception { door, intake, large_bodies, .. } = reception;
    let headers = request.headers().clone();
    let read = async {
        let is_small = header(&headers, CONTENT_LENGTH.as_str())
            .parse()
            .is_ok_and(|bytes: usize| bytes <= LARGE_BODY_BYTES);
        let _turn = if is_small { None } else { large_bodies.acquire().await.ok() };
        Bytes::from_request(request, &()).await.map_err(|refusal| match refusal.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                (status, "the body is over the limit of 25 MB\n".into())
            }
            status => (status, refusal.body_text().into()),
        })
    };
    let too_slow = |_| (StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time\n".into());
    let body = tokio::time::timeout(BODY_TIME_LIMIT, read).await.map_err(too_slow)??;

    if !webhook::is_signed(
        door.webhook_secret.expose_secret().as_bytes(),
        header(&headers, "x-hub-signature-256"),
        &body,
    ) {
        return Err((StatusCode::UNAUTHORIZED, "X-Hub-Signature-256 does not match; the App's webhook secret must be MINI_ORK_WEBHOOK_SECRET\n".into()));
    }
    let malformed =
        |error| (StatusCode::BAD_REQUEST, format!("the payload is malformed: {error}\n").into());
    let notice = webhook::parse(header(&headers, "x-github-event"), &payload(&headers, &body))
        .map_err(malformed)?;
    let for_the_app = notice.filter(|notice| notice.repository.installation.is_some());
    let Some(found) = for_the_app.and_then(|notice| Found::in_payload(notice, &body)) else {
        return Ok((StatusCode::OK, "nothing to do\n".into()));
    };
    if !door.owners.include(&found.notice.repository.full_name) {
        tracing::debug!(repository = found.notice.repository.full_name, "not an allowed owner");
        return Ok((StatusCode::OK, "this owner is not in the service's allowed_owners\n".into()));
    }
    let stored = found.to_stored().map_err(malformed)?;
    if intake.store(stored).await {
        Ok((StatusCode::ACCEPTED, "stored\n".into()))
    } else {
        Err((
            StatusCode::SERVICE_UNAVAILABLE,
            "cannot store the webhook; redeliver it later\n".into(),
        ))
    }
}

/// An App's webhook can be set to send its JSON as a field of a form.
fn payload<'a>(headers: &HeaderMap, body: &'a [u8]) -> Cow<'a, [u8]> {
    let is_form =
        header(headers, CONTENT_TYPE.as_str()).starts_with("application/x-www-form-urlencoded");
    let field = is_form
        .then(|| url::form_urlencoded::parse(body).find(|(name, _)| name == "payload"))
        .flatten();
    field.map_or(body.into(), |(_, json)| json.into_owned().into_bytes().into())
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
