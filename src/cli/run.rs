//! `mini-ork run`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::delivery::ToCheckout;
use super::learned::review_history;
use super::local::{Local, LocalArgs, Order};
use super::terminal::{warn, warn_of};
use super::{preview, resume};
use crate::config::{Environment, Warning};
use crate::door::exit::Exit;
use crate::door::kickoff::read_kickoff;
use crate::engine::{Catalog, keep_recipe};
use crate::fault::bad_input;
use crate::lanes::Lanes;
use crate::learning::registry;
use crate::recipe::{Bundle, Origin, Recipe, Selection};
use crate::store::{Launch, NewRun, RepoKey, Request, RunDir, RunId};
use crate::workspace::CommitId;

#[derive(clap::Args)]
#[command(
    override_usage = "mini-ork run [OPTIONS] [RECIPE] <KICKOFF.md>\n       mini-ork run [OPTIONS] --resume <RUN>"
)]
pub struct Args {
    /// A Markdown file that says what is wanted, and what would show that it is done. Before it, the
    /// name or directory of a recipe [default: the one that the kickoff matches]
    #[arg(value_name = "[RECIPE] KICKOFF.md", num_args = 1..=2, required_unless_present = "resume", conflicts_with = "resume")]
    words: Vec<PathBuf>,
    /// Classify the kickoff and print the graph, with no model and nothing recorded
    #[arg(long, conflicts_with = "resume")]
    dry_run: bool,
    /// Print the graph as a Mermaid flowchart
    #[arg(long, requires = "dry_run")]
    mermaid: bool,
    /// If the run needs a person, watch its note in INBOX/ until they answer, instead of exiting with 4
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    #[command(flatten)]
    again: resume::Args,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let (local, store, mut run) = match (&args.again.resume, args.words.split_last()) {
        (Some(id), _) => {
            let (local, store, run) = Local::reopen(args.local, env, id).await?;
            let run = resume::resume(&local, &store, run, &args.again).await?;
            (local, store, run)
        }
        (None, words) => {
            let (kickoff, named) = words.ok_or_else(|| bad_input!("name a kickoff file"))?;
            if !kickoff.exists() {
                return Err(bad_input!(
                    "there is no file `{}`; write what is wanted in a Markdown file, and name that last",
                    kickoff.display()
                ));
            }
            let (kickoff, local) = (read_kickoff(kickoff)?, Local::open(args.local, env)?);
            let base = local.checkout.resolve("HEAD")?;
            let mut warnings = Vec::new();
            let (recipe, selection) =
                choose(&local, base, &kickoff.text, named.first(), &mut warnings)?;
            warn_of(&warnings);
            if args.dry_run {
                let format = if args.mermaid { preview::mermaid } else { preview::text };
                return preview::print(&local.place, &recipe, &selection, format);
            }
            let launch = Launch {
                checkout: local.checkout.root().to_owned(),
                config: local.operator.named_dir()?,
            };
            let request = Request {
                selection,
                launch: Some(launch),
                ..Request::new(kickoff.title, Some(kickoff.text), base)
            };
            let (store, run) = start(&local, recipe, request).await?;
            (local, store, run)
        }
    };
    if args.wait {
        run = resume::wait(&local, &store, run).await?;
    }
    local.report(store, &run).await
}

/// A name with a slash in it is a directory.
fn choose(
    local: &Local<'_>,
    base: CommitId,
    kickoff: &str,
    named: Option<&PathBuf>,
    warnings: &mut Vec<Warning>,
) -> Result<(Recipe, Selection)> {
    let catalog = Catalog::new(local.home(), local.checkout.repo(), base)?;
    let (recipe, selection) = match named.map(|named| named.to_string_lossy()) {
        Some(dir) if dir.contains('/') => {
            catalog.choose_directory(kickoff, Path::new(&*dir), warnings)?
        }
        name => catalog.choose(kickoff, name.as_deref(), warnings)?,
    };
    let place = &recipe.bundle.place;
    let differs = |on_disk: Bundle| !on_disk.is_same_as(&recipe.bundle);
    if selection.origin == Origin::Repository
        && Bundle::read(&local.checkout.root().join(place)).is_ok_and(differs)
    {
        warnings.push(format!("the run follows {place} as it is committed; to try your edits, name that directory as the recipe"));
    }
    Ok((recipe, selection))
}

async fn start(
    local: &Local<'_>,
    recipe: Recipe,
    request: Request,
) -> Result<(crate::store::Store, crate::store::Run)> {
    let lanes = Lanes::new(local.operator.agents()?, local.operator.env);
    warn_of(&lanes.check(recipe.lanes())?);
    if local.checkout.has_uncommitted_changes()? {
        warn("the run starts from HEAD, without your uncommitted changes");
    }
    let id = RunId::generate();
    let (site, store) = (local.site(&id, request.base)?, local.store().await?);
    let repository = RepoKey::checkout(local.checkout.root());
    review_history(store.memory(&repository), &local.checkout).await;
    let (recipe, selection) =
        registry::in_force(store.memory(&repository), recipe, request.selection).await?;
    let request = &Request { selection, repository: Some(repository), ..request };
    keep_recipe(&RunDir::of(local.home(), &id), &recipe.bundle)?;
    let delivery = ToCheckout { local, from: &site.repo };
    let run = NewRun { id: &id, recipe: &recipe.name, request };
    let run = local
        .start(&store, Order { run, site: &site, lanes, revision: None, delivery: Some(&delivery) })
        .await?;
    super::inbox::post(local, &run)?;
    Ok((store, run))
}
