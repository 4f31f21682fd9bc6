//! Telling at once that a process on this machine has died, without waiting for its leases to end.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;

use super::{Store, now};
use crate::config::Home;
use crate::workspace::lock;

/// This process, as a locked file. The kernel drops the lock however the process ends.
pub struct Holder {
    pub name: String,
    _lock: File,
}

impl Holder {
    pub fn register(home: &Home) -> Result<Self> {
        let name = uuid::Uuid::new_v4().simple().to_string();
        Ok(Self { _lock: lock(&holders(home).join(&name))?, name })
    }
}

impl Store {
    /// Makes what this process holds due at once, and not as a fault. Returns how much that was.
    pub async fn hand_back(&self) -> Result<u64> {
        let mut count = 0;
        for free in [
            "UPDATE task_runs SET holder = NULL, due_at = $1, attempts = attempts - 1
             WHERE due_at IS NOT NULL AND holder = $2",
            "UPDATE webhooks SET holder = NULL, due_at = $1, attempts = attempts - 1
             WHERE due_at IS NOT NULL AND holder = $2",
        ] {
            let freed = sqlx::query(free).bind(now()).bind(&self.holder.name).execute(&self.pool);
            count += freed.await?.rows_affected();
        }
        Ok(count)
    }

    pub(super) async fn is_any_run_held_here(&self) -> Result<bool> {
        let query = sqlx::query_scalar::<_, String>(
            "SELECT holder FROM task_runs WHERE due_at > $1 AND holder IS NOT NULL",
        );
        let names = query.bind(now()).fetch_all(&self.pool).await?;
        Ok(names.iter().any(|name| holders(&self.home).join(name).exists()))
    }

    pub(super) async fn free_what_the_dead_held(&self, home: &Home) -> Result<()> {
        for entry in fs::read_dir(holders(home))? {
            let entry = entry?;
            if File::open(entry.path())?.try_lock().is_err() {
                continue;
            }
            for free in [
                "UPDATE task_runs SET holder = NULL, due_at = $1 WHERE due_at IS NOT NULL AND holder = $2",
                "UPDATE webhooks SET holder = NULL, due_at = $1 WHERE due_at IS NOT NULL AND holder = $2",
            ] {
                let name = entry.file_name().to_string_lossy().into_owned();
                sqlx::query(free).bind(now()).bind(name).execute(&self.pool).await?;
            }
            fs::remove_file(entry.path())?;
        }
        Ok(())
    }
}

fn holders(home: &Home) -> PathBuf {
    home.dir().join("holders")
}
