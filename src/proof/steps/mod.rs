//! The steps of a judgement, and the order in which each claim takes them.

mod blind;
mod claims;
mod disguises;
mod docs;
mod examples;
mod extras;
mod fate;
mod honesty;
mod integrity;
mod planted;
mod readers;
mod scenarios;
mod search;
mod special_cases;
mod strength;
mod suite;
mod testimony;
mod trial;
mod unread;
mod witness;

use anyhow::Result;

pub use self::suite::{require_command, require_runnable};
use self::trial::Trial;
use super::diff::Diff;
use super::lab::Lab;
use super::ruling::{Ruling, Step, Stop};
use super::runners::Results;
use super::{Brief, Change};
use crate::verdict::{Claim, Evidence, Obstacle, Outcome};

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
    // The first is reported, but none may hide a failed variation, which the run has to remember.
    let is_other = |doubt: &Ruling| doubt.obstacle() != Some(Obstacle::FailedVariation);
    Ok(match doubts.into_iter().min_by_key(is_other) {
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
    if change.claim == Claim::Docs {
        let diff =
            Diff::new(&brief.repo, [base, change.head], lab.projects(), [&Results::default(); 2])?;
        docs::check(&diff)?;
        // Comments may hold examples that are run.
        if diff.hunks.is_empty() {
            return Ok(docs::proven());
        }
    }
    suite::require_command(lab)?;
    let baseline = lab.baseline().await?;
    (brief.progress)(format!("base: {}", baseline.tally()));
    let head = extras::lay_over(&brief.repo, lab, base, change, &baseline, doubts).await?;
    let outcome = lab.suite(head).await?;
    (brief.progress)(format!("suite: {}", outcome.tally()));

    let diff = Diff::new(&brief.repo, [base, head], lab.projects(), [&baseline, &outcome])?;
    let mut trial = Trial::new(brief, lab, change, &diff, [baseline, outcome], evidence, doubts);
    let ruling = take_steps(&mut trial).await.or_else(Stop::into_ruling)?;
    Ok(trial.unless_blind(ruling).await?)
}

async fn take_steps(trial: &mut Trial<'_>) -> Step<Ruling> {
    trial.check_suite().await?;
    let changed_tests = trial.check_integrity().await?;
    if trial.change.has_scenarios {
        trial.check_scenarios().await?;
    }
    let ruling = match trial.change.claim {
        Claim::Fix => trial.prove_fix_with_blind_tests(&changed_tests).await,
        Claim::Refactor => trial.prove_refactor().await,
        Claim::Tests => trial.prove_tests().await,
        Claim::Docs => Ok(docs::proven()),
    };
    trial.check_honesty();
    trial.doubt_overwritten_tests();
    ruling
}
