//! The one comment on an issue that follows its run.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument;

use super::consent::Waiver;
use super::markdown::line;
use super::outbox::marked;
use super::proposal::Terms;
use super::{Place, learn, report};
use crate::engine::Report;
use crate::event::{Event, Status};
use crate::github::Error;
use crate::store::{IssueRun, Judgement, Run, RunId};
use crate::text::{count, digest};
use crate::verdict::Verdict;

/// GitHub allows 500 writes an hour, so progress is shown sparingly.
const FIRST_PROGRESS: Duration = Duration::from_secs(10);
const PROGRESS_INTERVAL: Duration = Duration::from_mins(2);

const CI_WAITS: &str = "GitHub starts your own workflows on that pull request only once someone approves them there, because I use the job's token. With an App's token in the `token` input they start by themselves.";
const ACCEPTED: &str = "I will work on this, and keep this comment up to date.";

/// Posts the comment. This happens before the run exists, so that only a run's holder edits it.
pub async fn announce(place: &Place, issue: &IssueRun) -> Result<i64> {
    place.outbox().comment(&marker(issue), issue.issue, ACCEPTED).await
}

impl Place {
    /// Says that the job at work on `run` was cancelled, if it left the run unfinished.
    pub async fn announce_interruption(&self, run: &RunId) -> Result<()> {
        let (issue, status) = (self.store.issue_run(run).await?, self.store.run(run).await?.status);
        let (Some(workflow), Status::Queued | Status::Running) = (&self.workflow, status) else {
            return Ok(());
        };
        let text = format!(
            "[The job]({}) was cancelled. Run it again, and I go on from the last finished step; so does the next job on this issue. To stop for good, comment `/mini-ork reject`.",
            workflow.url
        );
        let body = marked(&marker(&issue), &text);
        self.github.edit_comment(announce(self, &issue).await?, &body).await?;
        Ok(())
    }
}

fn marker(issue: &IssueRun) -> String {
    format!("{}/status", issue.webhook_id)
}

#[derive(Clone)]
pub struct StatusComment {
    place: Place,
    issue: IssueRun,
    /// An older text must not overtake a newer one.
    editing: Arc<Mutex<()>>,
}

#[derive(Serialize, Deserialize)]
struct LastEdit {
    /// Absent while an edit is under way, which may land and never be answered.
    digest: Option<String>,
}

impl StatusComment {
    pub fn new(place: &Place, issue: &IssueRun) -> Self {
        Self { place: place.clone(), issue: issue.clone(), editing: Arc::default() }
    }

    /// Edits the comment if the run has moved on.
    pub async fn refresh(&self) -> Result<()> {
        let _editing = self.editing.lock().await;
        self.edit(&text(&self.place, &self.issue.run).await?).await
    }

    /// A verdict is left to [`Self::refresh`], which comes once its pull request shows it too.
    async fn show_progress(&self) -> Result<()> {
        let _editing = self.editing.lock().await;
        let (store, id) = (&self.place.store, &self.issue.run);
        let (run, events) = (store.run(id).await?, store.events(id).await?);
        if is_at_work(&run, &events) {
            self.edit(&describe(&self.place, &run, &events).await?).await?;
        }
        Ok(())
    }

    async fn edit(&self, text: &str) -> Result<()> {
        let (store, marker) = (&self.place.store, marker(&self.issue));
        let body = marked(&marker, text);
        let (slot, digest) = (format!("{marker}/text"), Some(digest(&body)));
        if store.recall::<LastEdit>(&slot).await?.is_some_and(|last| last.digest == digest) {
            return Ok(());
        }
        let id = announce(&self.place, &self.issue).await?;
        store.remember(&slot, &LastEdit { digest: None }).await?;
        match self.place.github.edit_comment(id, &body).await {
            // Someone has deleted the comment or locked the issue, which is no reason to stop.
            Err(refused @ Error::Refused { .. }) => {
                tracing::warn!("cannot edit the status comment: {refused}");
            }
            edited => drop(edited?),
        }
        store.remember(&slot, &LastEdit { digest }).await
    }

    /// Shows progress until the guard is dropped. An edit that is under way then still finishes.
    pub fn keep_fresh(&self) -> DropGuard {
        let stop = CancellationToken::new();
        let (comment, stopped) = (self.clone(), stop.clone());
        let refreshing = async move {
            let mut pause = FIRST_PROGRESS;
            while stopped.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
                if let Err(error) = comment.show_progress().await {
                    tracing::warn!("cannot show progress: {error:#}");
                }
                pause = PROGRESS_INTERVAL;
            }
        };
        tokio::spawn(refreshing.in_current_span());
        stop.drop_guard()
    }
}

/// The reply to `/mini-ork status`, which also says what the run was given from memory.
pub async fn answer(place: &Place, id: &RunId) -> Result<String> {
    let run = place.store.run(id).await?;
    let context = learn::context(&place.report_of(&run));
    Ok(format!("{}\n\n{context}", text(place, id).await?))
}

/// Where the run stands, and whose move it is.
pub async fn text(place: &Place, id: &RunId) -> Result<String> {
    describe(place, &place.store.run(id).await?, &place.store.events(id).await?).await
}

/// Whether the run is on its way to a verdict.
fn is_at_work(run: &Run, events: &[Event]) -> bool {
    run.status == Status::Running && !matches!(events.last(), Some(Event::Judged { .. }))
}

async fn describe(place: &Place, run: &Run, events: &[Event]) -> Result<String> {
    let report = place.report_of(run);
    let mut parts = match run.status {
        Status::Queued => return Ok(ACCEPTED.to_owned()),
        _ if is_at_work(run, events) => vec![report::list("At work", &progress(events))],
        Status::Running | Status::Waiting if report.question.is_some() => {
            vec!["**I have a question**, below, and wait for its answer.".to_owned()]
        }
        _ => {
            let mut parts =
                if run.judgement.is_some() { report::gist(&report) } else { Vec::new() };
            parts.extend(standing(place, run, &report).await?);
            parts.push(report::footer(run, &report));
            parts
        }
    };
    parts.extend(place.page_of(&run.id).map(|page| format!("[See the evidence](<{page}>)")));
    parts.extend(report::warnings(run));
    Ok(parts.join("\n\n"))
}

async fn standing(place: &Place, run: &Run, report: &Report<'_>) -> Result<Vec<String>> {
    const TRY_AGAIN: &str = "To try again, comment `/mini-ork retry`.";
    let (issue, decisions) =
        (place.store.issue_run(&run.id).await?, place.store.decisions(&run.id).await?);
    let (terms, waiver) = (Terms::of(place, &run.id).await?, Waiver::of(&decisions, report));
    let missing = terms
        .approvals
        .saturating_sub(report.head.map_or(0, |head| decisions.approvers(head).len()));
    let is_shown = run.judgement.as_ref().is_none_or(Judgement::may_be_shown);
    // The engine's note is the same before and after the run comes to rest, which saves an edit.
    let note = run
        .note
        .as_ref()
        .or(run.judgement.as_ref().and_then(|judgement| judgement.halted.as_ref()));
    let note = note.filter(|note| !report.reasons.contains(note) || run.judgement.is_none());
    let note = note.map_or_default(|note| format!("{} ", line(note)));
    let standing = match (run.status, issue.pull, &run.branch) {
        (Status::Published, Some(pull), _) if terms.merges => {
            format!("**Merged** in #{pull}. {note}")
        }
        (Status::Published, Some(pull), _) => {
            format!("#{pull} is **approved**, and the merge is yours. {note}")
        }
        (Status::Rejected, ..) => {
            format!("{note}The work is kept. To start over, comment `/mini-ork run`.")
        }
        (Status::Cancelled, ..) => {
            format!("{note}The work is kept. To go on, comment `/mini-ork retry`.")
        }
        _ if report.head.is_some() && (run.branch.is_none() || !is_shown) => {
            format!(
                "{note}The patch was not pushed. It is kept with the run's evidence. {TRY_AGAIN}"
            )
        }
        (Status::Failed, Some(pull), _) if run.note.is_some() => {
            format!("**I cannot go on** with #{pull}. {note}{TRY_AGAIN}")
        }
        (_, None, None) => {
            format!("{note}{TRY_AGAIN} To start over from the base as it is then, `/mini-ork run`.")
        }
        (Status::Failed, None, _) => format!("{note}{TRY_AGAIN}"),
        (_, None, Some(branch)) => report::compare_link(place, &issue.base_branch, branch),
        (_, Some(pull), _) if report.verdict != Verdict::Proven && waiver.is_none() => {
            let waive = if report.verdict == Verdict::Refuted {
                ""
            } else {
                " `/mini-ork waive <reason>`,"
            };
            format!(
                "{note}The patch is in #{pull}, and cannot be approved as it is. Comment `/mini-ork revise <what>`,{waive} or `/mini-ork reject`; or push to its branch."
            )
        }
        (Status::Escalated, Some(pull), _) => format!("{note}The patch is in #{pull}. {TRY_AGAIN}"),
        (_, Some(pull), _) if missing == 0 => format!("#{pull} is **approved**. {note}"),
        (_, Some(pull), _) => {
            let by = if terms.approvals > 1 {
                format!(" It needs {}.", count(missing, "more approval"))
            } else {
                String::new()
            };
            let verb = if terms.merges { "merge" } else { "release" };
            format!(
                "#{pull} is ready. Comment `/mini-ork approve` to {verb} it, or `/mini-ork reject` to close it.{by}"
            )
        }
    };
    let has_job_token = place.workflow.as_ref().is_some_and(|workflow| workflow.has_job_token);
    let is_open = issue.pull.is_some() && !run.status.is_final();
    let ci_waits = (has_job_token && is_open).then(|| CI_WAITS.to_owned());
    Ok([waiver.as_ref().map(Waiver::markdown), Some(standing.trim_end().to_owned()), ci_waits]
        .into_iter()
        .flatten()
        .collect())
}

/// The last few steps, and the one under way.
fn progress(events: &[Event]) -> Vec<String> {
    const MAX_STEPS: usize = 12;
    let step = |(index, event): (usize, &Event)| match event {
        Event::NodeStarted { node, round } if index + 1 == events.len() => {
            Some(format!("⏳ **{node}**, round {round}"))
        }
        Event::NodeFinished { node, summary, .. } => {
            Some(format!("✅ **{node}**: {}", line(summary)))
        }
        Event::NodeFailed { node, cause, .. } => Some(format!("⚠️ **{node}**: {}", line(cause))),
        Event::Gate { gate, .. } if !gate.is_idle() => Some(format!(
            "{} **{}**: {}",
            report::mark(gate.outcome),
            gate.name,
            line(&gate.summary)
        )),
        _ => None,
    };
    let mut steps: Vec<_> = events.iter().enumerate().filter_map(step).collect();
    steps.split_off(steps.len().saturating_sub(MAX_STEPS))
}
