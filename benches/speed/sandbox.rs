//! Entering the sandbox, beside its floors.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mini_ork::config::{Environment, Isolation, Safety};
use mini_ork::sandbox::{Command, Host, Network, Sandbox, View};
use stand_ins::deployment::toolchain_env;

use crate::{BINARY, median};

const RUNS: usize = 200;
const BARE_BUBBLEWRAP: &str = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true";

pub async fn run() -> Result<()> {
    for (work, isolation, network, line) in [
        ("true, in the sandbox", Isolation::Bubblewrap, Network::Off, "true"),
        ("the same, with the proxy", Isolation::Bubblewrap, Network::AllowedHosts, "true"),
        ("true, in a bare bubblewrap", Isolation::None, Network::Off, BARE_BUBBLEWRAP),
        ("true, with no sandbox", Isolation::None, Network::Off, "true"),
    ] {
        let command = Command { network, ..Command::new(line.split(' ')) };
        println!("{work}: {:.1?}", usual_time(isolation, &command).await?);
    }
    Ok(())
}

async fn usual_time(isolation: Isolation, command: &Command) -> Result<Duration> {
    let (dir, env) = (tempfile::tempdir()?, Environment::from_iter(toolchain_env()));
    let program = BINARY.into();
    let host = Host { env: &env, program, private: vec![dir.path().to_owned()] };
    let sandbox = Sandbox::start(&Safety { sandbox: isolation, ..Safety::default() }, host).await?;
    let view = View::new(dir.path(), Path::new("/workspace"), dir.path());
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let started = Instant::now();
        let finished = sandbox.run(&view, command).await?;
        times.push(started.elapsed());
        ensure!(finished.exit.is_success(), "{}", finished.output);
    }
    Ok(median(times))
}
