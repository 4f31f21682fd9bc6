//! The walk through a recipe's graph, with its retries.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::agents::{self, Context, Halt};
use super::answers::Plan;
use super::benches::Benches;
use super::checks::{self, Subject};
use super::session::Session;
use crate::recipe::{Node, Role};
use crate::store::{Judgement, Revision, Writer};
use crate::verdict::{GateResult, Level, Need, Outcome};

/// Judges the run's latest revision if it has one, and otherwise has the agents make a patch.
pub async fn judge(session: &Session<'_>, benches: &mut Benches<'_>) -> Result<Judgement> {
    let mut walk = Walk::new(session);
    match session.lease.store().latest_revision(&session.run.id).await? {
        Some(revision) => walk.take_up(revision).await?,
        None => walk.halted = checks::preflight(session, benches).await?,
    }
    while let Some(node) = walk.next_node() {
        walk.done.insert(&node.name);
        if let Some(gate) = Box::pin(walk.visit(node, benches)).await? {
            walk.weigh(node, gate);
        }
    }
    Ok(walk.into_judgement())
}

struct Walk<'a> {
    session: &'a Session<'a>,
    done: HashSet<&'a str>,
    round: u32,
    /// Further rounds that each node has been given.
    retries: HashMap<&'a str, u32>,
    /// There is nobody to send findings back to.
    is_revision: bool,
    plan: Option<Plan>,
    subject: Option<Subject>,
    account: Option<String>,
    /// What the gates found in `subject`, and the round in which it was made.
    gates: Vec<GateResult>,
    subject_round: u32,
    /// The gate whose findings the current round is to mend.
    refusal: Option<GateResult>,
    /// The gate that ended the walk.
    stopped_by: Option<String>,
    halted: Option<Halt>,
}

impl<'a> Walk<'a> {
    fn new(session: &'a Session<'a>) -> Self {
        Self {
            session,
            done: HashSet::new(),
            round: 1,
            retries: HashMap::new(),
            is_revision: false,
            plan: None,
            subject: None,
            account: None,
            gates: Vec::new(),
            subject_round: 1,
            refusal: None,
            stopped_by: None,
            halted: None,
        }
    }

    async fn take_up(&mut self, revision: Revision) -> Result<()> {
        let subject = Subject::of(&self.session.site.repo, revision)?;
        let earlier = self.session.lease.store().run(&self.session.run.id).await?.judgement;
        if let Some(earlier) = earlier {
            (self.account, self.subject_round) = (earlier.account, earlier.rounds);
        }
        self.round = self.subject_round;
        self.is_revision = true;
        if subject.writer == Writer::Agent {
            let scope = checks::scope(self.session, &subject, self.round).await?;
            self.accept(scope);
        }
        self.subject = Some(subject);
        Ok(())
    }

    fn next_node(&self) -> Option<&'a Node> {
        if self.halted.is_some() || self.stopped_by.is_some() {
            return None;
        }
        let takes_part = |node: &Node| match node.role {
            Role::Planner(_) | Role::Implementer(_) => !self.is_revision,
            Role::Verifier(_) | Role::Reviewer(_) => true,
            Role::Publisher | Role::Rollback => false,
        };
        self.session
            .recipe
            .graph
            .nodes()
            .find(|node| takes_part(node) && !self.done.contains(node.name.as_str()))
    }

    /// Runs one node, and returns the gate that it stands for or that guards it.
    async fn visit(
        &mut self,
        node: &'a Node,
        benches: &mut Benches<'_>,
    ) -> Result<Option<GateResult>> {
        let context = Context {
            session: self.session,
            node,
            round: self.round,
            plan: self.plan.as_ref(),
            subject: self.subject.as_ref(),
            gates: &self.gates,
            refusal: self.refusal.as_ref(),
        };
        match (&node.role, &self.subject) {
            (Role::Planner(prompt), _) => match agents::plan(&context, prompt, benches).await? {
                Ok(plan) => self.plan = Some(plan),
                Err(halt) => self.halted = Some(halt),
            },
            (Role::Implementer(prompt), _) => {
                match agents::implement(&context, prompt, benches).await? {
                    Ok(patch) => {
                        let subject = Subject::from_agent(self.session, patch.tree)?;
                        let scope = checks::scope(self.session, &subject, self.round).await?;
                        (self.subject, self.account, self.subject_round) =
                            (Some(subject), Some(patch.account), self.round);
                        self.gates.clear();
                        return Ok(Some(scope));
                    }
                    Err(halt) => self.halted = Some(halt),
                }
            }
            (Role::Verifier(builtin), Some(subject)) => {
                return checks::verify(&context, *builtin, subject, benches).await.map(Some);
            }
            (Role::Reviewer(prompt), Some(subject)) => {
                return agents::review(&context, prompt, subject, benches).await.map(Some);
            }
            (Role::Verifier(_) | Role::Reviewer(_), None) => {
                self.halted = Some(Halt::new(
                    format!("The recipe runs `{}` before any implementer.", node.name),
                    "Have it depend on one.",
                ));
            }
            (Role::Publisher | Role::Rollback, _) => {}
        }
        Ok(None)
    }

    /// Sends the gate's findings back for another round if they earn one and one is left.
    fn weigh(&mut self, node: &'a Node, gate: GateResult) {
        let graph = &self.session.recipe.graph;
        let retry = graph.retry_after(node).filter(|_| !self.is_revision && earns_retry(&gate));
        let used = |target: &Node| self.retries.get(target.name.as_str()).copied().unwrap_or(0);
        let Some(retry) = retry.filter(|retry| used(retry.target) < retry.max_rounds) else {
            return self.accept(gate);
        };
        *self.retries.entry(&retry.target.name).or_default() += 1;
        self.round += 1;
        for again in graph.downstream(retry.target) {
            self.done.remove(again.name.as_str());
        }
        self.gates.push(gate.clone());
        self.refusal = Some(gate);
    }

    fn accept(&mut self, gate: GateResult) {
        if gate.bars_proof() {
            self.stopped_by = Some(gate.name.clone());
        }
        self.gates.push(gate);
    }

    /// If a later round made no patch, the last patch and what was found in it stand.
    fn into_judgement(mut self) -> Judgement {
        for node in self.session.recipe.graph.nodes() {
            let Some(kind) = node.role.gate_kind() else { continue };
            if node.need == Need::Required && self.gates.iter().all(|gate| gate.name != node.name) {
                let gate = self.not_run(GateResult::new(&node.name, kind, Outcome::Unmeasured, ""));
                self.gates.push(gate);
            }
        }
        let subject = self.subject.as_ref();
        Judgement {
            base: subject.map_or(self.session.run.request.base, |subject| subject.base),
            head: subject.map(|subject| subject.head),
            writer: subject.map_or(Writer::Agent, |subject| subject.writer),
            overlay: subject.and_then(|subject| subject.overlay.clone()),
            gates: self.gates,
            rounds: self.subject_round,
            account: self.account,
            halted: self.halted.map(|halt| halt.cause),
        }
    }

    fn not_run(&self, gate: GateResult) -> GateResult {
        let after = |name: &str| format!("Not run, because `{name}` did not pass.");
        match (&self.stopped_by, &self.refusal, &self.halted) {
            (Some(name), ..) => GateResult { summary: after(name), ..gate },
            // A patch with nothing to prove it is vacuous, whatever the later gates would have said.
            (None, Some(refusal), _) if refusal.outcome == Outcome::Vacuous => {
                GateResult { summary: after(&refusal.name), need: Need::Optional, ..gate }
            }
            (None, Some(refusal), _) => GateResult { summary: after(&refusal.name), ..gate },
            (None, None, Some(halt)) => GateResult {
                summary: halt.cause.clone(),
                next_step: Some(halt.next_step.clone()),
                ..gate
            },
            (None, None, None) => GateResult { summary: "Not run.".to_owned(), ..gate },
        }
    }
}

/// A round costs money, so it takes something for the implementer to act on.
fn earns_retry(gate: &GateResult) -> bool {
    match gate.outcome {
        Outcome::Failed => true,
        Outcome::Vacuous => !gate.is_idle() && !gate.findings.is_empty(),
        // A lesser finding quotes the machine's trouble, which no patch can mend.
        Outcome::Unmeasured => gate.findings.iter().any(|finding| finding.level == Level::Failure),
        Outcome::Proves | Outcome::Passed | Outcome::NotApplicable => false,
    }
}
