//! What a node is given. Its checkpoint holds for as long as this and the node stay the same.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::engine::subject::Subject;
use crate::recipe::{Builtin, Check, Graph, NodeId, Plan, Role, Writes};
use crate::store::{BlindTest, Carried, Output};
use crate::verdict::{Finding, GateKind, GateResult, Need, Verdict};
use crate::workspace::TreeId;

const MAX_EVIDENCE: usize = 50;

#[derive(Serialize)]
pub struct Given {
    /// What an agent finds in its worktree.
    pub tree: TreeId,
    /// What a gate judges. Absent while there is no patch.
    pub subject: Option<Subject>,
    /// Each revision is measured afresh, also if its commit was seen before.
    pub revision: Option<i64>,
    pub plan: Option<Plan>,
    pub research: BTreeMap<String, String>,
    /// For the judge all of them, and for an agent only the reproduction.
    pub blind_tests: Vec<BlindTest>,
    /// This tree, if a hidden variation has failed on it.
    pub failed_variation: Option<TreeId>,
    pub inputs: Vec<Handover>,
    pub answers: Vec<Answer>,
    pub refusals: Arc<[GateResult]>,
    pub clashes: Vec<Finding>,
    pub verdict: Option<Verdict>,
    pub is_proof_wanted: bool,
    pub accepts_test_changes: bool,
    pub may_ask: bool,
    pub earlier_review: Option<GateResult>,
    /// Which gates had finished depends on timing, and is no reason to pay for a review again.
    #[serde(skip)]
    pub evidence: Vec<GateResult>,
}

/// One of a node's inputs, with what its producer left, if anything.
#[derive(Serialize)]
pub struct Handover {
    pub port: String,
    pub producer: String,
    pub need: Need,
    pub output: Option<Output>,
}

#[derive(Clone, Serialize)]
pub struct Answer {
    pub question: String,
    pub text: String,
}

impl Given {
    /// With what earlier nodes left for this one, and nothing else yet.
    pub fn of(graph: &Graph, id: NodeId, tree: TreeId, carried: &Carried) -> Self {
        let node = &graph[id];
        let inputs = node.inputs.iter().map(|input| {
            let producer = graph[input.from].name.clone();
            let mut left = carried.outputs.get(&producer).into_iter().flatten();
            let output = left.find(|output| output.port.name == input.output).cloned();
            Handover { port: input.name.clone(), producer, need: input.need, output }
        });
        let is_blind = matches!(node.role, Role::TestWriter(..));
        let reads = node.role.ask().is_some() && !is_blind || node.role.edits();
        // A plan is no substitute for the research that went into it.
        let with_sources = |parent: NodeId| {
            let is_planner = matches!(graph[parent].role, Role::Planner(_));
            graph.parents(parent).filter(move |_| is_planner).chain([parent])
        };
        let parents = graph
            .parents(id)
            .filter(|_| reads)
            .flat_map(with_sources)
            .map(|parent| &graph[parent].name);
        let research =
            parents.filter_map(|name| Some((name.clone(), carried.research.get(name)?.clone())));
        let uses_plan = match &node.role {
            Role::Check(check) => {
                matches!(check, Check::Builtin(Builtin::Plan) | Check::Scripts { .. })
            }
            Role::Planner(_) | Role::Reviewer(..) | Role::TestWriter(..) => false,
            _ => true,
        };
        let blind_tests = match &node.role {
            Role::Check(Check::Builtin(Builtin::Tests)) => {
                carried.blind_tests.values().flatten().cloned().collect()
            }
            Role::Implementer(_) | Role::TestWriter(_, Writes::Variations) => {
                carried.reproductions().cloned().collect()
            }
            _ => Vec::new(),
        };
        Self {
            tree,
            blind_tests,
            failed_variation: carried.failed_variation.filter(|failed| *failed == tree),
            plan: carried.plan.as_ref().filter(|_| uses_plan).cloned(),
            research: research.collect(),
            inputs: inputs.collect(),
            subject: None,
            revision: None,
            answers: Vec::new(),
            refusals: Arc::default(),
            clashes: Vec::new(),
            verdict: None,
            is_proof_wanted: false,
            accepts_test_changes: false,
            may_ask: false,
            earlier_review: None,
            evidence: Vec::new(),
        }
    }

    /// What ran, without other reviewers' opinions.
    pub fn evidence_among<'a>(gates: impl Iterator<Item = &'a GateResult>) -> Vec<GateResult> {
        let ran = gates.filter(|gate| !gate.is_idle() && gate.kind != GateKind::Reviewer);
        ran.take(MAX_EVIDENCE).cloned().collect()
    }
}
