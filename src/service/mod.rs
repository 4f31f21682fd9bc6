//! `mini-ork serve`: takes webhooks, and works through them and the runs that they start.

mod http;
mod intake;
mod setup;
mod sweeper;
mod workers;

use anyhow::Result;
use secrecy::SecretString;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::intake::Intake;
pub use self::setup::Setup;
use self::sweeper::Sweeper;
use crate::bot::Bot;
use crate::config::Owners;
use crate::store::Store;

/// How long a shutdown waits for webhooks that are still arriving.
const DRAIN_TIME: std::time::Duration = std::time::Duration::from_secs(5);

pub struct Service {
    pub listener: TcpListener,
    pub store: Store,
    pub webhook_secret: SecretString,
    pub owners: Owners,
    /// Absent where this process only takes webhooks.
    pub crew: Option<Crew>,
}

pub struct Crew {
    pub bot: Bot,
    /// How many runs may have agents at work at once.
    pub workers: usize,
    pub sweep_interval: std::time::Duration,
}

/// Rung whenever there may be new work, so that nobody waits for the next poll.
type Bell = watch::Sender<()>;

impl Service {
    /// Serves until `stop`. Work under way is dropped: the next start resumes it from its checkpoints.
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let Self { listener, store, webhook_secret, owners, crew } = self;
        let (new_webhooks, mut tasks) = (Bell::default(), JoinSet::new());
        let intake = Intake::start(store.clone(), new_webhooks.clone(), &mut tasks);
        if let Some(Crew { bot, workers, sweep_interval: interval }) = crew {
            workers::start(&bot, workers, &new_webhooks, &mut tasks);
            tasks.spawn(Sweeper { bot, owners: owners.clone(), interval, new_webhooks }.run());
        }
        tracing::info!("listening on http://{}", listener.local_addr()?);
        let server = axum::serve(listener, http::router(webhook_secret, owners, intake))
            .with_graceful_shutdown(stop.clone().cancelled_owned());
        tokio::select! {
            result = server => result?,
            () = async { stop.cancelled().await; tokio::time::sleep(DRAIN_TIME).await } => {}
            // None of them ends but by a panic, and a service without its workers must not look well.
            Some(ended) = tasks.join_next() => ended?,
        }
        tasks.shutdown().await;
        store.close().await;
        Ok(())
    }
}
