//! Merging an approved commit, so that the tree on the base branch is the tree that was verified.

use anyhow::{Context, Result};
use axum::http::StatusCode;
use jiff::Timestamp;

use super::markdown::{code, line};
use super::proposal::Proposal;
use super::{Place, checks};
use crate::engine::Delivered;
use crate::event::Status;
use crate::github::{Check, Error, Progress, Pull};
use crate::store::{Choice, Decision, Run, RunId};
use crate::text::digest;
use crate::workspace::{Author, CommitId, PushRefused};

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
struct Merge<'a> {
    proposal: &'a Proposal<'a>,
    run: &'a Run,
    head: CommitId,
    number: i64,
}

/// Whether a merge has been sent, and has not been refused.
pub async fn is_under_way(place: &Place, run: &RunId) -> Result<bool> {
    Ok(place.store.recall(&under_way_flag(run)).await?.unwrap_or(false))
}

fn queued_flag(run: &RunId) -> String {
    format!("{run}/queued")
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
        // A queue merges its own commit, which has had its own checks.
        if self.place.store.recall(&queued_flag(&self.issue.run)).await? == Some(true) {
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
        let store = &self.place.store;
        let number = store.issue_run(&run.id).await?.pull.context("the run has no pull request")?;
        Merge { proposal: self, run, head, number }.attempt().await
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
        let queued = format!("{}/queued", self.proposal.posting(self.head, verdict).await?);
        if place.store.recall(&queued).await? == Some(true) {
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
        let tip = place.fetch(&issue.base_branch).await?;
        if !site.repo.contains(self.head, tip)? {
            return self.catch_up_with(tip).await;
        }

        let others = place.github.checks_on(self.head).await?;
        // A job that a review or a push started is itself a check on this commit.
        let own_jobs = place.workflow.as_ref().map(|workflow| format!("{}/", workflow.url));
        let is_ours = |check: &Check| {
            checks::is_ours(&check.name)
                || own_jobs.as_ref().is_some_and(|url| check.url.starts_with(url))
        };
        let names = |progress| {
            let checks =
                others.iter().filter(|check| check.progress == progress && !is_ours(check));
            Some(checks.take(10).map(|check| code(&check.name)).collect::<Vec<_>>().join(", "))
                .filter(|names| !names.is_empty())
        };
        if let Some(failed) = names(Progress::Failed) {
            return self.blocked(format!("{failed} failed. I merge once that passes.")).await;
        }
        if let Some(pending) = names(Progress::Pending) {
            return Ok(Delivered::Pending { reason: format!("{WAITING_FOR} {pending}.") });
        }

        let method = match site.settings.merge_method {
            Some(method) => method,
            None => place.github.usual_merge_method().await?,
        };
        // A person who stops it writes first and then looks for this flag, so one of the two sees the other.
        let flag = under_way_flag(&self.run.id);
        place.store.remember(&flag, &true).await?;
        let decisions = place.store.decisions(&self.run.id).await?;
        if decisions.stop().is_some() || decisions.approvers(self.head).is_empty() {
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
                self.enqueue(&pull, &queued).await
            }
            Err(Error::Refused { message, .. }) => {
                self.blocked(format!("GitHub refused the merge: {message}")).await
            }
            Err(unavailable) => Err(unavailable.into()),
        }
    }

    /// The queue tests the commit with those ahead of it, so from here on the base may move.
    async fn enqueue(&self, pull: &Pull, marker: &str) -> Result<Delivered> {
        let place = self.proposal.place;
        match place.outbox().at_least_once(marker, place.github.enqueue_pull(pull, self.head)).await
        {
            Ok(()) => {
                place.store.remember(&queued_flag(&self.run.id), &true).await?;
                Ok(Delivered::Pending { reason: IN_THE_QUEUE.to_owned() })
            }
            Err(error) => match error.downcast()? {
                Error::Refused { message, .. } => {
                    self.blocked(format!("The merge queue refused it: {message}")).await
                }
                unavailable @ Error::Unavailable { .. } => Err(unavailable.into()),
            },
        }
    }

    async fn head_moved(&self) -> Result<Delivered> {
        if self.proposal.take_up_pushes(self.run).await? {
            return Ok(Delivered::Overtaken);
        }
        Ok(Delivered::Pending { reason: format!("{WAITING_FOR} GitHub to see the last push.") })
    }

    /// Merging now would make a tree that nobody has run, so the base is merged in and judged first.
    async fn catch_up_with(&self, tip: CommitId) -> Result<Delivered> {
        let Proposal { place, site, issue, .. } = *self.proposal;
        let (repo, base_branch) = (&site.repo, &issue.base_branch);
        let (branch, judgement) = self
            .run
            .branch
            .as_ref()
            .zip(self.run.judgement.as_ref())
            .context("the run has no branch")?;
        let Some(tree) = repo.merged_tree(self.head, tip)? else {
            return self
                .blocked(format!(
                    "It conflicts with {}. Push a commit that resolves that, and I verify it.",
                    code(base_branch)
                ))
                .await;
        };
        let message = format!("Merge {base_branch} into {branch}\n");
        let head =
            repo.commit(tree, &[self.head, tip], &Author::mini_ork(Timestamp::now()), &message)?;
        let head = self.proposal.signed(head).await?;
        if let Err(error) = repo.push(&place.github.remote().await?, head, branch, Some(self.head))
        {
            return match error.downcast_ref() {
                Some(PushRefused::BranchMoved(_)) => self.head_moved().await,
                Some(PushRefused::ByServer(why)) => {
                    self.blocked(format!(
                        "{} has moved, and GitHub refused my update of the branch: {why}",
                        code(base_branch)
                    ))
                    .await
                }
                None => Err(error),
            };
        }

        let mut revision = judgement.revised(tip, head);
        let approved_patch =
            repo.patch_id(repo.tree_of(judgement.base)?, repo.tree_of(self.head)?)?;
        if approved_patch == repo.patch_id(repo.tree_of(tip)?, tree)? {
            let latest = place.store.latest_revision(&self.run.id).await?;
            revision.accepts_test_changes =
                latest.is_some_and(|latest| latest.accepts_test_changes);
            self.carry_decisions_to(head).await?;
        } else {
            revision.reviews.clear();
            self.tell(&format!(
                "Merging in {} changed the patch, so it needs a new verdict and a new approval.",
                code(base_branch)
            ))
            .await?;
        }
        self.proposal.follow(self.run, &revision).await?;
        Ok(Delivered::Overtaken)
    }

    /// The patch is the same, so what people granted it holds for `head` too.
    async fn carry_decisions_to(&self, head: CommitId) -> Result<()> {
        let (store, id) = (&self.proposal.place.store, &self.run.id);
        let decisions = store.decisions(id).await?;
        let approval = Choice::Approve { head, carried_from: Some(self.head) };
        let mut carried: Vec<_> = decisions
            .approvers(self.head)
            .into_iter()
            .map(|actor| (actor, approval.clone()))
            .collect();
        if let Some(Decision { actor, choice: Choice::Waive { reason, .. } }) =
            decisions.waiver(self.head)
        {
            carried.push((actor, Choice::Waive { head, reason: reason.clone() }));
        }
        for (number, (actor, choice)) in carried.into_iter().enumerate() {
            let decision = Decision { actor: actor.to_owned(), choice };
            store.decide(id, &format!("{id}/carried/{head}/{number}"), &decision).await?;
        }
        Ok(())
    }

    /// A person must act, so unlike mere waiting this is worth a comment.
    async fn blocked(&self, reason: String) -> Result<Delivered> {
        self.tell(&format!("`{}` is approved but not merged. {reason}", self.head.short())).await?;
        Ok(Delivered::Pending { reason })
    }

    async fn tell(&self, text: &str) -> Result<()> {
        let marker = format!("{}/told/{}", self.run.id, digest(format!("{}{text}", self.head)));
        self.proposal.place.outbox().comment(&marker, self.number, &line(text)).await.map(drop)
    }
}
