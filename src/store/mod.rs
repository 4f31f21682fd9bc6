//! Durable state: SQL for what is queried, and the run directory for evidence.
//!
//! Each query is written once, in SQL that both SQLite and PostgreSQL run.

mod audit;
mod checkpoints;
mod costs;
mod decisions;
mod holder;
mod issues;
mod judgement;
mod learned;
mod lease;
mod ledger;
mod outbox;
mod retention;
mod run_dir;
mod runs;
mod snapshot;
mod webhooks;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use sqlx::any::{AnyPoolOptions, AnyRow};
use sqlx::migrate::MigrateError;
use sqlx::{AnyPool, Row};

pub use self::audit::Audited;
pub use self::checkpoints::{Checkpoint, Ending, NodeKey, Point, Step};
pub use self::costs::{Dispatch, ModelCall};
pub use self::decisions::{Choice, Decision, Decisions};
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
pub use self::lease::{Lease, LeaseLost, Urgency};
pub use self::ledger::Entry;
pub use self::outbox::Attempt;
pub use self::run_dir::{Artifact, RunDir};
pub use self::runs::{Launch, Lineage, NewRun, Request, Run, RunId, Trial};
pub use self::snapshot::Snapshot;
pub use self::webhooks::{NewWebhook, Webhook};
use crate::config::{Environment, Home};
use crate::fault::bad_input;

/// Cheap to clone.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    holder: Arc<Holder>,
}

pub enum Database {
    Sqlite(PathBuf),
    Postgres(secrecy::SecretString),
}

impl Database {
    /// `MINI_ORK_DB`, or `state.db` in the run home.
    pub fn locate(env: &Environment, home: &Home) -> Result<Self> {
        Ok(match env.get("MINI_ORK_DB") {
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Self::Postgres(url.into())
            }
            Some(url) if url.contains("://") => {
                return Err(bad_input!("MINI_ORK_DB must be a file's path or a postgres:// URL"));
            }
            Some(path) => Self::Sqlite(std::path::absolute(path)?),
            None => Self::Sqlite(home.database()),
        })
    }

    /// The files that hold its data.
    pub fn files(&self) -> Vec<PathBuf> {
        let Self::Sqlite(path) = self else { return Vec::new() };
        let with_suffix = |suffix| PathBuf::from(format!("{}{suffix}", path.display()));
        ["", "-wal", "-shm"].map(with_suffix).to_vec()
    }
}

impl Store {
    /// Opens the database, creating and migrating it as needed.
    pub async fn open(database: &Database, home: &Home) -> Result<Self> {
        home.create()?;
        // SQLite has no lock of its own for two processes that both find it unmigrated.
        let _only_migrator = crate::workspace::lock(&home.dir().join("open.lock"))?;
        let pool = connect(database).await?;
        let store = Self { pool, holder: Arc::new(Holder::register(home)?) };
        store.free_what_the_dead_held(home).await?;
        Ok(store)
    }

    /// Opens and migrates the database, with no run home to work in.
    pub async fn try_out(database: &Database) -> Result<()> {
        connect(database).await?.close().await;
        Ok(())
    }

    /// Waits until everything is written, and leaves SQLite in a single file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

async fn connect(database: &Database) -> Result<AnyPool> {
    sqlx::any::install_default_drivers();
    let pool = match database {
        Database::Sqlite(path) => connect_sqlite(path).await.map_err(|error| {
            bad_input!(
                "cannot open the database {}: {error:#}; MINI_ORK_DB moves it",
                path.display()
            )
        })?,
        Database::Postgres(url) => AnyPool::connect(secrecy::ExposeSecret::expose_secret(url))
            .await
            .map_err(|error| bad_input!("cannot connect to MINI_ORK_DB: {error}"))?,
    };
    sqlx::migrate!().run(&pool).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => {
            bad_input!("the database was written by a newer mini-ork; upgrade this one")
        }
        other => anyhow!(other).context("migrating the database"),
    })?;
    audit::guard(&pool, database).await?;
    Ok(pool)
}

async fn connect_sqlite(path: &Path) -> Result<AnyPool> {
    const PRAGMAS: &str =
        "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
    const BUSY: &str = "5";
    // Left alone, the pool would try a file that is no database for 30 s, and then not say why.
    let (refusal, mut refused) = tokio::sync::mpsc::channel(1);
    let url = url::Url::from_file_path(path).ok().context("not an absolute path")?;
    path.parent().map(std::fs::create_dir_all).transpose()?;
    // SQLite takes one writer at a time. Queueing for one connection beats its sleep-and-retry.
    let options = AnyPoolOptions::new()
        .max_connections(1)
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            let refusal = refusal.clone();
            Box::pin(async move {
                let set = sqlx::Executor::execute(connection, PRAGMAS).await;
                let error = set.as_ref().err().and_then(sqlx::Error::as_database_error);
                if let Some(error) =
                    error.filter(|error| error.code().is_none_or(|code| code != BUSY))
                {
                    refusal.try_send(error.message().to_owned()).ok();
                }
                set.map(drop)
            })
        });
    let url = format!("sqlite://{}?mode=rwc", url.path());
    tokio::select! {
        pool = options.connect(&url) => Ok(pool?),
        Some(cause) = refused.recv() => Err(anyhow!(cause)),
    }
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
