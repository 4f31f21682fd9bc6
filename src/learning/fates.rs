//! What people did with a patch: the one kind of evidence that running it cannot give.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::gradients::{A_PERSON, preference};
use super::{Gradient, Occasion, teach};
use crate::store::{Fate, Memory, Namespace, PatchMarks, RunId, RunOutcome};
use crate::verdict::Verdict;
use crate::workspace::{CommitId, Logged, Repo};

/// For so long after a run, and for so many runs, its merge or revert is looked for.
const WATCH: SignedDuration = SignedDuration::from_hours(90 * 24);
const MAX_WATCHED: u32 = 300;
const MAX_COMMITS: usize = 2_000;
/// The committer's clock may be behind ours.
const SKEW: SignedDuration = SignedDuration::from_hours(24);
/// The node of a lesson that came after the run's last.
const DELIVERY: &str = "delivery";

/// Records a later fate than the run had. `merged_as` is the commit that a revert would name.
pub async fn settle(
    memory: Memory<'_>,
    run: &RunId,
    fate: Fate,
    merged_as: Option<CommitId>,
) -> Result<()> {
    let change = |before: Option<RunOutcome>| {
        let mut outcome = RunOutcome { fate, ..before? };
        if let Some(patch) = &mut outcome.patch {
            patch.commits.extend(merged_as.filter(|commit| !patch.commits.contains(commit)));
        }
        Some(outcome)
    };
    memory.revise_outcome(run, change).await
}

/// `reason` is the rejecting writer's.
pub async fn reject(
    memory: Memory<'_>,
    occasion: &Occasion<'_>,
    verdict: Verdict,
    reason: Option<&str>,
) -> Result<()> {
    if let Some(reason) = reason.filter(|_| verdict != Verdict::Unverified) {
        let detail = "A patch was rejected for this.".to_owned();
        teach(memory, occasion, &Gradient { detail, ..preference(DELIVERY, reason) }).await?;
    }
    settle(memory, occasion.run, Fate::Rejected, None).await
}

/// The runs whose patch may yet be merged or reverted.
pub async fn watched(memory: Memory<'_>) -> Result<Vec<RunOutcome>> {
    let since = Timestamp::now() - WATCH;
    let mut watched = memory.outcomes(Fate::Open, since, MAX_WATCHED).await?;
    watched.extend(memory.outcomes(Fate::Merged, since, MAX_WATCHED).await?);
    Ok(watched)
}

/// Looks for merges and reverts in the history of `tip`, which must be that of the base branch.
pub async fn review(memory: Memory<'_>, repo: &Repo, tip: CommitId) -> Result<()> {
    let watched = watched(memory).await?;
    let Some(oldest) = watched.iter().map(|outcome| outcome.created_at).min() else {
        return Ok(());
    };
    let mut history = Vec::new();
    for commit in repo.log(tip, oldest - SKEW, MAX_COMMITS)?.into_iter().rev() {
        history.push(Landed::read(repo, commit)?);
    }
    for outcome in &watched {
        let Some(patch) = &outcome.patch else { continue };
        let merge = history.iter().position(|commit| commit.lands(&outcome.run, patch));
        if merge.is_none() && outcome.fate == Fate::Open {
            continue;
        }
        let merged_as = merge.map(|at| history[at].commit.id);
        let names: Vec<_> =
            patch.commits.iter().chain(&merged_as).map(CommitId::to_string).collect();
        let mut later = history[merge.map_or(0, |at| at + 1)..].iter();
        if later.any(|commit| commit.undoes(patch, &names)) {
            revert(memory, outcome, patch).await?;
        } else if outcome.fate == Fate::Open {
            settle(memory, &outcome.run, Fate::Merged, merged_as).await?;
        }
    }
    Ok(())
}

/// Anyone may have written the revert's message, so the lesson has none of it.
async fn revert(memory: Memory<'_>, outcome: &RunOutcome, patch: &PatchMarks) -> Result<()> {
    let RunOutcome { run, task, recipe, .. } = outcome;
    if outcome.verdict == Verdict::Proven {
        let gradient = Gradient {
            namespace: Namespace::Failure,
            node: DELIVERY.to_owned(),
            agent_version: A_PERSON.to_owned(),
            text: format!("A proven change to {} was reverted.", patch.files),
            detail: "Its tests missed something, so look further at what relies on that code."
                .to_owned(),
        };
        teach(memory, &Occasion { run, task, recipe, topic: &patch.files }, &gradient).await?;
    }
    settle(memory, run, Fate::Reverted, None).await
}

/// A commit of the base branch.
struct Landed {
    commit: Logged,
    /// Its patch id, if it speaks of a revert. That is too dear to work out for every commit.
    reverting: Option<String>,
}

impl Landed {
    fn read(repo: &Repo, commit: Logged) -> Result<Self> {
        let parent = commit.parent.filter(|_| commit.message.to_lowercase().contains("revert"));
        let patch_id = |parent| repo.patch_id(repo.tree_of(parent)?, repo.tree_of(commit.id)?);
        Ok(Self { reverting: parent.map(patch_id).transpose()?, commit })
    }

    /// A squash, a rebase and a cherry-pick all keep the trailer.
    fn lands(&self, run: &RunId, patch: &PatchMarks) -> bool {
        let is_trailer =
            |line: &str| line.trim().strip_prefix("Mini-Ork-Run: ") == Some(run.as_str());
        patch.commits.contains(&self.commit.id) || self.commit.message.lines().any(is_trailer)
    }

    fn undoes(&self, patch: &PatchMarks, names: &[String]) -> bool {
        let is_named =
            |id: &String| self.commit.message.contains(&format!("This reverts commit {id}"));
        self.reverting.as_ref().is_some_and(|id| *id == patch.undoing || names.iter().any(is_named))
    }
}
