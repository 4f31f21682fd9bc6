//! `mini-ork serve` and `worker`: a door that takes webhooks, and a crew that works through them
//! and the runs that they start. A process has either or both, and the two meet only in the store.

mod crew;
mod health;
mod http;
mod intake;
mod metrics;
mod pages;
mod setup;
mod sweeper;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use secrecy::SecretString;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::crew::Crew;
use self::health::Health;
use self::intake::Intake;
use self::metrics::Metrics;
pub use self::pages::Pages;
pub use self::setup::Setup;
pub use self::upkeep::Upkeep;
use crate::config::Owners;
use crate::door::signals::Shutdown;
use crate::store::Store;

/// How long the end waits for requests that are still arriving.
const CLOSING_TIME: Duration = Duration::from_secs(5);

pub struct Service {
    /// Absent for a worker that nothing asks how it is.
    pub listener: Option<TcpListener>,
    pub store: Store,
    /// What `/metrics` asks for, if anything.
    pub metrics_token: Option<SecretString>,
    pub door: Option<Door>,
    pub pages: Option<Pages>,
    pub crew: Option<Crew>,
}

pub struct Door {
    pub webhook_secret: SecretString,
    pub owners: Owners,
}

/// Rung whenever there may be new work, so that nobody waits for the next poll.
type Bell = watch::Sender<()>;

impl Service {
    /// Webhooks are taken until the crew has drained, so that a restart misses as few as it can.
    pub async fn run(self, shutdown: &Shutdown) -> Result<()> {
        let Self { listener, store, metrics_token, door, pages, crew } = self;
        let (new_webhooks, mut tasks) = (Bell::default(), JoinSet::new());
        let metrics = Arc::new(Metrics::new(store.clone(), crew.as_ref()));
        let mut routes = health::router(Health {
            store: store.clone(),
            metrics: metrics.clone(),
            metrics_token,
            draining: shutdown.drain.clone(),
            // A full disk is no reason to have webhooks sent elsewhere.
            upkeep: crew.as_ref().filter(|_| door.is_none()).map(|crew| crew.upkeep.clone()),
        });
        if let Some(door) = door {
            // What this door has to turn away is then found, even if no worker has started yet.
            sweeper::first_start(&store).await?;
            let intake = Intake::start(store.clone(), new_webhooks.clone(), &mut tasks);
            routes = routes.merge(http::router(door, intake, metrics));
        }
        routes = routes.merge(pages.map_or_default(Pages::router));
        let drained = CancellationToken::new();
        let work = async {
            let _at_the_end = drained.drop_guard_ref();
            let Some(crew) = &crew else {
                shutdown.drain.cancelled().await;
                return Ok(());
            };
            crew.work(&new_webhooks, shutdown).await
        };
        let serve = async {
            let Some(listener) = listener else { return Ok(()) };
            tracing::info!("listening on http://{}", listener.local_addr()?);
            let server = axum::serve(listener, routes);
            tokio::select! {
                ended = server.with_graceful_shutdown(drained.clone().cancelled_owned()) => Ok(ended?),
                () = async { drained.cancelled().await; tokio::time::sleep(CLOSING_TIME).await } => Ok(()),
            }
        };
        tokio::select! {
            ended = async { tokio::try_join!(serve, work) } => ended.map(drop)?,
            // It ends only by a panic, and a service that stores nothing must not look well.
            Some(ended) = tasks.join_next() => ended?,
        }
        tasks.shutdown().await;
        store.close().await;
        Ok(())
    }
}
