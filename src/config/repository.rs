//! `.github/mini-ork.yml`: what a repository says about itself.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Certify, Span, Warning, yaml};
use crate::fault::bad_input;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RepoSettings {
    /// The label that starts a run.
    pub label: String,
    /// The branch to work on, if not the default branch. Its own file then gives the other settings,
    /// and GitHub does not close the issue on a merge there.
    pub base: Option<String>,
    #[serde(deserialize_with = "yaml::or_default")]
    pub commands: Commands,
    /// Variables for every command.
    #[serde(deserialize_with = "yaml::or_default")]
    pub env: BTreeMap<String, String>,
    /// Servers that the tests need, by name.
    #[serde(deserialize_with = "yaml::or_default")]
    pub services: BTreeMap<String, Service>,
    /// A monorepo's parts. Only those that a change affects are tested.
    #[serde(deserialize_with = "yaml::or_default")]
    pub projects: Vec<Project>,
    #[serde(deserialize_with = "yaml::or_default")]
    pub certify: Certify,
    /// Globs that the bot's patches may not touch; by default `.github/**` and `.mini-ork/**`.
    protected: Option<Vec<String>>,
    /// Lowers the operator's budget for one run; it cannot raise it.
    pub budget_usd: Option<f64>,
    /// By default the first that the repository and the branch's rules allow.
    pub merge_method: Option<MergeMethod>,
    /// How many writers must approve the bot's commit, if the recipe asks for no more.
    pub approvals: NonZeroUsize,
    /// A shell command whose running time `recursive-self-improve` must cut.
    pub benchmark: Option<String>,
    /// In place of the recipe's. On GitHub, any but `merge` leaves the merge to people.
    pub delivery: Option<DeliveryKind>,
    /// The keys to which the file gives a value.
    #[serde(skip)]
    written: BTreeSet<String>,
}

/// Shell commands. Those left out are detected from manifests and lock files.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Commands {
    /// Installs the dependencies.
    pub setup: Option<String>,
    /// Runs before the tests, on each tree.
    pub build: Option<String>,
    /// Runs the whole suite.
    pub test: Option<String>,
    /// Refutes an agent's patch if it finds a new fault.
    pub typecheck: Option<String>,
    /// Refutes an agent's patch if it finds a new fault.
    pub lint: Option<String>,
}

/// Started inside the sandbox before each run of the tests.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Service {
    /// Starts the service.
    pub command: String,
    /// Succeeds once the service can be used.
    pub ready: String,
    /// How long it may take to become ready.
    #[serde(default = "Service::default_timeout")]
    pub timeout: Span,
}

impl Service {
    fn default_timeout() -> Span {
        Span(Duration::from_mins(1))
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Project {
    /// Its directory, from the root.
    path: String,
    #[serde(default)]
    pub commands: Commands,
}

impl Project {
    /// Its path as git writes it, which for the root is empty.
    pub fn dir(&self) -> &str {
        let dir = self.path.trim_start_matches("./").trim_end_matches('/');
        if dir == "." { "" } else { dir }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

/// What is done with a commit that is proven and approved.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DeliveryKind {
    /// Leave it on a branch.
    Commit,
    /// Push that branch, and leave the merge to people.
    Push,
    /// Merge its pull request. A local run never merges, and leaves a branch.
    #[default]
    Merge,
    /// Write it as a git bundle in the run directory.
    Bundle,
}

impl Default for RepoSettings {
    fn default() -> Self {
        Self {
            label: "mini-ork".to_owned(),
            base: None,
            commands: Commands::default(),
            env: BTreeMap::new(),
            services: BTreeMap::new(),
            projects: Vec::new(),
            certify: Certify::default(),
            protected: None,
            budget_usd: None,
            merge_method: None,
            approvals: NonZeroUsize::MIN,
            benchmark: None,
            delivery: None,
            written: BTreeSet::new(),
        }
    }
}

impl RepoSettings {
    /// The file's names, in the order in which they are tried.
    pub const PATHS: [&str; 2] = [".github/mini-ork.yml", ".github/mini-ork.yaml"];

    /// These settings, with the `defaults` for each top-level key that they leave out.
    #[must_use]
    pub fn or(self, defaults: Self) -> Self {
        macro_rules! merged {
            ($($key:ident),*) => {
                Self {
                    $($key: if self.written.contains(stringify!($key)) { self.$key } else { defaults.$key },)*
                    written: self.written,
                }
            };
        }
        merged!(
            label,
            base,
            commands,
            env,
            services,
            projects,
            certify,
            protected,
            budget_usd,
            merge_method,
            approvals,
            benchmark,
            delivery
        )
    }

    /// Globs that the bot's patches may not touch.
    pub fn protected(&self) -> Vec<String> {
        self.protected
            .clone()
            .unwrap_or_else(|| [".github/**", ".mini-ork/**"].map(String::from).into())
    }

    pub fn parse(file: &str, text: &str, warnings: &mut Vec<Warning>) -> Result<Self> {
        let mut settings: Self = yaml::parse_or_default(file, text, warnings)?;
        let keys: BTreeMap<String, Option<IgnoredAny>> =
            yaml::parse_or_default(file, text, &mut Vec::new())?;
        settings.written = keys.into_iter().filter_map(|(key, value)| value.map(|_| key)).collect();
        if settings.budget_usd.is_some_and(|budget| budget < 0.0) {
            return Err(bad_input!(
                "{file}: budget_usd is below zero; leave it out for no limit of its own"
            ));
        }
        let leaves = |dir: &&str| dir.starts_with('/') || dir.split('/').any(|name| name == "..");
        match settings.projects.iter().map(Project::dir).find(leaves) {
            Some(dir) => Err(bad_input!(
                "{file}: projects: `{dir}` is outside the repository; write it relative to the root"
            )),
            None => Ok(settings),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_with_nothing_under_it_has_its_default() {
        let text =
            "\u{feff}env:\r\n  # A: b\r\ncommands:\r\nprojects:\r\nprotected:\r\ncertify:\r\n";
        let settings = RepoSettings::parse("f", text, &mut Vec::new()).unwrap();
        assert_eq!(settings.protected(), [".github/**", ".mini-ork/**"]);
        assert!(settings.env.is_empty() && settings.commands.test.is_none());
    }
}
