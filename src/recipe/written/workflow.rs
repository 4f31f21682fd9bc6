//! `workflow.yaml`

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::yaml::{ListOr, TextOr, or_default};
use crate::config::{DeliveryKind, Span};

type Inputs = ListOr<TextOr<Input>, BTreeMap<String, Option<Input>>>;
type Outputs = ListOr<Output, BTreeMap<String, TextOr<Output>>>;

/// The graph of a run.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Workflow {
    /// A label, which is recorded with each run's plan.
    pub version: Option<String>,
    /// The `name` in `task_class.yaml`.
    pub task_class: Option<String>,
    /// Shown above the graph by `--dry-run`.
    pub description: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub nodes: Vec<Node>,
    #[serde(deserialize_with = "or_default")]
    pub edges: Vec<Edge>,
    /// The probes of `deployment_gate` and `liveness_gate`, and gates of your own.
    #[serde(deserialize_with = "or_default")]
    pub gates: BTreeMap<String, Gate>,
    /// For every node that has none of its own.
    pub dispatch_mode: Dispatch,
    /// For every node that has none of its own.
    pub continue_on_fail: bool,
    /// Nodes after which the run waits for a person's answer.
    #[serde(deserialize_with = "or_default")]
    pub review_after_nodes: Vec<String>,
    /// Where the repository's settings have none.
    pub delivery: DeliveryKind,
    /// `revert_branch` keeps unproven work in the run directory, and `keep_branch` on a branch too.
    pub rollback_strategy: Option<String>,
    /// The most further rounds that any node gets.
    pub max_self_correction_iterations: Option<u32>,
    #[serde(deserialize_with = "or_default")]
    pub recursion: Recursion,
    /// False if no node needs the repository's dependencies, which saves setting them up.
    pub dependencies: Option<bool>,
    /// Tools that are checked for before anything is paid for.
    #[serde(deserialize_with = "or_default")]
    pub requires: Vec<Requirement>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Requirement {
    pub name: String,
    /// A shell command that succeeds in the sandbox if the tool is there.
    pub check: String,
    /// What a person should do if it is not.
    pub install: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Remit {
    /// Tests, their data and their harness.
    Tests,
    /// Everything else.
    Source,
}

/// Caps on a run together with its child runs.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Recursion {
    /// The most rounds of one run, the first included.
    pub max_iterations: Option<u32>,
    pub budget_cap_total_usd: Option<f64>,
    /// The most generations of child runs; 3 unless it is set.
    pub max_depth: Option<u32>,
    /// The most child runs in all; 32 unless it is set.
    pub max_children: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Node {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: NodeKind,
    /// The node's task in one line, which its prompt includes.
    pub description: Option<String>,
    /// A lane of `agents.yaml`; by default the node's type.
    pub model_lane: Option<String>,
    /// A template in the recipe; by default `prompts/<type>.md`, else a built-in one.
    pub prompt_ref: Option<String>,
    /// A script in the recipe, or `builtin:<name>`.
    pub verifier_ref: Option<String>,
    /// For a subgraph: the recipe of the child run, by name or as `./<directory>` within this one.
    pub recipe: Option<String>,
    /// For a subgraph: a template of the child's kickoff; by default it has the parent's.
    pub kickoff: Option<String>,
    pub dispatch_mode: Option<Dispatch>,
    #[serde(default, deserialize_with = "or_default")]
    pub gates: Vec<String>,
    /// The run can do without this node if it cannot finish. A check's failure still refutes, but a
    /// subgraph's work is dropped unless it is proven.
    #[serde(default)]
    pub optional: bool,
    /// The other checks still run after this one fails.
    pub continue_on_fail: Option<bool>,
    /// False for a verifier between two implementers that need not hold of the final patch.
    pub recheck: Option<bool>,
    /// For an implementer: no later node may change the files that it wrote.
    #[serde(default)]
    pub seals: bool,
    /// For a researcher: the new test files that it writes, on the base, are evidence for `builtin:tests`.
    pub writes: Option<Writes>,
    /// For an implementer: the only kind of file that it may change.
    pub edits: Option<Remit>,
    /// For a script: it may reach the package registries and the operator's allowed hosts.
    #[serde(default)]
    pub network: bool,
    /// Can only tighten the operator's limit.
    pub timeout_minutes: Option<f64>,
    #[serde(default, deserialize_with = "or_default")]
    pub env: BTreeMap<String, Option<String>>,
    pub inputs: Option<Inputs>,
    pub outputs: Option<Outputs>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Writes {
    /// A failing test of the issue, which implementers are shown.
    Reproduction,
    /// More cases of the reproduction, which they are not.
    Variations,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NodeKind {
    Planner,
    Researcher,
    Implementer,
    Reviewer,
    Verifier,
    Reflector,
    Publisher,
    Rollback,
    /// A reviewer that cannot veto.
    Eval,
    /// A child run, whose patch is taken like an implementer's.
    Subgraph,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dispatch {
    /// Runs beside whatever else is ready.
    #[default]
    Parallel,
    /// Runs alone.
    #[serde(alias = "partitioned")]
    Serial,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Input {
    pub name: Option<String>,
    /// True unless it is set.
    pub required: Option<bool>,
    /// More than one edge may lead here.
    pub many: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Output {
    pub name: Option<String>,
    /// Where the node writes it, below `$MINI_ORK_RUN_DIR`.
    pub path: Option<String>,
    /// `file`, `json`, `plan`, `patch` or `summary`; by default what the path suggests.
    pub kind: Option<String>,
    pub visibility: Visibility,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    #[default]
    Consumer,
    /// Only a script may be given it, and never a model.
    SystemOnly,
}

#[derive(Deserialize, JsonSchema)]
pub struct Edge {
    pub from: String,
    pub to: String,
    #[serde(default, rename = "edge_type")]
    pub kind: EdgeKind,
    /// For `retries`: how many further rounds the target may get; 2 unless it is set.
    pub max_rounds: Option<u32>,
    /// For `retries`: which failures go back.
    pub condition: Option<TextOr<Condition>>,
    pub from_output: Option<String>,
    pub to_input: Option<String>,
    /// Goes back to an earlier node, which makes it a `retries` edge.
    #[serde(default)]
    pub recursive: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EdgeKind {
    #[default]
    DependsOn,
    Retries,
    EscalatesTo,
    /// An older name for `depends_on`.
    SuppliesContextTo,
    /// An older name for `depends_on`.
    Verifies,
    /// An older name for `depends_on`.
    Blocks,
    /// An older name for `depends_on`.
    HumanDecisionGate,
    /// An older name for `depends_on`.
    VerifiesUserChoice,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// A JSON pointer into what the checker answered, such as `/findings/0/severity`.
    pub pointer: String,
    /// A JSON Schema that the value there must fit, such as `{const: high}`.
    #[serde(rename = "match")]
    pub schema: serde_json::Value,
    /// Go back if it does not fit, or is not there.
    #[serde(default)]
    pub negate: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gate {
    /// Scripts in the recipe, which must all pass.
    #[serde(deserialize_with = "or_default")]
    pub probes: Vec<String>,
    /// For each probe, such as `10s`.
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Span>,
    pub optional: bool,
    pub continue_on_fail: Option<bool>,
}
