//! `task_class.yaml`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::yaml::{ListOr, or_default};

/// When a recipe applies, and how much care its runs need.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskClass {
    /// A kickoff that has this name in it is likely to be of this class.
    pub name: Option<String>,
    /// Shown by `mini-ork recipes`.
    pub description: Option<String>,
    /// The workflow's file, if not `workflow.yaml`.
    pub default_workflow: Option<String>,
    /// The contract's file, if not `artifact_contract.yaml`.
    pub artifact_contract_ref: Option<String>,
    /// What a kickoff of this class looks like. A bare list is of keywords.
    pub matches: Option<ListOr<String, Matches>>,
    /// Gates on every run of this class.
    #[serde(deserialize_with = "or_default")]
    pub default_gates: Vec<String>,
    pub risk_class: Risk,
    /// Lowers the budget of one run. Zero leaves it as it is.
    pub budget_cap_usd: Option<f64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Matches {
    /// One point each, and two for a phrase. In the title they count twice. Endings such as -s and
    /// -ing do not matter.
    #[serde(deserialize_with = "or_default")]
    pub keywords: Vec<String>,
    /// Two points each.
    #[serde(deserialize_with = "or_default")]
    pub regex: Vec<String>,
    /// One point for each that matches a path in the kickoff.
    #[serde(deserialize_with = "or_default")]
    pub path_globs: Vec<String>,
}

/// How many people must approve a delivery: one at `high`, and two at `critical`.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

impl Risk {
    pub fn approvals(self) -> usize {
        match self {
            Self::Low | Self::Medium => 0,
            Self::High => 1,
            Self::Critical => 2,
        }
    }
}
