//! A graph to which nodes are still being added that its author did not write.

use std::collections::HashSet;

use crate::recipe::written::Workflow;
use crate::recipe::{Check, Graph, Node, NodeId, Role};

pub struct Draft<'a> {
    pub graph: Graph,
    pub workflow: &'a Workflow,
    names: HashSet<String>,
}

impl<'a> Draft<'a> {
    pub fn new(graph: Graph, workflow: &'a Workflow) -> Self {
        let names = graph.nodes().map(|node| node.name.clone()).collect();
        Self { graph, workflow, names }
    }

    /// A check with the workflow's defaults.
    pub fn check(&self, name: &str, check: Check) -> Node {
        Node {
            dispatch: self.workflow.dispatch_mode,
            continues_on_fail: self.workflow.continue_on_fail,
            ..Node::new(name.to_owned(), Role::Check(check))
        }
    }

    /// Adds `node`, with a number after its name if another has that.
    pub fn add(&mut self, mut node: Node) -> NodeId {
        let wanted = node.name.clone();
        let mut number = 1;
        while !self.names.insert(node.name.clone()) {
            number += 1;
            node.name = format!("{wanted}-{number}");
        }
        self.graph.add(node)
    }

    pub fn is_written(&self, node: NodeId) -> bool {
        node.index() < self.workflow.nodes.len()
    }

    pub fn ids_where(&self, test: impl Fn(&Node) -> bool) -> Vec<NodeId> {
        self.graph.ids().filter(|id| test(&self.graph[*id])).collect()
    }
}
