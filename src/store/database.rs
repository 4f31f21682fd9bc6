//! Finding the database, connecting to it and migrating it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use secrecy::ExposeSecret;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::MigrateError;
use sqlx::{AnyConnection, AnyPool, Connection, Executor};

use super::audit;
use crate::config::{Environment, Home};
use crate::fault::bad_input;

pub enum Database {
    Sqlite(PathBuf),
    Postgres(secrecy::SecretString),
}

/// What a process mostly writes, which decides how long SQLite's log may grow.
#[derive(Clone, Copy)]
pub enum Load {
    /// A short log is soon written over, and that syncs faster than one that grows.
    Runs,
    /// Every writer waits while the log is folded in, so under many it must happen seldom.
    Webhooks,
}

impl Load {
    fn log_size(self) -> &'static str {
        match self {
            Self::Runs => "PRAGMA wal_autocheckpoint = 200",
            Self::Webhooks => "PRAGMA wal_autocheckpoint = 4000",
        }
    }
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

pub(super) async fn connect(database: &Database, load: Load) -> Result<AnyPool> {
    sqlx::any::install_default_drivers();
    let pool = match database {
        Database::Sqlite(path) => connect_sqlite(path, load).await.map_err(|error| {
            bad_input!(
                "cannot open the database {}: {error:#}; MINI_ORK_DB moves it",
                path.display()
            )
        })?,
        Database::Postgres(url) => connect_postgres(url.expose_secret())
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

async fn connect_sqlite(path: &Path, load: Load) -> Result<AnyPool> {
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
                let set = connection.execute(PRAGMAS).await;
                let error = set.as_ref().err().and_then(sqlx::Error::as_database_error);
                if let Some(error) =
                    error.filter(|error| error.code().is_none_or(|code| code != BUSY))
                {
                    refusal.try_send(error.message().to_owned()).ok();
                }
                set?;
                connection.execute(load.log_size()).await.map(drop)
            })
        });
    let url = format!("sqlite://{}?mode=rwc", url.path());
    tokio::select! {
        pool = options.connect(&url) => Ok(pool?),
        Some(cause) = refused.recv() => Err(anyhow!(cause)),
    }
}

async fn connect_postgres(url: &str) -> sqlx::Result<AnyPool> {
    // A worker that freezes within a transaction must lose its locks before it loses its lease.
    const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '15s'";
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
    // Left alone, the pool would try a server that refuses it for 30 s, and then not say why.
    let first = tokio::time::timeout(PATIENCE, AnyConnection::connect(url)).await;
    first.map_err(|silence| sqlx::Error::Io(silence.into()))??.close().await?;
    AnyPoolOptions::new()
        .after_connect(|connection, _| {
            Box::pin(async { connection.execute(SETTINGS).await.map(drop) })
        })
        .connect_lazy(url)
}

pub(super) fn is_outage(error: &sqlx::Error) -> bool {
    /// PostgreSQL's codes for a lost connection, a standby, a lost lock, a lack of room and a shutdown.
    const PASSING: [&str; 6] = ["08", "25006", "25P03", "40", "53", "57P"];
    match error {
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut => true,
        sqlx::Error::Database(error) => error.code().is_some_and(|code| {
            code.len() == 5 && PASSING.iter().any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}
