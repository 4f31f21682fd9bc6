//! Merging an approved commit, so that the tree on the base branch is the tree that was verified.

use anyhow::{Context, Result};
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};

use super::Place;
use super::catch_up::CatchUp;
use super::markdown::{code, line};
use super::merge_queue::Queued;
use super::other_checks::OtherChecks;
use super::proposal::Proposal;
use crate::engine::{Delivered, tolerate};
use crate::event::Status;
use crate::github::{Error, Progress, Pull};
use crate::learning::fates;
use crate::store::{Fate, Run, RunId};
use crate::text::digest;
use crate::workspace::CommitId;

/// A check that has not begun this long after a push is worth a comment.
const TIME_TO_START: SignedDuration = SignedDuration::from_mins(10);

/// How the note of a run begins whose wait will end with nobody's help.
const WAITING_FOR: &str = "Waiting for";

const IN_THE_QUEUE: &str =
    "It went to the merge queue. If that drops it, `/mini-ork verify` has me queue it again.";

/// Whether `run` is approved, and only time stands between it and its merge.
pub fn will_go_on(run: &Run) -> bool {
    run.status == Status::Waiting
        && run.note.as_ref().is_some_and(|note| note.starts_with(WAITING_FOR))
}

/// An approved commit on its way in.
pub struct Merge<'a> {
    pub proposal: &'a Proposal<'a>,
    pub run: &'a Run,
    pub head: CommitId,
    number: i64,
}

/// Whether a merge has been sent and not refused, or is in the merge queue.
pub async fn is_under_way(place: &Place, run: &RunId) -> Result<bool> {
    let is_sent = place.store.recall(&under_way_flag(run)).await?.unwrap_or(false);
    Ok(is_sent || place.queued(run).await?.is_some())
}

fn under_way_flag(run: &RunId) -> String {
    format!("{run}/merging")
}

impl Proposal<'_> {
    /// GitHub guards the head of a merge but not its base, which may move in the last instant.
    /// Returns the warning that it has posted, if the merged tree is not the verified one.
    pub async fn check_merged(
        &self,
        pull: &Pull,
        merged: CommitId,
        verified: CommitId,
    ) -> Result<Option<String>> {
        let repository = self.place.key();
        let memory = self.place.store.memory(&repository);
        let noted = fates::settle(memory, &self.issue.run, Fate::Merged, Some(merged)).await;
        tolerate(noted, &self.issue.run)?;
        // A queue merges its own commit, which has had its own checks.
        if self.place.queued(&self.issue.run).await?.is_some() {
            return Ok(None);
        }
        self.place.fetch(&pull.base.branch).await?;
        let repo = &self.site.repo;
        if !repo.has(verified)? {
            self.place.obtain(verified, &format!("refs/pull/{}/head", pull.number)).await?;
        }
        if repo.tree_of(merged)? == repo.tree_of(verified)? {
            return Ok(None);
        }
        let warning = format!(
            "The merge, `{}`, does not have the tree that was verified. Run its tests.",
            merged.short()
        );
        self.place
            .outbox()
            .comment(&format!("{}/merged", self.issue.run), pull.number, &warning)
            .await?;
        Ok(Some(warning))
    }

    pub async fn merge(&self, run: &Run, head: CommitId) -> Result<Delivered> {
        let merge = Merge { proposal: self, run, head, number: self.pull_number().await? };
        Box::pin(merge.attempt()).await
    }

    /// Says `text` on the pull request, once for `head`.
    pub async fn tell(&self, head: CommitId, text: &str) -> Result<()> {
        let marker = format!("{}/told/{}", self.issue.run, digest(format!("{head}{text}")));
        self.place.outbox().comment(&marker, self.pull_number().await?, &line(text)).await.map(drop)
    }

    async fn pull_number(&self) -> Result<i64> {
        let run = self.place.store.issue_run(&self.issue.run).await?;
        run.pull.context("the run has no pull request")
    }
}

impl Merge<'_> {
    async fn attempt(&self) -> Result<Delivered> {
        let Proposal { place, site, issue, .. } = *self.proposal;
        let pull = place.github.pull(self.number).await?;
        if pull.head.sha != self.head {
            return self.head_moved().await;
        }
        self.proposal.show_approval(self.run, self.head).await?;
        let verdict = self.run.judgement.as_ref().context("the run has no verdict")?.verdict();
        let posting = self.proposal.posting(self.head, verdict).await?;
        if place.queued(&self.run.id).await?.is_some_and(|it| it.posting.as_ref() == Some(&posting))
        {
            return Ok(Delivered::Pending { reason: IN_THE_QUEUE.to_owned() });
        }
        if pull.base.branch != issue.base_branch {
            return self
                .blocked(format!(
                    "It was verified for {}, and now goes to {}. Change its base back.",
                    code(&issue.base_branch),
                    code(&pull.base.branch)
                ))
                .await;
        }
        // These come first, since a merge of the base would leave a failure behind.
        let others = OtherChecks::on(place, self.head).await?;
        if let Some(failed) = others.at(Progress::Failed) {
            return self.blocked(format!("{failed} failed. I merge once that passes.")).await;
        }
        let catch_up = CatchUp::to(place, &self.run.id, self.head).await?;
        let tip = place.fetch(&issue.base_branch).await?;
        if !site.repo.contains(self.head, tip)? {
            let mut expected = others.names();
            expected.extend(catch_up.into_iter().flat_map(|earlier| earlier.checks));
            return self.catch_up_with(tip, expected).await;
        }
        if let Some(waiting) = self.wait_for(&others, catch_up.as_ref()).await? {
            return Ok(waiting);
        }

        let method = match site.settings.merge_method {
            Some(method) => method,
            None => place.github.usual_merge_method(&issue.base_branch).await?,
        };
        self.proposal.bot.hear_out(place, [issue.issue, self.number]).await?;
        // A person who stops it writes first and then looks for this flag, so one of the two sees the other.
        let flag = under_way_flag(&self.run.id);
        place.store.remember(&flag, &true).await?;
        if !place.store.decisions(&self.run.id).await?.releases(self.head) {
            place.store.remember(&flag, &false).await?;
            return Ok(Delivered::Overtaken);
        }
        place.secure().await?;
        let answer = place.github.merge_pull(self.number, self.head, method).await;
        if matches!(answer, Err(Error::Refused { .. })) {
            place.store.remember(&flag, &false).await?;
        }
        match answer {
            Ok(merged) => {
                let note = self.proposal.check_merged(&pull, merged, self.head).await?;
                Ok(Delivered::Done { branch: None, note })
            }
            Err(error) if error.is_refusal_with(StatusCode::CONFLICT) => self.head_moved().await,
            Err(Error::Refused { message, .. }) if message.contains("merge queue") => {
                self.enqueue(&pull, posting).await
            }
            Err(Error::Refused { message, .. }) if message.contains("Base branch was modified") => {
                Ok(Delivered::Pending {
                    reason: format!("{WAITING_FOR} the base to come to rest."),
                })
            }
            Err(Error::Refused { message, .. }) => {
                self.blocked(format!("GitHub refused the merge: {message}")).await
            }
            Err(unavailable) => Err(unavailable.into()),
        }
    }

    /// `None` once every check has finished that the commit has, or should have.
    async fn wait_for(
        &self,
        others: &OtherChecks,
        catch_up: Option<&CatchUp>,
    ) -> Result<Option<Delivered>> {
        let place = self.proposal.place;
        let waiting = |what| Delivered::Pending { reason: format!("{WAITING_FOR} {what}.") };
        if others.has_held_suite {
            let remedy = "Approve them on the pull request, and I merge once they pass.";
            return self.held("workflows that need approval to run", remedy).await.map(Some);
        }
        if let Some(catch_up) = catch_up
            && let Some(absent) = others.lacking(&catch_up.checks)
        {
            let what = format!("{absent} to start, as on `{}`", catch_up.approved.short());
            let starts_by_itself = place.workflow.as_ref().is_none_or(|it| !it.has_job_token);
            if starts_by_itself && Timestamp::now() < catch_up.made_at + TIME_TO_START {
                return Ok(Some(waiting(what)));
            }
            let remedy = "Start that on this commit, or merge the pull request yourself.";
            return self.held(&what, remedy).await.map(Some);
        }
        let later_stages =
            || others.unfinished().map(|names| format!("the jobs that follow {names}"));
        Ok(others.at(Progress::Pending).or_else(later_stages).map(waiting))
    }

    /// The queue tests the commit with those ahead of it, so from here on the base may move.
    async fn enqueue(&self, pull: &Pull, posting: String) -> Result<Delivered> {
        let (place, id, head) = (self.proposal.place, &self.run.id, self.head);
        if place.workflow.as_ref().is_some_and(|it| it.has_job_token) {
            let remedy = "Add it to the merge queue yourself: with the job's token, the queue's workflows would not start.";
            return self.blocked(remedy.to_owned()).await;
        }
        place.note_queued(id, Some(Queued { head, posting: None })).await?;
        place.secure().await?;
        match place.github.enqueue_pull(pull, head).await {
            Ok(()) => {
                place.note_queued(id, Some(Queued { head, posting: Some(posting) })).await?;
                Ok(Delivered::Pending { reason: IN_THE_QUEUE.to_owned() })
            }
            Err(Error::Refused { message, .. }) => {
                place.note_queued(id, None).await?;
                self.blocked(format!("The merge queue refused it: {message}")).await
            }
            Err(unavailable) => Err(unavailable.into()),
        }
    }

    pub async fn head_moved(&self) -> Result<Delivered> {
        if self.proposal.take_up_pushes(self.run).await? {
            return Ok(Delivered::Overtaken);
        }
        Ok(Delivered::Pending { reason: format!("{WAITING_FOR} GitHub to see the last push.") })
    }

    /// A person must act, so unlike mere waiting this is worth a comment.
    pub async fn blocked(&self, reason: String) -> Result<Delivered> {
        let text = format!("`{}` is approved but not merged. {reason}", self.head.short());
        self.proposal.tell(self.head, &text).await?;
        Ok(Delivered::Pending { reason })
    }

    /// As `blocked`, where the rest takes only time once the person has acted.
    async fn held(&self, what: &str, remedy: &str) -> Result<Delivered> {
        self.blocked(format!("{WAITING_FOR} {what}. {remedy}")).await
    }
}
