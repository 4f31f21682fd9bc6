//! `mini-ork serve`

use anyhow::Result;
use tokio::net::TcpListener;

use super::exit::Exit;
use super::operator::{ConfigArg, Operator};
use super::signals::cancel_on_signal;
use super::terminal::warn_of;
use crate::bot::Bot;
use crate::config::{AppSettings, Environment};
use crate::engine::{Catalog, Engine};
use crate::fault::bad_input;
use crate::github::App;
use crate::lanes::Lanes;
use crate::recipe::Recipe;
use crate::service::{Crew, Service};
use crate::store::{Database, Store};

#[derive(clap::Args)]
pub struct Args {
    /// The address to take webhooks on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// How many issues to work on at once. With 0, webhooks are only stored
    #[arg(long, value_name = "N", default_value_t = 2)]
    workers: usize,
    #[command(flatten)]
    config: ConfigArg,
}

/// Whatever is missing stops the service here, not at the first label.
pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let settings = AppSettings::from_env(env)?;
    let app = App::new(&settings)?;
    let operator = Operator::new(env, args.config, None)?;
    let database = Database::locate(env, &operator.home)?;
    let store = Store::open(&database, &operator.home).await?;

    let mut crew = None;
    if args.workers > 0 {
        let lanes = Lanes::new(operator.agents()?, env);
        let (recipe, _) = Catalog::without_repository(&operator.home).choose(
            "",
            Some(Recipe::DEFAULT),
            &mut Vec::new(),
        )?;
        warn_of(&lanes.check(recipe.lanes())?);
        let secrets = [database.files(), vec![settings.private_key_file]].concat();
        let sandbox = operator.sandbox(&secrets).await?;
        let engine = Engine { home: operator.home, env: env.clone(), sandbox, lanes };
        crew = Some(Crew { bot: Bot { app, store: store.clone(), engine }, workers: args.workers });
    }

    let listener = TcpListener::bind(&args.listen).await.map_err(|error| {
        bad_input!(
            "cannot listen on {}: {error}; choose another address with --listen",
            args.listen
        )
    })?;
    Service { listener, store, webhook_secret: settings.webhook_secret, crew }
        .run(cancel_on_signal()?)
        .await?;
    Ok(Exit::Done)
}
