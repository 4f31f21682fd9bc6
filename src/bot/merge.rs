//! Merging an approved commit, so that the tree on the base branch is the tree that was verified.

use anyhow::{Context, Result};
use axum::http::StatusCode;
use jiff::Timestamp;

use super::markdown::{code, line};
use super::proposal::Proposal;
use super::{Place, checks};
use crate::engine::Delivered;
use crate::github::{Error, Progress, Pull};
use crate::store::{Choice, Decision, Entry, Run, RunId};
use crate::text::digest;
use crate::verdict::Verdict;
use crate::workspace::{Author, CommitId, PushRefused};

/// An approved commit on its way in.
struct Merge<'a> {
    proposal: &'a Proposal<'a>,
    run: &'a Run,
    head: CommitId,
    number: i64,
    approver: String,
}

/// Whether a merge has been sent, and has not been refused.
pub async fn is_under_way(place: &Place, run: &RunId) -> Result<bool> {
    Ok(place.store.recall(&under_way_flag(run)).await?.unwrap_or(false))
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
        self.place.fetch(&pull.base.branch).await?;
        let repo = &self.site.repo;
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
        let approver =
            store.approver(&run.id, head).await?.context("the commit is not approved")?;
        Merge { proposal: self, run, head, number, approver }.attempt().await
    }
}

impl Merge<'_> {
    async fn attempt(&self) -> Result<Delivered> {
        let Proposal { place, site, issue, .. } = *self.proposal;
        let pull = place.github.pull(self.number).await?;
        if pull.head.sha != self.head {
            return self.head_moved().await;
        }
        self.show_approval().await?;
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
        let names = |progress| {
            let checks = others
                .iter()
                .filter(|check| check.progress == progress && !checks::is_ours(&check.name));
            Some(checks.take(10).map(|check| code(&check.name)).collect::<Vec<_>>().join(", "))
                .filter(|names| !names.is_empty())
        };
        if let Some(failed) = names(Progress::Failed) {
            return self.blocked(format!("{failed} failed. I merge once that passes.")).await;
        }
        if let Some(pending) = names(Progress::Pending) {
            return Ok(Delivered::Pending { reason: format!("Waiting for {pending}.") });
        }

        let method = match site.settings.merge_method {
            Some(method) => method,
            None => place.github.usual_merge_method().await?,
        };
        // A rejection writes first and then looks for this flag, so one of the two sees the other.
        let flag = under_way_flag(&self.run.id);
        place.store.remember(&flag, &true).await?;
        if place.store.rejection(&self.run.id).await?.is_some() {
            return Ok(Delivered::Overtaken);
        }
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
            Err(Error::Refused { message, .. }) => {
                self.blocked(format!("GitHub refused the merge: {message}")).await
            }
            Err(unavailable) => Err(unavailable.into()),
        }
    }

    async fn show_approval(&self) -> Result<()> {
        let (place, waiting) = (self.proposal.place, checks::approval_wanted(Verdict::Proven));
        let posted_at = self.proposal.lease.post_verdict(self.head, Verdict::Proven).await?;
        let marker = checks::marker(&self.run.id, posted_at, &waiting);
        let id = place.outbox().check_run(&marker, self.head, &waiting).await?;
        let given = checks::approval_given(&self.approver);
        place
            .outbox()
            .at_least_once(&format!("{marker}/given"), place.github.update_check_run(id, &given))
            .await
    }

    async fn head_moved(&self) -> Result<Delivered> {
        if self.proposal.take_up_pushes(self.run).await? {
            return Ok(Delivered::Overtaken);
        }
        Ok(Delivered::Pending { reason: "Waiting for GitHub to see the last push.".to_owned() })
    }

    /// Merging now would make a tree that nobody has run, so the base is merged in and judged first.
    async fn catch_up_with(&self, tip: CommitId) -> Result<Delivered> {
        let Proposal { place, site, issue, lease, .. } = *self.proposal;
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
            let carried = Decision {
                actor: self.approver.clone(),
                choice: Choice::Approve { head, carried_from: Some(self.head) },
            };
            place
                .store
                .decide(&self.run.id, &format!("{}/carried/{head}", self.run.id), &carried)
                .await?;
        } else {
            revision.reviews.clear();
            self.tell(&format!(
                "Merging in {} changed the patch, so it needs a new verdict and a new approval.",
                code(base_branch)
            ))
            .await?;
        }
        lease.write(&[Entry::Revision(&revision)]).await?;
        Ok(Delivered::Overtaken)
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
