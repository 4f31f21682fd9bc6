//! Retention, and the floor under the disk's free space.

use std::time::Duration;

use anyhow::Result;
use indicatif::HumanBytes;
use jiff::{SignedDuration, Timestamp};

use crate::config::Age;
use crate::store::{Removal, Removed, Store};

const LOOK_EVERY: Duration = Duration::from_mins(1);
const LOOKS_PER_TIDYING: u32 = 60;
/// A run that comes back to this machine sooner need not be fetched again.
const COPIES_KEPT: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone)]
pub struct Upkeep {
    pub store: Store,
    /// With none, evidence is kept until someone runs `gc`.
    pub retention: Option<Age>,
    pub floor_bytes: u64,
}

impl Upkeep {
    pub(super) async fn run(self) {
        loop {
            self.tidy().await;
            for _ in 0..LOOKS_PER_TIDYING {
                tokio::time::sleep(LOOK_EVERY).await;
                report(self.make_room().await);
            }
        }
    }

    pub(super) fn has_room(&self) -> Result<bool> {
        Ok(self.store.free_bytes()? >= self.floor_bytes)
    }

    pub(super) async fn tidy(&self) {
        report(self.expire().await);
        report(self.make_room().await);
    }

    async fn expire(&self) -> Result<()> {
        if let Some(retention) = self.retention {
            let Removed { runs, bytes } =
                self.store.clean_up(retention.ago(), Removal::Real).await?;
            if !runs.is_empty() || bytes > 0 {
                tracing::info!(runs = runs.len(), bytes, "removed what is past its retention");
            }
        }
        self.store.drop_copies(Timestamp::now() - COPIES_KEPT).await.map(drop)
    }

    /// Removes only what can be fetched or built again, so never evidence.
    async fn make_room(&self) -> Result<()> {
        let (store, now) = (&self.store, Timestamp::now());
        if !self.has_room()? {
            store.drop_copies(now).await?;
        }
        if !self.has_room()? {
            store.drop_caches(now, Removal::Real).await?;
        }
        if !self.has_room()? {
            tracing::warn!(
                "starting no new runs, since the run home's disk has {} free and --min-free-mb asks for {}; `mini-ork gc` removes old evidence",
                HumanBytes(store.free_bytes()?),
                HumanBytes(self.floor_bytes)
            );
        }
        Ok(())
    }
}

fn report(tidied: Result<()>) {
    if let Err(error) = tidied {
        tracing::warn!("cannot tidy up: {error:#}");
    }
}
