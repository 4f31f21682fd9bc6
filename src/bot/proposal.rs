//! A run's pull request: its description and its check runs.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::branch::Pushed;
use super::checks::{self, Approval};
use super::consent::Waiver;
use super::outbox::Opened;
use super::status::StatusComment;
use super::{Bot, Place, report};
use crate::config::DeliveryKind;
use crate::engine::{Delivered, Delivery, Site, recipe_of};
use crate::github::{Error, NewPull};
use crate::store::{IssueRun, Lease, Run, RunId};
use crate::verdict::Verdict;
use crate::workspace::CommitId;

const NEXT_IF_PROVEN: &str =
    "**Next:** comment `/mini-ork approve`, `/mini-ork revise <what>` or `/mini-ork reject`.";
const NEXT_IF_UNPROVEN: &str =
    "**Next:** push to this branch, or comment `/mini-ork revise <what>` or `/mini-ork reject`.";

pub struct Proposal<'a> {
    pub bot: &'a Bot,
    pub place: &'a Place,
    pub lease: &'a Lease,
    pub site: &'a Site,
    /// As it was when the sitting began.
    pub issue: &'a IssueRun,
    pub comment: &'a StatusComment,
    /// Set when another commit has taken the place of the one that was to be shown.
    pub is_overtaken: AtomicBool,
}

/// What it takes to release a run's commit, for those who answer people without opening the run.
#[derive(Serialize, Deserialize)]
pub struct Terms {
    pub approvals: usize,
    pub merges: bool,
}

impl Terms {
    pub async fn of(place: &Place, run: &RunId) -> Result<Self> {
        Ok(place
            .store
            .recall(&Self::slot(run))
            .await?
            .unwrap_or(Self { approvals: 1, merges: true }))
    }

    fn slot(run: &RunId) -> String {
        format!("{run}/release")
    }
}

#[async_trait]
impl Delivery for Proposal<'_> {
    fn approvals(&self) -> usize {
        self.site.settings.approvals.get()
    }

    async fn propose(&self, run: &Run, head: CommitId) -> Result<()> {
        let (place, store) = (self.place, &self.place.store);
        let Pushed::To(branch) = self.push(run, head).await? else {
            self.is_overtaken.store(true, Ordering::Relaxed);
            return Ok(());
        };
        self.note_terms(run).await?;
        let report = place.report_of(run);
        let waiver = Waiver::of(&store.decisions(&run.id).await?, &report);
        let posting = self.posting(head, report.verdict).await?;
        let wants_draft = report.verdict != Verdict::Proven && waiver.is_none();
        // An approval of this commit may have queued it under an earlier verdict.
        if wants_draft && let Some(stuck) = place.dequeue(self.issue).await? {
            stuck.tell(place).await?;
        }
        let next = if wants_draft { NEXT_IF_UNPROVEN } else { NEXT_IF_PROVEN };
        let standing: Vec<_> =
            waiver.iter().map(Waiver::markdown).chain([next.to_owned()]).collect();
        let body = report::pull_request(run, &report, Some(self.issue.issue), &standing);

        let shown = format!("{posting}/shown");
        if store.recall::<bool>(&shown).await?.is_none() {
            // What people are about to see, and may approve, a later job must know of.
            place.secure().await?;
            let new = NewPull {
                title: &run.request.title,
                body: &body,
                head: &branch,
                base: &self.issue.base_branch,
                draft: wants_draft,
            };
            let github_time = match store.issue_run(&run.id).await?.pull {
                Some(number) => self.redescribe(number, new).await?,
                None => self.open(run, new).await?,
            };
            // The date comes first, so that no approval which the status comment invites is older.
            if let Some(github_time) = github_time {
                self.lease.date_verdict(head, github_time).await?;
                store.remember(&shown, &true).await?;
            }
        }
        self.comment.refresh().await?;
        for check in checks::of(place, run, &report, waiver.as_ref(), Approval::Wanted) {
            place.outbox().check_run(&checks::marker(&posting, &check), head, &check).await?;
        }
        Ok(())
    }

    async fn announce(&self, _: Verdict) -> Result<()> {
        self.comment.refresh().await
    }

    async fn deliver(&self, run: &Run, head: CommitId, kind: DeliveryKind) -> Result<Delivered> {
        if self.is_overtaken.swap(false, Ordering::Relaxed) {
            return Ok(Delivered::Overtaken);
        }
        if kind == DeliveryKind::Merge {
            return self.merge(run, head).await;
        }
        self.show_approval(run, head).await?;
        Ok(Delivered::Done { branch: None, note: None })
    }
}

impl Proposal<'_> {
    /// Names this showing of a verdict. One that was judged again or waived is shown anew.
    pub async fn posting(&self, head: CommitId, verdict: Verdict) -> Result<String> {
        let (store, id) = (&self.place.store, self.lease.run_id());
        let posted_at = self.lease.post_verdict(head, verdict).await?;
        let revision = store.numbered_revision(id).await?.map_or(0, |(number, _)| number);
        let is_waived = store.decisions(id).await?.waiver(head).is_some();
        Ok(format!("{id}/{posted_at}/{revision}/{is_waived}"))
    }

    pub async fn show_approval(&self, run: &Run, head: CommitId) -> Result<()> {
        let (outbox, github) = (self.place.outbox(), &self.place.github);
        let verdict =
            run.judgement.as_ref().map_or(Verdict::Unverified, crate::store::Judgement::verdict);
        let mut given =
            checks::approval_given(&self.place.store.decisions(&run.id).await?.approvers(head));
        given.details_url = self.place.details_of(&run.id);
        let marker = checks::marker(&self.posting(head, verdict).await?, &given);
        let id = outbox.check_run(&marker, head, &given).await?;
        outbox.at_least_once(&format!("{marker}/given"), github.update_check_run(id, &given)).await
    }

    async fn note_terms(&self, run: &Run) -> Result<()> {
        let policy = recipe_of(run, &self.place.home, &self.site.repo)?.policy;
        let of_children = run.judgement.as_ref().map_or(0, |judgement| judgement.carried.approvals);
        let terms = Terms {
            approvals: self.approvals().max(policy.approvals).max(of_children),
            merges: self.site.settings.delivery.unwrap_or(policy.delivery) == DeliveryKind::Merge,
        };
        self.place.store.remember(&Terms::slot(&run.id), &terms).await
    }

    /// Returns when GitHub opened it, unless the job's token may not.
    async fn open(&self, run: &Run, new: NewPull<'_>) -> Result<Option<Timestamp>> {
        let body = &report::with_template(new.body, self.site, run)?;
        match self.place.outbox().pull(&format!("{}/pull", run.id), NewPull { body, ..new }).await {
            Ok(Opened { number, at }) => {
                self.place.store.set_pull(&run.id, number).await.map(|()| at)
            }
            // The status comment then has the link with which a person opens it.
            Err(error) if error.downcast_ref().is_some_and(Error::forbids_pulls_by_actions) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Returns when GitHub changed the description.
    async fn redescribe(&self, number: i64, new: NewPull<'_>) -> Result<Option<Timestamp>> {
        let old = self.place.github.pull(number).await?.body.unwrap_or_default();
        let pull = self.place.github.edit_pull(number, &report::replacing(&old, new.body)).await?;
        if pull.draft == new.draft {
            return Ok(pull.updated_at);
        }
        match self.place.github.toggle_draft(&pull).await {
            // Some plans have no drafts. The checks say the same, and they are what binds.
            Err(Error::Refused { message, .. }) if new.draft => {
                tracing::info!("the pull request stays ready: {message}");
            }
            toggled => toggled?,
        }
        Ok(pull.updated_at)
    }
}
