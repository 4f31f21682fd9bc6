//! `.github/mini-ork.yml`: what a repository says about itself.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Warning, yaml};

#[derive(Debug, Clone, Deserialize)]
#[serde(default)]
pub struct RepoSettings {
    /// The label that starts a run.
    pub label: String,
    /// The branch that pull requests go to, if not the default branch.
    pub base: Option<String>,
    pub commands: Commands,
    /// Variables for every command.
    pub env: BTreeMap<String, String>,
    /// Globs that the bot's patches may not touch.
    pub protected: Vec<String>,
    /// Lowers the operator's budget for one run; it cannot raise it.
    pub budget_usd: Option<f64>,
    pub merge_method: Option<MergeMethod>,
}

/// Shell commands. Those left out are detected from manifests and lock files.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Commands {
    pub setup: Option<String>,
    pub build: Option<String>,
    pub test: Option<String>,
    pub typecheck: Option<String>,
    pub lint: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

impl Default for RepoSettings {
    fn default() -> Self {
        Self {
            label: "mini-ork".to_owned(),
            base: None,
            commands: Commands::default(),
            env: BTreeMap::new(),
            protected: vec![".github/**".to_owned(), ".mini-ork/**".to_owned()],
            budget_usd: None,
            merge_method: None,
        }
    }
}

impl RepoSettings {
    /// The file's names, in the order in which they are tried.
    pub const PATHS: [&str; 2] = [".github/mini-ork.yml", ".github/mini-ork.yaml"];

    pub fn parse(file: &str, text: &str, warnings: &mut Vec<Warning>) -> Result<Self> {
        yaml::parse_or_default(file, text, warnings)
    }
}
