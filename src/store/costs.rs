//! What models were paid.

use anyhow::Result;

use super::{RunId, Store, now};

const DAY: i64 = 24 * 60 * 60 * 1000;

/// One provider's attempt at one node.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Dispatch {
    pub lane: String,
    pub provider: String,
    pub model: Option<String>,
    pub transport: String,
    pub prompt_hash: String,
    pub calls: u32,
    /// Includes the cached tokens.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: f64,
    /// `host:port` for each host that the proxy would not connect to.
    pub refused_hosts: std::collections::BTreeSet<String>,
    pub failure: Option<String>,
}

pub struct ModelCall<'a> {
    pub repository: &'a str,
    pub node: &'a str,
    pub round: u32,
    pub dispatch: &'a Dispatch,
    pub model: &'a str,
    /// Includes those read from and written to the cache.
    pub input_tokens: u32,
    pub cached_tokens: u32,
    pub cache_write_tokens: u32,
    pub output_tokens: u32,
    /// Absent for a model with no known price.
    pub cost_usd: Option<f64>,
}

impl Store {
    /// Needs no lease: money that a deposed holder spent is spent all the same.
    pub async fn record_call(&self, run: &RunId, call: &ModelCall<'_>) -> Result<()> {
        let mut writing = self.pool.begin().await?;
        let add = sqlx::query(
            "UPDATE task_runs SET spent_usd = spent_usd + $2
             WHERE id = (SELECT COALESCE(root_id, id) FROM task_runs WHERE id = $1)",
        );
        add.bind(run.as_str())
            .bind(call.cost_usd.unwrap_or_default())
            .execute(&mut *writing)
            .await?;
        sqlx::query(
            "INSERT INTO model_costs (run_id, repository, node_id, round, lane, provider, transport,
             prompt_hash, model, input_tokens, cached_tokens, cache_write_tokens, output_tokens,
             cost_usd, is_priced, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
        )
        .bind(run.as_str())
        .bind(call.repository)
        .bind(call.node)
        .bind(i64::from(call.round))
        .bind(call.dispatch.lane.as_str())
        .bind(call.dispatch.provider.as_str())
        .bind(call.dispatch.transport.as_str())
        .bind(call.dispatch.prompt_hash.as_str())
        .bind(call.model)
        .bind(i64::from(call.input_tokens))
        .bind(i64::from(call.cached_tokens))
        .bind(i64::from(call.cache_write_tokens))
        .bind(i64::from(call.output_tokens))
        .bind(call.cost_usd.unwrap_or_default())
        .bind(i64::from(call.cost_usd.is_some()))
        .bind(now())
        .execute(&mut *writing)
        .await?;
        Ok(writing.commit().await?)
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

    pub async fn unpriced_tokens_of_family(&self, run: &RunId) -> Result<u64> {
        let sum = sqlx::query_scalar::<_, i64>(
            "WITH root AS (SELECT COALESCE(root_id, id) AS id FROM task_runs WHERE id = $1)
             SELECT CAST(COALESCE(SUM(input_tokens + output_tokens), 0) AS BIGINT) FROM model_costs
             WHERE is_priced = 0 AND run_id IN (
                 SELECT id FROM root
                 UNION SELECT id FROM task_runs WHERE root_id = (SELECT id FROM root))",
        );
        Ok(sum.bind(run.as_str()).fetch_one(&self.pool).await?.unsigned_abs())
    }

    /// By the runs on one repository, since midnight UTC. Costs from elsewhere are those of the
    /// Action's other jobs, which all work on the same one.
    pub async fn cost_today_of(&self, repository: &str) -> Result<f64> {
        let sum = sqlx::query_scalar(
            "SELECT (SELECT COALESCE(SUM(cost_usd), 0.0) FROM model_costs
                     WHERE created_at >= $1 AND repository = $2)
                  + (SELECT COALESCE(SUM(cost_usd), 0.0) FROM costs_elsewhere WHERE created_at >= $1)",
        );
        Ok(sum.bind(now() / DAY * DAY).bind(repository).fetch_one(&self.pool).await?)
    }

    /// By all runs, since midnight UTC.
    pub async fn cost_today(&self) -> Result<f64> {
        let sum = sqlx::query_scalar(
            "SELECT (SELECT COALESCE(SUM(cost_usd), 0.0) FROM model_costs WHERE created_at >= $1)
                  + (SELECT COALESCE(SUM(cost_usd), 0.0) FROM costs_elsewhere WHERE created_at >= $1)",
        );
        Ok(sum.bind(now() / DAY * DAY).fetch_one(&self.pool).await?)
    }
}
