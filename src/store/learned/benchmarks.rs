//! The repository's own tasks for a benchmark, and how each version has done on them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{FOR_EVER, Memory};
use crate::store::{RunId, audit, json_column, now};
use crate::workspace::CommitId;

/// A proven run, with all that it takes to set its task again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PastTask {
    pub run: RunId,
    pub recipe: String,
    pub title: String,
    pub kickoff: String,
    pub base: CommitId,
    /// The test files that its patch wrote, by path.
    pub tests: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct BenchmarkResult {
    pub run: RunId,
    pub recipe: String,
    /// Empty for the recipe as it is written.
    pub version: String,
    pub task: String,
    pub is_solved: bool,
    pub cost_usd: f64,
}

impl Memory<'_> {
    pub async fn keep_task(&self, task: &PastTask) -> Result<()> {
        self.query(
            "INSERT INTO benchmark_tasks (repository, run_id, recipe, task, updated_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (repository, run_id) DO UPDATE SET task = $4, updated_at = $5
             WHERE benchmark_tasks.task <> $4",
        )
        .bind(task.run.as_str())
        .bind(&task.recipe)
        .bind(serde_json::to_string(task)?)
        .bind(now())
        .execute(&self.store.pool)
        .await?;
        Ok(())
    }

    /// Those whose proven patch was merged and has stayed, newest first.
    pub async fn merged_tasks(&self, recipe: Option<&str>, limit: u32) -> Result<Vec<PastTask>> {
        let query = self.query(
            "SELECT task FROM benchmark_tasks tasks JOIN run_outcomes USING (repository, run_id)
             WHERE repository = $1 AND $2 IN ('', tasks.recipe) AND fate = 'merged' AND verdict = 'PROVEN'
               AND task IS NOT NULL ORDER BY created_at DESC LIMIT $3",
        );
        let query = query.bind(recipe.unwrap_or_default()).bind(i64::from(limit));
        let rows = query.fetch_all(&self.store.pool).await?;
        rows.iter().map(|row| json_column(row, "task")).collect()
    }

    pub async fn has_task(&self, run: &RunId) -> Result<bool> {
        let query = self.query("SELECT run_id FROM benchmark_tasks WHERE repository = $1 AND run_id = $2 AND task IS NOT NULL");
        Ok(query.bind(run.as_str()).fetch_optional(&self.store.pool).await?.is_some())
    }

    /// False if the run has left none.
    pub async fn forget_task(&self, run: &RunId, actor: &str) -> Result<bool> {
        let mut writing = self.begin().await?;
        let erase = self.query(
            "UPDATE benchmark_tasks SET task = NULL, updated_at = $3
             WHERE repository = $1 AND run_id = $2 AND task IS NOT NULL",
        );
        let erased = erase.bind(run.as_str()).bind(FOR_EVER).execute(&mut *writing).await?;
        if erased.rows_affected() == 0 {
            return Ok(false);
        }
        audit::append(&mut writing, self.repository, actor, "forget", json!({"id": run})).await?;
        writing.commit().await?;
        Ok(true)
    }

    pub async fn record_result(&self, result: &BenchmarkResult) -> Result<()> {
        self.query(
            "INSERT INTO benchmark_results
                 (repository, run_id, recipe, version_id, task_id, is_solved, cost_usd, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(result.run.as_str())
        .bind(&result.recipe)
        .bind(&result.version)
        .bind(&result.task)
        .bind(i64::from(result.is_solved))
        .bind(result.cost_usd)
        .bind(now())
        .execute(&self.store.pool)
        .await?;
        Ok(())
    }

    /// Newest first.
    pub async fn benchmark_results(&self, limit: u32) -> Result<Vec<BenchmarkResult>> {
        let query = self.query(
            "SELECT * FROM benchmark_results WHERE repository = $1 ORDER BY updated_at DESC LIMIT $2",
        );
        let read = |row: &AnyRow| {
            Ok(BenchmarkResult {
                run: row.try_get::<String, _>("run_id")?.parse()?,
                recipe: row.try_get("recipe")?,
                version: row.try_get("version_id")?,
                task: row.try_get("task_id")?,
                is_solved: row.try_get::<i64, _>("is_solved")? == 1,
                cost_usd: row.try_get("cost_usd")?,
            })
        };
        query.bind(i64::from(limit)).fetch_all(&self.store.pool).await?.iter().map(read).collect()
    }
}
