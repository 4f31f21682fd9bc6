//! Verifiers, gates and probes that are scripts, and the commands of a plan's checks.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::probe::{Probe, Trial};
use super::reading::Reading;
use super::{Halt, Made, Product, Task, artifacts};
use crate::engine::benches::{Bench, Benches, Loan, Purpose};
use crate::recipe::{Duty, Plan, Script};
use crate::sandbox::Network;
use crate::text::{count, one_line};
use crate::verdict::{Finding, GateResult, Level, Outcome};
use crate::workspace::TreeId;

/// A script that fails on the base by chance must not prove anything, so a proof is repeated: three
/// times in all, and up to eight if it is quick.
pub const TRIALS: std::ops::RangeInclusive<u32> = 3..=8;
const QUICK_TRIALS: Duration = Duration::from_secs(1);

/// A probe, and how it went on the change.
struct Tried<'a> {
    probe: Probe<'a>,
    trial: Trial,
    reading: Reading,
}

pub async fn verify<'a>(
    task: &Task<'a>,
    scripts: &[Script],
    duty: Duty,
    has_network: bool,
    benches: &'a Benches<'a>,
) -> Result<Made> {
    let given = &task.given;
    let probes = scripts.iter().map(|script| Probe {
        name: &script.path,
        argv: script.interpreter.clone(),
        is_script: true,
        network: if has_network { Network::AllowedHosts } else { Network::Off },
        time_limit: None,
    });
    let head = given.subject.as_ref().map_or(given.tree, |subject| subject.tree);
    artifacts::receive(task)?;
    let mut bench = benches.borrow(Purpose::Change).await?;
    let tried = run_until_one_fails(task, probes, &mut bench, head).await?;
    let mut gate = tried.gate(task, duty);

    let mut outputs = Vec::new();
    if gate.outcome == Outcome::Passed {
        let ports: Vec<_> = task.node.outputs.iter().collect();
        let filled = artifacts::gather(&bench.desk, &ports, Some(&tried.trial.stdout))
            .map_err(|lack| anyhow!(lack))?;
        outputs = artifacts::keep(task, filled)?;
        if duty == Duty::Proof
            && given.subject.is_some()
            && task.may_prove()
            && given.is_proof_wanted
        {
            gate = prove(task, &tried, bench, head, benches).await?;
        }
    }
    Ok(Made {
        outputs,
        ..Product::Gate { gate: Box::new(gate), answer: tried.reading.answer }.into()
    })
}

/// A model wrote these, so they can fault a patch but never prove it.
pub async fn plan_checks<'a>(task: &Task<'a>, benches: &'a Benches<'a>) -> Result<GateResult> {
    let commands: Vec<_> = task.given.plan.iter().flat_map(Plan::commands).collect();
    if commands.is_empty() {
        return Ok(task.gate(Outcome::NotApplicable, "The plan has no command to run."));
    }
    let mut bench = benches.borrow(Purpose::Change).await?;
    let probes = commands.iter().map(|command| Probe::shell(command));
    let tried = run_until_one_fails(task, probes, &mut bench, task.given.tree).await?;
    Ok(match tried.reading.outcome {
        Outcome::Passed => task.gate(
            Outcome::Passed,
            format!("The patch passes the plan's {}.", count(commands.len(), "command")),
        ),
        _ => tried.gate(task, Duty::Guard),
    })
}

/// Gives the first that fails, else the first that could not tell, else the last.
async fn run_until_one_fails<'p>(
    task: &Task<'_>,
    probes: impl Iterator<Item = Probe<'p>>,
    bench: &mut Bench,
    tree: TreeId,
) -> Result<Tried<'p>> {
    let mut worst = None;
    for probe in probes {
        let trial = probe.run_on(task, bench, tree).await?;
        // Only a recipe's own script speaks our JSON.
        let reading =
            if probe.is_script { trial.reading() } else { Reading::of(&trial.finished, "") };
        let tried = Tried { probe, trial, reading };
        if tried.reading.outcome == Outcome::Failed {
            return Ok(tried);
        }
        worst = worst
            .filter(|worst: &Tried<'_>| worst.reading.outcome != Outcome::Passed)
            .or(Some(tried));
    }
    worst.ok_or_else(|| anyhow!("it has nothing to run"))
}

/// The probe has passed once on the change.
async fn prove<'a>(
    task: &Task<'a>,
    Tried { probe, reading, .. }: &Tried<'_>,
    mut on_change: Loan<'a>,
    head: TreeId,
    benches: &'a Benches<'a>,
) -> Result<GateResult> {
    let (name, said, started) = (probe.name, reading.summary(), Instant::now());
    let base = task.session.site.repo.tree_of(benches.base)?;
    let mut on_base = benches.borrow(Purpose::Base).await?;
    let first = probe.run_on(task, &mut on_base, base).await?.reading();
    match first.outcome {
        Outcome::Failed => {}
        Outcome::Passed => {
            return Ok(task.gate(
                Outcome::Passed,
                format!("`{name}` passes, as it does without the change{said}."),
            ));
        }
        _ => {
            let summary = format!(
                "`{name}` passes with the change, but on the base it {}, which proves nothing.",
                first.how
            );
            return Ok(task
                .gate(Outcome::Vacuous, summary)
                .with_next_step("Have the script exit with 1 where the change is missing."));
        }
    }
    // What other nodes left on one side, and not on the other, must not be the difference.
    for side in [&mut on_change, &mut on_base].into_iter().filter(|side| !side.is_new) {
        *side = benches.borrow_new(side.purpose).await?;
    }
    let mut trials = 1;
    while trials < *TRIALS.start() || trials < *TRIALS.end() && started.elapsed() < QUICK_TRIALS {
        let with = probe.run_on(task, &mut on_change, head).await?.reading().outcome;
        let without = probe.run_on(task, &mut on_base, base).await?.reading().outcome;
        if (with, without) != (Outcome::Passed, Outcome::Failed) {
            let summary = format!("`{name}` gives different results on the same tree.");
            return Ok(task
                .gate(Outcome::Unmeasured, summary)
                .with_next_step("Make the script deterministic."));
        }
        trials += 1;
    }
    Ok(task.gate(
        Outcome::Proves,
        format!("`{name}` fails without the change and passes with it{said}."),
    ))
}

impl Tried<'_> {
    fn gate(&self, task: &Task<'_>, duty: Duty) -> GateResult {
        let reading = &self.reading;
        let summary =
            format!("`{}` {}{}.", one_line(self.probe.name, 200), reading.how, reading.summary());
        let (outcome, next_step) = match (reading.outcome, duty) {
            (Outcome::Passed, _) => return task.gate(Outcome::Passed, summary),
            (Outcome::Vacuous, Duty::Deployment) => (Outcome::Unmeasured, Halt::MEND),
            // That a service is down says nothing about a patch.
            (_, Duty::Liveness) => {
                (Outcome::Unmeasured, "Bring the service back, and resume the run.")
            }
            (Outcome::Vacuous, _) => (Outcome::Vacuous, "Give it something to check."),
            (Outcome::Failed, Duty::Proof | Duty::Guard) => {
                (Outcome::Failed, "Mend what it reports.")
            }
            (outcome, _) => (outcome, Halt::MEND),
        };
        let level = if outcome == Outcome::Failed { Level::Failure } else { Level::Warning };
        let (mut findings, output) = (reading.findings(level), self.trial.excerpt());
        if !reading.has_said_it_all && !output.is_empty() && outcome != Outcome::Vacuous {
            findings.push(Finding::new(level, format!("It printed:\n{output}")));
        }
        task.gate(outcome, summary)
            .with_findings(findings)
            .with_next_step(reading.text("next_step").unwrap_or(next_step))
    }
}
