//! Taking up a local run that has stopped or is waiting.

use std::sync::Arc;

use anyhow::Result;

use super::delivery::ToCheckout;
use super::inbox::{self, Post};
use super::local::Local;
use super::records::user;
use super::terminal::{say, warn, warn_of};
use crate::engine::{self, Catalog, Job, Outlook, Reopening};
use crate::event::Status;
use crate::fault::bad_input;
use crate::lanes::Lanes;
use crate::recipe::{Bundle, Origin, Recipe};
use crate::store::{Entry, Revision, Run, RunDir, RunId, Store};
use crate::text::count;

/// More names than this would bury the line's point.
const MAX_NAMES: usize = 12;

#[derive(clap::Args)]
#[group(id = "again")]
pub struct Args {
    /// Go on with a run. Finished nodes are skipped, unless their inputs have changed
    #[arg(long, value_name = "RUN")]
    pub resume: Option<RunId>,
    /// Go back to this checkpoint, by the number or name that `mini-ork show` lists
    #[arg(long, value_name = "ID", requires = "resume")]
    checkpoint_id: Option<String>,
    /// Send the patch back to the implementer with these words
    #[arg(long, value_name = "TEXT", requires = "resume", conflicts_with = "checkpoint_id")]
    revise: Option<String>,
}

/// What a person wants changed before a run goes on.
struct Redo {
    after: Option<u32>,
    revision: Option<Revision>,
}

pub async fn resume(local: &Local<'_>, store: &Store, run: Run, args: &Args) -> Result<Run> {
    let after = match &args.checkpoint_id {
        Some(named) => Some(find_checkpoint(store, &run, named).await?),
        None => None,
    };
    let revision = args.revise.as_ref().map(|words| revision(&run, words)).transpose()?;
    let post = inbox::collect(local, store, &run).await?;
    match &post {
        Post::Unclear(complaint) if run.status == Status::Waiting => {
            return Err(bad_input!("{complaint}"));
        }
        Post::Unclear(complaint) => warn(complaint),
        _ => {}
    }
    if post == Post::TimedOut || store.rejection(&run.id).await?.is_some() {
        say(&format!("[mini-ork-resume] {}: it has ended; dispatching nothing", run.id));
        return take_up(local, store, &run, None).await;
    }
    take_up(local, store, &run, Some(Redo { after, revision })).await
}

/// Acts on what people have decided.
pub async fn carry_on(local: &Local<'_>, store: &Store, run: &Run) -> Result<Run> {
    take_up(local, store, run, None).await
}

/// Watches the note, holding nothing, so that `mini-ork approve` can answer too.
pub async fn wait(local: &Local<'_>, store: &Store, mut run: Run) -> Result<Run> {
    let pause = local.operator.safety()?.human_gate.poll_interval();
    if run.status == Status::Waiting {
        say(&format!(
            "waiting for an answer in {}",
            local.home().inbox_note(run.id.as_str()).display()
        ));
    }
    let mut last = Post::Nothing;
    while run.status == Status::Waiting || run.is_held && run.status == Status::Running {
        if local.cancel.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            break;
        }
        run = store.run(&run.id).await?;
        let post =
            if run.is_held { Post::Nothing } else { inbox::collect(local, store, &run).await? };
        match &post {
            Post::Answered | Post::TimedOut => run = carry_on(local, store, &run).await?,
            Post::Unclear(complaint) if post != last => warn(complaint),
            Post::Unclear(_) | Post::Nothing => {}
        }
        last = post;
    }
    Ok(run)
}

async fn take_up(local: &Local<'_>, store: &Store, run: &Run, redo: Option<Redo>) -> Result<Run> {
    let (site, env) = (local.site(&run.id, run.request.settings_from)?, local.operator.env);
    let engine = local.engine(Lanes::new(local.operator.agents()?, env)).await?;
    store.wake(&run.id).await?;
    let lease = store.claim(&run.id).await?;
    let delivery = ToCheckout { local, from: &site.repo };
    if let Some(Redo { after, revision }) = redo {
        follow_edits(local, run)?;
        // Children come after their parents, so going backwards reaches each parent after its children.
        let mut stale = Vec::new();
        for id in store.descendants(&run.id).await?.iter().rev() {
            let child = store.run(id).await?;
            let has_changed = follow_edits(local, &child)? || stale.contains(id);
            if let Some(lineage) = child.request.lineage.filter(|_| has_changed) {
                lease.write(&[Entry::Redispatch(&lineage)]).await?;
                stale.push(lineage.parent);
            }
        }
        let cause = format!("{}/resume/{}", run.id, jiff::Timestamp::now());
        engine.reopen(&lease, &Reopening { actor: &user(env), cause: &cause, after }).await?;
        if let Some(revision) = &revision {
            lease.write(&[Entry::Revision(revision)]).await?;
        }
        let job = Job {
            lease: &lease,
            site: &site,
            delivery: None,
            observer: Arc::new(|_| {}),
            cancel: local.cancel.clone(),
        };
        say(&format!("[mini-ork-resume] {}: {}", run.id, describe(&engine.outlook(job).await?)));
    }
    inbox::withdraw(local.home(), &run.id)?;
    let run = local.drive(&engine, lease, &site, Some(&delivery)).await?;
    inbox::post(local, &run)?;
    Ok(run)
}

/// A resume follows the recipe as a new run would find it, so that a mended script or prompt counts.
/// Says whether that differs from what the run followed.
fn follow_edits(local: &Local<'_>, run: &Run) -> Result<bool> {
    let (name, selection) = (&run.recipe, &run.request.selection);
    let catalog =
        Catalog::new(local.home(), local.checkout.repo(), local.checkout.resolve("HEAD")?)?;
    let origin = match &selection.origin {
        own @ (Origin::Directory(_) | Origin::Within(_)) => {
            catalog.bundle(name, own).is_ok().then(|| own.clone())
        }
        // A built-in recipe of the same name is not the user's own, gone missing.
        own => catalog
            .find(name)
            .ok()
            .map(|(_, now)| now)
            .filter(|now| now == own || *now != Origin::BuiltIn),
    };
    let Some(origin) = origin else {
        warn(&format!("the recipe {name} is gone, so the run follows its own copy"));
        return Ok(false);
    };
    let (bundle, mut warnings) = match selection.amend(catalog.bundle(name, &origin)?) {
        Ok(bundle) => (bundle, Vec::new()),
        Err(error) => {
            warn(&format!(
                "the run follows its own copy of {name}, since its version no longer fits: {error:#}"
            ));
            return Ok(false);
        }
    };
    Recipe::load(name, &bundle, &selection.terms, &mut warnings)?;
    warn_of(&warnings);
    let dir = RunDir::of(local.home(), &run.id);
    let is_same = Bundle::read(&dir.recipe()).is_ok_and(|kept| kept.is_same_as(&bundle));
    engine::keep_recipe(&dir, &bundle).map(|()| !is_same)
}

async fn find_checkpoint(store: &Store, run: &Run, named: &str) -> Result<u32> {
    let checkpoints = store.checkpoints(&run.id).await?;
    let by_id = checkpoints.iter().find(|it| it.id.to_string() == named);
    let found = by_id.or_else(|| checkpoints.iter().rfind(|it| it.point.name() == named));
    found.map(|checkpoint| checkpoint.id).ok_or_else(|| {
        bad_input!(
            "the run {0} has no checkpoint `{named}`; `mini-ork show {0}` lists them",
            run.id
        )
    })
}

fn revision(run: &Run, words: &str) -> Result<Revision> {
    let judged = run.judgement.as_ref().and_then(|judgement| Some((judgement, judgement.head?)));
    let (judgement, head) =
        judged.ok_or_else(|| bad_input!("the run {} has no patch to revise", run.id))?;
    Ok(Revision {
        instructions: Some(words.to_owned()),
        wishes: vec![words.to_owned()],
        ..judgement.revised(judgement.base, head)
    })
}

fn describe(Outlook { skipped, dispatched, later }: &Outlook) -> String {
    let list = |names: &[String]| match names.len() {
        0 => "nothing".to_owned(),
        1..=MAX_NAMES => names.join(", "),
        all => format!("{} and {}", names[..MAX_NAMES].join(", "), count(all - MAX_NAMES, "other")),
    };
    let later = if later.is_empty() {
        String::new()
    } else {
        format!("; then, as needed, {}", list(later))
    };
    format!("skipping {}; dispatching {}{later}", list(skipped), list(dispatched))
}
