//! Forgetting the details of old runs. Their rows, costs and people's decisions stay.

use anyhow::Result;
use jiff::Timestamp;

use super::{RunId, Store, now};

impl Store {
    /// The runs that ended before `cutoff`. A child lasts as long as the run at its top.
    pub async fn expired_runs(&self, cutoff: Timestamp) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar(
            "SELECT run.id FROM task_runs run JOIN task_runs root ON root.id = COALESCE(run.root_id, run.id)
             WHERE run.collected_at IS NULL AND root.holder IS NULL AND root.updated_at <= $1
             AND root.status NOT IN ('queued', 'running', 'waiting') ORDER BY run.created_at",
        );
        let ids = query.bind(cutoff.as_millisecond()).fetch_all(&self.pool).await?;
        Ok(ids.into_iter().map(RunId).collect())
    }

    /// False if someone has taken the run up in the meantime.
    pub async fn collect(&self, run: &RunId) -> Result<bool> {
        let mut writing = self.pool.begin().await?;
        let mark =
            sqlx::query("UPDATE task_runs SET collected_at = $2 WHERE id = $1 AND holder IS NULL");
        if mark.bind(run.as_str()).bind(now()).execute(&mut *writing).await?.rows_affected() == 0 {
            return Ok(false);
        }
        for sql in [
            "DELETE FROM run_events WHERE run_id = $1",
            "DELETE FROM checkpoints WHERE run_id = $1",
            "DELETE FROM node_checkpoints WHERE run_id = $1",
            "DELETE FROM artifact_records WHERE run_id = $1",
        ] {
            sqlx::query(sql).bind(run.as_str()).execute(&mut *writing).await?;
        }
        writing.commit().await?;
        Ok(true)
    }

    pub async fn is_any_run_held(&self) -> Result<bool> {
        let query = sqlx::query(
            "SELECT id FROM task_runs WHERE due_at > $1 AND holder IS NOT NULL LIMIT 1",
        );
        Ok(query.bind(now()).fetch_optional(&self.pool).await?.is_some())
    }
}
