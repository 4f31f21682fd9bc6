//! The files that a command sees, beside the system and the toolchains.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub struct View {
    /// The worktree, on the host.
    pub tree: PathBuf,
    /// Where the command sees it.
    pub shown_at: PathBuf,
    /// The host directory behind `$HOME`. It lasts from one command to the next.
    pub home: PathBuf,
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, String>,
    /// Programs and directories that the operator named, shown like the toolchains on `PATH`.
    pub tools: Vec<PathBuf>,
}

impl View {
    pub fn new(tree: &Path, shown_at: &Path, home: &Path) -> Self {
        Self {
            tree: tree.to_owned(),
            shown_at: shown_at.to_owned(),
            home: home.to_owned(),
            mounts: Vec::new(),
            env: BTreeMap::new(),
            tools: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub access: Access,
}

impl Mount {
    pub fn new(source: impl Into<PathBuf>, target: impl Into<PathBuf>, access: Access) -> Self {
        Self { source: source.into(), target: target.into(), access }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    ReadWrite,
}
