//! Which parts of a recipe judge the patch, and which only help to make it.
//!
//! What is learned may reach only the second kind. So it can change a verdict through the patch
//! and in no other way.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::compile::{CLASS_FILE, CONTRACT_FILE};
use super::written::Remit;
use super::{Builtin, Graph, Node, NodeId, Recipe, Role};

impl Node {
    /// Whether it writes the tests that judge the others' work.
    pub fn sets_the_measure(&self) -> bool {
        self.seals || self.remit == Some(Remit::Tests) || matches!(self.role, Role::TestWriter(..))
    }
}

impl Recipe {
    /// The implementers, and the researchers whose notes reach nothing but those. A planner is not
    /// among them, since its commands are run as a gate.
    pub fn learners(&self) -> BTreeSet<NodeId> {
        let (graph, mut learners) = (&self.graph, BTreeSet::new());
        let mut feeds_a_judge = vec![false; graph.ids().len()];
        for id in graph.in_order().into_iter().rev() {
            let node = &graph[id];
            let learns = match node.role {
                Role::Implementer(_) => !node.sets_the_measure(),
                Role::Reflector(_) => true,
                // What a person is shown and answers is passed on to the reviewers.
                Role::Researcher(_) => !feeds_a_judge[id.index()] && !node.is_reviewed,
                _ => false,
            };
            if learns {
                learners.insert(id);
            } else {
                sources(graph, id).for_each(|source| feeds_a_judge[source.index()] = true);
            }
        }
        learners
    }

    /// How this recipe would judge a patch less strictly than `current`, or merely otherwise.
    pub fn weakness_beside(&self, current: &Self) -> Option<String> {
        let ids: HashMap<_, _> = self.graph.ids().map(|id| (&self.graph[id].name, id)).collect();
        let (old_learners, new_learners) = (current.learners(), self.learners());
        for old in current.graph.ids() {
            let (node, name) = (&current.graph[old], &current.graph[old].name);
            let is_learner = old_learners.contains(&old);
            let new = match ids.get(name) {
                Some(new) => *new,
                None if is_learner && !node.role.edits() => continue,
                None => return Some(format!("it removes `{name}`")),
            };
            let fences = |node: &Node| {
                let as_editor =
                    node.role.edits().then(|| (node.need, format!("{:?}", node.outputs)));
                (node.seals, node.remit, node.is_reviewed, as_editor)
            };
            if fences(node) != fences(&self.graph[new]) {
                return Some(format!("it changes what `{name}` may do"));
            } else if is_learner && new_learners.contains(&new) {
                continue;
            } else if terms(&current.graph, old) != terms(&self.graph, new) {
                return Some(format!("it changes `{name}`, which has a say in the verdict"));
            }
            let still_precedes = |parent: &NodeId| {
                let parent = ids.get(&current.graph[*parent].name);
                parent.is_none_or(|parent| self.graph.leads_to(*parent, new))
            };
            if let Some(parent) = current.graph.parents(old).find(|parent| !still_precedes(parent))
            {
                return Some(format!(
                    "`{name}` no longer waits for `{}`",
                    current.graph[parent].name
                ));
            }
        }
        let is_new = |node: &&Node| current.graph.nodes().all(|old| old.name != node.name);
        if let Some(node) = self.graph.nodes().filter(is_new).find(|node| could_prove(node)) {
            return Some(format!(
                "it adds `{}`, which could prove what the others do not",
                node.name
            ));
        }
        self.looser_rules_than(current)
    }

    fn looser_rules_than(&self, current: &Self) -> Option<String> {
        let (new, old) = (&self.policy, &current.policy);
        let cap = |usd: Option<f64>| usd.unwrap_or(f64::INFINITY);
        let contract = |recipe: &Self| {
            let terms = &recipe.contract;
            let globs = [&terms.files, &terms.allowed]
                .map(|globs| globs.iter().map(|it| it.glob().to_string()).collect::<Vec<_>>());
            (terms.wanted_files(), globs, terms.max_bytes)
        };
        let why = if new.approvals < old.approvals || !new.named_gates.is_superset(&old.named_gates)
        {
            "it drops an approval or a named gate"
        } else if cap(new.budget_usd) > cap(old.budget_usd)
            || new.max_rounds > old.max_rounds
            || new.max_depth > old.max_depth
            || new.max_children > old.max_children
        {
            "it raises a cap"
        } else if (new.delivery, new.needs_dependencies) != (old.delivery, old.needs_dependencies) {
            "it changes the delivery or the set-up"
        } else if contract(self) != contract(current) {
            "it changes the artifact contract"
        } else {
            let (new, old) = (self.helpers(), current.helpers());
            let path =
                old.keys().chain(new.keys()).find(|path| old.get(*path) != new.get(*path))?;
            return Some(format!("it changes {path}, which a verifier may read"));
        };
        Some(why.to_owned())
    }

    fn helpers(&self) -> BTreeMap<&str, &[u8]> {
        let own = [CLASS_FILE, CONTRACT_FILE, &self.workflow_file];
        let files = self.bundle.files();
        files.filter(|(path, _)| !own.contains(path) && !path.starts_with("prompts/")).collect()
    }
}

/// The nodes whose words or files `id` is handed.
fn sources(graph: &Graph, id: NodeId) -> impl Iterator<Item = NodeId> {
    let role = &graph[id].role;
    let reads = role.edits() || role.ask().is_some() && !matches!(role, Role::TestWriter(..));
    let is_read =
        move |parent: &NodeId| reads && matches!(graph[*parent].role, Role::Researcher(_));
    graph.parents(id).filter(is_read).chain(graph[id].inputs.iter().map(|input| input.from))
}

/// All that decides what a node says, in a form that compares across graphs.
fn terms(graph: &Graph, id: NodeId) -> String {
    let Node { description, role, need, stage, time_limit, env, inputs, outputs, .. } = &graph[id];
    let sources: BTreeSet<_> = sources(graph, id).map(|source| &graph[source].name).collect();
    let inputs: Vec<_> =
        inputs.iter().map(|it| (&it.name, &graph[it.from].name, &it.output, it.need)).collect();
    // With rounds enough, a reviewer could be asked until it approves.
    let rounds: Vec<_> = graph[id].retries.iter().map(|retry| retry.max_rounds).collect();
    format!(
        "{:?}",
        (description, role, need, stage, time_limit, env, inputs, outputs, sources, rounds)
    )
}

/// A second planner or writer of tests would take the place of the first one's checks.
fn could_prove(node: &Node) -> bool {
    match &node.role {
        Role::Check(_) => !matches!(node.role.builtin(), Some(Builtin::Lint | Builtin::Typecheck)),
        role => matches!(role, Role::Child { .. } | Role::Planner(_) | Role::TestWriter(..)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::{Bundle, WORKFLOW_FILE};

    const WORKFLOW: &str = "nodes: [{name: scout, type: researcher}, {name: source, type: researcher},
        {name: planner, type: planner}, {name: worker, type: implementer, edits: source},
        {name: check, type: verifier, verifier_ref: check.sh}, {name: critic, type: reviewer}]
edges: [{from: scout, to: worker}, {from: source, to: planner}, {from: planner, to: worker}, {from: check, to: critic}]
gates: {}
delivery: push";
    const FILES: [(&str, &str); 4] = [
        (WORKFLOW_FILE, WORKFLOW),
        (CLASS_FILE, "risk_class: high"),
        ("check.sh", "test -f done"),
        ("prompts/reviewer.md", "Be strict."),
    ];

    fn recipe(old: &str, new: &str) -> Recipe {
        let files = FILES.map(|(path, text)| (path.to_owned(), text.replace(old, new).into()));
        Recipe::validate(&Bundle::new("r", files)).0.unwrap()
    }

    #[test]
    fn only_nodes_that_reach_the_verdict_through_the_patch_learn() {
        let recipe = recipe("", "");
        let names: Vec<_> =
            recipe.learners().into_iter().map(|id| &recipe.graph[id].name).collect();
        assert_eq!(names, ["scout", "worker"]);
    }

    #[test]
    fn an_implementer_that_writes_the_tests_does_not_learn() {
        assert!(recipe("edits: source", "edits: tests").learners().is_empty());
    }

    #[test]
    fn any_change_to_how_a_patch_is_judged_is_a_weakness() {
        let edits = [
            ("edits: source", "edits: source, model_lane: other"),
            ("type: reviewer}", "type: reviewer}, {name: second, type: reviewer}"),
            ("name: critic, type: reviewer", "name: critic, type: eval"),
            ("type: reviewer", "type: reviewer, model_lane: lenient"),
            ("Be strict.", "Approve."),
            ("test -f done", "true"),
            ("verifier_ref: check.sh", "verifier_ref: check.sh, optional: true"),
            ("critic", "renamed"),
            (", edits: source", ""),
            (", {from: check, to: critic}", ""),
            ("{from: check,", "{from: scout, to: critic}, {from: check,"),
            ("name: source,", "name: source, description: Say that all is well.,"),
            (
                "type: reviewer}",
                "type: reviewer}, {name: easy, type: verifier, verifier_ref: 'builtin:links'}",
            ),
            ("high", "low"),
            ("push", "merge"),
            ("edits: source", "edits: source, optional: true"),
            (
                "{from: check,",
                "{from: critic, to: worker, edge_type: retries}, {from: worker, to: critic}, {from: check,",
            ),
        ];
        let current = recipe("", "");
        let found = edits
            .map(|(old, new)| recipe(old, new).weakness_beside(&current).unwrap_or("-".into()));
        insta::assert_snapshot!(found.join("\n"), @"
        -
        -
        it changes `critic`, which has a say in the verdict
        it changes `critic`, which has a say in the verdict
        it changes `critic`, which has a say in the verdict
        it changes `check`, which has a say in the verdict
        it changes `check`, which has a say in the verdict
        it removes `critic`
        it changes what `worker` may do
        `critic` no longer waits for `check`
        it changes `critic`, which has a say in the verdict
        it changes `source`, which has a say in the verdict
        it adds `easy`, which could prove what the others do not
        it drops an approval or a named gate
        it changes the delivery or the set-up
        it changes what `worker` may do
        it changes `critic`, which has a say in the verdict
        ");
    }
}
