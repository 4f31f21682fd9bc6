//! Git over HTTP: authentication, then `git http-backend` as a CGI program.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::git;
use super::hub::{Hub, unknown_route};
use super::repository::Repository;
use super::site::App;
use crate::loopback::{credentials, header};
use crate::shared::Shared;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    AdvertiseRefs,
    Fetch,
    Push,
}

impl Service {
    const ALL: [Self; 3] = [Self::AdvertiseRefs, Self::Fetch, Self::Push];

    fn operation_id(self) -> &'static str {
        match self {
            Self::AdvertiseRefs => "git/advertise-refs",
            Self::Fetch => "git/fetch",
            Self::Push => "git/push",
        }
    }

    fn method(self) -> MethodFilter {
        if self == Self::AdvertiseRefs { MethodFilter::GET } else { MethodFilter::POST }
    }

    fn path(self) -> &'static str {
        match self {
            Self::AdvertiseRefs => "/info/refs",
            Self::Fetch => "/git-upload-pack",
            Self::Push => "/git-receive-pack",
        }
    }
}

pub(super) fn operation_ids() -> [&'static str; 3] {
    Service::ALL.map(Service::operation_id)
}

pub(super) fn routes(hub: &Arc<Hub>) -> Router {
    let mut router = super::lfs::routes();
    for service in Service::ALL {
        let handler = move |hub, path, head, body| serve(service, hub, path, head, body);
        let path = format!("/{{owner}}/{{repo}}{}", service.path());
        router = router.route(&path, on(service.method(), handler));
    }
    router.fallback(unknown_route).with_state(Arc::clone(hub))
}

async fn serve(
    service: Service,
    State(hub): State<Arc<Hub>>,
    Path((owner, name)): Path<(String, String)>,
    head: Parts,
    body: Bytes,
) -> Response {
    let full_name = format!("{owner}/{}", name.strip_suffix(".git").unwrap_or(&name));
    let method = head.method.clone();
    let admitted = hub
        .auth
        .verify_token(password(&head.headers).as_deref())
        .and_then(|reach| {
            let pushes = head.uri.to_string().contains("git-receive-pack");
            reach.permit(service.operation_id(), pushes)?;
            let public = hub.repository(&full_name).filter(|it| !pushes && it.lock().is_public);
            public.map_or_else(|| hub.reachable(&full_name, &reach), Ok)
        })
        .map(|repository| move || run_backend(service, &repository, &head, &body));
    hub.answer(service.operation_id(), method, admitted).await
}

pub(super) fn password(headers: &HeaderMap) -> Option<String> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(credentials(headers, "basic")?).ok()?);
    Some(pair.ok()?.strip_prefix("x-access-token:")?.to_owned())
}

fn run_backend(
    service: Service,
    repository: &Shared<Repository>,
    head: &Parts,
    body: &[u8],
) -> Response {
    // Held throughout, so that nobody sees a pushed branch ahead of its pull request.
    let mut repository = repository.lock();
    let passed_on = [
        ("CONTENT_TYPE", "content-type"),
        ("HTTP_CONTENT_ENCODING", "content-encoding"),
        ("HTTP_GIT_PROTOCOL", "git-protocol"),
    ]
    .into_iter()
    .filter_map(|(variable, name)| Some((variable, header(&head.headers, name)?)));

    let mut backend = repository.git.command();
    backend
        .args(["-c", "receive.hideRefs=refs/pull", "-c", "uploadpack.allowAnySHA1InWant=true"])
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", repository.git.dir())
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("REMOTE_USER", "x-access-token")
        .env("REQUEST_METHOD", head.method.as_str())
        .env("PATH_INFO", service.path())
        .env("QUERY_STRING", head.uri.query().unwrap_or_default())
        .env("CONTENT_LENGTH", body.len().to_string())
        .envs(passed_on);
    let output = git::feed(&mut backend, body);

    if service == Service::Push {
        repository.follow_branches(&App::Product.login());
    }
    cgi_response(&output.stdout)
}

fn cgi_response(output: &[u8]) -> Response {
    const BLANK_LINE: &[u8] = b"\r\n\r\n";

    let end_of_head = output
        .windows(BLANK_LINE.len())
        .position(|window| window == BLANK_LINE)
        .expect("git http-backend writes headers");
    let head = String::from_utf8_lossy(&output[..end_of_head]);
    let mut response = Response::builder();
    for (name, value) in head.lines().filter_map(|line| line.split_once(": ")) {
        response = match name {
            "Status" => response.status(&value[..3]),
            _ => response.header(name, value),
        };
    }
    let body = output[end_of_head + BLANK_LINE.len()..].to_vec();
    response.body(Body::from(body)).expect("git http-backend writes valid headers")
}
