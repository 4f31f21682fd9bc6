//! The audit log's guard, and its decisions about what is learned. Those about runs are in `decisions`.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AnyPool, Executor, Row};

use super::{Database, RepoKey, Store, json_column, now};

/// A `REPLACE` deletes without firing a trigger, so the last one keeps it from the old row.
const SQLITE_GUARD: &str = "
    CREATE TRIGGER IF NOT EXISTS audit_log_no_update BEFORE UPDATE ON audit_log
    BEGIN SELECT RAISE(ABORT, 'audit_log is append-only'); END;
    CREATE TRIGGER IF NOT EXISTS audit_log_no_delete BEFORE DELETE ON audit_log
    BEGIN SELECT RAISE(ABORT, 'audit_log is append-only'); END;
    CREATE TRIGGER IF NOT EXISTS audit_log_no_replace BEFORE INSERT ON audit_log
    WHEN EXISTS (SELECT 1 FROM audit_log WHERE id = NEW.id) BEGIN SELECT RAISE(IGNORE); END";

const POSTGRES_GUARD: &str = "
    DO $guard$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('audit_log_append_only'));
        IF NOT EXISTS (
            SELECT 1 FROM pg_trigger
            WHERE tgrelid = 'audit_log'::regclass AND tgname = 'audit_log_append_only'
        ) THEN
            CREATE OR REPLACE FUNCTION audit_log_refuse() RETURNS trigger LANGUAGE plpgsql
            AS $refuse$ BEGIN RAISE EXCEPTION 'audit_log is append-only'; END $refuse$;
            CREATE TRIGGER audit_log_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
            FOR EACH STATEMENT EXECUTE FUNCTION audit_log_refuse();
        END IF;
    END $guard$";

/// One decision about a version or a lesson.
#[derive(Debug, Clone, Serialize)]
pub struct Audited {
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub detail: serde_json::Value,
}

pub(super) async fn guard(pool: &AnyPool, database: &Database) -> Result<()> {
    let triggers = match database {
        Database::Sqlite(_) => SQLITE_GUARD,
        Database::Postgres(_) => POSTGRES_GUARD,
    };
    let mut writing = pool.begin().await?;
    writing.execute(triggers).await.context("making audit_log append-only")?;
    Ok(writing.commit().await?)
}

pub(super) async fn append(
    connection: &mut AnyConnection,
    repository: &RepoKey,
    actor: &str,
    action: &str,
    detail: serde_json::Value,
) -> Result<()> {
    sqlx::query(
        "INSERT INTO audit_log (id, repository, actor, action, detail, created_at)
         VALUES ($1, $2, $3, $4, $5, $6)",
    )
    .bind(uuid::Uuid::new_v4().to_string())
    .bind(repository.as_str())
    .bind(actor)
    .bind(action)
    .bind(detail.to_string())
    .bind(now())
    .execute(connection)
    .await?;
    Ok(())
}

impl Store {
    /// Oldest first.
    pub async fn audit_of(&self, repository: &RepoKey) -> Result<Vec<Audited>> {
        let query = sqlx::query(
            "SELECT * FROM audit_log WHERE run_id IS NULL AND repository = $1 ORDER BY created_at",
        );
        let read = |row: &AnyRow| {
            Ok(Audited {
                at: Timestamp::from_millisecond(row.try_get("created_at")?)?,
                actor: row.try_get("actor")?,
                action: row.try_get("action")?,
                detail: json_column(row, "detail")?,
            })
        };
        query.bind(repository.as_str()).fetch_all(&self.pool).await?.iter().map(read).collect()
    }
}
