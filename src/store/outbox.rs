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
        Ok(self.recall(marker).await?.map_or(Attempt::InDoubt, Attempt::Landed))
    }

    /// Records a write's result, or any other small fact about what has been sent.
    pub async fn remember(&self, marker: &str, result: &(impl Serialize + Sync)) -> Result<()> {
        sqlx::query(
            "INSERT INTO outbox (marker, result, created_at) VALUES ($1, $2, $3)
             ON CONFLICT (marker) DO UPDATE SET result = $2",
        )
        .bind(marker)
        .bind(serde_json::to_string(result)?)
        .bind(now())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn recall<T: DeserializeOwned>(&self, marker: &str) -> Result<Option<T>> {
        let query = sqlx::query("SELECT result FROM outbox WHERE marker = $1").bind(marker);
        query.fetch_optional(&self.pool).await?.map_or(Ok(None), |row| json_column(&row, "result"))
    }
}
