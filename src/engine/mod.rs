//! Taking a run from its kickoff to its verdict and on to its delivery.
//!
//! The engine knows nothing of GitHub or terminals: it emits events and is handed a [`Delivery`].
//! Driving a run again is always safe. Finished nodes answer from their checkpoints, so one code
//! path starts a run, resumes it after a crash, and carries on after an approval.
//!
//! | Module | Job |
//! |---|---|
//! | `catalog` | which recipe a run follows |
//! | `walk` | which node runs next, and with what; it does no work itself |
//! | `nodes` | the work of each kind of node, at the `benches` |
//! | `reflect`, `credit`, `settle`, `escalation` | what follows the verdict |
//! | `improve` | benchmarks of amended recipes, which are made of ordinary runs |
//! | `session`, `ledger` | one sitting at a run, and what it writes |

mod benches;
mod budget;
mod catalog;
mod credit;
mod delivery;
mod escalation;
mod improve;
mod ledger;
mod nodes;
mod preflight;
mod reflect;
mod report;
mod scope;
mod secrets;
mod session;
mod settle;
mod subject;
mod triage;
mod walk;

use std::path::PathBuf;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use self::catalog::{Catalog, keep_recipe, recipe_of};
pub use self::delivery::{Delivered, Delivery};
pub use self::escalation::{leave_note, quoted};
pub use self::improve::{Commission, Ground, Improved};
pub use self::reflect::tolerate;
pub use self::report::Report;
pub use self::session::Observer;
use self::session::Session;
pub use self::triage::triage;
pub use self::walk::Outlook;
use crate::config::{Environment, Home, RepoSettings, Warning};
use crate::event::Status;
use crate::lanes::Lanes;
use crate::sandbox::Sandbox;
use crate::store::{Checkpoint, Choice, Decision, Ending, Lease, Run};
use crate::workspace::{CommitId, Repo};

pub struct Engine {
    pub home: Home,
    pub env: Environment,
    pub sandbox: Sandbox,
    pub lanes: Lanes,
}

/// The repository that a run works on.
#[derive(Clone)]
pub struct Site {
    /// Holds the run's trees and commits.
    pub repo: Repo,
    pub settings: RepoSettings,
    /// The user's checkout, for a local run.
    pub checkout: Option<PathBuf>,
    /// Lasts from one run on this repository to the next.
    pub cache: PathBuf,
}

/// A run to drive, and how the door takes part in it.
#[derive(Clone)]
pub struct Job<'a> {
    pub lease: &'a Lease,
    pub site: &'a Site,
    /// Absent where the verdict is all that is wanted.
    pub delivery: Option<&'a dyn Delivery>,
    pub observer: Observer,
    pub cancel: CancellationToken,
}

/// A person's wish that a run be tried again.
pub struct Reopening<'a> {
    pub actor: &'a str,
    /// Names the command, so that handling it twice records it once.
    pub cause: &'a str,
    /// The id of the last checkpoint to keep.
    pub after: Option<u32>,
}

impl Engine {
    /// Drives the run until it has to wait or has ended. After an error it can be driven again.
    pub async fn drive(&self, job: Job<'_>) -> Result<Run> {
        let session = Session::open(self, job).await?;
        if let Some(stop) = session.decisions().await?.stop() {
            return session.end_by(stop).await;
        }
        session.start().await?;
        loop {
            let judgement = match session.unless_stopped(Box::pin(session.judge())).await? {
                Ok(judgement) => judgement,
                Err(stopped) => return Ok(stopped),
            };
            if let Some(run) = Box::pin(session.conclude(judgement)).await? {
                return Ok(run);
            }
        }
    }

    /// What [`Self::drive`] would skip, and what it would run. It changes nothing.
    pub async fn outlook(&self, job: Job<'_>) -> Result<Outlook> {
        walk::outlook(&Session::open(self, job).await?).await
    }

    /// Has the next drive dispatch again each node that could not finish or whose inputs have
    /// changed. It undoes a cancellation, but not a rejection.
    pub async fn reopen(&self, lease: &Lease, reopening: &Reopening<'_>) -> Result<()> {
        let (store, id) = (lease.store(), lease.run_id());
        let has_failed = |checkpoint: &Checkpoint| checkpoint.ending == Ending::Failed;
        let run = store.run(id).await?;
        let is_recovery = matches!(run.status, Status::Failed | Status::Escalated)
            || store.checkpoints(id).await?.iter().any(has_failed);
        let choice = Choice::Resume { failed_at_usd: is_recovery.then_some(run.cost_usd) };
        store
            .decide(id, reopening.cause, &Decision { actor: reopening.actor.to_owned(), choice })
            .await?;
        lease.reopen(reopening.after).await
    }

    /// Ends a run for a reason that only its door can see, keeping whatever it has.
    pub async fn end(&self, lease: &Lease, status: Status, note: Option<&str>) -> Result<Run> {
        settle::record_status(&self.home, lease, status, note).await?;
        lease.store().run(lease.run_id()).await
    }
}

/// Ends a run that a person has rejected or cancelled. That needs neither its repository nor a sandbox.
pub async fn end_by(home: &Home, lease: &Lease, stop: &Decision) -> Result<()> {
    let (status, note) = settle::ending_for(stop);
    settle::record_status(home, lease, status, Some(&note)).await.map(drop)
}

/// The repository's settings as `commit` has them. That must be the base, never the change.
pub fn settings_at(
    repo: &Repo,
    commit: CommitId,
    warnings: &mut Vec<Warning>,
) -> Result<RepoSettings> {
    let tree = repo.tree_of(commit)?;
    for path in RepoSettings::PATHS {
        if let Some(text) = repo.read_text(tree, path)? {
            return RepoSettings::parse(path, &text, warnings);
        }
    }
    Ok(RepoSettings::default())
}
