//! Statements that land together or not at all, in as few round trips as the database allows.

use sqlx::any::AnyArguments;
use sqlx::pool::PoolConnection;
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Connection};

/// Its text is ours alone, and has a `$` only where it names a value.
pub struct Statement {
    sql: String,
    values: Vec<Value>,
}

enum Value {
    Number(i64),
    Text(Option<String>),
}

impl Statement {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    pub fn number(mut self, number: impl Into<i64>) -> Self {
        self.values.push(Value::Number(number.into()));
        self
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.text_or_null(Some(text.into()))
    }

    pub fn text_or_null(mut self, text: Option<String>) -> Self {
        self.values.push(Value::Text(text));
        self
    }

    pub fn into_query(self) -> Query<'static, Any, AnyArguments> {
        let bind = |query: Query<'static, Any, AnyArguments>, value| match value {
            Value::Number(number) => query.bind(number),
            Value::Text(text) => query.bind(text),
        };
        self.values.into_iter().fold(sqlx::query(AssertSqlSafe(self.sql)), bind)
    }

    /// Both in one text, in which the values of `next` are numbered on from ours.
    fn then(mut self, next: Self) -> Self {
        self.sql.push_str("; ");
        for (at, piece) in next.sql.split('$').enumerate() {
            let rest = piece.trim_start_matches(|c: char| at > 0 && c.is_ascii_digit());
            if let Ok(number) = piece[..piece.len() - rest.len()].parse::<usize>() {
                self.sql.extend(["$", &(self.values.len() + number).to_string()]);
            }
            self.sql.push_str(rest);
        }
        self.values.extend(next.values);
        self
    }
}

/// Stops at the first statement that fails, and then nothing has changed.
pub async fn commit(pool: &AnyPool, statements: Vec<Statement>) -> sqlx::Result<()> {
    let mut connection = pool.acquire().await?;
    if connection.backend_name() == "SQLite" {
        at_once(connection, statements).await
    } else {
        one_by_one(&mut connection, statements).await
    }
}

/// Each call to SQLite wakes its thread and then ours, which costs more than the statement.
async fn at_once(connection: PoolConnection<Any>, statements: Vec<Statement>) -> sqlx::Result<()> {
    let begun = statements.into_iter().fold(Statement::new("BEGIN IMMEDIATE"), Statement::then);
    let mut open = OpenTransaction { connection, is_committed: false };
    begun.then(Statement::new("COMMIT")).into_query().execute(&mut *open.connection).await?;
    open.is_committed = true;
    Ok(())
}

async fn one_by_one(
    connection: &mut AnyConnection,
    statements: Vec<Statement>,
) -> sqlx::Result<()> {
    let mut writing = connection.begin().await?;
    for statement in statements {
        statement.into_query().execute(&mut *writing).await?;
    }
    writing.commit().await
}

/// The pool knows nothing of this transaction. After a failure, or if its caller stops waiting, the
/// connection is closed, which rolls it back. Otherwise its next user would write into it.
struct OpenTransaction {
    connection: PoolConnection<Any>,
    is_committed: bool,
}

impl Drop for OpenTransaction {
    fn drop(&mut self) {
        if !self.is_committed {
            self.connection.close_on_drop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::database::{Database, Load, connect};

    fn note(marker: &str) -> Statement {
        Statement::new("INSERT INTO notes (marker, size) VALUES ($2, $1)").number(1).text(marker)
    }

    /// What another process would find after `earlier`, and one more write on the same pool.
    async fn stored_after(earlier: impl AsyncFnOnce(&AnyPool)) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        let database = Database::Sqlite(dir.path().join("state.db"));
        let pool = connect(&database, Load::Runs).await.unwrap();
        let create = "CREATE TABLE notes (marker TEXT PRIMARY KEY, size BIGINT)";
        sqlx::query(create).execute(&pool).await.unwrap();
        earlier(&pool).await;
        note("later").into_query().execute(&pool).await.unwrap();
        let other = connect(&database, Load::Runs).await.unwrap();
        let all = sqlx::query_scalar("SELECT marker FROM notes ORDER BY rowid");
        all.fetch_all(&other).await.unwrap()
    }

    #[tokio::test]
    async fn each_statement_keeps_its_own_values() {
        let markers = ["a", "$1; COMMIT", "c", "d", "e", "f"];
        let write = async |pool: &AnyPool| commit(pool, markers.map(note).into()).await.unwrap();
        assert_eq!(stored_after(write).await, [markers.as_slice(), &["later"]].concat());
    }

    #[tokio::test]
    async fn a_failure_undoes_the_batch_and_costs_no_later_write() {
        let clash = async |pool: &AnyPool| {
            commit(pool, ["a", "b", "a"].map(note).into()).await.unwrap_err();
        };
        assert_eq!(stored_after(clash).await, ["later"]);
    }

    #[tokio::test]
    async fn a_batch_that_nobody_waits_for_is_whole_or_absent_and_costs_no_later_write() {
        const MANY: usize = 1_000;
        let abandon = async |pool: &AnyPool| {
            let notes = (0..MANY).map(|number| note(&number.to_string())).collect();
            let writing = Box::pin(at_once(pool.acquire().await.unwrap(), notes));
            futures_util::FutureExt::now_or_never(writing).transpose().unwrap();
        };
        let stored = stored_after(abandon).await;
        assert!([1, MANY + 1].contains(&stored.len()) && stored.last().unwrap() == "later");
    }
}
