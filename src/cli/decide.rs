//! `mini-ork approve`, `reject` and `cancel`

use std::time::{Duration, Instant};

use anyhow::Result;

use super::inbox::{self, Post};
use super::local::{Local, LocalArgs};
use super::records::{PlaceArgs, Records, user};
use super::resume::carry_on;
use crate::config::Environment;
use crate::door::exit::Exit;
use crate::engine::{self, Report};
use crate::event::Status;
use crate::fault::bad_input;
use crate::store::{Choice, Decision, Run, RunDir, RunId};

/// Longer than the lease of a holder that has died on another machine.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Who {
    /// The id of a run in the run home
    run: RunId,
    /// Your name in the audit log [default: $USER]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    who: Who,
    /// Your answer or choice, if the run waits for one
    #[arg(long, value_name = "TEXT")]
    answer: Option<String>,
    #[command(flatten)]
    local: LocalArgs,
}

#[derive(clap::Args)]
pub struct Reject {
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    stop: Stop,
}

#[derive(clap::Args)]
pub struct Stop {
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    place: PlaceArgs,
}

impl Who {
    fn actor(&self, env: &Environment) -> String {
        self.by.as_deref().map_or_else(|| user(env), |name| crate::text::one_line(name, 100))
    }
}

pub async fn approve(args: Approve, env: &Environment) -> Result<Exit> {
    let (local, store, run) = Local::reopen(args.local, env, &args.who.run).await?;
    let id = &run.id;
    let judgement = match (run.status, &run.judgement) {
        (Status::Published, _) => return local.report(store, &run).await,
        (Status::Waiting, Some(judgement)) => judgement,
        (status, judgement) => {
            let verdict = judgement.as_ref().map_or_default(|it| format!(" and {}", it.verdict()));
            return Err(bad_input!(
                "nothing was approved: {id} is {status}{verdict}, and only a run that waits can be; see `mini-ork show {id}`"
            ));
        }
    };
    if judgement.question.is_none() && args.answer.is_some() {
        return Err(bad_input!(
            "nothing was approved: {id} has no question, and waits for its patch to be approved; leave out --answer"
        ));
    }
    let post = inbox::collect(&local, &store, &run).await?;
    if let Post::Unclear(complaint) = &post {
        return Err(bad_input!("nothing was approved: {complaint}"));
    }
    if post == Post::TimedOut {
        carry_on(&local, &store, &run).await?;
        return Err(bad_input!(
            "nothing was approved: the wait of {id} has timed out; `mini-ork run --resume {id}` asks again"
        ));
    }
    inbox::approve(
        &store,
        &run,
        judgement,
        args.who.actor(env),
        args.answer.as_deref().unwrap_or_default(),
    )
    .await?;
    let run = carry_on(&local, &store, &run).await?;
    local.report(store, &run).await
}

pub async fn reject(Reject { reason, stop }: Reject, env: &Environment) -> Result<Exit> {
    let records = Records::open(&stop.place, env).await?;
    let run = records.store.run(&stop.who.run).await?;
    if run.status == Status::Published {
        return Err(bad_input!("{} is published already, so there is nothing to reject", run.id));
    }
    inbox::reject(&records.store, &run, stop.who.actor(env), reason).await?;
    see_it_end(records, &stop.place, &run).await
}

pub async fn cancel(stop: Stop, env: &Environment) -> Result<Exit> {
    let records = Records::open(&stop.place, env).await?;
    let run = records.store.run(&stop.who.run).await?;
    if !matches!(run.status, Status::Queued | Status::Running | Status::Waiting | Status::Cancelled)
    {
        return Err(bad_input!(
            "{} has ended, as {}, so there is nothing to cancel",
            run.id,
            run.status
        ));
    }
    let decision = Decision { actor: stop.who.actor(env), choice: Choice::Cancel };
    records
        .store
        .decide(&run.id, &format!("{}/cancel/{}", run.id, jiff::Timestamp::now()), &decision)
        .await?;
    see_it_end(records, &stop.place, &run).await
}

/// The run's holder acts on the decision. If it has none, we do.
async fn see_it_end(
    Records { home, store, .. }: Records,
    place: &PlaceArgs,
    run: &Run,
) -> Result<Exit> {
    let (id, asked) = (&run.id, Instant::now());
    while store.run(id).await?.is_held && asked.elapsed() < STOP_PATIENCE {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let lease = store.claim(id).await?;
    let is_too_late = store.run(id).await?.status == Status::Published;
    if let Some(stop) = store.decisions(id).await?.stop().filter(|_| !is_too_late) {
        engine::end_by(&home, &lease, stop).await?;
        inbox::withdraw(&home, id)?;
    }
    lease.release(None).await?;
    // A service has a pull request to close, and a comment to bring up to date.
    store.wake(id).await?;
    let (run, dir) = (store.run(id).await?, RunDir::of(&home, id));
    store.close().await;
    if is_too_late {
        return Err(bad_input!("{id} was published before it could be stopped"));
    }
    place.print(&Report::of(&run, &dir), || {
        Ok(format!("{id} is {}. Its work is kept in {}.", run.status, dir.path().display()))
    })?;
    Ok(Exit::Done)
}
