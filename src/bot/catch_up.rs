//! Merging the base into an approved commit, since merging as it is would make a tree that nobody has run.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Place;
use super::markdown::code;
use super::merge::Merge;
use super::proposal::Proposal;
use crate::engine::Delivered;
use crate::store::{Choice, Decision, Revision, Run, RunId};
use crate::workspace::{Author, CommitId, PushRefused};

/// A merge of the base. It is on record before it is pushed, so that it is never taken for a person's.
#[derive(Serialize, Deserialize)]
pub struct CatchUp {
    pub approved: CommitId,
    revision: Revision,
    is_same_patch: bool,
    /// The other checks that the approved commit had, and that this one must pass too.
    pub checks: BTreeSet<String>,
    pub made_at: Timestamp,
}

impl CatchUp {
    /// The one that made `head`, if any did.
    pub async fn to(place: &Place, run: &RunId, head: CommitId) -> Result<Option<Self>> {
        place.store.recall(&slot(run, head)).await
    }
}

fn slot(run: &RunId, head: CommitId) -> String {
    format!("{run}/catch-up/{head}")
}

impl Merge<'_> {
    pub async fn catch_up_with(
        &self,
        tip: CommitId,
        checks: BTreeSet<String>,
    ) -> Result<Delivered> {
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
        let (message, made_at) = (format!("Merge {base_branch} into {branch}\n"), Timestamp::now());
        let head = repo.commit(tree, &[self.head, tip], &Author::mini_ork(made_at), &message)?;
        let head = self.proposal.signed(head).await?;

        let mut revision = judgement.revised(tip, head);
        let approved_patch =
            repo.patch_id(repo.tree_of(judgement.base)?, repo.tree_of(self.head)?)?;
        let is_same_patch = approved_patch == repo.patch_id(repo.tree_of(tip)?, tree)?;
        if is_same_patch {
            let latest = place.store.latest_revision(&self.run.id).await?;
            revision.accepts_test_changes =
                latest.is_some_and(|latest| latest.accepts_test_changes);
        } else {
            revision.reviews.clear();
        }
        let catch_up = CatchUp { approved: self.head, revision, is_same_patch, checks, made_at };
        place.store.remember(&slot(&self.run.id, head), &catch_up).await?;
        place.secure().await?;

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
        self.proposal.adopt(self.run, &catch_up).await?;
        Ok(Delivered::Overtaken)
    }
}

impl Proposal<'_> {
    /// Has a merge of the base judged, now that the branch is at it.
    pub async fn adopt(&self, run: &Run, catch_up: &CatchUp) -> Result<()> {
        if catch_up.is_same_patch {
            self.carry_decisions(&run.id, catch_up.approved, catch_up.revision.head).await?;
        } else {
            let text = format!(
                "Merging in {} changed the patch, so it needs a new verdict and a new approval.",
                code(&self.issue.base_branch)
            );
            self.tell(catch_up.approved, &text).await?;
        }
        self.follow(run, &catch_up.revision).await
    }

    /// The patch is the same, so what people granted `approved` holds for `head` too.
    async fn carry_decisions(&self, id: &RunId, approved: CommitId, head: CommitId) -> Result<()> {
        let store = &self.place.store;
        let decisions = store.decisions(id).await?;
        let approval = Choice::Approve { head, carried_from: Some(approved) };
        let mut carried: Vec<_> = decisions
            .approvers(approved)
            .into_iter()
            .map(|actor| (actor, approval.clone()))
            .collect();
        if let Some(Decision { actor, choice: Choice::Waive { reason, .. } }) =
            decisions.waiver(approved)
        {
            carried.push((actor, Choice::Waive { head, reason: reason.clone() }));
        }
        for (number, (actor, choice)) in carried.into_iter().enumerate() {
            let decision = Decision { actor: actor.to_owned(), choice };
            store.decide(id, &format!("{id}/carried/{head}/{number}"), &decision).await?;
        }
        Ok(())
    }
}
