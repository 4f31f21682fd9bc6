//! Looking for missed labels and commands, at start-up and from time to time.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::Bell;
use crate::bot::{Bot, MEMORY};
use crate::config::Owners;
use crate::github::{Access, Repository};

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
        loop {
            if let Err(error) = self.sweep_all().await {
                tracing::warn!("cannot look for missed events: {error:#}");
            }
            tokio::time::sleep(self.interval).await;
        }
    }

    async fn sweep_all(&self) -> Result<()> {
        let (Access::App(app), store) = (&*self.bot.access, &self.bot.store) else { return Ok(()) };
        // What happened before this database existed may have been answered from another one.
        let first_start = store.recall(FIRST_START).await?;
        let first_start =
            first_start.unwrap_or(Timestamp::from_second(Timestamp::now().as_second())?);
        store.remember(FIRST_START, &first_start).await?;
        for repository in app.repositories().await? {
            if self.owners.include(&repository.full_name)
                && let Err(error) = self.sweep(&repository, first_start).await
            {
                tracing::warn!(
                    repository = repository.full_name,
                    "cannot look for missed events: {error:#}"
                );
            }
        }
        Ok(())
    }

    async fn sweep(&self, repository: &Repository, first_start: Timestamp) -> Result<()> {
        let (slot, now) = (format!("{}/swept", repository.id), Timestamp::now());
        let last: Option<Timestamp> = self.bot.store.recall(&slot).await?;
        let since =
            last.map_or(first_start, |last| first_start.max(last - OVERLAP)).max(now - MEMORY);
        self.bot.at(repository)?.sweep(since).await?;
        self.new_webhooks.send_replace(());
        self.bot.store.remember(&slot, &now).await
    }
}
