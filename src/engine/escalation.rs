//! Handing a run to a person. Nothing was applied anywhere, so a rollback has nothing to undo.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::session::Session;
use super::{Delivery, Report};
use crate::config::Home;
use crate::event::Status;
use crate::recipe::{Escalation, Rollback};
use crate::store::{Entry, Judgement, Run, RunDir, RunId};
use crate::text::{one_line, printable};
use crate::verdict::{Verdict, deciding_gates};
use crate::workspace::CommitId;

impl Session<'_> {
    /// Follows the edge of the gate that stopped the run, else what the recipe says of all.
    pub async fn roll_back(
        &self,
        delivery: &dyn Delivery,
        judgement: &Judgement,
        head: CommitId,
    ) -> Result<Run> {
        let (policy, note) = (&self.recipe.policy, judgement.halted.as_deref());
        let checker = deciding_gates(&judgement.gates).first().map(|gate| &gate.name);
        let own = self.recipe.graph.nodes().find(|node| Some(&node.name) == checker);
        let escalation = own.and_then(|node| node.escalation).or(policy.escalation);
        let stays_at_hand =
            escalation == Some(Escalation::Person) || policy.rollback == Rollback::KeepBranch;
        if stays_at_hand
            && judgement.may_be_shown()
            && let Some(branch) = delivery.set_aside(&self.current().await?, head).await?
        {
            self.write(&[Entry::Branch(&branch)]).await?;
        }
        match escalation {
            Some(_) => self.escalate(Status::Escalated, note).await,
            None => self.settle(Status::Failed, note).await,
        }
    }

    /// The note comes first, so that no run stands escalated without one.
    pub async fn escalate(&self, status: Status, note: Option<&str>) -> Result<Run> {
        let run = Run { status, note: note.map(str::to_owned), ..self.current().await? };
        leave_note(&self.engine.home, &run.id, &escalation(&run, &self.dir)?)?;
        self.settle(status, note).await
    }
}

fn escalation(run: &Run, dir: &RunDir) -> Result<String> {
    let (report, id) = (Report::of(run, dir), &run.id);
    let mut note = format!("# {}: {}\n\n", report.verdict, one_line(&run.request.title, 200));
    for reason in
        report.reasons.iter().chain(run.note.iter().filter(|note| !report.reasons.contains(note)))
    {
        writeln!(note, "{}\n", quoted(reason))?;
    }
    for finding in report.findings() {
        writeln!(note, "{}\n", quoted(&finding.to_string()))?;
    }
    writeln!(note, "## What you can do\n")?;
    if let Some(step) = report.next_step {
        writeln!(note, "- {}", one_line(step, 1000))?;
    }
    match &run.branch {
        Some(branch) => writeln!(note, "- Take the work over: it is on the branch `{branch}`.")?,
        None => writeln!(
            note,
            "- Take the work over: `git apply '{}'`",
            dir.path().join(RunDir::PATCH).display()
        )?,
    }
    if run.request.launch.is_some() {
        match report.verdict {
            Verdict::Proven | Verdict::Unverified => {
                writeln!(note, "- Try again what could not finish: `mini-ork run --resume {id}`")?;
            }
            Verdict::Refuted | Verdict::Vacuous => {
                writeln!(
                    note,
                    "- Send it back with your own words: `mini-ork run --resume {id} --revise '...'`"
                )?;
            }
        }
        writeln!(note, "- Close it: `mini-ork reject {id}`")?;
    }
    writeln!(note, "\nThe evidence is in {}.", dir.path().display())?;
    Ok(note)
}

/// Someone else's text, so marked that no line of it can pass for a person's answer.
pub fn quoted(text: &str) -> String {
    let lines: Vec<_> =
        printable(text).lines().map(|line| format!("> {line}").trim_end().to_owned()).collect();
    lines.join("\n")
}

pub fn leave_note(home: &Home, run: &RunId, text: &str) -> Result<()> {
    let file = home.inbox_note(run.as_str());
    let written = file
        .parent()
        .map(std::fs::create_dir_all)
        .transpose()
        .and_then(|_| std::fs::write(&file, text));
    written.with_context(|| format!("writing {}", file.display()))
}
