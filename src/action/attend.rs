//! The Action as the bot. One job at a time holds an issue, and is the service for it meanwhile.
//!
//! GitHub drops pending jobs, so each job answers all that is unanswered, and not just its own
//! event. A job that finds the issue held waits until its event is answered, or its turn comes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use jiff::Timestamp;
use tokio::task::JoinSet;

use super::job::Job;
use super::pace::Pace;
use super::runner::Level;
use super::shared;
use super::state::{HEARTBEAT, ISSUES, State};
use crate::bot::{self, Bot, Found, Keeper, MEMORY, Place, Turn};
use crate::door::exit::Exit;
use crate::github::webhook::Event;
use crate::store::{LeaseLost, Urgency};
use crate::verdict::Verdict;

/// How long a job sits out an outage or a rate limit. After that, a later job takes over.
pub const PATIENCE: Duration = Duration::from_mins(15);

#[derive(Clone, Copy)]
enum Visit {
    NothingToDo,
    Worked,
}

impl Job<'_> {
    pub async fn attend_to_event(&self, number: i64, own: Option<&Found>) -> Result<Exit> {
        let thread = self.github.issue(number).await?;
        let issue =
            if thread.is_pull { bot::issue_of_pull(&self.github, number).await? } else { None };
        let visit = self.attend(issue.unwrap_or(number), Some(number), own).await;
        self.leave(visit?, "No label or command of a writer waits for an answer here.")
    }

    pub async fn patrol(&self) -> Result<Exit> {
        let (place, open) = (self.place().await?, self.github.open_issues().await?);
        let refs = place.mirror()?.remote_refs(&self.github.remote().await?)?;
        if refs.iter().any(|name| name == shared::REF) {
            let mut share = self.share(&place, self.own_name()).await?;
            place.look_for_fates().await?;
            share.save().await;
        }
        let has_state = |number: &i64| refs.contains(&format!("{ISSUES}{number}"));
        let issues: Vec<_> = open.into_iter().filter(|issue| !issue.is_pull).collect();
        let mut numbers = BTreeSet::from_iter(place.labelled(&issues).await?);
        numbers.extend(issues.iter().map(|issue| issue.number).filter(has_state));

        let (mut visit, mut trouble) = (Visit::NothingToDo, None);
        for number in numbers.into_iter().take_while(|_| !self.cancel.is_cancelled()) {
            match self.attend(number, None, None).await {
                Ok(Visit::NothingToDo) => {}
                Ok(Visit::Worked) => visit = Visit::Worked,
                Err(error) => {
                    tracing::error!("issue {number}: {error:#}");
                    trouble = Some(error.context(format!("issue {number}")));
                }
            }
        }
        trouble.map_or_else(|| self.leave(visit, "No open issue has anything left undone."), Err)
    }

    fn leave(&self, visit: Visit, why_nothing: &str) -> Result<Exit> {
        match visit {
            _ if self.cancel.is_cancelled() => Ok(Exit::Interrupted),
            Visit::NothingToDo => self.runner.pass(why_nothing),
            Visit::Worked => Ok(Exit::Done),
        }
    }

    /// `thread` is where this job's event happened, which may be the issue's pull request.
    async fn attend(&self, issue: i64, thread: Option<i64>, own: Option<&Found>) -> Result<Visit> {
        let (pace, mut first_rival) = (Pace::start(), None);
        while !self.cancel.is_cancelled() {
            let state = Arc::new(State::load(self, issue).await?);
            let threads: Vec<_> = [issue].into_iter().chain(thread).collect();
            let news = news(state.place(), &threads, own).await?;
            let has_news = any_concerns(state.place(), &news).await?;
            // What is due is what a job left unfinished, or an approved run that is not merged.
            if !has_news && state.place().store.next_due().await?.is_none() {
                break;
            }
            if let Some(rival) = state.rival() {
                let first_seen = first_rival.get_or_insert_with(|| {
                    tracing::info!("waiting for the job that holds issue {issue}: {}", rival.url);
                    rival.seen_at
                });
                // It has saved since we came, so it lives, and has nothing of ours left to learn.
                if !has_news && (rival.seen_at != *first_seen || thread.is_none()) {
                    break;
                }
                self.cancel.run_until_cancelled(pace.pause()).await;
                continue;
            }
            match self.hold(issue, state, threads, news).await {
                Err(error) if error.is::<LeaseLost>() => tracing::info!("another job came first"),
                held => return held.map(|()| Visit::Worked),
            }
        }
        Ok(Visit::NothingToDo)
    }

    async fn hold(
        &self,
        issue: i64,
        state: Arc<State>,
        threads: Vec<i64>,
        news: Vec<Found>,
    ) -> Result<()> {
        let mut place = state.place().clone();
        if let Some(workflow) = &mut place.workflow {
            workflow.keeper = Some(state.clone());
        }
        let default_branch = &self.github.repository().default_branch;
        let bot = self.bot(&place, place.fetch(default_branch).await?).await?;
        let mut share = self.share(&place, format!("issue {issue}")).await?;
        state.unpack()?;
        place.accept(news).await?;
        state.save().await?;

        let mut tasks = JoinSet::new();
        tasks.spawn(keep_saving(state.clone()));
        tasks.spawn(keep_listening(bot.clone(), place.clone(), threads));
        tasks.spawn(work(bot, self.time_for_checks()));
        let ended =
            share.kept_current(self.cancel.run_until_cancelled(tasks.join_next())).await.flatten();
        tasks.shutdown().await;

        // A cancelled job has a few seconds, so the state goes first.
        let released = state.release().await;
        share.save().await;
        if let Some(run) = place.store.issue_run_ids().await?.pop() {
            if self.cancel.is_cancelled() && released.is_ok() {
                place.announce_interruption(&run).await?;
            }
            let summary = place.summary(&run).await?;
            let level =
                if summary.verdict == Verdict::Proven { Level::Notice } else { Level::Warning };
            self.report(&place, &summary, level).await?;
        }
        released.and(ended.unwrap_or(Ok(Ok(())))?)
    }
}

/// Takes turns until nothing is due. Returns the last error that trying again did not mend.
pub async fn drain(bot: &Bot) -> Result<()> {
    let (mut trouble, mut waited) = (None, Duration::ZERO);
    loop {
        let turn = match bot.next_notice().await? {
            Turn::Idle => bot.next_run(Urgency::ANY).await?,
            taken => taken,
        };
        match turn {
            Turn::Taken => {}
            Turn::GaveUp(error) => trouble = Some(error),
            Turn::Idle => {
                let Some(due) = bot.store.next_due().await? else {
                    return trouble.map_or(Ok(()), Err);
                };
                let wait =
                    Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default();
                if waited + wait > PATIENCE {
                    bail!(
                        "GitHub is failing, or has asked for a long pause; run this job again later"
                    );
                }
                // Short, since what is due may be a notice that the listener holds.
                let pause = wait.min(Duration::from_millis(200));
                tokio::time::sleep(pause).await;
                waited += pause;
            }
        }
    }
}

/// Does what is due, and stays a while for the checks of an approved commit.
async fn work(bot: Bot, wait_for_checks: Duration) -> Result<()> {
    let mut waiting: Option<Pace> = None;
    loop {
        drain(&bot).await?;
        let Some(id) = bot.store.issue_run_ids().await?.pop() else { return Ok(()) };
        let pace = waiting.get_or_insert_with(Pace::start);
        if !bot::will_go_on(&bot.store.run(&id).await?) || pace.elapsed() >= wait_for_checks {
            return Ok(());
        }
        pace.pause().await;
        bot.store.wake(&id).await?;
    }
}

/// Saves whenever a node has finished, and often enough to be known alive.
async fn keep_saving(state: Arc<State>) -> Result<()> {
    let database = &state.place().store;
    let (mut saved, mut saved_at) = (database.work_done().await?, Instant::now());
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let done = database.work_done().await?;
        if done != saved || saved_at.elapsed() >= HEARTBEAT {
            match state.save().await {
                Ok(()) => (saved, saved_at) = (done, Instant::now()),
                Err(error) if error.is::<LeaseLost>() => return Err(error),
                Err(error) => tracing::warn!("cannot save the state: {error:#}"),
            }
        }
    }
}

/// Answers commands while an agent is at work, since their own jobs wait behind this one.
async fn keep_listening(bot: Bot, place: Place, threads: Vec<i64>) -> Result<()> {
    let rhythm = Pace::start();
    loop {
        rhythm.pause().await;
        match news(&place, &threads, None).await {
            Ok(news) => place.accept(news).await?,
            Err(error) => tracing::warn!("cannot look for commands: {error:#}"),
        }
        while !matches!(bot.next_notice().await?, Turn::Idle) {}
    }
}

/// This job's `own` event, and all else on the issue and its pull request that the store lacks.
async fn news(place: &Place, threads: &[i64], own: Option<&Found>) -> Result<Vec<Found>> {
    let mut threads = threads.to_vec();
    if let Some(run) = place.store.issue_run_ids().await?.pop() {
        threads.extend(place.store.issue_run(&run).await?.pull);
    }
    let mut news = place.missed_in(threads, Timestamp::now() - MEMORY).await?;
    // A job that is run again tries again what failed, which may have been mended since.
    if let Some(own) = own
        && !place.store.has_sound_webhook(&own.id).await?
    {
        // The payload has the issue as its sender saw it, so it wins over a twin that was found.
        news.retain(|found| match (&found.notice.event, &own.notice.event) {
            (Event::Labeled { label, .. }, Event::Labeled { label: own, .. }) => label != own,
            _ => found.id != own.id,
        });
        news.push(own.clone());
    }
    Ok(news)
}

async fn any_concerns(place: &Place, news: &[Found]) -> Result<bool> {
    for found in news.iter().rev() {
        if place.is_concerned_by(&found.notice).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
