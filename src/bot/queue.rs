//! One turn at the stored notices, or at the runs that are due.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use jiff::Timestamp;
use tracing::Instrument;

use super::{Arrival, Bot, MEMORY, Place, retry};
use crate::event::Status;
use crate::store::{Lease, LeaseLost, Setback, Tries, Urgency, Webhook};

pub enum Turn {
    /// Nothing is due.
    Idle,
    /// Something was done, or put off to be tried again.
    Taken,
    /// Trying again would not help.
    GaveUp(anyhow::Error),
}

impl Bot {
    pub async fn next_notice(&self) -> Result<Turn> {
        let Some(webhook) = self.store.claim_webhook().await? else { return Ok(Turn::Idle) };
        let span = tracing::error_span!("event", event_id = webhook.id);
        self.take_notice(webhook).instrument(span).await
    }

    pub async fn next_run(&self, urgency: Urgency) -> Result<Turn> {
        let Some(lease) = self.store.claim_next(urgency).await? else { return Ok(Turn::Idle) };
        let span = tracing::error_span!("run", run_id = %lease.run_id());
        match self.take_run(lease).instrument(span.clone()).await {
            // A job's state is lost with its lease, but a worker has other runs to go on to.
            Err(error) if error.is::<LeaseLost>() && self.workflow.is_none() => {
                span.in_scope(|| tracing::warn!("{error}"));
                Ok(Turn::Taken)
            }
            turn => turn,
        }
    }

    /// Acts on all that has been said in these `threads`, since no webhook tells a job of it.
    pub(super) async fn hear_out(&self, place: &Place, threads: [i64; 2]) -> Result<()> {
        if self.workflow.is_none() {
            return Ok(());
        }
        place.accept(place.missed_in(threads, Timestamp::now() - MEMORY).await?).await?;
        while self.store.has_unhandled_webhook().await? {
            match self.next_notice().await? {
                Turn::Taken => {}
                // The listener has it, or it waits to be tried again.
                Turn::Idle => tokio::time::sleep(Duration::from_millis(200)).await,
                Turn::GaveUp(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn take_notice(&self, webhook: Webhook) -> Result<Turn> {
        let handled = surviving_panics(webhook.guard(async {
            let notice = serde_json::from_str(&webhook.notice)?;
            let received_at = webhook.received_at;
            self.handle(&Arrival { id: &webhook.id, notice: &notice, received_at }).await
        }));
        let Err(error) = handled.await else {
            return webhook.finish(None).await.map(|()| Turn::Taken);
        };
        let cause = format!("{error:#}");
        if error.is::<LeaseLost>() && self.workflow.is_none() {
            tracing::warn!("another worker has taken over this event");
            return Ok(Turn::Taken);
        }
        if let Some(setback) = retry::after(&error, webhook.tries) {
            tracing::warn!("trying again in {:?}: {cause}", setback.delay);
            return webhook.back_off(setback, &cause).await.map(|()| Turn::Taken);
        }
        tracing::error!("giving up: {cause}");
        webhook.finish(Some(&cause)).await.map(|()| Turn::GaveUp(error))
    }

    async fn take_run(&self, mut lease: Lease) -> Result<Turn> {
        let sitting = async {
            retry::check_survived(lease.tries())?;
            lease.bring_evidence().await?;
            lease.guard(self.work_on(&lease)).await
        };
        let error = match surviving_panics(sitting).await {
            Ok(look_again) => return lease.release(look_again).await.map(|()| Turn::Taken),
            Err(error) if error.is::<LeaseLost>() => return Err(error),
            Err(error) => error,
        };
        let cause = format!("{error:#}");
        if let Some(setback) = retry::after(&error, lease.tries()) {
            tracing::warn!("trying again in {:?}: {cause}", setback.delay);
            return lease.back_off(setback).await.map(|()| Turn::Taken);
        }
        tracing::error!("giving up: {cause}");
        if let Err(error) = self.give_up(&lease, &cause).await {
            tracing::error!("cannot record that, or say so on GitHub: {error:#}");
            if self.store.run(lease.run_id()).await?.status != Status::Failed
                && let Some(setback) = retry::after(&error, Tries { all: 1, outages: 0 })
            {
                let setback = Setback { delay: retry::LONGEST_DELAY, ..setback };
                return lease.back_off(setback).await.map(|()| Turn::Taken);
            }
        }
        lease.release(None).await.map(|()| Turn::GaveUp(error))
    }
}

/// One repository's odd input must not take the service down for all the others.
async fn surviving_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(Box::pin(work)).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(anyhow!("mini-ork has a bug; its log has the place")))
}
