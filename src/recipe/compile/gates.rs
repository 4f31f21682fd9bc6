//! The gates that nodes and task classes name. Each that runs scripts becomes a node.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::Draft;
use super::nodes::{fault_in_name, script};
use crate::recipe::faults::Sheet;
use crate::recipe::written::Gate;
use crate::recipe::{Check, Duty, Node, NodeId, Stage};
use crate::verdict::{GateKind, Need};

pub const HUMAN_GATE: &str = "human_gate";

/// A gate's name, and where it was written.
pub struct Mention<'a> {
    pub sheet: &'a Sheet<'a>,
    pub key: String,
    pub name: &'a str,
    /// Absent for a gate on the whole run.
    pub node: Option<NodeId>,
}

#[derive(Default)]
pub struct Gates {
    /// Those of the seven that were named.
    pub named: BTreeSet<GateKind>,
    /// Comes after everything else, so it is added last.
    pub deployment: Option<Node>,
}

/// `sheet` is the workflow's. A gate that it defines and nothing names is on the whole run.
pub fn place<'a>(draft: &mut Draft<'a>, sheet: &'a Sheet<'a>, defaults: Vec<Mention<'a>>) -> Gates {
    let workflow = draft.workflow;
    let on_nodes = workflow.nodes.iter().zip(draft.graph.ids()).flat_map(|(node, id)| {
        node.gates.iter().enumerate().map(move |(at, name)| {
            let key = format!("nodes.{}.gates.{at}", id.index());
            Mention { sheet, key, name, node: Some(id) }
        })
    });
    let mut mentions: BTreeMap<_, _> =
        (on_nodes.chain(defaults)).map(|mention| ((mention.name, mention.node), mention)).collect();
    for name in workflow.gates.keys() {
        if mentions.keys().all(|(mentioned, _)| mentioned != name) {
            let key = format!("gates.{name}");
            mentions.insert((name, None), Mention { sheet, key, name, node: None });
        }
    }

    let mut gates = Gates::default();
    for mention in mentions.values() {
        let kind = mention.name.parse().ok();
        let is_new = kind.is_none_or(|kind| gates.named.insert(kind));
        let probes = |duty| probes(draft, sheet, mention, duty);
        match kind {
            Some(GateKind::Deployment) if is_new => gates.deployment = probes(Duty::Deployment),
            Some(GateKind::Liveness) => {
                let Some(gate) = probes(Duty::Liveness) else { continue };
                put_before(draft, Node { stage: Stage::Interim, ..gate }, mention.node);
            }
            None => {
                let Some(gate) = probes(Duty::Guard) else { continue };
                put_after(draft, gate, mention.node);
            }
            Some(kind) if is_new && workflow.gates.contains_key(mention.name) => {
                sheet.warn(
                    &format!("gates.{kind}"),
                    format!("`{kind}` has no settings, so these have no effect"),
                );
            }
            Some(_) => {}
        }
    }
    gates
}

/// A gate of the user's own is defined under `gates`, or is a script in `gates/`, or is a path.
fn probes(draft: &Draft<'_>, sheet: &Sheet<'_>, mention: &Mention<'_>, duty: Duty) -> Option<Node> {
    let Mention { key, name, .. } = mention;
    let undefined = Gate::default();
    let gate = draft.workflow.gates.get(*name).unwrap_or(&undefined);
    let mut scripts = Vec::new();
    for (at, probe) in gate.probes.iter().enumerate() {
        scripts.push(script(sheet, &format!("gates.{name}.probes.{at}"), probe)?);
    }
    if scripts.is_empty() {
        let mut paths = sheet.bundle.files().map(|(path, _)| path);
        let in_gates = paths.find(|path| path.starts_with("gates/") && stem(path) == *name);
        match in_gates.or(name.contains('/').then_some(name)) {
            Some(path) => scripts.push(script(mention.sheet, key, path)?),
            None if duty != Duty::Guard => {
                if draft.workflow.gates.contains_key(*name) {
                    sheet.warn(
                        &format!("gates.{name}"),
                        format!("`{name}` has no `probes`, so it has no effect"),
                    );
                }
                return None;
            }
            None => {
                let message = format!(
                    "there is no gate `{name}`; write gates/{name}.sh, or name one of {}",
                    <GateKind as strum::VariantNames>::VARIANTS.join(", ")
                );
                return mention.sheet.refuse(key, message);
            }
        }
    }
    let name = if duty == Duty::Guard { stem(name) } else { name.trim_end_matches("_gate") };
    if let Some(fault) = fault_in_name(name) {
        return mention.sheet.refuse(key, fault);
    }
    let node =
        draft.check(name, Check::Scripts { scripts, duty, has_network: duty != Duty::Guard });
    Some(Node {
        need: if gate.optional { Need::Optional } else { Need::Required },
        continues_on_fail: gate.continue_on_fail.unwrap_or(node.continues_on_fail),
        time_limit: gate.timeout.map(|timeout| timeout.0),
        ..node
    })
}

/// A file's name, less its directory and ending.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.split('.').next().unwrap_or(name)
}

fn put_before(draft: &mut Draft<'_>, gate: Node, node: Option<NodeId>) {
    let guarded: Vec<_> = node.map_or_else(|| draft.graph.ids().collect(), |node| vec![node]);
    let earlier: Vec<_> = node.iter().flat_map(|node| draft.graph.parents(*node)).collect();
    let gate = draft.add(gate);
    draft.graph.order_all(&earlier, &[gate]);
    draft.graph.order_all(&[gate], &guarded);
}

/// With no node to follow, it is one more check of the final patch.
fn put_after(draft: &mut Draft<'_>, gate: Node, node: Option<NodeId>) {
    let gate = draft.add(gate);
    let Some(node) = node else { return };
    let later = draft.graph.children(node).filter(|child| draft.is_written(*child));
    let later: Vec<_> = later.collect();
    draft.graph.order_all(&[gate], &later);
    draft.graph.order(node, gate);
}
