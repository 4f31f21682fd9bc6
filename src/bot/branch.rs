//! A run's branch: what we push to it, and what others do.

use anyhow::{Context, Result};

use super::catch_up::CatchUp;
use super::markdown::{code, line};
use super::proposal::Proposal;
use crate::fault::{BadInput, bad_input};
use crate::store::{Choice, Decision, Entry, Revision, Run, Writer};
use crate::workspace::{CommitId, PushRefused};

pub enum Pushed {
    To(String),
    /// The run has a new revision, which is to be judged and shown in place of this commit.
    Overtaken,
}

impl Proposal<'_> {
    /// Sees to it that the branch is at `head`.
    pub async fn push(&self, run: &Run, head: CommitId) -> Result<Pushed> {
        let (store, tip) = (&self.place.store, self.known_tip(run).await?);
        if let Some(branch) = run.branch.clone().filter(|_| tip == Some(head)) {
            return Ok(Pushed::To(branch));
        }
        let signed = self.signed(head).await?;
        if signed != head {
            let judgement = run.judgement.as_ref().context("the run has no verdict")?;
            self.lease
                .write(&[Entry::Revision(&judgement.revised(judgement.base, signed))])
                .await?;
            return Ok(Pushed::Overtaken);
        }
        // A later job can tell this push from a person's only by the verdict on record.
        self.place.secure().await?;
        let remote = self.place.github.remote().await?;
        let usual = || format!("mini-ork/issue-{}", self.issue.issue);
        let mut branch = run.branch.clone().unwrap_or_else(usual);
        match self.site.repo.push(&remote, head, &branch, tip) {
            Err(error) if matches!(error.downcast_ref(), Some(PushRefused::BranchMoved(_))) => {
                if run.branch.is_some() {
                    return self.give_way(run, head, &branch).await;
                }
                // A person or an earlier run has work on the usual branch.
                branch = format!("{branch}-{}", run.id);
                self.site.repo.push(&remote, head, &branch, None)?;
            }
            Err(error)
                if error.is::<PushRefused>() && format!("{error:#}").contains("workflow") =>
            {
                return Err(bad_input!(
                    "GitHub does not let me change a workflow file, so apply the patch by hand ({error:#})"
                ));
            }
            pushed => pushed?,
        }
        store.remember(&tip_slot(run), &head).await?;
        self.lease.write(&[Entry::Branch(&branch)]).await?;
        Ok(Pushed::To(branch))
    }

    async fn give_way(&self, run: &Run, head: CommitId, branch: &str) -> Result<Pushed> {
        let text = format!(
            "Someone pushed to {} while I was revising it. Their commit stays, and my patch is kept with the evidence; `/mini-ork revise` has me go on from theirs.",
            code(branch)
        );
        let number = self.issue.pull.unwrap_or(self.issue.issue);
        self.place
            .outbox()
            .comment(&format!("{}/gave-way/{head}", run.id), number, &line(&text))
            .await?;
        self.take_up_pushes(run).await?;
        Ok(Pushed::Overtaken)
    }

    /// Where the branch was when we last pushed to it or looked at it.
    pub async fn known_tip(&self, run: &Run) -> Result<Option<CommitId>> {
        let judged = run.branch.as_ref().and(run.judgement.as_ref()).and_then(|it| it.head);
        Ok(self.place.store.recall(&tip_slot(run)).await?.or(judged))
    }

    /// Has `revision` judged, whose head is now the branch's.
    pub async fn follow(&self, run: &Run, revision: &Revision) -> Result<()> {
        self.place.attach(&self.site.repo, revision.base, Some(revision.head)).await?;
        self.lease.write(&[Entry::Revision(revision)]).await?;
        self.place.store.remember(&tip_slot(run), &revision.head).await
    }

    /// If the branch is not where we left it, has the new head judged, and says so.
    pub async fn take_up_pushes(&self, run: &Run) -> Result<bool> {
        let (Some(branch), Some(judgement)) = (&run.branch, &run.judgement) else {
            return Ok(false);
        };
        // The API's idea of the head lags behind a push, and git's does not.
        let head = self.place.fetch(branch).await?;
        let known = self.known_tip(run).await?;
        if known == Some(head) {
            return Ok(false);
        }
        let catch_up = CatchUp::to(self.place, &run.id, head).await?;
        if let Some(ours) = catch_up.filter(|it| known == Some(it.approved)) {
            return self.adopt(run, &ours).await.map(|()| true);
        }
        let is_shown = |posted: &crate::store::PostedVerdict| posted.head == head;
        if judgement.head == Some(head)
            && !self.place.store.posted_verdicts(&run.id).await?.iter().any(is_shown)
        {
            // It is our own push, whose answer was lost.
            return self.place.store.remember(&tip_slot(run), &head).await.map(|()| false);
        }
        let tip = self.place.fetch(&self.issue.base_branch).await?;
        let unrelated = || BadInput(format!("`{branch}` shares no history with its base"));
        let base = self.site.repo.merge_base(tip, head)?.with_context(unrelated)?;
        let push = Decision { actor: "a push".to_owned(), choice: Choice::Push { head } };
        let cause = format!("{}/push/{}", run.id, jiff::Timestamp::now());
        self.place.store.decide(&run.id, &cause, &push).await?;
        let revision = Revision {
            writer: Writer::Person,
            reviews: Vec::new(),
            ..judgement.revised(base, head)
        };
        self.follow(run, &revision).await.map(|()| true)
    }

    /// `commit` itself or, where the base takes only signed commits, a twin that GitHub has signed.
    ///
    /// The tree goes up by git, so its modes and links are intact, and the twin's is compared by id.
    pub async fn signed(&self, commit: CommitId) -> Result<CommitId> {
        let (github, store, repo) = (&self.place.github, &self.place.store, &self.site.repo);
        let slot = |commit: CommitId| format!("{}/signed/{commit}", self.issue.run);
        let remote = github.remote().await?;
        let twin = if let Some(twin) = store.recall(&slot(commit)).await? {
            twin
        } else if github.requires_signatures(&self.issue.base_branch).await? {
            let carrier = format!("refs/mini-ork/unsigned/{commit}");
            repo.push_ref(&remote, commit, &carrier, None)?;
            let (message, parents) = repo.message_and_parents(commit)?;
            let twin = github.create_commit(&message, repo.tree_of(commit)?, &parents).await?;
            for known in [twin, commit] {
                store.remember(&slot(known), &twin).await?;
            }
            if let Err(error) = repo.delete_ref(&remote, &carrier) {
                tracing::warn!("{carrier} is left behind: {error:#}");
            }
            twin
        } else {
            return Ok(commit);
        };
        if !repo.has(twin)? {
            self.place.mirror()?.fetch_commit(&remote, twin)?;
        }
        anyhow::ensure!(
            repo.tree_of(twin)? == repo.tree_of(commit)?,
            "GitHub's signed commit {twin} has another tree than {commit}"
        );
        Ok(twin)
    }
}

fn tip_slot(run: &Run) -> String {
    format!("{}/tip", run.id)
}
