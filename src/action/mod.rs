//! `mini-ork action`: one job of GitHub Actions, on a runner that remembers nothing.
//!
//! | Module | Job |
//! |---|---|
//! | `inputs`, `task` | what the workflow and its event ask for |
//! | `job`, `setup` | the store, the repository, the operator's settings and the sandbox |
//! | `step` | the stateless uses: certifying, and working on a kickoff file |
//! | `attend`, `state`, `luggage`, `shared` | the bot, and the git refs that hold its state |
//! | `improve` | benchmarks, on a schedule |
//! | `runner`, `evidence` | the log, the summary, the outputs and the artifact |

mod attend;
pub mod evidence;
mod improve;
mod inputs;
mod job;
mod luggage;
mod pace;
mod runner;
mod setup;
mod shared;
mod state;
mod step;
mod task;

use std::time::Duration;

use anyhow::Result;
use axum::http::StatusCode;

use self::inputs::Inputs;
use self::job::Job;
use self::runner::{Level, Runner};
pub use self::shared::Share;
use self::task::Task;
use crate::bot::Unready;
use crate::config::Environment;
use crate::door::exit::Exit;
use crate::fault::bad_input;
use crate::github;
use crate::workspace::{is_forbidden, is_server_error, is_unreachable};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LAST_PAUSE: Duration = Duration::from_secs(16);

pub async fn run(env: &Environment) -> Exit {
    let runner = Runner::start(env);
    Box::pin(perform(env, &runner)).await.unwrap_or_else(|error| {
        let error = explained(error);
        runner.annotate(Level::Error, &format!("{error:#}"));
        if let Err(error) = runner.summarise(&crate::bot::failure(&format!("{error:#}"))) {
            tracing::warn!("{error:#}");
        }
        if error.is::<Unready>() { Exit::BadInput } else { Exit::from(&error) }
    })
}

async fn perform(env: &Environment, runner: &Runner<'_>) -> Result<Exit> {
    let inputs = Inputs::read(env)?;
    let (task, repository) = Task::read(env, &inputs)?;
    if let Task::Nothing(why) = &task {
        return runner.pass(why);
    }
    let job = Job::start(env, runner, inputs, repository).await?;
    let mut pause = FIRST_PAUSE;
    loop {
        let done = match &task {
            Task::Nothing(why) => runner.pass(why),
            // These have no state, so they would pay twice.
            Task::Improve => return Box::pin(job.improve()).await,
            Task::Kickoff(path) => return job.work_on_kickoff(path).await,
            Task::Certify(candidate) => job.certify(candidate).await,
            Task::Attend { number, own } => job.attend_to_event(*number, own.as_deref()).await,
            Task::Patrol => job.patrol().await,
        };
        // The queue tries its own work again. This is for what comes before there is one.
        match done {
            Err(error) if pause <= LAST_PAUSE && may_pass(&error) => {
                let asked = match error.downcast_ref() {
                    Some(github::Error::Unavailable { retry_after: Some(asked), .. }) => *asked,
                    _ => Duration::ZERO,
                };
                if asked > attend::PATIENCE {
                    return Err(error);
                }
                tracing::warn!("trying again: {error:#}");
                job.cancel.run_until_cancelled(tokio::time::sleep(pause.max(asked))).await;
                pause *= 2;
            }
            done => return done,
        }
    }
}

fn may_pass(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<github::Error>() {
        Some(error) => {
            matches!(error, github::Error::Unavailable { .. }) && !error.is_unauthorised()
        }
        None => is_unreachable(error) || is_server_error(error),
    }
}

/// A refusal by GitHub is the workflow's to mend, and this says where.
fn explained(error: anyhow::Error) -> anyhow::Error {
    if error.downcast_ref().is_some_and(github::Error::is_unauthorised) {
        return bad_input!(
            "GitHub does not accept the input `token`, which has expired or is another server's. Renew it, or leave it out"
        );
    }
    let is_refused = |status| {
        error.downcast_ref::<github::Error>().is_some_and(|error| error.is_refusal_with(status))
    };
    if error.is::<Unready>() || !(is_refused(StatusCode::FORBIDDEN) || is_forbidden(&error)) {
        return error;
    }
    bad_input!(
        "{error:#}\n\nThe job's token is not allowed that. To certify, a job needs `contents: read`. The bot's job needs:\n\n\
         permissions:\n  contents: write\n  issues: write\n  pull-requests: write\n  checks: write\n  statuses: read"
    )
}
