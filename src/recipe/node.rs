//! One step of a recipe.

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use serde::{Deserialize, Serialize};

use crate::verdict::{GateKind, Need};

#[derive(Debug, Clone)]
pub struct Node {
    pub name: String,
    pub role: Role,
    pub need: Need,
}

/// A node's type, with what that type needs.
#[derive(Debug, Clone)]
pub enum Role {
    Planner(Prompt),
    Implementer(Prompt),
    Verifier(Builtin),
    Reviewer(Prompt),
    Publisher,
    Rollback,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NodeType {
    Planner,
    Implementer,
    Verifier,
    Reviewer,
    Publisher,
    Rollback,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Builtin {
    Tests,
    Typecheck,
    Lint,
    Metamorphic,
}

/// What a model is asked, and on which lane.
#[derive(Debug, Clone)]
pub struct Prompt {
    pub lane: String,
    pub(super) file: String,
    pub(super) template: String,
}

impl Role {
    pub fn node_type(&self) -> NodeType {
        match self {
            Self::Planner(_) => NodeType::Planner,
            Self::Implementer(_) => NodeType::Implementer,
            Self::Verifier(_) => NodeType::Verifier,
            Self::Reviewer(_) => NodeType::Reviewer,
            Self::Publisher => NodeType::Publisher,
            Self::Rollback => NodeType::Rollback,
        }
    }

    pub fn prompt(&self) -> Option<&Prompt> {
        match self {
            Self::Planner(prompt) | Self::Implementer(prompt) | Self::Reviewer(prompt) => {
                Some(prompt)
            }
            Self::Verifier(_) | Self::Publisher | Self::Rollback => None,
        }
    }

    /// The gate that a checking node stands for.
    pub fn gate_kind(&self) -> Option<GateKind> {
        match self {
            Self::Verifier(_) => Some(GateKind::Verifier),
            Self::Reviewer(_) => Some(GateKind::Reviewer),
            _ => None,
        }
    }
}

impl Prompt {
    /// Values are inserted as text: a kickoff that looks like a template is not one.
    pub fn render(&self, values: &impl Serialize) -> Result<String> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        templates
            .render_str(&self.template, minijinja::value::Serde(values))
            .with_context(|| format!("rendering {}", self.file))
    }
}
