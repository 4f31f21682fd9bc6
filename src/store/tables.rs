//! Copying every row from one database to another, of either kind.
//!
//! No table or column is named here, so one that a migration adds is carried along.

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Executor, Row};

const ROWS_AT_ONCE: usize = 50;

pub struct Table {
    name: String,
    columns: Vec<(String, Kind)>,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Integer,
    Real,
}

/// The tables of a SQLite database, each after those that it refers to.
pub async fn tables(sqlite: &AnyPool) -> Result<Vec<Table>> {
    let columns = sqlx::query_as::<_, (String, String, String)>(
        "SELECT tables.name, columns.name, columns.type
         FROM sqlite_master tables, pragma_table_info(tables.name) columns
         WHERE tables.type = 'table' AND tables.name <> '_sqlx_migrations' AND tables.name NOT LIKE 'sqlite%'
         ORDER BY tables.rowid, columns.cid",
    );
    let mut tables = Vec::<Table>::new();
    for (table, column, kind) in columns.fetch_all(sqlite).await? {
        let kind = match kind.as_str() {
            "TEXT" => Kind::Text,
            "BIGINT" => Kind::Integer,
            "DOUBLE PRECISION" => Kind::Real,
            other => bail!("{table}.{column} is of the type {other}, which cannot be copied"),
        };
        match tables.last_mut().filter(|last| last.name == table) {
            Some(last) => last.columns.push((column, kind)),
            None => tables.push(Table { name: table, columns: vec![(column, kind)] }),
        }
    }
    Ok(tables)
}

/// The name of one that has any rows in `database`.
pub async fn first_in_use<'a>(tables: &'a [Table], database: &AnyPool) -> Result<Option<&'a str>> {
    for Table { name, .. } in tables {
        let any = sqlx::query(AssertSqlSafe(format!("SELECT 1 FROM \"{name}\" LIMIT 1")));
        if any.fetch_optional(database).await?.is_some() {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

/// Copies the rows as they all stood at one moment, and all of them or none.
pub async fn copy(tables: &[Table], from: &AnyPool, to: &AnyPool) -> Result<()> {
    let (mut reading, mut writing) = (from.begin().await?, to.begin().await?);
    if reading.backend_name() == "PostgreSQL" {
        reading.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        reading.execute("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
    }
    if writing.backend_name() == "SQLite" {
        writing.execute("PRAGMA defer_foreign_keys = ON").await?;
    }
    for table in tables {
        let copied = table.copy(&mut reading, &mut writing).await;
        copied.with_context(|| format!("copying the table {}", table.name))?;
    }
    Ok(writing.commit().await?)
}

impl Table {
    async fn copy(&self, from: &mut AnyConnection, to: &mut AnyConnection) -> Result<()> {
        // A child run's id begins with its parent's, so this puts it after the row that it refers to.
        let select = format!("SELECT {} FROM \"{}\" ORDER BY 1", self.column_list(), self.name);
        let mut batches = sqlx::query(AssertSqlSafe(select)).fetch(from).try_chunks(ROWS_AT_ONCE);
        while let Some(rows) = batches.try_next().await.map_err(|failure| failure.1)? {
            self.insert(&rows, to).await?;
        }
        Ok(())
    }

    async fn insert(&self, rows: &[AnyRow], to: &mut AnyConnection) -> Result<()> {
        let places: Vec<_> =
            (1..=rows.len() * self.columns.len()).map(|n| format!("${n}")).collect();
        let values: Vec<_> = places.chunks(self.columns.len()).map(|row| row.join(", ")).collect();
        let (name, columns, values) = (&self.name, self.column_list(), values.join("), ("));
        let mut insert = sqlx::query(AssertSqlSafe(format!(
            "INSERT INTO \"{name}\" ({columns}) VALUES ({values})"
        )));
        for row in rows {
            for (at, (_, kind)) in self.columns.iter().enumerate() {
                insert = match kind {
                    // SQLite's text can hold a NUL, and PostgreSQL's cannot.
                    Kind::Text => insert.bind(
                        row.try_get::<Option<String>, _>(at)?.map(|text| text.replace('\0', "")),
                    ),
                    Kind::Integer => insert.bind(row.try_get::<Option<i64>, _>(at)?),
                    Kind::Real => insert.bind(row.try_get::<Option<f64>, _>(at)?),
                };
            }
        }
        Ok(insert.execute(to).await.map(drop)?)
    }

    fn column_list(&self) -> String {
        self.columns.iter().map(|(name, _)| format!("\"{name}\"")).collect::<Vec<_>>().join(", ")
    }
}
