//! The REST and GraphQL API: routing, authentication and the checks against the schemas.

mod apps;
mod checks;
mod exchange;
mod git_data;
mod graphql;
mod issues;
mod pulls;
mod repos;
mod users;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::header::LOCATION;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on, post};
use serde_json::{Value, json};

use self::exchange::{Answer, Outcome, Request};
use super::auth::Reach;
use super::hub::{Hub, unknown_route};
use super::refusal::Refusal;
use super::repository::Repository;
use super::schema;
use crate::loopback::{credentials, header};

#[derive(Clone, Copy)]
enum Handler {
    Anyone(fn(&Hub, &Request) -> Outcome),
    /// Called with an installation token.
    Installation(fn(&Hub, &Request) -> Outcome),
    /// Called with the App's JWT.
    App(fn(&Hub, &Request) -> Outcome),
    /// Called with a user access token, and so given a login.
    User(fn(&Hub, &str, &Request) -> Outcome),
    /// Called with an installation token that reaches the repository in the path.
    Repo(fn(&mut Repository, &Request) -> Outcome),
}

/// By GitHub's operation id. Methods and paths come from its published description.
const OPERATIONS: &[(&str, Handler)] = &[
    ("actions/download-job-logs-for-workflow-run", Handler::Repo(checks::job_log)),
    ("apps/create-from-manifest", Handler::Anyone(apps::convert_manifest)),
    ("apps/create-installation-access-token", Handler::App(apps::create_token)),
    ("apps/get-authenticated", Handler::App(apps::get)),
    ("apps/get-repo-installation", Handler::App(apps::installation)),
    ("apps/list-installation-repos-for-authenticated-user", Handler::User(users::repositories)),
    ("apps/list-installations", Handler::App(apps::list_installations)),
    ("apps/list-installations-for-authenticated-user", Handler::User(users::installations)),
    ("apps/list-repos-accessible-to-installation", Handler::Installation(apps::list_repositories)),
    ("checks/create", Handler::Repo(checks::create)),
    ("checks/list-for-ref", Handler::Repo(checks::list)),
    ("checks/list-suites-for-ref", Handler::Repo(checks::list_suites)),
    ("checks/update", Handler::Repo(checks::update)),
    ("git/create-commit", Handler::Repo(git_data::create_commit)),
    ("issues/create-comment", Handler::Repo(issues::create_comment)),
    ("issues/get", Handler::Repo(issues::get)),
    ("issues/list-comments", Handler::Repo(issues::list_comments)),
    ("issues/list-events", Handler::Repo(issues::list_events)),
    ("issues/list-for-repo", Handler::Repo(issues::list)),
    ("issues/update-comment", Handler::Repo(issues::update_comment)),
    ("pulls/create", Handler::Repo(pulls::create)),
    ("pulls/get", Handler::Repo(pulls::get)),
    ("pulls/list", Handler::Repo(pulls::list)),
    ("pulls/list-review-comments", Handler::Repo(pulls::list_remarks)),
    ("pulls/list-reviews", Handler::Repo(pulls::list_reviews)),
    ("pulls/merge", Handler::Repo(pulls::merge)),
    ("pulls/update", Handler::Repo(pulls::update)),
    ("repos/compare-commits", Handler::Repo(git_data::compare)),
    ("repos/get", Handler::Repo(repos::get)),
    ("repos/get-branch-rules", Handler::Repo(git_data::branch_rules)),
    ("repos/get-collaborator-permission-level", Handler::Repo(repos::permission)),
    ("repos/get-combined-status-for-ref", Handler::Repo(repos::combined_status)),
    ("users/get-authenticated", Handler::User(users::get)),
];

pub(super) fn operation_ids() -> impl Iterator<Item = &'static str> {
    OPERATIONS.iter().map(|(id, _)| *id).chain([graphql::OPERATION_ID, graphql::QUERY_ID])
}

pub(super) fn routes(hub: &Arc<Hub>) -> Router {
    let mut router = Router::new().route("/graphql", post(graphql::serve));
    for &(id, handler) in OPERATIONS {
        let published = schema::operation(id);
        let method: Method = published.method.parse().expect("the method is standard");
        let filter = MethodFilter::try_from(method.clone()).expect("the method is standard");
        let serve = move |State(hub): State<Arc<Hub>>,
                          Path(path): Path<HashMap<String, String>>,
                          Query(query): Query<BTreeMap<String, String>>,
                          uri: Uri,
                          headers: HeaderMap,
                          body: Bytes| async move {
            let url = format!("{}{}", hub.site.api_url, uri.path());
            let request = Request { url, path, query, body: parse_body(&body) };
            let admitted = handler.admit(&hub, &headers).map(|reach| {
                let call = Admitted { hub: Arc::clone(&hub), id, handler, reach, request };
                move || call.respond()
            });
            hub.answer(id, method, admitted).await
        };
        router = router
            .route(&published.path.replace("{base}...{head}", "{basehead}"), on(filter, serve));
    }
    router
        .fallback(unknown_route)
        .method_not_allowed_fallback(unknown_route)
        .with_state(Arc::clone(hub))
}

/// The same API where Enterprise Server has it.
pub(super) fn enterprise_routes(hub: &Arc<Hub>) -> Router {
    let graphql = Router::new().route("/api/graphql", post(graphql::serve));
    graphql.fallback(unknown_route).with_state(Arc::clone(hub)).nest("/api/v3", routes(hub))
}

/// What is not JSON becomes a string, which no request schema accepts.
fn parse_body(body: &[u8]) -> Value {
    if body.is_empty() {
        return json!({});
    }
    serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into())
}

impl Handler {
    fn admit(self, hub: &Hub, headers: &HeaderMap) -> Result<Reach, Refusal> {
        match self {
            Self::App(_) => {
                require_user_agent(headers)?;
                hub.auth.verify_jwt(credentials(headers, "bearer")).map(|()| Reach::All)
            }
            Self::Anyone(_) => require_user_agent(headers).map(|()| Reach::All),
            Self::User(_) => {
                require_user_agent(headers)?;
                hub.oauth.lock().holder(credentials(headers, "bearer")).map(Reach::User)
            }
            Self::Installation(_) | Self::Repo(_) => admit_installation(hub, headers),
        }
    }
}

fn admit_installation(hub: &Hub, headers: &HeaderMap) -> Result<Reach, Refusal> {
    require_user_agent(headers)?;
    hub.auth.verify_token(credentials(headers, "bearer").or_else(|| credentials(headers, "token")))
}

fn require_user_agent(headers: &HeaderMap) -> Result<(), Refusal> {
    let missing = || Refusal::new(403, "Please make sure your request has a User-Agent header");
    header(headers, "user-agent").map(drop).ok_or_else(missing)
}

/// An authenticated REST call.
struct Admitted {
    hub: Arc<Hub>,
    id: &'static str,
    handler: Handler,
    reach: Reach,
    request: Request,
}

impl Admitted {
    /// Leads a request for a repository's former name to its new one.
    fn redirection(&self) -> Option<Response> {
        let Request { url, path, query, .. } = &self.request;
        let named = format!("{}/{}", path.get("owner")?, path.get("repo")?);
        let current = self.hub.repository(&named)?.lock().full_name();
        let status = if schema::operation(self.id).method == "GET" { 301 } else { 307 };
        let moved =
            reqwest::Url::parse_with_params(&url.replacen(&named, &current, 1), query).ok()?;
        let refusal = Refusal::new(status, "Moved Permanently");
        (current != named).then(|| ([(LOCATION, moved.to_string())], refusal).into_response())
    }

    fn respond(self) -> Response {
        if let Some(redirection) = self.redirection() {
            return redirection;
        }
        let outcome = self.check_request().and_then(|()| self.handle());
        let mut answer = outcome.unwrap_or_else(Answer::from);
        let problems = match schema::operation(self.id).responses.get(&answer.status.as_u16()) {
            Some(schema) => schema.complete(&mut answer.body),
            None if answer.status.is_success() && !answer.body.is_string() => {
                vec![format!("{} is not listed", answer.status)]
            }
            // The description lists only some of an operation's errors.
            None => Vec::new(),
        };
        self.hub.site.report(&format!("{} response", self.id), &problems);
        answer.into_response()
    }

    fn check_request(&self) -> Result<(), Refusal> {
        let published = schema::operation(self.id);
        let unknown = self.request.query.keys().filter(|name| !published.query.contains(name));
        let problems: Vec<_> = unknown
            .map(|name| format!("unknown query parameter `{name}`"))
            .chain(published.request.iter().flat_map(|schema| schema.problems(&self.request.body)))
            .collect();
        if problems.is_empty() {
            return Ok(());
        }
        self.hub.site.report(&format!("{} request", self.id), &problems);
        Err(Refusal::new(422, format!("Invalid request.\n\n{}", problems.join("\n"))))
    }

    fn handle(&self) -> Outcome {
        let Self { hub, request, reach, .. } = self;
        match self.handler {
            Handler::Anyone(handle) | Handler::Installation(handle) | Handler::App(handle) => {
                handle(hub, request)
            }
            Handler::User(handle) => match reach {
                Reach::User(login) => handle(hub, login, request),
                _ => Err(Refusal::new(403, "Resource not accessible by integration")),
            },
            Handler::Repo(handle) => {
                let full_name = format!("{}/{}", request.path["owner"], request.path["repo"]);
                reach.permit(self.id, schema::operation(self.id).method != "GET")?;
                handle(&mut hub.reachable(&full_name, reach)?.lock(), request)
            }
        }
    }
}
