//! How the host itself reaches the network: directly, or through a corporate proxy and its CA.

use std::fs;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::Uri;
use hyper::service::Service;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::service::TowerToHyperService;
use reqwest::{Certificate, Client, NoProxy, Proxy};
use tokio::net::TcpStream;

use crate::config::Environment;
use crate::fault::bad_input;

/// Each tool has its own variable for a file of trusted certificates.
pub(super) const CA_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];
const LOOPBACK: &str = "localhost,127.0.0.1,::1";
const CONNECT_TIME_LIMIT: Duration = Duration::from_secs(20);

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct Egress(Arc<Settings>);

#[derive(Default)]
struct Settings {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    direct_hosts: String,
    ca_files: Vec<(&'static str, String)>,
    /// Made on first use, since reading the system's certificates takes longer than some runs.
    client: OnceLock<Client>,
}

impl Egress {
    pub fn new(env: &Environment) -> Self {
        let either_case = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase()));
        let proxy = |name| either_case(name).or_else(|| either_case("all_proxy")).map(Into::into);
        let mut ca_files = Vec::new();
        for &variable in CA_VARIABLES {
            let is_new = |file: &&str| ca_files.iter().all(|(_, known)| known != file);
            ca_files.extend(env.get(variable).filter(is_new).map(|file| (variable, file.into())));
        }
        Self(Arc::new(Settings {
            http_proxy: proxy("http_proxy"),
            https_proxy: proxy("https_proxy"),
            direct_hosts: either_case("no_proxy")
                .into_iter()
                .chain([LOOPBACK])
                .collect::<Vec<_>>()
                .join(","),
            ca_files,
            client: OnceLock::new(),
        }))
    }

    pub fn has_proxy(&self) -> bool {
        self.0.http_proxy.is_some() || self.0.https_proxy.is_some()
    }

    pub(super) fn direct_hosts(&self) -> &str {
        &self.0.direct_hosts
    }

    /// It follows no redirect, which would take a key to another host, and decodes no body.
    pub fn client(&self) -> Result<&Client> {
        if let Some(client) = self.0.client.get() {
            return Ok(client);
        }
        let builder = self.builder()?.no_gzip().redirect(reqwest::redirect::Policy::none());
        let client = builder.build().context("setting up TLS; are CA certificates installed?")?;
        Ok(self.0.client.get_or_init(|| client))
    }

    /// For a client that uses this machine's proxies and certificates.
    pub fn builder(&self) -> Result<reqwest::ClientBuilder> {
        let mut builder = Client::builder().no_proxy().connect_timeout(CONNECT_TIME_LIMIT);
        let http = self.0.http_proxy.as_ref().map(|url| ("http_proxy", Proxy::http(url)));
        let https = self.0.https_proxy.as_ref().map(|url| ("https_proxy", Proxy::https(url)));
        for (variable, proxy) in http.into_iter().chain(https) {
            let proxy = proxy.map_err(|_| bad_input!("{variable} is not a URL"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.0.direct_hosts)));
        }
        for (variable, pem) in self.certificates() {
            let found = Certificate::from_pem_bundle(&pem);
            let found =
                found.map_err(|_| bad_input!("{variable} is not a file of PEM certificates"))?;
            builder = builder.tls_certs_merge(found);
        }
        Ok(builder)
    }

    /// The files that the variables name. One that cannot be read is passed over, as Node does.
    pub(super) fn certificates(&self) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
        self.0
            .ca_files
            .iter()
            .filter_map(|(variable, file)| Some((*variable, fs::read(file).ok()?)))
    }

    /// A connection on which to speak TLS with `authority`, which is `host:port`.
    pub(super) async fn tunnel(&self, authority: &str) -> Result<TcpStream> {
        let target: Uri = format!("https://{authority}").parse()?;
        let proxies = Matcher::builder()
            .https(self.0.https_proxy.as_deref().unwrap_or_default())
            .no(self.0.direct_hosts.as_str());
        let connect = async {
            let Some(proxy) = proxies.build_strict().context("https_proxy")?.intercept(&target)
            else {
                return Ok(TcpStream::connect(authority).await?);
            };
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            let stream = TowerToHyperService::new(tunnel).call(target).await;
            Ok(stream.context("https_proxy")?.into_inner())
        };
        tokio::time::timeout(CONNECT_TIME_LIMIT, connect).await?
    }
}
