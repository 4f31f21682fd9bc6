//! The REST and GraphQL API: routing, authentication and the checks against the schemas.

mod apps;
mod checks;
mod exchange;
mod graphql;
mod issues;
mod pulls;
mod repos;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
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
    /// Called with the App's JWT.
    App(fn(&Hub, &Request) -> Outcome),
    /// Called with an installation token that reaches the repository in the path.
    Repo(fn(&mut Repository, &Request) -> Outcome),
}

/// By GitHub's operation id. Methods and paths come from its published description.
const OPERATIONS: [(&str, Handler); 17] = [
    ("apps/create-installation-access-token", Handler::App(apps::create_token)),
    ("apps/get-authenticated", Handler::App(apps::get)),
    ("checks/create", Handler::Repo(checks::create)),
    ("checks/list-for-ref", Handler::Repo(checks::list)),
    ("checks/update", Handler::Repo(checks::update)),
    ("issues/create-comment", Handler::Repo(issues::create_comment)),
    ("issues/get", Handler::Repo(issues::get)),
    ("issues/list-comments", Handler::Repo(issues::list_comments)),
    ("issues/update-comment", Handler::Repo(issues::update_comment)),
    ("pulls/create", Handler::Repo(pulls::create)),
    ("pulls/get", Handler::Repo(pulls::get)),
    ("pulls/list", Handler::Repo(pulls::list)),
    ("pulls/merge", Handler::Repo(pulls::merge)),
    ("pulls/update", Handler::Repo(pulls::update)),
    ("repos/get", Handler::Repo(repos::get)),
    ("repos/get-collaborator-permission-level", Handler::Repo(repos::permission)),
    ("repos/get-combined-status-for-ref", Handler::Repo(repos::combined_status)),
];

pub(super) fn operation_ids() -> impl Iterator<Item = &'static str> {
    OPERATIONS.into_iter().map(|(id, _)| id).chain([graphql::OPERATION_ID])
}

pub(super) fn routes(hub: &Arc<Hub>) -> Router {
    let mut router = Router::new().route("/graphql", post(graphql::serve));
    for (id, handler) in OPERATIONS {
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
        router = router.route(&published.path, on(filter, serve));
    }
    router
        .fallback(unknown_route)
        .method_not_allowed_fallback(unknown_route)
        .with_state(Arc::clone(hub))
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
            Self::Repo(_) => admit_installation(hub, headers),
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
    fn respond(self) -> Response {
        let outcome = self.check_request().and_then(|()| self.handle());
        let mut answer = outcome.unwrap_or_else(Answer::from);
        let problems = match schema::operation(self.id).responses.get(&answer.status.as_u16()) {
            Some(schema) => schema.complete(&mut answer.body),
            None if answer.status.is_success() => vec![format!("{} is not listed", answer.status)],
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
            Handler::App(handle) => handle(hub, request),
            Handler::Repo(handle) => {
                let full_name = format!("{}/{}", request.path["owner"], request.path["repo"]);
                handle(&mut hub.reachable(&full_name, reach)?.lock(), request)
            }
        }
    }
}
