//! Adding up a finished walk: what was found of the final patch, and what was never measured.

use std::collections::HashSet;

use anyhow::Result;

use super::standing::Standing;
use crate::engine::nodes::Halt;
use crate::engine::subject::Subject;
use crate::recipe::{Node, NodeId, Stage};
use crate::store::{Carried, Judgement, Writer};
use crate::verdict::{self, GateKind, GateResult, Need, Outcome, Verdict};

/// Stands for the nodes that are no gates, when one of them could not finish.
const COMPLETION: &str = "completion";

impl Standing<'_> {
    /// If a later round made no patch, the last patch and what was found in it stand.
    pub fn into_judgement(mut self, spent_usd: f64) -> Result<Judgement> {
        let graph = &self.session.recipe.graph;
        let subject = self.draft.subject()?;
        let mut order = graph.in_order();
        order.retain(|id| self.takes_part(&graph[*id]));
        let results: Vec<_> =
            order.iter().map(|id| self.result_of(*id, subject.as_ref())).collect();
        let mut gates = self.standing_from_earlier();
        gates.extend(results.iter().flatten().cloned());

        let not_run = self.why_not_run(&gates);
        for (id, _) in order.iter().zip(&results).filter(|(_, result)| result.is_none()) {
            let node = &graph[*id];
            if let Some(kind) = node.role.gate_kind().filter(|_| node.need == Need::Required) {
                gates.push(GateResult { name: node.name.clone(), kind, ..not_run.clone() });
            }
        }
        let is_unfinished = self.halted.is_some() || !self.questions.is_empty();
        let verdict = verdict::decide(&gates);
        if is_unfinished
            && (verdict == Verdict::Proven
                || verdict == Verdict::Vacuous && not_run.need == Need::Required)
        {
            gates.push(self.why_not_run(&[]));
        }
        if self.has_agents() {
            let is_interim = |node: &&Node| {
                node.stage == Stage::Interim && node.role.gate_kind() != Some(GateKind::Liveness)
            };
            let names: HashSet<_> = graph
                .nodes()
                .filter(is_interim)
                .map(|node| node.name.as_str())
                .chain([COMPLETION])
                .collect();
            self.carried.interim = gates
                .iter()
                .filter(|gate| names.contains(gate.name.as_str()))
                .map(as_guard)
                .collect();
            let has_unfinished_editor = order.iter().any(|id| {
                graph[*id].role.edits()
                    && !self.draft.editors.contains(id)
                    && graph[*id].need == Need::Required
            });
            if has_unfinished_editor && self.carried.interim.iter().all(|gate| !gate.bars_proof()) {
                let summary = "The agents did not finish their work on this patch.";
                self.carried.interim.push(GateResult::new(
                    COMPLETION,
                    GateKind::Verifier,
                    Outcome::Unmeasured,
                    summary,
                ));
            }
        }
        self.add_named_gates(&mut gates, spent_usd);

        let question = self.questions.into_iter().next().filter(|_| self.halted.is_none());
        Ok(Judgement {
            base: self.draft.base,
            head: subject.as_ref().map(|subject| subject.head),
            writer: subject.as_ref().map_or(Writer::Agent, |subject| subject.writer),
            overlay: subject.and_then(|subject| subject.overlay),
            gates,
            rounds: self.draft.round,
            account: self.draft.account,
            halted: self.halted.map(|halt| halt.cause),
            question: question.map(|(_, question)| question),
            carried: Carried { claims: self.draft.claims, ..self.carried },
        })
    }

    /// Judging the agents' commit again does not undo what was found on the way to it.
    fn standing_from_earlier(&self) -> Vec<GateResult> {
        let is_agents = self.revision.as_ref().is_some_and(|(_, it)| it.writer == Writer::Agent);
        if is_agents && !self.has_agents() { self.carried.interim.clone() } else { Vec::new() }
    }

    /// A result about another tree than the final one counts only for an interim check, and proves nothing.
    fn result_of(&self, id: NodeId, subject: Option<&Subject>) -> Option<GateResult> {
        let (tree, gate) = self.gates.get(&id)?;
        let node = &self.session.recipe.graph[id];
        // A child judged its whole tree, with any tests that the scope now keeps out of the commit.
        let is_cut = node.role.edits() && subject.is_none_or(|subject| subject.tree != *tree);
        if *tree == self.draft.tree && !(is_cut && gate.outcome == Outcome::Proves) {
            return Some(gate.clone());
        }
        let summary = format!("At an earlier step: {}", gate.summary);
        let is_interim = node.stage == Stage::Interim;
        is_interim.then(|| GateResult { summary, ..as_guard(gate) })
    }

    fn why_not_run(&self, gates: &[GateResult]) -> GateResult {
        let because = |summary: String| {
            GateResult::new(COMPLETION, GateKind::Verifier, Outcome::Unmeasured, summary)
        };
        let after =
            |gate: &GateResult| because(format!("Not run, because `{}` did not pass.", gate.name));
        let is_hollow =
            |gate: &&GateResult| gate.outcome == Outcome::Vacuous && self.refusals.contains(gate);
        if let Some(blocker) = gates.iter().find(|gate| gate.bars_proof()) {
            after(blocker)
        } else if let Some(hollow) = gates.iter().find(is_hollow) {
            // A patch with nothing to prove it is vacuous, whatever the later gates would have said.
            GateResult { need: Need::Optional, ..after(hollow) }
        } else if let Some(Halt { cause, next_step, .. }) = &self.halted {
            because(cause.clone()).with_next_step(next_step)
        } else if let Some((_, question)) = self.questions.first() {
            because(format!("The run waits for an answer to `{}`.", question.node))
        } else {
            because("Not run.".to_owned())
        }
    }

    /// The budget always binds, and is listed if it stopped the run. Any gate that the recipe names is listed.
    fn add_named_gates(&self, gates: &mut Vec<GateResult>, spent_usd: f64) {
        let gate = |kind: GateKind, outcome, summary: &str| {
            GateResult::new(kind.short_name(), kind, outcome, summary)
        };
        let (named, ceiling) = (&self.session.recipe.policy.named_gates, self.session.ceiling.usd);
        if let Some(halt) = self.halted.as_ref().filter(|halt| halt.is_over_budget) {
            // Beside a result that stands, the stop takes nothing away from the verdict.
            let need = if verdict::decide(gates) == Verdict::Unverified {
                Need::Required
            } else {
                Need::Optional
            };
            gates.push(GateResult {
                need,
                ..gate(GateKind::Budget, Outcome::Unmeasured, &halt.cause)
                    .with_next_step(&halt.next_step)
            });
        } else if named.contains(&GateKind::Budget) {
            gates.push(gate(
                GateKind::Budget,
                Outcome::Passed,
                &format!("${spent_usd:.2} of ${ceiling:.2} is spent."),
            ));
        }
        for kind in named.iter().filter(|kind| **kind != GateKind::Human) {
            if gates.iter().all(|gate| gate.kind != *kind) {
                gates.push(gate(
                    *kind,
                    Outcome::NotApplicable,
                    "The recipe gives it nothing to check.",
                ));
            }
        }
    }
}

fn as_guard(gate: &GateResult) -> GateResult {
    let outcome = if gate.outcome == Outcome::Proves { Outcome::Passed } else { gate.outcome };
    GateResult { outcome, evidence: None, ..gate.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_about_an_earlier_tree_can_refute_but_not_prove() {
        for (outcome, wanted) in
            [(Outcome::Proves, Verdict::Vacuous), (Outcome::Failed, Verdict::Refuted)]
        {
            let earlier = GateResult::new("child", GateKind::Verifier, outcome, "why");
            assert_eq!(verdict::decide(&[as_guard(&earlier)]), wanted);
        }
    }
}
