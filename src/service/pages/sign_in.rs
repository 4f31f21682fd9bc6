//! Signing in and out. What a sign-in under way needs is in the browser, so any replica can finish it.

use std::time::Duration;

use axum::Form;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::http::header::REFRESH;
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;

use super::gate::Viewer;
use super::visit::{SESSION, Visit};
use crate::github::Error;
use crate::pages::SignInPage;
use crate::secrets;
use crate::text::{one_line, patterns};

/// Marks a browser that has signed in with GitHub, whose next session then begins without a click.
const RETURNING: &str = "returning";
const RETURNING_LIFE: Duration = Duration::from_hours(30 * 24);
/// As long as GitHub's code lasts.
const ATTEMPT_LIFE: Duration = Duration::from_mins(10);
const MAX_DESTINATION_BYTES: usize = 1_000;

patterns! {
    /// Being relative, it leads to no other site.
    OUR_PAGE = r"^runs([/?.][!-~]*)?$";
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Given {
    to: String,
    token: String,
    state: String,
    code: Option<String>,
    error: Option<String>,
}

pub async fn offer(visit: Visit, Query(given): Query<Given>) -> Response {
    page(&visit, &given.to, None)
}

/// The answer to a request for the page `to` by someone who is not signed in.
pub fn on_the_way_to(visit: &Visit, to: &str) -> Response {
    // Not a redirect, which the policy on forms would stop after a filter was sent.
    let onward = github_url(visit, to).filter(|_| visit.cookies.get(RETURNING).is_some());
    (onward.map(|url| [(REFRESH, format!("0; url={url}"))]), page(visit, to, None)).into_response()
}

pub async fn as_operator(visit: Visit, Form(given): Form<Given>) -> Response {
    let cookie = secrets::generate();
    match visit.pages.gate.operator(&given.token, &cookie) {
        Some(viewer) => begin_session(&visit, &cookie, &viewer, &given.to).await,
        None => {
            failure(&visit, StatusCode::FORBIDDEN, &given.to, "That is not the operator's token.")
        }
    }
}

pub async fn go_to_github(visit: Visit, Query(given): Query<Given>) -> Response {
    let Some(github) = &visit.pages.gate.github else { return page(&visit, &given.to, None) };
    let (state, verifier) = (secrets::generate(), secrets::generate());
    let attempt = format!("{verifier}.{}", BASE64_URL_SAFE_NO_PAD.encode(destination(&given.to)));
    // A cookie for each attempt, so that two tabs do not undo each other's.
    let cookie = visit.cookies.set(&attempt_cookie(&state), &attempt, ATTEMPT_LIFE);
    // Someone who turns back at GitHub must not be sent there again by every page.
    let cookies = AppendHeaders([cookie, visit.cookies.remove(RETURNING)]);
    (cookies, Redirect::to(&github.authorize_url(&state, &verifier))).into_response()
}

pub async fn back_from_github(visit: Visit, Query(given): Query<Given>) -> Response {
    let (gate, name) = (&visit.pages.gate, attempt_cookie(&given.state));
    let attempt = visit.cookies.get(&name).and_then(|attempt| attempt.split_once('.'));
    let (Some(github), Some((verifier, to))) = (&gate.github, attempt) else {
        let why = "That sign-in took too long, or was begun in another browser. Try again.";
        return failure(&visit, StatusCode::BAD_REQUEST, "", why);
    };
    let to = BASE64_URL_SAFE_NO_PAD.decode(to).unwrap_or_default();
    let (to, spent) = (String::from_utf8_lossy(&to), visit.cookies.remove(&name));
    let Some(code) = &given.code else {
        let why = refused(given.error.as_deref().unwrap_or("it sent no code"));
        return ([spent], failure(&visit, StatusCode::FORBIDDEN, &to, &why)).into_response();
    };
    match github.person(code, verifier).await {
        Ok(person) => {
            let viewer = gate.admit(person).await;
            let cookies = AppendHeaders([spent, visit.cookies.set(RETURNING, "1", RETURNING_LIFE)]);
            (cookies, begin_session(&visit, &secrets::generate(), &viewer, &to).await)
                .into_response()
        }
        Err(error) => {
            tracing::warn!("cannot sign someone in: {error}");
            let why = match error {
                Error::Refused { message, .. } => refused(&message),
                unavailable @ Error::Unavailable { .. } => format!("{unavailable}."),
            };
            ([spent], failure(&visit, StatusCode::BAD_GATEWAY, &to, &why)).into_response()
        }
    }
}

/// Another site's form sends no cookie, and so signs nobody out.
pub async fn sign_out(visit: Visit) -> Response {
    let back = Redirect::to(&format!("{}sign-in", visit.root));
    let Some(cookie) = visit.cookies.get(SESSION) else { return back.into_response() };
    match visit.pages.store.close_session(cookie).await {
        Ok(()) => (AppendHeaders([SESSION, RETURNING].map(|it| visit.cookies.remove(it))), back)
            .into_response(),
        Err(error) => visit.refuse(error.into(), None),
    }
}

async fn begin_session(visit: &Visit, cookie: &str, viewer: &Viewer, to: &str) -> Response {
    if let Err(error) = visit.pages.store.open_session(cookie, viewer, viewer.session_life()).await
    {
        return visit.refuse(error.into(), None);
    }
    tracing::info!(viewer = viewer.name(), "signed in");
    let onward = Redirect::to(&format!("{}{}", visit.root, destination(to)));
    // It outlasts the session, so that signing out still works then.
    ([visit.cookies.set(SESSION, cookie, RETURNING_LIFE)], onward).into_response()
}

fn refused(cause: &str) -> String {
    format!("GitHub did not sign you in: {}.", one_line(cause, 200))
}

fn failure(visit: &Visit, status: StatusCode, to: &str, why: &str) -> Response {
    (status, page(visit, to, Some(why))).into_response()
}

fn page(visit: &Visit, to: &str, refusal: Option<&str>) -> Response {
    let page = SignInPage { github_url: github_url(visit, to), to: destination(to), refusal };
    match page.html(&visit.frame(None)) {
        Ok(html) => Html(html).into_response(),
        Err(error) => visit.refuse(error.into(), None),
    }
}

/// At the public address, since GitHub comes back there and the attempt's cookie must be there too.
fn github_url(visit: &Visit, to: &str) -> Option<String> {
    let gate = &visit.pages.gate;
    let to: String = url::form_urlencoded::byte_serialize(destination(to).as_bytes()).collect();
    Some(
        gate.github.as_ref().and(gate.public_url.as_ref())?.at(&format!("/sign-in/github?to={to}")),
    )
}

fn destination(asked: &str) -> &str {
    if asked.len() <= MAX_DESTINATION_BYTES && OUR_PAGE.is_match(asked) { asked } else { "runs" }
}

fn attempt_cookie(state: &str) -> String {
    format!("attempt-{state}")
}
