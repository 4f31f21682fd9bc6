//! Exchanging what is learned between SQLite databases, as the jobs of the Action do.
//!
//! Each row is merged by itself, and the later copy stands. So jobs may exchange in any order and
//! any number of times, and all come to the same memory.

use anyhow::Result;
use sqlx::{AssertSqlSafe, Row};

use super::outcomes::SUMS;
use super::{FOR_EVER, Memory};
use crate::store::snapshot::{self, Snapshot};

/// The tables that are exchanged, each with the most rows of it that are: the newest.
pub const SHARED: [(&str, u32); 7] = [
    ("agent_run_stats", 10_000),
    ("benchmark_results", 2_000),
    ("benchmark_tasks", 100),
    ("memory_entries", 5_000),
    ("memory_evidence", 20_000),
    ("run_outcomes", 10_000),
    ("workflow_versions", 2_000),
];
/// The tables that follow from those.
pub const DERIVED: [&str; 2] = ["memory_terms", "track_records"];
const AUDIT_LOG: &str = "audit_log";

impl Memory<'_> {
    pub async fn export(&self) -> Result<Snapshot> {
        let (mut reading, mut exported) = (self.store.pool.begin().await?, Snapshot::new());
        for (table, columns) in snapshot::schema(&mut reading).await? {
            let which = match SHARED.iter().find(|(name, _)| *name == table) {
                Some((_, most)) => format!(
                    "WHERE updated_at = {FOR_EVER} OR rowid IN (
                         SELECT rowid FROM {table} WHERE updated_at < {FOR_EVER} ORDER BY updated_at DESC LIMIT {most}) ORDER BY 1"
                ),
                None if table == AUDIT_LOG => "WHERE run_id IS NULL ORDER BY 1".to_owned(),
                None => continue,
            };
            let rows = snapshot::rows(&mut reading, &table, &columns, &which).await?;
            exported.extend(rows.map(|rows| (table, rows)));
        }
        Ok(exported)
    }

    /// Takes in this repository's rows. A fork or a mirror may have brought another's along.
    pub async fn import(&self, theirs: &Snapshot) -> Result<()> {
        let mut writing = self.begin().await?;
        let schema = snapshot::schema(&mut writing).await?;
        for (table, text) in theirs {
            let Some((insert, columns)) = snapshot::insertion(&schema, table, text)? else {
                continue;
            };
            let on_conflict = if SHARED.iter().any(|(name, _)| name == table) {
                let theirs =
                    snapshot::joined(&columns, |it| format!("\"{it}\" = excluded.\"{it}\""));
                format!("UPDATE SET {theirs} WHERE excluded.updated_at > {table}.updated_at")
            } else if table == AUDIT_LOG {
                "NOTHING".to_owned()
            } else {
                continue;
            };
            let merge = format!(
                "{insert} WHERE json_extract(value, '$.repository') = $2 ON CONFLICT DO {on_conflict}"
            );
            let merge = sqlx::query(AssertSqlSafe(merge)).bind(text).bind(self.repository.as_str());
            merge.execute(&mut *writing).await?;
        }
        for derive in [
            "INSERT OR IGNORE INTO memory_terms (repository, entry_id, term, created_at)
             SELECT repository, entry.id, value, updated_at FROM memory_entries entry, json_each(terms)
             WHERE repository = $1"
                .to_owned(),
            format!("REPLACE INTO track_records SELECT $1, {SUMS} FROM run_outcomes WHERE repository = $1"),
        ] {
            self.query(AssertSqlSafe(derive)).execute(&mut *writing).await?;
        }
        // Another job may have weighed the same lessons without this one's evidence.
        for run in sqlx::query("SELECT id FROM task_runs").fetch_all(&mut *writing).await? {
            self.recount_run(&mut writing, &run.try_get::<String, _>(0)?).await?;
        }
        Ok(writing.commit().await?)
    }
}
