//! Verifiers, gates and probes that are scripts, and the commands of a plan's checks.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use super::reading::Reading;
use super::{Halt, Made, Product, Task, artifacts};
use crate::engine::benches::{Bench, Benches, Purpose};
use crate::proof::start_services;
use crate::recipe::{Duty, Script};
use crate::sandbox::{Command, Network, Stream};
use crate::store::RunDir;
use crate::text::{count, one_line, shorten};
use crate::verdict::{Finding, GateResult, Level, Outcome};
use crate::workspace::TreeId;

/// A script that fails on the base by chance must not prove anything, so a proof is repeated: three
/// times in all, and up to eight if it is quick.
const TRIALS: std::ops::RangeInclusive<u32> = 3..=8;
const QUICK_TRIALS: Duration = Duration::from_secs(1);
const MAX_STDOUT_BYTES: usize = 64 << 20;
const MAX_QUOTED_BYTES: usize = 4_000;

/// One command, with the name that it goes by.
struct Probe<'a> {
    name: &'a str,
    /// For a script, the path within the recipe is still to be added.
    argv: Vec<String>,
    is_script: bool,
    network: Network,
}

struct Trial {
    reading: Reading,
    stdout: Vec<u8>,
    /// Both streams, cut short.
    output: String,
}

pub async fn verify<'a>(
    task: &Task<'a>,
    scripts: &[Script],
    duty: Duty,
    has_network: bool,
    benches: &'a Benches<'a>,
) -> Result<Made> {
    let (given, network) =
        (&task.given, if has_network { Network::AllowedHosts } else { Network::Off });
    let probes = scripts.iter().map(|script| Probe {
        name: &script.path,
        argv: script.interpreter.clone(),
        is_script: true,
        network,
    });
    let head = given.subject.as_ref().map_or(given.tree, |subject| subject.tree);
    artifacts::receive(task)?;
    let mut bench = benches.borrow(Purpose::Change).await?;
    let (probe, trial) = run_until_one_fails(task, probes, &mut bench, head).await?;
    let mut gate = gate_of(task, &probe, &trial, duty);

    let mut outputs = Vec::new();
    if gate.outcome == Outcome::Passed {
        let ports: Vec<_> = task.node.outputs.iter().collect();
        let filled = artifacts::gather(&bench.desk, &ports, Some(&trial.stdout))
            .map_err(|lack| anyhow!(lack))?;
        outputs = artifacts::keep(task, filled)?;
        // Where the tests are run, nothing weaker can stand in for them.
        let may_prove =
            duty == Duty::Proof && given.subject.is_some() && !task.session.recipe.runs_tests();
        if may_prove && given.is_proof_wanted {
            gate = prove(task, &probe, &mut bench, head, benches).await?;
        }
    }
    Ok(Made {
        outputs,
        ..Product::Gate { gate: Box::new(gate), answer: trial.reading.answer }.into()
    })
}

/// A model wrote these, so they can fault a patch but never prove it.
pub async fn plan_checks<'a>(task: &Task<'a>, benches: &'a Benches<'a>) -> Result<GateResult> {
    let commands: Vec<_> = task.given.plan.iter().flat_map(crate::recipe::Plan::commands).collect();
    if commands.is_empty() {
        return Ok(task.gate(Outcome::NotApplicable, "The plan has no command to run."));
    }
    let probes = commands.iter().map(|(_, command)| Probe {
        name: command,
        argv: Command::shell(command).argv,
        is_script: false,
        network: Network::Off,
    });
    let mut bench = benches.borrow(Purpose::Change).await?;
    let (probe, trial) = run_until_one_fails(task, probes, &mut bench, task.given.tree).await?;
    Ok(match trial.reading.outcome {
        Outcome::Passed => task.gate(
            Outcome::Passed,
            format!("The patch passes the plan's {}.", count(commands.len(), "command")),
        ),
        _ => gate_of(task, &probe, &trial, Duty::Guard),
    })
}

/// Gives the first that does not pass, or else the last.
async fn run_until_one_fails<'p>(
    task: &Task<'_>,
    probes: impl Iterator<Item = Probe<'p>>,
    bench: &mut Bench,
    tree: TreeId,
) -> Result<(Probe<'p>, Trial)> {
    let mut last = Err(anyhow!("it has nothing to run"));
    for probe in probes {
        let trial = try_on(task, &probe, bench, tree, "the change").await?;
        if trial.reading.outcome != Outcome::Passed {
            return Ok((probe, trial));
        }
        last = Ok((probe, trial));
    }
    last
}

/// `probe` has passed once on the change.
async fn prove<'a>(
    task: &Task<'a>,
    probe: &Probe<'_>,
    on_change: &mut Bench,
    head: TreeId,
    benches: &'a Benches<'a>,
) -> Result<GateResult> {
    let (name, started) = (probe.name, Instant::now());
    let base = task.session.site.repo.tree_of(benches.base)?;
    let mut on_base = benches.borrow(Purpose::Base).await?;
    let first = try_on(task, probe, &mut on_base, base, "the base").await?.reading;
    match first.outcome {
        Outcome::Failed => {}
        Outcome::Passed => {
            return Ok(task.gate(
                Outcome::Passed,
                format!("`{name}` passes, as it does without the change."),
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
    let mut trials = 1;
    while trials < *TRIALS.start() || trials < *TRIALS.end() && started.elapsed() < QUICK_TRIALS {
        let with = try_on(task, probe, on_change, head, "the change").await?.reading.outcome;
        let without = try_on(task, probe, &mut on_base, base, "the base").await?.reading.outcome;
        if (with, without) != (Outcome::Passed, Outcome::Failed) {
            let summary = format!("`{name}` gives different results on the same tree.");
            return Ok(task
                .gate(Outcome::Unmeasured, summary)
                .with_next_step("Make the script deterministic."));
        }
        trials += 1;
    }
    Ok(task.gate(Outcome::Proves, format!("`{name}` fails without the change and passes with it.")))
}

/// The script is told nothing of which tree it is on, so that only the tree can make the difference.
async fn try_on(
    task: &Task<'_>,
    probe: &Probe<'_>,
    bench: &mut Bench,
    tree: TreeId,
    side: &str,
) -> Result<Trial> {
    let (session, node) = (task.session, task.node);
    bench.worktree.switch(tree)?;
    artifacts::clear_desk(&bench.desk, &node.outputs)?;
    let view = artifacts::view(task, bench);
    let mut argv = probe.argv.clone();
    argv.extend(
        view.env
            .get("MINI_ORK_RECIPE_DIR")
            .filter(|_| probe.is_script)
            .map(|dir| format!("{dir}/{}", probe.name)),
    );
    let services = start_services(&session.site.settings.services);
    if !services.is_empty() {
        argv = [Command::shell(&format!("{services}\"$@\"")).argv, vec![node.name.clone()], argv]
            .concat();
    }
    let env = [
        ("MINI_ORK_NODE", node.name.clone()),
        ("MINI_ORK_NODE_TYPE", "verifier".to_owned()),
        ("MINI_ORK_ROUND", task.round.to_string()),
    ];
    let command = Command {
        env: env.map(|(name, value)| (name.to_owned(), value)).into(),
        time_limit: node.time_limit,
        network: probe.network,
        ..Command::new(argv)
    };

    let mut log = File::options()
        .create(true)
        .append(true)
        .open(session.dir.path().join(RunDir::log_name(&node.name)))?;
    let mut logged =
        log.write_all(format!("$ {} (round {}, on {side})\n", probe.name, task.round).as_bytes());
    let mut stdout = Vec::new();
    let keep = |stream, bytes: &[u8]| {
        if stream == Stream::Stdout && stdout.len() <= MAX_STDOUT_BYTES {
            stdout.extend_from_slice(bytes);
        }
        if logged.is_ok() {
            logged = log.write_all(bytes);
        }
    };
    let finished = session.engine.sandbox.stream(&view, &command, keep).await?;
    logged.and_then(|()| log.write_all(format!("[{}]\n", finished.exit).as_bytes()))?;
    let is_whole = stdout.len() <= MAX_STDOUT_BYTES;
    ensure!(
        is_whole || !finished.exit.is_success(),
        "it printed more than {} MiB, so its answer is unknown",
        MAX_STDOUT_BYTES >> 20
    );
    let reading = Reading::of(finished.exit, &String::from_utf8_lossy(&stdout));
    Ok(Trial { reading, stdout, output: finished.output })
}

fn gate_of(task: &Task<'_>, probe: &Probe<'_>, trial: &Trial, duty: Duty) -> GateResult {
    let (reading, name) = (&trial.reading, one_line(probe.name, 200));
    let (outcome, next_step) = match (reading.outcome, duty) {
        (Outcome::Passed, _) => {
            return task.gate(Outcome::Passed, format!("`{name}` {}.", reading.how));
        }
        (Outcome::Vacuous, Duty::Liveness | Duty::Deployment) => (Outcome::Unmeasured, Halt::MEND),
        (Outcome::Vacuous, _) => (Outcome::Vacuous, "Give it something to check."),
        // That a service is down says nothing about a patch.
        (_, Duty::Liveness) => (Outcome::Unmeasured, "Bring the service back, and resume the run."),
        (Outcome::Failed, Duty::Proof | Duty::Guard) => (Outcome::Failed, "Mend what it reports."),
        (outcome, _) => (outcome, Halt::MEND),
    };
    let level = if outcome == Outcome::Failed { Level::Failure } else { Level::Warning };
    let mut findings = reading.findings(level);
    let output = shorten(trial.output.trim(), MAX_QUOTED_BYTES);
    if findings.is_empty() && !output.is_empty() && outcome != Outcome::Vacuous {
        findings.push(Finding::new(level, format!("It printed:\n{output}")));
    }
    task.gate(outcome, format!("`{name}` {}.", reading.how))
        .with_findings(findings)
        .with_next_step(next_step)
}
