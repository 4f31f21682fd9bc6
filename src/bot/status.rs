//! The one comment on an issue that follows its run.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::markdown::line;
use super::outbox::marked;
use super::{Place, report};
use crate::engine::Report;
use crate::event::{Event, Status};
use crate::github::Error;
use crate::store::{IssueRun, Run, RunDir, RunId};
use crate::text::digest;
use crate::verdict::Verdict;

/// GitHub allows 500 writes an hour, so progress is shown sparingly.
const FIRST_PROGRESS: Duration = Duration::from_secs(10);
const PROGRESS_INTERVAL: Duration = Duration::from_mins(2);

const ACCEPTED: &str = "I will work on this, and keep this comment up to date.";

/// Posts the comment. This happens before the run exists, so that only a run's holder edits it.
pub async fn announce(place: &Place, issue: &IssueRun) -> Result<i64> {
    place.outbox().comment(&marker(issue), issue.issue, ACCEPTED).await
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
    digest: String,
    github_time: Option<Timestamp>,
}

impl StatusComment {
    pub fn new(place: &Place, issue: &IssueRun) -> Self {
        Self { place: place.clone(), issue: issue.clone(), editing: Arc::default() }
    }

    /// Edits the comment if the run has moved on. Returns when GitHub says it got its text.
    pub async fn refresh(&self) -> Result<Option<Timestamp>> {
        let _editing = self.editing.lock().await;
        let (store, marker) = (&self.place.store, marker(&self.issue));
        let body = marked(&marker, &text(&self.place, &self.issue.run).await?);
        let slot = format!("{marker}/text");
        if let Some(last) = store.recall::<LastEdit>(&slot).await?
            && last.digest == digest(&body)
        {
            return Ok(last.github_time);
        }
        let github_time = match self
            .place
            .github
            .edit_comment(announce(&self.place, &self.issue).await?, &body)
            .await
        {
            Ok(comment) => comment.updated_at,
            // Someone has deleted the comment or locked the issue, which is no reason to stop.
            Err(refused @ Error::Refused { .. }) => {
                tracing::warn!("cannot edit the status comment: {refused}");
                None
            }
            Err(unavailable) => return Err(unavailable.into()),
        };
        store.remember(&slot, &LastEdit { digest: digest(&body), github_time }).await?;
        Ok(github_time)
    }

    /// Shows progress until the guard is dropped. An edit that is under way then still finishes.
    pub fn keep_fresh(&self) -> DropGuard {
        let stop = CancellationToken::new();
        let (comment, stopped) = (self.clone(), stop.clone());
        tokio::spawn(async move {
            let mut pause = FIRST_PROGRESS;
            while stopped.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
                if let Err(error) = comment.refresh().await {
                    tracing::warn!("cannot show progress: {error:#}");
                }
                pause = PROGRESS_INTERVAL;
            }
        });
        stop.drop_guard()
    }
}

/// Where the run stands, and whose move it is.
pub async fn text(place: &Place, id: &RunId) -> Result<String> {
    let store = &place.store;
    let (run, events) = (store.run(id).await?, store.events(id).await?);
    let report = Report::of(&run, &RunDir::of(&place.home, id));
    let is_at_work = match run.status {
        Status::Queued => return Ok(ACCEPTED.to_owned()),
        Status::Running => !matches!(events.last(), Some(Event::Judged { .. })),
        _ => false,
    };
    let mut parts = Vec::new();
    if is_at_work {
        parts.push(report::list("At work", &progress(&events)));
    } else {
        let is_approved = match report.head {
            Some(head) => store.approver(id, head).await?.is_some(),
            None => false,
        };
        if run.judgement.is_some() {
            parts.push(report::headline(&report));
            parts.extend(report::findings(report.findings()));
            parts.extend(report::next_step(&report));
        }
        parts.push(standing(&run, &report, store.issue_run(id).await?.pull, is_approved));
        parts.push(report::footer(&report));
    }
    if !run.request.warnings.is_empty() {
        parts.push(report::list(
            "Warnings",
            &run.request.warnings.iter().map(|warning| line(warning)).collect::<Vec<_>>(),
        ));
    }
    Ok(parts.join("\n\n"))
}

fn standing(run: &Run, report: &Report<'_>, pull: Option<i64>, is_approved: bool) -> String {
    const TRY_AGAIN: &str = "To try again, take the label off and put it on again.";
    // The engine's note is the same before and after the run comes to rest, which saves an edit.
    let note = run
        .note
        .as_ref()
        .or(run.judgement.as_ref().and_then(|judgement| judgement.halted.as_ref()));
    let note = note.filter(|note| !report.reasons.contains(note) || run.judgement.is_none());
    let note = note.map(|note| format!("{} ", line(note))).unwrap_or_default();
    let standing = match (run.status, pull) {
        (Status::Published, Some(pull)) => format!("**Merged** in #{pull}. {note}"),
        (Status::Rejected, _) => format!("{note}The work is kept. {TRY_AGAIN}"),
        (Status::Failed, Some(pull)) => format!("**I cannot go on** with #{pull}. {note}"),
        (_, None) if report.head.is_some() => format!(
            "{note}The patch was not pushed. It is kept with the run's evidence. {TRY_AGAIN}"
        ),
        (_, None) => format!("{note}{TRY_AGAIN}"),
        (_, Some(pull)) if report.verdict != Verdict::Proven => {
            format!(
                "{note}The patch is in #{pull}, and cannot be approved as it is. Push to its branch for a new verdict, or comment `/mini-ork reject`."
            )
        }
        (_, Some(pull)) if is_approved => format!("#{pull} is **approved**. {note}"),
        (_, Some(pull)) => format!(
            "#{pull} is ready. Comment `/mini-ork approve` to merge it, or `/mini-ork reject` to close it."
        ),
    };
    standing.trim_end().to_owned()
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
