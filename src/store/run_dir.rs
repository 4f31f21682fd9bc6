//! `runs/<run-id>/`: a run's evidence, in which no known secret is written.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::RunId;
use crate::config::Home;
use crate::secrets;
use crate::text::digest;

#[derive(Debug, Clone)]
pub struct RunDir(PathBuf);

/// A file of evidence, by its path within the run directory.
#[derive(Debug, Clone)]
pub struct Artifact {
    pub path: String,
    pub sha256: String,
    pub bytes: usize,
}

impl RunDir {
    pub const PATCH: &str = "change.patch";
    pub const BUNDLE: &str = "change.bundle";
    pub const KICKOFF: &str = "kickoff.md";
    pub const PLAN: &str = "plan.json";
    pub const VERDICT: &str = "run-verdict.json";

    pub fn of(home: &Home, run: &RunId) -> Self {
        Self(home.runs().join(run.as_str()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The git repository with every tree that the run made.
    pub fn objects(&self) -> PathBuf {
        self.0.join("workspace/system/objects.git")
    }

    /// The recipe as the run followed it.
    pub fn recipe(&self) -> PathBuf {
        self.0.join("workspace/system/recipe")
    }

    /// Worktrees and build caches, which are gone whenever the run rests.
    pub fn scratch(&self) -> PathBuf {
        self.0.join("workspace/scratch")
    }

    /// Whether `file`, which comes from elsewhere, would lie within a run directory and outside its system files.
    pub fn holds(file: &str) -> bool {
        let is_name = |part| matches!(part, std::path::Component::Normal(_));
        Path::new(file).components().all(is_name) && !file.starts_with("workspace/system/")
    }

    pub fn log_name(gate: &str) -> String {
        format!("verifier-{gate}.log")
    }

    pub fn node_file(node: &str, round: u32, name: &str) -> String {
        format!("nodes/{node}/round-{round}/{name}")
    }

    /// A reader, or a crash, sees the whole new file or the whole old one.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<Artifact> {
        let (file, content) = (self.0.join(path), &*secrets::scrub_bytes(content.as_ref()));
        let write = || -> std::io::Result<()> {
            file.parent().map(fs::create_dir_all).transpose()?;
            let draft = file.with_added_extension("tmp");
            let mut writing = fs::File::create(&draft)?;
            writing.write_all(content)?;
            writing.sync_data()?;
            fs::rename(draft, &file)
        };
        write().with_context(|| format!("writing {}", file.display()))?;
        Ok(Artifact { path: path.to_owned(), sha256: digest(content), bytes: content.len() })
    }

    /// For a record that nothing is resumed from, and that is therefore not worth a wait for the disk.
    pub fn jot(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let file = self.0.join(path);
        let written = file.parent().map(fs::create_dir_all).transpose();
        written
            .and_then(|_| fs::write(&file, secrets::scrub_bytes(content.as_ref())))
            .with_context(|| format!("writing {}", file.display()))
    }

    pub fn write_json(&self, path: &str, value: &impl Serialize) -> Result<Artifact> {
        self.write(path, serde_json::to_string_pretty(value)? + "\n")
    }
}
