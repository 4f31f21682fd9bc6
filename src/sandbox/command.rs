//! A command for the sandbox, and how it ended.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone, Default)]
pub struct Command {
    pub argv: Vec<String>,
    /// Relative to the tree.
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Like `env`, but kept out of the command line that the machine's other users can list.
    /// Only for names of our own choosing: bubblewrap itself starts with these.
    pub private_env: BTreeMap<String, String>,
    pub stdin: Vec<u8>,
    /// Can only tighten the operator's limit.
    pub time_limit: Option<Duration>,
    pub network: Network,
    /// A port of the host's loopback to offer at the same address inside: the model gateway's.
    pub host_port: Option<u16>,
}

impl Command {
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn shell(script: &str) -> Self {
        Self::new(["/bin/sh", "-c", script])
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Network {
    /// Only the sandbox's own loopback, with the operator's forwarded ports.
    #[default]
    Off,
    /// The package registries and the operator's hosts, through the proxy.
    AllowedHosts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, Clone)]
pub struct Finished {
    pub exit: Exit,
    pub duration: Duration,
    /// The start and the end of both streams, in the order of arrival.
    pub output: String,
    /// Hosts that the proxy would not connect to.
    pub refused_hosts: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// As a shell reports it: 127 for a missing program, 128 + n for signal n.
    Code(i32),
    /// We killed it.
    Stopped(Limit),
}

impl Exit {
    pub fn is_success(self) -> bool {
        self == Self::Code(0)
    }

    /// Whether the command never got to give its answer: missing, over a limit or killed.
    pub fn is_unmeasured(self) -> bool {
        const NOT_EXECUTABLE: i32 = 126;
        const NOT_FOUND: i32 = 127;
        const KILLED: i32 = 128 + 9;
        matches!(self, Self::Stopped(_) | Self::Code(NOT_EXECUTABLE | NOT_FOUND | KILLED))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Stopped(limit) => write!(f, "was stopped at the {limit} limit"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Limit {
    Time,
    Memory,
    #[strum(serialize = "process")]
    Processes,
    Output,
}
