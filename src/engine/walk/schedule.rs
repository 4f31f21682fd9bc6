//! Which node may start.

use std::collections::BTreeSet;

use crate::recipe::{Dispatch, Graph, NodeId, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Pending,
    Running,
    Done,
}

/// Reviewers cost money and want the evidence, so they go after the checks that are ready with them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Early,
    Late,
}

pub struct Schedule<'a> {
    graph: &'a Graph,
    states: Vec<State>,
    /// For each node, how many of its parents are not done.
    waits: Vec<usize>,
    ready: BTreeSet<(Turn, NodeId)>,
    running: Vec<NodeId>,
    max_running: usize,
}

impl<'a> Schedule<'a> {
    pub fn new(graph: &'a Graph, max_running: usize) -> Self {
        let mut schedule = Self {
            graph,
            states: vec![State::Pending; graph.ids().len()],
            waits: Vec::new(),
            ready: BTreeSet::new(),
            running: Vec::new(),
            max_running: max_running.max(1),
        };
        schedule.repeat([]);
        schedule
    }

    pub fn start_next(&mut self) -> Option<NodeId> {
        let &(turn, id) = self.ready.first()?;
        let is_serial = |id: NodeId| self.graph[id].dispatch == Dispatch::Serial;
        let is_in_the_way = |other: &NodeId| {
            let is_check = matches!(self.graph[*other].role, Role::Check(_));
            is_serial(id) || is_serial(*other) || turn == Turn::Late && is_check
        };
        if self.running.len() >= self.max_running || self.running.iter().any(is_in_the_way) {
            return None;
        }
        self.ready.pop_first();
        self.running.push(id);
        self.states[id.index()] = State::Running;
        Some(id)
    }

    pub fn finish(&mut self, id: NodeId) {
        self.running.retain(|other| *other != id);
        self.states[id.index()] = State::Done;
        for child in self.graph.children(id) {
            self.waits[child.index()] -= 1;
            self.queue_if_ready(child);
        }
    }

    /// Makes `nodes` pending again. Nothing may be running.
    pub fn repeat(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        for id in nodes {
            self.states[id.index()] = State::Pending;
        }
        let waits = |id| self.graph.parents(id).filter(|parent| !self.is_done(*parent)).count();
        self.waits = self.graph.ids().map(waits).collect();
        self.ready.clear();
        self.graph.ids().for_each(|id| self.queue_if_ready(id));
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn is_done(&self, id: NodeId) -> bool {
        self.states[id.index()] == State::Done
    }

    pub fn is_pending(&self, id: NodeId) -> bool {
        self.states[id.index()] == State::Pending
    }

    fn queue_if_ready(&mut self, id: NodeId) {
        if self.waits[id.index()] == 0 && self.is_pending(id) {
            let is_review = matches!(self.graph[id].role, Role::Reviewer(..));
            self.ready.insert((if is_review { Turn::Late } else { Turn::Early }, id));
        }
    }
}
