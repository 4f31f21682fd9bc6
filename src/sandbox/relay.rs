//! The part that runs inside the sandbox: it offers the proxy's socket on loopback.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream, UnixStream};

use super::process::shell_exit_code;

/// The hidden subcommand of `mini-ork` that calls [`run`].
pub const SUBCOMMAND: &str = "sandbox-relay";

/// Outside the ranges that tests pick their own ports from.
const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 61_080);

pub(super) fn variables() -> impl Iterator<Item = (String, String)> {
    let proxies = ["http_proxy", "https_proxy"].map(|name| (name, format!("http://{ADDRESS}")));
    let all = proxies.into_iter().chain([("no_proxy", "localhost,127.0.0.1,::1".to_owned())]);
    all.flat_map(|(name, value)| [(name.to_owned(), value.clone()), (name.to_uppercase(), value)])
}

/// Relays connections to `socket` for as long as `argv` runs, and returns its exit code.
pub async fn run(socket: &Path, argv: &[String]) -> Result<i32> {
    let listener = TcpListener::bind(ADDRESS).await?;
    // Through a shell, a missing program gets its usual message and exit code.
    let mut shell = tokio::process::Command::new("/bin/sh");
    let mut child = shell.args(["-c", r#"exec "$@""#, "mini-ork"]).args(argv).spawn()?;
    let status: ExitStatus = loop {
        tokio::select! {
            status = child.wait() => break status?,
            client = listener.accept() => drop(tokio::spawn(forward(client?.0, socket.to_owned()))),
        }
    };
    Ok(shell_exit_code(status))
}

async fn forward(mut client: TcpStream, socket: PathBuf) -> std::io::Result<(u64, u64)> {
    tokio::io::copy_bidirectional(&mut client, &mut UnixStream::connect(socket).await?).await
}
