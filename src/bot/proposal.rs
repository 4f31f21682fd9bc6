//! A run's pull request: the branch, the description and the check runs.

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::status::StatusComment;
use super::{Place, checks, report};
use crate::config::DeliveryKind;
use crate::engine::{Delivered, Delivery, Report, Site};
use crate::github::{Error, NewPull};
use crate::store::{Choice, Decision, Entry, IssueRun, Lease, Revision, Run, RunDir, Writer};
use crate::verdict::Verdict;
use crate::workspace::{CommitId, PushRefused};

pub struct Proposal<'a> {
    pub place: &'a Place,
    pub lease: &'a Lease,
    pub site: &'a Site,
    /// As it was when the sitting began.
    pub issue: &'a IssueRun,
    pub comment: &'a StatusComment,
}

#[async_trait]
impl Delivery for Proposal<'_> {
    fn approvals(&self) -> usize {
        1
    }

    async fn propose(&self, run: &Run, head: CommitId) -> Result<()> {
        let report = Report::of(run, &RunDir::of(&self.place.home, &run.id));
        let body = report::pull_request(run, &report, self.issue.issue);
        let wants_draft = report.verdict != Verdict::Proven;
        let pull = self.place.store.issue_run(&run.id).await?.pull;
        let posted_at = self.lease.post_verdict(head, report.verdict).await?;
        let outbox = self.place.outbox();

        let shown = format!("{}/shown/{posted_at}", run.id);
        if let Some(number) = pull {
            outbox.at_least_once(&shown, self.redescribe(number, &body, wants_draft)).await?;
        } else {
            let branch = self.push(run, head).await?;
            let new = NewPull {
                title: &run.request.title,
                body: &body,
                head: &branch,
                base: &self.issue.base_branch,
                draft: wants_draft,
            };
            let find = async {
                Ok(self.place.github.open_pull_from(&branch).await?.map(|pull| pull.number))
            };
            let create = async { Ok(self.place.github.create_pull(new).await?.number) };
            let number = outbox.once(&format!("{}/pull", run.id), find, create).await?;
            // It was opened with this description, so there is none to send.
            self.place.store.remember(&shown, &true).await?;
            self.lease.set_pull(number).await?;
        }
        if let Some(github_time) = self.comment.refresh().await? {
            self.lease.date_verdict(head, github_time).await?;
        }
        for check in checks::of(&report) {
            outbox.check_run(&checks::marker(&run.id, posted_at, &check), head, &check).await?;
        }
        Ok(())
    }

    async fn deliver(&self, run: &Run, head: CommitId, kind: DeliveryKind) -> Result<Delivered> {
        if kind == DeliveryKind::Merge {
            return self.merge(run, head).await;
        }
        Ok(Delivered::Done {
            branch: None,
            note: Some(format!("The delivery is `{kind}`, so the merge is yours.")),
        })
    }
}

impl Proposal<'_> {
    /// If the branch is not where we left it, has the new head judged, and says so.
    pub async fn take_up_pushes(&self, run: &Run) -> Result<bool> {
        let (Some(branch), Some(judgement)) = (&run.branch, &run.judgement) else {
            return Ok(false);
        };
        let known = self
            .place
            .store
            .latest_revision(&run.id)
            .await?
            .map(|revision| revision.head)
            .or(judgement.head);
        // The API's idea of the head lags behind a push, and git's does not.
        let head = self.place.fetch(branch).await?;
        if known == Some(head) {
            return Ok(false);
        }
        let tip = self.place.fetch(&self.issue.base_branch).await?;
        let base = self.site.repo.merge_base(tip, head)?;
        let base = base.with_context(|| {
            crate::fault::BadInput(format!("`{branch}` shares no history with its base"))
        })?;
        let revision = Revision {
            writer: Writer::Person,
            reviews: Vec::new(),
            ..judgement.revised(base, head)
        };
        let push = Decision { actor: "a push".to_owned(), choice: Choice::Push { head } };
        self.place
            .store
            .decide(&run.id, &format!("{}/push/{}", run.id, jiff::Timestamp::now()), &push)
            .await?;
        self.lease.write(&[Entry::Revision(&revision)]).await?;
        Ok(true)
    }

    /// Takes the issue's usual branch, unless a person or an earlier run has work on it.
    async fn push(&self, run: &Run, head: CommitId) -> Result<String> {
        if let Some(branch) = &run.branch {
            return Ok(branch.clone());
        }
        let remote = self.place.github.remote().await?;
        let mut branch = format!("mini-ork/issue-{}", self.issue.issue);
        match self.site.repo.push(&remote, head, &branch, None) {
            Err(error) if matches!(error.downcast_ref(), Some(PushRefused::BranchMoved(_))) => {
                branch = format!("{branch}-{}", run.id);
                self.site.repo.push(&remote, head, &branch, None)?;
            }
            pushed => pushed?,
        }
        self.lease.write(&[Entry::Branch(&branch)]).await?;
        Ok(branch)
    }

    async fn redescribe(&self, number: i64, body: &str, wants_draft: bool) -> Result<(), Error> {
        let pull = self.place.github.edit_pull(number, body).await?;
        if pull.draft == wants_draft {
            return Ok(());
        }
        match self.place.github.toggle_draft(&pull).await {
            // Some plans have no drafts. The checks say the same, and they are what binds.
            Err(Error::Refused { message, .. }) if wants_draft => {
                tracing::info!("the pull request stays ready: {message}");
            }
            toggled => toggled?,
        }
        Ok(())
    }
}
