//! The registry of amendments to a repository's recipes. Each decision goes to the audit log with it.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::Memory;
use crate::recipe::Amendment;
use crate::store::{RunId, audit, json_column, now};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum VersionStatus {
    Candidate,
    Promoted,
    Quarantined,
    RolledBack,
}

/// One amendment. Once promoted, its id names the recipe with it and all that were promoted before.
#[derive(Debug, Clone, Serialize)]
pub struct Version {
    pub id: String,
    pub recipe: String,
    pub amendment: Amendment,
    /// The lesson that it answers.
    pub pattern: Option<String>,
    /// The one that proposed it.
    pub run: Option<RunId>,
    pub status: VersionStatus,
    pub reason: String,
    /// Of the recipe as it was written when this was promoted.
    #[serde(skip)]
    pub recipe_digest: String,
}

/// A decision on a version.
pub struct Ruling<'a> {
    pub status: VersionStatus,
    pub reason: &'a str,
    pub recipe_digest: &'a str,
    pub actor: &'a str,
}

impl Memory<'_> {
    /// It does nothing if the version was proposed before, whatever became of it.
    pub async fn propose(&self, version: &Version) -> Result<()> {
        let mut writing = self.begin().await?;
        let created_at = self.next_moment(&mut writing).await?;
        let insert = self.query(
            "INSERT INTO workflow_versions (repository, id, recipe, amendment, entry_id, run_id, status, reason,
                                            recipe_digest, created_at, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, 'candidate', $7, '', $8, 0) ON CONFLICT DO NOTHING",
        );
        let insert = insert
            .bind(&version.id)
            .bind(&version.recipe)
            .bind(serde_json::to_string(&version.amendment)?)
            .bind(version.pattern.clone())
            .bind(version.run.as_ref().map(RunId::to_string))
            .bind(&version.reason)
            .bind(created_at);
        insert.execute(&mut *writing).await?;
        Ok(writing.commit().await?)
    }

    /// The undecided as they were proposed, and then the others as they were decided.
    pub async fn versions(&self, recipe: Option<&str>) -> Result<Vec<Version>> {
        self.versions_in(&mut *self.store.pool.acquire().await?, recipe).await
    }

    /// Rules on each of `ids`, unless `still_holds` no longer does of the recipe's versions.
    pub async fn rule(
        &self,
        recipe: &str,
        ids: &[&str],
        ruling: &Ruling<'_>,
        still_holds: impl FnOnce(&[Version]) -> bool,
    ) -> Result<bool> {
        let mut writing = self.begin().await?;
        if !still_holds(&self.versions_in(&mut writing, Some(recipe)).await?) {
            return Ok(false);
        }
        for id in ids {
            self.write_ruling(&mut writing, id, ruling).await?;
        }
        writing.commit().await?;
        Ok(true)
    }

    pub(super) async fn quarantine_candidates_of(
        &self,
        writing: &mut AnyConnection,
        pattern: &str,
        actor: &str,
    ) -> Result<()> {
        let (status, reason) = (VersionStatus::Quarantined, "Its lesson was forgotten.");
        let ruling = Ruling { status, reason, recipe_digest: "", actor };
        for version in self.versions_in(writing, None).await? {
            if version.status == VersionStatus::Candidate
                && version.pattern.as_deref() == Some(pattern)
            {
                self.write_ruling(writing, &version.id, &ruling).await?;
            }
        }
        Ok(())
    }

    async fn write_ruling(
        &self,
        writing: &mut AnyConnection,
        id: &str,
        ruling: &Ruling<'_>,
    ) -> Result<()> {
        let Ruling { status, reason, recipe_digest, actor } = *ruling;
        let updated_at = self.next_moment(writing).await?;
        let update = self.query(
            "UPDATE workflow_versions SET status = $3, reason = $4, recipe_digest = $5, updated_at = $6
             WHERE repository = $1 AND id = $2",
        );
        let update = update.bind(id).bind(status.to_string()).bind(reason).bind(recipe_digest);
        update.bind(updated_at).execute(&mut *writing).await?;
        let action = match status {
            VersionStatus::Candidate => "clear",
            VersionStatus::Promoted => "promote",
            VersionStatus::Quarantined => "quarantine",
            VersionStatus::RolledBack => "rollback",
        };
        let detail = json!({"id": id, "reason": reason});
        audit::append(writing, self.repository, actor, action, detail).await
    }

    /// Versions are ordered by their times, which neither a slow clock nor a quick machine may upset.
    async fn next_moment(&self, reading: &mut AnyConnection) -> Result<i64> {
        let latest = self.query(
            "SELECT COALESCE(MAX(created_at), 0), COALESCE(MAX(updated_at), 0) FROM workflow_versions WHERE repository = $1",
        );
        let latest = latest.fetch_one(reading).await?;
        Ok(now().max(latest.try_get::<i64, _>(0)?.max(latest.try_get(1)?) + 1))
    }

    async fn versions_in(
        &self,
        reading: &mut AnyConnection,
        recipe: Option<&str>,
    ) -> Result<Vec<Version>> {
        let query = self.query(
            "SELECT * FROM workflow_versions WHERE repository = $1 AND $2 IN ('', recipe)
             ORDER BY updated_at, created_at, id",
        );
        let read = |row: &AnyRow| {
            Ok(Version {
                id: row.try_get("id")?,
                recipe: row.try_get("recipe")?,
                amendment: json_column(row, "amendment")?,
                pattern: row.try_get("entry_id")?,
                run: row
                    .try_get::<Option<String>, _>("run_id")?
                    .map(|id| id.parse())
                    .transpose()?,
                status: row.try_get::<String, _>("status")?.parse()?,
                reason: row.try_get("reason")?,
                recipe_digest: row.try_get("recipe_digest")?,
            })
        };
        query.bind(recipe.unwrap_or_default()).fetch_all(reading).await?.iter().map(read).collect()
    }
}
