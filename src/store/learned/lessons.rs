//! Writing and forgetting lessons.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row};

use super::evidence::{self, Kind};
use super::{FOR_EVER, Memory, Provenance};
use crate::store::{RunId, audit, json_column, now};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Namespace {
    Task,
    Workflow,
    AgentPerformance,
    Failure,
    Recovery,
    UserPreference,
    Artifact,
    Benchmark,
}

/// An entry of one of the namespaces that hold text.
#[derive(Debug, Clone)]
pub struct Lesson {
    pub id: String,
    pub namespace: Namespace,
    /// Empty if it holds for every recipe.
    pub recipe: String,
    pub node: String,
    pub text: String,
    /// The latest example.
    pub detail: String,
    pub terms: Vec<String>,
    pub run: RunId,
    pub agent_version: String,
    pub created_at: Timestamp,
    /// In how many runs it was taught.
    pub seen: i64,
    /// Of the runs that were given it, how many went well and how many did not.
    pub helped: i64,
    pub missed: i64,
    /// 1 for a lesson that was taught once, just now.
    pub weight: f64,
}

/// One observation, to be kept as the lesson `id`, which may be there already.
pub struct Teaching<'a> {
    pub id: &'a str,
    /// Names the observation within its run.
    pub mark: &'a str,
    pub namespace: Namespace,
    pub recipe: &'a str,
    pub text: &'a str,
    pub detail: &'a str,
    pub terms: &'a [String],
    pub source: Provenance<'a>,
}

impl Lesson {
    pub fn wording(&self) -> String {
        format!("{} {}", self.text, self.detail).trim_end().to_owned()
    }

    pub(super) fn read(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            namespace: row.try_get::<String, _>("namespace")?.parse()?,
            recipe: row.try_get("recipe")?,
            node: row.try_get("node_id")?,
            text: row.try_get("text")?,
            detail: row.try_get("detail")?,
            terms: json_column(row, "terms")?,
            run: row.try_get::<String, _>("run_id")?.parse()?,
            agent_version: row.try_get("agent_version_id")?,
            created_at: Timestamp::from_millisecond(row.try_get("created_at")?)?,
            seen: row.try_get("seen")?,
            helped: row.try_get("helped")?,
            missed: row.try_get("missed")?,
            weight: evidence::weight(row.try_get("standing")?),
        })
    }
}

impl Memory<'_> {
    /// A lesson takes its latest wording. One that was forgotten stays so.
    pub async fn teach(&self, teaching: &Teaching<'_>) -> Result<()> {
        let Teaching { id, mark, namespace, recipe, text, detail, terms, source } = *teaching;
        let mut writing = self.begin().await?;
        if !self.note(&mut writing, id, mark, Kind::Taught, source).await? {
            return Ok(());
        }
        let upsert = self.query(
            "INSERT INTO memory_entries (repository, id, namespace, recipe, node_id, text, detail, terms,
                                         run_id, agent_version_id, created_at, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $11)
             ON CONFLICT (repository, id) DO UPDATE SET node_id = $5, text = $6, detail = $7, terms = $8,
                 run_id = $9, agent_version_id = $10, updated_at = $11
             WHERE memory_entries.text <> ''",
        );
        let upsert = upsert
            .bind(id)
            .bind(namespace.to_string())
            .bind(recipe)
            .bind(source.node)
            .bind(text)
            .bind(detail)
            .bind(serde_json::to_string(terms)?)
            .bind(source.run.as_str())
            .bind(source.agent_version)
            .bind(now());
        if upsert.execute(&mut *writing).await?.rows_affected() > 0 {
            self.index(&mut writing, id, terms).await?;
            self.recount(&mut writing, id).await?;
        }
        Ok(writing.commit().await?)
    }

    /// Erases its words, and quarantines the candidates that wait on its account. False if there
    /// is no such lesson.
    pub async fn forget(&self, id: &str, actor: &str) -> Result<bool> {
        let mut writing = self.begin().await?;
        let erase = self.query(
            "UPDATE memory_entries SET text = '', detail = '', terms = '[]', standing = 0, updated_at = $3
             WHERE repository = $1 AND id = $2 AND text <> ''",
        );
        if erase.bind(id).bind(FOR_EVER).execute(&mut *writing).await?.rows_affected() == 0 {
            return Ok(false);
        }
        // Each wording that was merged into it would otherwise come back as a lesson of its own.
        let bar_wordings = self.query(
            "INSERT INTO memory_entries (repository, id, namespace, recipe, node_id, text, detail, terms,
                                         run_id, agent_version_id, created_at, updated_at)
             SELECT $1, mark, namespace, recipe, '', '', '', '[]', entry.run_id, '', created_at, $3
             FROM memory_evidence evidence JOIN memory_entries entry ON entry.repository = $1 AND id = $2
             WHERE evidence.repository = $1 AND entry_id = $2 AND kind = 'taught' ON CONFLICT DO NOTHING",
        );
        bar_wordings.bind(id).bind(FOR_EVER).execute(&mut *writing).await?;
        self.index(&mut writing, id, &[]).await?;
        self.quarantine_candidates_of(&mut writing, id, actor).await?;
        audit::append(&mut writing, self.repository, actor, "forget", json!({"id": id})).await?;
        writing.commit().await?;
        Ok(true)
    }

    async fn index(&self, writing: &mut AnyConnection, id: &str, terms: &[String]) -> Result<()> {
        let clear = self.query("DELETE FROM memory_terms WHERE repository = $1 AND entry_id = $2");
        clear.bind(id).execute(&mut *writing).await?;
        if terms.is_empty() {
            return Ok(());
        }
        let rows: Vec<_> = (4..terms.len() + 4).map(|at| format!("($1, $2, $3, ${at})")).collect();
        let insert = self.query(AssertSqlSafe(format!(
            "INSERT INTO memory_terms (repository, entry_id, created_at, term) VALUES {} ON CONFLICT DO NOTHING",
            rows.join(", ")
        )));
        let insert = terms.iter().fold(insert.bind(id).bind(now()), sqlx::query::Query::bind);
        insert.execute(writing).await?;
        Ok(())
    }
}
