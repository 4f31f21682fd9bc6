//! `runs/<run-id>/`: a run's evidence, in which no known secret is written.

use std::collections::BTreeSet;
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::RunId;
use crate::config::Home;
use crate::secrets;
use crate::text::digest;

/// Ends the name of a file that is not whole yet.
const DRAFT: &str = ".mini-ork-draft";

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
    pub const JOURNAL: &str = "journal";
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
        Self::encloses(file) && !file.starts_with("workspace/system/")
    }

    pub(super) fn encloses(file: &str) -> bool {
        Path::new(file).components().all(|part| matches!(part, std::path::Component::Normal(_)))
    }

    /// The paths of the files that mean the same on another machine.
    pub(super) fn portable_files(&self) -> Result<BTreeSet<String>> {
        let (root, own) = (self.0.clone(), [self.objects(), self.scratch()]);
        let is_portable = move |entry: &ignore::DirEntry| {
            // A conversation's journal is of use only beside the worktree that it has edited.
            let is_journal = entry.depth() == 4
                && entry.file_name() == Self::JOURNAL
                && entry.path().starts_with(root.join("nodes"));
            !is_journal && own.iter().all(|dir| dir != entry.path())
        };
        let mut walk = ignore::WalkBuilder::new(&self.0);
        let mut paths = BTreeSet::new();
        for entry in walk.standard_filters(false).filter_entry(is_portable).build() {
            let entry = match entry {
                Err(gone) if gone.io_error().is_some_and(|it| it.kind() == ErrorKind::NotFound) => {
                    continue;
                }
                entry => entry?,
            };
            let path = entry.path().strip_prefix(&self.0)?.to_string_lossy();
            if entry.file_type().is_some_and(|kind| kind.is_file()) && !path.ends_with(DRAFT) {
                paths.insert(path.into_owned());
            }
        }
        Ok(paths)
    }

    pub fn log_name(gate: &str) -> String {
        format!("verifier-{gate}.log")
    }

    pub fn node_file(node: &str, round: u32, name: &str) -> String {
        format!("nodes/{node}/round-{round}/{name}")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<Artifact> {
        let content = &*secrets::scrub_bytes(content.as_ref());
        self.put(path, content, false)?;
        Ok(Artifact { path: path.to_owned(), sha256: digest(content), bytes: content.len() })
    }

    /// Writes exactly `content`. A reader, or a crash, sees the whole new file or the whole old one.
    pub(super) fn put(&self, path: &str, content: &[u8], is_executable: bool) -> Result<()> {
        let (file, draft) = (self.0.join(path), self.0.join(format!("{path}{DRAFT}")));
        let write = || -> std::io::Result<()> {
            file.parent().map(fs::create_dir_all).transpose()?;
            let mut options = fs::File::options();
            options.write(true).create(true).truncate(true);
            let mut writing =
                options.mode(if is_executable { 0o777 } else { 0o666 }).open(&draft)?;
            writing.write_all(content)?;
            writing.sync_data()?;
            fs::rename(draft, &file)
        };
        write().with_context(|| format!("writing {}", file.display()))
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
