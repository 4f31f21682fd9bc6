//! One version on one task. It is an ordinary run, which is given no lessons and delivers nothing.

use std::sync::Arc;

use anyhow::Result;

use super::Benchmark;
use super::tasks::BenchTask;
use crate::engine::nodes::{Product, made_in};
use crate::engine::{Job, Report, Site, keep_recipe};
use crate::event::Status;
use crate::learning::promotion::Score;
use crate::recipe::{Edition, Recipe, Selection};
use crate::store::{
    BenchmarkResult, Choice, Decision, Entry, Judgement, NewRun, Request, Revision, Run, RunDir,
    RunId, Trial,
};
use crate::verdict::{GateKind, Level, Outcome, Verdict};
use crate::workspace::Content;

/// A recipe in one of its versions.
pub struct Contestant {
    pub recipe: Recipe,
    selection: Selection,
}

/// Why a trial has no score.
pub enum Stop {
    Interrupted,
    OverBudget(String),
    Unmeasured(String),
}

impl Contestant {
    pub fn new(written: &Recipe, selection: &Selection, edition: Option<Edition>) -> Result<Self> {
        let selection = Selection { edition, ..selection.clone() };
        let bundle = selection.amend(written.bundle.clone())?;
        Ok(Self {
            recipe: Recipe::load(&written.name, &bundle, &selection.terms, &mut Vec::new())?,
            selection,
        })
    }

    /// Empty for the recipe as it is written.
    pub fn id(&self) -> &str {
        self.selection.edition.as_ref().map_or("", |edition| &edition.id)
    }
}

impl Benchmark<'_> {
    pub async fn attempt(
        &mut self,
        task: &BenchTask,
        who: &Contestant,
    ) -> Result<Result<Score, Stop>> {
        let scored = Box::pin(self.score(task, who)).await?;
        if let Err(Stop::OverBudget(why)) = &scored {
            self.report.stopped = Some(why.clone());
        }
        Ok(scored)
    }

    async fn score(&mut self, task: &BenchTask, who: &Contestant) -> Result<Result<Score, Stop>> {
        let budget_usd = self.report.budget_usd - self.report.cost_usd;
        if budget_usd <= 0.0 {
            return Ok(Err(Stop::OverBudget(self.out_of_budget())));
        }
        let id = RunId::generate();
        let dir = RunDir::of(&self.engine.home, &id);
        let (site, request) = match task.set(self, &dir.objects()) {
            Err(error) if crate::fault::is_bad_input(&error) => {
                return Ok(Err(Stop::Unmeasured(format!("{error:#}"))));
            }
            set => set?,
        };
        let request = Request {
            title: format!("Benchmark: {}", request.title),
            selection: who.selection.clone(),
            repository: Some(self.ground.repository.clone()),
            trial: Some(Trial { budget_usd }),
            ..request
        };
        keep_recipe(&dir, &who.recipe.bundle)?;
        let run = self
            .drive(NewRun { id: &id, recipe: &who.recipe.name, request: &request }, &site, None)
            .await?;
        self.report.cost_usd += run.cost_usd;
        let mut verdict = self.measure(&run).await?;
        if matches!(verdict, Ok(Verdict::Proven)) && who.recipe.runs_tests {
            verdict = self.examine(task, &run, &site).await?;
        }
        let is_solved = match verdict {
            Ok(verdict) => verdict == Verdict::Proven,
            Err(stop) => return Ok(Err(stop)),
        };
        let (recipe, version, cost_usd) = (run.recipe, who.id().to_owned(), run.cost_usd);
        let (name, word) = (
            if version.is_empty() { "as written" } else { &version },
            if is_solved { "solved" } else { "failed" },
        );
        (self.commission.progress)(format!("  {name:<10} {word} {} in the run {id}", task.name));
        let result = BenchmarkResult {
            run: id,
            recipe,
            version,
            task: task.name.clone(),
            is_solved,
            cost_usd,
        };
        self.memory().record_result(&result).await?;
        Ok(Ok(Score { is_solved, cost_usd }))
    }

    /// Judges a proven patch again, with the tests that were merged for its task laid over it.
    async fn examine(
        &self,
        task: &BenchTask,
        run: &Run,
        site: &Site,
    ) -> Result<Result<Verdict, Stop>> {
        let head = run.judgement.as_ref().and_then(|judgement| judgement.head);
        let Some((tests, head)) = task.hidden_tests().zip(head) else {
            return Ok(Ok(Verdict::Proven));
        };
        let (repo, base) = (&site.repo, run.request.base);
        let tests = tests.iter().map(|(path, text)| (path.clone(), Content::from(text.clone())));
        let (tree, author) = (
            repo.edit(repo.tree_of(head)?, tests)?,
            crate::workspace::Author::mini_ork(run.created_at),
        );
        let revision =
            Revision::new(base, repo.commit(tree, &[base], &author, "With the merged tests")?);
        let request = Request {
            title: format!("The merged tests of {} on {}", task.name, run.id),
            kickoff: None,
            accepts_test_changes: true,
            selection: Selection::default(),
            ..run.request.clone()
        };
        let new = NewRun { id: &RunId::generate(), recipe: Recipe::CERTIFY, request: &request };
        let examined = self.drive(new, site, Some(revision)).await?;
        // The patch is proven already. What is asked here is only that these tests pass.
        let is_green = examined.judgement.as_ref().is_some_and(Judgement::is_merely_green);
        let verdict = self.measure(&examined).await?;
        Ok(verdict.map(|verdict| if is_green { Verdict::Proven } else { verdict }))
    }

    /// Nobody is there to answer a question, so the run is told to go on as it sees fit.
    async fn drive(&self, new: NewRun<'_>, site: &Site, revision: Option<Revision>) -> Result<Run> {
        let (store, id) = (self.ground.store, new.id);
        store.queue_run(new).await?;
        let lease = store.claim(id).await?;
        if let Some(revision) = &revision {
            lease.write(&[Entry::Revision(revision)]).await?;
        }
        let cancel = self.commission.cancel.clone();
        let job = Job { lease: &lease, site, delivery: None, observer: Arc::new(|_| {}), cancel };
        let run = loop {
            let run = Box::pin(self.engine.drive(job.clone())).await?;
            let question = run.judgement.as_ref().and_then(|judgement| judgement.question.as_ref());
            let Some(question) = question.filter(|_| run.status == Status::Waiting) else {
                break run;
            };
            let choice = Choice::Answer { question: question.id.clone(), text: String::new() };
            let decision = Decision { actor: "the benchmark".to_owned(), choice };
            store.decide(id, &format!("{id}/{}", question.id), &decision).await?;
        };
        lease.release(None).await?;
        Ok(run)
    }

    /// An UNVERIFIED run counts against its version only where the agents are at fault.
    async fn measure(&self, run: &Run) -> Result<Result<Verdict, Stop>> {
        let Some(judgement) = run.judgement.as_ref().filter(|_| run.status != Status::Cancelled)
        else {
            return Ok(Err(Stop::Interrupted));
        };
        let report = Report::of(run, &RunDir::of(&self.engine.home, &run.id));
        let why = judgement.halted.clone().unwrap_or_else(|| report.reasons.join(" "));
        let why = format!("In the run {}: {why}", run.id);
        if report
            .gates
            .iter()
            .any(|gate| gate.kind == GateKind::Budget && gate.outcome == Outcome::Unmeasured)
        {
            let is_ours = self.report.cost_usd >= self.report.budget_usd;
            return Ok(Err(Stop::OverBudget(if is_ours { self.out_of_budget() } else { why })));
        }
        let made = made_in(self.ground.store, &run.id).await?;
        let has_given_up = made
            .iter()
            .any(|(_, made)| matches!(&made.product, Product::Halt(halt) if halt.is_giving_up()));
        let has_findings = report
            .gates
            .iter()
            .filter(|gate| gate.bars_proof())
            .flat_map(|gate| &gate.findings)
            .any(|it| it.level == Level::Failure);
        let is_measured = has_given_up
            || judgement.halted.is_none()
                && (report.verdict != Verdict::Unverified || has_findings);
        Ok(if is_measured { Ok(report.verdict) } else { Err(Stop::Unmeasured(why)) })
    }
}
