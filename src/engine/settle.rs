//! From a walk's end to a run's: the verdict, reflection, the human gate and the delivery.

use anyhow::Result;

use super::reflect::{remember_ending, tolerate};
use super::session::Session;
use super::{Delivered, Delivery, Report, walk};
use crate::config::{DeliveryKind, Home};
use crate::event::{Event, Status};
use crate::store::{
    Choice, Decision, Decisions, Ending, Entry, Judgement, Lease, Point, Run, RunDir, Step,
};
use crate::text::count;
use crate::verdict::{GateKind, GateResult, Outcome, Verdict};
use crate::workspace::CommitId;

const VERIFY: Point = Point::Step(Step::Verify);

impl Session<'_> {
    /// Walks the graph and records the verdict, unless nothing has happened since the last one.
    pub async fn judge(&self) -> Result<Judgement> {
        let revision = self.lease.store().numbered_revision(&self.run.id).await?;
        let occasion = (revision.map(|(number, _)| number), self.decisions().await?.answer_count());
        let run = self.current().await?;
        if let Some(judgement) = &run.judgement
            && self.ledger.recall(&VERIFY)?.is_some_and(|(_, judged)| occasion == judged)
        {
            return Ok(judgement.clone());
        }
        let mut judgement = walk::judge(self).await?;
        self.list_human_gate(&mut judgement, &self.decisions().await?);

        let mut files = Vec::new();
        if let Some(head) = judgement.head {
            self.keep_earlier_patch(&run, head)?;
            files.push(self.write_patch(
                RunDir::PATCH,
                judgement.base,
                self.site.repo.tree_of(head)?,
            )?);
        }
        let is_news = run.judgement.as_ref() != Some(&judgement);
        let judged = Run { judgement: Some(judgement.clone()), ..self.current().await? };
        files.push(self.dir.write_json(RunDir::VERDICT, &Report::of(&judged, &self.dir))?);
        let event = Event::Judged { verdict: judgement.verdict() };
        let mut entries = vec![Entry::Judgement(&judgement)];
        entries.extend(is_news.then_some(Entry::Event(&event)));
        entries.extend(files.iter().map(Entry::Artifact));
        self.checkpoint(VERIFY, Ending::Succeeded, &occasion, &entries).await?;
        Ok(judgement)
    }

    fn keep_earlier_patch(&self, run: &Run, head: CommitId) -> Result<()> {
        let earlier = run
            .judgement
            .as_ref()
            .and_then(|it| Some((it.base, it.head.filter(|it| *it != head)?)));
        let Some((base, earlier)) = earlier else { return Ok(()) };
        // A refused patch stays on the machine that made it.
        if !self.site.repo.has(earlier)? {
            return Ok(());
        }
        let file = format!("earlier/{}.patch", earlier.short());
        self.write_patch(&file, base, self.site.repo.tree_of(earlier)?).map(drop)
    }

    /// Acts on the verdict. `None` means that events have overtaken it.
    pub async fn conclude(&self, mut judgement: Judgement) -> Result<Option<Run>> {
        if let Some(question) = &judgement.question {
            let note = format!("The run waits for an answer to `{}`.", question.node);
            return self.settle(Status::Waiting, Some(&note)).await.map(Some);
        }
        let head = judgement.head;
        if let Some((delivery, head)) = self.delivery.zip(head).filter(|_| judgement.may_be_shown())
        {
            delivery.propose(&self.current().await?, head).await?;
        }
        if let Err(stopped) = self.unless_stopped(Box::pin(self.reflect(&judgement))).await? {
            return Ok(Some(stopped));
        }
        let decisions = self.decisions().await?;
        if let Some(stop) = decisions.stop() {
            return self.end_by(stop).await.map(Some);
        }
        if self.list_human_gate(&mut judgement, &decisions) {
            self.write(&[Entry::Judgement(&judgement)]).await?;
        }
        let verdict = judgement.verdict();
        let is_waived = |head| verdict != Verdict::Refuted && decisions.waiver(head).is_some();
        let ended = match (self.delivery, head) {
            (None, _) if verdict == Verdict::Proven || self.run.request.lineage.is_none() => {
                self.settle(Status::Published, None).await
            }
            (None, _) | (_, None) => self.settle(Status::Failed, judgement.halted.as_deref()).await,
            (Some(delivery), Some(head)) if verdict == Verdict::Proven || is_waived(head) => {
                return self.publish(delivery, &judgement, head, &decisions).await;
            }
            (Some(delivery), Some(head)) => self.roll_back(delivery, &judgement, head).await,
        };
        ended.map(Some)
    }

    async fn publish(
        &self,
        delivery: &dyn Delivery,
        judgement: &Judgement,
        head: CommitId,
        decisions: &Decisions,
    ) -> Result<Option<Run>> {
        if let Some(gate) = judgement.gates.iter().find(|gate| gate.holds_delivery()) {
            let note = format!("The deployment gate holds it back: {}", gate.summary);
            return self.escalate(Status::Escalated, Some(&note)).await.map(Some);
        }
        if decisions.approvers(head).len() < self.approvals(judgement).max(delivery.approvals()) {
            return self.settle(Status::Waiting, None).await.map(Some);
        }
        let (run, kind) = (
            self.current().await?,
            self.site.settings.delivery.unwrap_or(self.recipe.policy.delivery),
        );
        if kind == DeliveryKind::Bundle {
            let bundle =
                self.site.repo.bundle(judgement.base, head, &format!("mini-ork/{}", run.id))?;
            self.write(&[Entry::Artifact(&self.dir.write(RunDir::BUNDLE, bundle)?)]).await?;
        }
        let delivered = delivery.deliver(&run, head, kind).await?;
        if let Delivered::Done { branch: Some(branch), .. }
        | Delivered::Failed { branch: Some(branch), .. } = &delivered
        {
            self.write(&[Entry::Branch(branch)]).await?;
        }
        match delivered {
            Delivered::Overtaken => Ok(None),
            Delivered::Pending { reason } => {
                self.settle(Status::Waiting, Some(&reason)).await.map(Some)
            }
            Delivered::Failed { reason, .. } => {
                self.escalate(Status::Failed, Some(&reason)).await.map(Some)
            }
            Delivered::Done { note, .. } => {
                self.settle(Status::Published, note.as_deref()).await.map(Some)
            }
        }
    }

    /// How many approvals the recipe asks for, with those of its children.
    fn approvals(&self, judgement: &Judgement) -> usize {
        self.recipe.policy.approvals.max(judgement.carried.approvals)
    }

    /// Brings the human gate's line up to date, and says whether that changed it.
    fn list_human_gate(&self, judgement: &mut Judgement, decisions: &Decisions) -> bool {
        let wanted = self.approvals(judgement);
        if wanted == 0 || self.delivery.is_none() {
            return false;
        }
        let approvers = judgement.head.map_or_default(|head| decisions.approvers(head));
        let (outcome, summary) =
            match (wanted.saturating_sub(approvers.len()), approvers.join(" and ")) {
                (0, names) => (Outcome::Passed, format!("Approved by {names}.")),
                (more, names) if names.is_empty() => {
                    (Outcome::Unmeasured, format!("It needs {}.", count(more, "approval")))
                }
                (more, names) => (
                    Outcome::Unmeasured,
                    format!("Approved by {names}; it needs {more} more, from someone else."),
                ),
            };
        let gate = GateResult::new(GateKind::Human.short_name(), GateKind::Human, outcome, summary);
        let is_news = !judgement.gates.contains(&gate);
        judgement.gates.retain(|gate| gate.kind != GateKind::Human);
        judgement.gates.push(gate);
        is_news
    }

    pub async fn end_by(&self, stop: &Decision) -> Result<Run> {
        let (status, note) = ending_for(stop);
        self.settle(status, Some(&note)).await
    }

    pub async fn settle(&self, status: Status, note: Option<&str>) -> Result<Run> {
        if let Some(event) = record_status(&self.engine.home, self.lease, status, note).await? {
            (self.observer)(&event);
        }
        self.current().await
    }
}

pub fn ending_for(Decision { actor, choice }: &Decision) -> (Status, String) {
    match choice {
        Choice::Reject { reason: Some(reason) } => {
            (Status::Rejected, format!("Rejected by {actor}: {reason}"))
        }
        Choice::Reject { reason: None } => (Status::Rejected, format!("Rejected by {actor}.")),
        _ => (Status::Cancelled, format!("Cancelled by {actor}.")),
    }
}

/// Returns the event, unless the run stood there already.
pub async fn record_status(
    home: &Home,
    lease: &Lease,
    status: Status,
    note: Option<&str>,
) -> Result<Option<Event>> {
    let before = lease.store().run(lease.run_id()).await?;
    let note = note.map(|note| crate::text::printable(&crate::secrets::scrub(note)));
    let is_news = (before.status, &before.note) != (status, &note);
    let run = Run { status, note, ..before };
    let dir = RunDir::of(home, &run.id);
    let report = dir.write_json(RunDir::VERDICT, &Report::of(&run, &dir))?;
    let event = is_news.then(|| Event::Settled { status, note: run.note.clone() });
    let mut entries =
        vec![Entry::Status { status, note: run.note.as_deref() }, Entry::Artifact(&report)];
    entries.extend(event.iter().map(Entry::Event));
    if matches!(status, Status::Cancelled | Status::Rejected | Status::Failed) {
        entries.push(Entry::CancelChildren);
        tolerate(Box::pin(remember_ending(lease.store(), &run)).await, &run.id)?;
    }
    lease.write(&entries).await?;
    Ok(event)
}
