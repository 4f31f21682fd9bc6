//! A recipe's three files, as they are written. The doc comments are what an editor shows.

mod class;
mod contract;
mod workflow;

pub use self::class::{Matches, Risk, TaskClass};
pub use self::contract::{ArtifactContract, ArtifactKind, FailurePolicy};
pub use self::workflow::{
    Dispatch, Edge, EdgeKind, Gate, Input, Node, NodeKind, Remit, Requirement, Visibility,
    Workflow, Writes,
};
use crate::config::{Agents, RepoSettings, Safety};

/// A file of a recipe that has a JSON Schema.
#[derive(Debug, Clone, Copy, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Schema {
    TaskClass,
    Workflow,
    ArtifactContract,
    Settings,
    Agents,
    Safety,
}

impl Schema {
    /// Draft 7, which is as far as many editors go.
    pub fn generate(self) -> schemars::Schema {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        match self {
            Self::TaskClass => generator.into_root_schema_for::<TaskClass>(),
            Self::Workflow => generator.into_root_schema_for::<Workflow>(),
            Self::ArtifactContract => generator.into_root_schema_for::<ArtifactContract>(),
            Self::Settings => generator.into_root_schema_for::<RepoSettings>(),
            Self::Agents => generator.into_root_schema_for::<Agents>(),
            Self::Safety => generator.into_root_schema_for::<Safety>(),
        }
    }
}
