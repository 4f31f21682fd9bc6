//! What a recipe's files say about a run as a whole.

use std::collections::BTreeSet;

use globset::{GlobBuilder, GlobMatcher};

use crate::config::yaml::TextOr;
use crate::recipe::faults::Sheet;
use crate::recipe::written::{ArtifactContract, FailurePolicy, Workflow};
use crate::recipe::{Contract, Escalation, Graph, Policy, Role, Rollback, Terms};
use crate::verdict::GateKind;

const DEFAULT_MAX_DEPTH: u32 = 3;
const DEFAULT_MAX_CHILDREN: u32 = 32;
const RUN_DIR: &str = "${MINI_ORK_RUN_DIR}/";

pub struct Sources<'a> {
    pub sheet: &'a Sheet<'a>,
    pub workflow: &'a Workflow,
    pub graph: &'a Graph,
    pub terms: &'a Terms,
    pub failure: Option<FailurePolicy>,
    pub gates: BTreeSet<GateKind>,
}

pub fn policy(sources: Sources<'_>) -> Policy {
    let Sources { sheet, workflow, graph, terms, failure, gates } = sources;
    let has_rollback = graph.nodes().any(|node| matches!(node.role, Role::Rollback));
    let by_graph = || {
        let by_edge = graph.nodes().find_map(|node| node.escalation);
        by_edge.or(has_rollback.then_some(Escalation::Rollback))
    };
    let total = workflow.recursion.budget_cap_total_usd.filter(|cap| *cap > 0.0);
    Policy {
        approvals: terms.risk.approvals().max(gates.contains(&GateKind::Human).into()),
        named_gates: gates,
        budget_usd: terms.budget_usd.into_iter().chain(total).reduce(f64::min),
        max_rounds: workflow.recursion.max_iterations.unwrap_or(u32::MAX),
        max_depth: workflow.recursion.max_depth.unwrap_or(DEFAULT_MAX_DEPTH),
        max_children: workflow.recursion.max_children.unwrap_or(DEFAULT_MAX_CHILDREN),
        escalation: match failure {
            Some(FailurePolicy::Escalate) => Some(Escalation::Person),
            Some(FailurePolicy::Rollback) => Some(Escalation::Rollback),
            Some(FailurePolicy::RequestChanges) | None => by_graph(),
        },
        rollback: rollback(sheet, workflow),
        delivery: workflow.delivery,
        needs_dependencies: workflow.dependencies.unwrap_or(true),
    }
}

fn rollback(sheet: &Sheet<'_>, workflow: &Workflow) -> Rollback {
    match workflow.rollback_strategy.as_deref().unwrap_or_default() {
        "" | "revert_branch" | "keep_run_artifacts_discard_worktree" => Rollback::Revert,
        name if name == "keep_branch" || name.starts_with("keep_partial_") => Rollback::KeepBranch,
        other => {
            let message = format!(
                "`{other}` has no effect beyond `revert_branch`, which keeps every node's outputs; write that, or `keep_branch`"
            );
            sheet.warn("rollback_strategy", message);
            Rollback::Revert
        }
    }
}

pub fn contract(sheet: &Sheet<'_>, written: &ArtifactContract, graph: &Graph) -> Contract {
    let has_patch = graph.nodes().any(|node| node.role.edits());
    let mut files = Vec::new();
    for (at, output) in written.outputs.iter().enumerate() {
        let key = format!("outputs.{at}");
        let path = match output {
            TextOr::Map(output) if output.required == Some(false) => continue,
            TextOr::Map(output) => &output.path,
            TextOr::Text(path) => path,
        };
        let is_a_port =
            |path: &str| graph.nodes().flat_map(|node| &node.outputs).any(|port| port.path == path);
        if let Some(path) = path.strip_prefix(RUN_DIR) {
            if !is_a_port(path) {
                sheet.warn(
                    &key,
                    format!("no node has `{path}` among its `outputs`, so this has no effect"),
                );
            }
        } else if !has_patch {
            sheet.warn(
                &key,
                format!("there is no implementer to write `{path}`, so this has no effect"),
            );
        } else {
            files.extend(glob(sheet, &key, path));
        }
    }
    let allowed = written.allowed_paths.iter().enumerate();
    let allowed = allowed
        .filter_map(|(at, path)| glob(sheet, &format!("allowed_paths.{at}"), path))
        .collect();
    let max_bytes = Some(written.max_size_bytes).filter(|bytes| *bytes > 0);
    Contract { kind: written.expected_artifact, files, allowed, max_bytes }
}

fn glob(sheet: &Sheet<'_>, key: &str, path: &str) -> Option<GlobMatcher> {
    match GlobBuilder::new(path.trim_start_matches("./")).literal_separator(true).build() {
        Ok(glob) => Some(glob.compile_matcher()),
        Err(error) => sheet.refuse(key, format!("`{path}` is no path or glob: {}", error.kind())),
    }
}
