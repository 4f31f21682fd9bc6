//! Finding lessons. What a run asks for is read in bounded stretches of an index, so that it takes
//! as long in a large memory as in a small one.

use anyhow::Result;
use sqlx::{AssertSqlSafe, Row};

use super::{Lesson, Memory, Namespace};
use crate::store::RunId;

/// Of the lessons that have a word, only so many of the newest are read.
const LESSONS_PER_TERM: usize = 32;
const MAX_MATCHES: usize = 64;

impl Memory<'_> {
    pub async fn has_lessons(&self) -> Result<bool> {
        let query = self.query("SELECT id FROM memory_entries WHERE repository = $1 LIMIT 1");
        Ok(query.fetch_optional(&self.store.pool).await?.is_some())
    }

    pub async fn has_lesson(&self, id: &str) -> Result<bool> {
        let query = self.query(
            "SELECT id FROM memory_entries WHERE repository = $1 AND id = $2 AND text <> ''",
        );
        Ok(query.bind(id).fetch_optional(&self.store.pool).await?.is_some())
    }

    /// The lessons that have most in common with `terms`, each with how much. A word that no other
    /// lesson has counts 1, and the commonest a tenth.
    pub async fn matching(&self, terms: &[String]) -> Result<Vec<(Lesson, f64)>> {
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let newest = |at| {
            format!(
                "SELECT entry_id, COUNT(*) OVER () AS holders FROM (
                     SELECT entry_id FROM memory_terms WHERE repository = $1 AND term = ${at}
                     ORDER BY created_at DESC LIMIT {LESSONS_PER_TERM}) newest"
            )
        };
        let hits = (2..terms.len() + 2).map(newest).collect::<Vec<_>>().join(" UNION ALL ");
        let query = self.query(AssertSqlSafe(format!(
            "SELECT entry.*, relevance FROM (
                 SELECT entry_id, CAST(SUM(CASE WHEN holders < {LESSONS_PER_TERM} THEN 8.0 / (holders + 7) ELSE 0.1 END) AS DOUBLE PRECISION) AS relevance
                 FROM ({hits}) hits GROUP BY entry_id ORDER BY relevance DESC, entry_id LIMIT {MAX_MATCHES}
             ) best CROSS JOIN memory_entries entry
             WHERE entry.repository = $1 AND entry.id = best.entry_id"
        )));
        let query = terms.iter().fold(query, sqlx::query::Query::bind);
        let rows = query.fetch_all(&self.store.pool).await?;
        rows.iter().map(|row| Ok((Lesson::read(row)?, row.try_get("relevance")?))).collect()
    }

    pub async fn weightiest(
        &self,
        namespace: Namespace,
        recipe: &str,
        limit: u32,
    ) -> Result<Vec<Lesson>> {
        let query = self.query(
            "SELECT * FROM memory_entries WHERE repository = $1 AND namespace = $2 AND recipe = $3
             AND standing > 0 ORDER BY standing DESC LIMIT $4",
        );
        let query = query.bind(namespace.to_string()).bind(recipe).bind(i64::from(limit));
        query.fetch_all(&self.store.pool).await?.iter().map(Lesson::read).collect()
    }

    pub async fn taught_by(&self, run: &RunId) -> Result<Vec<Lesson>> {
        let query = self.query(
            "SELECT * FROM memory_entries WHERE repository = $1 AND text <> '' AND id IN (
                 SELECT entry_id FROM memory_evidence WHERE repository = $1 AND run_id = $2 AND kind = 'taught')
             ORDER BY created_at",
        );
        let rows = query.bind(run.as_str()).fetch_all(&self.store.pool).await?;
        rows.iter().map(Lesson::read).collect()
    }

    /// For people: those that hold all of `words`, faded ones too, the weightiest first.
    pub async fn lessons(
        &self,
        namespace: Namespace,
        words: &[String],
        limit: u32,
    ) -> Result<Vec<Lesson>> {
        let holds = |at| {
            format!(
                " AND LOWER(id || ' ' || text || ' ' || detail || terms) LIKE LOWER(${at}) ESCAPE '!'"
            )
        };
        let query = self.query(AssertSqlSafe(format!(
            "SELECT * FROM memory_entries WHERE repository = $1 AND namespace = $2 AND text <> ''{}
             ORDER BY standing DESC LIMIT $3",
            (4..words.len() + 4).map(holds).collect::<Vec<_>>().concat()
        )));
        let pattern = |word: &String| {
            format!("%{}%", word.replace('!', "!!").replace('%', "!%").replace('_', "!_"))
        };
        let query = query.bind(namespace.to_string()).bind(i64::from(limit));
        let query = words.iter().map(pattern).fold(query, sqlx::query::Query::bind);
        query.fetch_all(&self.store.pool).await?.iter().map(Lesson::read).collect()
    }
}
