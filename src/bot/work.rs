//! One sitting at a run that belongs to an issue.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::proposal::{Proposal, Terms};
use super::status::StatusComment;
use super::{Bot, Place, decide, report};
use crate::engine::{Job, Observer};
use crate::event::{Event, Status};
use crate::github::Pull;
use crate::store::{Choice, Decision, IssueRun, Lease, Run};
use crate::text::one_line;

/// GitHub tells us when a check finishes, but not when a branch rule is lifted.
const LOOK_AGAIN: Duration = Duration::from_mins(2);

impl Bot {
    /// Takes the run as far as it can go. Returns when to look again, if no event comes first.
    pub(super) async fn work_on(&self, lease: &Lease) -> Result<Option<Duration>> {
        let (place, issue) = self.place_of(lease).await?;
        if let Some(candidate) = &issue.candidate {
            return self.work_on_certification(&place, lease, candidate).await.map(|()| None);
        }
        // The stop may have come just as the pull request went into the queue.
        if let Some(stuck) = place.dequeue_if_unwanted(&issue).await? {
            stuck.tell(&place).await?;
        }
        let comment = StatusComment::new(&place, &issue);
        let mut run = self.store.run(lease.run_id()).await?;
        if !run.status.is_final() {
            run = self.advance(&place, &issue, lease, &run, &comment).await?;
        }
        let issue = self.store.issue_run(&run.id).await?;
        if let (Status::Rejected, Some(number)) = (run.status, issue.pull) {
            let close = async {
                if place.github.pull(number).await?.is_open() {
                    place.github.close_pull(number).await?;
                }
                Ok(())
            };
            place.outbox().at_least_once(&format!("{}/close", run.id), close).await?;
        }
        if let Some(question) = decide::open_question(&place, &run.id).await? {
            // An edit of the status comment would notify nobody.
            let marker = format!("{}/question/{}", run.id, question.id);
            place.outbox().comment(&marker, issue.issue, &report::question(&question)).await?;
        }
        comment.refresh().await?;
        let waits_on = run
            .judgement
            .and_then(|judgement| judgement.head)
            .filter(|_| run.status == Status::Waiting);
        let Some(head) = waits_on else { return Ok(None) };
        let given = self.store.decisions(&run.id).await?.approvers(head).len();
        Ok((given >= Terms::of(&place, &run.id).await?.approvals).then_some(LOOK_AGAIN))
    }

    /// Ends a run that trying again would not help, and says so on its issue.
    pub(super) async fn give_up(&self, lease: &Lease, cause: &str) -> Result<()> {
        if !self.store.run(lease.run_id()).await?.status.is_final() {
            self.engine.end(lease, Status::Failed, Some(cause)).await?;
        }
        let (place, issue) = self.place_of(lease).await?;
        match &issue.candidate {
            Some(candidate) => {
                place.post_certification(&self.store.run(&issue.run).await?, candidate).await
            }
            None => StatusComment::new(&place, &issue).refresh().await,
        }
    }

    async fn place_of(&self, lease: &Lease) -> Result<(Place, IssueRun)> {
        let issue = self.store.issue_run(lease.run_id()).await?;
        let place = self.at(&serde_json::from_str(&issue.repository)?)?;
        Ok((Place { progress: lease.progress().clone(), ..place }, issue))
    }

    async fn advance(
        &self,
        place: &Place,
        issue: &IssueRun,
        lease: &Lease,
        run: &Run,
        comment: &StatusComment,
    ) -> Result<Run> {
        let pull = match issue.pull {
            Some(number) => Some(place.github.pull(number).await?),
            None => None,
        };
        let is_merged = pull.as_ref().is_some_and(Pull::is_merged);
        if !is_merged && pull.as_ref().is_some_and(|pull| !pull.is_open()) {
            let closed = Decision {
                actor: "closing the pull request".to_owned(),
                choice: Choice::Reject { reason: None },
            };
            self.store.decide(&run.id, &format!("{}/closed", run.id), &closed).await?;
        }
        if run.is_collected && !is_merged {
            if let Some(rejection) = self.store.rejection(&run.id).await? {
                crate::engine::end_by(&self.engine.home, lease, &rejection).await?;
            }
            return self.store.run(&run.id).await;
        }
        // Whatever has become of the branches or the settings, an ending must go through.
        let is_rejected = self.store.rejection(&run.id).await?.is_some();
        let is_resumed = run.status != Status::Queued && !is_merged && !is_rejected;
        let tip =
            if is_resumed { place.fetch(&issue.base_branch).await? } else { run.request.base };
        place.obtain(run.request.base, &format!("refs/heads/{}", issue.base_branch)).await?;
        let site = place.site(&run.id, tip).await?;
        let proposal = Proposal {
            bot: self,
            place,
            lease,
            site: &site,
            issue,
            comment,
            is_overtaken: false.into(),
        };
        if let Some(pull) = pull.filter(Pull::is_merged) {
            let judged = run.judgement.as_ref().and_then(|judgement| judgement.head);
            let note = match pull.merged_as().zip(judged) {
                Some((merged, judged)) => proposal.check_merged(&pull, merged, judged).await?,
                None => None,
            };
            return self.engine.end(lease, Status::Published, note.as_deref()).await;
        }
        if is_resumed {
            proposal.take_up_pushes(run).await?;
        }
        if !is_rejected {
            proposal.take_up_order(&self.engine).await?;
        }
        if is_resumed {
            // This may be another machine than the one that fetched them.
            let revision = self.store.latest_revision(&run.id).await?;
            let (base, head) =
                revision.map_or((run.request.base, None), |it| (it.base, Some(it.head)));
            let head = head.filter(|head| site.repo.has(*head).unwrap_or(false));
            place.attach(&site.repo, base, head).await?;
        }
        let _progress = comment.keep_fresh();
        let job = Job {
            lease,
            site: &site,
            delivery: Some(&proposal),
            observer: logger(place),
            cancel: CancellationToken::new(),
        };
        loop {
            let run = self.engine.drive(job.clone()).await?;
            if !proposal.is_overtaken.swap(false, Ordering::Relaxed) {
                return Ok(run);
            }
        }
    }
}

/// A job's log is of one run, so it has room for every step.
pub fn logger(place: &Place) -> Observer {
    let is_shared = place.workflow.is_none();
    Arc::new(move |event| match event {
        Event::Activity { .. } | Event::NodeStarted { .. } if is_shared => {
            tracing::debug!("{}", one_line(&event.to_string(), 500));
        }
        Event::Gate { gate, .. } if gate.is_idle() => {}
        _ => tracing::info!("{}", one_line(&event.to_string(), 500)),
    })
}
