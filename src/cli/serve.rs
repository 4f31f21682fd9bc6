//! `mini-ork serve`

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::exit::Exit;
use super::operator::{ConfigArg, Operator};
use super::signals::cancel_on_signal;
use super::terminal::warn_of;
use crate::bot::{Bot, OwnerTips};
use crate::config::{AppSettings, Environment, GitHubUrls, Owners, Span};
use crate::engine::{Catalog, Engine};
use crate::fault::bad_input;
use crate::github::{Access, App};
use crate::lanes::Lanes;
use crate::recipe::Recipe;
use crate::service::{Crew, Service, Setup};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// The address to take webhooks on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// How many issues to work on at once. With 0, webhooks are only stored
    #[arg(long, value_name = "N", default_value_t = 2)]
    workers: usize,
    /// How often to look for labels and commands whose webhooks never came
    #[arg(long, value_name = "TIME", default_value = "10m")]
    sweep_every: Span,
    #[command(flatten)]
    config: ConfigArg,
}

/// Whatever is missing stops the service here, not at the first label.
pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let (operator, stop) = (Operator::new(env, args.config, None)?, cancel_on_signal()?);
    let socket = TcpListener::bind(&args.listen).map_err(|error| {
        bad_input!(
            "cannot listen on {}: {error}; choose another address with --listen",
            args.listen
        )
    })?;
    socket.set_nonblocking(true)?;
    let Some(settings) = find_or_set_up(&operator, &socket, &stop).await? else {
        return Ok(Exit::Done);
    };
    let app = App::new(&settings)?;
    let owners = Owners::new(&operator.safety()?.allowed_owners, settings.owner.as_deref());
    let store = Store::configured(env, &operator.home).await?;

    let mut crew = None;
    if args.workers > 0 {
        let lanes = Lanes::new(operator.agents()?, env);
        let catalog = Catalog::without_repository(&operator.home);
        let (recipe, _) = catalog.choose("", Some(Recipe::DEFAULT), &mut Vec::new())?;
        warn_of(&lanes.check(recipe.lanes())?);
        let secrets =
            [Store::private_paths(env, &operator.home)?, vec![settings.private_key_file]].concat();
        let sandbox = operator.sandbox(&secrets).await?;
        let bot = Bot {
            access: Arc::new(Access::App(app.into())),
            store: store.clone(),
            engine: Arc::new(Engine { home: operator.home, env: env.clone(), sandbox, lanes }),
            workflow: None,
            owner_tips: OwnerTips::default(),
        };
        crew = Some(Crew { bot, workers: args.workers, sweep_interval: args.sweep_every.0 });
    }
    let listener = tokio::net::TcpListener::from_std(socket)?;
    Service { listener, store, webhook_secret: settings.webhook_secret, owners, crew }
        .run(stop)
        .await?;
    Ok(Exit::Done)
}

/// `None` if the service was stopped before anyone had set the App up.
async fn find_or_set_up(
    operator: &Operator<'_>,
    socket: &TcpListener,
    stop: &CancellationToken,
) -> Result<Option<AppSettings>> {
    let Operator { env, home, .. } = operator;
    if let Some(settings) = AppSettings::find(env, home)? {
        return Ok(Some(settings));
    }
    home.create()?;
    let setup = Setup::new(home.clone(), GitHubUrls::from_env(env)?, stop);
    eprintln!(
        "There is no GitHub App yet. To create it, open http://{}{}",
        socket.local_addr()?,
        setup.path()
    );
    setup.serve(tokio::net::TcpListener::from_std(socket.try_clone()?)?).await?;
    AppSettings::find(env, home)
}
