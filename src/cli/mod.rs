//! The command line.

mod backup;
mod certify;
mod choices;
mod decide;
mod delivery;
mod doctor;
mod gc;
mod history;
mod improve;
mod inbox;
mod init;
mod learned;
mod local;
mod logging;
mod memory;
mod preview;
mod progress;
mod recipes;
mod records;
mod replay;
mod resume;
mod run;
mod serve;
mod startup;
mod terminal;
mod versions;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::config::Environment;
use crate::door::exit::Exit;
use crate::sandbox::relay;
use crate::secrets;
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
    /// Write the settings and the workflow file for this repository
    Init(init::Args),
    /// Have the agents work on a kickoff, and deliver a proven patch as a branch
    Run(run::Args),
    /// Let a run that waits go on: approve its patch, or answer its question
    Approve(decide::Approve),
    /// End a run for good. Its work is kept
    Reject(decide::Reject),
    /// Stop a run. It can be resumed
    Cancel(decide::Stop),
    /// Judge a change by running it, with no model
    Certify(certify::Args),
    /// Run a recorded run's gates again, with no model
    Replay(replay::Args),
    /// List the runs, newest first
    Runs(history::List),
    /// Say where a run stands and why, with its checkpoints
    Show(history::Show),
    /// List, search or forget what has been learned of a repository
    Memory(memory::Args),
    /// Benchmark the candidate changes to recipes, and promote those that are better
    Improve(improve::Args),
    /// List the recipes' versions, roll one back, or clear a quarantine
    Versions(versions::Args),
    /// List the recipes
    Recipes(records::PlaceArgs),
    /// Check recipes, and give the file, line and fix of each fault
    Validate(recipes::Validate),
    /// Print the JSON Schema of a settings file or a recipe's, for an editor
    Schema(recipes::Describe),
    /// Check the settings, the sandbox, the models, the run home and the database
    Doctor(doctor::Args),
    /// Remove the evidence of old runs, and unused caches
    Gc(gc::Args),
    /// Copy the database, the evidence and the settings to a directory, while work goes on
    Backup(backup::BackUp),
    /// Fill a new run home or an empty database from a backup
    Restore(backup::Restore),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Run the GitHub App
    Serve(serve::Args),
    /// Work through the webhooks and runs that `serve` has stored, on any machine
    Worker(worker::Args),
    /// Handle the event of a GitHub Actions job. The Action calls this
    Action,
    #[command(name = relay::SUBCOMMAND, hide = true)]
    Relay {
        doors: PathBuf,
        #[arg(last = true, required = true)]
        argv: Vec<String>,
    },
}

impl Command {
    fn is_bot(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Worker(_) | Self::Action)
    }

    /// A local run pushes with the user's own git program.
    fn keeps_git_offline(&self) -> bool {
        use Command::{Approve, Cancel, Certify, Gc, Recipes, Reject, Run, Runs, Show, Validate};
        matches!(self, Run(_) | Approve(_) | Reject(_) | Cancel(_) | Certify(_))
            || matches!(self, Runs(_) | Show(_) | Recipes(_) | Validate(_) | Gc(_))
    }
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
        terminal::say(&format!("error: {}", printable(&secrets::scrub(&format!("{error:#}")))));
        Exit::from(&error)
    });
    exit.into()
}

fn run_to_end(command: Command) -> Result<Exit> {
    if let Command::Relay { doors, argv } = &command {
        return Ok(Exit::Relayed(relay::run(doors, argv)?));
    }
    let readable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    let env: Environment = std::env::vars_os().filter_map(readable).collect();
    secrets::remember_all(&env);
    start_logging(&command, &env)?;
    if command.keeps_git_offline() {
        startup::start_git_offline()?;
    }
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if !command.is_bot() {
        // The work is done on this thread, and further workers would only wake each other.
        runtime.worker_threads(1);
    }
    runtime.enable_all().build()?.block_on(Box::pin(dispatch(command, &env)))
}

/// The service and the Action log their work. Other commands have their own progress, and log only trouble.
fn start_logging(command: &Command, env: &Environment) -> Result<()> {
    let default =
        if command.is_bot() { "warn,mini_ork=info,octocrab=off" } else { "mini_ork=warn" };
    logging::start(default, env)
}

async fn dispatch(command: Command, env: &Environment) -> Result<Exit> {
    match command {
        Command::Init(args) => init::run(&args),
        Command::Action => Ok(Box::pin(crate::action::run(env)).await),
        Command::Run(args) => Box::pin(run::run(args, env)).await,
        Command::Approve(args) => decide::approve(args, env).await,
        Command::Reject(args) => decide::reject(args, env).await,
        Command::Cancel(args) => decide::cancel(args, env).await,
        Command::Runs(args) => history::list(args, env).await,
        Command::Show(args) => history::show(args, env).await,
        Command::Memory(args) => memory::run(args, env).await,
        Command::Improve(args) => Box::pin(improve::run(args, env)).await,
        Command::Versions(args) => versions::run(args, env).await,
        Command::Recipes(args) => recipes::list(&args, env),
        Command::Validate(args) => recipes::validate(&args, env),
        Command::Schema(args) => recipes::schema(&args),
        Command::Doctor(args) => doctor::run(args, env).await,
        Command::Gc(args) => gc::run(args, env).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mini-ork", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Done)
        }
        Command::Certify(args) => certify::run(args, env).await,
        Command::Replay(args) => Box::pin(replay::run(args, env)).await,
        Command::Serve(args) => serve::run(args, env).await,
        Command::Worker(args) => worker::run(args, env).await,
        Command::Backup(args) => backup::back_up(args, env).await,
        Command::Restore(args) => backup::restore(args, env).await,
        Command::Relay { .. } => unreachable!("the relay needs no runtime of ours"),
    }
}
