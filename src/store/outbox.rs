//! Remembering writes to other systems, so that none happens twice.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, json_column, now};

/// What is known of the write that a marker names.
#[derive(Debug, PartialEq, Eq)]
pub enum Attempt<T> {
    First,
    /// It was begun before, and may have landed.
    InDoubt,
    Landed(T),
}

impl Store {
    /// Notes that the write is about to be sent.
    pub async fn begin_write<T: DeserializeOwned>(&self, marker: &str) -> Result<Attempt<T>> {
        let insert = sqlx::query(
            "INSERT INTO outbox (marker, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        );
        if insert.bind(marker).bind(now()).execute(&self.pool).await?.rows_affected() == 1 {
            return Ok(Attempt::First);
        }
        Ok(self.write_result(marker).await?.map_or(Attempt::InDoubt, Attempt::Landed))
    }

    pub async fn finish_write(&self, marker: &str, result: &(impl Serialize + Sync)) -> Result<()> {
        let update = sqlx::query("UPDATE outbox SET result = $1 WHERE marker = $2");
        update.bind(serde_json::to_string(result)?).bind(marker).execute(&self.pool).await?;
        Ok(())
    }

    async fn write_result<T: DeserializeOwned>(&self, marker: &str) -> Result<Option<T>> {
        let query = sqlx::query("SELECT result FROM outbox WHERE marker = $1");
        json_column(&query.bind(marker).fetch_one(&self.pool).await?, "result")
    }
}
