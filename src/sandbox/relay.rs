//! The part that runs inside the sandbox: it offers the [doors](super::doors) on loopback.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::process::Command;

use super::process::shell_exit_code;

/// The hidden subcommand of `mini-ork` that calls [`run`].
pub const SUBCOMMAND: &str = "sandbox-relay";

/// Relays connections to the sockets in `doors` for as long as `argv` runs, and returns its exit code.
pub fn run(doors: &Path, argv: &[String]) -> Result<i32> {
    // Every command waits for this to start, and one thread starts soonest.
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(relay(doors, argv))
}

async fn relay(doors: &Path, argv: &[String]) -> Result<i32> {
    for door in std::fs::read_dir(doors)? {
        let door = door?;
        let port: u16 = door.file_name().to_string_lossy().parse()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        tokio::spawn(accept(listener.with_context(|| format!("port {port}"))?, door.path()));
    }
    let direct =
        argv.split_first().and_then(|(name, rest)| Command::new(name).args(rest).spawn().ok());
    // Through a shell, a missing program gets its usual message and exit code.
    let through_shell =
        || Command::new("/bin/sh").args(["-c", r#""$@""#, "mini-ork"]).args(argv).spawn();
    Ok(shell_exit_code(direct.map_or_else(through_shell, Ok)?.wait().await?))
}

async fn accept(listener: TcpListener, socket: PathBuf) {
    while let Ok((client, _)) = listener.accept().await {
        tokio::spawn(forward(client, socket.clone()));
    }
}

async fn forward(mut client: TcpStream, socket: PathBuf) -> std::io::Result<(u64, u64)> {
    client.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut UnixStream::connect(socket).await?).await
}
