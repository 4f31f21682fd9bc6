//! An HTTP server on a free loopback port.

use std::net::Ipv4Addr;
use std::thread::{self, JoinHandle};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::HeaderMap;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

/// A port that is ours but not yet served, so that the routes can know their own URL.
pub(crate) struct Port(TcpListener);

impl Port {
    pub(crate) async fn bind() -> Self {
        Self(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a loopback port is free"))
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().expect("a bound socket has an address"))
    }

    pub(crate) fn serve(self, routes: Router) -> Background {
        let listener = self.0.into_std().expect("the socket can change runtimes");
        Background::spawn(async move {
            let listener = TcpListener::from_std(listener).expect("the socket can change runtimes");
            let routes = routes.layer(DefaultBodyLimit::disable());
            axum::serve(listener, routes).await.expect("the server runs until it is dropped");
        })
    }
}

/// A task with a thread and runtime of its own, so that a test may block on a client without
/// starving the server. Dropping it ends the task and every connection, stalled ones included.
pub(crate) struct Background {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Background {
    pub(crate) fn spawn(task: impl Future<Output = ()> + Send + 'static) -> Self {
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime starts").block_on(async {
                tokio::select! {
                    () = task => {}
                    _ = stopped => {}
                }
            });
        });
        Self { running: Some((stop, thread)) }
    }
}

impl Drop for Background {
    /// Waits for the thread, which may hold the last handle to a temporary directory.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic on that thread has already been printed.
            let _ = thread.join();
        }
    }
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// What follows `scheme` in the `Authorization` header.
pub(crate) fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = header(headers, "authorization")?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(credentials)
}
