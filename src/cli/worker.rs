//! `mini-ork worker`, and what `serve` shares with it.

use std::net::TcpListener;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;

use anyhow::Result;

use super::terminal::warn_of;
use crate::bot::{Bot, OwnerTips};
use crate::config::{Age, AppSettings, Environment, Owners, Span, Warning};
use crate::door::exit::Exit;
use crate::door::operator::{ConfigArg, Operator};
use crate::door::signals::shutdown_on_signals;
use crate::engine::{Catalog, Engine};
use crate::fault::bad_input;
use crate::github::{Access, App, Server};
use crate::lanes::Lanes;
use crate::recipe::Recipe;
use crate::service::{Crew, Service, Upkeep};
use crate::store::{Database, Store};

#[derive(clap::Args)]
pub struct Args {
    /// How many issues to work on at once
    #[arg(long, value_name = "N", default_value = "2")]
    workers: NonZeroUsize,
    /// Handle the stored webhooks, take one run as far as it goes, and exit
    #[arg(long, conflicts_with_all = ["workers", "listen"])]
    once: bool,
    /// An address for /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    crew: CrewArgs,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Args)]
pub struct CrewArgs {
    /// The most runs of one repository to have at work, on all machines together
    #[arg(long, value_name = "N")]
    per_repository: Option<NonZeroU32>,
    /// How often to look for labels and commands whose webhooks never came
    #[arg(long, value_name = "TIME", default_value = "10m")]
    sweep_every: Span,
    /// How long a stop waits for the runs at work, before it hands them back to the queue
    #[arg(long, value_name = "TIME", default_value = "8s")]
    drain: Span,
    /// Remove the evidence of runs that ended this long ago, such as 30d [default: keep it]
    #[arg(long, value_name = "AGE")]
    retain: Option<Age>,
    /// Start no new run while the run home's disk has less than this free
    #[arg(long, value_name = "MB", default_value_t = 500)]
    min_free_mb: u64,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let (operator, shutdown) = (Operator::new(env, args.config, None)?, shutdown_on_signals()?);
    let listener = args.listen.as_deref().map(bind).transpose()?;
    let settings = AppSettings::require(env, &operator.home)?;
    let (app, store) = (
        App::new(&settings, Server::from_env(env)?)?,
        Store::configured(env, &operator.home).await?,
    );
    if matches!(Database::locate(env, &operator.home)?, Database::Postgres(_))
        && store.archive().is_none()
    {
        tracing::warn!(
            "evidence stays on this disk, and a run that moves to another repeats its work; set MINI_ORK_EVIDENCE_URL"
        );
    }
    let crew = args.crew.hire(args.workers.get(), &operator, &settings, app, &store).await?;
    if args.once {
        crew.work_once(&shutdown).await?;
    } else {
        let listener = listener.map(tokio::net::TcpListener::from_std).transpose()?;
        let metrics_token = metrics_token(env);
        Service { listener, store, metrics_token, door: None, pages: None, crew: Some(crew) }
            .run(&shutdown)
            .await?;
    }
    Ok(Exit::Done)
}

impl CrewArgs {
    /// For a process with no workers.
    pub fn warn_of_idle_flags(&self) {
        if self.retain.is_some() || self.per_repository.is_some() {
            tracing::warn!(
                "--retain and --per-repository have no effect with --workers 0; give them to `mini-ork worker`"
            );
        }
    }

    /// Whatever is missing stops the process here, not at the first label.
    pub async fn hire(
        &self,
        workers: usize,
        operator: &Operator<'_>,
        settings: &AppSettings,
        app: App,
        store: &Store,
    ) -> Result<Crew> {
        if let Some(archive) = store.archive() {
            archive.try_out().await?;
        }
        let (quotas, bot) = (app.quotas(), bot(operator, settings, app, store).await?);
        warn_of(&check_lanes(operator, &bot.engine.lanes)?);
        Ok(Crew {
            quotas,
            bot,
            owners: owners(operator, settings)?,
            workers,
            per_repository: self.per_repository,
            sweep_interval: self.sweep_every.0,
            drain: self.drain.0,
            upkeep: Upkeep {
                store: store.clone(),
                retention: self.retain,
                floor_bytes: self.min_free_mb.saturating_mul(1 << 20),
            },
        })
    }
}

/// Whether the default recipe has the models that it needs.
pub fn check_lanes(operator: &Operator<'_>, lanes: &Lanes) -> Result<Vec<Warning>> {
    let catalog = Catalog::without_repository(&operator.home);
    let (recipe, _) = catalog.choose("", Some(Recipe::DEFAULT), &mut Vec::new())?;
    lanes.check(recipe.lanes())
}

/// The App's bot, with its sandbox started.
pub async fn bot(
    operator: &Operator<'_>,
    settings: &AppSettings,
    app: App,
    store: &Store,
) -> Result<Bot> {
    let (env, home) = (operator.env.clone(), operator.home.clone());
    let lanes = Lanes::new(operator.agents()?, &env);
    let mut secrets = Store::private_paths(&env, &home)?;
    secrets.push(settings.private_key_file.clone());
    let sandbox = operator.sandbox(&secrets).await?;
    Ok(Bot {
        access: Arc::new(Access::App(app.into())),
        store: store.clone(),
        engine: Arc::new(Engine { home, env, sandbox, lanes }),
        workflow: None,
        public_url: settings.web.url.clone(),
        owner_tips: OwnerTips::default(),
    })
}

pub fn owners(operator: &Operator<'_>, settings: &AppSettings) -> Result<Owners> {
    Ok(Owners::new(&operator.safety()?.allowed_owners, settings.owner.as_deref()))
}

pub fn metrics_token(env: &Environment) -> Option<secrecy::SecretString> {
    env.get("MINI_ORK_METRICS_TOKEN").map(|token| token.trim().into())
}

pub fn bind(address: &str) -> Result<TcpListener> {
    let socket = TcpListener::bind(address).map_err(|error| {
        bad_input!(
            "cannot listen on {address}: {error}; give --listen a free address, as HOST:PORT"
        )
    })?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}
