//! What every recipe gets without asking, so that the patch that is delivered is the one that was judged.

use std::collections::{BTreeSet, HashMap};

use super::draft::Draft;
use super::edges::DEFAULT_MAX_ROUNDS;
use super::gates::stem;
use super::nodes::{fault_in_name, verifier};
use crate::recipe::bundle::inner_path;
use crate::recipe::faults::Sheet;
use crate::recipe::written::FailurePolicy;
use crate::recipe::{Builtin, Check, Contract, Graph, Node, NodeId, Retry, Role, Stage};
use crate::verdict::{GateKind, Need};

/// Makes each of the contract's verifiers a required node, and returns those that were written.
pub fn success_verifiers(
    draft: &mut Draft<'_>,
    sheet: &Sheet<'_>,
    named: &[String],
) -> Vec<NodeId> {
    let without_ending =
        |path: &str| path.rsplit_once('.').map_or(path, |(rest, _)| rest).to_owned();
    let mut by_script = HashMap::<_, Vec<_>>::new();
    for (node, id) in draft.workflow.nodes.iter().zip(draft.graph.ids()) {
        if let (Role::Check(_), Some(script)) =
            (&draft.graph[id].role, node.verifier_ref.as_deref().and_then(inner_path))
        {
            for name in [without_ending(&script), script, node.name.clone()] {
                by_script.entry(name).or_default().push(id);
            }
        }
    }
    let nodes_for = |named: &str| {
        let script = inner_path(named)?;
        // A script is sometimes named by an ending that it no longer has.
        let is_gone = sheet.bundle.get(&script).is_none();
        by_script
            .get(&script)
            .or_else(|| by_script.get(&without_ending(&script)).filter(|_| is_gone))
    };
    let mut written = Vec::new();
    for (at, named) in named.iter().enumerate() {
        let key = format!("success_verifiers.{at}");
        if let Some(nodes) = nodes_for(named) {
            written.extend(nodes);
            for id in nodes {
                let node = &mut draft.graph[*id];
                if std::mem::replace(&mut node.need, Need::Required) == Need::Optional {
                    sheet.warn(
                        &key,
                        format!(
                            "this makes `{}` required, so its `optional` has no effect",
                            node.name
                        ),
                    );
                }
            }
        } else if let Some(check) = verifier(sheet, &key, named, false) {
            let name = stem(named.trim_start_matches("builtin:"));
            draft.add(
                draft.check(if fault_in_name(name).is_none() { name } else { "verifier" }, check),
            );
        }
    }
    written
}

/// A plan's commands are run, wherever there is a plan. A model wrote them, so one that cannot run
/// is no reason to withhold a proof.
pub fn plan_checks(draft: &mut Draft<'_>) {
    let planners = draft.ids_where(|node| matches!(node.role, Role::Planner(_)));
    let is_placed = |node: &Node| node.role.builtin() == Some(Builtin::Plan);
    let has_patch = draft.graph.nodes().any(|node| node.role.edits());
    if has_patch && !planners.is_empty() && !draft.graph.nodes().any(is_placed) {
        let node = draft.check("plan", Check::Builtin(Builtin::Plan));
        let checks = draft.add(Node { need: Need::Optional, ..node });
        draft.graph.order_all(&planners, &[checks]);
    }
}

/// Holds every final check back until the patch is whole and within its scope and contract. A
/// verifier that saw only part of the patch gets a second node there.
pub fn final_checks(draft: &mut Draft<'_>, contract: &Contract, must_hold: &[NodeId]) {
    let editors = draft.ids_where(|node| node.role.edits());
    if editors.is_empty() {
        return;
    }
    let (order, after_editors) = (draft.graph.in_order(), nearest_editors(&draft.graph));
    let mut precedes_editor = vec![false; order.len()];
    let mut finals = Vec::new();
    for id in order.into_iter().rev() {
        let graph = &mut draft.graph;
        precedes_editor[id.index()] = graph
            .children(id)
            .any(|child| graph[child].role.edits() || precedes_editor[child.index()]);
        let node = &mut graph[id];
        if node.role.gate_kind().is_none() || node.stage == Stage::Interim {
            continue;
        }
        if !node.role.edits() && !precedes_editor[id.index()] {
            finals.push(id);
            continue;
        }
        let again = Node { name: format!("{}-final", node.name), ..node.clone() };
        node.stage = Stage::Interim;
        let is_waived =
            draft.is_written(id) && draft.workflow.nodes[id.index()].recheck == Some(false);
        let saw_a_patch = !after_editors[id.index()].is_empty();
        if matches!(again.role, Role::Check(_))
            && (must_hold.contains(&id) || saw_a_patch && !is_waived)
        {
            let again = draft.add(Node {
                retries: Vec::new(),
                outputs: Vec::new(),
                is_reviewed: false,
                ..again
            });
            draft.graph.order(id, again);
            finals.push(again);
        }
    }

    let mut barrier =
        draft.add(Node { continues_on_fail: false, ..draft.check("scope", Check::Scope) });
    draft.graph.order_all(&editors, &[barrier]);
    if contract.has_terms() {
        let terms = draft.add(draft.check("contract", Check::Contract));
        draft.graph.order(std::mem::replace(&mut barrier, terms), terms);
    }
    draft.graph.order_all(&[barrier], &finals);
}

/// A check that the author did not write goes back as often as any that they did. With no such edge
/// at all, the contract's policy decides for every check.
pub fn retries(draft: &mut Draft<'_>, policy: Option<FailurePolicy>) {
    let written =
        draft.graph.nodes().flat_map(|node| &node.retries).map(|retry| retry.max_rounds).max();
    let by_policy = (policy == Some(FailurePolicy::RequestChanges))
        .then(|| draft.workflow.max_self_correction_iterations.unwrap_or(DEFAULT_MAX_ROUNDS));
    let Some(max_rounds) = written.or(by_policy) else { return };
    for (id, editors) in draft.graph.ids().zip(nearest_editors(&draft.graph)) {
        let role = &draft.graph[id].role;
        let judges_edits =
            !role.edits() && role.gate_kind().is_some_and(|kind| kind != GateKind::Liveness);
        if judges_edits && (written.is_none() || !draft.is_written(id)) {
            // What is sealed is the measure of the others' work, so it is theirs to mend.
            let (sealing, others): (Vec<_>, _) =
                editors.into_iter().partition(|it| draft.graph[*it].seals);
            let retry = |target| Retry { target, max_rounds, condition: None };
            draft.graph[id].retries =
                if others.is_empty() { sealing } else { others }.into_iter().map(retry).collect();
        }
    }
}

pub fn last(draft: &mut Draft<'_>, node: Node) {
    let (others, last) = (draft.graph.ids(), draft.add(node));
    for other in others {
        if draft.graph.children(other).next().is_none() {
            draft.graph.order(other, last);
        }
    }
}

/// For each node, the editing nodes that it follows with no other such between.
fn nearest_editors(graph: &Graph) -> Vec<BTreeSet<NodeId>> {
    let mut nearest = vec![BTreeSet::new(); graph.ids().len()];
    for id in graph.in_order() {
        let mut found = BTreeSet::new();
        for parent in graph.parents(id) {
            if graph[parent].role.edits() {
                found.insert(parent);
            } else {
                found.extend(&nearest[parent.index()]);
            }
        }
        nearest[id.index()] = found;
    }
    nearest
}
