//! The ways out of one command's network namespace.
//!
//! Each is a Unix socket, named after the port on which the [relay](super::relay) offers it inside.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::proxy::{Proxy, Refused};
use crate::config::ForwardedPort;

/// Outside the ranges that tests pick their own ports from.
const PROXY_PORT: u16 = 61_080;
const MAX_CONNECTIONS: usize = 256;

/// Open until dropped.
pub struct Doors {
    dir: TempDir,
    refused: Arc<Refused>,
    tasks: JoinSet<()>,
}

#[derive(Clone)]
enum Door {
    Proxy(Arc<Proxy>, Arc<Refused>),
    /// To this `host:port`, as the host reaches it.
    Forward(String),
}

impl Doors {
    /// `None` if there is no door to open.
    pub fn open(proxy: Option<&Arc<Proxy>>, ports: &[ForwardedPort]) -> Result<Option<Self>> {
        let refused = Arc::<Refused>::default();
        let proxy = proxy.map(|proxy| (PROXY_PORT, Door::Proxy(proxy.clone(), refused.clone())));
        let forwards = ports.iter().map(|port| (port.inside, Door::Forward(port.to.clone())));
        let doors: Vec<_> = proxy.into_iter().chain(forwards).collect();
        if doors.is_empty() {
            return Ok(None);
        }
        let (dir, mut tasks) = (private_dir()?, JoinSet::new());
        for (port, door) in doors {
            let listener = UnixListener::bind(dir.path().join(port.to_string()));
            let listener = listener.with_context(|| format!("offering the port {port} inside"))?;
            tasks.spawn(door.accept(listener));
        }
        Ok(Some(Self { dir, refused, tasks }))
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Returns the hosts that the proxy refused.
    pub fn close(mut self) -> Vec<String> {
        self.tasks.abort_all();
        self.refused.list()
    }
}

/// The machine's other users must not get to use a door.
pub fn private_dir() -> std::io::Result<TempDir> {
    let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().permissions(owner_only).tempdir()
}

/// What points the usual tools at the proxy.
pub fn proxy_variables() -> impl Iterator<Item = (String, String)> {
    let address = || format!("http://127.0.0.1:{PROXY_PORT}");
    let direct = "localhost,127.0.0.1,::1".to_owned();
    [("http_proxy", address()), ("https_proxy", address()), ("no_proxy", direct)]
        .into_iter()
        .flat_map(|(name, value)| [(name.to_owned(), value.clone()), (name.to_uppercase(), value)])
}

impl Door {
    async fn accept(self, listener: UnixListener) {
        let mut connections = JoinSet::new();
        while let Ok((client, _)) = listener.accept().await {
            let door = self.clone();
            connections.spawn(async move {
                if let Err(error) = door.serve(client).await {
                    tracing::debug!("a connection from the sandbox ended: {error:#}");
                }
            });
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
        }
    }

    async fn serve(self, mut client: UnixStream) -> Result<()> {
        match self {
            Self::Proxy(proxy, refused) => proxy.serve(client, &refused).await,
            Self::Forward(to) => {
                let mut server = TcpStream::connect(to).await?;
                server.set_nodelay(true)?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await?;
                Ok(())
            }
        }
    }
}
