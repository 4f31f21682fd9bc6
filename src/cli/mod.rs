//! The command line.

mod certify;
mod exit;
mod local;
mod operator;
mod progress;
mod replay;
mod run;
mod serve;
mod signals;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::exit::Exit;
use crate::config::Environment;
use crate::fault::bad_input;
use crate::sandbox::relay;
use crate::secrets::{self, Scrubbed};
use crate::text::printable;

/// Has a coding agent work on an issue, and judges the patch by running it.
#[derive(Parser)]
#[command(name = "mini-ork", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Have the agents work on a kickoff, and deliver a proven patch as a branch
    Run(run::Args),
    /// Judge a change by running it, with no model
    Certify(certify::Args),
    /// Run a recorded run's gates again, with no model
    Replay(replay::Args),
    /// Run the GitHub App
    Serve(serve::Args),
    #[command(name = relay::SUBCOMMAND, hide = true)]
    Relay {
        doors: PathBuf,
        #[arg(last = true, required = true)]
        argv: Vec<String>,
    },
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() => {
            eprint!("{usage}");
            return Exit::BadInput.into();
        }
        Err(help) => help.exit(),
    };
    let exit = run_to_end(cli.command).unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&secrets::scrub(&format!("{error:#}"))));
        Exit::from(&error)
    });
    exit.into()
}

fn run_to_end(command: Command) -> Result<Exit> {
    let readable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    let env: Environment = std::env::vars_os().filter_map(readable).collect();
    secrets::remember_all(&env);
    start_logging(&command, &env)?;
    tokio::runtime::Runtime::new()?.block_on(Box::pin(dispatch(command, &env)))
}

/// The service logs its work. Other commands have their own progress, and log only trouble.
fn start_logging(command: &Command, env: &Environment) -> Result<()> {
    let default =
        if matches!(command, Command::Serve(_)) { "warn,mini_ork=info" } else { "mini_ork=warn" };
    let targets: Targets = env
        .get("MINI_ORK_LOG")
        .unwrap_or(default)
        .parse()
        .map_err(|error| bad_input!("MINI_ORK_LOG: {error}; try `mini_ork=debug`"))?;
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(|| Scrubbed(std::io::stderr()));
    tracing_subscriber::registry()
        .with(lines.with_ansi(console::colors_enabled_stderr()))
        .with(targets)
        .init();
    Ok(())
}

async fn dispatch(command: Command, env: &Environment) -> Result<Exit> {
    match command {
        Command::Run(args) => run::run(args, env).await,
        Command::Certify(args) => certify::run(args, env).await,
        Command::Replay(args) => replay::run(args, env).await,
        Command::Serve(args) => serve::run(args, env).await,
        Command::Relay { doors, argv } => Ok(Exit::Relayed(relay::run(&doors, &argv).await?)),
    }
}
