//! `mini-ork run`

use std::path::PathBuf;

use anyhow::Result;

use super::exit::Exit;
use super::local::{Local, LocalArgs, Order, read_kickoff};
use super::terminal::{warn, warn_of};
use crate::config::Environment;
use crate::engine::Branch;
use crate::lanes::Lanes;
use crate::recipe::Recipe;
use crate::store::{NewRun, Request, RunId};

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Args {
    /// The recipe to follow
    #[arg(default_value = Recipe::DEFAULT)]
    recipe: String,
    /// A Markdown file that says what is wrong, and what would show that it is fixed
    #[arg(value_name = "KICKOFF.md")]
    kickoff: PathBuf,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let kickoff = read_kickoff(&args.kickoff)?;
    let mut warnings = Vec::new();
    let recipe = Recipe::built_in(&args.recipe, &mut warnings)?;
    let local = Local::open(args.local, env)?;
    let base = local.checkout.resolve("HEAD")?;
    let lanes = Lanes::new(local.operator.agents()?, env);
    warnings.extend(lanes.check(recipe.lanes())?);
    warn_of(&warnings);
    if local.checkout.has_uncommitted_changes()? {
        warn("the run starts from HEAD, without your uncommitted changes");
    }

    let id = RunId::generate();
    let site = local.site(&id, base)?;
    let request = Request::new(kickoff.title, Some(kickoff.text), base);
    let delivery = Branch { from: &site.repo, to: local.checkout.repo() };
    let run = NewRun { id: &id, recipe: &recipe.name, request: &request };
    let order = Order { run, site: &site, lanes, revision: None, delivery: Some(&delivery) };
    local.report(&local.drive(&local.store().await?, order).await?)
}
