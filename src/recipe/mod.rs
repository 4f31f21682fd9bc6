//! Recipes: which nodes a run has, in what order, and what happens when a check fails.
//!
//! | Module | Job |
//! |---|---|
//! | `bundle`, `written` | the files, and what they say |
//! | `compile`, `faults` | checking them, and adding the nodes that every recipe gets |
//! | `graph`, `node`, `policy`, `prompt` | the result, which the engine walks |
//! | `amendment`, `judges` | learned changes, and the parts that they must leave alone |

mod amendment;
mod bundle;
mod classify;
mod compile;
mod drawing;
mod faults;
mod graph;
mod judges;
mod node;
mod plan;
mod policy;
mod prompt;
mod written;

use std::cell::RefCell;

use anyhow::Result;

pub use self::amendment::{Amendment, Edition, PROBES};
pub use self::bundle::Bundle;
pub use self::classify::{Class, Classification, Origin, Selection, classify, stems};
pub use self::compile::{CLASS_FILE, WORKFLOW_FILE};
pub use self::drawing::{Drawing, DrawnEdge, DrawnNode, Link};
pub use self::faults::Faults;
pub use self::graph::{Graph, NodeId};
pub use self::node::{
    Ask, Builtin, Check, Condition, Duty, Escalation, Input, Node, NodeType, Port, PortKind, Retry,
    Role, Script, Stage, Voice,
};
pub use self::plan::Plan;
pub use self::policy::{Contract, Policy, Rollback, Terms};
pub use self::prompt::Prompt;
pub use self::written::{Dispatch, Remit, Requirement, Schema, Writes};
use crate::config::Warning;

#[derive(Debug, Clone)]
pub struct Recipe {
    pub name: String,
    pub version: Option<String>,
    pub description: Option<String>,
    pub graph: Graph,
    pub policy: Policy,
    pub contract: Contract,
    pub requirements: Vec<Requirement>,
    pub runs_tests: bool,
    pub bundle: Bundle,
    /// Within the bundle.
    workflow_file: String,
    /// Of the files that any script might read.
    pub helpers_digest: String,
}

impl Recipe {
    /// What runs when no task class matches.
    pub const DEFAULT: &str = "code-fix";
    /// The name recorded for a run that only judges someone's change.
    pub const CERTIFY: &str = "certify";

    /// The error has every fault, a line each.
    pub fn load(
        name: &str,
        bundle: &Bundle,
        stricter: &Terms,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let faults = RefCell::default();
        let recipe = compile::recipe(name, bundle, stricter, &faults);
        faults.take().permit(recipe, warnings)
    }

    /// Like [`Self::load`], for someone who wants the faults themselves.
    pub fn validate(bundle: &Bundle) -> (Option<Self>, Faults) {
        let faults = RefCell::default();
        let recipe = compile::recipe(&bundle.place, bundle, &Terms::default(), &faults);
        (recipe, faults.take().shortened())
    }

    pub fn certify() -> Result<Self> {
        let workflow = "nodes: [{name: tests, type: verifier, verifier_ref: 'builtin:tests'}]";
        let bundle = Bundle::new(Self::CERTIFY, [(WORKFLOW_FILE.to_owned(), workflow.into())]);
        Self::load(Self::CERTIFY, &bundle, &Terms::default(), &mut Vec::new())
    }

    /// Each once.
    /// Those that it cannot do without, which a writer of blind tests is not among.
    pub fn lanes(&self) -> impl Iterator<Item = &str> {
        let needed = self.graph.nodes().filter(|node| !matches!(node.role, Role::TestWriter(..)));
        let lanes = needed.filter_map(|node| Some(node.role.ask()?.lane.as_str()));
        lanes.collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    pub fn has_agents(&self) -> bool {
        self.graph.nodes().any(|node| node.role.ask().is_some() || node.role.edits())
    }

    pub fn children(&self) -> impl Iterator<Item = &str> {
        self.graph.nodes().filter_map(|node| match &node.role {
            Role::Child { recipe, .. } => Some(recipe.as_str()),
            _ => None,
        })
    }

    fn what_proof_lacks(&self) -> Option<&'static str> {
        let can_prove = |node: &Node| match &node.role {
            Role::Check(Check::Builtin(builtin)) => {
                !matches!(builtin, Builtin::Typecheck | Builtin::Lint | Builtin::Plan)
            }
            Role::Check(Check::Scripts { duty, .. }) => {
                *duty == Duty::Proof && node.stage == Stage::Final
            }
            role => matches!(role, Role::Child { .. }),
        };
        if !self.graph.nodes().any(|node| node.role.edits()) {
            return Some("an implementer");
        }
        (!self.graph.nodes().any(can_prove)).then_some("a verifier of the final patch")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_key_of_every_built_in_recipe_has_an_effect() {
        for name in Bundle::built_in_names() {
            let (_, Faults { errors, warnings }) =
                Recipe::validate(&Bundle::built_in(name).unwrap());
            assert_eq!([errors, warnings].concat(), [""; 0]);
        }
    }

    fn any_workflow() -> impl Strategy<Value = String> {
        let kinds = [
            "planner",
            "researcher",
            "implementer",
            "reviewer",
            "verifier",
            "publisher",
            "reflector",
        ];
        let gates = ["", "", "own", "liveness_gate", "deployment_gate"];
        let node = (prop::sample::select(kinds.to_vec()), prop::sample::select(gates.to_vec()));
        let edges = prop::collection::vec((0..6_u8, 0..6_u8), 0..9);
        (prop::collection::vec(node, 6), edges).prop_map(|(nodes, edges)| {
            let nodes = nodes.iter().enumerate().map(|(at, (kind, gate))| {
                format!("{{name: n{at}, type: {kind}, verifier_ref: v.sh, gates: [{gate}]}},")
            });
            let edges = edges.iter().filter(|(a, b)| a != b).map(|(a, b)| {
                format!("{{from: n{}, to: n{}}},", a.min(b), a.max(b))
            });
            format!(
                "{{nodes: [{}], edges: [{}], gates: {{own: {{probes: [v.sh]}}, liveness_gate: {{probes: [v.sh]}}, deployment_gate: {{probes: [v.sh]}}}}}}",
                nodes.collect::<String>(),
                edges.collect::<String>()
            )
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn in_any_graph_every_node_is_reached_and_no_final_check_precedes_an_edit(workflow in any_workflow()) {
            let files = [(WORKFLOW_FILE.to_owned(), workflow.into()), ("v.sh".to_owned(), "true".into())];
            let graph = Recipe::validate(&Bundle::new("r", files)).0.unwrap().graph;
            prop_assert_eq!(graph.in_order().len(), graph.ids().len());
            let is_final = |id: &NodeId| graph[*id].stage == Stage::Final && graph[*id].role.gate_kind().is_some();
            for editor in graph.ids().filter(|id| graph[*id].role.edits()) {
                prop_assert!(graph.ids().filter(is_final).all(|check| graph.leads_to(editor, check)));
            }
        }
    }
}
