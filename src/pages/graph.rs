//! The graph that a run follows, and where each of its nodes stands.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::timeline::{Entry, State, Step};
use crate::event::Status;
use crate::store::{self, Run};
use crate::verdict::{Outcome, Verdict};

const MAX_NODES: usize = 200;

/// Read from `plan.json`, where each node comes after those that it waits for.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    #[serde(skip_deserializing)]
    nodes_left_out: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    #[serde(rename = "type")]
    kind: String,
    /// The lane, script or recipe that does its work.
    #[serde(default)]
    by: String,
    #[serde(skip_deserializing)]
    pub state: State,
    /// Its latest, or 0 if it has not run.
    #[serde(skip_deserializing)]
    round: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
    #[serde(rename = "edge_type")]
    pub kind: EdgeType,
    /// Whether findings went back along it.
    #[serde(skip_deserializing)]
    pub is_taken: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeType {
    DependsOn,
    Retries,
    EscalatesTo,
}

impl Node {
    fn named(name: &str, kind: &str) -> Self {
        let (name, kind) = (name.to_owned(), kind.to_owned());
        Self { name, kind, by: String::new(), state: State::Pending, round: 0 }
    }
}

impl Graph {
    /// With no `plan`, it has the nodes that were seen to run, and no edges.
    pub fn of(plan: Option<Self>, run: &Run, timeline: &[Entry]) -> Self {
        let steps: Vec<_> = timeline.iter().filter_map(|entry| entry.step.as_ref()).collect();
        let mut graph = plan.map_or_else(|| Self::seen_in(&steps), Self::after_preflight);
        graph.nodes_left_out = graph.nodes.len().saturating_sub(MAX_NODES);
        graph.nodes.truncate(MAX_NODES);
        let names: HashSet<_> = graph.nodes.iter().map(|node| &node.name).collect();
        graph.edges.retain(|edge| names.contains(&edge.from) && names.contains(&edge.to));
        graph.set_states(run, &steps);
        graph.mark_retries(&steps);
        graph
    }

    fn seen_in(steps: &[&Step]) -> Self {
        let mut seen = HashSet::new();
        let firsts = steps.iter().filter(|step| seen.insert(&step.node));
        Self { nodes: firsts.map(|step| Node::named(&step.node, "")).collect(), ..Self::default() }
    }

    fn after_preflight(mut self) -> Self {
        let preflight = store::Step::Preflight.to_string();
        let leads_on = self.edges.iter().filter(|edge| edge.kind != EdgeType::Retries);
        let led_to: HashSet<_> = leads_on.map(|edge| edge.to.clone()).collect();
        let is_first = |node: &&Node| !led_to.contains(&node.name) && node.kind != "rollback";
        self.edges.extend(self.nodes.iter().filter(is_first).map(|node| Edge {
            from: preflight.clone(),
            to: node.name.clone(),
            kind: EdgeType::DependsOn,
            is_taken: false,
        }));
        self.nodes.insert(0, Node::named(&preflight, ""));
        self.nodes.sort_by_key(|node| node.kind == "rollback");
        self
    }

    fn set_states(&mut self, run: &Run, steps: &[&Step]) {
        let is_at_work = matches!(run.status, Status::Queued | Status::Running);
        let judged = run.judgement.iter().filter(|_| !is_at_work).flat_map(|it| &it.gates);
        let judged: HashMap<_, _> = judged.map(|gate| (&gate.name, State::of(gate))).collect();
        let latest: HashMap<_, _> =
            steps.iter().enumerate().map(|(turn, step)| (&step.node, (turn, *step))).collect();
        let has_more_to_do =
            is_at_work || run.judgement.as_ref().is_some_and(|it| it.question.is_some());
        let untouched = if has_more_to_do { State::Pending } else { State::NotRun };
        // By node, the latest turn that it or anything before it has had.
        let mut turns: HashMap<String, Option<usize>> = HashMap::new();
        for node in &mut self.nodes {
            let inputs = self.edges.iter().filter(|edge| edge.kind == EdgeType::DependsOn);
            let inputs = inputs.filter(|edge| edge.to == node.name);
            let upstream = inputs.filter_map(|edge| *turns.get(&edge.from)?).max();
            let own = latest.get(&node.name);
            turns.insert(node.name.clone(), upstream.max(own.map(|(turn, _)| *turn)));
            node.round = own.map_or(0, |(_, step)| step.round);
            node.state = match (judged.get(&node.name), own) {
                // An earlier gate ended the round.
                (Some(State::Gate(Outcome::Unmeasured)), None) => State::NotRun,
                (Some(state), _) => *state,
                // What a gate said of an earlier patch does not stand for this one.
                (None, Some((turn, Step { state: State::Gate(_), .. })))
                    if upstream > Some(*turn) =>
                {
                    untouched
                }
                (None, Some((_, step))) => step.state,
                (None, None) => ending(&node.kind, run).unwrap_or(untouched),
            };
        }
    }

    fn mark_retries(&mut self, steps: &[&Step]) {
        for edge in self.edges.iter_mut().filter(|edge| edge.kind == EdgeType::Retries) {
            let objection = steps.iter().position(|it| it.node == edge.from && it.state.objects());
            edge.is_taken =
                objection.is_some_and(|turn| steps[turn..].iter().any(|it| it.node == edge.to));
        }
    }
}

/// The publisher and the rollback leave no events. The run's status says what they did.
fn ending(kind: &str, run: &Run) -> Option<State> {
    let judgement =
        run.judgement.as_ref().filter(|it| it.head.is_some() && it.question.is_none())?;
    match (kind, run.status, judgement.verdict() == Verdict::Proven) {
        ("publisher", Status::Published, _)
        | ("rollback", Status::Escalated | Status::Failed, false) => Some(State::Done),
        ("publisher", Status::Waiting, _) => Some(State::Waiting),
        ("publisher", Status::Escalated | Status::Failed, true) => Some(State::Stopped),
        _ => None,
    }
}
