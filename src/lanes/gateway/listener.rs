//! The gateway's port, which hands each request to the dispatch whose token it bears.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use axum::body::{Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

/// As much as any of the APIs takes.
const MAX_REQUEST_BYTES: usize = 32 << 20;

pub struct Listener {
    pub port: u16,
    lines: Lines,
    _server: JoinSet<std::io::Result<()>>,
}

/// By token.
#[derive(Clone, Default)]
struct Lines(Arc<Mutex<HashMap<String, mpsc::Sender<Incoming>>>>);

/// The requests that bear one token, which is void once this is dropped.
pub struct Calls {
    pub token: String,
    queue: mpsc::Receiver<Incoming>,
    lines: Lines,
}

pub struct Incoming {
    pub head: Parts,
    pub body: Bytes,
    caller: oneshot::Sender<Response>,
}

impl Listener {
    pub async fn start() -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let socket = socket.context("opening the model gateway on loopback")?;
        let (port, lines) = (socket.local_addr()?.port(), Lines::default());
        let socket = socket.tap_io(|connection| drop(connection.set_nodelay(true)));
        let mut server = JoinSet::new();
        server.spawn(
            axum::serve(socket, Router::new().fallback(take).with_state(lines.clone()))
                .into_future(),
        );
        Ok(Self { port, lines, _server: server })
    }

    pub fn open_line(&self) -> Calls {
        let token = format!("mini-ork-{}", uuid::Uuid::new_v4().simple());
        let (line, queue) = mpsc::channel(1);
        self.lines.lock().insert(token.clone(), line);
        Calls { token, queue, lines: self.lines.clone() }
    }
}

impl Lines {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Incoming>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn named_by(&self, headers: &HeaderMap) -> Option<mpsc::Sender<Incoming>> {
        ["authorization", "x-api-key", "x-goog-api-key"].into_iter().find_map(|name| {
            let token = headers.get(name)?.to_str().ok()?.rsplit(' ').next()?;
            self.lock().get(token).cloned()
        })
    }
}

impl Calls {
    pub async fn next(&mut self) -> Option<Incoming> {
        self.queue.recv().await
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        self.lines.lock().remove(&self.token);
    }
}

impl Incoming {
    pub fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }

    pub fn reply(self, response: Response) {
        // The caller is free to have hung up.
        self.caller.send(response).ok();
    }
}

async fn take(State(lines): State<Lines>, request: Request) -> Response {
    let void = || refusal(StatusCode::UNAUTHORIZED, "this is not the token of a running agent");
    let (head, body) = request.into_parts();
    // A body is read only once it is next in line, so a flood of calls takes no memory.
    let Some(line) = lines.named_by(&head.headers) else { return void() };
    let Ok(place) = line.reserve().await else { return void() };
    let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "the request is larger than 32 MiB");
    };
    let (caller, response) = oneshot::channel();
    place.send(Incoming { head, body, caller });
    response.await.unwrap_or_else(|_| void())
}

/// In a form that the clients of all the APIs read.
pub fn refusal(status: StatusCode, why: &str) -> Response {
    let message = format!("mini-ork's gateway: {why}");
    let error =
        json!({"type": "invalid_request_error", "code": status.as_u16(), "message": message});
    (status, Json(json!({"type": "error", "error": error}))).into_response()
}
