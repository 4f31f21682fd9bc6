//! One writer per run.

use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::any::AnyRow;
use sqlx::{Any, AnyConnection, Row, Transaction};
use tokio::task::JoinSet;

use super::{RunId, Store, after, now};
use crate::fault::bad_input;

/// How long a holder on another machine may be silent before its work is taken over.
pub(super) const TERM: Duration = Duration::from_secs(20);
const RENEWAL: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("another worker has taken over this run")]
pub struct LeaseLost;

/// Which runs a worker takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Any,
    /// Only runs that have a verdict, so that a decision never queues behind an agent.
    Judged,
}

/// The right to write to a run. It renews itself until it is released or dropped.
pub struct Lease {
    pub(super) store: Store,
    pub(super) run: RunId,
    fence: i64,
    wakeups_seen: i64,
    attempts: i64,
    _renewal: JoinSet<()>,
}

impl Store {
    pub async fn claim(&self, run: &RunId) -> Result<Lease> {
        self.try_claim(run.as_str(), now()).await?.ok_or_else(|| {
            bad_input!("another process is at work on the run {run}; wait for it, or `mini-ork cancel {run}`")
        })
    }

    /// Takes the run for an issue that has been due the longest.
    pub async fn claim_next(&self, urgency: Urgency) -> Result<Option<Lease>> {
        loop {
            let next: Option<String> = sqlx::query_scalar(
                "SELECT id FROM task_runs JOIN issue_runs ON run_id = id
                 WHERE due_at <= $1 AND (verdict IS NOT NULL OR $2 = 0) ORDER BY due_at LIMIT 1",
            )
            .bind(now())
            .bind(i64::from(urgency == Urgency::Judged))
            .fetch_optional(&self.pool)
            .await?;
            let Some(id) = next else { return Ok(None) };
            if let Some(lease) = self.try_claim(&id, now()).await? {
                return Ok(Some(lease));
            }
        }
    }

    /// Has a worker look at the run again: now, or as soon as its holder lets go.
    pub async fn wake(&self, run: &RunId) -> Result<()> {
        wake(&mut *self.pool.acquire().await?, run).await
    }

    /// Extends a claim until the result is dropped. `sql` takes the new end, `id` and our name.
    pub(super) fn keep_renewing(&self, sql: &'static str, id: String) -> JoinSet<()> {
        let (store, mut renewal) = (self.clone(), JoinSet::new());
        renewal.spawn(async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                let renew = sqlx::query(sql).bind(after(TERM)).bind(&id).bind(&store.holder.name);
                if let Err(error) = renew.execute(&store.pool).await {
                    tracing::warn!(id, "cannot renew the claim: {error}");
                }
            }
        });
        renewal
    }

    async fn try_claim(&self, id: &str, due_by: i64) -> Result<Option<Lease>> {
        let claimed = sqlx::query(
            "UPDATE task_runs SET holder = $1, due_at = $2, fence = fence + 1, attempts = attempts + 1
             WHERE id = $3 AND due_at <= $4 RETURNING id, fence, wakeups, attempts",
        )
        .bind(&self.holder.name)
        .bind(after(TERM))
        .bind(id)
        .bind(due_by)
        .fetch_all(&self.pool)
        .await?;
        claimed.first().map(|row| Lease::start(self, row)).transpose()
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
    fn start(store: &Store, row: &AnyRow) -> Result<Self> {
        let (run, fence) = (RunId(row.try_get("id")?), row.try_get("fence")?);
        let renewal = store.keep_renewing(
            "UPDATE task_runs SET due_at = $1 WHERE id = $2 AND holder = $3",
            run.to_string(),
        );
        let (wakeups_seen, attempts) = (row.try_get("wakeups")?, row.try_get("attempts")?);
        Ok(Self { store: store.clone(), run, fence, wakeups_seen, attempts, _renewal: renewal })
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
        self.store.try_claim(child.as_str(), i64::MAX).await?.context("the child run has gone")
    }

    /// Fails with [`LeaseLost`] if the run has been taken over.
    pub async fn confirm(&self) -> Result<()> {
        let query = sqlx::query_scalar("SELECT fence FROM task_runs WHERE id = $1");
        let fence: i64 = query.bind(self.run.as_str()).fetch_one(&self.store.pool).await?;
        if fence == self.fence { Ok(()) } else { Err(LeaseLost.into()) }
    }

    /// How many times the run has been claimed since it last came to rest, this time included.
    pub fn attempts(&self) -> u32 {
        self.attempts.try_into().unwrap_or(u32::MAX)
    }

    /// Lets the run rest until it is woken, or at most for `look_again`.
    pub async fn release(self, look_again: Option<Duration>) -> Result<()> {
        let mut writing = self.begin().await?;
        sqlx::query(
            "UPDATE task_runs SET holder = NULL, attempts = 0,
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

    /// Gives the run up after a fault, to be tried again after `delay` and no sooner.
    pub async fn back_off(self, delay: Duration) -> Result<()> {
        let mut writing = self.begin().await?;
        let query = sqlx::query("UPDATE task_runs SET holder = NULL, due_at = $1 WHERE id = $2");
        query.bind(after(delay)).bind(self.run.as_str()).execute(&mut *writing).await?;
        Ok(writing.commit().await?)
    }

    /// Starts a transaction that holds the run's row, if this lease is still the current one.
    pub(super) async fn begin(&self) -> Result<Transaction<'static, Any>> {
        let mut writing = self.store.pool.begin().await?;
        let fenced =
            sqlx::query("UPDATE task_runs SET updated_at = $1 WHERE id = $2 AND fence = $3");
        let fenced = fenced.bind(now()).bind(self.run.as_str()).bind(self.fence);
        if fenced.execute(&mut *writing).await?.rows_affected() == 0 {
            return Err(LeaseLost.into());
        }
        Ok(writing)
    }
}
