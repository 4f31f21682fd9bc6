//! One writer per run.

use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::any::AnyRow;
use sqlx::error::{DatabaseError, ErrorKind};
use sqlx::{Any, AnyConnection, Row, Transaction};
use tokio::time::Instant;

use super::batch::{self, Statement};
use super::tenure::{TERM, Tenure};
use super::{Checkpoint, Entry, Point, Progress, RunId, Setback, Store, Tries, after, now};
use crate::event::Status;
use crate::fault::bad_input;

#[derive(Debug, thiserror::Error)]
#[error("another worker has taken over this run")]
pub struct LeaseLost;

/// The right to write to a run. It renews itself until it is released or dropped.
pub struct Lease {
    pub(super) store: Store,
    pub(super) run: RunId,
    fence: i64,
    wakeups_seen: i64,
    tries: Tries,
    progress: Progress,
    /// Whether the run directory is known to be up to date.
    pub(super) has_evidence: bool,
    /// Held while the index of the evidence is added to.
    pub(super) uploading: tokio::sync::Mutex<()>,
    tenure: Tenure,
}

impl Store {
    pub async fn claim(&self, run: &RunId) -> Result<Lease> {
        let claimed = self.try_claim(&mut *self.pool.acquire().await?, run.as_str(), now()).await?;
        let mut lease = claimed.ok_or_else(|| {
            bad_input!("another process is at work on the run {run}; wait for it, or `mini-ork cancel {run}`")
        })?;
        Box::pin(lease.bring_evidence()).await?;
        Ok(lease)
    }

    /// Has a worker look at the run again: now, or as soon as its holder lets go.
    pub async fn wake(&self, run: &RunId) -> Result<()> {
        wake(&mut *self.pool.acquire().await?, run).await
    }

    pub(super) async fn try_claim(
        &self,
        connection: &mut AnyConnection,
        id: &str,
        due_by: i64,
    ) -> Result<Option<Lease>> {
        let asked_at = Instant::now();
        let claimed = sqlx::query(
            "UPDATE task_runs SET holder = $1, due_at = $2, fence = fence + 1, attempts = attempts + 1
             WHERE id = $3 AND due_at <= $4 RETURNING id, fence, wakeups, attempts, outages",
        )
        .bind(&self.holder.name)
        .bind(after(TERM))
        .bind(id)
        .bind(due_by)
        .fetch_all(connection)
        .await?;
        claimed.first().map(|row| Lease::start(self, row, asked_at)).transpose()
    }
}

pub(super) async fn wake(connection: &mut AnyConnection, run: &RunId) -> Result<()> {
    // A run that is backing off keeps its time: waking it sooner would ignore a rate limit.
    sqlx::query(
        "UPDATE task_runs SET wakeups = wakeups + 1,
         due_at = CASE WHEN holder IS NULL AND attempts = 0 THEN $1 ELSE due_at END WHERE id = $2",
    )
    .bind(now())
    .bind(run.as_str())
    .execute(connection)
    .await?;
    Ok(())
}

impl Lease {
    fn start(store: &Store, row: &AnyRow, asked_at: Instant) -> Result<Self> {
        const RENEW: &str =
            "UPDATE task_runs SET due_at = $1 WHERE id = $2 AND holder = $3 AND fence = $4";
        let (run, fence) = (RunId(row.try_get("id")?), row.try_get("fence")?);
        Ok(Self {
            tenure: Tenure::start(store, RENEW, (run.as_str(), fence), asked_at),
            store: store.clone(),
            run,
            fence,
            wakeups_seen: row.try_get("wakeups")?,
            tries: Tries::read(row)?,
            progress: Progress::default(),
            has_evidence: false,
            uploading: tokio::sync::Mutex::default(),
        })
    }

    pub fn run_id(&self) -> &RunId {
        &self.run
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whoever holds a run holds its children, so an earlier claim on one does not count.
    pub async fn claim_child(&self, child: &RunId) -> Result<Self> {
        self.confirm().await?;
        self.store.wake(child).await?;
        let mut connection = self.store.pool.acquire().await?;
        let lease = self.store.try_claim(&mut connection, child.as_str(), i64::MAX).await?;
        let (progress, has_evidence) = (self.progress.clone(), self.has_evidence);
        Ok(Self { progress, has_evidence, ..lease.context("the child run has gone")? })
    }

    /// Fails with [`LeaseLost`] if the run has been taken over.
    pub async fn confirm(&self) -> Result<()> {
        let query = sqlx::query_scalar("SELECT fence FROM task_runs WHERE id = $1");
        let fence: i64 = query.bind(self.run.as_str()).fetch_one(&self.store.pool).await?;
        if fence == self.fence { Ok(()) } else { Err(LeaseLost.into()) }
    }

    /// Does `work`, or drops it and fails as soon as the lease is lost.
    pub fn guard<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        self.tenure.guard(Box::pin(work))
    }

    /// Counted from when the run last came to rest, or got on.
    pub fn tries(&self) -> Tries {
        if self.progress.is_made() { Tries::FIRST } else { self.tries }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// What must happen before `entries` count as written.
    pub(super) async fn before_writing(&self, entries: &[Entry<'_>]) -> Result<()> {
        if entries.iter().all(|entry| matches!(entry, Entry::Event(_))) {
            return Ok(());
        }
        let gives_up =
            |entry: &Entry<'_>| matches!(entry, Entry::Status { status: Status::Failed, .. });
        match Box::pin(self.keep_evidence(entries)).await {
            // The object store may be the very reason, and the run must be able to say so.
            Err(error) if entries.iter().any(gives_up) && !error.is::<LeaseLost>() => {
                tracing::warn!("the last of the evidence stays on this disk: {error:#}");
                Ok(())
            }
            kept => kept,
        }
    }

    pub(super) fn after_writing(&self, entries: &[Entry<'_>]) {
        let ends_node = |entry: &Entry<'_>| {
            matches!(entry, Entry::Checkpoint(Checkpoint { point: Point::Node(_), .. }))
        };
        if entries.iter().any(ends_node) {
            self.progress.note();
        }
    }

    /// Lets the run rest until it is woken, or at most for `look_again`.
    pub async fn release(self, look_again: Option<Duration>) -> Result<()> {
        let mut writing = self.begin().await?;
        sqlx::query(
            "UPDATE task_runs SET holder = NULL, attempts = 0, outages = 0,
             due_at = CASE WHEN wakeups = $1 THEN CAST($2 AS BIGINT) ELSE $3 END WHERE id = $4",
        )
        .bind(self.wakeups_seen)
        .bind(look_again.map(after))
        .bind(now())
        .bind(self.run.as_str())
        .execute(&mut *writing)
        .await?;
        Ok(writing.commit().await?)
    }

    /// Gives the run up after a fault, to be tried again after its delay and no sooner.
    pub async fn back_off(self, Setback { delay, tries }: Setback) -> Result<()> {
        let mut writing = self.begin().await?;
        sqlx::query("UPDATE task_runs SET holder = NULL, due_at = $1, attempts = $2, outages = $3 WHERE id = $4")
            .bind(after(delay))
            .bind(i64::from(tries.all))
            .bind(i64::from(tries.outages))
            .bind(self.run.as_str())
            .execute(&mut *writing)
            .await?;
        Ok(writing.commit().await?)
    }

    /// Starts a transaction that holds the run's row, if this lease is still the current one.
    pub(super) async fn begin(&self) -> Result<Transaction<'static, Any>> {
        let mut writing = self.store.pool.begin().await?;
        let fenced = self.fence().into_query().execute(&mut *writing).await;
        match fenced {
            Ok(_) => Ok(writing),
            Err(error) => {
                drop(writing);
                Err(self.explain(error).await)
            }
        }
    }

    /// Has all of `statements` land, if this lease is still the current one.
    pub(super) async fn commit(&self, mut statements: Vec<Statement>) -> Result<()> {
        statements.insert(0, self.fence());
        match batch::commit(&self.store.pool, statements).await {
            Ok(()) => Ok(()),
            Err(error) => Err(self.explain(error).await),
        }
    }

    /// For a stale lease it sets a NULL, which the column refuses, so that nothing after it runs.
    fn fence(&self) -> Statement {
        const SQL: &str = "UPDATE task_runs SET updated_at = CASE WHEN fence = $3 THEN CAST($1 AS BIGINT) END WHERE id = $2";
        // SQLite does not write a row again that is as it was.
        let second = now() / 1000 * 1000;
        Statement::new(SQL).number(second).text(self.run.as_str()).number(self.fence)
    }

    async fn explain(&self, error: sqlx::Error) -> anyhow::Error {
        let kind = error.as_database_error().map(DatabaseError::kind);
        if kind == Some(ErrorKind::NotNullViolation)
            && let Err(lost) = self.confirm().await
        {
            return lost;
        }
        error.into()
    }
}
