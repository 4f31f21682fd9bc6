//! What all of a repository's jobs have spent today, so that the daily cap binds them together.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::job::Job;
use super::state::{Files, HEARTBEAT, Shelf};
use crate::bot::Place;
use crate::store::{LeaseLost, Store};

const REF: &str = "refs/mini-ork/shared";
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

/// One issue's or job's part of the day's spending.
pub struct Share {
    name: String,
    shelf: Shelf,
    store: Store,
    job_url: String,
}

impl Share {
    pub async fn load(job: &Job<'_>, place: &Place, name: String) -> Result<Self> {
        let (shelf, store) = (Shelf::new(job, REF.to_owned())?, place.store.clone());
        let mut share = Self { name, shelf, store, job_url: job.workflow.url.clone() };
        share.read().await?;
        Ok(share)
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
            tracing::warn!("what this job spent does not count towards the daily cap: {error:#}");
        }
    }

    /// Also tells the store of what was spent beside this share.
    async fn read(&mut self) -> Result<Files> {
        let files = self.shelf.read().await?;
        let mut others = Spend::today(&files).shares_usd;
        others.remove(&self.name);
        self.store.set_cost_elsewhere(others.values().sum()).await?;
        Ok(files)
    }

    async fn try_save(&mut self) -> Result<()> {
        let own_usd = self.store.cost_since(midnight()).await?;
        loop {
            let mut files = self.read().await?;
            let mut spend = Spend::today(&files);
            let old_usd = spend.shares_usd.insert(self.name.clone(), own_usd).unwrap_or_default();
            // It can be less in a job that has lost its issue to another.
            if own_usd - old_usd < 1e-9 {
                return Ok(());
            }
            files.insert(FILE.to_owned(), serde_json::to_vec_pretty(&spend)?);
            match self.shelf.write(&files, &format!("Spent by {}\n", self.job_url)).await {
                Err(error) if error.is::<LeaseLost>() => {}
                written => return written,
            }
        }
    }
}
