//! The loops that take webhooks and runs from the store.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::{Bell, retry};
use crate::bot::{Arrival, Bot};
use crate::store::{Lease, LeaseLost, Urgency, Webhook};

/// A slow repository holds up only its own webhooks.
const WEBHOOK_HANDLERS: usize = 4;
/// Finds what rings no bell: retries that have come due, and other processes' leftovers.
const POLL: Duration = Duration::from_millis(500);

pub fn start(bot: &Arc<Bot>, workers: usize, new_webhooks: &Bell, tasks: &mut JoinSet<()>) {
    let new_runs = Bell::default();
    for _ in 0..WEBHOOK_HANDLERS {
        let (bot, new_runs) = (bot.clone(), new_runs.clone());
        tasks.spawn(repeat(new_webhooks.clone(), move || {
            next_webhook(bot.clone(), new_runs.clone())
        }));
    }
    // One more than asked for, so that an approval never waits for an agent to finish.
    for urgency in std::iter::repeat_n(Urgency::Any, workers).chain([Urgency::Judged]) {
        let bot = bot.clone();
        tasks.spawn(repeat(new_runs.clone(), move || next_run(bot.clone(), urgency)));
    }
}

enum Queue {
    MayHaveMore,
    Empty,
}

async fn repeat<Turn: Future<Output = Result<Queue>>>(bell: Bell, turn: impl Fn() -> Turn) {
    // Subscribed before the first look, so that no ring is missed.
    let mut rings = bell.subscribe();
    loop {
        match turn().await {
            Ok(Queue::MayHaveMore) => continue,
            Ok(Queue::Empty) => {}
            Err(error) => tracing::error!("{error:#}"),
        }
        tokio::time::timeout(POLL, rings.changed()).await.ok();
    }
}

async fn next_webhook(bot: Arc<Bot>, new_runs: Bell) -> Result<Queue> {
    let Some(webhook) = bot.store.claim_webhook().await? else { return Ok(Queue::Empty) };
    let span = tracing::info_span!("webhook", id = webhook.id);
    handle(&bot, webhook).instrument(span).await?;
    new_runs.send_replace(());
    Ok(Queue::MayHaveMore)
}

async fn handle(bot: &Bot, webhook: Webhook) -> Result<()> {
    let handled = surviving_panics(async {
        let notice = serde_json::from_str(&webhook.notice)?;
        bot.handle(&Arrival { id: &webhook.id, notice: &notice, received_at: webhook.received_at })
            .await
    });
    let Err(error) = handled.await else { return webhook.finish(None).await };
    let cause = format!("{error:#}");
    if let Some(delay) = retry::delay(&error, webhook.attempts) {
        tracing::warn!("trying again in {delay:?}: {cause}");
        return webhook.back_off(delay, &cause).await;
    }
    tracing::error!("giving up: {cause}");
    webhook.finish(Some(&cause)).await
}

async fn next_run(bot: Arc<Bot>, urgency: Urgency) -> Result<Queue> {
    let Some(lease) = bot.store.claim_next(urgency).await? else { return Ok(Queue::Empty) };
    let span = tracing::info_span!("run", id = %lease.run_id());
    work(&bot, lease).instrument(span).await?;
    Ok(Queue::MayHaveMore)
}

async fn work(bot: &Bot, lease: Lease) -> Result<()> {
    let error = match surviving_panics(bot.work_on(&lease)).await {
        Ok(look_again) => return lease.release(look_again).await,
        Err(error) if error.is::<LeaseLost>() => return Err(error),
        Err(error) => error,
    };
    let cause = format!("{error:#}");
    if let Some(delay) = retry::delay(&error, lease.attempts()) {
        tracing::warn!("trying again in {delay:?}: {cause}");
        return lease.back_off(delay).await;
    }
    tracing::error!("giving up: {cause}");
    if let Err(error) = bot.give_up(&lease, &cause).await {
        tracing::error!("cannot say so on the issue: {error:#}");
    }
    lease.release(None).await
}

/// One repository's odd input must not take the service down for all the others.
async fn surviving_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(Box::pin(work)).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(anyhow!("mini-ork has a bug; the service's log has the place")))
}
