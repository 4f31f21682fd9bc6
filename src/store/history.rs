//! One run's past, for people to read: what happened when, and what it cost.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Decision, Run, RunDir, RunId, Store, json_column};
use crate::event::{Event, Status};

/// What one model was paid for one round of one node.
#[derive(Debug, Serialize)]
pub struct NodeCost {
    pub node: String,
    pub round: i64,
    pub model: String,
    pub calls: i64,
    /// Includes the cached tokens.
    pub input_tokens: i64,
    pub cached_tokens: i64,
    pub output_tokens: i64,
    /// Absent for a model with no known price.
    pub cost_usd: Option<f64>,
}

impl Run {
    /// A run whose process has died is still `running`, since nothing was there to write otherwise.
    pub fn standing(&self) -> String {
        match self.status {
            Status::Running if !self.is_held => "interrupted".to_owned(),
            status => status.to_string(),
        }
    }
}

impl Store {
    /// On this machine, which need not have it.
    pub fn dir_of(&self, run: &RunId) -> RunDir {
        RunDir::of(&self.home, run)
    }

    /// Oldest first.
    pub async fn dated_events(&self, run: &RunId) -> Result<Vec<(Timestamp, Event)>> {
        let query =
            sqlx::query("SELECT created_at, detail FROM run_events WHERE run_id = $1 ORDER BY seq");
        let rows = query.bind(run.as_str()).fetch_all(&self.pool).await?;
        rows.iter().map(|row| Ok((date(row)?, json_column(row, "detail")?))).collect()
    }

    /// Oldest first.
    pub async fn dated_decisions(&self, run: &RunId) -> Result<Vec<(Timestamp, Decision)>> {
        let query = sqlx::query(
            "SELECT created_at, actor, detail FROM audit_log WHERE run_id = $1 ORDER BY created_at",
        );
        let read = |row: &AnyRow| {
            let (actor, choice) = (row.try_get("actor")?, json_column(row, "detail")?);
            Ok((date(row)?, Decision { actor, choice }))
        };
        query.bind(run.as_str()).fetch_all(&self.pool).await?.iter().map(read).collect()
    }

    /// In the order of their first calls.
    pub async fn node_costs(&self, run: &RunId) -> Result<Vec<NodeCost>> {
        let query = sqlx::query(
            "SELECT node_id, round, model, COUNT(*) AS calls, SUM(cost_usd) AS cost_usd,
                    CAST(SUM(input_tokens) AS BIGINT) AS input_tokens,
                    CAST(SUM(cached_tokens) AS BIGINT) AS cached_tokens,
                    CAST(SUM(output_tokens) AS BIGINT) AS output_tokens, MAX(is_priced) AS is_priced
             FROM model_costs WHERE run_id = $1 GROUP BY node_id, round, model ORDER BY MIN(created_at)",
        );
        let read = |row: &AnyRow| {
            let is_priced = row.try_get::<i64, _>("is_priced")? == 1;
            Ok(NodeCost {
                node: row.try_get("node_id")?,
                round: row.try_get("round")?,
                model: row.try_get("model")?,
                calls: row.try_get("calls")?,
                input_tokens: row.try_get("input_tokens")?,
                cached_tokens: row.try_get("cached_tokens")?,
                output_tokens: row.try_get("output_tokens")?,
                cost_usd: is_priced.then_some(row.try_get("cost_usd")?),
            })
        };
        query.bind(run.as_str()).fetch_all(&self.pool).await?.iter().map(read).collect()
    }

    /// The runs that `run` itself started, oldest first.
    pub async fn children(&self, run: &Run) -> Result<Vec<Run>> {
        let root = run.request.lineage.as_ref().map_or(&run.id, |lineage| &lineage.root);
        let mut children = Vec::new();
        for id in self.descendants(root).await? {
            let other = self.run(&id).await?;
            if other.request.lineage.as_ref().is_some_and(|lineage| lineage.parent == run.id) {
                children.push(other);
            }
        }
        Ok(children)
    }
}

fn date(row: &AnyRow) -> Result<Timestamp> {
    Ok(Timestamp::from_millisecond(row.try_get("created_at")?)?)
}
