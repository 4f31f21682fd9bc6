//! Where a walk stands: what each node is given, and what follows from what it made.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::draft::Draft;
use super::schedule::Schedule;
use crate::engine::nodes::{Answer, Done, Given, Halt, Product, Task, has_failed_variation};
use crate::engine::session::Session;
use crate::engine::subject::Subject;
use crate::recipe::{Check, Node, NodeId, Role, Stage, Writes};
use crate::store::{Carried, Decisions, Question, Revision, Writer};
use crate::text::digest;
use crate::verdict::{GateKind, GateResult, Level, Need, Outcome};
use crate::workspace::{CommitId, TreeId};

pub struct Standing<'a> {
    pub(super) session: &'a Session<'a>,
    /// With its number.
    revision: Option<(i64, Revision)>,
    decisions: Decisions,
    pub(super) schedule: Schedule<'a>,
    pub(super) draft: Draft<'a>,
    pub(super) carried: Carried,
    /// Each gate's latest result, with the tree that it is about.
    pub(super) gates: BTreeMap<NodeId, (TreeId, GateResult)>,
    /// The tree that a verifier has proved in this round.
    proved: Option<TreeId>,
    round: u32,
    /// Further rounds that each node has been given.
    retries: HashMap<NodeId, u32>,
    /// The gates of this round that were not met, each with the nodes that it would go back to.
    objections: BTreeMap<NodeId, Vec<NodeId>>,
    /// What the current round is to mend.
    pub(super) refusals: Arc<[GateResult]>,
    pub(super) questions: Vec<(NodeId, Question)>,
    answers: Vec<Answer>,
    /// The planners that have had their one question.
    have_asked: HashSet<NodeId>,
    is_stopping: bool,
    pub halted: Option<Halt>,
}

impl<'a> Standing<'a> {
    pub fn new(
        session: &'a Session<'a>,
        revision: Option<(i64, Revision)>,
        decisions: Decisions,
    ) -> Result<Self> {
        let earlier = revision.as_ref().map(|(_, revision)| revision);
        let subject =
            earlier.map(|revision| Subject::of(&session.site.repo, revision)).transpose()?;
        let mut draft = Draft::new(session, subject)?;
        if let Some(earlier) = earlier {
            (draft.round, draft.account) = (earlier.rounds.max(1), earlier.account.clone());
        }
        let asked_for = earlier.and_then(|revision| revision.instructions.as_ref()).map(|words| {
            let summary = format!("A maintainer asks for changes: {words}");
            GateResult::new("maintainer", GateKind::Human, Outcome::Failed, summary)
        });
        Ok(Self {
            session,
            schedule: Schedule::new(
                &session.recipe.graph,
                session.engine.sandbox.limits().parallel_nodes,
            ),
            carried: earlier.map(|revision| revision.carried.clone()).unwrap_or_default(),
            round: draft.round + u32::from(asked_for.is_some()),
            refusals: asked_for.into_iter().collect(),
            draft,
            revision,
            decisions,
            gates: BTreeMap::new(),
            proved: None,
            retries: HashMap::new(),
            objections: BTreeMap::new(),
            questions: Vec::new(),
            answers: Vec::new(),
            have_asked: HashSet::new(),
            is_stopping: false,
            halted: None,
        })
    }

    pub fn base(&self) -> CommitId {
        self.draft.base
    }

    /// False where a commit is only judged, so that there is nobody to send findings back to.
    pub fn has_agents(&self) -> bool {
        self.revision.as_ref().is_none_or(|(_, revision)| revision.instructions.is_some())
    }

    pub(super) fn takes_part(&self, node: &Node) -> bool {
        let Some((_, revision)) = &self.revision else { return !node.role.follows_verdict() };
        match &node.role {
            Role::Check(Check::Scope | Check::Contract) => {
                self.has_agents() || revision.writer == Writer::Agent
            }
            // What a sealing node wrote is the measure of the revision, and not a part of it.
            role if role.edits() => self.has_agents() && !node.seals,
            role => role
                .gate_kind()
                .is_some_and(|kind| node.stage == Stage::Final || kind == GateKind::Liveness),
        }
    }

    pub fn pending(&self) -> impl Iterator<Item = &'a Node> {
        let graph = &self.session.recipe.graph;
        let pending = graph.in_order().into_iter().filter(|id| self.schedule.is_pending(*id));
        pending.map(move |id| &graph[id]).filter(|node| self.takes_part(node))
    }

    pub fn start_next(&mut self) -> Result<Option<Task<'a>>> {
        while !self.is_stopping && self.halted.is_none() {
            let Some(id) = self.schedule.start_next() else { break };
            let node = &self.session.recipe.graph[id];
            if self.takes_part(node) && !self.has_nothing_to_write(node) {
                return Task::new(self.session, id, self.round, self.given(id)?).map(Some);
            }
            self.schedule.finish(id);
        }
        Ok(None)
    }

    /// Blind tests are written once, however many rounds follow, and variations only of a reproduction.
    fn has_nothing_to_write(&self, node: &Node) -> bool {
        let Role::TestWriter(_, writes) = node.role else { return false };
        self.carried.blind_tests.contains_key(&node.name)
            || writes == Writes::Variations && self.carried.reproductions().next().is_none()
    }

    /// Only what a node uses, since anything that it is given can make it run again.
    fn given(&mut self, id: NodeId) -> Result<Given> {
        let (graph, revision) = (&self.session.recipe.graph, self.revision.as_ref());
        let node = &graph[id];
        let mut given = Given::of(graph, id, self.draft.tree, &self.carried);
        given.revision = revision.map(|(number, _)| *number);
        if matches!(node.role, Role::TestWriter(..)) {
            given.tree = self.draft.base_tree;
        } else if node.role.gate_kind().is_some() && !node.role.edits() {
            given.subject = self.draft.subject()?;
        } else {
            given.refusals = self.refusals.clone();
        }
        match &node.role {
            Role::Check(Check::Scope) => {
                given.clashes.clone_from(&self.draft.clashes);
                given.clashes.extend(self.draft.broken_seals()?);
            }
            Role::Check(_) => {
                given.is_proof_wanted =
                    node.stage == Stage::Final && self.proved != Some(self.draft.tree);
                given.accepts_test_changes = self.session.run.request.accepts_test_changes
                    || revision.is_some_and(|(_, revision)| revision.accepts_test_changes);
            }
            Role::Reviewer(..) => {
                let reviews = revision
                    .filter(|_| !self.has_agents())
                    .into_iter()
                    .flat_map(|(_, it)| &it.reviews);
                given.earlier_review =
                    reviews.into_iter().find(|review| review.name == node.name).cloned();
                let done = self.gates.iter().filter(|(id, _)| self.schedule.is_done(**id));
                given.evidence = Given::evidence_among(done.map(|(_, (_, gate))| gate));
                given.answers.clone_from(&self.answers);
            }
            _ => {
                given.may_ask =
                    self.session.run.request.lineage.is_none() && !self.have_asked.contains(&id);
                given.answers.clone_from(&self.answers);
            }
        }
        Ok(given)
    }

    pub fn take(&mut self, Done { task, made }: Done<'a>) -> Result<()> {
        let (id, node) = (task.id, task.node);
        self.schedule.finish(id);
        let for_review = node.is_reviewed.then(|| made.account_for_review()).flatten();
        if !node.outputs.is_empty() {
            self.carried.outputs.insert(node.name.clone(), made.outputs);
        }
        self.carried
            .refused_hosts
            .extend(made.dispatches.into_iter().flat_map(|it| it.refused_hosts));
        match made.product {
            Product::Plan(plan) => self.carried.plan = Some(plan),
            Product::Tests(tests) => {
                self.carried.blind_tests.insert(node.name.clone(), tests);
            }
            Product::Halt(_) if matches!(node.role, Role::TestWriter(..)) => {
                self.carried.blind_tests.insert(node.name.clone(), Vec::new());
            }
            Product::Notes(notes) if node.outputs.is_empty() => {
                self.carried.research.insert(node.name.clone(), notes);
            }
            Product::Edit(edit) => self.draft.apply(id, self.round, task.given.tree, edit)?,
            Product::Gate { gate, answer } => self.weigh(id, task.given.tree, *gate, answer),
            Product::Child { edit, gate, approvals } => {
                let tree = edit.as_ref().map_or(task.given.tree, |edit| edit.tree);
                edit.map(|edit| self.draft.apply(id, self.round, task.given.tree, edit))
                    .transpose()?;
                self.carried.approvals = self.carried.approvals.max(approvals);
                self.weigh(id, tree, *gate, None);
            }
            Product::Question(text) => {
                self.have_asked.insert(id);
                self.ask(id, text, true);
            }
            Product::Halt(halt) if node.need == Need::Required => {
                self.halted.get_or_insert(halt);
            }
            Product::Notes(_) | Product::Halt(_) => {}
        }
        if let Some(text) = for_review.filter(|_| self.has_agents()) {
            self.ask(id, text, false);
        }
        Ok(())
    }

    fn ask(&mut self, id: NodeId, text: String, is_planners: bool) {
        let node = self.session.recipe.graph[id].name.clone();
        let mut key =
            digest(format!("{node} {} {} {is_planners} {text}", self.round, self.draft.tree));
        key.truncate(12);
        self.questions.push((id, Question { id: key, node, text, is_review: !is_planners }));
        self.is_stopping = true;
    }

    fn weigh(&mut self, id: NodeId, tree: TreeId, gate: GateResult, answer: Option<Value>) {
        let (recipe, node) = (&self.session.recipe, &self.session.recipe.graph[id]);
        let is_hopeless = gate.kind == GateKind::Scope && !self.draft.clashes.is_empty();
        let mut targets = Vec::new();
        if earns_retry(&gate)
            && !is_hopeless
            && self.has_agents()
            && self.round < recipe.policy.max_rounds
        {
            let answer = answer.unwrap_or_else(|| serde_json::json!(gate));
            let open = node.retries.iter().filter(|retry| {
                self.retries.get(&retry.target).copied().unwrap_or(0) < retry.max_rounds
                    && retry.condition.as_ref().is_none_or(|condition| condition.holds(&answer))
            });
            targets.extend(open.map(|retry| retry.target));
        }
        if gate.bars_proof() || !targets.is_empty() {
            self.objections.insert(id, targets);
            self.is_stopping |= !node.continues_on_fail;
        }
        if has_failed_variation(&gate) {
            self.carried.failed_variation = Some(tree);
        }
        if gate.outcome == Outcome::Proves {
            self.proved = Some(tree);
        }
        self.gates.insert(id, (tree, gate));
    }

    /// Once nothing is running: starts another round, or takes up an answer. False if neither can be.
    pub fn go_on(&mut self) -> bool {
        let has_gone_on = self.schedule.is_idle()
            && self.halted.is_none()
            && if self.objections.is_empty() { self.take_answers() } else { self.retry() };
        self.is_stopping &= !has_gone_on;
        has_gone_on
    }

    /// A round is paid for only if it could clear every objection.
    fn retry(&mut self) -> bool {
        let graph = &self.session.recipe.graph;
        let targets: HashSet<_> = self.objections.values().flatten().copied().collect();
        let again: HashSet<_> =
            targets.iter().flat_map(|target| graph.downstream(*target)).collect();
        if !self.objections.keys().all(|objector| again.contains(objector)) {
            self.questions.clear();
            return false;
        }
        for target in targets {
            *self.retries.entry(target).or_default() += 1;
        }
        let objectors = std::mem::take(&mut self.objections).into_keys();
        self.refusals = objectors.map(|id| self.gates[&id].1.clone()).filter(earns_retry).collect();
        self.questions.retain(|(id, _)| !again.contains(id));
        (self.round, self.proved) = (self.round + 1, None);
        self.schedule.repeat(again);
        // What was asked beside the failure still has to be answered first.
        self.is_stopping = false;
        self.questions.is_empty() || self.take_answers()
    }

    fn take_answers(&mut self) -> bool {
        let had_questions = !self.questions.is_empty();
        while let Some((id, question)) = self.questions.first().cloned() {
            let Some(text) = self.decisions.answer(&question.id) else {
                self.is_stopping = true;
                return false;
            };
            if !question.is_review {
                self.schedule.repeat([id]);
            }
            let text = if text.is_empty() { "Go on as you see fit." } else { text };
            self.answers.push(Answer { question: question.text, text: text.to_owned() });
            self.questions.remove(0);
        }
        had_questions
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
