//! Who is signed in to the pages. Any process on the same database knows them.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, after, json_column, now};
use crate::text::digest;

impl Store {
    /// Also forgets the sessions that have lapsed.
    pub async fn open_session(
        &self,
        cookie: &str,
        viewer: &(impl Serialize + Sync),
        life: Duration,
    ) -> Result<()> {
        let mut writing = self.pool.begin().await?;
        let forget = sqlx::query("DELETE FROM sessions WHERE expires_at <= $1");
        forget.bind(now()).execute(&mut *writing).await?;
        sqlx::query("INSERT INTO sessions (id, viewer, expires_at) VALUES ($1, $2, $3)")
            .bind(digest(cookie))
            .bind(serde_json::to_string(viewer)?)
            .bind(after(life))
            .execute(&mut *writing)
            .await?;
        Ok(writing.commit().await?)
    }

    pub async fn session<T: DeserializeOwned>(&self, cookie: &str) -> Result<Option<T>> {
        let query = sqlx::query("SELECT viewer FROM sessions WHERE id = $1 AND expires_at > $2");
        let row = query.bind(digest(cookie)).bind(now()).fetch_optional(&self.pool).await?;
        row.map(|row| json_column(&row, "viewer")).transpose()
    }

    pub async fn close_session(&self, cookie: &str) -> Result<()> {
        let delete = sqlx::query("DELETE FROM sessions WHERE id = $1").bind(digest(cookie));
        delete.execute(&self.pool).await?;
        Ok(())
    }
}
