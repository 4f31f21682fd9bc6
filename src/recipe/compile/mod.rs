//! From a recipe's files to a graph that can be walked, with every fault on the way.

mod draft;
mod edges;
mod gates;
mod implied;
mod nodes;
mod policy;
mod ports;

use std::cell::RefCell;
use std::collections::HashSet;

use self::draft::Draft;
use self::gates::Mention;
use super::classify::Matcher;
use super::faults::{Faults, Sheet};
use super::written::{ArtifactContract, TaskClass, Workflow};
use super::{Builtin, Bundle, Check, Graph, Recipe, Role, Terms, Writes};

pub const CLASS_FILE: &str = "task_class.yaml";
pub const WORKFLOW_FILE: &str = "workflow.yaml";
pub const CONTRACT_FILE: &str = "artifact_contract.yaml";
const MAX_NODES: usize = 10_000;

/// `stricter` is the operator's own class for this recipe, which can only add to the recipe's.
pub fn recipe(
    name: &str,
    bundle: &Bundle,
    stricter: &Terms,
    faults: &RefCell<Faults>,
) -> Option<Recipe> {
    let class_sheet = Sheet::open(bundle, CLASS_FILE, faults);
    let class: TaskClass = class_sheet.parse()?;
    Matcher::new(&class_sheet, &class);
    let sheet =
        class_sheet.follow("default_workflow", class.default_workflow.as_deref(), WORKFLOW_FILE);
    let contract_sheet = class_sheet.follow(
        "artifact_contract_ref",
        class.artifact_contract_ref.as_deref(),
        CONTRACT_FILE,
    );
    let workflow = sheet.as_ref().and_then(Sheet::parse::<Workflow>);
    let contract = contract_sheet.as_ref().and_then(Sheet::parse::<ArtifactContract>);
    let (sheet, workflow, contract_sheet, contract) =
        (sheet?, workflow?, contract_sheet?, contract?);
    for (sheet, served) in [(&sheet, &workflow.task_class), (&contract_sheet, &contract.task_class)]
    {
        if let Some((served, own)) =
            served.as_ref().zip(class.name.as_ref()).filter(|(a, b)| a != b)
        {
            sheet.warn(
                "task_class",
                format!("`{served}` has no effect, since the recipe's class is `{own}`"),
            );
        }
    }

    let mut draft = Draft::new(written_graph(&sheet, &workflow)?, &workflow);
    let terms = Terms::of(&class).and(stricter);
    let defaults = terms.gates.iter().enumerate().map(|(at, name)| Mention {
        sheet: &class_sheet,
        key: format!("default_gates.{at}"),
        name,
        node: None,
    });
    let gates = gates::place(&mut draft, &sheet, defaults.collect());
    let must_hold =
        implied::success_verifiers(&mut draft, &contract_sheet, &contract.success_verifiers);
    let patch_terms = policy::contract(&contract_sheet, &contract, &draft.graph);
    if sheet.has_errors() {
        return None;
    }
    implied::plan_checks(&mut draft);
    implied::final_checks(&mut draft, &patch_terms, &must_hold);
    implied::retries(&mut draft, contract.failure_policy);
    if let Some(deployment) = gates.deployment {
        implied::last(&mut draft, deployment);
    }

    let graph = draft.graph;
    let policy = policy::policy(policy::Sources {
        sheet: &sheet,
        workflow: &workflow,
        graph: &graph,
        terms: &terms,
        failure: contract.failure_policy,
        gates: gates.named,
    });
    let runs_tests = graph.nodes().filter_map(|node| node.role.builtin()).any(Builtin::runs_tests);
    let recipe = Recipe {
        name: name.to_owned(),
        version: workflow.version.clone(),
        description: workflow.description.clone().or(class.description.clone()),
        runs_tests,
        helpers_digest: helpers_digest(bundle, &graph),
        graph,
        policy,
        contract: patch_terms,
        requirements: workflow.requires.clone(),
        bundle: bundle.clone(),
        workflow_file: sheet.path.clone(),
    };
    if let Some(lack) = recipe.what_proof_lacks() {
        sheet.warn("nodes", format!("no run can be PROVEN without {lack}; add one"));
    }
    warn_of_idle_test_writers(&sheet, &recipe.graph);
    Some(recipe)
}

fn warn_of_idle_test_writers(sheet: &Sheet<'_>, graph: &Graph) {
    let is_judge = |id| matches!(graph[id].role, Role::Check(Check::Builtin(Builtin::Tests)));
    let reproduces = |id| matches!(graph[id].role, Role::TestWriter(_, Writes::Reproduction));
    for id in graph.ids() {
        let Role::TestWriter(_, writes) = graph[id].role else { continue };
        let lack = if !graph.ids().any(|later| is_judge(later) && graph.leads_to(id, later)) {
            "a `builtin:tests` after"
        } else if writes == Writes::Variations
            && !graph.ids().any(|earlier| reproduces(earlier) && graph.leads_to(earlier, id))
        {
            "a node that writes a reproduction before"
        } else {
            continue;
        };
        let (key, name) = (format!("nodes.{}.writes", id.index()), &graph[id].name);
        sheet.warn(&key, format!("`writes` has no effect without {lack} `{name}`; add an edge"));
    }
}

fn written_graph(sheet: &Sheet<'_>, workflow: &Workflow) -> Option<Graph> {
    match workflow.nodes.len() {
        0 => {
            return sheet
                .refuse("nodes", "the workflow is missing or has no `nodes`; list at least one");
        }
        1..=MAX_NODES => {}
        count => {
            return sheet
                .refuse("nodes", format!("there are {count} nodes, and the limit is {MAX_NODES}"));
        }
    }
    let (mut reader, mut graph, mut names) =
        (nodes::Reader::new(sheet, workflow), Graph::default(), HashSet::new());
    for (at, written) in workflow.nodes.iter().enumerate() {
        let key = format!("nodes.{at}");
        if !names.insert(&written.name) {
            sheet.error(&key, format!("two nodes are named `{}`; rename one", written.name));
        }
        graph.add(reader.node(&key, written));
    }
    for (at, name) in workflow.review_after_nodes.iter().enumerate() {
        let fault = match graph.nodes().find(|node| node.name == *name) {
            None => "is not a node; declare it under `nodes`",
            Some(node) if node.role.follows_verdict() => {
                "comes after the verdict; to wait before a delivery, name the `human_gate`"
            }
            Some(_) => continue,
        };
        sheet.error(&format!("review_after_nodes.{at}"), format!("`{name}` {fault}"));
    }
    edges::link(sheet, workflow, &mut graph);
    Some(graph)
}

/// Any script may read the files that belong to no one node.
fn helpers_digest(bundle: &Bundle, graph: &Graph) -> String {
    let scripts: HashSet<_> = graph
        .nodes()
        .flat_map(|node| node.role.scripts())
        .map(|script| script.path.as_str())
        .collect();
    bundle.digest(|path| {
        let is_the_recipe_itself = [CLASS_FILE, WORKFLOW_FILE, CONTRACT_FILE].contains(&path)
            || path.starts_with("prompts/");
        !is_the_recipe_itself && !scripts.contains(path)
    })
}
