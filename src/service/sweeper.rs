//! Looking for missed labels and commands, at start-up and from time to time.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::Bell;
use crate::bot::{Bot, MEMORY};
use crate::config::Owners;
use crate::github::{Access, Repository};
use crate::store::Store;

/// GitHub's clock may differ from ours, and its lists may lag.
const OVERLAP: SignedDuration = SignedDuration::from_mins(5);
const FIRST_START: &str = "service/first-start";

pub struct Sweeper {
    pub bot: Bot,
    pub owners: Owners,
    pub interval: Duration,
    pub new_webhooks: Bell,
}

impl Sweeper {
    pub async fn run(self) {
        // At a start, there may have been nobody to take webhooks.
        self.sweep_all_older_than(Duration::ZERO).await;
        loop {
            tokio::time::sleep(self.interval).await;
            self.sweep_overdue().await;
        }
    }

    /// Passes over what another machine has just swept, so that more of them cost no more requests.
    pub async fn sweep_overdue(&self) {
        self.sweep_all_older_than(self.interval).await;
    }

    async fn sweep_all_older_than(&self, age: Duration) {
        if let Err(error) = self.sweep_all(age).await {
            tracing::warn!("cannot look for missed events: {error:#}");
        }
    }

    async fn sweep_all(&self, age: Duration) -> Result<()> {
        let (Access::App(app), store) = (&*self.bot.access, &self.bot.store) else { return Ok(()) };
        let first_start = first_start(store).await?;
        for repository in app.repositories().await? {
            if self.owners.include(&repository.full_name)
                && let Err(error) = self.sweep(&repository, first_start, age).await
            {
                tracing::warn!(
                    repository = repository.full_name,
                    "cannot look for missed events: {error:#}"
                );
            }
        }
        Ok(())
    }

    async fn sweep(
        &self,
        repository: &Repository,
        first_start: Timestamp,
        age: Duration,
    ) -> Result<()> {
        let (slot, now) = (format!("{}/swept", repository.id), Timestamp::now());
        let last: Option<Timestamp> = self.bot.store.recall(&slot).await?;
        if last.is_some_and(|last| now.duration_since(last).unsigned_abs() < age) {
            return Ok(());
        }
        let since =
            last.map_or(first_start, |last| first_start.max(last - OVERLAP)).max(now - MEMORY);
        self.bot.at(repository)?.sweep(since).await?;
        self.new_webhooks.send_replace(());
        self.bot.store.remember(&slot, &now).await
    }
}

/// What happened before this database was first used may have been answered from another one.
pub async fn first_start(store: &Store) -> Result<Timestamp> {
    if let Some(known) = store.recall(FIRST_START).await? {
        return Ok(known);
    }
    let now = Timestamp::from_second(Timestamp::now().as_second())?;
    store.remember(FIRST_START, &now).await.map(|()| now)
}
