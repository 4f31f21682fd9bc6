//! An issue's state, in the git ref `refs/mini-ork/issues/<number>`.
//!
//! Each save is a commit on top of the last, pushed without force, so of two jobs only one gets to
//! write. The commit names the job that holds the issue, and when it last showed a sign of life.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::job::Job;
use super::luggage;
use crate::bot::{Keeper, Place};
use crate::github::Client;
use crate::secrets::scrub;
use crate::store::{LeaseLost, Snapshot};
use crate::workspace::{Author, CommitId, PushRefused, Repo, is_forbidden};

pub const ISSUES: &str = "refs/mini-ork/issues/";
/// How often a job saves even if nothing has changed.
pub const HEARTBEAT: Duration = Duration::from_secs(20);
/// A job that has been silent for this long is taken for dead.
const TERM: SignedDuration = SignedDuration::from_mins(1);
const PUSH_ATTEMPTS: u32 = 4;

const HOLDER: &str = "holder";
/// Begins the name of a table's file.
const TABLE: &str = "table.";

pub type Files = BTreeMap<String, Vec<u8>>;

pub fn tables_in(files: &Files) -> Snapshot {
    let rows_in = |(name, json): (&String, &Vec<u8>)| {
        Some((name.strip_prefix(TABLE)?.to_owned(), String::from_utf8_lossy(json).into_owned()))
    };
    files.iter().filter_map(rows_in).collect()
}

/// Puts `tables` in place of those that `files` has.
pub fn set_tables(files: &mut Files, tables: Snapshot) {
    files.retain(|name, _| !name.starts_with(TABLE));
    let file = |(name, rows): (String, String)| {
        (format!("{TABLE}{name}"), scrub(&rows).into_owned().into())
    };
    files.extend(tables.into_iter().map(file));
}

/// A few files in a ref.
pub struct Shelf {
    github: Client,
    repo: Repo,
    name: String,
    tip: Option<CommitId>,
}

impl Shelf {
    pub fn new(github: &Client, scratch: &std::path::Path, name: String) -> Result<Self> {
        let repo = Repo::mirror(&scratch.join("state.git"))?;
        Ok(Self { github: github.clone(), repo, name, tip: None })
    }

    /// As of the last read or write.
    pub fn tip(&self) -> Option<CommitId> {
        self.tip
    }

    pub async fn read(&mut self) -> Result<Files> {
        self.tip = self.repo.fetch_ref(&self.github.remote().await?, &self.name)?;
        let Some(tip) = self.tip else { return Ok(Files::new()) };
        let tree = self.repo.tree_of(tip)?;
        let read =
            |name: String| Ok((name.clone(), self.repo.read(tree, &name)?.unwrap_or_default()));
        self.repo.paths(tree)?.into_iter().map(read).collect()
    }

    /// Fails with [`LeaseLost`] if someone else has written since we last read or wrote.
    pub async fn write(&mut self, files: &Files, message: &str) -> Result<()> {
        let (tree, author) = (self.repo.flat_tree(files)?, Author::mini_ork(Timestamp::now()));
        let commit = self.repo.commit(tree, self.tip.as_slice(), &author, message)?;
        let remote = self.github.remote().await?;
        for attempt in 1.. {
            let Err(error) = self.repo.push_ref(&remote, commit, &self.name, self.tip) else {
                break;
            };
            // The push may have landed with its answer lost, or have lost a race.
            match self.repo.fetch_ref(&remote, &self.name) {
                Ok(tip) if tip == Some(commit) => break,
                Ok(tip) if tip != self.tip => return Err(LeaseLost.into()),
                _ if attempt == PUSH_ATTEMPTS || is_forbidden(&error) => return Err(error),
                _ if attempt > 1 && error.is::<PushRefused>() => return Err(error),
                _ => tokio::time::sleep(Duration::from_millis(250) * attempt * attempt).await,
            }
        }
        self.tip = Some(commit);
        Ok(())
    }
}

/// The job that is at work on an issue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// Of its workflow's run.
    pub url: String,
    attempt: u32,
    /// Tells apart the jobs of one workflow's run, as in a matrix.
    process: String,
    pub seen_at: Timestamp,
}

impl Holder {
    pub fn of(job: &Job<'_>) -> Self {
        Self {
            url: job.workflow.url.clone(),
            attempt: job.env.get("GITHUB_RUN_ATTEMPT").and_then(|it| it.parse().ok()).unwrap_or(1),
            process: uuid::Uuid::new_v4().simple().to_string(),
            seen_at: Timestamp::now(),
        }
    }

    /// GitHub runs a job again only once its earlier attempt is over.
    pub fn is_alive_beside(&self, ours: &Self) -> bool {
        let is_earlier_attempt = self.url == ours.url && self.attempt < ours.attempt;
        !is_earlier_attempt && Timestamp::now().duration_since(self.seen_at).abs() < TERM
    }
}

/// One issue's ref, as it was read into a database.
pub struct State {
    shelf: Mutex<Shelf>,
    place: Place,
    files: Files,
    ours: Holder,
}

impl State {
    pub async fn load(job: &Job<'_>, issue: i64) -> Result<Self> {
        let mut shelf = Shelf::new(&job.github, job.scratch.path(), format!("{ISSUES}{issue}"))?;
        let (files, place) = (shelf.read().await?, job.place().await?);
        place.store.restore(&tables_in(&files)).await.with_context(|| {
            format!(
                "cannot use {0} (`git push origin :{0}` has the issue start afresh)",
                shelf.name
            )
        })?;
        Ok(Self { shelf: Mutex::new(shelf), place, files, ours: Holder::of(job) })
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The job that held the issue when it was read, unless that is dead.
    pub fn rival(&self) -> Option<Holder> {
        let holder: Holder = serde_json::from_slice(self.files.get(HOLDER)?).ok()?;
        holder.is_alive_beside(&self.ours).then_some(holder)
    }

    /// Brings back what the runs' checkpoints name.
    pub fn unpack(&self) -> Result<()> {
        luggage::unpack(&self.place, &self.files)
    }

    /// Saves, and lets the next job in.
    pub async fn release(&self) -> Result<()> {
        self.write(None).await
    }

    async fn write(&self, holder: Option<Holder>) -> Result<()> {
        let mut only_writer = self.shelf.lock().await;
        let snapshot = self.place.store.snapshot().await?;
        let mut files = luggage::pack(&self.place).await?;
        set_tables(&mut files, snapshot);
        let verb = if holder.is_some() { "Held" } else { "Released" };
        files.extend(
            holder.map(|it| serde_json::to_vec(&it)).transpose()?.map(|it| (HOLDER.to_owned(), it)),
        );
        only_writer.write(&files, &format!("{verb} by {}\n", self.ours.url)).await
    }
}

#[async_trait]
impl Keeper for State {
    async fn save(&self) -> Result<()> {
        self.write(Some(Holder { seen_at: Timestamp::now(), ..self.ours.clone() })).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_is_dead_once_it_is_silent_or_its_job_is_run_again() {
        let holder = |url: &str, attempt, seconds_ago| Holder {
            url: url.to_owned(),
            attempt,
            process: String::new(),
            seen_at: Timestamp::now() - SignedDuration::from_secs(seconds_ago),
        };
        let ours = holder("runs/2", 2, 0);
        assert!(holder("runs/1", 1, 50).is_alive_beside(&ours));
        assert!(holder("runs/2", 2, 0).is_alive_beside(&ours));
        assert!(!holder("runs/1", 1, 61).is_alive_beside(&ours));
        assert!(!holder("runs/2", 1, 0).is_alive_beside(&ours));
    }
}
