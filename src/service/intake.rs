//! Storing webhooks. Those that arrive while the disk is busy share its next sync.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::Bell;
use crate::store::{NewWebhook, Store};

const MAX_BATCH: usize = 256;
/// GitHub waits for 10 s, and should hear why it failed.
const TIME_TO_STORE: Duration = Duration::from_secs(8);

pub struct Intake(mpsc::Sender<(NewWebhook, oneshot::Sender<()>)>);

impl Intake {
    pub fn start(store: Store, new_webhooks: Bell, tasks: &mut JoinSet<()>) -> Self {
        let (intake, mut arrivals) = mpsc::channel(MAX_BATCH);
        // Held by the task too, so that it outlasts the router and ends only at shutdown.
        let open = intake.clone();
        tasks.spawn(async move {
            let (_open, mut batch) = (open, Vec::new());
            while arrivals.recv_many(&mut batch, MAX_BATCH).await > 0 {
                let (webhooks, receipts): (Vec<_>, Vec<oneshot::Sender<()>>) =
                    batch.drain(..).unzip();
                if let Err(error) = store.accept_webhooks(&webhooks).await {
                    tracing::error!("cannot store webhooks: {error:#}");
                    continue;
                }
                new_webhooks.send_replace(());
                for receipt in receipts {
                    // A sender that has hung up needs no answer.
                    receipt.send(()).ok();
                }
            }
        });
        Self(intake)
    }

    /// Whether the webhook is now on disk. One that is not may yet be, which does no harm.
    pub async fn store(&self, webhook: NewWebhook) -> bool {
        let (receipt, stored) = oneshot::channel();
        let storing =
            async { self.0.send((webhook, receipt)).await.is_ok() && stored.await.is_ok() };
        tokio::time::timeout(TIME_TO_STORE, storing).await.unwrap_or(false)
    }
}
