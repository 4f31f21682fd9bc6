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
    #[serde(deserialize_with = "yaml::or_default")]
    pub human_gate: HumanGate,
}

/// How a run that is not on GitHub waits for a person.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct HumanGate {
    /// Zero is for ever.
    timeout_hours: f64,
    poll_interval_seconds: f64,
}

impl Default for HumanGate {
    fn default() -> Self {
        Self { timeout_hours: 48.0, poll_interval_seconds: 1.0 }
    }
}

impl HumanGate {
    pub fn timeout(self) -> Option<Duration> {
        let timeout = Duration::try_from_secs_f64(self.timeout_hours * 3600.0).ok();
        timeout.filter(|timeout| !timeout.is_zero())
    }

    pub fn poll_interval(self) -> Duration {
        Duration::from_secs_f64(self.poll_interval_seconds.clamp(0.05, 3600.0))
    }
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
    /// How many nodes of one run may be at work together.
    pub parallel_nodes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Span(Duration::from_mins(30)),
            memory_mb: 8192,
            processes: 1024,
            output_mb: 256,
            parallel_nodes: 8,
        }
    }
}
