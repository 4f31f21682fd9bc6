//! What models were paid.

use anyhow::Result;

use super::{RunId, Store, now};

pub struct ModelCall<'a> {
    pub node: &'a str,
    pub lane: &'a str,
    pub provider: &'a str,
    pub model: &'a str,
    /// Includes the cached tokens.
    pub input_tokens: u32,
    pub cached_tokens: u32,
    pub output_tokens: u32,
    pub cost_usd: f64,
}

impl Store {
    /// Needs no lease: money that a deposed holder spent is spent all the same.
    pub async fn record_call(&self, run: &RunId, call: &ModelCall<'_>) -> Result<()> {
        sqlx::query(
            "INSERT INTO model_costs (run_id, node_id, lane, provider, model, input_tokens,
             cached_tokens, output_tokens, cost_usd, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        )
        .bind(run.as_str())
        .bind(call.node)
        .bind(call.lane)
        .bind(call.provider)
        .bind(call.model)
        .bind(i64::from(call.input_tokens))
        .bind(i64::from(call.cached_tokens))
        .bind(i64::from(call.output_tokens))
        .bind(call.cost_usd)
        .bind(now())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// By `run` and, if it is at the top, by the runs below it.
    pub async fn cost_of(&self, run: &RunId) -> Result<f64> {
        let sum = sqlx::query_scalar(
            "SELECT COALESCE(SUM(cost_usd), 0.0) FROM model_costs
             WHERE run_id IN (SELECT id FROM task_runs WHERE id = $1 OR root_id = $1)",
        );
        Ok(sum.bind(run.as_str()).fetch_one(&self.pool).await?)
    }

    /// By all the runs that share a budget with `run`.
    pub async fn cost_of_family(&self, run: &RunId) -> Result<f64> {
        let root = sqlx::query_scalar("SELECT COALESCE(root_id, id) FROM task_runs WHERE id = $1");
        self.cost_of(&RunId(root.bind(run.as_str()).fetch_one(&self.pool).await?)).await
    }

    /// By all runs, since midnight UTC.
    pub async fn cost_today(&self) -> Result<f64> {
        const DAY: i64 = 24 * 60 * 60 * 1000;
        let sum = sqlx::query_scalar(
            "SELECT COALESCE(SUM(cost_usd), 0.0) FROM model_costs WHERE created_at >= $1",
        );
        Ok(sum.bind(now() / DAY * DAY).fetch_one(&self.pool).await?)
    }
}
