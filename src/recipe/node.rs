//! One step of a recipe, ready to run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::written::{Dispatch, Remit, Visibility, Writes};
use super::{NodeId, Prompt};
use crate::verdict::{GateKind, Need};

#[derive(Debug, Clone)]
pub struct Node {
    pub name: String,
    pub description: Option<String>,
    pub role: Role,
    pub need: Need,
    pub dispatch: Dispatch,
    pub continues_on_fail: bool,
    /// The run waits for a person's answer after this node.
    pub is_reviewed: bool,
    /// No later node may change the files that this one wrote.
    pub seals: bool,
    /// The only files that this node may change, if not all.
    pub remit: Option<Remit>,
    pub stage: Stage,
    pub time_limit: Option<Duration>,
    pub env: BTreeMap<String, String>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Port>,
    pub retries: Vec<Retry>,
    pub escalation: Option<Escalation>,
}

/// A node's type, with what that type needs.
#[derive(Debug, Clone)]
pub enum Role {
    Planner(Ask),
    Researcher(Ask),
    /// A researcher whose new tests are kept as evidence.
    TestWriter(Ask, Writes),
    Implementer(Ask),
    Reviewer(Ask, Voice),
    Reflector(Ask),
    Check(Check),
    Child {
        recipe: String,
        kickoff: Option<Arc<Prompt>>,
    },
    Publisher,
    Rollback,
}

/// The part that a model plays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NodeType {
    Planner,
    Researcher,
    Implementer,
    Reviewer,
    Reflector,
}

/// What a model is asked, and on which lane.
#[derive(Debug, Clone)]
pub struct Ask {
    pub part: NodeType,
    pub lane: String,
    pub prompt: Arc<Prompt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voice {
    Veto,
    Advice,
}

/// A gate that needs no model.
#[derive(Debug, Clone)]
pub enum Check {
    Scope,
    Contract,
    Builtin(Builtin),
    Scripts { scripts: Vec<Script>, duty: Duty, has_network: bool },
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Builtin {
    Tests,
    /// The tests, which must not change, and must catch mutants of the changed lines.
    Refactor,
    /// The tests, each new one of which must be a witness.
    Scenarios,
    Typecheck,
    Lint,
    Metamorphic,
    /// The commands of the plan's checks.
    Plan,
    Links,
    /// The code blocks that are marked to be run.
    Examples,
    /// The code blocks that are not marked otherwise.
    Samples,
    Citations,
    Benchmark,
}

impl Builtin {
    pub fn runs_tests(self) -> bool {
        matches!(self, Self::Tests | Self::Refactor | Self::Scenarios)
    }
}

/// What a script is there for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// It proves the change if it would not pass without it.
    Proof,
    Guard,
    Liveness,
    Deployment,
}

#[derive(Debug, Clone)]
pub struct Script {
    /// Within the recipe.
    pub path: String,
    /// The program and the arguments that come before the path.
    pub interpreter: Vec<String>,
    pub digest: String,
}

/// Which tree a check is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The patch as it is delivered.
    Final,
    /// The work so far, which a later node will change. Such a check can stop a run, but not prove.
    Interim,
}

/// Another node's output, as this node knows it.
#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub from: NodeId,
    pub output: String,
    pub need: Need,
}

/// An artifact that a node must leave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub path: String,
    pub kind: PortKind,
    pub visibility: Visibility,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PortKind {
    File,
    Json,
    Plan,
    Patch,
    Summary,
}

/// Where a checker's findings go, and how many further rounds that node may get in all.
#[derive(Debug, Clone)]
pub struct Retry {
    pub target: NodeId,
    pub max_rounds: u32,
    pub condition: Option<Arc<Condition>>,
}

#[derive(Debug)]
pub struct Condition {
    pub(super) pointer: String,
    pub(super) schema: jsonschema::Validator,
    pub(super) is_negated: bool,
}

/// Where a run goes when it is not proven and its retries are spent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Escalation {
    Rollback,
    Person,
}

impl Node {
    /// A node with nothing but its role.
    pub(super) fn new(name: String, role: Role) -> Self {
        Self {
            name,
            description: None,
            role,
            need: Need::Required,
            dispatch: Dispatch::Parallel,
            continues_on_fail: false,
            is_reviewed: false,
            seals: false,
            remit: None,
            stage: Stage::Final,
            time_limit: None,
            env: BTreeMap::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            retries: Vec::new(),
            escalation: None,
        }
    }
}

impl Role {
    pub fn ask(&self) -> Option<&Ask> {
        match self {
            Self::Planner(ask)
            | Self::Researcher(ask)
            | Self::TestWriter(ask, _)
            | Self::Implementer(ask)
            | Self::Reviewer(ask, _)
            | Self::Reflector(ask) => Some(ask),
            Self::Check(_) | Self::Child { .. } | Self::Publisher | Self::Rollback => None,
        }
    }

    pub fn builtin(&self) -> Option<Builtin> {
        match self {
            Self::Check(Check::Builtin(builtin)) => Some(*builtin),
            _ => None,
        }
    }

    pub fn scripts(&self) -> &[Script] {
        match self {
            Self::Check(Check::Scripts { scripts, .. }) => scripts,
            _ => &[],
        }
    }

    /// Whether the node's edits are kept.
    pub fn edits(&self) -> bool {
        matches!(self, Self::Implementer(_) | Self::Child { .. })
    }

    /// Whether the node's turn comes only once there is a verdict.
    pub fn follows_verdict(&self) -> bool {
        matches!(self, Self::Reflector(_) | Self::Publisher | Self::Rollback)
    }

    /// The gate that a checking node stands for.
    pub fn gate_kind(&self) -> Option<GateKind> {
        match self {
            Self::Check(Check::Scope) => Some(GateKind::Scope),
            Self::Check(Check::Scripts { duty: Duty::Liveness, .. }) => Some(GateKind::Liveness),
            Self::Check(Check::Scripts { duty: Duty::Deployment, .. }) => {
                Some(GateKind::Deployment)
            }
            Self::Check(_) | Self::Child { .. } => Some(GateKind::Verifier),
            Self::Reviewer(..) => Some(GateKind::Reviewer),
            _ => None,
        }
    }
}

impl Condition {
    pub fn holds(&self, answer: &Value) -> bool {
        let fits = answer.pointer(&self.pointer).is_some_and(|value| self.schema.is_valid(value));
        fits != self.is_negated
    }
}
