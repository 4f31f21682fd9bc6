//! Durable state: SQL for what is queried, and the run directory for evidence.
//!
//! Each query is written once, in SQL that both SQLite and PostgreSQL run.

mod archive;
mod audit;
mod backup;
mod batch;
mod census;
mod checkpoints;
mod cleanup;
mod costs;
mod database;
mod decisions;
mod evidence;
mod history;
mod holder;
mod issues;
mod judgement;
mod learned;
mod lease;
mod ledger;
mod listing;
mod outbox;
mod parcels;
mod queue;
mod retention;
mod run_dir;
mod runs;
mod sessions;
mod snapshot;
mod tables;
mod tenure;
mod tries;
mod webhooks;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{AnyPool, Row};

pub use self::archive::Archive;
pub use self::audit::Audited;
pub use self::backup::Extent;
pub use self::census::{Backlog, Census};
pub use self::checkpoints::{Checkpoint, Ending, NodeKey, Point, Step};
pub use self::cleanup::{Removal, Removed};
pub use self::costs::{Dispatch, ModelCall};
use self::database::connect;
pub use self::database::{Database, Load};
pub use self::decisions::{Choice, Decision, Decisions};
pub use self::evidence::RunFiles;
pub use self::history::NodeCost;
use self::holder::Holder;
pub use self::issues::{Candidate, IssueRun, PostedVerdict};
pub use self::judgement::{
    BlindTest, Carried, Claims, Judgement, Kept, Output, Overlay, Question, Revision, Writer,
};
pub use self::learned::{
    AgentRun, AgentTotal, BenchmarkResult, Fate, Given, Lesson, Memory, Namespace, Pack, PastTask,
    PatchMarks, Post, Provenance, RepoKey, Route, Ruling, RunContext, RunOutcome, Sample, Teaching,
    TrackRecord, Version, VersionStatus,
};
pub use self::lease::{Lease, LeaseLost};
pub use self::ledger::Entry;
pub use self::listing::{Cursor, DayTally, ListedRun, Repositories, RunFilter, Thread};
pub use self::outbox::Attempt;
pub use self::queue::Urgency;
pub use self::run_dir::{Artifact, RunDir};
pub use self::runs::{Launch, Lineage, NewRun, Request, Run, RunId, Trial};
pub use self::snapshot::Snapshot;
pub use self::tries::{Progress, Setback, Tries};
pub use self::webhooks::{NewWebhook, Webhook};
use crate::config::{Environment, Home};

/// Cheap to clone.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    holder: Arc<Holder>,
    home: Home,
    /// Absent where evidence stays in the run home.
    archive: Option<Archive>,
}

impl Store {
    /// Opens the database and the object store that the environment names.
    pub async fn configured(env: &Environment, home: &Home) -> Result<Self> {
        Self::configured_for(Load::Runs, env, home).await
    }

    pub async fn configured_for(load: Load, env: &Environment, home: &Home) -> Result<Self> {
        let archive = Archive::locate(env)?;
        Ok(Self { archive, ..Self::open_for(load, &Database::locate(env, home)?, home).await? })
    }

    /// Opens the database, creating and migrating it as needed.
    pub async fn open(database: &Database, home: &Home) -> Result<Self> {
        Self::open_for(Load::Runs, database, home).await
    }

    async fn open_for(load: Load, database: &Database, home: &Home) -> Result<Self> {
        home.create()?;
        // SQLite has no lock of its own for two processes that both find it unmigrated.
        let _only_migrator = crate::workspace::lock(&home.dir().join("open.lock"))?;
        let pool = connect(database, load).await?;
        let holder = Arc::new(Holder::register(home)?);
        let store = Self { pool, holder, home: home.clone(), archive: None };
        store.free_what_the_dead_held(home).await?;
        Ok(store)
    }

    /// Opens and migrates the database, with no run home to work in.
    pub async fn try_out(database: &Database) -> Result<()> {
        connect(database, Load::Runs).await?.close().await;
        Ok(())
    }

    /// Where on this machine the state is, outside the run home too. No sandbox may see it.
    pub fn private_paths(env: &Environment, home: &Home) -> Result<Vec<PathBuf>> {
        let mut paths = Database::locate(env, home)?.files();
        paths.extend(Archive::locate(env)?.into_iter().flat_map(|archive| archive.private));
        Ok(paths)
    }

    pub fn archive(&self) -> Option<&Archive> {
        self.archive.as_ref()
    }

    /// Waits until everything is written, and leaves SQLite in a single file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

/// Whether `error` says that the database or the object store is away, as opposed to saying no.
pub fn is_outage(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(database::is_outage)
        || matches!(error.downcast_ref(), Some(object_store::Error::Generic { .. }))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn after(delay: std::time::Duration) -> i64 {
    now().saturating_add(delay.as_millis().try_into().unwrap_or(i64::MAX))
}

fn json_column<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    let text: Option<String> = row.try_get(column)?;
    serde_json::from_str(text.as_deref().unwrap_or("null"))
        .with_context(|| format!("reading the column {column}"))
}
