//! A recipe's nodes and edges, checked and put in order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use anyhow::Result;
use petgraph::Direction::Incoming;
use petgraph::algo::has_path_connecting;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Bfs, Walker};
use serde::{Deserialize, Serialize};

use super::Node;
use crate::fault::bad_input;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edge {
    from: String,
    to: String,
    #[serde(default, rename = "edge_type")]
    kind: EdgeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_rounds: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EdgeKind {
    #[default]
    DependsOn,
    Retries,
    EscalatesTo,
}

const DEFAULT_MAX_ROUNDS: u32 = 2;

/// Where a checker's findings go, and how many further rounds that node may get in all.
#[derive(Debug, Clone, Copy)]
pub struct Retry<'a> {
    pub target: &'a Node,
    pub max_rounds: u32,
}

#[derive(Debug, Clone)]
pub struct Graph {
    dependencies: DiGraph<Node, ()>,
    by_name: HashMap<String, NodeIndex>,
    order: Vec<NodeIndex>,
    edges: Vec<Edge>,
}

impl Graph {
    pub(super) fn new(file: &str, nodes: Vec<Node>, edges: &[Edge]) -> Result<Self> {
        let mut dependencies = DiGraph::new();
        let mut by_name = HashMap::new();
        for node in nodes {
            let name = node.name.clone();
            if by_name.insert(name.clone(), dependencies.add_node(node)).is_some() {
                return Err(bad_input!("{file}: two nodes are named `{name}`; rename one"));
            }
        }
        let find = |name: &String| {
            by_name
                .get(name)
                .copied()
                .ok_or_else(|| bad_input!("{file}: an edge names `{name}`, which is not a node"))
        };
        let ends = edges
            .iter()
            .map(|edge| Ok((edge, find(&edge.from)?, find(&edge.to)?)))
            .collect::<Result<Vec<_>>>()?;
        let of_kind = |kind| ends.iter().filter(move |(edge, ..)| edge.kind == kind);
        for &(_, from, to) in of_kind(EdgeKind::DependsOn) {
            dependencies.add_edge(from, to, ());
        }
        for &(Edge { from, to, .. }, checker, target) in of_kind(EdgeKind::Retries) {
            if !has_path_connecting(&dependencies, target, checker, None) {
                return Err(bad_input!(
                    "{file}: `{from}` retries `{to}`, which does not come before it; add a depends_on edge"
                ));
            }
        }
        let order = in_order(&dependencies).map_err(|stuck| {
            bad_input!(
                "{file}: `{}` waits on a cycle of depends_on edges; use `retries` to go back",
                dependencies[stuck].name
            )
        })?;
        Ok(Self { dependencies, by_name, order, edges: edges.to_vec() })
    }

    /// Each node comes after those it depends on, and otherwise as declared.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.order.iter().map(|&index| &self.dependencies[index])
    }

    /// `node` and everything that depends on it.
    pub fn downstream(&self, node: &Node) -> impl Iterator<Item = &Node> {
        let reached =
            Bfs::new(&self.dependencies, self.by_name[&node.name]).iter(&self.dependencies);
        reached.map(|index| &self.dependencies[index])
    }

    /// A gate on a node's own work, such as its scope, gets as many rounds as any later check.
    pub fn retry_after(&self, node: &Node) -> Option<Retry<'_>> {
        let own = self
            .edges(EdgeKind::Retries)
            .filter(|edge| edge.from == node.name || edge.to == node.name);
        let retries = own.map(|edge| Retry {
            target: self.node(&edge.to),
            max_rounds: edge.max_rounds.unwrap_or(DEFAULT_MAX_ROUNDS),
        });
        retries.max_by_key(|retry| retry.max_rounds)
    }

    /// Where an unproven run goes: along the edge from `checker`, else along any.
    pub fn escalation_from(&self, checker: Option<&str>) -> Option<&Node> {
        let own =
            self.edges(EdgeKind::EscalatesTo).find(|edge| Some(edge.from.as_str()) == checker);
        own.or_else(|| self.edges(EdgeKind::EscalatesTo).next()).map(|edge| self.node(&edge.to))
    }

    pub fn all_edges(&self) -> &[Edge] {
        &self.edges
    }

    fn edges(&self, kind: EdgeKind) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(move |edge| edge.kind == kind)
    }

    fn node(&self, name: &str) -> &Node {
        &self.dependencies[self.by_name[name]]
    }
}

/// petgraph's own sort does not keep the declared order, which puts cheap checks first.
fn in_order(graph: &DiGraph<Node, ()>) -> Result<Vec<NodeIndex>, NodeIndex> {
    let mut waits: Vec<_> =
        graph.node_indices().map(|node| graph.neighbors_directed(node, Incoming).count()).collect();
    let mut ready: BinaryHeap<_> = graph.externals(Incoming).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for next in graph.neighbors(node) {
            waits[next.index()] -= 1;
            if waits[next.index()] == 0 {
                ready.push(Reverse(next));
            }
        }
    }
    graph.node_indices().find(|node| waits[node.index()] > 0).map_or(Ok(order), Err)
}
