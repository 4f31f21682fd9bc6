//! Forgetting the details of old runs. Their rows, their costs, people's decisions and what was
//! learned from them stay.

use anyhow::Result;
use jiff::Timestamp;

use super::{RunId, Store, now};

/// Selects from the runs that ended before `$1`. A child lasts as long as the run at its top.
macro_rules! expired {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            "SELECT run.id FROM task_runs run JOIN task_runs root ON root.id = COALESCE(run.root_id, run.id)
             WHERE run.collected_at IS NULL AND root.holder IS NULL AND root.updated_at <= $1
             AND root.status NOT IN ('queued', 'running', 'waiting')
             AND (root.due_at IS NULL OR NOT EXISTS (SELECT 1 FROM issue_runs WHERE run_id = root.id)) ",
            $after
        )
    };
}

impl Store {
    pub(super) async fn expired_runs(&self, cutoff: Timestamp) -> Result<Vec<RunId>> {
        let query = sqlx::query_scalar(expired!("", "ORDER BY run.created_at"));
        let ids = query.bind(cutoff.as_millisecond()).fetch_all(&self.pool).await?;
        Ok(ids.into_iter().map(RunId).collect())
    }

    /// False if someone has taken the run up in the meantime.
    pub(super) async fn collect(&self, run: &RunId, cutoff: Timestamp) -> Result<bool> {
        let mut writing = self.pool.begin().await?;
        let mark = sqlx::query(expired!(
            "UPDATE task_runs SET collected_at = $3 WHERE id = $2 AND holder IS NULL AND EXISTS (",
            "AND run.id = $2)"
        ));
        let mark = mark.bind(cutoff.as_millisecond()).bind(run.as_str()).bind(now());
        if mark.execute(&mut *writing).await?.rows_affected() == 0 {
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

    /// `None` if there is no such run.
    pub(super) async fn is_collected(&self, run: &RunId) -> Result<Option<bool>> {
        let query = sqlx::query_scalar::<_, Option<i64>>(
            "SELECT collected_at FROM task_runs WHERE id = $1",
        );
        Ok(query.bind(run.as_str()).fetch_optional(&self.pool).await?.map(|at| at.is_some()))
    }

    /// Whether no worker is at the run, and the object store has all that the next one needs.
    pub(super) async fn rests_in_archive(&self, run: &RunId) -> Result<bool> {
        let query = sqlx::query(
            "SELECT run.id FROM task_runs run JOIN evidence_indexes kept ON kept.run_id = run.id
             JOIN task_runs root ON root.id = COALESCE(run.root_id, run.id)
             JOIN issue_runs issue ON issue.run_id = root.id
             WHERE run.id = $1 AND root.holder IS NULL AND root.attempts = 0 AND root.status <> 'failed'",
        );
        Ok(query.bind(run.as_str()).fetch_optional(&self.pool).await?.is_some())
    }

    /// Removes the objects of collected runs. An index goes last, so a crash leaves none behind.
    pub(super) async fn empty_archive(&self) -> Result<()> {
        let Some(archive) = &self.archive else { return Ok(()) };
        let collected = sqlx::query_scalar(
            "SELECT run.id FROM evidence_indexes kept CROSS JOIN task_runs run
             WHERE run.id = kept.run_id AND run.collected_at IS NOT NULL",
        );
        for run in collected.fetch_all(&self.pool).await?.into_iter().map(RunId) {
            archive.remove(&run).await?;
            let forget = sqlx::query("DELETE FROM evidence_indexes WHERE run_id = $1");
            forget.bind(run.as_str()).execute(&self.pool).await?;
        }
        Ok(())
    }

    /// Drops the text of webhooks that were handled. Their ids stay, so that none is handled again.
    pub(super) async fn forget_notices(&self, cutoff: Timestamp) -> Result<()> {
        let forget = sqlx::query(
            "UPDATE webhooks SET notice = ''
             WHERE due_at IS NULL AND error IS NULL AND arrival < $1 AND notice <> ''",
        );
        Ok(forget.bind(cutoff.as_microsecond()).execute(&self.pool).await.map(drop)?)
    }
}
