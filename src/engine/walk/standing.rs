//! Where a walk stands: what each node is given, and what is kept of what it made.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::draft::Draft;
use super::schedule::Schedule;
use crate::engine::nodes::{Answer, Done, Given, Halt, Product, Task};
use crate::engine::session::Session;
use crate::engine::subject::Subject;
use crate::recipe::{Check, Node, NodeId, Role, Stage, Writes};
use crate::store::{Carried, Decisions, Question, Revision, Writer};
use crate::verdict::{GateKind, GateResult, Need, Outcome};
use crate::workspace::{CommitId, TreeId};

pub struct Standing<'a> {
    pub session: &'a Session<'a>,
    /// With its number.
    pub revision: Option<(i64, Revision)>,
    pub decisions: Decisions,
    pub schedule: Schedule<'a>,
    pub draft: Draft<'a>,
    pub carried: Carried,
    /// Each gate's latest result, with the tree that it is about.
    pub gates: BTreeMap<NodeId, (TreeId, GateResult)>,
    pub failures: HashSet<(NodeId, TreeId)>,
    /// The tree that a verifier has proved in this round.
    pub proved: Option<TreeId>,
    pub round: u32,
    /// Further rounds that each node has been given.
    pub retries: HashMap<NodeId, u32>,
    /// The gates of this round that were not met, each with the nodes that it would go back to.
    pub objections: BTreeMap<NodeId, Vec<NodeId>>,
    /// What the current round is to mend.
    pub refusals: Arc<[GateResult]>,
    pub questions: Vec<(NodeId, Question)>,
    pub answers: Vec<Answer>,
    /// The planners that have had their one question.
    pub have_asked: HashSet<NodeId>,
    pub is_stopping: bool,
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
            draft.claims = earlier.carried.claims.clone();
            // The nodes that clashed are about to see each other's work.
            draft.claims.clashes.retain(|_| earlier.instructions.is_none());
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
            carried: earlier.map_or_default(|revision| revision.carried.clone()),
            round: draft.round + u32::from(asked_for.is_some()),
            refusals: asked_for.into_iter().collect(),
            draft,
            revision,
            decisions,
            gates: BTreeMap::new(),
            failures: HashSet::new(),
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

    pub fn takes_part(&self, node: &Node) -> bool {
        let Some((_, revision)) = &self.revision else { return !node.role.follows_verdict() };
        match &node.role {
            Role::Check(Check::Scope | Check::Contract) => {
                self.has_agents() || revision.writer == Writer::Agent
            }
            // What a sealing node wrote is the measure of the revision, and not a part of it.
            role if role.edits() => {
                self.has_agents()
                    && revision.carried.claims.seals.values().all(|owner| *owner != node.name)
            }
            role if self.has_agents() => {
                !role.follows_verdict() && !revision.carried.finished.contains(&node.name)
            }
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
                given.clashes.clone_from(&self.draft.claims.clashes);
                given.clashes.extend(self.draft.trespasses()?);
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
        if matches!(made.product, Product::Plan(_) | Product::Notes(_)) {
            self.carried.finished.insert(node.name.clone());
        }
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
                self.ask(id, text);
            }
            Product::Halt(halt) if node.need == Need::Required => {
                self.halted.get_or_insert(halt);
            }
            Product::Notes(_) | Product::Halt(_) => {}
        }
        if let Some(text) = for_review.filter(|_| self.has_agents()) {
            self.ask(id, text);
        }
        Ok(())
    }
}
