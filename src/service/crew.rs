//! The loops that take webhooks and runs from the store.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::sweeper::Sweeper;
use super::{Bell, Upkeep};
use crate::bot::{Bot, Turn};
use crate::config::Owners;
use crate::door::signals::Shutdown;
use crate::github::Quotas;
use crate::store::Urgency;

/// A slow repository holds up only its own webhooks.
const WEBHOOK_HANDLERS: usize = 4;
/// Finds what rings no bell: retries that have come due, and what other processes have stored.
const POLL: Duration = Duration::from_millis(500);
/// If the database does not answer by then, the leases run out by themselves.
const TIME_TO_HAND_BACK: Duration = Duration::from_secs(10);

pub struct Crew {
    pub bot: Bot,
    pub quotas: Quotas,
    pub owners: Owners,
    /// How many runs may have agents at work at once.
    pub workers: usize,
    pub per_repository: Option<NonZeroU32>,
    pub sweep_interval: Duration,
    /// How long a shutdown waits for the work under way.
    pub drain: Duration,
    pub upkeep: Upkeep,
}

impl Crew {
    pub(super) async fn work(&self, new_webhooks: &Bell, shutdown: &Shutdown) -> Result<()> {
        let (new_runs, stop, mut loops) = (Bell::default(), &shutdown.drain, JoinSet::new());
        for _ in 0..WEBHOOK_HANDLERS {
            let (bot, new_runs) = (self.bot.clone(), new_runs.clone());
            let turn = move || next_webhook(bot.clone(), new_runs.clone());
            loops.spawn(repeat(new_webhooks.clone(), stop.clone(), turn));
        }
        // One more than asked for, so that an approval never waits for an agent to finish.
        for urgency in std::iter::repeat_n(self.any_run(), self.workers).chain([Urgency::Judged]) {
            let (bot, upkeep) = (self.bot.clone(), self.upkeep.clone());
            let turn = move || next_run(bot.clone(), upkeep.clone(), urgency);
            loops.spawn(repeat(new_runs.clone(), stop.clone(), turn));
        }
        let mut chores = JoinSet::new();
        chores.spawn(self.sweeper(new_webhooks).run());
        chores.spawn(self.upkeep.clone().run());
        tracing::info!(workers = self.workers, "taking work");

        let work = async {
            loop {
                // A chore ends only by a panic, and a crew without it must not look well.
                tokio::select! {
                    ended = loops.join_next() => match ended {
                        Some(ended) => ended?,
                        None => return Ok(()),
                    },
                    Some(ended) = chores.join_next() => ended?,
                }
            }
        };
        let worked = self.until_drained(work, shutdown).await;
        loops.shutdown().await;
        chores.shutdown().await;
        self.hand_back().await;
        worked
    }

    /// Does the chores that are due, handles the stored webhooks, and has one sitting at one run.
    pub async fn work_once(&self, shutdown: &Shutdown) -> Result<()> {
        let (bot, goes_on) = (&self.bot, || !shutdown.drain.is_cancelled());
        let work = async {
            self.sweeper(&Bell::default()).sweep_overdue().await;
            while goes_on() && !matches!(bot.next_notice().await?, Turn::Idle) {}
            self.upkeep.tidy().await;
            for urgency in [Urgency::Judged, self.any_run()] {
                let turn = next_run(bot.clone(), self.upkeep.clone(), urgency);
                if !goes_on() || !matches!(turn.await?, Turn::Idle) {
                    return Ok(());
                }
            }
            tracing::info!("there is no run to take");
            Ok(())
        };
        let worked = self.until_drained(Box::pin(work), shutdown).await;
        self.hand_back().await;
        bot.store.close().await;
        worked
    }

    /// Does `work`, but after a shutdown has begun only for as long as that allows.
    async fn until_drained(
        &self,
        work: impl Future<Output = Result<()>>,
        shutdown: &Shutdown,
    ) -> Result<()> {
        let out_of_time = async {
            shutdown.drain.cancelled().await;
            tracing::info!("draining for up to {:?}; a second signal stops at once", self.drain);
            shutdown.hurry.run_until_cancelled(sleep(self.drain)).await;
        };
        tokio::select! {
            biased;
            () = out_of_time => Ok(()),
            worked = work => worked,
        }
    }

    /// Lets another machine go on at once with whatever was dropped.
    async fn hand_back(&self) {
        let handed = timeout(TIME_TO_HAND_BACK, self.bot.store.hand_back()).await;
        match handed.map_err(Into::into).flatten() {
            Ok(0) => {}
            Ok(count) => tracing::info!(count, "handed unfinished work back to the queue"),
            Err(error) => tracing::warn!("cannot hand unfinished work back: {error:#}"),
        }
    }

    fn any_run(&self) -> Urgency {
        Urgency::Any { per_repository: self.per_repository }
    }

    fn sweeper(&self, new_webhooks: &Bell) -> Sweeper {
        Sweeper {
            bot: self.bot.clone(),
            owners: self.owners.clone(),
            interval: self.sweep_interval,
            new_webhooks: new_webhooks.clone(),
        }
    }
}

async fn repeat<Taking: Future<Output = Result<Turn>>>(
    bell: Bell,
    stop: CancellationToken,
    turn: impl Fn() -> Taking,
) {
    // Subscribed before the first look, so that no ring is missed.
    let mut rings = bell.subscribe();
    while !stop.is_cancelled() {
        match turn().await {
            Ok(Turn::Taken | Turn::GaveUp(_)) => continue,
            Ok(Turn::Idle) => {}
            Err(error) => tracing::error!("{error:#}"),
        }
        stop.run_until_cancelled(timeout(POLL, rings.changed())).await;
    }
}

async fn next_webhook(bot: Bot, new_runs: Bell) -> Result<Turn> {
    let turn = bot.next_notice().await?;
    if !matches!(turn, Turn::Idle) {
        new_runs.send_replace(());
    }
    Ok(turn)
}

/// Below the free-space floor, runs that have a verdict still go on: they need little room.
async fn next_run(bot: Bot, upkeep: Upkeep, urgency: Urgency) -> Result<Turn> {
    if urgency != Urgency::Judged && !upkeep.has_room()? {
        return Ok(Turn::Idle);
    }
    bot.next_run(urgency).await
}
