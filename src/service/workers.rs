//! The loops that take webhooks and runs from the store.

use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;

use super::Bell;
use crate::bot::{Bot, Turn};
use crate::store::Urgency;

/// A slow repository holds up only its own webhooks.
const WEBHOOK_HANDLERS: usize = 4;
/// Finds what rings no bell: retries that have come due, and other processes' leftovers.
const POLL: Duration = Duration::from_millis(500);

pub fn start(bot: &Bot, workers: usize, new_webhooks: &Bell, tasks: &mut JoinSet<()>) {
    let new_runs = Bell::default();
    for _ in 0..WEBHOOK_HANDLERS {
        let (bot, new_runs) = (bot.clone(), new_runs.clone());
        tasks.spawn(repeat(new_webhooks.clone(), move || {
            next_webhook(bot.clone(), new_runs.clone())
        }));
    }
    // One more than asked for, so that an approval never waits for an agent to finish.
    for urgency in std::iter::repeat_n(Urgency::ANY, workers).chain([Urgency::Judged]) {
        let bot = bot.clone();
        tasks.spawn(repeat(new_runs.clone(), move || {
            let bot = bot.clone();
            async move { bot.next_run(urgency).await }
        }));
    }
}

async fn repeat<Taking: Future<Output = Result<Turn>>>(bell: Bell, turn: impl Fn() -> Taking) {
    // Subscribed before the first look, so that no ring is missed.
    let mut rings = bell.subscribe();
    loop {
        match turn().await {
            Ok(Turn::Taken | Turn::GaveUp(_)) => continue,
            Ok(Turn::Idle) => {}
            Err(error) => tracing::error!("{error:#}"),
        }
        tokio::time::timeout(POLL, rings.changed()).await.ok();
    }
}

async fn next_webhook(bot: Bot, new_runs: Bell) -> Result<Turn> {
    let turn = bot.next_notice().await?;
    if !matches!(turn, Turn::Idle) {
        new_runs.send_replace(());
    }
    Ok(turn)
}
