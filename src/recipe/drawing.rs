//! A recipe's graph, for people and for `plan.json`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Check, Duty, Escalation, Graph, NodeId, Role, Voice};

/// The graph as it will be walked, with the nodes that its author did not have to write.
#[derive(Debug, Serialize)]
pub struct Drawing<'a> {
    pub nodes: Vec<DrawnNode<'a>>,
    pub edges: Vec<DrawnEdge<'a>>,
}

#[derive(Debug, Serialize)]
pub struct DrawnNode<'a> {
    pub name: &'a str,
    #[serde(rename = "type")]
    pub kind: String,
    /// The lane, script or recipe that does its work.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<&'a str>,
}

#[derive(Debug, Serialize)]
pub struct DrawnEdge<'a> {
    pub from: &'a str,
    pub to: &'a str,
    #[serde(flatten)]
    pub link: Link,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(tag = "edge_type", rename_all = "snake_case")]
pub enum Link {
    DependsOn,
    Retries { max_rounds: u32 },
    EscalatesTo,
}

impl Graph {
    pub fn drawing(&self) -> Drawing<'_> {
        let rollback = self.nodes().find(|node| matches!(node.role, Role::Rollback));
        let mut order = self.in_order();
        order.sort_by_key(|id| self[*id].role.follows_verdict());
        let mut drawing = Drawing { nodes: Vec::new(), edges: Vec::new() };
        for id in order {
            let (node, name) = (&self[id], |id: NodeId| self[id].name.as_str());
            let (kind, by) = describe(&node.role);
            drawing.nodes.push(DrawnNode {
                name: &node.name,
                kind,
                by,
                description: node.description.as_deref(),
            });
            let mut draw = |from, to, link| drawing.edges.push(DrawnEdge { from, to, link });
            for parent in self.parents(id).collect::<BTreeSet<_>>() {
                draw(name(parent), &node.name, Link::DependsOn);
            }
            for retry in &node.retries {
                draw(
                    &node.name,
                    name(retry.target),
                    Link::Retries { max_rounds: retry.max_rounds },
                );
            }
            match node.escalation.map(|escalation| (escalation, rollback)) {
                Some((Escalation::Rollback, Some(to))) => {
                    draw(&node.name, &to.name, Link::EscalatesTo);
                }
                Some(_) => draw(&node.name, "human_gate", Link::EscalatesTo),
                None => {}
            }
        }
        drawing
    }
}

fn describe(role: &Role) -> (String, String) {
    let paths =
        || role.scripts().iter().map(|script| script.path.as_str()).collect::<Vec<_>>().join(", ");
    let (kind, by) = match role {
        Role::Reviewer(ask, Voice::Advice) => ("eval", format!("lane {}", ask.lane)),
        Role::Planner(ask)
        | Role::Researcher(ask)
        | Role::TestWriter(ask, _)
        | Role::Implementer(ask)
        | Role::Reviewer(ask, Voice::Veto)
        | Role::Reflector(ask) => return (ask.part.to_string(), format!("lane {}", ask.lane)),
        Role::Check(Check::Scope | Check::Contract) => ("gate", String::new()),
        Role::Check(Check::Builtin(builtin)) => ("verifier", format!("builtin:{builtin}")),
        Role::Check(Check::Scripts { duty: Duty::Proof, .. }) => ("verifier", paths()),
        Role::Check(Check::Scripts { .. }) => ("gate", paths()),
        Role::Child { recipe, .. } => ("subgraph", format!("recipe {recipe}")),
        Role::Publisher => ("publisher", String::new()),
        Role::Rollback => ("rollback", String::new()),
    };
    (kind.to_owned(), by)
}

impl Drawing<'_> {
    /// Names are prefixed, because Mermaid reserves words such as `end`.
    pub fn mermaid(&self) -> String {
        let id = |name: &str| match name {
            "human_gate" => name.to_owned(),
            _ => format!("n_{}", name.replace('-', "__")),
        };
        let nodes = self
            .nodes
            .iter()
            .map(|DrawnNode { name, kind, .. }| format!("    {}[\"{name} ({kind})\"]", id(name)));
        let edges = self.edges.iter().map(|DrawnEdge { from, to, link }| {
            let arrow = match link {
                Link::DependsOn => "-->".to_owned(),
                Link::Retries { max_rounds } => format!("-. \"retries, {max_rounds} rounds\" .->"),
                Link::EscalatesTo => "== escalates ==>".to_owned(),
            };
            format!("    {} {arrow} {}", id(from), id(to))
        });
        ["flowchart TD".to_owned()]
            .into_iter()
            .chain(nodes)
            .chain(edges)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
