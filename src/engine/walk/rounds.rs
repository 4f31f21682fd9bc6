//! What stops a walk, and what lets it go on: objections and their retries, questions and their answers.

use std::collections::HashSet;

use serde_json::Value;

use super::standing::Standing;
use crate::engine::nodes::Answer;
use crate::recipe::{Builtin, NodeId, Role};
use crate::store::Question;
use crate::text::digest;
use crate::verdict::{GateKind, GateResult, Level, Obstacle, Outcome};
use crate::workspace::TreeId;

impl Standing<'_> {
    pub fn ask(&mut self, id: NodeId, text: String) {
        let node = self.session.recipe.graph[id].name.clone();
        let is_review = !self.have_asked.contains(&id) || self.carried.finished.contains(&node);
        let mut key = digest(format!("{node} {} {} {text}", self.round, self.draft.tree));
        key.truncate(12);
        self.questions.push((id, Question { id: key, node, text, is_review }));
        self.is_stopping = true;
    }

    pub fn weigh(&mut self, id: NodeId, tree: TreeId, gate: GateResult, answer: Option<Value>) {
        let (recipe, node) = (&self.session.recipe, &self.session.recipe.graph[id]);
        let gate = self.unless_a_fluke(id, tree, gate);
        let is_hopeless = gate.kind == GateKind::Scope && !self.draft.claims.clashes.is_empty();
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
        if gate.obstacle == Some(Obstacle::FailedVariation) {
            self.carried.failed_variation = Some(tree);
        }
        if gate.outcome == Outcome::Proves {
            self.proved = Some(tree);
        }
        self.gates.insert(id, (tree, gate));
    }

    /// Another round is no second throw of the dice: what failed on a tree cannot pass on it later.
    fn unless_a_fluke(&mut self, id: NodeId, tree: TreeId, gate: GateResult) -> GateResult {
        let node = &self.session.recipe.graph[id];
        let sees_only_the_tree = matches!(node.role, Role::Check(_))
            && node.inputs.is_empty()
            && node.role.builtin() != Some(Builtin::Plan);
        if gate.outcome == Outcome::Failed && sees_only_the_tree {
            self.failures.insert((id, tree));
        } else if matches!(gate.outcome, Outcome::Passed | Outcome::Proves)
            && self.failures.contains(&(id, tree))
        {
            let summary = format!(
                "`{}` failed on this very tree in an earlier round, and passes now.",
                node.name
            );
            return GateResult { outcome: Outcome::Unmeasured, summary, ..gate }
                .with_next_step("Make it deterministic.");
        }
        gate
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
