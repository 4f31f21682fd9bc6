//! `builtin:benchmark`: the repository's benchmark must take less time with the change, beyond noise.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Task;
use super::probe::Probe;
use crate::engine::benches::{Benches, Purpose};
use crate::engine::subject::Subject;
use crate::verdict::{Finding, GateResult, Level, Outcome};

pub const UNDECLARED: &str =
    "no benchmark is declared; set `benchmark` in .github/mini-ork.yml to a shell command";

const PAIRS: usize = 9;
/// Of the 81 ways to pair a run on the change with one on the base, how many may go to the base. By
/// chance alone, so few would be seen less than once in a thousand times (Mann and Whitney's U).
const MAX_LOSSES: usize = 7;
const MIN_GAIN: f64 = 0.03;

/// The time is the whole command's, taken from outside, so that nothing it prints can improve it.
pub async fn compare<'a>(
    task: &Task<'a>,
    subject: &Subject,
    benches: &'a Benches<'a>,
) -> Result<GateResult> {
    let (site, base) = (task.session.site, task.session.site.repo.tree_of(subject.base)?);
    let command = site.settings.benchmark.as_deref().context(UNDECLARED)?;
    let refuse = |summary: String, finding: Finding| {
        Ok(task
            .gate(Outcome::Failed, summary)
            .with_findings(vec![finding])
            .with_next_step("Make the code that it measures faster."))
    };
    if let Some(change) =
        site.repo.changes(base, subject.tree)?.iter().find(|it| is_part_of(command, &it.path))
    {
        let finding =
            Finding::new(Level::Failure, "It is part of the benchmark; put it back as it was.");
        return refuse(
            format!("The change alters the benchmark itself, in {}.", change.path),
            finding.at(&change.path, None),
        );
    }

    let mut sides =
        [benches.borrow_new(Purpose::Base).await?, benches.borrow_new(Purpose::Change).await?];
    sides[0].worktree.switch(base)?;
    sides[1].worktree.switch(subject.tree)?;
    let (probe, mut times) = (Probe::shell(command), [Vec::new(), Vec::new()]);
    // The first pair builds and warms up. The sides then take turns to go first, so that drift favours neither.
    for pair in 0..=PAIRS {
        for side in [pair % 2, 1 - pair % 2] {
            let trial = probe.run(task, &sides[side]).await?;
            let exit = trial.finished.exit;
            if side == 1 && !exit.is_success() && !exit.is_unmeasured() {
                return refuse(
                    format!("With the change, the benchmark {exit}."),
                    Finding::new(Level::Failure, trial.excerpt()),
                );
            }
            anyhow::ensure!(
                exit.is_success(),
                "the benchmark {exit} on the {}",
                ["base", "change"][side]
            );
            times[side].extend((pair > 0).then_some(trial.finished.duration));
        }
    }
    let [before, after] = &mut times;
    let (is_faster, summary) = weigh(before, after);
    if is_faster {
        Ok(task.gate(Outcome::Proves, summary))
    } else {
        refuse(summary.clone(), Finding::new(Level::Failure, summary))
    }
}

fn is_part_of(command: &str, path: &str) -> bool {
    let mut named = command.split(|c: char| c.is_whitespace() || "'\";&|=".contains(c));
    named.any(|word| {
        word.trim_start_matches("./") == path
            || path.strip_suffix(".py") == Some(&word.replace('.', "/"))
    }) || path.split('/').any(|name| name.to_lowercase().starts_with("bench"))
}

fn weigh(before: &mut [Duration], after: &mut [Duration]) -> (bool, String) {
    let losses: usize =
        after.iter().map(|time| before.iter().filter(|other| *other <= time).count()).sum();
    let [old, new] = [before, after].map(|times| {
        times.sort_unstable();
        times[times.len() / 2].as_secs_f64()
    });
    let is_faster = losses <= MAX_LOSSES && new <= old * (1.0 - MIN_GAIN);
    let finding = if is_faster {
        format!("{:.0}% less, beyond noise", (1.0 - new / old) * 100.0)
    } else {
        "no gain beyond noise".to_owned()
    };
    (
        is_faster,
        format!(
            "The benchmark takes {new:.3} s with the change and {old:.3} s without, as medians of {PAIRS} runs: {finding}."
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_faster(before: [u64; PAIRS], after: [u64; PAIRS]) -> bool {
        weigh(&mut before.map(Duration::from_millis), &mut after.map(Duration::from_millis)).0
    }

    #[test]
    fn a_gain_must_be_steady_and_worth_having() {
        let steady = [100, 101, 102, 103, 104, 105, 106, 107, 108];
        assert!(is_faster(steady, [80, 81, 82, 83, 84, 85, 86, 87, 103]));
        assert!(!is_faster(steady, [80, 81, 82, 83, 84, 110, 111, 112, 113]), "noisy");
        assert!(!is_faster([1000; PAIRS], [990; PAIRS]), "too small");
    }

    #[test]
    fn chance_alone_passes_less_than_once_in_a_thousand_times() {
        let orders = (0_u32..1 << (2 * PAIRS)).filter(|order| order.count_ones() as usize == PAIRS);
        let losses = |order: u32| {
            let on_change = (0..2 * PAIRS).filter(|rank| order >> rank & 1 == 1);
            on_change.enumerate().map(|(own, rank)| rank - own).sum::<usize>()
        };
        let lucky = orders.clone().filter(|order| losses(*order) <= MAX_LOSSES).count();
        assert!(lucky * 1000 < orders.count());
    }
}
