//! `mini-ork replay`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::local::{Local, LocalArgs, Order};
use super::terminal::warn;
use crate::action::evidence::Record;
use crate::config::Environment;
use crate::door::exit::Exit;
use crate::engine::{Site, keep_recipe, recipe_of};
use crate::event::Status;
use crate::fault::bad_input;
use crate::lanes::Lanes;
use crate::store::{NewRun, Request, Run, RunDir, RunId, Store};
use crate::workspace::{Repo, remove_all};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a run in the run home, or a directory with the Action's evidence
    run: String,
    #[command(flatten)]
    local: LocalArgs,
}

/// Judges the recorded commit again as a new run, so that the first one's evidence stays as it is.
pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let local = Local::open(args.local, env)?;
    let store = local.store().await?;
    let (original, from, own) = find(&local, &store, &args.run).await?;
    let judged =
        original.judgement.as_ref().and_then(|judgement| Some((judgement, judgement.head?)));
    let (judgement, head) = judged.ok_or_else(|| {
        bad_input!("the run {} never had a patch, so there is nothing to replay", original.id)
    })?;
    for base in
        [original.request.settings_from].into_iter().chain(own.is_none().then_some(judgement.base))
    {
        if !local.checkout.repo().has(base)? {
            let (base, root) = (base.short(), local.checkout.root().display());
            return Err(bad_input!(
                "{root} does not have the run's base, {base}; fetch it, or name the right checkout with --repo"
            ));
        }
    }

    let id = RunId::generate();
    let to = RunDir::of(local.home(), &id);
    let site = Site {
        // A cached result would be remembered, not repeated.
        cache: to.scratch().join("cache"),
        ..local.site(&id, original.request.settings_from)?
    };
    if let Some(run) = &own {
        if !store.unpack_parcels(&run.id, &site.repo).await? {
            let recorded = Repo::open(&RunDir::of(local.home(), &run.id).objects())?;
            site.repo.adopt(&recorded, head, "refs/replayed")?;
            if let Some(overlay) = &judgement.overlay {
                site.repo.adopt_tree(&recorded, overlay.tree)?;
            }
        }
        keep_recipe(&to, &recipe_of(run, local.home(), &site.repo)?.bundle)?;
    } else {
        Record::unpack(&from, &site.repo)?;
    }
    let outputs = judgement.carried.files();
    // One that is missing leaves the gate that needs it unmeasured.
    for file in
        outputs.chain([RunDir::PLAN]).filter(|file| RunDir::holds(file) && from.join(file).exists())
    {
        to.jot(file, std::fs::read(from.join(file))?)?;
    }

    let revision = Some(judgement.revised(judgement.base, head));
    let request =
        Request { launch: None, lineage: None, repository: None, ..original.request.clone() };
    let run = NewRun { id: &id, recipe: &original.recipe, request: &request };
    let order = Order { run, site: &site, lanes: Lanes::default(), revision, delivery: None };
    let replayed = local.start(&store, order).await?;
    remove_all(&to.scratch())?;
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

/// What was recorded, where its files are, and the run itself if it is this run home's.
async fn find(
    local: &Local<'_>,
    store: &Store,
    name: &str,
) -> Result<(Record, PathBuf, Option<Run>)> {
    if let Some((record, dir)) = Record::find(Path::new(name))? {
        if let Some(command) = &record.request.test_command {
            warn(&format!("the tests are run with the job's own command: {command}"));
        }
        return Ok((record, dir, None));
    }
    let run = store.run(&name.parse()?).await?;
    if run.is_collected {
        return Err(bad_input!("`gc` has removed the evidence of {}", run.id));
    }
    if let Some(lineage) = &run.request.lineage {
        return Err(bad_input!(
            "{} is a child run; replay the run at its top, {}",
            run.id,
            lineage.root
        ));
    }
    store.bring_copy(&run).await?;
    Ok((Record::of(&run), RunDir::of(local.home(), &run.id).path().to_owned(), Some(run)))
}
