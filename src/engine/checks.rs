//! The gates that need no model: the preflight, the scope and the verifiers.

use std::path::Path;

use anyhow::Result;

use super::agents::{Context, Halt};
use super::benches::Benches;
use super::scope;
use super::session::{Made, Session};
use crate::event::Event;
use crate::proof::{Change, Guard, Judge, TestChanges};
use crate::recipe::Builtin;
use crate::store::{Artifact, Entry, Overlay, Revision, RunDir, Writer};
use crate::verdict::{GateKind, GateResult, Outcome};
use crate::workspace::{CommitId, Content, Repo, TreeId};

const PREFLIGHT: &str = "preflight";
const UNCOMMITTED_TESTS: &str = "The uncommitted tests are the implementer's own: they show what \
                                 they check, not that the issue is solved.";

/// The commit that the gates judge.
#[derive(Debug, Clone)]
pub struct Subject {
    pub base: CommitId,
    pub head: CommitId,
    pub tree: TreeId,
    pub writer: Writer,
    pub overlay: Option<Overlay>,
    pub reviews: Vec<GateResult>,
}

impl Subject {
    pub fn of(repo: &Repo, revision: Revision) -> Result<Self> {
        let Revision { base, head, writer, overlay, reviews } = revision;
        Ok(Self { base, head, tree: repo.tree_of(head)?, writer, overlay, reviews })
    }

    /// Commits what an implementer left, less any tests that the scope keeps out of the commit.
    pub fn from_agent(session: &Session<'_>, edited: TreeId) -> Result<Self> {
        let (repo, base) = (&session.site.repo, session.run.request.base);
        let base_tree = repo.tree_of(base)?;
        let paths =
            scope::Rules::of(session, base)?.evidence_only(&repo.changes(base_tree, edited)?);
        let tree =
            repo.edit(edited, paths.iter().map(|path| (path.clone(), Content::From(base_tree))))?;
        let overlay = (!paths.is_empty()).then_some(Overlay { tree: edited, paths });
        Ok(Self {
            base,
            head: session.commit(tree)?,
            tree,
            writer: Writer::Agent,
            overlay,
            reviews: Vec::new(),
        })
    }

    /// What an agent is shown: the patch together with the tests that were written for it.
    pub fn tree_with_tests(&self) -> TreeId {
        self.overlay.as_ref().map_or(self.tree, |overlay| overlay.tree)
    }

    /// What a gate's result depends on. A new commit of the same tree earns a new measurement.
    pub fn identity(&self) -> impl serde::Serialize + Sync {
        (self.base, self.head, self.writer, &self.overlay)
    }
}

impl Made<GateResult> {
    pub fn of_gate(gate: GateResult, round: u32, artifacts: Vec<Artifact>) -> Self {
        Self {
            events: vec![Event::Gate { round, gate: Box::new(gate.clone()) }],
            output: gate,
            artifacts,
        }
    }
}

/// Finds out at no cost whether a patch could be judged at all.
pub async fn preflight(session: &Session<'_>, benches: &mut Benches<'_>) -> Result<Option<Halt>> {
    if let Some(halt) = session.lease.step_checkpoint(PREFLIGHT).await? {
        return Ok(halt);
    }
    let (node, round) = (PREFLIGHT.to_owned(), 1);
    session.write(&[Entry::Event(&Event::NodeStarted { node: node.clone(), round })]).await?;
    let check = async {
        session.engine.lanes.check(session.recipe.lanes())?;
        scope::Rules::of(session, session.run.request.base)?;
        if !session.recipe.runs_tests() {
            return Ok(None);
        }
        let log = session.dir.path().join(RunDir::log_name(PREFLIGHT));
        benches.judge(session.run.request.base)?.preflight(&log).await
    };
    let halt = match check.await {
        Ok(obstacle) => obstacle
            .map(|gate| Halt::new(gate.summary, gate.next_step.as_deref().unwrap_or(Halt::MEND))),
        Err(error) => Some(Halt::new(format!("The run cannot start: {error:#}."), Halt::MEND)),
    };
    let event = match &halt {
        Some(halt) => Event::NodeFailed { node, round, cause: halt.cause.clone() },
        None => Event::NodeFinished {
            node,
            round,
            summary: "the sandbox, the lanes and the base's tests are ready".to_owned(),
        },
    };
    session.write(&[Entry::step(PREFLIGHT, &halt)?, Entry::Event(&event)]).await?;
    Ok(halt)
}

pub async fn scope(session: &Session<'_>, subject: &Subject, round: u32) -> Result<GateResult> {
    let work = async {
        let repo = &session.site.repo;
        let gate = scope::Rules::of(session, subject.base)?.check(
            repo,
            repo.tree_of(subject.base)?,
            subject,
        )?;
        Ok(Made::of_gate(gate, round, Vec::new()))
    };
    session.checkpointed(scope::GATE, round, &subject.identity(), work).await
}

pub async fn verify(
    context: &Context<'_>,
    builtin: Builtin,
    subject: &Subject,
    benches: &mut Benches<'_>,
) -> Result<GateResult> {
    let Context { session, node, round, .. } = *context;
    let work = async {
        let mut gate = run(context, builtin, subject, benches).await.unwrap_or_else(|error| {
            GateResult::new(
                "",
                GateKind::Verifier,
                Outcome::Unmeasured,
                format!("`{}` could not run: {error:#}.", node.name),
            )
            .with_next_step(Halt::MEND)
        });
        // Where the tests are run, nothing weaker can stand in for them.
        if gate.outcome == Outcome::Proves
            && builtin != Builtin::Tests
            && session.recipe.runs_tests()
        {
            gate.outcome = Outcome::Passed;
        }
        Ok(Made::of_gate(
            GateResult { name: node.name.clone(), need: node.need, ..gate },
            round,
            Vec::new(),
        ))
    };
    session.checkpointed(&node.name, round, &subject.identity(), work).await
}

async fn run(
    context: &Context<'_>,
    builtin: Builtin,
    subject: &Subject,
    benches: &mut Benches<'_>,
) -> Result<GateResult> {
    let Session { site, run, dir, .. } = context.session;
    let mut extra_tests = Vec::new();
    if let Some(Overlay { tree, paths }) = &subject.overlay {
        for path in paths {
            extra_tests.extend(site.repo.read(*tree, path)?.map(|content| (path.clone(), content)));
        }
    }
    let change = Change {
        head: subject.tree,
        claim: run.request.claim,
        test_changes: if run.request.accepts_test_changes {
            TestChanges::Accepted
        } else {
            TestChanges::Questioned
        },
        issue: run.request.kickoff.clone(),
        extra_tests,
        blind_tests: Vec::new(),
    };
    let log = dir.path().join(RunDir::log_name(&context.node.name));
    let judge = benches.judge(subject.base)?;
    match builtin {
        Builtin::Tests => Box::pin(tests(judge, &change, &log)).await,
        Builtin::Typecheck => judge.guard(Guard::Typecheck, &change, &log).await,
        Builtin::Lint => judge.guard(Guard::Lint, &change, &log).await,
        Builtin::Metamorphic => judge.metamorphic(&change, &log).await,
    }
}

/// What is delivered lacks the extra tests, so it must also stand without them.
async fn tests(judge: &mut Judge, change: &Change, log: &Path) -> Result<GateResult> {
    if change.extra_tests.is_empty() {
        return judge.tests(change, log).await;
    }
    let alone = judge.tests(&Change { extra_tests: Vec::new(), ..change.clone() }, log).await?;
    if alone.bars_proof() {
        return Ok(alone);
    }
    let mut gate = judge.tests(change, log).await?;
    if let Some(evidence) = &mut gate.evidence {
        evidence.notes.push(UNCOMMITTED_TESTS.to_owned());
    }
    Ok(gate)
}
