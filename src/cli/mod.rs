//! The command line.

mod exit;
mod operator;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::exit::Exit;
use crate::config::Environment;
use crate::sandbox::relay;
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
    #[command(name = relay::SUBCOMMAND, hide = true)]
    Relay {
        socket: PathBuf,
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
        eprintln!("error: {}", printable(&format!("{error:#}")));
        Exit::from(&error)
    });
    exit.into()
}

fn run_to_end(command: Command) -> Result<Exit> {
    let readable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    let env: Environment = std::env::vars_os().filter_map(readable).collect();
    tokio::runtime::Runtime::new()?.block_on(dispatch(command, &env))
}

async fn dispatch(command: Command, _env: &Environment) -> Result<Exit> {
    match command {
        Command::Relay { socket, argv } => Ok(Exit::Relayed(relay::run(&socket, &argv).await?)),
    }
}
