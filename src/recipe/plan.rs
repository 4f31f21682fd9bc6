//! What a planner answers.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub objective: String,
    #[serde(default)]
    pub assumptions: Vec<String>,
    pub verifier_contract: VerifierContract,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VerifierContract {
    pub checks: Vec<PlannedCheck>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedCheck {
    pub id: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Plan {
    const MAX_CHECKS: usize = 50;

    /// The error is worded for the planner, who is asked to repair it.
    pub fn from_json(json: serde_json::Value) -> Result<Self, String> {
        let plan: Self = serde_json::from_value(json).map_err(|error| error.to_string())?;
        let (checks, mut ids) = (&plan.verifier_contract.checks, HashSet::new());
        if plan.objective.trim().is_empty() {
            Err("`objective` must say what is to change".to_owned())
        } else if checks.is_empty() {
            Err("`verifier_contract.checks` must say how success is checked".to_owned())
        } else if checks.len() > Self::MAX_CHECKS {
            Err(format!("it has more than {} checks", Self::MAX_CHECKS))
        } else if let Some(twice) = checks.iter().find(|check| !ids.insert(&check.id)) {
            Err(format!("two checks have the id `{}`", twice.id))
        } else {
            Ok(plan)
        }
    }

    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let commands =
            self.verifier_contract.checks.iter().filter_map(|check| check.command.as_deref());
        commands.filter(|command| !command.trim().is_empty())
    }
}
