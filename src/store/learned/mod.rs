//! What is learned of a repository. Every row, and every query, names the repository.

mod agents;
mod benchmarks;
mod context;
mod evidence;
mod lessons;
mod outcomes;
mod search;
mod shared;
mod versions;

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{Any, Transaction};

pub use self::agents::{AgentRun, AgentTotal, Post, Sample};
pub use self::benchmarks::{BenchmarkResult, PastTask};
pub use self::context::{Given, Pack, Route, RunContext};
pub use self::evidence::Provenance;
pub use self::lessons::{Lesson, Namespace, Teaching};
pub use self::outcomes::{Fate, PatchMarks, RunOutcome, TrackRecord};
pub(super) use self::shared::{DERIVED, SHARED};
pub use self::versions::{Ruling, Version, VersionStatus};
use super::Store;

/// The `updated_at` of what is forgotten, so that no other copy of its row can bring it back.
const FOR_EVER: i64 = 1 << 52;

/// Which repository a memory belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RepoKey(String);

impl RepoKey {
    const GITHUB: &str = "github:";

    /// By its id, which survives a rename and is never given to another.
    pub fn github(id: i64) -> Self {
        Self(format!("{}{id}", Self::GITHUB))
    }

    pub fn checkout(root: &Path) -> Self {
        Self(root.to_string_lossy().into_owned())
    }

    pub fn github_id(&self) -> Option<i64> {
        self.0.strip_prefix(Self::GITHUB)?.parse().ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// One repository's part of the store.
#[derive(Clone, Copy)]
pub struct Memory<'a> {
    store: &'a Store,
    repository: &'a RepoKey,
}

type Query<'q> = sqlx::query::Query<'q, Any, sqlx::any::AnyArguments>;

impl Store {
    pub fn memory<'a>(&'a self, repository: &'a RepoKey) -> Memory<'a> {
        Memory { store: self, repository }
    }
}

impl Memory<'_> {
    /// `$1` is the repository.
    fn query<'q>(&self, sql: impl sqlx::SqlSafeStr) -> Query<'q> {
        sqlx::query(sql).bind(self.repository.as_str())
    }

    /// Writers of one repository take turns, so that each can read what it is about to change.
    async fn begin(&self) -> Result<Transaction<'static, Any>> {
        let mut writing = self.store.pool.begin().await?;
        let lock = self.query(
            "INSERT INTO track_records (repository) VALUES ($1)
             ON CONFLICT (repository) DO UPDATE SET runs = track_records.runs",
        );
        lock.execute(&mut *writing).await?;
        Ok(writing)
    }
}
