//! A recipe's nodes, and which waits for which.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::{has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Bfs, Walker};

use super::Node;

/// Sorts as the nodes were declared.
pub type NodeId = NodeIndex;

#[derive(Debug, Clone, Default)]
pub struct Graph(DiGraph<Node, ()>);

impl Graph {
    pub(super) fn add(&mut self, node: Node) -> NodeId {
        self.0.add_node(node)
    }

    pub(super) fn order(&mut self, first: NodeId, then: NodeId) {
        self.0.add_edge(first, then, ());
    }

    pub(super) fn order_all(&mut self, earlier: &[NodeId], later: &[NodeId]) {
        for first in earlier {
            for then in later {
                self.order(*first, *then);
            }
        }
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        self.0.node_indices()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.0.node_weights()
    }

    /// Has a node twice if two edges join it to `node`.
    pub fn parents(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.0.neighbors_directed(node, Incoming)
    }

    pub fn children(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.0.neighbors_directed(node, Outgoing)
    }

    /// `node` and everything that waits for it.
    pub fn downstream(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        Bfs::new(&self.0, node).iter(&self.0)
    }

    /// Tells whether a node is `node` or waits for it, at a bit for each node.
    pub(super) fn follows(&self, node: NodeId) -> impl Fn(NodeId) -> bool + use<> {
        let mut search = Bfs::new(&self.0, node);
        while search.next(&self.0).is_some() {}
        move |other| search.discovered.contains(other.index())
    }

    /// Whether `later` is `node` or waits for it.
    pub fn leads_to(&self, node: NodeId, later: NodeId) -> bool {
        has_path_connecting(&self.0, node, later, None)
    }

    /// Each node after those that it waits for, and otherwise as declared, which petgraph's own
    /// sort does not keep.
    pub fn in_order(&self) -> Vec<NodeId> {
        let mut waits: Vec<_> = self.ids().map(|node| self.parents(node).count()).collect();
        let mut ready: BinaryHeap<_> = self.0.externals(Incoming).map(Reverse).collect();
        let mut order = Vec::new();
        while let Some(Reverse(node)) = ready.pop() {
            order.push(node);
            for next in self.children(node) {
                waits[next.index()] -= 1;
                if waits[next.index()] == 0 {
                    ready.push(Reverse(next));
                }
            }
        }
        order
    }

    /// Groups of nodes that wait for each other.
    pub(super) fn cycles(&self) -> Vec<Vec<NodeId>> {
        let mut groups = kosaraju_scc(&self.0);
        groups.retain(|group| group.len() > 1 || self.0.contains_edge(group[0], group[0]));
        for group in &mut groups {
            group.sort_unstable();
        }
        groups
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.0[node]
    }
}

impl IndexMut<NodeId> for Graph {
    fn index_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.0[node]
    }
}
