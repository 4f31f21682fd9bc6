//! The door to the network: an HTTP proxy on a Unix socket that connects to allowed hosts only.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::task::JoinSet;
use url::Url;

const PACKAGE_REGISTRIES: &[&str] = &[
    "pypi.org",
    "files.pythonhosted.org",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.yarnpkg.com",
    "index.crates.io",
    "static.crates.io",
    "proxy.golang.org",
    "sum.golang.org",
];
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_CONNECTIONS: usize = 128;
const MAX_REFUSED_HOSTS: usize = 20;

pub struct AllowList(Vec<String>);

impl AllowList {
    pub fn new(operator_hosts: &[String]) -> Self {
        let registries = PACKAGE_REGISTRIES.iter().copied();
        let hosts = registries.chain(operator_hosts.iter().map(String::as_str));
        Self(hosts.map(str::to_ascii_lowercase).collect())
    }

    /// An entry without a port allows 80 and 443.
    fn allows(&self, host: &str, port: u16) -> bool {
        let with_port = format!("{host}:{port}");
        let names = |entry: &str, name: &str| match entry.strip_prefix('*') {
            Some(domain) => domain.starts_with('.') && name.ends_with(domain),
            None => entry == name,
        };
        let is_web = matches!(port, 80 | 443);
        self.0.iter().any(|entry| names(entry, &with_port) || is_web && names(entry, host))
    }
}

type Refused = Arc<Mutex<BTreeSet<String>>>;

/// Serves until it is dropped.
pub struct Proxy {
    dir: TempDir,
    refused: Refused,
    tasks: JoinSet<()>,
}

impl Proxy {
    pub fn start(allowed: Arc<AllowList>) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let mut proxy = Self { dir, refused: Refused::default(), tasks: JoinSet::new() };
        let listener = UnixListener::bind(proxy.socket()).context("opening the proxy's socket")?;
        proxy.tasks.spawn(accept(listener, allowed, proxy.refused.clone()));
        Ok(proxy)
    }

    pub fn socket(&self) -> PathBuf {
        self.dir.path().join("proxy.sock")
    }

    pub fn into_refused(self) -> Vec<String> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}

async fn accept(listener: UnixListener, allowed: Arc<AllowList>, refused: Refused) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let (allowed, refused) = (allowed.clone(), refused.clone());
        connections.spawn(async move {
            if let Err(error) = serve(client, &allowed, &refused).await {
                tracing::debug!("a proxied connection ended: {error:#}");
            }
        });
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
    }
}

async fn serve(mut client: UnixStream, allowed: &AllowList, refused: &Refused) -> Result<()> {
    let mut received = Vec::new();
    let request = loop {
        if client.read_buf(&mut received).await? == 0 || received.len() > MAX_HEAD_BYTES {
            bail!("no complete request");
        }
        if let Some(request) = Request::parse(&received)? {
            break request;
        }
    };
    let Request { host, port, .. } = &request;
    if !allowed.allows(host, *port) {
        {
            let mut refused = refused.lock().unwrap_or_else(PoisonError::into_inner);
            if refused.len() < MAX_REFUSED_HOSTS {
                refused.insert(format!("{host}:{port}"));
            }
        }
        return Ok(client.write_all(b"HTTP/1.1 403 Not in allowed_hosts\r\n\r\n").await?);
    }
    let Ok(mut server) = TcpStream::connect(format!("{host}:{port}")).await else {
        return Ok(client.write_all(b"HTTP/1.1 502 Cannot connect\r\n\r\n").await?);
    };
    match request.forwarded_head {
        Some(head) => server.write_all(&head).await?,
        None => client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n").await?,
    }
    server.write_all(&received[request.head_bytes..]).await?;
    copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}

struct Request {
    host: String,
    port: u16,
    head_bytes: usize,
    /// What to send on for plain HTTP. A `CONNECT` has none.
    forwarded_head: Option<Vec<u8>>,
}

impl Request {
    /// `None` until the whole head has arrived.
    fn parse(received: &[u8]) -> Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(head_bytes) = request.parse(received)? else {
            return Ok(None);
        };
        let (method, target) = request.method.zip(request.path).context("no request line")?;
        let is_tunnel = method == "CONNECT";
        let url = Url::parse(&if is_tunnel { format!("https://{target}") } else { target.into() })?;
        let forwarded_head = (!is_tunnel).then(|| {
            let path = &url[url::Position::BeforePath..url::Position::AfterQuery];
            // The client's next request may be for another host, so it must connect anew.
            let mut head =
                format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n").into_bytes();
            for header in request.headers.iter() {
                if !header.name.to_ascii_lowercase().ends_with("connection") {
                    head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
                }
            }
            [head, b"\r\n".to_vec()].concat()
        });
        let host = url.host_str().context("no host")?.to_owned();
        let port = url.port_or_known_default().context("no port")?;
        Ok(Some(Self { host, port, head_bytes, forwarded_head }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_entry_allows_its_own_host_and_ports_only() {
        let list = AllowList::new(&["*.corp.example".into(), "Mirror.example:8080".into()]);
        assert!(list.allows("git.corp.example", 443));
        assert!(list.allows("mirror.example", 8080));
        assert!(!list.allows("git.corp.example", 22));
        assert!(!list.allows("notcorp.example", 443));
        assert!(!list.allows("mirror.example", 443));
    }

    #[test]
    fn the_host_is_the_one_that_would_be_dialled() {
        let head = b"CONNECT allowed.example:443@other.example:8443 HTTP/1.1\r\n\r\n";
        let request = Request::parse(head).unwrap().unwrap();
        assert_eq!((request.host.as_str(), request.port), ("other.example", 8443));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_tunnel_is_read_only_once_its_head_is_whole(
            host in "[a-w]{1,10}\\.example", port in 1u16.., cut in any::<prop::sample::Index>(),
        ) {
            let head = format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: x\r\n\r\n").into_bytes();
            prop_assert!(Request::parse(&head[..cut.index(head.len())]).unwrap().is_none());
            let request = Request::parse(&head).unwrap().unwrap();
            prop_assert_eq!((request.host, request.port), (host, port));
        }
    }
}
