//! How each provider has done in each role.

use anyhow::Result;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::Memory;
use crate::recipe::NodeType;
use crate::store::{RunId, now};

/// A place that the providers of a lane compete for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Post {
    pub recipe: String,
    pub role: NodeType,
    pub lane: String,
}

/// All that one provider did at one post in one run.
#[derive(Debug, Clone)]
pub struct AgentRun {
    pub post: Post,
    pub provider: String,
    pub model: String,
    pub node: String,
    pub agent_version: String,
    pub has_answered: bool,
    pub cost_usd: f64,
}

/// The same, with how the run went.
#[derive(Debug, Clone)]
pub struct Sample {
    pub provider: String,
    pub model: String,
    pub is_success: bool,
    pub cost_usd: f64,
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct AgentTotal {
    pub recipe: String,
    pub role: String,
    pub provider: String,
    pub model: String,
    pub runs: i64,
    pub successes: i64,
    pub cost_usd: f64,
    pub last_run: String,
}

impl Memory<'_> {
    pub async fn record_agents(&self, run: &RunId, agents: &[AgentRun]) -> Result<()> {
        let mut writing = self.begin().await?;
        for agent in agents {
            self.query(
                "INSERT INTO agent_run_stats (repository, run_id, recipe, role, lane, provider, model, node_id,
                     agent_version_id, has_answered, cost_usd, created_at, updated_at)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $12)
                 ON CONFLICT (repository, run_id, recipe, role, lane, provider) DO UPDATE SET
                     model = $7, agent_version_id = $9, has_answered = $10, cost_usd = $11, updated_at = $12",
            )
            .bind(run.as_str())
            .bind(&agent.post.recipe)
            .bind(agent.post.role.to_string())
            .bind(&agent.post.lane)
            .bind(&agent.provider)
            .bind(&agent.model)
            .bind(&agent.node)
            .bind(&agent.agent_version)
            .bind(i64::from(agent.has_answered))
            .bind(agent.cost_usd)
            .bind(now())
            .execute(&mut *writing)
            .await?;
        }
        Ok(writing.commit().await?)
    }

    /// Newest first.
    pub async fn samples(&self, post: &Post, limit: usize) -> Result<Vec<Sample>> {
        let query = self.query(
            "SELECT provider, model, cost_usd, has_answered * COALESCE((
                 SELECT is_success FROM run_outcomes WHERE repository = $1 AND run_id = stats.run_id), 0) AS is_success
             FROM agent_run_stats stats WHERE repository = $1 AND recipe = $2 AND role = $3 AND lane = $4
             ORDER BY created_at DESC LIMIT $5",
        );
        let query = query.bind(&post.recipe).bind(post.role.to_string()).bind(&post.lane);
        let read = |row: &AnyRow| {
            Ok(Sample {
                provider: row.try_get("provider")?,
                model: row.try_get("model")?,
                is_success: row.try_get::<i64, _>("is_success")? == 1,
                cost_usd: row.try_get("cost_usd")?,
            })
        };
        let rows = query.bind(i64::try_from(limit)?).fetch_all(&self.store.pool).await?;
        rows.iter().map(read).collect()
    }

    pub async fn agent_totals(&self) -> Result<Vec<AgentTotal>> {
        let query = sqlx::query_as(
            "SELECT stats.recipe, role, provider, model, COUNT(*) AS runs, MAX(stats.run_id) AS last_run,
                    COUNT(CASE WHEN has_answered = 1 AND is_success = 1 THEN 1 END) AS successes,
                    SUM(stats.cost_usd) AS cost_usd
             FROM agent_run_stats stats LEFT JOIN run_outcomes USING (repository, run_id)
             WHERE repository = $1 GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4",
        );
        Ok(query.bind(self.repository.as_str()).fetch_all(&self.store.pool).await?)
    }
}
