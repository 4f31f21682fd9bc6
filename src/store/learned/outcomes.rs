//! How each run ended and what became of its patch, and the track record that adds those up.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row};

use super::{Memory, RepoKey};
use crate::store::{RunId, Store, json_column, now};
use crate::verdict::Verdict;
use crate::workspace::CommitId;

/// What some rows of `run_outcomes` add to each column of `track_records`.
pub(super) const SUMS: &str = "COUNT(*) AS runs,
    COUNT(CASE WHEN verdict = 'PROVEN' THEN 1 END) AS proven,
    COUNT(CASE WHEN verdict = 'PROVEN' AND fate IN ('merged', 'reverted') THEN 1 END) AS merged,
    COUNT(CASE WHEN verdict = 'PROVEN' AND fate = 'rejected' THEN 1 END) AS rejected,
    COUNT(CASE WHEN verdict = 'PROVEN' AND fate = 'reverted' THEN 1 END) AS reverted,
    COUNT(CASE WHEN fate IN ('merged', 'reverted') THEN 1 END) AS pulls_merged,
    COALESCE(SUM(cost_usd), 0.0) AS cost_usd";

/// It only ever moves down this list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    Open,
    Rejected,
    Merged,
    Reverted,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RunOutcome {
    pub run: RunId,
    pub task: String,
    pub recipe: String,
    pub verdict: Verdict,
    pub fate: Fate,
    /// The agents' own patch is proven, and nobody has rejected or reverted it.
    pub is_success: bool,
    pub cost_usd: f64,
    /// Absent if no patch was shown to anyone.
    pub patch: Option<PatchMarks>,
    pub created_at: Timestamp,
}

/// What a patch is known by in a branch's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PatchMarks {
    /// Its head, and whatever it was merged as.
    pub commits: Vec<CommitId>,
    /// The patch id of a commit that would undo it.
    pub undoing: String,
    /// A few of them, in words.
    pub files: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, sqlx::FromRow)]
pub struct TrackRecord {
    pub runs: i64,
    pub proven: i64,
    /// Of the proven, with those that were later reverted.
    pub merged: i64,
    /// Of the proven.
    pub rejected: i64,
    /// Of the proven.
    pub reverted: i64,
    /// Whatever their verdict.
    pub pulls_merged: i64,
    /// Of all runs, whatever became of them.
    pub cost_usd: f64,
}

impl TrackRecord {
    #[expect(clippy::cast_precision_loss, reason = "a count of pull requests")]
    pub fn cost_per_merge_usd(&self) -> Option<f64> {
        (self.pulls_merged > 0).then(|| self.cost_usd / self.pulls_merged as f64)
    }
}

impl std::iter::Sum for TrackRecord {
    fn sum<I: Iterator<Item = Self>>(records: I) -> Self {
        records.fold(Self::default(), |sum, one| Self {
            runs: sum.runs + one.runs,
            proven: sum.proven + one.proven,
            merged: sum.merged + one.merged,
            rejected: sum.rejected + one.rejected,
            reverted: sum.reverted + one.reverted,
            pulls_merged: sum.pulls_merged + one.pulls_merged,
            cost_usd: sum.cost_usd + one.cost_usd,
        })
    }
}

impl Store {
    pub async fn track_record(&self, repository: &RepoKey) -> Result<TrackRecord> {
        let query = sqlx::query_as("SELECT * FROM track_records WHERE repository = $1");
        Ok(query.bind(repository.as_str()).fetch_optional(&self.pool).await?.unwrap_or_default())
    }

    pub async fn track_records(&self) -> Result<Vec<(RepoKey, TrackRecord)>> {
        let query = sqlx::query("SELECT * FROM track_records WHERE runs > 0 ORDER BY repository");
        let read =
            |row: &AnyRow| Ok((RepoKey(row.try_get("repository")?), sqlx::FromRow::from_row(row)?));
        query.fetch_all(&self.pool).await?.iter().map(read).collect()
    }
}

impl Memory<'_> {
    /// Stores what `change` makes of the outcome so far, and weighs the run's lessons again.
    pub async fn revise_outcome(
        &self,
        run: &RunId,
        change: impl FnOnce(Option<RunOutcome>) -> Option<RunOutcome>,
    ) -> Result<()> {
        let mut writing = self.begin().await?;
        let query = self.query("SELECT * FROM run_outcomes WHERE repository = $1 AND run_id = $2");
        let row = query.bind(run.as_str()).fetch_optional(&mut *writing).await?;
        let before = row.as_ref().map(read).transpose()?;
        let Some(mut after) = change(before.clone()) else { return Ok(()) };
        after.fate = after.fate.max(before.as_ref().map_or(Fate::Open, |before| before.fate));
        after.is_success &= matches!(after.fate, Fate::Open | Fate::Merged);
        if before.as_ref() != Some(&after) {
            self.add_to_record(&mut writing, run, -1).await?;
            self.write_outcome(&mut writing, &after).await?;
            self.add_to_record(&mut writing, run, 1).await?;
        }
        self.recount_run(&mut writing, run.as_str()).await?;
        Ok(writing.commit().await?)
    }

    /// The newest runs with this fate whose patch someone was shown.
    pub async fn outcomes(
        &self,
        fate: Fate,
        since: Timestamp,
        limit: u32,
    ) -> Result<Vec<RunOutcome>> {
        let query = self.query(
            "SELECT * FROM run_outcomes WHERE repository = $1 AND fate = $2 AND created_at >= $3
             AND patch IS NOT NULL ORDER BY created_at DESC LIMIT $4",
        );
        let query =
            query.bind(fate.to_string()).bind(since.as_millisecond()).bind(i64::from(limit));
        query.fetch_all(&self.store.pool).await?.iter().map(read).collect()
    }

    async fn write_outcome(&self, writing: &mut AnyConnection, outcome: &RunOutcome) -> Result<()> {
        self.query(
            "INSERT INTO run_outcomes (repository, run_id, task_id, recipe, verdict, fate, is_success,
                                       cost_usd, patch, created_at, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, NULLIF($9, 'null'), $10, $11)
             ON CONFLICT (repository, run_id) DO UPDATE SET verdict = $5, fate = $6, is_success = $7,
                 cost_usd = $8, patch = NULLIF($9, 'null'), updated_at = $11",
        )
        .bind(outcome.run.as_str())
        .bind(&outcome.task)
        .bind(&outcome.recipe)
        .bind(outcome.verdict.to_string())
        .bind(outcome.fate.to_string())
        .bind(i64::from(outcome.is_success))
        .bind(outcome.cost_usd)
        .bind(serde_json::to_string(&outcome.patch)?)
        .bind(outcome.created_at.as_millisecond())
        .bind(now())
        .execute(writing)
        .await?;
        Ok(())
    }

    async fn add_to_record(
        &self,
        writing: &mut AnyConnection,
        run: &RunId,
        times: i64,
    ) -> Result<()> {
        let columns =
            ["runs", "proven", "merged", "rejected", "reverted", "pulls_merged", "cost_usd"];
        let added =
            columns.map(|name| format!("{name} = track_records.{name} + {times} * one.{name}"));
        let update = self.query(AssertSqlSafe(format!(
            "UPDATE track_records SET {}
             FROM (SELECT {SUMS} FROM run_outcomes WHERE repository = $1 AND run_id = $2) one
             WHERE repository = $1",
            added.join(", ")
        )));
        update.bind(run.as_str()).execute(writing).await?;
        Ok(())
    }
}

fn read(row: &AnyRow) -> Result<RunOutcome> {
    Ok(RunOutcome {
        run: row.try_get::<String, _>("run_id")?.parse()?,
        task: row.try_get("task_id")?,
        recipe: row.try_get("recipe")?,
        verdict: row.try_get::<String, _>("verdict")?.parse()?,
        fate: row.try_get::<String, _>("fate")?.parse()?,
        is_success: row.try_get::<i64, _>("is_success")? == 1,
        cost_usd: row.try_get("cost_usd")?,
        patch: json_column(row, "patch")?,
        created_at: Timestamp::from_millisecond(row.try_get("created_at")?)?,
    })
}
