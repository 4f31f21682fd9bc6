//! `safety.yaml`: what repository code and agents may reach, and how much they may use.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

use super::provider::amount;
use super::{Span, yaml};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Safety {
    /// `none` runs everything as you, with your files and your network.
    pub sandbox: Isolation,
    /// The accounts whose repositories the service works for.
    #[serde(deserialize_with = "yaml::or_default")]
    pub allowed_owners: Vec<String>,
    /// Reachable through the proxy, beside the package registries: `host`, `host:port`, `*.domain`.
    #[serde(deserialize_with = "hosts")]
    pub allowed_hosts: Vec<String>,
    /// Shown read-only in the sandbox, beside the system and the toolchains on `PATH`.
    #[serde(deserialize_with = "yaml::or_default")]
    pub allowed_paths: Vec<PathBuf>,
    /// Ports that every command finds on its loopback: `5432` for the host's own, or `5432:db.example:6543`.
    #[serde(deserialize_with = "yaml::or_default")]
    #[schemars(with = "Vec<serde_json::Value>")]
    pub forwarded_ports: Vec<ForwardedPort>,
    #[serde(deserialize_with = "yaml::or_default")]
    pub registries: Vec<Registry>,
    #[serde(deserialize_with = "yaml::or_default")]
    pub limits: Limits,
    #[serde(deserialize_with = "yaml::or_default")]
    pub human_gate: HumanGate,
}

fn hosts<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    let hosts: Vec<String> = yaml::or_default(value)?;
    let is_wrong = |host: &&String| {
        let name = host.strip_prefix("*.").unwrap_or(host);
        name.is_empty() || name.contains(['/', '*', '@', ' '])
    };
    match hosts.iter().find(is_wrong) {
        Some(host) => Err(D::Error::custom(format!("`{host}` is not host, host:port or *.domain"))),
        None => Ok(hosts),
    }
}

/// A private package registry. The proxy adds its credentials, so no command ever has them.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Registry {
    /// A private package registry's address. The proxy adds its credentials.
    #[serde(deserialize_with = "web_url")]
    #[schemars(with = "String")]
    pub url: Url,
    /// The variable that holds its token.
    pub token_env: String,
    /// With it, the token is sent as a password. Without, as a bearer token.
    pub username: Option<String>,
}

/// A URL that holds no password, which would end up in messages.
pub(super) fn web_url<'de, D: Deserializer<'de>>(value: D) -> Result<Url, D::Error> {
    let is_web = |url: &Url| matches!(url.scheme(), "http" | "https") && url.password().is_none();
    Url::parse(&String::deserialize(value)?).ok().filter(is_web).ok_or_else(|| {
        D::Error::custom("expected a URL that starts with https:// or http://, with no password")
    })
}

/// `5432` for the host's own port, or `5432:db.example:6543`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct ForwardedPort {
    /// On the sandbox's loopback.
    pub inside: u16,
    /// `host:port`, as the host reaches it.
    pub to: String,
}

impl ForwardedPort {
    pub fn local(port: u16) -> Self {
        Self { inside: port, to: format!("127.0.0.1:{port}") }
    }
}

impl TryFrom<String> for ForwardedPort {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        /// Nothing in the sandbox has the privilege to listen below it.
        const LOWEST: u16 = 1024;
        let port = |text: &str| text.parse::<u16>().ok();
        let forward = match written.split_once(':') {
            None => port(&written).map(Self::local),
            Some((inside, to)) => port(inside)
                .filter(|_| to.rsplit_once(':').and_then(|(_, number)| port(number)).is_some())
                .map(|inside| Self { inside, to: to.to_owned() }),
        };
        forward.filter(|forward| forward.inside >= LOWEST).ok_or_else(|| {
            format!("`{written}` is not PORT or PORT:HOST:PORT, with a first port from {LOWEST}")
        })
    }
}

/// How a run that is not on GitHub waits for a person.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HumanGate {
    /// How long a local run waits for a person. Zero is for ever.
    #[serde(deserialize_with = "amount")]
    timeout_hours: f64,
    /// How often `run --wait` reads its note.
    #[serde(deserialize_with = "amount")]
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    #[default]
    Bubblewrap,
    None,
}

/// What one command may use, together with everything it starts.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// For one command, with all that it starts.
    pub time: Span,
    /// For one command, with all that it starts.
    pub memory_mb: u64,
    /// For one command, with all that it starts.
    pub processes: usize,
    /// What one command may print.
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
