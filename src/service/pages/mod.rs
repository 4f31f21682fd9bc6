//! The routes of the evidence pages. All but those for signing in only read.

mod cookies;
mod gate;
mod sign_in;
mod visit;

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{DefaultBodyLimit, Path, RawQuery};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};

use self::gate::Gate;
use self::visit::{Guest, Refusal};
use crate::config::{AppSettings, Environment, Home, OperatorToken, PublicUrl};
use crate::github::Server;
use crate::pages::{ListPage, POLICY, RunPage};
use crate::store::{RunId, Store};

const MAX_FORM_BYTES: usize = 8 << 10;

pub struct Pages {
    store: Store,
    gate: Gate,
}

impl Pages {
    /// Logs how to get in.
    pub fn open(
        settings: &AppSettings,
        store: &Store,
        home: &Home,
        env: &Environment,
    ) -> Result<Self> {
        let operator = OperatorToken::find_or_create(env, home)?;
        let others = match settings.web.client {
            Some(_) => "others sign in with GitHub",
            None => "docs/pages.md says how to let others sign in",
        };
        tracing::info!(
            "/runs opens with the operator's token, which is in {}; {others}",
            operator.source
        );
        Ok(Self {
            store: store.clone(),
            gate: Gate::new(settings, Server::from_env(env)?, operator)?,
        })
    }

    pub(super) fn router(self) -> Router {
        Router::new()
            .route("/", get(async || Redirect::to("runs")))
            .route("/runs/", get(async || Redirect::to("../runs")))
            .route("/runs", get(list))
            .route("/runs.json", get(list))
            .route("/runs/{run}", get(show))
            .route("/runs/{run}/files/{*path}", get(file))
            .route("/sign-in", get(sign_in::offer).post(sign_in::as_operator))
            .route("/sign-in/github", get(sign_in::go_to_github))
            .route(PublicUrl::CALLBACK, get(sign_in::back_from_github))
            .route("/sign-out", post(sign_in::sign_out))
            .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
            .layer(map_response(guarded))
            .with_state(Arc::new(self))
    }
}

async fn guarded(response: Response) -> impl IntoResponse {
    let fixed = [
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "same-origin"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (fixed, [(CONTENT_SECURITY_POLICY, format!("{}; frame-ancestors 'none'", *POLICY))], response)
}

async fn list(guest: Guest, RawQuery(query): RawQuery) -> Response {
    let answer = async {
        let (pages, query) =
            (&guest.visit.pages, query.unwrap_or_default().parse().map_err(Refusal::BadQuery)?);
        let (readable, server) = (guest.viewer.readable(), pages.gate.server());
        let page = ListPage::load(&pages.store, &readable, query, server).await?;
        guest.visit.show(&page, || page.html(&guest.frame()))
    };
    guest.or_refusal(answer.await)
}

async fn show(guest: Guest, Path(run): Path<String>) -> Response {
    let answer = async {
        let page = run_page(&guest, run.strip_suffix(".json").unwrap_or(&run)).await?;
        guest.visit.show(&page, || page.html(Some(&guest.frame())))
    };
    guest.or_refusal(answer.await)
}

async fn file(guest: Guest, Path((run, path)): Path<(String, String)>) -> Response {
    let answer = async {
        let content = run_page(&guest, &run).await?.file(&path).await?.ok_or(Refusal::NotFound)?;
        Ok(([(CONTENT_TYPE, "text/plain; charset=utf-8")], content).into_response())
    };
    guest.or_refusal(answer.await)
}

/// A run that is hidden from `guest` takes the same one query, and gets the same answer, as none.
async fn run_page(guest: &Guest, run: &str) -> Result<RunPage, Refusal> {
    let Pages { store, gate } = &*guest.visit.pages;
    let id: RunId = run.parse().map_err(|_| Refusal::NotFound)?;
    if !guest
        .viewer
        .readable()
        .include(store.thread_of(&id).await?.map(|thread| thread.repository_id))
    {
        return Err(Refusal::NotFound);
    }
    let run = store.find_run(&id).await?.ok_or(Refusal::NotFound)?;
    Ok(RunPage::load(store, &run, guest.viewer.audience(), gate.server()).await?)
}
