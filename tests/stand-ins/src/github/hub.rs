//! The state behind both servers, and the path that every call takes.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};

use super::auth::{Auth, Reach};
use super::fault::Fault;
use super::oauth::OAuth;
use super::refusal::Refusal;
use super::repository::Repository;
use super::site::Site;
use crate::shared::Shared;

/// One request that the stand-in received.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub operation_id: &'static str,
    pub method: Method,
    /// `None` for a call left unanswered by [`Fault::Stall`].
    pub status: Option<u16>,
}

pub(super) struct Hub {
    pub site: Arc<Site>,
    pub auth: Auth,
    pub oauth: Shared<OAuth>,
    /// By `owner/name`.
    pub repositories: Shared<BTreeMap<String, Shared<Repository>>>,
    /// By operation id.
    pub faults: Shared<HashMap<String, VecDeque<Fault>>>,
    pub calls: Shared<Vec<Call>>,
}

impl Hub {
    pub fn new(site: Site) -> Self {
        Self {
            site: Arc::new(site),
            auth: Auth::generate(),
            oauth: Shared::default(),
            repositories: Shared::default(),
            faults: Shared::default(),
            calls: Shared::default(),
        }
    }

    pub fn repository(&self, full_name: &str) -> Option<Shared<Repository>> {
        self.repositories.lock().get(full_name).cloned()
    }

    /// GitHub does not admit that a repository beyond a token's reach exists.
    pub fn reachable(&self, full_name: &str, reach: &Reach) -> Result<Shared<Repository>, Refusal> {
        self.repository(full_name)
            .filter(|it| reach.includes(full_name) || reach.includes(&it.lock().full_name()))
            .ok_or_else(Refusal::not_found)
    }

    /// Does the work of an admitted call, subject to any fault that awaits it, and logs the call.
    pub async fn answer(
        &self,
        operation_id: &'static str,
        method: Method,
        admitted: Result<impl FnOnce() -> Response + Send + 'static, Refusal>,
    ) -> Response {
        let admitted = admitted.map(|work| (work, self.take_fault(operation_id)));
        let calls = self.calls.clone();
        // Work on a blocking thread is finished and logged even if the client hangs up.
        let answered = tokio::task::spawn_blocking(move || {
            let response = match admitted {
                Ok((work, None)) => Some(work()),
                Ok((work, Some(fault))) => fault.spoil(work),
                Err(refusal) => Some(refusal.into_response()),
            };
            let status = response.as_ref().map(|response| response.status().as_u16());
            let mut calls = calls.lock();
            calls.push(Call { operation_id, method, status });
            response.map(|response| (quota_after(calls.len()), response).into_response())
        });
        match answered.await {
            Ok(Some(response)) => response,
            Ok(None) => std::future::pending().await,
            Err(panic) => {
                self.site.report(operation_id, &[format!("the stand-in broke: {panic}")]);
                Refusal::new(500, "Server Error").into_response()
            }
        }
    }

    fn take_fault(&self, operation_id: &str) -> Option<Fault> {
        self.faults.lock().get_mut(operation_id)?.pop_front()
    }
}

/// Every call counts against one allowance, which is only reported and never runs out.
fn quota_after(calls: usize) -> [(&'static str, String); 3] {
    const LIMIT: usize = 5000;
    [
        ("x-ratelimit-limit", LIMIT.to_string()),
        ("x-ratelimit-remaining", (LIMIT - calls % LIMIT).to_string()),
        ("x-ratelimit-reset", (jiff::Timestamp::now().as_second() + 3600).to_string()),
    ]
}

pub(super) async fn unknown_route(
    State(hub): State<Arc<Hub>>,
    method: Method,
    uri: Uri,
) -> Refusal {
    hub.site.report("unknown route", &[format!("{method} {uri}")]);
    Refusal::not_found()
}
