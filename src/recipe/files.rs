//! A recipe's three files, as they are written.

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use strum::VariantNames;

use super::graph::Edge;
use super::{Builtin, Graph, Node, NodeType, Prompt, Recipe, Role};
use crate::config::{Warning, yaml};
use crate::fault::bad_input;
use crate::verdict::Need;

#[derive(Deserialize)]
struct TaskClass {
    name: String,
    default_workflow: String,
    artifact_contract_ref: String,
}

#[derive(Deserialize)]
struct Workflow {
    task_class: String,
    nodes: Vec<WrittenNode>,
    #[serde(default)]
    edges: Vec<Edge>,
}

#[derive(Deserialize)]
struct WrittenNode {
    name: String,
    #[serde(rename = "type")]
    kind: NodeType,
    model_lane: Option<String>,
    prompt_ref: Option<String>,
    verifier_ref: Option<String>,
    #[serde(default)]
    optional: bool,
}

#[derive(Deserialize)]
struct Contract {
    task_class: String,
    success_verifiers: Vec<String>,
}

/// A recipe's directory, wherever it is kept.
struct Files<'a> {
    recipe: &'a str,
    read: &'a dyn Fn(&str) -> Option<String>,
}

pub fn load(
    name: &str,
    read: &dyn Fn(&str) -> Option<String>,
    warnings: &mut Vec<Warning>,
) -> Result<Recipe> {
    let files = Files { recipe: name, read };
    let class: TaskClass = files.parse("task_class.yaml", warnings)?;
    let workflow: Workflow = files.parse(&class.default_workflow, warnings)?;
    let contract: Contract = files.parse(&class.artifact_contract_ref, warnings)?;
    let workflow_file = files.place(&class.default_workflow);

    if let Some(other) = [&workflow.task_class, &contract.task_class]
        .into_iter()
        .find(|served| **served != class.name)
    {
        return Err(bad_input!(
            "the recipe {name} mixes the task classes `{}` and `{other}`; use one",
            class.name
        ));
    }
    let is_required = |verifier: &String| {
        workflow
            .nodes
            .iter()
            .any(|node| !node.optional && node.verifier_ref.as_ref() == Some(verifier))
    };
    if let Some(missing) = contract.success_verifiers.iter().find(|verifier| !is_required(verifier))
    {
        return Err(bad_input!(
            "{workflow_file}: the contract needs `{missing}`; add a required verifier node for it"
        ));
    }
    let nodes = workflow
        .nodes
        .into_iter()
        .map(|node| files.node(&workflow_file, node))
        .collect::<Result<_>>()?;
    Ok(Recipe { name: name.to_owned(), graph: Graph::new(&workflow_file, nodes, &workflow.edges)? })
}

impl Files<'_> {
    fn place(&self, path: &str) -> String {
        format!("{}/{path}", self.recipe)
    }

    fn text(&self, path: &str) -> Result<String> {
        (self.read)(path).ok_or_else(|| bad_input!("{} is missing", self.place(path)))
    }

    fn parse<T: DeserializeOwned>(&self, path: &str, warnings: &mut Vec<Warning>) -> Result<T> {
        yaml::parse(&self.place(path), &self.text(path)?, warnings)
    }

    fn node(&self, file: &str, written: WrittenNode) -> Result<Node> {
        let WrittenNode { name, kind, model_lane, prompt_ref, verifier_ref, optional } = written;
        let prompt = || -> Result<Prompt> {
            let path = prompt_ref.unwrap_or_else(|| format!("prompts/{kind}.md"));
            let lane = model_lane.unwrap_or_else(|| kind.to_string());
            Ok(Prompt { lane, template: self.text(&path)?, file: self.place(&path) })
        };
        let role = match kind {
            NodeType::Planner => Role::Planner(prompt()?),
            NodeType::Implementer => Role::Implementer(prompt()?),
            NodeType::Reviewer => Role::Reviewer(prompt()?),
            NodeType::Publisher => Role::Publisher,
            NodeType::Rollback => Role::Rollback,
            NodeType::Verifier => {
                let builtin =
                    verifier_ref.and_then(|written| written.strip_prefix("builtin:")?.parse().ok());
                Role::Verifier(builtin.ok_or_else(|| {
                    let names = Builtin::VARIANTS.join(", builtin:");
                    bad_input!("{file}: `{name}` needs a verifier_ref, one of builtin:{names}")
                })?)
            }
        };
        Ok(Node { name, role, need: if optional { Need::Optional } else { Need::Required } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_with(edges: &str) -> Result<Recipe> {
        let read = |path: &str| {
            Some(match path {
                "task_class.yaml" => {
                    "{name: c, default_workflow: w, artifact_contract_ref: a}".into()
                }
                "a" => "{task_class: c, success_verifiers: []}".into(),
                "w" => format!(
                    "{{task_class: c, edges: [{edges}], nodes: [{{name: x, type: planner}}, {{name: y, type: planner}}, {{name: z, type: planner}}]}}"
                ),
                _ => String::new(),
            })
        };
        load("r", &read, &mut Vec::new())
    }

    #[test]
    fn nodes_follow_their_dependencies_and_then_their_declaration() {
        let recipe = load_with("{from: z, to: x}").unwrap();
        assert_eq!(
            recipe.graph.nodes().map(|node| node.name.as_str()).collect::<Vec<_>>(),
            ["y", "z", "x"]
        );
    }

    #[test]
    fn a_graph_that_cannot_be_walked_says_why() {
        for (edges, cause) in [
            ("{from: x, to: y}, {from: y, to: x}", "`x` waits on a cycle"),
            ("{from: x, to: w}", "`w`, which is not a node"),
            ("{from: x, to: y, edge_type: retries}", "does not come before it"),
        ] {
            let error = load_with(edges).unwrap_err().to_string();
            assert!(error.starts_with("r/w: ") && error.contains(cause), "{error}");
        }
    }
}
