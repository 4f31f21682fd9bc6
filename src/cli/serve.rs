//! `mini-ork serve`

use std::net::TcpListener;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::terminal::warn;
use super::worker::{self, CrewArgs};
use crate::config::{AppSettings, Environment, PublicUrl};
use crate::door::exit::Exit;
use crate::door::operator::{ConfigArg, Operator};
use crate::door::signals::shutdown_on_signals;
use crate::github::{App, Server};
use crate::lanes::Lanes;
use crate::service::{Door, Pages, Service, Setup};
use crate::store::{Load, Store};

#[derive(clap::Args)]
pub struct Args {
    /// The address to take webhooks on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// How many issues to work on at once. With 0, webhooks are only stored, for `mini-ork worker`
    #[arg(long, value_name = "N", default_value_t = 2)]
    workers: usize,
    #[command(flatten)]
    crew: CrewArgs,
    #[command(flatten)]
    config: ConfigArg,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let (operator, shutdown) = (Operator::new(env, args.config, None)?, shutdown_on_signals()?);
    let socket = worker::bind(&args.listen)?;
    let mut settings = AppSettings::find(env, &operator.home)?;
    if settings.is_none() {
        if args.workers > 0 {
            warn_of_what_workers_lack(&operator).await;
        }
        settings = set_up(&operator, &socket, &shutdown.drain).await?;
    }
    let Some(settings) = settings else { return Ok(Exit::Done) };
    let (app, owners) =
        (App::new(&settings, Server::from_env(env)?)?, worker::owners(&operator, &settings)?);
    let store = Store::configured_for(Load::Webhooks, env, &operator.home).await?;
    let crew = match args.workers {
        0 => {
            args.crew.warn_of_idle_flags();
            if env.get("MINI_ORK_DB").is_none() {
                tracing::warn!(
                    "MINI_ORK_DB is not set, so only a worker with this run home sees the webhooks"
                );
            }
            None
        }
        workers => Some(args.crew.hire(workers, &operator, &settings, app, &store).await?),
    };
    let pages = Pages::open(&settings, &store, &operator.home, env)?;
    let service = Service {
        listener: Some(tokio::net::TcpListener::from_std(socket)?),
        metrics_token: worker::metrics_token(env),
        door: Some(Door { webhook_secret: settings.webhook_secret, owners }),
        pages: Some(pages),
        store,
        crew,
    };
    service.run(&shutdown).await.map(|()| Exit::Done)
}

/// The App can be created all the same, since it may be meant for another machine.
async fn warn_of_what_workers_lack(operator: &Operator<'_>) {
    let lanes = operator.agents().map(|agents| Lanes::new(agents, operator.env));
    let models = lanes.and_then(|lanes| worker::check_lanes(operator, &lanes));
    for lack in [models.err(), operator.sandbox(&[]).await.err()].into_iter().flatten() {
        warn(&format!("the service will stop once its App is created: {lack:#}"));
    }
}

/// `None` if the service was stopped before anyone had set the App up.
async fn set_up(
    operator: &Operator<'_>,
    socket: &TcpListener,
    stop: &CancellationToken,
) -> Result<Option<AppSettings>> {
    let Operator { env, home, .. } = operator;
    home.create()?;
    let setup = Setup::new(home.clone(), Server::from_env(env)?, PublicUrl::from_env(env)?, stop);
    eprintln!(
        "There is no GitHub App yet. To create it, open http://{}{}",
        socket.local_addr()?,
        setup.path()
    );
    setup.serve(tokio::net::TcpListener::from_std(socket.try_clone()?)?).await?;
    AppSettings::find(env, home)
}
