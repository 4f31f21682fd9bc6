//! What follows a verdict: the human gate, the publisher and the rollback.

use std::fmt::Write;

use anyhow::Result;

use super::session::Session;
use super::{Delivered, Delivery, Report, scope};
use crate::config::Home;
use crate::event::{Event, Status};
use crate::recipe::Role;
use crate::store::{Choice, Decision, Entry, Judgement, Lease, Run, RunDir};
use crate::verdict::{Outcome, Verdict, deciding_gates};
use crate::workspace::CommitId;

impl Session<'_> {
    /// Records the judgement and acts on it. `None` means that events have overtaken it.
    pub async fn conclude(&self, judgement: &Judgement) -> Result<Option<Run>> {
        let run = self.record(judgement).await?;
        let Some(delivery) = self.delivery else {
            return self.settle(Status::Published, None).await.map(Some);
        };
        let Some(head) = judgement.head else {
            return self.settle(Status::Failed, judgement.halted.as_deref()).await.map(Some);
        };
        // A patch that holds a secret, or edits a workflow, must not even be pushed.
        if judgement
            .gates
            .iter()
            .all(|gate| gate.name != scope::GATE || gate.outcome == Outcome::Passed)
        {
            delivery.propose(&run, head).await?;
        }
        if judgement.verdict() == Verdict::Proven {
            self.publish(delivery, head).await
        } else {
            self.roll_back(&run, judgement).await.map(Some)
        }
    }

    pub async fn reject(&self, rejection: &Decision) -> Result<Run> {
        let note = match &rejection.choice {
            Choice::Reject { reason: Some(reason) } => {
                format!("Rejected by {}: {reason}", rejection.actor)
            }
            _ => format!("Rejected by {}.", rejection.actor),
        };
        self.settle(Status::Rejected, Some(&note)).await
    }

    pub async fn settle(&self, status: Status, note: Option<&str>) -> Result<Run> {
        if let Some(event) = record_status(&self.engine.home, self.lease, status, note).await? {
            (self.observer)(&event);
        }
        self.current().await
    }

    async fn current(&self) -> Result<Run> {
        self.lease.store().run(&self.run.id).await
    }

    async fn record(&self, judgement: &Judgement) -> Result<Run> {
        let mut run = self.current().await?;
        if run.judgement.as_ref() != Some(judgement) {
            run.judgement = Some(judgement.clone());
            let mut artifacts =
                vec![self.dir.write_json(RunDir::VERDICT, &Report::of(&run, &self.dir))?];
            if let Some(head) = judgement.head {
                artifacts.push(self.write_patch(
                    RunDir::PATCH,
                    judgement.base,
                    self.site.repo.tree_of(head)?,
                )?);
            }
            let judged = Event::Judged { verdict: judgement.verdict() };
            let mut entries = vec![Entry::Judgement(judgement), Entry::Event(&judged)];
            entries.extend(artifacts.iter().map(Entry::Artifact));
            self.write(&entries).await?;
        }
        Ok(run)
    }

    async fn publish(&self, delivery: &dyn Delivery, head: CommitId) -> Result<Option<Run>> {
        let (store, id) = (self.lease.store(), &self.run.id);
        if let Some(rejection) = &store.rejection(id).await? {
            return self.reject(rejection).await.map(Some);
        }
        if !self.recipe.graph.nodes().any(|node| matches!(node.role, Role::Publisher)) {
            return self
                .settle(Status::Escalated, Some("The recipe has no publisher."))
                .await
                .map(Some);
        }
        if delivery.needs_approval() && store.approver(id, head).await?.is_none() {
            return self.settle(Status::Waiting, None).await.map(Some);
        }
        match delivery.deliver(&self.current().await?, head).await? {
            Delivered::Overtaken => Ok(None),
            Delivered::Pending { reason } => {
                self.settle(Status::Waiting, Some(&reason)).await.map(Some)
            }
            Delivered::Done { branch, note } => {
                if let Some(branch) = branch {
                    self.write(&[Entry::Branch(&branch)]).await?;
                }
                self.settle(Status::Published, note.as_deref()).await.map(Some)
            }
        }
    }

    /// Nothing was applied anywhere, so there is nothing to undo: the work is kept for a person.
    async fn roll_back(&self, run: &Run, judgement: &Judgement) -> Result<Run> {
        let checker = deciding_gates(&judgement.gates).first().map(|gate| gate.name.as_str());
        if self.recipe.graph.escalation_from(checker).is_none() {
            return self.settle(Status::Failed, judgement.halted.as_deref()).await;
        }
        if run.status != Status::Escalated {
            let inbox = self.engine.home.inbox();
            std::fs::create_dir_all(&inbox)?;
            std::fs::write(inbox.join(format!("{}.md", run.id)), self.escalation(run)?)?;
        }
        self.settle(Status::Escalated, judgement.halted.as_deref()).await
    }

    fn escalation(&self, run: &Run) -> Result<String> {
        let report = Report::of(run, &self.dir);
        let mut note = format!(
            "# {}: {}\n\n{}\n\n",
            report.verdict,
            run.request.title,
            report.reasons.join("\n\n")
        );
        for finding in report.findings() {
            writeln!(note, "- {}", finding.to_string().replace('\n', "\n  "))?;
        }
        let (patch, dir) = (self.dir.path().join(RunDir::PATCH), self.dir.path());
        if let Some(step) = report.next_step {
            writeln!(note, "\n{step}\n")?;
        }
        writeln!(
            note,
            "The work is kept: `git apply '{}'`.\nThe evidence is in {}.",
            patch.display(),
            dir.display()
        )?;
        Ok(note)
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
    let note = note.map(crate::text::printable);
    if (before.status, &before.note) == (status, &note) {
        return Ok(None);
    }
    let run = Run { status, note, ..before };
    let dir = RunDir::of(home, &run.id);
    let report = dir.write_json(RunDir::VERDICT, &Report::of(&run, &dir))?;
    let event = Event::Settled { status, note: run.note.clone() };
    lease
        .write(&[
            Entry::Status { status, note: run.note.as_deref() },
            Entry::Event(&event),
            Entry::Artifact(&report),
        ])
        .await?;
    Ok(Some(event))
}
