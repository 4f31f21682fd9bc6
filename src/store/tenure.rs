//! Keeping a claim on a run or a webhook, and stopping the work as soon as it is gone.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{LeaseLost, Store, after};

/// How long a holder on another machine may be silent before its work is taken over.
pub(super) const TERM: Duration = Duration::from_secs(20);
const RENEWAL: Duration = Duration::from_secs(5);
/// How long a holder counts on a renewal. The rest of the term is for clocks that differ.
const TRUSTED: Duration = Duration::from_secs(15);

/// It renews itself until it is dropped.
pub(super) struct Tenure {
    claim: Arc<Claim>,
    _renewal: JoinSet<()>,
}

struct Claim {
    store: Store,
    /// Takes the new end, `id`, our name and `serial`.
    sql: &'static str,
    id: String,
    /// Tells this claim from a later one by the same process.
    serial: i64,
    sure_until: Mutex<Instant>,
    lost: CancellationToken,
}

impl Tenure {
    /// For a claim that the database was asked for at `asked_at`.
    pub fn start(
        store: &Store,
        sql: &'static str,
        (id, serial): (&str, i64),
        asked_at: Instant,
    ) -> Self {
        let claim = Arc::new(Claim {
            store: store.clone(),
            sql,
            id: id.to_owned(),
            serial,
            sure_until: Mutex::new(asked_at + TRUSTED),
            lost: CancellationToken::new(),
        });
        let (renewed, mut renewal) = (claim.clone(), JoinSet::new());
        let span = tracing::error_span!("claim", id);
        let keep_renewing = async move {
            while !renewed.lost.is_cancelled() {
                sleep(RENEWAL).await;
                if let Err(error) = renewed.renew().await {
                    tracing::warn!("cannot renew it: {error}");
                }
            }
        };
        renewal.spawn(keep_renewing.instrument(span));
        Self { claim, _renewal: renewal }
    }

    /// Does `work`, which gets no further step once the claim is lost. After a silence, such as a
    /// pause of the whole process, it gets none until the claim is confirmed.
    pub async fn guard<T>(&self, mut work: Pin<Box<impl Future<Output = Result<T>>>>) -> Result<T> {
        let claim = &self.claim;
        loop {
            // The clock is read at each step, since a timer may fire after the work has been woken.
            let while_sure = std::future::poll_fn(|context| {
                if claim.is_sure() {
                    work.as_mut().poll(context).map(Some)
                } else {
                    Poll::Ready(None)
                }
            });
            tokio::select! {
                biased;
                () = claim.lost.cancelled() => return Err(LeaseLost.into()),
                done = while_sure => if let Some(done) = done { return done },
                () = sleep_until(claim.sure_until()) => {}
            }
            if !claim.is_sure() {
                // The work may hold the very connection or row that this needs.
                timeout(RENEWAL, claim.renew()).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))?;
            }
        }
    }
}

impl Claim {
    async fn renew(&self) -> sqlx::Result<()> {
        let (asked_at, store) = (Instant::now(), &self.store);
        let renew = sqlx::query(self.sql).bind(after(TERM)).bind(&self.id);
        let renewed = renew.bind(&store.holder.name).bind(self.serial).execute(&store.pool).await?;
        if renewed.rows_affected() == 0 {
            self.lost.cancel();
        } else {
            *self.sure_until.lock().unwrap_or_else(PoisonError::into_inner) = asked_at + TRUSTED;
        }
        Ok(())
    }

    fn sure_until(&self) -> Instant {
        *self.sure_until.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_sure(&self) -> bool {
        Instant::now() < self.sure_until()
    }
}
