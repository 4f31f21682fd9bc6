//! What all of a repository's jobs have spent today, so that the daily cap binds them together.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::job::Job;
use super::state::{Files, Shelf};
use crate::bot::Place;
use crate::store::LeaseLost;

const REF: &str = "refs/mini-ork/shared";
const FILE: &str = "spend.json";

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

/// Tells the store of what was spent beside its own `share`.
pub async fn load(job: &Job<'_>, place: &Place, share: &str) -> Result<()> {
    let mut spend = Spend::today(&Shelf::new(job, REF.to_owned())?.read().await?);
    spend.shares_usd.remove(share);
    place.store.add_cost_elsewhere(spend.shares_usd.values().sum()).await
}

/// A job that may not push has done its work all the same, so a failure is only a warning.
pub async fn save(job: &Job<'_>, place: &Place, share: &str) {
    if let Err(error) = try_save(job, place, share).await {
        tracing::warn!("what this job spent does not count towards the daily cap: {error:#}");
    }
}

async fn try_save(job: &Job<'_>, place: &Place, share: &str) -> Result<()> {
    let own_usd = place.store.cost_since(midnight()).await?;
    if own_usd <= 0.0 {
        return Ok(());
    }
    let mut shelf = Shelf::new(job, REF.to_owned())?;
    loop {
        let mut files = shelf.read().await?;
        let mut spend = Spend::today(&files);
        if spend
            .shares_usd
            .insert(share.to_owned(), own_usd)
            .is_some_and(|old| (old - own_usd).abs() < 1e-9)
        {
            return Ok(());
        }
        files.insert(FILE.to_owned(), serde_json::to_vec_pretty(&spend)?);
        match shelf.write(&files, &format!("Spent by {}\n", job.workflow.url)).await {
            Err(error) if error.is::<LeaseLost>() => {}
            written => return written,
        }
    }
}
