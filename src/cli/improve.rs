//! `mini-ork improve`

use std::path::PathBuf;

use anyhow::Result;

use super::learned::{review_history, served};
use super::local::{Local, LocalArgs};
use super::records::user;
use super::terminal::say;
use super::versions::describe;
use super::worker;
use crate::config::{AppSettings, Environment};
use crate::door::exit::Exit;
use crate::door::operator::Operator;
use crate::door::signals::cancel_on_signal;
use crate::engine::{Commission, Ground, Improved};
use crate::fault::bad_input;
use crate::github::{App, Server};
use crate::lanes::Lanes;
use crate::recipe::Bundle;
use crate::store::{RepoKey, Store};
use crate::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// Only this recipe's candidates
    recipe: Option<String>,
    /// Benchmark your own edited copy of the recipe, and nothing else
    #[arg(long, value_name = "DIR", requires = "recipe")]
    candidate: Option<PathBuf>,
    /// The most to spend, in US dollars [default: `budget.improve_usd` in agents.yaml, else 10]
    #[arg(long, value_name = "USD", value_parser = Commission::read_budget, allow_negative_numbers = true)]
    budget: Option<f64>,
    /// How many runs each version gets. More can tell a smaller gain from luck
    #[arg(long, value_name = "N", value_parser = Commission::read_trials, default_value_t = Commission::DEFAULT_TRIALS)]
    trials: u32,
    /// A repository that the service works on, in place of this checkout
    #[arg(long, value_name = "OWNER/NAME")]
    service: Option<String>,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let commission = Commission {
        recipe: args.recipe.as_deref(),
        edited: args.candidate.as_deref().map(Bundle::read).transpose()?,
        budget_usd: args.budget,
        trials: args.trials,
        actor: &user(env),
        progress: &|line| say(&one_line(&line, 400)),
        cancel: cancel_on_signal()?,
    };
    let (improved, place) = if let Some(name) = &args.service {
        let operator = Operator::new(env, args.local.config, None)?;
        (for_service(name, operator, &commission).await?, args.local.place)
    } else {
        let local = Local::open(args.local, env)?;
        (for_checkout(&local, &commission).await?, local.place)
    };
    place.print(&improved, || {
        Ok(format!("{}\n\n{}", describe(&improved.candidates), improved.conclusion())
            .trim()
            .to_owned())
    })?;
    Ok(if commission.cancel.is_cancelled() { Exit::Interrupted } else { Exit::Done })
}

async fn for_checkout(local: &Local<'_>, commission: &Commission<'_>) -> Result<Improved> {
    let (checkout, store) = (&local.checkout, local.store().await?);
    let (repository, tip) = (&RepoKey::checkout(checkout.root()), checkout.resolve("HEAD")?);
    review_history(store.memory(repository), checkout).await;
    let engine = local.engine(Lanes::new(local.operator.agents()?, local.operator.env)).await?;
    let ground = Ground {
        store: &store,
        repository,
        site: &local.whole_site(tip)?,
        tip,
        test_command: None,
    };
    let improved = engine.improve(&ground, commission).await;
    store.close().await;
    improved
}

async fn for_service(
    name: &str,
    operator: Operator<'_>,
    commission: &Commission<'_>,
) -> Result<Improved> {
    let (env, home) = (operator.env, operator.home.clone());
    let settings = AppSettings::find(env, &home)?.ok_or_else(|| {
        bad_input!("there is no GitHub App here; run this with the service's environment")
    })?;
    let store = Store::configured(env, &home).await?;
    let repository = served(&store, name).await?;
    let bot =
        worker::bot(&operator, &settings, App::new(&settings, Server::from_env(env)?)?, &store)
            .await?;
    let improved = bot.improve(&bot.at(&repository)?, commission).await;
    bot.store.close().await;
    improved
}
