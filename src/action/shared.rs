//! What all of a repository's jobs have in common: today's spending, so that the daily cap binds
//! them together, and what they have learned.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::job::Job;
use super::state::{Files, HEARTBEAT, Shelf, set_tables, tables_in};
use crate::bot::Place;
use crate::fault::bad_input;
use crate::github::Client;
use crate::store::{LeaseLost, RepoKey, Store};
use crate::workspace::CommitId;

pub const REF: &str = "refs/mini-ork/shared";
const FILE: &str = "spend.json";
/// The least time between two saves.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Spend {
    /// The midnight, in UTC, at which the day began.
    day: Timestamp,
    /// By issue or job, each of which only ever writes its own.
    shares_usd: BTreeMap<String, f64>,
}

impl Spend {
    fn today(files: &Files) -> Self {
        let day = midnight();
        let saved = files.get(FILE).and_then(|text| serde_json::from_slice::<Self>(text).ok());
        saved.filter(|saved| saved.day == day).unwrap_or(Self { day, shares_usd: BTreeMap::new() })
    }
}

fn midnight() -> Timestamp {
    let now = Timestamp::now();
    now - SignedDuration::from_secs(now.as_second() % (24 * 60 * 60))
        - SignedDuration::from_nanos(now.subsec_nanosecond().into())
}

/// One issue's or job's part in the shared ref.
pub struct Share {
    name: String,
    shelf: Shelf,
    store: Store,
    repository: RepoKey,
    /// For the commit's message.
    author: String,
    /// The commit whose memory the store has taken in.
    imported: Option<CommitId>,
    /// Why that could not be done. The ref's memory is then left as it is.
    damage: Option<String>,
}

impl Job<'_> {
    pub async fn share(&self, place: &Place, name: String) -> Result<Share> {
        let share = Share::open(&self.github, self.scratch.path(), &place.store, name).await?;
        if let Err(error) = share.check_memory() {
            tracing::warn!("{error:#}");
        }
        Ok(Share { author: self.workflow.url.clone(), ..share })
    }

    /// For the share of a job that holds no issue.
    pub fn own_name(&self) -> String {
        format!("job {} {}", self.workflow.url, uuid::Uuid::new_v4().simple())
    }
}

impl Share {
    pub async fn open(
        github: &Client,
        scratch: &Path,
        store: &Store,
        name: String,
    ) -> Result<Self> {
        let mut share = Self {
            shelf: Shelf::new(github, scratch, REF.to_owned())?,
            store: store.clone(),
            repository: RepoKey::github(github.repository().id),
            author: name.clone(),
            name,
            imported: None,
            damage: None,
        };
        share.read().await?;
        Ok(share)
    }

    pub fn check_memory(&self) -> Result<()> {
        self.damage.as_ref().map_or(Ok(()), |damage| {
            Err(bad_input!("cannot use the memory in {REF}: {damage} (`git push origin :{REF}` starts it afresh)"))
        })
    }

    /// Tells other jobs what `work` spends while it goes on, and learns what they do.
    pub async fn kept_current<T>(&mut self, work: impl Future<Output = T>) -> T {
        let keep_current = async {
            let (mut saved_usd, mut saved_at) = (None, Instant::now());
            loop {
                tokio::time::sleep(PAUSE).await;
                let own_usd = self.store.cost_since(midnight()).await.ok();
                if own_usd != saved_usd || saved_at.elapsed() >= HEARTBEAT {
                    self.save().await;
                    (saved_usd, saved_at) = (own_usd, Instant::now());
                }
            }
        };
        tokio::select! {
            done = work => done,
            never = keep_current => never,
        }
    }

    /// A job that may not push has done its work all the same, so a failure is only a warning.
    pub async fn save(&mut self) {
        if let Err(error) = self.try_save().await {
            tracing::warn!(
                "what this job spent does not count towards the daily cap, and what it learned is lost: {error:#}"
            );
        }
    }

    /// Also tells the store of what was spent and learned beside this share.
    async fn read(&mut self) -> Result<Files> {
        let files = self.shelf.read().await?;
        let mut others = Spend::today(&files).shares_usd;
        others.remove(&self.name);
        self.store.set_cost_elsewhere(others.values().sum()).await?;
        if self.imported != self.shelf.tip() {
            let imported = self.store.memory(&self.repository).import(&tables_in(&files)).await;
            (self.imported, self.damage) =
                (self.shelf.tip(), imported.err().map(|error| format!("{error:#}")));
        }
        Ok(files)
    }

    pub async fn try_save(&mut self) -> Result<()> {
        let own_usd = self.store.cost_since(midnight()).await?;
        loop {
            let before = self.read().await?;
            let (mut files, mut spend) = (before.clone(), Spend::today(&before));
            let old_usd = spend.shares_usd.insert(self.name.clone(), own_usd).unwrap_or_default();
            // It can be less in a job that has lost its issue to another.
            if own_usd - old_usd >= 1e-9 {
                files.insert(FILE.to_owned(), serde_json::to_vec_pretty(&spend)?);
            }
            if self.damage.is_none() {
                set_tables(&mut files, self.store.memory(&self.repository).export().await?);
            }
            if files == before {
                return Ok(());
            }
            match self.shelf.write(&files, &format!("Saved by {}\n", self.author)).await {
                Err(error) if error.is::<LeaseLost>() => {}
                written => return written.map(|()| self.imported = self.shelf.tip()),
            }
        }
    }
}
