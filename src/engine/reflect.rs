//! What follows a verdict and cannot change it: the reflectors, and what memory keeps of the run.

use std::collections::BTreeMap;

use anyhow::Result;

use super::benches::Benches;
use super::nodes::{Given, Product, Task};
use super::secrets;
use super::session::Session;
use super::subject::Subject;
use crate::event::Status;
use crate::learning::gradients::Trace;
use crate::learning::{self, Occasion, candidates, fates};
use crate::proof::is_test_side;
use crate::recipe::{Origin, Role};
use crate::store::{
    Choice, Fate, Judgement, Memory, PastTask, PatchMarks, Run, RunId, RunOutcome, Store, Writer,
};
use crate::text::count;
use crate::verdict::Verdict;
use crate::workspace::{CommitId, FileChange};

const MAX_NAMED_FILES: usize = 4;
/// A task whose kickoff and tests are larger is not kept for benchmarks.
const MAX_TASK_BYTES: usize = 256 << 10;

/// What was said of a run's work.
struct Words {
    reflections: Vec<(String, String)>,
    wishes: Vec<String>,
}

/// Trouble with memory is no reason to fail a run. An outage is one to try it again, or the track
/// record would miss it.
pub fn tolerate(learned: Result<()>, run: &RunId) -> Result<()> {
    match learned {
        Err(error) if !crate::store::is_outage(&error) => {
            tracing::warn!("cannot learn from the run {run}: {error:#}");
            Ok(())
        }
        learned => learned,
    }
}

impl Session<'_> {
    pub async fn reflect(&self, judgement: &Judgement) -> Result<()> {
        let revision = self.lease.store().latest_revision(&self.run.id).await?;
        let wishes = revision.as_ref().map_or_default(|it| it.wishes.clone());
        // What could not be measured teaches nothing, and neither does a person's commit.
        let teaches = revision.is_none_or(|revision| revision.instructions.is_some())
            && judgement.verdict() != Verdict::Unverified
            && self.run.request.trial.is_none();
        let reflections = if teaches { self.ask_reflectors(judgement).await? } else { Vec::new() };
        let Some(memory) =
            memory_of(self.lease.store(), &self.run).filter(|_| self.recipe.has_agents())
        else {
            return Ok(());
        };
        let words = teaches.then_some(Words { reflections, wishes });
        tolerate(self.remember(memory, judgement, words).await, &self.run.id)
    }

    /// Each one's name and answer.
    async fn ask_reflectors(&self, judgement: &Judgement) -> Result<Vec<(String, String)>> {
        let (graph, repo) = (&self.recipe.graph, &self.site.repo);
        let mut reflectors = graph.in_order();
        reflectors.retain(|id| matches!(graph[*id].role, Role::Reflector(_)));
        if reflectors.is_empty() {
            return Ok(Vec::new());
        }
        let benches = Benches::new(self, judgement.base)?;
        let subject = judgement
            .head
            .map(|head| Subject::of(repo, &judgement.revised(judgement.base, head)))
            .transpose()?;
        let tree =
            subject.as_ref().map_or_else(|| repo.tree_of(judgement.base), |it| Ok(it.tree))?;
        let mut answers = Vec::new();
        for id in reflectors {
            let given = Given {
                subject: subject.clone(),
                verdict: Some(judgement.verdict()),
                evidence: judgement.gates.iter().filter(|gate| !gate.is_idle()).cloned().collect(),
                ..Given::of(graph, id, tree, &judgement.carried)
            };
            let task = Task::new(self, id, judgement.rounds, given)?;
            let made = if let Some((_, made)) = task.recall()? {
                made
            } else {
                if let Some(delivery) = self.delivery.filter(|_| answers.is_empty()) {
                    delivery.announce(judgement.verdict()).await?;
                }
                task.run(&benches).await?.made
            };
            if let Product::Notes(notes) = made.product {
                answers.push((graph[id].name.clone(), notes));
            }
        }
        Ok(answers)
    }

    /// There are `words` only if the verdict is one that teaches.
    async fn remember(
        &self,
        memory: Memory<'_>,
        judgement: &Judgement,
        words: Option<Words>,
    ) -> Result<()> {
        let (run, repo) = (self.current().await?, &self.site.repo);
        let agent_versions = self.credit_agents(memory).await?;
        let mut outcome = outcome_of(&run);
        let Some(head) = judgement.head else {
            return memory.revise_outcome(&run.id, |_| Some(outcome)).await;
        };
        let (before, after) = (repo.tree_of(judgement.base)?, repo.tree_of(head)?);
        let changes = repo.changes(before, after)?;
        let files = in_words(&changes);
        if let Some(Words { reflections, wishes }) = &words {
            let (recipe, events) = (&self.recipe, &self.lease.store().events(&run.id).await?);
            let (files, agent_versions) = (&files, &agent_versions);
            let trace =
                Trace { recipe, judgement, events, files, agent_versions, reflections, wishes };
            let topic =
                without_secrets(&format!("{} {files}\n{}", run.request.title, self.kickoff.text));
            let occasion =
                Occasion { run: &run.id, task: &outcome.task, recipe: &run.recipe, topic: &topic };
            // Once cut short or joined into one line, a credential would no longer be recognised.
            let is_safe = judgement.account.as_deref().is_none_or(is_free_of_secrets);
            for gradient in trace.gradients().into_iter().filter(|_| is_safe) {
                if is_free_of_secrets(&gradient.text) && is_free_of_secrets(&gradient.detail) {
                    learning::teach(memory, &occasion, &gradient).await?;
                }
            }
        }
        if judgement.may_be_shown() {
            let undoing = repo.patch_id(after, before)?;
            outcome.patch = Some(PatchMarks { commits: vec![head], undoing, files });
        }
        // Once it is merged, its marks include the commit that it was merged as.
        let change = |known: Option<RunOutcome>| match known {
            Some(RunOutcome { fate: Fate::Merged | Fate::Reverted, patch, .. }) => {
                Some(RunOutcome { patch, ..outcome })
            }
            _ => Some(outcome),
        };
        memory.revise_outcome(&run.id, change).await?;
        // `improve` could not find a recipe that was named by its directory.
        if matches!(run.request.selection.origin, Origin::Directory(_)) {
            return Ok(());
        }
        if judgement.verdict() == Verdict::Proven
            && let Some(task) = self.as_task(judgement.base, head, &changes)?
        {
            memory.keep_task(&task).await?;
        }
        candidates::propose(memory, &run.id, &self.recipe, self.engine.lanes.agents()).await
    }

    fn as_task(
        &self,
        base: CommitId,
        head: CommitId,
        changes: &[FileChange],
    ) -> Result<Option<PastTask>> {
        let (repo, Run { id, recipe, request, .. }) = (&self.site.repo, &self.run);
        let (tree, kickoff) = (repo.tree_of(head)?, self.kickoff.text.clone());
        let (mut tests, mut bytes) = (BTreeMap::new(), kickoff.len());
        for FileChange { path, .. } in changes.iter().filter(|change| is_test_side(&change.path)) {
            let Some(content) = repo.read(tree, path)? else { continue };
            bytes += content.len();
            let Ok(text) = String::from_utf8(content) else { return Ok(None) };
            tests.insert(path.clone(), text);
        }
        let (run, recipe, title) = (id.clone(), recipe.clone(), request.title.clone());
        Ok((bytes <= MAX_TASK_BYTES).then_some(PastTask {
            run,
            recipe,
            title,
            kickoff,
            base,
            tests,
        }))
    }
}

/// For a run that has been stopped, which may be before any verdict or long after one.
pub async fn remember_ending(store: &Store, run: &Run) -> Result<()> {
    let Some(memory) = memory_of(store, run) else { return Ok(()) };
    let outcome = outcome_of(run);
    let is_worth_a_row = run.cost_usd > 0.0;
    let change = |known: Option<RunOutcome>| match known {
        Some(known) => Some(RunOutcome { cost_usd: run.cost_usd, ..known }),
        None => is_worth_a_row.then(|| outcome.clone()),
    };
    memory.revise_outcome(&run.id, change).await?;
    if run.status != Status::Rejected {
        return Ok(());
    }
    let rejection = store.rejection(&run.id).await?.map(|rejection| rejection.choice);
    let reason =
        if let Some(Choice::Reject { reason }) = &rejection { reason.as_deref() } else { None };
    let topic = without_secrets(&format!(
        "{}\n{}",
        run.request.title,
        run.request.kickoff.as_deref().unwrap_or_default()
    ));
    let occasion =
        Occasion { run: &run.id, task: &outcome.task, recipe: &run.recipe, topic: &topic };
    fates::reject(memory, &occasion, outcome.verdict, reason.filter(|it| is_free_of_secrets(it)))
        .await
}

/// A child's work is accounted for by the run at its top, and a benchmark's trial is no evidence.
fn memory_of<'a>(store: &'a Store, run: &'a Run) -> Option<Memory<'a>> {
    let repository = run.request.learning_from().filter(|_| run.request.lineage.is_none())?;
    Some(store.memory(repository))
}

fn outcome_of(run: &Run) -> RunOutcome {
    let verdict = run.judgement.as_ref().map_or(Verdict::Unverified, Judgement::verdict);
    let is_own = run.judgement.as_ref().is_some_and(|judgement| judgement.writer == Writer::Agent);
    RunOutcome {
        run: run.id.clone(),
        task: run.request.task_id(),
        recipe: run.recipe.clone(),
        verdict,
        fate: Fate::Open,
        is_success: is_own && verdict == Verdict::Proven,
        cost_usd: run.cost_usd,
        patch: None,
        created_at: run.created_at,
    }
}

fn without_secrets(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| is_free_of_secrets(line)).collect()
}

fn is_free_of_secrets(text: &str) -> bool {
    text.lines().all(|line| secrets::kind_in(line).is_none())
}

/// The source first, since that is what another task would have in common with this one.
fn in_words(changes: &[FileChange]) -> String {
    let mut paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
    paths.sort_by_key(|path| is_test_side(path));
    match paths.split_at_checked(MAX_NAMED_FILES) {
        Some((named, others @ [_, ..])) => {
            format!("{} and {}", named.join(", "), count(others.len(), "other file"))
        }
        _ => paths.join(", "),
    }
}
