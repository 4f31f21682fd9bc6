//! The steps of a judgement, and the order in which each claim takes them.

mod claims;
mod docs;
mod extras;
mod honesty;
mod integrity;
mod planted;
mod readers;
mod special_cases;
mod strength;
mod suite;
mod trial;
mod witness;

use anyhow::Result;

pub use self::suite::{require_command, require_runnable};
use self::trial::Trial;
use super::diff::Diff;
use super::lab::Lab;
use super::ruling::{Ruling, Step, Stop};
use super::{Brief, Change};
use crate::verdict::{Claim, Evidence, Outcome};

/// Judges `change`, and fills in `evidence` as far as it gets.
pub async fn judge(
    brief: &Brief,
    lab: &mut Lab,
    change: &Change,
    evidence: &mut Evidence,
) -> Result<Ruling> {
    let mut doubts = Vec::new();
    let ruling =
        try_claim(brief, lab, change, evidence, &mut doubts).await.or_else(Stop::into_ruling)?;
    // A doubt leaves the remaining steps to run, because one of them may refute.
    Ok(match doubts.into_iter().next() {
        Some(doubt) if ruling.outcome() != Outcome::Failed => doubt,
        _ => ruling,
    })
}

async fn try_claim(
    brief: &Brief,
    lab: &mut Lab,
    change: &Change,
    evidence: &mut Evidence,
    doubts: &mut Vec<Ruling>,
) -> Step<Ruling> {
    let base = brief.repo.tree_of(brief.base)?;
    let mut diff = Diff::new(&brief.repo, base, change.head, lab.projects())?;
    if change.claim == Claim::Docs {
        docs::check(&diff)?;
        if diff.hunks.is_empty() {
            return Ok(docs::proven());
        }
    }
    suite::require_command(lab)?;
    let baseline = lab.baseline().await?;
    (brief.progress)(format!("base: {}", baseline.tally()));
    if let Some(head) = extras::lay_over(lab, &diff, change, &baseline, doubts).await? {
        diff = Diff::new(&brief.repo, base, head, lab.projects())?;
    }
    let outcome = lab.suite(diff.head).await?;
    (brief.progress)(format!("suite: {}", outcome.tally()));

    let mut trial = Trial::new(brief, lab, change, &diff, [baseline, outcome], evidence, doubts);
    let ruling = take_steps(&mut trial).await.or_else(Stop::into_ruling)?;
    Ok(trial.unless_blind(ruling).await?)
}

async fn take_steps(trial: &mut Trial<'_>) -> Step<Ruling> {
    trial.check_suite().await?;
    let changed_tests = trial.check_integrity().await?;
    trial.check_honesty();
    match trial.change.claim {
        Claim::Fix => trial.prove_fix(changed_tests).await,
        Claim::Refactor => trial.prove_refactor().await,
        Claim::Tests => trial.prove_tests().await,
        Claim::Docs => Ok(docs::proven()),
    }
}
