//! The queue of acknowledged webhooks. Those of one repository are handled singly, in order.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use sqlx::{AssertSqlSafe, Row};
use tokio::time::Instant;

use super::tenure::{TERM, Tenure};
use super::{Setback, Store, Tries, after, now};

/// Each number of rows is a statement of its own, and all should fit a connection's cache.
const ROWS_AT_ONCE: usize = 64;

pub struct NewWebhook {
    pub id: String,
    pub repository_id: i64,
    /// JSON, whose shape is the bot's business.
    pub notice: String,
}

/// A claimed webhook. If it is dropped unfinished, it comes due again.
pub struct Webhook {
    pub id: String,
    pub notice: String,
    pub received_at: Timestamp,
    pub tries: Tries,
    store: Store,
    tenure: Tenure,
}

impl Store {
    pub async fn has_unhandled_webhook(&self) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM webhooks WHERE due_at IS NOT NULL LIMIT 1");
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    /// Stores them in order, many to a sync. A known webhook is taken again only if it had failed.
    pub async fn accept_webhooks(&self, batch: &[NewWebhook]) -> Result<()> {
        let mut seen = HashSet::new();
        // PostgreSQL lets no statement update a row twice.
        let batch: Vec<_> = batch.iter().filter(|webhook| seen.insert(&webhook.id)).collect();
        let mut arrival = 0;
        for part in batch.chunks(ROWS_AT_ONCE) {
            let row = |at| format!("(${}, ${}, ${}, ${}, 0)", at + 1, at + 2, at + 3, at + 4);
            let rows: Vec<_> = (0..4 * part.len()).step_by(4).map(row).collect();
            let mut insert = sqlx::query(AssertSqlSafe(format!(
                "INSERT INTO webhooks (id, repository_id, notice, arrival, due_at) VALUES {}
                 ON CONFLICT (id) DO UPDATE SET due_at = 0, attempts = 0, outages = 0
                 WHERE webhooks.due_at IS NULL AND webhooks.error IS NOT NULL",
                rows.join(", ")
            )));
            for NewWebhook { id, repository_id, notice } in part {
                arrival = Timestamp::now().as_microsecond().max(arrival + 1);
                insert = insert.bind(id).bind(repository_id).bind(notice).bind(arrival);
            }
            insert.execute(&self.pool).await?;
        }
        Ok(())
    }

    /// Whether a webhook of this id was accepted, whatever became of it.
    pub async fn has_webhook(&self, id: &str) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM webhooks WHERE id = $1").bind(id);
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    /// Whether it was accepted, and has not ended in an error.
    pub async fn has_sound_webhook(&self, id: &str) -> Result<bool> {
        let query = sqlx::query(
            "SELECT id FROM webhooks WHERE id = $1 AND (error IS NULL OR due_at IS NOT NULL)",
        );
        Ok(query.bind(id).fetch_optional(&self.pool).await?.is_some())
    }

    /// When the next webhook or run is to be taken up, leaving out runs that merely look again.
    pub async fn next_due(&self) -> Result<Option<Timestamp>> {
        let earliest = sqlx::query_scalar::<_, i64>(
            "SELECT due_at FROM webhooks WHERE due_at IS NOT NULL UNION ALL
             SELECT due_at FROM task_runs JOIN issue_runs ON run_id = id
             WHERE due_at IS NOT NULL AND (attempts > 0 OR due_at <= $1) ORDER BY due_at LIMIT 1",
        );
        let earliest = earliest.bind(now()).fetch_optional(&self.pool).await?;
        Ok(earliest.map(Timestamp::from_millisecond).transpose()?)
    }

    /// Takes a due webhook that has no unfinished one before it in its repository.
    pub async fn claim_webhook(&self) -> Result<Option<Webhook>> {
        const RENEW: &str =
            "UPDATE webhooks SET due_at = $1 WHERE id = $2 AND holder = $3 AND attempts = $4";
        let asked_at = Instant::now();
        // The recursion hops from one repository to the next, however long each one's queue is.
        // A redelivered webhook keeps its place, which may be ahead of one that is held.
        let claimed = sqlx::query(
            "WITH RECURSIVE busy (repository_id) AS (
                 SELECT MIN(repository_id) FROM webhooks WHERE due_at IS NOT NULL
                 UNION ALL
                 SELECT (SELECT MIN(w.repository_id) FROM webhooks w
                         WHERE w.due_at IS NOT NULL AND w.repository_id > busy.repository_id)
                 FROM busy WHERE busy.repository_id IS NOT NULL
             )
             UPDATE webhooks SET holder = $1, due_at = $2, attempts = attempts + 1
             WHERE due_at <= $3 AND id = (
                 SELECT head.id FROM busy CROSS JOIN webhooks head
                 WHERE head.due_at <= $3 AND head.id = (
                     SELECT w.id FROM webhooks w
                     WHERE w.due_at IS NOT NULL AND w.repository_id = busy.repository_id
                     ORDER BY w.arrival LIMIT 1)
                 AND NOT EXISTS (
                     SELECT 1 FROM webhooks held WHERE held.holder IS NOT NULL
                     AND held.repository_id = busy.repository_id AND held.due_at > $3)
                 ORDER BY head.arrival LIMIT 1)
             RETURNING id, notice, arrival, attempts, outages",
        )
        .bind(&self.holder.name)
        .bind(after(TERM))
        .bind(now())
        .fetch_all(&self.pool)
        .await?;
        let Some(row) = claimed.first() else { return Ok(None) };
        let id: String = row.try_get("id")?;
        let tenure = Tenure::start(self, RENEW, (&id, row.try_get("attempts")?), asked_at);
        Ok(Some(Webhook {
            id,
            notice: row.try_get("notice")?,
            received_at: Timestamp::from_microsecond(row.try_get("arrival")?)?,
            tries: Tries::read(row)?,
            store: self.clone(),
            tenure,
        }))
    }
}

impl Webhook {
    /// Does `work`, or drops it and fails as soon as the claim is lost.
    pub fn guard<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        self.tenure.guard(Box::pin(work))
    }

    /// Takes the webhook off the queue, with the `error` that it ended in, if any.
    pub async fn finish(self, error: Option<&str>) -> Result<()> {
        self.let_go(None, error).await
    }

    pub async fn back_off(self, setback: Setback, error: &str) -> Result<()> {
        self.let_go(Some(setback), Some(error)).await
    }

    async fn let_go(self, setback: Option<Setback>, error: Option<&str>) -> Result<()> {
        sqlx::query(
            "UPDATE webhooks SET holder = NULL, due_at = $1, error = $2, outages = $3
             WHERE id = $4 AND holder = $5 AND attempts = $6",
        )
        .bind(setback.map(|setback| after(setback.delay)))
        .bind(error.map(crate::text::printable))
        .bind(setback.map_or(0, |setback| i64::from(setback.tries.outages)))
        .bind(&self.id)
        .bind(&self.store.holder.name)
        .bind(i64::from(self.tries.all))
        .execute(&self.store.pool)
        .await?;
        Ok(())
    }
}
