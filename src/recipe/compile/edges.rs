//! Reading a workflow's edges into its graph.

use std::collections::HashMap;
use std::sync::Arc;

use super::gates::HUMAN_GATE;
use super::ports::Wiring;
use crate::config::yaml::TextOr;
use crate::recipe::faults::Sheet;
use crate::recipe::written::{Edge, EdgeKind, Workflow};
use crate::recipe::{Condition, Escalation, Graph, NodeId, Retry, Role};
use crate::text::one_line;

pub const DEFAULT_MAX_ROUNDS: u32 = 2;

struct Linker<'a> {
    sheet: &'a Sheet<'a>,
    workflow: &'a Workflow,
    ids: HashMap<&'a str, NodeId>,
}

pub fn link(sheet: &Sheet<'_>, workflow: &Workflow, graph: &mut Graph) {
    let ids = workflow.nodes.iter().map(|node| node.name.as_str()).zip(graph.ids()).collect();
    let linker = Linker { sheet, workflow, ids };
    let edges =
        || workflow.edges.iter().enumerate().map(|(at, edge)| (format!("edges.{at}"), edge));
    let wiring = Wiring::new(sheet, &workflow.nodes);
    for (key, edge) in edges() {
        warn_of_idle_keys(sheet, &key, edge);
        match meaning(edge) {
            EdgeKind::Retries => {}
            EdgeKind::EscalatesTo => linker.escalate(graph, &key, edge),
            _ => linker.order(graph, &wiring, &key, edge),
        }
    }
    wiring.finish(graph);
    linker.refuse_cycles(graph);
    // Many checks go back to one node, so what follows it is worked out once.
    let mut after = HashMap::new();
    for (key, edge) in edges().filter(|(_, edge)| meaning(edge) == EdgeKind::Retries) {
        let Some([checker, target]) = linker.ends(&key, edge) else { continue };
        let later = after.entry(target).or_insert_with(|| graph.follows(target));
        let Edge { from, to, .. } = edge;
        if graph[checker].role.gate_kind().is_none() {
            sheet.error(&key, format!("`{from}` checks nothing, so it cannot retry `{to}`; start the edge at a verifier or a reviewer"));
        } else if !later(checker) || checker == target && !graph[target].role.edits() {
            sheet.error(
                &key,
                format!(
                    "`{from}` retries `{to}`, which does not come before it; add a depends_on edge"
                ),
            );
        }
        let max_rounds = edge.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS);
        let max_rounds =
            max_rounds.min(workflow.max_self_correction_iterations.unwrap_or(u32::MAX));
        graph[checker].retries.push(Retry {
            target,
            max_rounds,
            condition: condition(sheet, &key, edge),
        });
    }
}

fn meaning(edge: &Edge) -> EdgeKind {
    match edge.kind {
        kind @ (EdgeKind::Retries | EdgeKind::EscalatesTo) => kind,
        _ if edge.recursive => EdgeKind::Retries,
        _ => EdgeKind::DependsOn,
    }
}

impl Linker<'_> {
    fn find(&self, key: &str, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied().or_else(|| {
            self.sheet.refuse(key, format!("`{name}` is not a node; declare it under `nodes`"))
        })
    }

    fn ends(&self, key: &str, edge: &Edge) -> Option<[NodeId; 2]> {
        let from = self.find(&format!("{key}.from"), &edge.from);
        let to = self.find(&format!("{key}.to"), &edge.to);
        Some([from?, to?])
    }

    fn order(&self, graph: &mut Graph, wiring: &Wiring<'_>, key: &str, edge: &Edge) {
        let Some([from, to]) = self.ends(key, edge) else { return };
        if matches!(graph[from].role, Role::Rollback) && !graph[to].role.follows_verdict() {
            self.sheet.error(
                key,
                format!(
                    "`{}` cannot follow a rollback, which ends the run; use a `retries` edge",
                    edge.to
                ),
            );
        }
        graph.order(from, to);
        wiring.bind(graph, key, edge, [from, to]);
    }

    fn escalate(&self, graph: &mut Graph, key: &str, edge: &Edge) {
        let Some(from) = self.find(&format!("{key}.from"), &edge.from) else { return };
        if graph[from].role.gate_kind().is_none() {
            self.sheet.warn(
                key,
                format!(
                    "`{}` checks nothing, so this edge serves only a check that has none",
                    edge.from
                ),
            );
        }
        let target = self.ids.get(edge.to.as_str());
        let asks_a_person = target.map_or(edge.to == HUMAN_GATE, |target| {
            self.workflow.nodes[target.index()].gates.iter().any(|gate| gate == HUMAN_GATE)
        });
        graph[from].escalation = if asks_a_person {
            Some(Escalation::Person)
        } else if target.is_some_and(|target| matches!(graph[*target].role, Role::Rollback)) {
            Some(Escalation::Rollback)
        } else {
            let message = format!(
                "a run cannot escalate to `{}`; name a rollback node, or `{HUMAN_GATE}`",
                edge.to
            );
            self.sheet.refuse(&format!("{key}.to"), message)
        };
    }

    fn refuse_cycles(&self, graph: &Graph) {
        for cycle in graph.cycles() {
            let rank = |name: &String| cycle.binary_search(self.ids.get(name.as_str())?).ok();
            let goes_back = |edge: &Edge| {
                meaning(edge) == EdgeKind::DependsOn
                    && rank(&edge.from).zip(rank(&edge.to)).is_some_and(|(from, to)| from >= to)
            };
            let at = self.workflow.edges.iter().position(goes_back).unwrap_or(0);
            let names: Vec<_> = cycle.iter().map(|id| format!("`{}`", graph[*id].name)).collect();
            let message = format!(
                "this edge closes a cycle through {}; remove it, or make it `edge_type: retries`",
                one_line(&names.join(", "), 200)
            );
            self.sheet.error(&format!("edges.{at}"), message);
        }
    }
}

fn condition(sheet: &Sheet<'_>, key: &str, edge: &Edge) -> Option<Arc<Condition>> {
    let Some(TextOr::Map(written)) = &edge.condition else { return None };
    let key = format!("{key}.condition");
    if !written.pointer.starts_with('/') {
        return sheet.refuse(&key, "`pointer` must start with a slash, as in /findings/0/severity");
    }
    match jsonschema::draft7::new(&written.schema) {
        Ok(schema) => Some(Arc::new(Condition {
            pointer: written.pointer.clone(),
            schema,
            is_negated: written.negate,
        })),
        Err(error) => sheet.refuse(
            &key,
            format!("`match` is no JSON Schema ({error}); write one such as {{const: high}}"),
        ),
    }
}

fn warn_of_idle_keys(sheet: &Sheet<'_>, key: &str, edge: &Edge) {
    let warn = |field: &str, message: String| sheet.warn(&format!("{key}.{field}"), message);
    let (kind, meaning) = (edge.kind, meaning(edge));
    if meaning == EdgeKind::DependsOn && kind != meaning {
        warn(
            "edge_type",
            format!("`{kind}` is a deprecated name that only orders; write `depends_on`"),
        );
    }
    if matches!(edge.condition, Some(TextOr::Text(_))) {
        warn(
            "condition",
            "a `condition` that is text has no effect; write {pointer, match}".into(),
        );
    }
    let keys = [
        ("max_rounds", edge.max_rounds.is_some(), EdgeKind::Retries),
        ("condition", matches!(edge.condition, Some(TextOr::Map(_))), EdgeKind::Retries),
        ("recursive", edge.recursive, EdgeKind::Retries),
        ("from_output", edge.from_output.is_some(), EdgeKind::DependsOn),
        ("to_input", edge.to_input.is_some(), EdgeKind::DependsOn),
    ];
    for (field, _, home) in keys.iter().filter(|(_, is_set, home)| *is_set && *home != meaning) {
        warn(field, format!("`{field}` has no effect here; it belongs on a `{home}` edge"));
    }
}
