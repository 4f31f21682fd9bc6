//! `mini-ork replay`

use anyhow::Result;

use super::exit::Exit;
use super::local::{Local, LocalArgs, Order};
use super::terminal::warn;
use crate::config::Environment;
use crate::engine::{Site, keep_recipe, recipe_of};
use crate::event::Status;
use crate::fault::bad_input;
use crate::lanes::Lanes;
use crate::store::{NewRun, Request, RunDir, RunId};
use crate::workspace::Repo;

#[derive(clap::Args)]
pub struct Args {
    /// The id of a run in the run home
    run: RunId,
    #[command(flatten)]
    local: LocalArgs,
}

/// Judges the recorded commit again as a new run, so that the first one's evidence stays as it is.
pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let local = Local::open(args.local, env)?;
    let store = local.store().await?;
    let original = store.run(&args.run).await?;
    if original.is_collected {
        return Err(bad_input!("`gc` has removed the evidence of {}", original.id));
    }
    if let Some(lineage) = &original.request.lineage {
        return Err(bad_input!(
            "{} is a child run; replay the run at its top, {}",
            original.id,
            lineage.root
        ));
    }
    let judged =
        original.judgement.as_ref().and_then(|judgement| Some((judgement, judgement.head?)));
    let (judgement, head) = judged.ok_or_else(|| {
        bad_input!("the run {} never had a patch, so there is nothing to replay", original.id)
    })?;
    if local.checkout.repo().tree_of(original.request.settings_from).is_err() {
        let (base, root) =
            (original.request.settings_from.short(), local.checkout.root().display());
        return Err(bad_input!(
            "{root} does not have the run's base, {base}; fetch it, or name the right checkout with --repo"
        ));
    }

    let id = RunId::generate();
    let recorded = Repo::open(&RunDir::of(local.home(), &original.id).objects())?;
    let site = Site {
        // A cached result would be remembered, not repeated.
        cache: RunDir::of(local.home(), &id).scratch().join("cache"),
        ..local.site(&id, original.request.settings_from)?
    };
    site.repo.adopt(&recorded, head, "refs/replayed")?;
    if let Some(overlay) = &judgement.overlay {
        site.repo.adopt_tree(&recorded, overlay.tree)?;
    }

    let (from, to) = (RunDir::of(local.home(), &original.id), RunDir::of(local.home(), &id));
    keep_recipe(&to, &recipe_of(&original, local.home(), &site.repo)?.bundle)?;
    let outputs = judgement.carried.files();
    // One that is missing leaves the gate that needs it unmeasured.
    for file in outputs.chain([RunDir::PLAN]).filter(|file| from.path().join(file).exists()) {
        to.jot(file, std::fs::read(from.path().join(file))?)?;
    }

    let revision = Some(judgement.revised(judgement.base, head));
    let request = Request { launch: None, ..original.request.clone() };
    let run = NewRun { id: &id, recipe: &original.recipe, request: &request };
    let replayed = local
        .start(
            &store,
            Order { run, site: &site, lanes: Lanes::default(), revision, delivery: None },
        )
        .await?;
    let verdict = replayed.judgement.as_ref().map(crate::store::Judgement::verdict);
    if replayed.status != Status::Cancelled && verdict != Some(judgement.verdict()) {
        warn(&format!(
            "this differs from the verdict of {}, which was {}",
            original.id,
            judgement.verdict()
        ));
    }
    local.report(store, &replayed).await
}
