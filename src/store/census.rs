//! Totals over the whole database, for an operator's dashboard.

use std::time::Duration;

use anyhow::Result;

use super::{Store, now};

#[derive(Debug, Clone)]
pub struct Census {
    /// Each status and verdict, with its number of runs. Children are left out.
    pub runs: Vec<(String, Option<String>, i64)>,
    /// The runs for issues and pull requests that wait for nothing but a worker.
    pub due_runs: Backlog,
    pub webhooks: Backlog,
    pub runs_at_work: i64,
    /// Those that wait out a pause after a fault.
    pub runs_backing_off: i64,
    pub spent_usd: f64,
    pub spent_today_usd: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Backlog {
    pub depth: i64,
    /// How long the first in line has waited.
    pub age: Duration,
}

impl Store {
    /// Whether the database answers.
    pub async fn ping(&self) -> Result<()> {
        Ok(sqlx::query("SELECT 1 FROM webhooks LIMIT 1").execute(&self.pool).await.map(drop)?)
    }

    pub async fn census(&self) -> Result<Census> {
        let runs = sqlx::query_as(
            "SELECT status, verdict, COUNT(*) FROM task_runs WHERE parent_id IS NULL GROUP BY status, verdict",
        );
        let queue = sqlx::query_as(
            "SELECT COUNT(CASE WHEN due_at <= $1 THEN 1 END), MIN(due_at),
                    COUNT(CASE WHEN due_at > $1 AND holder IS NOT NULL THEN 1 END),
                    COUNT(CASE WHEN due_at > $1 AND holder IS NULL AND attempts > 0 THEN 1 END)
             FROM task_runs run CROSS JOIN issue_runs issue WHERE issue.run_id = run.id AND due_at IS NOT NULL",
        );
        let webhooks = sqlx::query_as(
            "SELECT COUNT(*), MIN(arrival) / 1000 FROM webhooks WHERE due_at IS NOT NULL",
        );
        let spent = sqlx::query_scalar("SELECT COALESCE(SUM(spent_usd), 0.0) FROM task_runs");
        let (due, first_due, runs_at_work, runs_backing_off) =
            queue.bind(now()).fetch_one(&self.pool).await?;
        let (unhandled, first_arrival) = webhooks.fetch_one(&self.pool).await?;
        Ok(Census {
            runs: runs.fetch_all(&self.pool).await?,
            due_runs: Backlog::new(due, first_due),
            webhooks: Backlog::new(unhandled, first_arrival),
            runs_at_work,
            runs_backing_off,
            spent_usd: spent.fetch_one(&self.pool).await?,
            spent_today_usd: self.cost_today().await?,
        })
    }
}

impl Backlog {
    fn new(depth: i64, since: Option<i64>) -> Self {
        let waited = since.and_then(|since| u64::try_from(now() - since).ok());
        Self { depth, age: Duration::from_millis(waited.unwrap_or_default()) }
    }
}
