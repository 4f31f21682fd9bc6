//! An HTTP proxy that connects to allowed hosts only, and adds private registries' credentials.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, HeaderMap};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::Egress;
use super::hosts::{Hosts, authority};

const MAX_REFUSED_HOSTS: usize = 20;
/// These describe one connection, and `host` must be the host that was allowed.
const NOT_PASSED_ON: &[&str] = &[
    "connection",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub struct Proxy {
    pub hosts: Hosts,
    pub registries: BTreeMap<String, TlsAcceptor>,
    pub egress: Egress,
}

/// The first few hosts that a command asked for in vain.
#[derive(Default)]
pub struct Refused(Mutex<BTreeSet<String>>);

/// What a connection turns into once its `CONNECT` is answered.
enum Tunnel<'a> {
    Blind(TcpStream),
    Registry(&'a TlsAcceptor, String),
}

impl Refused {
    fn add(&self, authority: String) {
        let mut hosts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if hosts.len() < MAX_REFUSED_HOSTS {
            hosts.insert(authority);
        }
    }

    pub fn list(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}

impl Proxy {
    pub async fn serve(&self, client: UnixStream, refused: &Refused) -> Result<()> {
        let (opened, mut tunnels) = tokio::sync::mpsc::unbounded_channel();
        let answer = service_fn(|request| async {
            let (response, tunnel) = self.answer(request, refused).await;
            tunnel.map(|tunnel| opened.send(tunnel).ok());
            Ok::<_, Infallible>(response)
        });
        http1::Builder::new()
            .serve_connection(TokioIo::new(client), answer)
            .with_upgrades()
            .await?;

        let Ok((upgrade, tunnel)) = tunnels.try_recv() else { return Ok(()) };
        let mut client = TokioIo::new(upgrade.await?);
        match tunnel {
            Tunnel::Blind(mut server) => {
                tokio::io::copy_bidirectional(&mut client, &mut server).await?;
            }
            Tunnel::Registry(acceptor, authority) => {
                let answer = service_fn(|request: Request<Incoming>| async {
                    let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
                    let url = format!("https://{authority}/{}", path.trim_start_matches('/'));
                    anyhow::Ok(
                        self.forward(request, url.parse()?).await.unwrap_or_else(unreachable),
                    )
                });
                let client = TokioIo::new(acceptor.accept(client).await?);
                http1::Builder::new().serve_connection(client, answer).await?;
            }
        }
        Ok(())
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        refused: &Refused,
    ) -> (Response, Option<(OnUpgrade, Tunnel<'_>)>) {
        let Some((url, authority)) = target(request.method(), &request.uri().to_string()) else {
            return ((StatusCode::BAD_REQUEST, "This is a proxy.\n").into_response(), None);
        };
        if !self.hosts.allows(&authority) {
            let why = format!("{authority} is not in mini-ork's allowed_hosts.\n");
            refused.add(authority);
            return ((StatusCode::FORBIDDEN, why).into_response(), None);
        }
        if request.method() != Method::CONNECT {
            return (self.forward(request, url).await.unwrap_or_else(unreachable), None);
        }
        let tunnel = match self.registries.get(&authority) {
            Some(acceptor) => Ok(Tunnel::Registry(acceptor, authority)),
            None => self.egress.tunnel(&authority).await.map(Tunnel::Blind),
        };
        match tunnel {
            Ok(tunnel) => (Response::default(), Some((hyper::upgrade::on(&mut request), tunnel))),
            Err(error) => (unreachable(error), None),
        }
    }

    async fn forward(&self, request: Request<Incoming>, url: Url) -> Result<Response> {
        let (mut head, body) = request.into_parts();
        drop_connection_headers(&mut head.headers);
        if let Some(credentials) = self.hosts.authorization(&head.method, &url) {
            head.headers.insert(AUTHORIZATION, credentials.clone());
            // Some servers would take it as leave to treat a download as an upload.
            head.headers.remove("x-http-method-override");
        }
        let mut onward = self.egress.client()?.request(head.method, url).headers(head.headers);
        if !body.is_end_stream() {
            onward = onward.body(reqwest::Body::wrap(body));
        }
        let mut response = hyper::Response::from(onward.send().await.context("no answer")?);
        drop_connection_headers(response.headers_mut());
        Ok(response.map(Body::new))
    }
}

/// The URL that a request line names, and the `host:port` that would be dialled for it.
fn target(method: &Method, uri: &str) -> Option<(Url, String)> {
    let scheme = if method == Method::CONNECT { "https://" } else { "" };
    let url = Url::parse(&format!("{scheme}{uri}")).ok()?;
    let authority = authority(&url).filter(|_| matches!(url.scheme(), "http" | "https"))?;
    Some((url, authority))
}

fn drop_connection_headers(headers: &mut HeaderMap) {
    for name in NOT_PASSED_ON {
        headers.remove(*name);
    }
}

#[expect(clippy::needless_pass_by_value, reason = "it has the shape that `unwrap_or_else` takes")]
fn unreachable(error: anyhow::Error) -> Response {
    tracing::debug!("the proxy could not connect: {error:#}");
    (StatusCode::BAD_GATEWAY, "mini-ork's proxy could not connect.\n").into_response()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::mangled;

    #[test]
    fn a_scheme_whose_hosts_are_not_normalised_is_refused() {
        assert_eq!(target(&Method::GET, "other://%2example:80/"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_allowed_is_what_is_dialled_however_it_is_spelled(
            uri in mangled(&["http://a.example:8080/b?c", "a.example:443"], &["@", ":", "/", "\\", "#", "?", ".", "%2e", "[", "]", "\t", "。", "0x7f"]),
            method in prop::sample::select(&[Method::GET, Method::CONNECT]),
        ) {
            if let Some((url, allowed)) = target(&method, &uri) {
                let dialled = Url::parse(&format!("https://{allowed}")).unwrap();
                prop_assert_eq!(dialled.host(), url.host());
                prop_assert_eq!(dialled.port_or_known_default(), url.port_or_known_default());
            }
        }

        #[test]
        fn the_host_is_the_one_that_would_be_dialled(
            user in "(allowed\\.example(:443)?@)?", host in "[a-wA-W]{1,10}\\.example", port in 1u16..,
        ) {
            let dialled = format!("{}:{port}", host.to_lowercase());
            let tunnel = target(&Method::CONNECT, &format!("{user}{host}:{port}")).unwrap();
            let plain = target(&Method::GET, &format!("http://{user}{host}:{port}/a")).unwrap();
            prop_assert_eq!((&tunnel.1, &plain.1), (&dialled, &dialled));
        }
    }
}
