//! `safety.yaml`: what repository code and agents may reach, and how much they may use.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::{Span, yaml};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Safety {
    pub sandbox: Isolation,
    /// Reachable through the proxy, beside the package registries: `host`, `host:port`, `*.domain`.
    #[serde(deserialize_with = "yaml::or_default")]
    pub allowed_hosts: Vec<String>,
    /// Shown read-only in the sandbox, beside the system and the toolchains on `PATH`.
    #[serde(deserialize_with = "yaml::or_default")]
    pub allowed_paths: Vec<PathBuf>,
    #[serde(deserialize_with = "yaml::or_default")]
    pub limits: Limits,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    #[default]
    Bubblewrap,
    None,
}

/// What one command may use, together with everything it starts.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub time: Span,
    pub memory_mb: u64,
    pub processes: usize,
    pub output_mb: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Span(Duration::from_mins(30)),
            memory_mb: 8192,
            processes: 1024,
            output_mb: 256,
        }
    }
}
