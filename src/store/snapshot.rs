//! A SQLite database as one JSON text for each table, so that a git ref can hold it.
//!
//! A table or column that a migration adds is carried along. What is learned is left out, since that
//! belongs to no one issue.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::learned::{DERIVED, SHARED};
use super::{RunId, Store, now};
use crate::fault::bad_input;

/// By table, an array with an object for each row.
pub type Snapshot = BTreeMap<String, String>;

type Schema = BTreeMap<String, Vec<String>>;

impl Store {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let (mut reading, mut snapshot) = (self.pool.begin().await?, Snapshot::new());
        for (table, columns) in schema(&mut reading).await? {
            if SHARED.iter().any(|(name, _)| *name == table) || DERIVED.contains(&table.as_str()) {
                continue;
            }
            let which =
                if table == "audit_log" { "WHERE run_id IS NOT NULL ORDER BY rowid" } else { "" };
            snapshot.extend(
                rows(&mut reading, &table, &columns, which).await?.map(|rows| (table, rows)),
            );
        }
        Ok(snapshot)
    }

    /// Fills an empty database. Whatever was held or put off when it was saved is due at once.
    pub async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        let mut writing = self.pool.begin().await?;
        sqlx::query("PRAGMA defer_foreign_keys = ON").execute(&mut *writing).await?;
        let schema = schema(&mut writing).await?;
        for (table, text) in snapshot {
            let Some((insert, _)) = insertion(&schema, table, text)? else { continue };
            let inserted = sqlx::query(AssertSqlSafe(insert)).bind(text).execute(&mut *writing);
            inserted.await.with_context(|| format!("restoring {table}"))?;
        }
        for free in [
            "UPDATE task_runs SET holder = NULL, attempts = 0, outages = 0, due_at = 0 WHERE due_at IS NOT NULL",
            "UPDATE webhooks SET holder = NULL, attempts = 0, outages = 0, due_at = 0 WHERE due_at IS NOT NULL",
        ] {
            sqlx::query(free).execute(&mut *writing).await?;
        }
        Ok(writing.commit().await?)
    }

    /// How many nodes and steps have finished, which is what a lost job would forfeit.
    pub async fn work_done(&self) -> Result<i64> {
        let count = sqlx::query_scalar(
            "SELECT (SELECT COUNT(*) FROM node_checkpoints) + (SELECT COUNT(*) FROM checkpoints)",
        );
        Ok(count.fetch_one(&self.pool).await?)
    }

    /// Every run with an issue, child runs aside, oldest first.
    pub async fn issue_run_ids(&self) -> Result<Vec<RunId>> {
        let ids = sqlx::query_scalar::<_, String>(
            "SELECT id FROM task_runs JOIN issue_runs ON run_id = id ORDER BY created_at",
        );
        ids.fetch_all(&self.pool).await?.iter().map(|id| id.parse()).collect()
    }

    /// Counts `cost_usd`, which is all that other databases hold, towards today's cap.
    pub async fn set_cost_elsewhere(&self, cost_usd: f64) -> Result<()> {
        let mut writing = self.pool.begin().await?;
        sqlx::query("DELETE FROM costs_elsewhere").execute(&mut *writing).await?;
        let insert = sqlx::query("INSERT INTO costs_elsewhere VALUES ($1, $2)");
        insert.bind(cost_usd).bind(now()).execute(&mut *writing).await?;
        Ok(writing.commit().await?)
    }

    /// By the runs in this database alone.
    pub async fn cost_since(&self, start: jiff::Timestamp) -> Result<f64> {
        let sum = sqlx::query_scalar(
            "SELECT COALESCE(SUM(cost_usd), 0.0) FROM model_costs WHERE created_at >= $1",
        );
        Ok(sum.bind(start.as_millisecond()).fetch_one(&self.pool).await?)
    }
}

/// Those that the clause `which` picks, as JSON, if there are any.
pub(super) async fn rows(
    reading: &mut AnyConnection,
    table: &str,
    columns: &[String],
    which: &str,
) -> Result<Option<String>> {
    let pairs = joined(columns, |column| format!("'{column}', \"{column}\""));
    let select = AssertSqlSafe(format!("SELECT json_object({pairs}) FROM \"{table}\" {which}"));
    let rows: Vec<String> = sqlx::query_scalar(select).fetch_all(reading).await?;
    Ok((!rows.is_empty()).then(|| format!("[\n{}\n]\n", rows.join(",\n"))))
}

/// The statement that inserts the rows in `text`, which it takes as `$1`, with their columns.
pub(super) fn insertion(
    schema: &Schema,
    table: &str,
    text: &str,
) -> Result<Option<(String, Vec<String>)>> {
    let rows: Vec<Map<String, Value>> = serde_json::from_str(text)
        .map_err(|error| bad_input!("its table {table} is damaged: {error}"))?;
    let Some(first) = rows.first() else { return Ok(None) };
    let columns: Vec<_> = first.keys().cloned().collect();
    // Only names from our own schema go into SQL.
    if !schema.get(table).is_some_and(|own| columns.iter().all(|name| own.contains(name))) {
        return Err(bad_input!("it was written by a newer mini-ork; upgrade this one"));
    }
    let insert = format!(
        "INSERT INTO \"{table}\" ({}) SELECT {} FROM json_each($1)",
        joined(&columns, |column| format!("\"{column}\"")),
        joined(&columns, |column| format!("json_extract(value, '$.{column}')")),
    );
    Ok(Some((insert, columns)))
}

/// The columns of each table that a snapshot holds.
pub(super) async fn schema(connection: &mut AnyConnection) -> Result<Schema> {
    let columns = sqlx::query_as::<_, (String, String)>(
        "SELECT tables.name, columns.name FROM sqlite_master tables, pragma_table_info(tables.name) columns
         WHERE tables.type = 'table' AND tables.name NOT IN ('_sqlx_migrations', 'costs_elsewhere')",
    );
    let mut schema = BTreeMap::<_, Vec<_>>::new();
    for (table, column) in columns.fetch_all(connection).await? {
        schema.entry(table).or_default().push(column);
    }
    Ok(schema)
}

pub(super) fn joined(columns: &[String], each: impl Fn(&String) -> String) -> String {
    columns.iter().map(each).collect::<Vec<_>>().join(", ")
}
