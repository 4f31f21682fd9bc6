//! Taking a run from its kickoff to its verdict and on to its delivery.
//!
//! The engine knows nothing of GitHub or terminals: it emits events and is handed a [`Delivery`].
//! Driving a run again is always safe. Finished nodes answer from their checkpoints, so one code
//! path starts a run, resumes it after a crash, and carries on after an approval.

mod agents;
mod answers;
mod benches;
mod checks;
mod delivery;
mod report;
mod scope;
mod secrets;
mod session;
mod settle;
mod walk;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::benches::Benches;
pub use self::delivery::{Branch, Delivered, Delivery};
pub use self::report::Report;
pub use self::session::Observer;
use self::session::Session;
use crate::config::{Environment, Home, RepoSettings, Warning};
use crate::event::Status;
use crate::lanes::Lanes;
use crate::sandbox::Sandbox;
use crate::store::{Decision, Lease, Run, RunId, Store};
use crate::workspace::{CommitId, Repo};

/// How soon a run that is at work notices that it was rejected.
const REJECTION_POLL: Duration = Duration::from_secs(1);

pub struct Engine {
    pub home: Home,
    pub env: Environment,
    pub sandbox: Sandbox,
    pub lanes: Lanes,
}

/// The repository that a run works on.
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
pub struct Job<'a> {
    pub lease: &'a Lease,
    pub site: &'a Site,
    /// Absent where the verdict is all that is wanted.
    pub delivery: Option<&'a dyn Delivery>,
    pub observer: Observer,
    pub cancel: CancellationToken,
}

impl Engine {
    /// Drives the run until it has to wait or has ended. After an error it can be driven again.
    pub async fn drive(&self, job: Job<'_>) -> Result<Run> {
        let session = Session::open(self, job).await?;
        let (store, id) = (session.lease.store(), session.lease.run_id());
        let mut watcher = JoinSet::new();
        watcher.spawn(wait_for_rejection(store.clone(), id.clone()));
        let mut benches = Benches::new(&session)?;
        loop {
            if let Some(rejection) = store.rejection(id).await? {
                return session.reject(&rejection).await;
            }
            let judgement = tokio::select! {
                judgement = walk::judge(&session, &mut benches) => judgement?,
                Some(rejection) = watcher.join_next() => {
                    benches.salvage().await?;
                    return session.reject(&rejection??).await;
                }
                () = session.cancel.cancelled() => {
                    benches.salvage().await?;
                    return session.settle(Status::Cancelled, Some("It was interrupted.")).await;
                }
            };
            if let Some(run) = session.conclude(&judgement).await? {
                return Ok(run);
            }
        }
    }

    /// Ends a run for a reason that only its door can see, keeping whatever it has.
    pub async fn end(&self, lease: &Lease, status: Status, note: Option<&str>) -> Result<Run> {
        settle::record_status(&self.home, lease, status, note).await?;
        lease.store().run(lease.run_id()).await
    }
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

async fn wait_for_rejection(store: Store, run: RunId) -> Result<Decision> {
    loop {
        tokio::time::sleep(REJECTION_POLL).await;
        if let Some(rejection) = store.rejection(&run).await? {
            return Ok(rejection);
        }
    }
}
